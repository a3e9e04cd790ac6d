"""Binds a plan's steps to arrays of one shape, as numpy calls or as stretches of a tape."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from expert.compiler.lowering.plan import Carry, Loop, Plan, Step
from expert.engine.forward.tape import Tape, TracedArray, Unrecordable
from expert.engine.forward.tape_kernel import NEGATIVE
from expert.operators.base import (
    Array,
    EvalContext,
    External,
    NumpyCalls,
    Operator,
    PreboundOperator,
    run_calls,
)
from expert.operators.certainty import TOLERANCE
from expert.util.deadlines import check_deadline
from expert.util.gc_pause import gc_paused

Side = list[Array]
"""One array for each context. Values have one side, and bounds have two: the low and the high."""

# A larger step stays with numpy, whose vector instructions then make up for its slow start.
_LARGEST_RECORDED = 2000


@np.errstate(all="ignore")
def _run_quietly(calls: NumpyCalls) -> None:
    run_calls(calls)


def _record(tape: Tape, step: Step, sides: list[list[TracedArray]]) -> slice | None:
    """Records the step on the tape and returns the span of its instructions, or None if it cannot."""
    operator, source, args, params, target, own, negated = step
    start, xs = len(tape.instructions), [side[source][args] for side in sides]
    arguments: list[Any] = [
        *xs,
        params,
        tape.allocate(()),
    ]  # Stands in for the EvalContext, which cannot be traced.
    try:
        found = [operator.value(*arguments)] if len(xs) == 1 else operator.bounds(*arguments)
    except Unrecordable:
        del tape.instructions[start:]
        return None
    for values, side, opposite in zip(found, sides, sides[::-1], strict=True):
        tape.store(side[target][own], values)
        if negated:
            tape.record(NEGATIVE, values, into=opposite[target][negated])
    return slice(start, len(tape.instructions))


class Workspace:
    """Preallocated arrays, with the calls that run the plan on them.

    `shape` is the number of sides, and then the number of columns in each context.
    """

    eval_context: EvalContext

    @gc_paused()
    def __init__(self, plan: Plan, shape: tuple[int, ...], tape_kernel: Callable[..., None] | None) -> None:
        count, *widths = shape
        shapes = list(zip(plan.heights, widths, strict=True))
        steps = plan.flat_steps()
        sizes = [step.args.size * widths[step.source] for step in steps]
        small = [
            step
            for step, size in zip(steps, sizes, strict=True)
            if 0 < size <= _LARGEST_RECORDED and not isinstance(step.operator, External)
        ]
        self.runs, self.small_steps, self.is_recorded = 0, len(small), tape_kernel is not None
        self._spans: dict[int, slice] = {}
        if tape_kernel:
            tape = Tape()
            traced = [[tape.allocate(each) for each in shapes] for _ in range(count)]
            self._spans = {id(step): span for step in small if (span := _record(tape, step, traced))}
            memory = tape.memory()
            self._play = partial(tape.bind, tape_kernel, memory)
            self.sides = [[rows.view_in(memory) for rows in side] for side in traced]
        else:
            self.sides = [[np.empty(each) for each in shapes] for _ in range(count)]
        self.input_rows = [
            rows[: len(inputs.initial)]
            for side in self.sides
            for rows, inputs in zip(side, plan.input_rows, strict=True)
        ]
        self.size = sum(rows.size for rows in self.sides[0])
        # All steps gather their arguments into the same place, which therefore stays in the cache.
        self._scratch = np.empty((count, max(sizes, default=0)))
        self.calls = self._bind_all(plan.steps)
        is_one_tape = len(self.calls) == 1 and len(self._spans) == len(plan.steps)
        self.run = self.calls[0] if is_one_tape else partial(_run_quietly, self.calls)

    def _bind_all(self, steps: Sequence[Step | Loop]) -> NumpyCalls:
        """Returns the calls for these steps. Consecutive recorded steps become one call."""
        calls: NumpyCalls = []
        for is_recorded, group in groupby(steps, lambda step: id(step) in self._spans):
            if is_recorded:
                spans = [self._spans[id(step)] for step in group]
                calls.append(self._play(slice(spans[0].start, spans[-1].stop)))
                continue
            for step in group:
                if isinstance(step, Loop):
                    calls.append(partial(self._run_to_fixpoint, step, self._bind_all(step.steps)))
                else:
                    calls += self._bind(step)
        return calls

    def _bind(self, step: Step) -> NumpyCalls:
        """Returns the numpy calls that gather a step's arguments, apply its operator and store the result."""
        operator, source, args, params, target, own, negated = step
        width = self.sides[0][source].shape[1]
        xs = [scratch[: args.size * width].reshape(*args.shape, width) for scratch in self._scratch]
        outs = [side[target][own] for side in self.sides]
        # The rows are all in range; without `clip`, numpy would gather into a copy first.
        calls: NumpyCalls = [
            partial(side[source].take, args, 0, x, "clip") for side, x in zip(self.sides, xs, strict=True)
        ]
        if isinstance(operator, External):
            calls = [partial(self._run_external, operator, params[:, 0].astype(int).tolist(), outs)]
        elif isinstance(operator, PreboundOperator) and (
            len(xs) == 1 or type(operator).bounds is Operator.bounds
        ):
            calls += [
                call for x, out in zip(xs, outs, strict=True) for call in operator.calls(x, params, out)
            ]
        else:
            calls.append(self._bind_generic(operator, xs, params, outs))
        if negated:
            calls += [
                partial(np.negative, out, side[target][negated])
                for out, side in zip(outs, self.sides[::-1], strict=True)
            ]
        return calls

    def _bind_generic(
        self, operator: Operator, xs: list[Array], params: Array, outs: list[Array]
    ) -> Callable[[], None]:
        def find_value() -> None:
            outs[0][...] = operator.value(xs[0], params, self.eval_context)

        def find_bounds() -> None:
            outs[0][...], outs[1][...] = operator.bounds(xs[0], xs[1], params, self.eval_context)

        return find_value if len(xs) == 1 else find_bounds

    def _run_external(self, step: External, outputs: list[int], outs: list[Array]) -> None:
        assert self.eval_context.external
        check_deadline()
        for out, found in zip(
            outs, self.eval_context.external(step, outputs, self.sides, self.eval_context), strict=True
        ):
            out[...] = found

    def _run_to_fixpoint(self, loop: Loop, calls: NumpyCalls) -> None:
        """Repeats a cycle's steps until no certainty grows, which gives the least fixpoint.

        It starts from no evidence, so no belief on a cycle can rest on itself.
        """
        round_number, growing = 0, True
        while growing:
            check_deadline()
            run_calls(calls)
            round_number, growing = round_number + 1, False
            for carry in loop.carries:
                for side in self.sides:
                    growing |= _feed_back(side[carry.context], carry, round_number)


def _feed_back(rows: Array, carry: Carry, round_number: int) -> bool:
    """Copies the certainties that grew in this round to the cycle's inputs, and returns whether any did."""
    old, new = rows.take(carry.rows, 0), rows.take(carry.sources, 0)
    grown = np.flatnonzero(new > old)
    if not len(grown):
        return False
    places, columns = np.divmod(grown, rows.shape[1])
    rows[carry.rows[places], columns] = raised = new.take(grown)
    is_clear = raised > old.take(grown) + TOLERANCE
    rows[carry.rounds[places[is_clear]], columns[is_clear]] = round_number
    return True
