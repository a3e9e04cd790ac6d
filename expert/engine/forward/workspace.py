"""Binds a plan's steps to arrays of one shape, as numpy calls. This runs a plan until it has a tape."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from expert.compiler.lowering.plan import Loop, Plan, Step
from expert.engine.forward.steps import feed_back, run_step
from expert.operators.base import EvalContext, NumpyCalls, Operator, PreboundOperator, run_calls
from expert.util.gc_pause import gc_paused


class Workspace:
    """Preallocated arrays, with the calls that run the plan on them.

    `shape` is the number of sides, and then the number of columns in each context.
    """

    eval_context: EvalContext

    @gc_paused()
    def __init__(self, plan: Plan, shape: tuple[int, ...]) -> None:
        count, *widths = shape
        self.sides = [
            [np.empty(each) for each in zip(plan.heights, widths, strict=True)] for _ in range(count)
        ]
        self.input_rows = [
            rows[: len(inputs.initial)]
            for side in self.sides
            for rows, inputs in zip(side, plan.input_rows, strict=True)
        ]
        self.size = sum(rows.size for rows in self.sides[0])
        # All steps gather their arguments into the same place, which therefore stays in the cache.
        sizes = (step.args.size * widths[step.source] for step in plan.flat_steps())
        self._scratch = np.empty((count, max(sizes, default=0)))
        self.calls = self._bind_all(plan.steps)

    @np.errstate(all="ignore")
    def run(self) -> None:
        run_calls(self.calls)

    def _bind_all(self, steps: Sequence[Step | Loop]) -> NumpyCalls:
        calls: NumpyCalls = []
        for step in steps:
            if isinstance(step, Loop):
                calls.append(partial(self._run_to_fixpoint, step, self._bind_all(step.steps)))
            else:
                calls += self._bind(step)
        return calls

    def _bind(self, step: Step) -> NumpyCalls:
        """Returns the calls that gather a step's arguments, apply its operator and store the result."""
        operator, source, args, params, target, own, negated = step
        is_monotone = type(operator).bounds is Operator.bounds
        if not (isinstance(operator, PreboundOperator) and (is_monotone or len(self.sides) == 1)):
            return [lambda: run_step(step, self.sides, self.eval_context)]
        width = self.sides[0][source].shape[1]
        calls: NumpyCalls = []
        for scratch, side, opposite in zip(self._scratch, self.sides, self.sides[::-1], strict=True):
            x, out = scratch[: args.size * width].reshape(*args.shape, width), side[target][own]
            # The rows are all in range; without `clip`, numpy would gather into a copy first.
            calls += [partial(side[source].take, args, 0, x, "clip"), *operator.calls(x, params, out)]
            if negated:
                calls.append(partial(np.negative, out, opposite[target][negated]))
        return calls

    def _run_to_fixpoint(self, loop: Loop, calls: NumpyCalls) -> None:
        round_number = 1
        run_calls(calls)
        while feed_back(loop, self.sides, round_number):
            run_calls(calls)
            round_number += 1
