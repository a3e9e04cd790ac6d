"""Given tables, and a cache of the views that have been asked for."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence

import numpy as np

from expert.cycles import components
from expert.errors import LimitError, RuleError
from expert.operators.base import Array
from expert.relations.clauses import Relation
from expert.relations.demand import Columns, Recipe, Recipes
from expert.relations.storage import Codes, Store, Table
from expert.relations.table_kernel import ALL_DEATHS, CLOCK, GIVEN
from expert.relations.views import Route, View

# Dead rows lengthen the chains of an index, and letting go of them has a price for each view.
_DEATHS_BETWEEN_TIDYING = 256
# A view that nobody reads is kept up to date for a while, and the larger it is, the longer.
_MOST_IDLE, _ROWS_FOR_A_WAIT = 3, 10_000
_MOST_ROWS_FOR_OTHER_KEYS = 200_000
_NEGLIGIBLE_SHARE = 0.01
_NEGLIGIBLE_GROWTH = 20_000


class Database:
    def __init__(self, store: Store, recipes: Recipes) -> None:
        self.store = store
        self.recipes = recipes
        self.given: dict[Relation, Table] = {}
        self._views: dict[Recipe, View] = {}
        self._by_script: dict[int, View] = {}
        self._routes: dict[object, tuple[Table, Table | None, Route]] = {}
        self._key, self._value = store.ints(0), store.floats(1)
        self._shared = store.shared.view
        self._least_size = math.inf
        """The fewest derived rows that tidying has found since it last dropped the keys."""

    def __del__(self) -> None:
        # The store and its tables refer to each other, and the collector cannot tell how large they are.
        self.forget()

    # Given rows

    def table(self, relation: Relation) -> Table:
        if (table := self.given.get(relation)) is None:
            table = self.given[relation] = Table(self.store, relation.arity, GIVEN, relation.parts)
        return table

    def put_one(self, table: Table, key: Sequence[int], value: float) -> float:
        """Sets a row, or removes it for NaN. Returns what it was."""
        if len(key) > len(self._key.view):
            self._key = self.store.ints(len(key))
        cells, values = self._key.view, self._value.view
        for column, code in enumerate(key):
            cells[column] = code
        values[0] = value
        table.put(self._key, self._value, 1)
        old: float = values[0]
        return old

    def put(self, table: Table, keys: Codes, values: Array) -> Array:
        """`put_one` for many rows."""
        old = values.astype(float)
        table.put(self.store.block(np.ascontiguousarray(keys)), self.store.block(old), len(keys))
        return old

    # Derived rows

    def derive(
        self,
        relation: Relation,
        bound: Columns = frozenset(),
        keys: Codes | None = None,
        factoring: bool = True,
    ) -> Table:
        """A table that has all the relation's rows with these keys in the bound columns, and perhaps
        others.
        """
        if relation.kind == GIVEN:
            return self.table(relation)
        if self._shared[ALL_DEATHS] > _DEATHS_BETWEEN_TIDYING:
            self.tidy()
        earlier = len(self._views)
        try:
            return self._derive(relation, bound, keys, factoring)
        except BaseException as error:
            is_final = not earlier or not isinstance(error, RuleError) or self._is_runaway(error, earlier)
            self.forget()
            if is_final:
                raise
        # What went wrong may have been in rows that only an earlier question wanted.
        return self.derive(relation, bound, keys, factoring)

    def _is_runaway(self, error: RuleError, earlier: int) -> bool:
        """Whether a limit was passed with next to no help from the views that there were before."""
        effort, limit = self.store.effort, self.store.limits.facts
        busy = [view for view in list(self._views.values())[:earlier] if view.script.number in effort.scripts]
        if not isinstance(error, LimitError) or any(view.keeps_keys for view in busy):
            return False
        if self.store.fact_count >= limit:
            return effort.least_facts <= limit * _NEGLIGIBLE_SHARE
        return not busy  # Following a change can take more steps than starting afresh.

    def _derive(self, relation: Relation, bound: Columns, keys: Codes | None, factoring: bool) -> Table:
        if bound and (relation, frozenset(), True) in self._routes:
            bound, factoring = frozenset(), True
        answers, seeds, route = self._routes.get((relation, bound, factoring)) or self._route(
            relation, bound, factoring
        )
        if seeds is not None:
            assert keys is not None
            is_new = np.isnan(self.put(seeds, keys, np.ones(len(keys)))).any()
            if is_new and factoring and self._drop_other_keys(route.views, len(keys)):
                return self._derive(relation, bound, keys, factoring)
        route.run()
        return answers

    def _route(
        self, relation: Relation, bound: Columns, factoring: bool
    ) -> tuple[Table, Table | None, Route]:
        """Makes the views that a relation needs, and lists them in order."""
        needs: dict[Recipe, Collection[Recipe]] = {}
        waiting = [self.recipes.get(relation, bound, factoring)]
        while waiting:
            if (recipe := waiting.pop()) not in needs:
                needs[recipe] = self.recipes.sources(recipe).values()
                waiting += needs[recipe]
        views = []
        for (recipe,) in components(needs):
            if recipe not in self._views:
                sources = {call: self._views[each] for call, each in self.recipes.sources(recipe).items()}
                view = self._views[recipe] = View(recipe, self.store, self.table, sources)
                self._by_script[view.script.number] = view
            views.append(self._views[recipe])
        found = *views[-1].tables_for((relation, bound)), Route(self.store, views, self._by_script)
        self._routes[relation, bound, factoring] = found
        return found

    def _drop_other_keys(self, route: Sequence[View], key_count: int) -> bool:
        """Drops the views that only this route wants keys of, if earlier keys have made them large."""
        asked = {view for view in route if view.recipe.is_bound}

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
        tables = [*self.given.values(), *(table for view in views for table in view.own)]
        return sum([len(table) * table.arity for table in tables])

    def forget(self) -> None:
        """Throws away all that has been derived."""
        self._drop(set(self._views.values()))
        self._shared[CLOCK] = 0

    def _drop(self, doomed: set[View]) -> None:
        for recipe, view in list(self._views.items()):  # A view comes after those that it borrows from.
            if view in doomed or not doomed.isdisjoint(view.sources):
                doomed.add(view)
                self.store.derived.difference_update(view.own)
                del self._views[recipe]
                self._by_script.pop(view.script.number, None)
        self._routes = {key: found for key, found in self._routes.items() if found[2].views[-1] not in doomed}
        scripts = {view.script for view in doomed}
        for table in {table for view in doomed for table in view.tables.values()}:
            table.unwatch(scripts)
        if not self._views:
            self.store.invented = 0

    def _drop_stale_keys(self) -> None:
        """A key stays wanted when the fact that called for it has gone, and later facts build on it.

        Starting again only when the rows have doubled costs no more than adding them did.
        """
        size = sum(map(len, self.store.derived))
        self._least_size = min(self._least_size, size)
        if size > 2 * self._least_size + _NEGLIGIBLE_GROWTH:
            self._drop({view for view in self._views.values() if view.keeps_keys})
            self._least_size = math.inf

    def tidy(self) -> None:
        """Brings every view up to date or drops it, so that no dead row is needed any more."""
        if self._shared[ALL_DEATHS] <= _DEATHS_BETWEEN_TIDYING:
            return
        if self._shared[CLOCK] > 2**30:
            self.forget()
        self._drop_stale_keys()
        try:
            for view in list(self._views.values()):
                idle = view.idle + 1
                if view.is_due and view.recipe in self._views:
                    if idle > _MOST_IDLE + view.size // _ROWS_FOR_A_WAIT:
                        self._drop({view})
                    else:
                        Route(self.store, [view], self._by_script).run()
                view.idle = idle
            moved = {table for table in (*self.given.values(), *self.store.derived) if table.bury()}
            for view in self._views.values() if moved else ():
                if not moved.isdisjoint(view.tables.values()):
                    view.skip_to_now()
        except BaseException as error:
            self.forget()
            if not isinstance(error, RuleError):
                raise
        self._shared[ALL_DEATHS] = 0
