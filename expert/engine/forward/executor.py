"""Forward chaining: runs the plan's steps on its arrays, and finds bounds in the same way.

A column is a case or an instance, so one case, a table and contexts all take this path.
"""

import math
from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np

from expert.compiler.lowering.plan import Plan
from expert.engine.forward.tape import tape_kernel_if_worth
from expert.engine.forward.workspace import Side, Workspace
from expert.operators.base import Array, EvalContext
from expert.util import switches
from expert.util.deadlines import check_deadline

_MOST_SHAPES = 6
_LARGEST_KEPT = 2_000_000
_SECONDS_TO_START_A_STEP = 3e-6


class Executor:
    """Runs a plan, reusing a few workspaces. A thread takes an idle one for itself, or makes its own."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._idle_workspaces: dict[tuple[int, ...], list[Workspace]] = {}

    def run(self, sides: Sequence[Sequence[Array]], eval_context: EvalContext) -> list[Side]:
        """Returns all the rows of each side, given its input rows."""
        check_deadline()
        shape: tuple[int, ...] = (len(sides),)
        for inputs in sides[0]:
            shape += inputs.shape[1:]
        try:
            workspace = self._idle_workspaces[shape].pop()
        except LookupError:
            workspace = Workspace(self.plan, shape, _tape_kernel_for(shape, 0))
        if not workspace.is_recorded:
            workspace.runs += 1
            is_due = workspace.runs % switches.RUNS_BEFORE_RECORDING == 0
            if is_due and (tape_kernel := _tape_kernel_for(shape, workspace.runs * workspace.small_steps)):
                workspace = Workspace(self.plan, shape, tape_kernel)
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


def _tape_kernel_for(shape: tuple[int, ...], steps_run: int) -> Callable[..., None] | None:
    """Returns the compiled kernel that plays tapes, if this is one case and enough have gone before."""
    return tape_kernel_if_worth(steps_run * _SECONDS_TO_START_A_STEP) if shape[1] == 1 else None
