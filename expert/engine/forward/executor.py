"""Forward chaining: runs the plan's steps on its arrays, and finds bounds in the same way.

A column is a case or an instance, so one case, a table and contexts all take this path. The steps run as
numpy calls at first, and from a tape once that would have saved enough time.
"""

import math
from collections.abc import Sequence
from itertools import chain
from operator import mul

import numpy as np

from expert.compiler.lowering.plan import Plan
from expert.engine.forward.inputs import Cells
from expert.engine.forward.steps import Side
from expert.engine.forward.tape import Tape, tape_kernel_if_worth
from expert.engine.forward.workspace import Workspace
from expert.operators.base import Array, EvalContext, External, PreboundOperator
from expert.operators.lookup import RowLookup
from expert.operators.tails import WithTails
from expert.util import switches
from expert.util.deadlines import check_deadline

_MOST_SHAPES = 6
_LARGEST_KEPT = 2_000_000
# About what numpy takes to start a step, and for each argument in each column.
_PREBOUND_SECONDS, _EXACT_SECONDS, _OTHER_SECONDS = (3e-6, 1e-9), (3e-5, 8e-9), (6e-6, 2e-9)
_LOOKUP_SECONDS = 1e-5  # Off the tape, an index is searched in Python.


class Executor:
    """Runs a plan. Threads can share it."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._idle_workspaces: dict[tuple[int, ...], list[Workspace]] = {}
        self._tapes: dict[int, Tape] = {}
        """By the number of sides, as is the next."""
        self._seconds_lost = {1: 0.0, 2: 0.0}
        self._seconds_to_start, self._seconds_by_column = 0.0, [0.0] * len(plan.heights)
        for operator, source, args, *_ in plan.flat_steps():
            start, each = _EXACT_SECONDS if isinstance(operator, WithTails) else _OTHER_SECONDS
            start, each = _PREBOUND_SECONDS if isinstance(operator, PreboundOperator) else (start, each)
            if not isinstance(operator, External):
                self._seconds_to_start += start
                self._seconds_by_column[source] += each * args.size
            self._seconds_by_column[source] += _LOOKUP_SECONDS * isinstance(operator, RowLookup)

    @property
    def has_tape(self) -> bool:
        return 1 in self._tapes

    def expect(self, cases: int) -> None:
        """Says that so many cases are coming, so that a long table has a tape from its first row."""
        if 1 not in self._tapes:
            self._lose(1, cases * sum(self._seconds_by_column))

    def run(self, sides: Sequence[Sequence[Array]], eval_context: EvalContext) -> list[Side]:
        """Returns all the rows of each side, given its input rows."""
        check_deadline()
        if tape := self._tapes.get(count := len(sides)):
            return tape.play(sides, eval_context)
        widths = [inputs.shape[1] for inputs in sides[0]]
        self._lose(count, count * (self._seconds_to_start + sum(map(mul, widths, self._seconds_by_column))))
        if tape := self._tapes.get(count):
            return tape.play(sides, eval_context)
        return self._run_with_numpy((count, *widths), sides, eval_context)

    def run_case(self, cells: list[Cells], eval_context: EvalContext) -> Side:
        """Returns the values of one case, given the input cells of each context."""
        if len(cells) == 1 and 1 in self._tapes:
            check_deadline()
            return self._tapes[1].play_alone(cells[0], eval_context)
        inputs = [
            np.ndarray((len(columns.parents), len(rows.initial)), float, own).T
            for own, columns, rows in zip(cells, eval_context.columns, self.plan.input_rows)  # noqa: B905
        ]
        return self.run([inputs], eval_context)[0]

    def _lose(self, count: int, seconds: float) -> None:
        """Adds to the time that a tape with so many sides would have saved, and records one if that pays."""
        before = self._seconds_lost[count]
        after = self._seconds_lost[count] = before + seconds
        cost = switches.RUNS_BEFORE_RECORDING * count * self._seconds_to_start + 1e-9
        is_due = after // cost > before // cost
        if (is_due or not before) and (
            kernel := tape_kernel_if_worth(sum(self._seconds_lost.values()) * is_due)
        ):
            self._tapes[count] = Tape(self.plan, count, kernel)
            self._idle_workspaces.clear()

    def _run_with_numpy(
        self, shape: tuple[int, ...], sides: Sequence[Sequence[Array]], eval_context: EvalContext
    ) -> list[Side]:
        """Runs the plan in one of a few workspaces. A thread takes an idle one, or makes its own."""
        try:
            workspace = self._idle_workspaces[shape].pop()
        except LookupError:
            workspace = Workspace(self.plan, shape)
        workspace.eval_context = eval_context
        for rows, inputs in zip(workspace.input_rows, chain(*sides)):  # noqa: B905
            rows[...] = inputs
        workspace.run()
        if workspace.size > _LARGEST_KEPT:
            workspace.calls.clear()  # They refer back to it, which would keep its arrays alive.
            return workspace.sides
        completed = [[*map(np.ndarray.copy, side)] for side in workspace.sides]
        del workspace.eval_context  # It holds the case's texts.
        if shape not in self._idle_workspaces and len(self._idle_workspaces) >= _MOST_SHAPES:
            self._idle_workspaces.clear()
        self._idle_workspaces.setdefault(shape, []).append(workspace)
        return completed


def preload_tape_kernel() -> None:
    """Compiles the tape's kernel now, for a process that would rather not wait for numba among its cases."""
    tape_kernel_if_worth(math.inf)
