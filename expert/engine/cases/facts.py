"""The facts of a case, as a value that never changes, over a database that does.

A database holds one version of the facts. Every other version says what to change to get to it from the next
one, so moving between versions costs as much as they differ, and a version that nobody holds costs nothing.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from queue import Empty, LifoQueue
from threading import local
from typing import Any

import numpy as np

from expert.compiler.lowering.clauses.relations import RelationLowering
from expert.compiler.program.declarations import Predicate, Program
from expert.datalog.clauses import Relation
from expert.datalog.magic_sets import MagicRewriter
from expert.datalog.storage import Extent, Limits
from expert.datalog.vm.storage_kernel import GIVEN
from expert.engine.cases.fact_rows import FactRows, Row, from_values
from expert.engine.cases.fact_store import Change, FactStore
from expert.engine.cases.static_facts import read_static_facts
from expert.util.deadlines import DeadlineExceeded, untimed
from expert.util.forking import reset_in_child
from expert.util.kernels import kernel_mode

# Cases with few facts share one database, so that what follows from the knowledge base alone is derived once.
_MOST_SHARED_FACTS = 500
_LONGEST_WAIT = 0.1
_MANY_DERIVED_FACTS = 200_000
_MOST_REMEMBERED = 5000
_NONE = frozenset[Predicate]()


def _count(facts: Iterable[FactRows]) -> int:
    return sum([len(each.certainties) for each in facts])


def _negatives(changes: Iterable[Change], extent: Extent) -> int:
    return sum([int(np.count_nonzero(values < 0)) for each, _, values in changes if each is extent])


def _is_weighed(predicate: Predicate) -> bool:
    """Whether its given facts are weighed with the evidence of rules."""
    return bool(predicate.derivations) and not predicate.ask


class Schema:
    """What all the cases of one knowledge base have in common."""

    def __init__(self, program: Program, limits: Limits) -> None:
        self.program = program
        self.limits = limits
        self.mode = kernel_mode()
        self.static_facts = read_static_facts(program)
        self.most_shared = _MOST_SHARED_FACTS + sum(map(_count, self.static_facts.values())) // 10
        """How many facts a case may have before it gets a database of its own."""
        self.denied = frozenset(
            predicate
            for predicate, lists in self.static_facts.items()
            if _is_weighed(predicate) and any((each.certainties < 0).any() for each in lists)
        )
        """The derived predicates for which it states evidence against a fact."""
        self.given = {each: Relation(len(each.signature), GIVEN) for each in program.predicates.values()}
        self.assumed = {each: Relation(len(each.signature), GIVEN) for each in self.given}
        self.rewriter = MagicRewriter()
        self._lowerings: dict[object, RelationLowering] = {}
        self._common = [self._fresh()]
        self._thread = local()
        self._reset_idle()
        reset_in_child(self, Schema._reset_idle)

    def _reset_idle(self) -> None:
        """In a forked child, no other thread will give back what it borrowed, or let go of the queue."""
        self._idle: LifoQueue[list[Facts]] = LifoQueue()
        self._idle.put(self._common)

    def _fresh(self) -> Facts:
        return Facts(FactStore(self, is_shared=True))

    @contextmanager
    def exclusive_store(self) -> Iterator[FactStore]:
        """Gives this thread a database that no other borrower has, so that a slow case holds up no other.

        Another is only made after a wait, since it has everything to derive again.
        """
        try:
            self._thread.common = self._idle.get(timeout=_LONGEST_WAIT)
        except Empty:
            self._thread.common = [self._fresh()]
        store = self._thread.common[0].store
        derived = store.derived_count()
        try:
            yield store
        except DeadlineExceeded:
            # Taking back all that this case derived could use up the next one's time.
            self._thread.common[0] = self._fresh()
            raise
        finally:
            store.has_grown = store.derived_count() - derived > _MANY_DERIVED_FACTS
            self._idle.put(self._thread.common)
            del self._thread.common

    def lowering(self, denied: frozenset[Predicate], assumed: frozenset[Predicate]) -> RelationLowering:
        if (key := (denied, assumed)) not in self._lowerings:
            relations = {each: self.assumed[each] for each in assumed}
            self._lowerings.setdefault(key, RelationLowering(self.program, self.given, denied, relations))
        return self._lowerings[key]

    def facts(self, given: Sequence[FactRows] = ()) -> Facts:
        """The facts of the knowledge base, with those of a case."""
        common: list[Facts] = getattr(self._thread, "common", self._common)
        if common[0].store.needs_compaction():
            common[0] = self._fresh()
        return common[0].changed(given)


class Facts:
    """`with facts as store` puts the database in this version, and keeps other threads out of it."""

    __slots__ = ("_changes", "_denials", "_lowering", "_next", "assumed", "remembered", "store", "touched")

    def __init__(self, store: FactStore, touched: frozenset[Predicate] = _NONE) -> None:
        self.store = store
        self.touched = touched
        """The predicates whose facts may differ from those of the knowledge base."""
        self.assumed: frozenset[Predicate] = _NONE
        """The predicates with a fact that takes the place of their rules."""
        self.remembered: dict[object, Any] = {}
        """The answers to some earlier questions about this version."""
        self._next: Facts | None = None
        self._changes: list[Change] = []
        self._denials: dict[Predicate, int] = {}
        """How many of the case's facts are evidence against a derived predicate, where any are."""
        self._lowering: RelationLowering | None = None

    @property
    def lowering(self) -> RelationLowering:
        """Weighing two sides takes other relations, which most predicates do without.

        They round differently, so the choice depends on this version alone.
        """
        if self._lowering is None:
            schema = self.store.schema
            self._lowering = schema.lowering(schema.denied.union(self._denials), self.assumed)
        return self._lowering

    def _successor(self, undo: list[Change], touched: frozenset[Predicate]) -> Facts:
        """The version that the database is now in, from which `undo` leads back to this one."""
        following = Facts(self.store, touched)
        following._denials, following._lowering = self._denials, self._lowering
        self._changes, self._next = undo, following
        self.store.change_count += 1
        return following

    def _count_denials(self, predicate: Predicate, gained: int) -> None:
        if gained and _is_weighed(predicate) and predicate not in self.store.schema.denied:
            counts = self._denials | {predicate: self._denials.get(predicate, 0) + gained}
            self._denials, self._lowering = {each: count for each, count in counts.items() if count}, None

    def __enter__(self) -> FactStore:
        store = self.store
        store.lock.acquire()
        if self._next is not None or not store.extents:
            try:
                self._reroot()
            except BaseException:
                store.lock.release()
                raise
        return store

    def __exit__(self, *_: object) -> None:
        self.store.lock.release()

    def remember(self, question: object, answer: Any) -> None:
        if len(self.remembered) >= _MOST_REMEMBERED:
            self.remembered.clear()
        self.remembered[question] = answer

    def _reroot(self) -> None:
        if not self.store.extents:
            with untimed():
                self.store.load()
        path = [self]
        while (following := path[-1]._next) is not None:
            path.append(following)
        while len(path) > 1:
            current, older = path.pop(), path[-1]
            current._changes, current._next = self.store.apply(older._changes), older
            older._changes, older._next = [], None

    def changed(self, given: Sequence[FactRows]) -> Facts:
        if not given:
            return self
        base = self.owned() if _count(given) > self.store.schema.most_shared else self
        with base as store:
            changes = [
                change for each in given for change in store.changes(store.extents[each.predicate], each)
            ]
            store.database.vacuum()
            undo = store.apply(changes)
            following = base._successor(undo, self.touched.union([each.predicate for each in given]))
            for predicate in {each.predicate for each in given if each.predicate.derivations}:
                extent = store.extents[predicate]
                following._count_denials(predicate, _negatives(changes, extent) - _negatives(undo, extent))
        return following

    def changed_at(self, predicate: Predicate, raws: Sequence[Any], cf: float) -> Facts:
        """With one fact set, or removed for NaN. It is in a database of its own."""
        base = self.owned() if self.store.is_shared else self
        touched = self.touched if predicate in self.touched else self.touched | {predicate}
        with base as store:
            extent, key = store.extents[predicate], store.key(predicate, raws)
            store.database.vacuum()
            old = store.database.put_one(extent, key, cf)
            following = base._successor([(extent, key, old)], touched)
            if cf < 0 or old < 0:
                following._count_denials(predicate, (cf < 0) - (old < 0))
        return following

    def assuming(self, given: Sequence[FactRows]) -> Facts:
        """It is the last change to be made, since no other carries these facts along."""
        if not given:
            return self
        with self as store:
            changes = []
            for each in given:
                changes += store.changes(store.database.extent(store.schema.assumed[each.predicate]), each)
            following = self._successor(store.apply(changes), self.touched)
        following.assumed, following._lowering = frozenset(each.predicate for each in given), None
        return following

    def owned(self) -> Facts:
        """The same facts in a database that no other case uses."""
        return self._copy() if self.store.is_shared else self

    def compacted(self) -> Facts:
        """The same facts, without the values and versions that a long session has left behind."""
        if self.store.is_shared:
            return self.store.schema.facts(self._case_rows())
        return self._copy() if self.store.needs_compaction() else self

    def _copy(self) -> Facts:
        return Facts(FactStore(self.store.schema, is_shared=False)).changed(self._case_rows())

    def _case_rows(self) -> list[FactRows]:
        return [from_values(predicate, facts) for predicate, facts in self.of_case().items()]

    def of_case(self) -> dict[Predicate, dict[Row, float]]:
        """Where the facts differ from those of the knowledge base. NaN is for one that has been removed."""
        differing = {}
        with self as store:
            for predicate in sorted(self.touched, key=lambda each: each.at):
                keys, certainties = store.extents[predicate].rows()
                facts = dict(zip(store.decode(predicate, keys), certainties.tolist(), strict=True))
                static = self._static_rows(predicate)
                if static:
                    facts = {
                        row: cf for row, cf in facts.items() if static.pop(row, None) != cf
                    } | dict.fromkeys(static, math.nan)
                differing[predicate] = dict(sorted(facts.items()))
        return {predicate: facts for predicate, facts in differing.items() if facts}

    def _static_rows(self, predicate: Predicate) -> dict[Row, float]:
        store = self.store
        return {
            row: cf
            for facts in store.schema.static_facts[predicate]
            for row, cf in zip(
                store.decode(predicate, store.encode(facts)), facts.certainties.tolist(), strict=True
            )
        }

    def without_case(self, predicates: Iterable[Predicate]) -> Facts:
        """With these predicates as the knowledge base has them."""
        if not (predicates := self.touched.intersection(predicates)):
            return self
        with self:
            differing, undone = self.of_case(), []
            for predicate in predicates & differing.keys():
                static = self._static_rows(predicate)
                undone.append(
                    from_values(predicate, {row: static.get(row, math.nan) for row in differing[predicate]})
                )
        return self.changed(undone)
