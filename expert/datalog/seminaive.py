"""Semi-naive evaluation (Bancilhon 1986): the joins that run one clause on only what has changed.

For `p :- a, b` the new bindings are `delta(a), old(b)` and `new(a), delta(b)`. There is one such *delta rule*
for each atom, and likewise for the bindings that are lost. Each is planned when it first has rows.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import NamedTuple

from expert.datalog.assembler import Access, AssembledJoin, Sink
from expert.datalog.clauses import Clause, Comparison, Compute, Lookup, Relation, Scan, bound_after
from expert.datalog.join_order import join_order
from expert.datalog.join_plan import JoinPlan
from expert.datalog.storage import Extent
from expert.datalog.vm import join_kernel as k
from expert.datalog.vm import script_kernel as s
from expert.datalog.vm.script_kernel import CONTINUING, NEW, OLD, POSSIBLE, STARTING, SURVIVING

Extents = Mapping[Relation, Extent]


class Instruction(NamedTuple):
    """One instruction of a view's script. `script_kernel` lists the opcodes."""

    op: int
    subject: int = 0
    needs: int = 0
    driver: int = 0
    window: int = 0
    jump: int = 1
    """In instructions."""
    callback: Callable[[], tuple[int, int] | None] | None = None
    """What the kernel may leave to Python. For a join it returns the plan, and the generations it suits."""


def _window(position: int) -> int:
    return s.LITERALS + s.WINDOW_SIZE * position


def _certainty_flag(literal: Scan | Lookup) -> int:
    return k.AS_CERTAINTY if literal.into is None else 0


