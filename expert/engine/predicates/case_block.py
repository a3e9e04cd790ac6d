"""The facts of a block of a table's rows, which are evaluated together in one database."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from expert.datalog.case_rewrite import GivenRows
from expert.datalog.clauses import Relation
from expert.datalog.storage import Codes
from expert.engine.cases.fact_rows import FactRows
from expert.engine.cases.facts import Facts, Schema
from expert.operators.base import Array, Indices
from expert.util.caching import cached_property
from expert.values import Codec


class TooCostlyTogether(Exception):
    """Evaluating some cases together has passed a limit, so each has to be evaluated alone."""


class OwnFacts(NamedTuple):
    """Facts of one predicate that belong to many cases."""

    cases: Indices
    """The case of each fact, in ascending order."""
    facts: FactRows

    def cut(self, start: int, stop: int) -> "OwnFacts":
        """Returns the facts of a range of cases, which are numbered again from 0."""
        rows = np.arange(*self.cases.searchsorted([start, stop]))
        return OwnFacts(self.cases[rows] - start, self.facts.take(rows))


class CaseBlock:
    """The stated facts, and those that `count` cases add. Of two facts with one key, the later wins."""

    def __init__(self, schema: Schema, own: list[OwnFacts], count: int) -> None:
        self.stated = schema.facts()
        self.rewriter = schema.case_rewriter(frozenset(each.facts.predicate for each in own))
        self._own = own
        self._text_codes = np.zeros(0)
        """For each text of the evaluation its code in the database, or -1 until that is needed."""
        self.fact_counts = np.zeros(count, np.intp)
        self.is_apart = np.zeros(count, bool)
        """The cases that need other relations than the rest, since they deny a fact that rules conclude."""
        for cases, facts in own:
            self.fact_counts += np.bincount(cases, minlength=count)
            if schema.is_newly_two_sided(facts.predicate):
                self.is_apart[cases[facts.certainties < 0]] = True

    def facts_of(self, case: int) -> Facts:
        """Returns the facts of one case, to evaluate it alone."""
        own = (each.cut(case, case + 1).facts for each in self._own)
        return self.stated.changed([each for each in own if len(each.certainties)])

    def recoded(self, codes: Indices, codec: Codec) -> Array:
        """Returns the database's codes for texts, given those of `codec`. The caller must hold the lock."""
        if (lacking := codes.max(initial=-1) + 1 - len(self._text_codes)) > 0:
            self._text_codes = np.append(self._text_codes, np.full(lacking, -1.0))
        if len(new := np.unique(codes[self._text_codes.take(codes) < 0])):
            texts = codec.decode_texts(new.tolist())
            self._text_codes[new] = self.stated.store.database.storage.codec.encode_texts(texts)
        return self._text_codes.take(codes)

    @cached_property
    def _keys(self) -> list[Codes]:
        store = self.stated.store
        return [np.column_stack([cases.astype(np.int32), store.encode(facts)]) for cases, facts in self._own]

    def given_rows(self, relations: frozenset[Relation], is_chosen: np.ndarray) -> Iterator[GivenRows]:
        """Yields the chosen cases' facts for these relations. The caller must hold the store's lock."""
        for at, (cases, facts) in enumerate(self._own):
            if (relation := self.stated.schema.given[facts.predicate]) in relations:
                rows = is_chosen.take(cases).nonzero()[0]
                yield relation, self._keys[at].take(rows, 0), facts.certainties.take(rows)
