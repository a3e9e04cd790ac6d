"""A database with a knowledge base's facts in it, and the way from values to its codes and back."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from expert.compiler.program import Predicate
from expert.engine.answers import Refusal
from expert.engine.fact_rows import FactRows, Row, read_argument, wrong_count
from expert.errors import AnswerError
from expert.forking import DataLock
from expert.operators.base import Array
from expert.operators.codec import Value
from expert.relations.clauses import Relation
from expert.relations.database import Database
from expert.relations.storage import Codes, Store, Table

if TYPE_CHECKING:
    from expert.engine.facts import Catalogue

# So few facts go in quicker one by one than through numpy.
_FEW_FACTS = 6
_CHARACTERS_FOR_A_VALUE = 200
# How many values a database may gather before a new one is started. Each takes a few hundred bytes.
_MOST_SHARED_VALUES, _MOST_OWN_VALUES = 100_000, 20_000

Change = tuple[Table, Codes, Array] | tuple[Table, list[int], float]


class FactStore:
    def __init__(self, catalogue: Catalogue, is_shared: bool) -> None:
        self.catalogue = catalogue
        self.is_shared = is_shared
        self.database = Database(Store(catalogue.mode, catalogue.limits), catalogue.recipes)
        self.lock = DataLock(self.database.forget)
        self.parameters: dict[Relation, dict[Row, Any]] = {}
        """What the relations of parameters hold at present."""
        self.change_count = 0
        """How many versions it has had. Whoever holds an old one keeps all those after it."""
        self.has_grown = False
        """Whether its last borrower derived many rows, which the next one may have to take back."""
        self._first_size: int | None = None
        self._stated_values = 0
        self._measured = 0, 0
        """How many texts have been looked at, and the length of those that the cases brought."""
        self.tables: dict[Predicate, Table] = {}
        self._text_ranks: np.ndarray = np.zeros(0, np.intp)
        """For the texts that there were when most of them last had to be put in order."""

    def load(self) -> None:
        database = self.database
        tables = {each: database.table(relation) for each, relation in self.catalogue.given.items()}
        for facts in (facts for each in self.catalogue.stated.values() for facts in each):
            database.put(tables[facts.predicate], self.encode(facts), facts.certainties)
        self._stated_values, self._measured = database.store.value_count, (database.store.codec.size, 0)
        self.tables = tables

    def is_worn(self) -> bool:
        """Whether it holds so much that is no longer needed that the facts should move to a new database.

        A text or a number keeps its code after its last fact has gone. The allowance grows with the rows, so
        moving costs no more than gathering those values did.
        """
        if self.is_shared:
            return self._added_values() > _MOST_SHARED_VALUES
        with self.lock:
            gathered = self._added_values() + self.change_count
            if self._first_size is None:
                self._first_size = gathered + self.database.cell_count(with_kept_keys=True)
            excess = gathered - 2 * self._first_size - _MOST_OWN_VALUES
            return excess > 0 and excess > 2 * self.database.cell_count(with_kept_keys=False)

    def derived_count(self) -> float:
        with self.lock:
            return self.database.store.fact_count

    def _added_values(self) -> int:
        """How many the cases have brought, which stay for good. A long text counts as several."""
        if not self.tables:
            return 0
        store, (count, length) = self.database.store, self._measured
        if count < (size := store.codec.size):
            length += sum(map(len, store.codec.decode_texts(list(range(count, size)))))
            self._measured = size, length
        return store.value_count - self._stated_values + length // _CHARACTERS_FOR_A_VALUE

    def encode(self, facts: FactRows) -> Codes:
        store = self.database.store
        keys = np.empty((len(facts.certainties), len(facts.columns)), np.int32)
        for column, (numbers, texts) in enumerate(facts.columns):
            if texts is None:
                keys[:, column] = store.codes(numbers)
            else:
                keys[:, column] = np.array(store.codec.encode_texts(texts), np.int32)[numbers]
        return keys

    def changes(self, table: Table, facts: FactRows) -> list[Change]:
        if len(facts.certainties) > _FEW_FACTS:
            return [(table, self.encode(facts), facts.certainties)]
        store = self.database.store
        columns = [
            map(store.code, numbers.tolist())
            if texts is None
            else [int(store.codec.encode(texts[place])) for place in numbers.tolist()]
            for numbers, texts in facts.columns
        ]
        return [(table, key, cf) for *key, cf in zip(*columns, facts.certainties.tolist(), strict=True)]

    def decode(self, predicate: Predicate, keys: Codes) -> list[Row]:
        columns = [self.values(place.type, keys[:, column]) for column, place in enumerate(predicate.places)]
        return list(zip(*columns, strict=True))

    def values(self, kind: str, codes: Codes) -> list[Any]:
        store = self.database.store
        if kind in ("text", "one of"):
            return store.codec.decode_texts(codes.tolist())
        if kind == "number" and not np.count_nonzero(codes < 0):
            return codes.tolist()  # type: ignore[no-any-return]
        places = codes.tolist()
        distinct = list(set(places))
        numbers = store.numbers(np.array(distinct, np.int32)).tolist()
        decoded = dict(zip(distinct, map(partial(store.codec.decode, kind), numbers), strict=True))
        return list(map(decoded.__getitem__, places))

    def ranks(self, kind: str, codes: Codes) -> np.ndarray:
        """Numbers that are in the order of the values."""
        store, ranks = self.database.store, self._text_ranks
        if kind != "text":
            return store.numbers(codes)
        if codes.max(initial=-1) < len(ranks):
            return ranks.take(codes)
        if len(codes) < (size := store.codec.size) // 4:
            distinct, places = np.unique(codes, return_inverse=True)
            return self._sorted(distinct).take(places)
        self._text_ranks = ranks = self._sorted(np.arange(size, dtype=np.int32))
        return ranks.take(codes)

    def _sorted(self, codes: Codes) -> np.ndarray:
        texts = self.values("text", codes)
        return np.argsort(sorted(range(len(texts)), key=texts.__getitem__))

    def code(self, value: Value) -> int:
        return self.database.store.code(self.database.store.codec.encode(value))

    def key(self, predicate: Predicate, raws: Sequence[Any]) -> list[int]:
        """Checks and encodes one fact."""
        if len(raws) != len(predicate.places):
            raise AnswerError(predicate.name, wrong_count(predicate, len(raws)))
        key = []
        for place, raw in zip(predicate.places, raws):  # noqa: B905
            is_own_code = type(raw) is int and place.type == "number" and 0 <= raw < 2**31
            if is_own_code and place.low <= raw <= place.high:
                key.append(raw)
            elif type(raw) is str and place.type == "text" and raw.isascii():
                key.append(int(self.database.store.codec.encode(raw.strip())))
            else:
                try:
                    key.append(self.code(read_argument(place, raw)))
                except Refusal as refusal:
                    raise AnswerError(predicate.name, f"{place.name}: {refusal}") from None
        return key

    def apply(self, changes: Iterable[Change]) -> list[Change]:
        """Makes the changes, and returns those that undo them."""
        undo: list[Change] = []
        for table, keys, values in changes:
            if isinstance(keys, list):
                undo.append((table, keys, self.database.put_one(table, keys, values)))  # type: ignore[arg-type]
            else:
                undo.append((table, keys[::-1], self.database.put(table, keys, values)[::-1]))  # type: ignore[arg-type]
        return undo[::-1]