class DeltaRules:
    """Makes the instructions and join plans of one clause, and holds its snapshots of what it reads."""

    def __init__(
        self, clause: Clause, head: Extent, extents: Extents, cycle: Collection[Extent] = ()
    ) -> None:
        self.clause = clause
        self.head = head
        self._cycle = cycle
        self._atoms = {
            position: each for position, each in enumerate(clause.body) if isinstance(each, Scan | Lookup)
        }
        self.extents = {position: extents[literal.relation] for position, literal in self._atoms.items()}
        self._scans = {position for position, literal in self._atoms.items() if isinstance(literal, Scan)}
        own = [position for position, extent in self.extents.items() if extent is head]
        is_simple = len(own) == 1 and not any(isinstance(each, Compute) for each in clause.body)
        self._worklist_atom = own[0] if is_simple and own[0] in self._scans else None
        self._plans: dict[int, JoinPlan] = {}
        self._orders: dict[object, list[int]] = {}
        self._generations = -1
        self._last_window = _window(len(clause.body))
        self._progress = head.storage.ints(self._last_window + s.WINDOW_SIZE)
        self._describe_sources()
        self._start = self._progress.array.copy().data

    def reset(self) -> None:
        """Forgets the clause's progress, so that its next run reads everything."""
        self._progress.view[:] = self._start

    def _describe_sources(self) -> None:
        progress = self._progress.view
        progress[s.HEAD], progress[s.LAST_WINDOW] = self.head.handle, self._last_window
        progress[s.NEEDS_UNCERTAIN] = self.clause.needs_uncertain
        for position, literal in self._atoms.items():
            extent, window = self.extents[position], _window(position)
            default = literal.default if isinstance(literal, Lookup) else 1.0
            progress[window + s.SOURCE] = extent.handle
            progress[window + s.ROLE] = s.SCANNED if position in self._scans else 0
            if extent.parts == 1 and not math.isnan(default):
                progress[window + s.ROLE] |= s.HOLDS_CERTAINTY
                if abs(default) != 1:  # A missing row is uncertain as well.
                    progress[s.NEEDS_UNCERTAIN] = False

    def skip_to_now(self) -> None:
        """Takes all the present rows as read."""
        s.advance_snapshots(self.head.storage.memory.buffers, self._progress.view)

    # Instructions

    def insert_and_retract(self) -> list[Instruction]:
        """Returns instructions that emit each new binding once, and retract each that is lost."""
        joins = [self._full_join()]
        for position in self._atoms:
            for op in (k.DELTA_REMOVED, k.DELTA_ADDED):
                if op in self._retracting_deltas(position):
                    joins.append(self._delta_join(CONTINUING, position, op, NEW, OLD, OLD, k.RETRACTING))
                if op in self._inserting_deltas(position):
                    joins.append(self._delta_join(CONTINUING, position, op, NEW, NEW, OLD, 0))
        return self._after_advancing(s.ADVANCE_AND_BEGIN, joins)

    def insert(self) -> list[Instruction]:
        """Returns instructions that emit each new binding at least once."""
        needs, worklist, joins = CONTINUING | POSSIBLE, self._worklist_atom, [self._full_join()]
        for position in self._atoms:
            if position != worklist:
                for op in self._inserting_deltas(position):
                    joins.append(self._delta_join(needs, position, op, NEW, NEW, SURVIVING, 0))
        if worklist is not None:
            # It takes each of the head's new rows as it comes, so that a deep recursion needs no rounds.
            join = self._delta_join(needs, worklist, k.DELTA_ADDED, NEW, NEW, SURVIVING, 0)
            joins.append(join._replace(driver=s.FROM_WORKLIST))
            joins.append(Instruction(s.CATCH_UP, self._progress.handle, needs, window=_window(worklist)))
        return self._after_advancing(s.ADVANCE_AND_BEGIN, joins)

    def find_candidates(self) -> list[Instruction]:
        """Returns instructions that list as candidates the rows that have lost a binding."""
        joins = [
            self._delta_join(CONTINUING, position, op, OLD, OLD, OLD, k.RETRACTING)
            for position in self._atoms
            for op in self._retracting_deltas(position)
        ]
        return self._after_advancing(s.ADVANCE, joins)

    def check_candidates(self) -> Instruction:
        """Returns the instruction that works out the candidates' values again."""
        return self._join(POSSIBLE, s.FROM_CANDIDATES, self._last_window, self._plan_candidates)

    def rederive_deleted(self) -> list[Instruction]:
        """Returns instructions that rederive what they can of the rows deleted since the mark."""
        rederive = self._join(POSSIBLE, s.FROM_DELETED, self._last_window, self._plan_deleted)
        return [*self._after_advancing(s.ADVANCE, []), rederive]

    def copy_progress(self, other: DeltaRules) -> Instruction:
        """Returns the instruction that copies the snapshots of other delta rules of this clause."""
        return Instruction(s.COPY_PROGRESS, self._progress.handle, window=other._progress.handle)

    def _inserting_deltas(self, position: int) -> tuple[int, ...]:
        """Returns the deltas of an atom that can give a binding. For a lookup, both can."""
        return (k.DELTA_ADDED,) if position in self._scans else (k.DELTA_REMOVED, k.DELTA_ADDED)

    def _retracting_deltas(self, position: int) -> tuple[int, ...]:
        return (k.DELTA_REMOVED,) if position in self._scans else (k.DELTA_REMOVED, k.DELTA_ADDED)

    def _after_advancing(self, op: int, joins: list[Instruction]) -> list[Instruction]:
        return [Instruction(op, self._progress.handle, jump=len(joins) + 1), *joins]

    def _full_join(self) -> Instruction:
        return self._join(STARTING | POSSIBLE, s.FROM_ALL, 0, self._plan_full)

    def _delta_join(self, needs: int, position: int, op: int, *options: int) -> Instruction:
        return self._join(needs, op, _window(position), partial(self._plan_delta, position, op, *options))

    def _join(self, needs: int, driver: int, window: int, make: Callable[[], JoinPlan]) -> Instruction:
        return Instruction(
            s.RUN_JOIN, self._progress.handle, needs, driver, window, 1, partial(self._run, make)
        )

    # Plans

    def _run(self, make: Callable[[], JoinPlan]) -> tuple[int, int]:
        """Runs a join, planned afresh if its extents have changed size. See `Instruction.callback`."""
        # If the kernel has begun the plan, the generations are still those that it was made for.
        if (generations := self._progress.view[s.GENERATIONS]) != self._generations:
            self._generations, self._plans, self._orders = generations, {}, {}
        # The key is an id, since `make` refers back to self, and such a cycle would keep the extents alive.
        plan = self._plans.get(id(make)) or self._plans.setdefault(id(make), make())
        plan.run()
        return plan.handle, generations

    def _plan_full(self) -> JoinPlan:
        return self._plan(None, dict.fromkeys(range(len(self.clause.body)), NEW), Sink(self.head, 0))

    def _plan_delta(self, position: int, op: int, before: int, own: int, after: int, flags: int) -> JoinPlan:
        """Plans the join of the changes to the atom at `position` with the rest of the clause.

        `op` chooses the added or the removed rows. Earlier atoms read the snapshot `before`, and later ones
        `after`. If the atom is a lookup, it is also read again, at the snapshot `own`.
        """
        literal, extent, window = self._atoms[position], self.extents[position], _window(position)
        snapshots = {other: before if other < position else after for other in range(len(self.clause.body))}
        if after == SURVIVING:
            snapshots |= dict.fromkeys(snapshots.keys() - self._scans, NEW)
        if isinstance(literal, Lookup):
            driver = Access(Scan(literal.relation, literal.arguments), extent, window, op, k.SKIP_REPLACED)
            snapshots[position] = own
        elif after == SURVIVING and position == self._worklist_atom:
            driver = Access(literal, extent, window, op, _certainty_flag(literal) | k.WORKLIST)
            snapshots = {other: NEW for other in snapshots if other != position}
        else:
            driver = Access(literal, extent, window, op, _certainty_flag(literal))
            del snapshots[position]
        return self._plan(driver, snapshots, Sink(self.head, flags, self.head.candidates if flags else None))

    def _plan_candidates(self) -> JoinPlan:
        candidates, flags = self.head.candidates, k.REDERIVING | (k.WELL_FOUNDED if self._cycle else 0)
        return self._plan_for_rows(
            candidates, k.DELTA_ADDED, k.REDERIVING, Sink(candidates, flags, self.head)
        )

    def _plan_deleted(self) -> JoinPlan:
        return self._plan_for_rows(self.head, k.DELTA_REMOVED, 0, Sink(self.head, 0))

    def _plan_for_rows(self, extent: Extent, op: int, flags: int, sink: Sink) -> JoinPlan:
        """Plans the clause with its head bound to each of some rows in turn."""
        driver = Access(Scan(Relation(extent.arity), self.clause.head), extent, self._last_window, op, flags)
        return self._plan(driver, dict.fromkeys(range(len(self.clause.body)), NEW), sink)

    def _plan(self, driver: Access | None, snapshots: dict[int, int], sink: Sink) -> JoinPlan:
        body = self.clause.body
        steps: list[Access | Comparison | Compute] = [driver] if driver else []
        start = driver and (driver.snapshot, len(snapshots))
        if start not in self._orders:
            bound = set(bound_after(driver.literal)) if driver else None
            self._orders[start] = join_order(body, self.extents, list(snapshots), bound)
        for position in self._orders[start]:
            literal = body[position]
            if isinstance(literal, Comparison | Compute):
                steps.append(literal)
                continue
            extent = self.extents[position]
            flags = _certainty_flag(literal) | (sink.flags & k.WELL_FOUNDED if extent in self._cycle else 0)
            steps.append(Access(literal, extent, _window(position) + snapshots[position], None, flags))
        return JoinPlan(AssembledJoin(self.clause, steps, sink, self._progress))
