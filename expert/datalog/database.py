"""The entry point of the engine: given extents, and a cache of the views that queries have needed."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from expert.datalog.case_rewrite import CaseRewriter, GivenRows
from expert.datalog.clauses import Relation
from expert.datalog.magic_sets import Columns, MagicRewriter, ViewDefinition
from expert.datalog.storage import Codes, Extent, Storage
from expert.datalog.views import Schedule, View
from expert.datalog.vm.memory import Block
from expert.datalog.vm.storage_kernel import ALL_DELETED, CLOCK, GIVEN
from expert.errors import LimitError, RuleError
from expert.operators.base import Array
from expert.util import switches
from expert.util.interrupts import UNINTERRUPTED
from expert.util.scc import strongly_connected_components

# A view that nobody reads is kept up to date for a while, and the larger it is, the longer.
_MOST_IDLE, _ROWS_FOR_A_WAIT = 3, 10_000
_MOST_ROWS_FOR_OTHER_KEYS = 200_000
_MOST_ROWS_FOR_EARLIER_CASES = 2_000_000
_NEGLIGIBLE_SHARE = 0.01


class Database:
    """Given rows, and views that can be thrown away at any time. That is also how an error is undone."""

    def __init__(self, storage: Storage, rewriter: MagicRewriter) -> None:
        self.storage = storage
        self.rewriter = rewriter
        self._limits = storage.limits
        self.given: dict[Relation, Extent] = {}
        self._case_inputs: list[Extent] = []
        """The given extents that `rows_of_cases` has filled, while it runs."""
        self._views: dict[ViewDefinition, View] = {}
        self._by_script: dict[int, View] = {}
        self._schedules: dict[object, tuple[Extent, Extent | None, Schedule]] = {}
        self._key, self._value = storage.ints(0), storage.floats(1)
        self._shared = storage.shared.view
        self._least_size = math.inf
        """The fewest derived rows that a vacuum has found since it last dropped the keys."""

    def __del__(self) -> None:
        # The storage and its extents refer to each other, and the collector cannot tell how large they are.
        self.storage.derived.clear()

    # Given rows

    def extent(self, relation: Relation) -> Extent:
        if (extent := self.given.get(relation)) is None:
            extent = self.given[relation] = Extent(self.storage, relation.arity, GIVEN, relation.parts)
        return extent

    def _key_block(self, key: Sequence[int]) -> Block:
        if len(key) > len(self._key.view):
            self._key = self.storage.ints(len(key))
        cells = self._key.view
        for column, code in enumerate(key):
            cells[column] = code
        return self._key

    def read_one(self, extent: Extent, key: Sequence[int]) -> float:
        """Returns the value of a row, or NaN."""
        return extent.read(self._key_block(key), self._value)

    def put_one(self, extent: Extent, key: Sequence[int], value: float) -> float:
        """Sets a row, or deletes it for NaN. Returns what it was."""
        values = self._value.view
        values[0] = value
        extent.put(self._key_block(key), self._value, 1)
        old: float = values[0]
        return old

    def put(self, extent: Extent, keys: Codes, values: Array) -> Array:
        """Does `put_one` for many rows."""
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
        """Returns an extent that has at least the relation's rows with these keys in the bound columns."""
        if relation.merge == GIVEN:
            return self.extent(relation)
        if self.needs_vacuum():
            self.vacuum()
        earlier = len(self._views)
        try:
            try:
                return self._derive(relation, bound, keys, factoring)
            except Exception as error:
                is_final = not earlier or not isinstance(error, RuleError) or self._is_runaway(error, earlier)
                self.drop_views()
                if is_final:
                    raise
        except BaseException as error:  # Ctrl-C may come even while another error is being handled.
            self._recover_from(error)
            raise
        # What went wrong may have been in rows that only an earlier query asked for.
        return self.derive(relation, bound, keys, factoring)

    def _is_runaway(self, error: RuleError, earlier: int) -> bool:
        """Whether a limit was passed with next to no help from the views that there were before."""
        usage, limit = self.storage.usage, self.storage.limits.facts
        busy = [view for view in list(self._views.values())[:earlier] if view.script.handle in usage.scripts]
        if not isinstance(error, LimitError) or any(view.keeps_keys for view in busy):
            return False
        if self.storage.fact_count >= limit:
            return usage.least_facts <= limit * _NEGLIGIBLE_SHARE
        return not busy  # Following a change can take more steps than starting afresh.

    def _derive(self, relation: Relation, bound: Columns, keys: Codes | None, factoring: bool) -> Extent:
        if bound and (relation, frozenset(), True) in self._schedules:
            bound, factoring = frozenset(), True
        if (call := (relation, bound, factoring)) not in self._schedules:
            with UNINTERRUPTED:
                self._schedules[call] = self._schedule(self.rewriter, *call)
        answers, seeds, schedule = self._schedules[call]
        if seeds is not None:
            assert keys is not None
            is_new = np.isnan(self.put(seeds, keys, np.ones(len(keys)))).any()
            if is_new and factoring and self._drop_other_keys(schedule.views, len(keys)):
                return self._derive(relation, bound, keys, factoring)
        schedule.run()
        return answers

    def _schedule(
        self, rewriter: MagicRewriter | CaseRewriter, relation: Relation, bound: Columns, factoring: bool
    ) -> tuple[Extent, Extent | None, Schedule]:
        """Makes the views for a call. Returns its answers, its magic extent and its schedule."""
        needs: dict[ViewDefinition, Collection[ViewDefinition]] = {}
        waiting = [rewriter.get(relation, bound, factoring)]
        while waiting:
            if (definition := waiting.pop()) not in needs:
                needs[definition] = rewriter.sources(definition).values()
                waiting += needs[definition]
        views = []
        for (definition,) in strongly_connected_components(needs):
            if definition not in self._views:
                imports = rewriter.sources(definition).items()
                sources = {call: self._views[each] for call, each in imports}
                view = self._views[definition] = View(definition, self.storage, self.extent, sources)
                self._by_script[view.script.handle] = view
            views.append(self._views[definition])
        return *views[-1].extents_for((relation, bound)), Schedule(self.storage, views, self._by_script)

    def _drop_other_keys(self, schedule: Sequence[View], key_count: int) -> bool:
        """Drops the views that only this schedule asks keys of, if earlier keys have made them large."""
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

    # Many cases at once

    def rows_of_cases(
        self,
        rewriter: CaseRewriter,
        relation: Relation,
        bound: tuple[int, ...],
        keys: Codes,
        given: Sequence[GivenRows],
        most_facts: int,
    ) -> tuple[Codes, Array]:
        """Returns the relation's rows with these keys in the bound columns. Keys and rows start with a case.

        Nothing that belongs to one case is kept. Deriving more than `most_facts` raises `LimitError`.
        """
        if self.needs_vacuum():
            self.vacuum(drops_keys=False)
        keeping = {view for view in self._views.values() if view.keeps_keys}
        if sum(view.size for view in keeping) > _MOST_ROWS_FOR_EARLIER_CASES:
            self._drop(keeping)
        given = [each for rows in given for each in rewriter.given_rows(*rows, self.extent(rows[0]))]
        self._case_inputs = inputs = [self.extent(each) for each, _, _ in given]
        try:
            if (call := (rewriter, relation, bound)) not in self._schedules:
                with UNINTERRUPTED:
                    self._schedules[call] = self._schedule(rewriter, relation, frozenset(bound), True)
            answers, seeds, schedule = self._schedules[call]
            for extent, (_, cells, values) in zip(inputs, given, strict=True):
                self.put(extent, cells, values)
            if seeds is not None:
                self.put(seeds, keys, np.ones(len(keys)))
            self._run_within(schedule, most_facts)
            rows = answers.rows((0, *(at + 1 for at in bound)), keys) if bound else answers.rows()
            with UNINTERRUPTED:
                for view in schedule.views:
                    if view.definition.is_per_case:
                        view.restart()
                self._forget_cases()
        except BaseException as error:
            self._recover_from(error)
            raise
        return rows

    def _run_within(self, schedule: Schedule, most_facts: int) -> None:
        """Runs a schedule with a lower limit on facts, which spares the views that are the same for all."""
        storage, limits = self.storage, self._limits
        whole = [view for view in schedule.views if not view.definition.is_bound and view.is_due]
        if shared := [view for view in whole if not view.definition.is_per_case]:
            try:
                Schedule(storage, shared, self._by_script).run()
            except RuleError as error:  # It would come again with any part of the cases.
                raise LimitError(str(error)) from error
        storage.limits = replace(limits, facts=min(limits.facts, int(storage.fact_count) + most_facts))
        schedule.run()

    def _forget_cases(self) -> None:
        for extent in self._case_inputs:
            extent.truncate()
        self._case_inputs, self.storage.limits = [], self._limits

    # Housekeeping

    def cell_count(self, with_kept_keys: bool) -> int:
        """Returns how many cells the live rows have, with or without the views that keep earlier keys."""
        views = (view for view in self._views.values() if with_kept_keys or not view.keeps_keys)
        extents = [*self.given.values(), *(extent for view in views for extent in view.own)]
        return sum([len(extent) * extent.arity for extent in extents])

    def drop_views(self) -> None:
        """Throws away all that has been derived."""
        with UNINTERRUPTED:
            self._drop(set(self._views.values()))
            self._forget_cases()
        self._shared[CLOCK] = 0

    def _recover_from(self, error: BaseException) -> None:
        self.drop_views()
        if isinstance(error, KeyboardInterrupt):  # It may have cut into a kernel that was extending an index.
            for extent in self.given.values():
                extent.indexes.clear()

    def _drop(self, dropped: set[View]) -> None:
        """Drops some views, and all those that import from them."""
        with UNINTERRUPTED:
            for definition, view in list(self._views.items()):  # A view comes after its sources.
                if view in dropped or not dropped.isdisjoint(view.sources):
                    dropped.add(view)
                    self.storage.derived.difference_update(view.own)
                    del self._views[definition]
                    self._by_script.pop(view.script.handle, None)
            schedules = self._schedules.items()
            self._schedules = {call: each for call, each in schedules if each[2].views[-1] not in dropped}
            scripts = {view.script for view in dropped}
            for extent in {extent for view in dropped for extent in view.extents.values()}:
                extent.unwatch(scripts)
            if not self._views:
                self.storage.invented_size = 0

    def _drop_stale_keys(self) -> None:
        """Drops the views that keep keys, each time that the derived rows have doubled.

        A magic key stays when the fact that called for it has gone, and later facts build on it. Starting
        again at each doubling costs no more than adding the rows did.
        """
        size = sum(map(len, self.storage.derived))
        self._least_size = min(self._least_size, size)
        if size > 2 * self._least_size + switches.NEGLIGIBLE_GROWTH:
            self._drop({view for view in self._views.values() if view.keeps_keys})
            self._least_size = math.inf

    def needs_vacuum(self) -> bool:
        is_due: bool = self._shared[ALL_DELETED] > switches.DELETIONS_BETWEEN_VACUUMS
        return is_due

    def vacuum(self, drops_keys: bool = True) -> None:
        """Lets go of the deleted rows. Every view is first brought up to date or dropped."""
        if self._shared[CLOCK] > 2**30:
            self.drop_views()
        if drops_keys:
            self._drop_stale_keys()
        try:
            try:
                self._update_all_and_compact()
            except RuleError:
                self.drop_views()
        except BaseException as error:
            self._recover_from(error)
            raise
        self._shared[ALL_DELETED] = 0

    def _update_all_and_compact(self) -> None:
        # Between queries, a view for many cases has read nothing and holds nothing.
        views = [view for view in self._views.values() if not view.definition.is_per_case]
        for view in views:
            idle = view.idle + 1
            if view.is_due and view.definition in self._views:
                if idle > _MOST_IDLE + view.size // _ROWS_FOR_A_WAIT:
                    self._drop({view})
                else:
                    Schedule(self.storage, [view], self._by_script).run()
            view.idle = idle
        with UNINTERRUPTED:
            moved = {extent for extent in (*self.given.values(), *self.storage.derived) if extent.vacuum()}
            for view in views if moved else ():
                if view.definition in self._views and not moved.isdisjoint(view.extents.values()):
                    view.skip_to_now()
