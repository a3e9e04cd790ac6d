"""Given tables, and a cache of the views that have been asked for."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence

import numpy as np

from expert.datalog.clauses import Relation
from expert.datalog.magic_sets import Columns, MagicRewriter, ViewDefinition
from expert.datalog.storage import Codes, Extent, Storage
from expert.datalog.views import Schedule, View
from expert.datalog.vm.storage_kernel import ALL_DELETED, CLOCK, GIVEN
from expert.errors import LimitError, RuleError
from expert.operators.base import Array
from expert.util import switches
from expert.util.scc import strongly_connected_components

# A view that nobody reads is kept up to date for a while, and the larger it is, the longer.
_MOST_IDLE, _ROWS_FOR_A_WAIT = 3, 10_000
_MOST_ROWS_FOR_OTHER_KEYS = 200_000
_NEGLIGIBLE_SHARE = 0.01


class Database:
    def __init__(self, storage: Storage, rewriter: MagicRewriter) -> None:
        self.storage = storage
        self.rewriter = rewriter
        self.given: dict[Relation, Extent] = {}
        self._views: dict[ViewDefinition, View] = {}
        self._by_script: dict[int, View] = {}
        self._schedules: dict[object, tuple[Extent, Extent | None, Schedule]] = {}
        self._key, self._value = storage.ints(0), storage.floats(1)
        self._shared = storage.shared.view
        self._least_size = math.inf
        """The fewest derived rows that tidying has found since it last dropped the keys."""

    def __del__(self) -> None:
        # The store and its tables refer to each other, and the collector cannot tell how large they are.
        self.drop_views()

    # Given rows

    def extent(self, relation: Relation) -> Extent:
        if (extent := self.given.get(relation)) is None:
            extent = self.given[relation] = Extent(self.storage, relation.arity, GIVEN, relation.parts)
        return extent

    def put_one(self, extent: Extent, key: Sequence[int], value: float) -> float:
        """Sets a row, or removes it for NaN. Returns what it was."""
        if len(key) > len(self._key.view):
            self._key = self.storage.ints(len(key))
        cells, values = self._key.view, self._value.view
        for column, code in enumerate(key):
            cells[column] = code
        values[0] = value
        extent.put(self._key, self._value, 1)
        old: float = values[0]
        return old

    def put(self, extent: Extent, keys: Codes, values: Array) -> Array:
        """`put_one` for many rows."""
        old = values.astype(float)
        extent.put(self.storage.block(np.ascontiguousarray(keys)), self.storage.block(old), len(keys))
        return old

    # Derived rows

    def derive(
        self,
        relation: Relation,
        bound: Columns = frozenset(),
        keys: Codes | None = None,
        factoring: bool = True,
    ) -> Extent:
        """A table that has all the relation's rows with these keys in the bound columns, and perhaps
        others.
        """
        if relation.kind == GIVEN:
            return self.extent(relation)
        if self._shared[ALL_DELETED] > switches.DELETIONS_BETWEEN_VACUUMS:
            self.vacuum()
        earlier = len(self._views)
        try:
            return self._derive(relation, bound, keys, factoring)
        except BaseException as error:
            is_final = not earlier or not isinstance(error, RuleError) or self._is_runaway(error, earlier)
            self.drop_views()
            if is_final:
                raise
        # What went wrong may have been in rows that only an earlier question wanted.
        return self.derive(relation, bound, keys, factoring)

    def _is_runaway(self, error: RuleError, earlier: int) -> bool:
        """Whether a limit was passed with next to no help from the views that there were before."""
        usage, limit = self.storage.usage, self.storage.limits.facts
        busy = [view for view in list(self._views.values())[:earlier] if view.script.number in usage.scripts]
        if not isinstance(error, LimitError) or any(view.keeps_keys for view in busy):
            return False
        if self.storage.fact_count >= limit:
            return usage.least_facts <= limit * _NEGLIGIBLE_SHARE
        return not busy  # Following a change can take more steps than starting afresh.

    def _derive(self, relation: Relation, bound: Columns, keys: Codes | None, factoring: bool) -> Extent:
        if bound and (relation, frozenset(), True) in self._schedules:
            bound, factoring = frozenset(), True
        answers, seeds, schedule = self._schedules.get((relation, bound, factoring)) or self._schedule(
            relation, bound, factoring
        )
        if seeds is not None:
            assert keys is not None
            is_new = np.isnan(self.put(seeds, keys, np.ones(len(keys)))).any()
            if is_new and factoring and self._drop_other_keys(schedule.views, len(keys)):
                return self._derive(relation, bound, keys, factoring)
        schedule.run()
        return answers

    def _schedule(
        self, relation: Relation, bound: Columns, factoring: bool
    ) -> tuple[Extent, Extent | None, Schedule]:
        """Makes the views that a relation needs, and lists them in order."""
        needs: dict[ViewDefinition, Collection[ViewDefinition]] = {}
        waiting = [self.rewriter.get(relation, bound, factoring)]
        while waiting:
            if (definition := waiting.pop()) not in needs:
                needs[definition] = self.rewriter.sources(definition).values()
                waiting += needs[definition]
        views = []
        for (definition,) in strongly_connected_components(needs):
            if definition not in self._views:
                sources = {
                    call: self._views[each] for call, each in self.rewriter.sources(definition).items()
                }
                view = self._views[definition] = View(definition, self.storage, self.extent, sources)
                self._by_script[view.script.number] = view
            views.append(self._views[definition])
        found = *views[-1].extents_for((relation, bound)), Schedule(self.storage, views, self._by_script)
        self._schedules[relation, bound, factoring] = found
        return found

    def _drop_other_keys(self, schedule: Sequence[View], key_count: int) -> bool:
        """Drops the views that only this route wants keys of, if earlier keys have made them large."""
        asked = {view for view in schedule if view.definition.is_bound}

        def are_large() -> bool:
            return sum(view.size for view in asked) > _MOST_ROWS_FOR_OTHER_KEYS + key_count

        if not are_large():
            return False
        for view in reversed(self._views.values()):
            if view not in asked:
                asked.difference_update(view.sources)
        if not are_large():
            return False
        self._drop(asked)
        return True

    # Housekeeping

    def cell_count(self, with_kept_keys: bool) -> int:
        """How many cells the living rows have, with or without those of views that keep earlier keys."""
        views = (view for view in self._views.values() if with_kept_keys or not view.keeps_keys)
        extents = [*self.given.values(), *(extent for view in views for extent in view.own)]
        return sum([len(extent) * extent.arity for extent in extents])

    def drop_views(self) -> None:
        """Throws away all that has been derived."""
        self._drop(set(self._views.values()))
        self._shared[CLOCK] = 0

    def _drop(self, dropped: set[View]) -> None:
        for definition, view in list(self._views.items()):  # A view comes after those that it borrows from.
            if view in dropped or not dropped.isdisjoint(view.sources):
                dropped.add(view)
                self.storage.derived.difference_update(view.own)
                del self._views[definition]
                self._by_script.pop(view.script.number, None)
        self._schedules = {
            key: found for key, found in self._schedules.items() if found[2].views[-1] not in dropped
        }
        scripts = {view.script for view in dropped}
        for extent in {extent for view in dropped for extent in view.extents.values()}:
            extent.unwatch(scripts)
        if not self._views:
            self.storage.invented_size = 0

    def _drop_stale_keys(self) -> None:
        """A key stays wanted when the fact that called for it has gone, and later facts build on it.

        Starting again only when the rows have doubled costs no more than adding them did.
        """
        size = sum(map(len, self.storage.derived))
        self._least_size = min(self._least_size, size)
        if size > 2 * self._least_size + switches.NEGLIGIBLE_GROWTH:
            self._drop({view for view in self._views.values() if view.keeps_keys})
            self._least_size = math.inf

    def vacuum(self) -> None:
        """Brings every view up to date or drops it, so that no dead row is needed any more."""
        if self._shared[ALL_DELETED] <= switches.DELETIONS_BETWEEN_VACUUMS:
            return
        if self._shared[CLOCK] > 2**30:
            self.drop_views()
        self._drop_stale_keys()
        try:
            for view in list(self._views.values()):
                idle = view.idle + 1
                if view.is_due and view.definition in self._views:
                    if idle > _MOST_IDLE + view.size // _ROWS_FOR_A_WAIT:
                        self._drop({view})
                    else:
                        Schedule(self.storage, [view], self._by_script).run()
                view.idle = idle
            moved = {extent for extent in (*self.given.values(), *self.storage.derived) if extent.vacuum()}
            for view in self._views.values() if moved else ():
                if not moved.isdisjoint(view.extents.values()):
                    view.skip_to_now()
        except BaseException as error:
            self.drop_views()
            if not isinstance(error, RuleError):
                raise
        self._shared[ALL_DELETED] = 0
