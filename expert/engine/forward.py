"""Forward chaining: runs the plan's steps on its arrays, and finds bounds in the same way.

A column is a case or an instance, so one case, a table and contexts all take this path.
"""

import math
from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np

from expert.compiler.plan import Plan
from expert.deadlines import check_deadline
from expert.engine.tape import player_if_worth
from expert.engine.workspace import Side, Workspace
from expert.operators.base import Array, Scene

_MOST_SHAPES = 6
_LARGEST_SPARE = 2_000_000
# Recording a step on a tape costs about what this many runs of it would save.
_RUNS_BEFORE_RECORDING = 256
_SECONDS_TO_START_A_STEP = 3e-6


class Chainer:
    """Keeps a few workspaces between runs. A thread takes one for itself, or makes its own."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._spares: dict[tuple[int, ...], list[Workspace]] = {}

    def run(self, sides: Sequence[Sequence[Array]], scene: Scene) -> list[Side]:
        """Completes each side from its first rows."""
        check_deadline()
        shape: tuple[int, ...] = (len(sides),)
        for head in sides[0]:
            shape += head.shape[1:]
        try:
            space = self._spares[shape].pop()
        except LookupError:
            space = Workspace(self.plan, shape, _player_for(shape, 0))
        if not space.is_recorded:
            space.runs += 1
            is_due = space.runs % _RUNS_BEFORE_RECORDING == 0
            if is_due and (player := _player_for(shape, space.runs * space.small_steps)):
                space = Workspace(self.plan, shape, player)
        space.scene = scene
        for rows, head in zip(space.heads, chain(*sides)):  # noqa: B905
            rows[...] = head
        space.run()
        if space.size > _LARGEST_SPARE:
            space.calls.clear()  # They refer back to it, which would keep its arrays alive.
            return space.sides
        completed = [[*map(np.ndarray.copy, side)] for side in space.sides]
        del space.scene  # It holds the case's texts.
        if shape not in self._spares and len(self._spares) >= _MOST_SHAPES:
            self._spares.clear()
        self._spares.setdefault(shape, []).append(space)
        return completed


def load_player() -> None:
    """For a process that expects many cases, and would rather wait for numba now than among them."""
    player_if_worth(math.inf)


def _player_for(shape: tuple[int, ...], steps_run: int) -> Callable[..., None] | None:
    """The compiled kernel that plays tapes, if this is one case and enough have gone before."""
    return player_if_worth(steps_run * _SECONDS_TO_START_A_STEP) if shape[1] == 1 else None
