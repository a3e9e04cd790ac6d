"""A plan as a *tape*: a list of instructions on rows, which a compiled kernel plays on any number of columns.

With one case, nearly all the time of a numpy call goes on starting it, and with many, on its temporary
arrays. A tape has neither cost. `tracer` and `assembler` record it from the operators themselves.
"""

from collections.abc import Callable, Sequence

import numpy as np

from expert.compiler.lowering.plan import Loop, Plan
from expert.engine.forward import tape_kernel
from expert.engine.forward.assembler import Assembler
from expert.engine.forward.steps import Side, feed_back, run_step
from expert.operators.base import Array, EvalContext
from expert.util.gc_pause import gc_paused
from expert.util.kernels import compiled_if_worth

_EXAMPLE_ARGUMENTS = (
    np.zeros((0, 5), np.uint32),
    np.zeros(0, np.uint32),
    np.zeros(0),
    np.zeros(0),
    np.zeros(0, np.intp),
    0,
)


def tape_kernel_if_worth(seconds: float) -> Callable[..., int] | None:
    """Returns the compiled kernel that plays tapes, if it would have saved enough seconds by now."""
    return compiled_if_worth(tape_kernel.play, seconds, *_EXAMPLE_ARGUMENTS)


class Tape:
    """The tape of a plan, for its values (one side) or its bounds (two). Threads can share it."""

    @gc_paused()
    def __init__(self, plan: Plan, count: int, kernel: Callable[..., int]) -> None:
        self._kernel = kernel
        self._plan_heights = plan.heights
        with np.errstate(all="ignore"):
            self._code = Assembler(plan, count).assemble()

    def play(self, inputs: Sequence[Sequence[Array]], eval_context: EvalContext) -> list[Side]:
        """Returns all the rows of each side, given its input rows."""
        instructions, operands, constants, heights, exits = self._code
        layout: list[int] = []
        size, parents = 0, tape_kernel.LAYOUT_FIELDS * len(heights)
        for height, columns in zip(heights, eval_context.columns):  # noqa: B905
            width = len(columns.parents)
            layout += size, width, columns.real, parents
            size += height * width
            parents += width * (len(layout) > tape_kernel.LAYOUT_FIELDS)
        memory = np.empty(size)
        sides: list[Side] = []
        for number, side in enumerate(inputs):
            sides.append(arrays := [])
            for given, height, start in zip(side, self._plan_heights, layout[:: tape_kernel.LAYOUT_FIELDS]):  # noqa: B905
                count, width = given.shape
                rows = np.ndarray((height, width), float, memory, 8 * (start + number * height * width))
                rows[:count] = given
                arrays.append(rows)
        if len(heights) == 1:
            places = np.array(layout, np.intp)
        else:
            places = np.concatenate([layout, *[each.parents for each in eval_context.columns[1:]]])
        at, round_number = self._kernel(instructions, operands, constants, memory, places, 0), 1
        while at in exits:
            step, at, repeat = exits[at]
            if not isinstance(step, Loop):
                with np.errstate(all="ignore"):
                    run_step(step, sides, eval_context)
            elif feed_back(step, sides, round_number):
                at, round_number = repeat, round_number + 1
            else:
                round_number = 1
            at = self._kernel(instructions, operands, constants, memory, places, at)
        return sides
