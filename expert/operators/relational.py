"""The operators through which rules on attributes read what rules with variables conclude."""

from collections.abc import Hashable
from enum import IntEnum

import numpy as np

from expert.operators.base import Array, Bounds, EvalContext, External
from expert.operators.best_value import BestValue
from expert.values import Value


class Output(IntEnum):
    """What a node of a relational step gives. From 0 up, it is the evidence for one of its `values`."""

    VIOLATION = -1
    CERTAINTY = -2
    VALUE = -3
    """An expression's value. For a rule it is the place in `EvalContext.bags` of all that it contributes."""


class Relational(External):
    """A step whose nodes come from a query to the database of facts."""

    def __init__(self, job: Hashable, reads: list[int]) -> None:
        self.job = job
        self.reads = reads
        self.values: list[Value] = []


class BestValueOfBags(BestValue):
    """A `BestValue` in which some pairs of arguments stand for a bag: all the values that one rule concludes.

    Such a pair is the bag's index in `EvalContext.bags`, and its strongest contribution.
    """

    numbers = None

    def __init__(self, best_value: BestValue, bags: list[int]) -> None:
        super().__init__(best_value.cutoff, best_value.ties_conflict)
        self.plain = best_value
        self.bags = bags

    def _spread(self, x: Array, eval_context: EvalContext, height: int) -> Array:
        """Returns the arguments with each bag expanded into `height` ordinary pairs."""
        x, extra = x.copy(), np.zeros((len(self.bags), 2 * height, *x.shape[1:]))
        for number, place in enumerate(self.bags):
            is_bag = np.isfinite(x[2 * place])
            bags, which = np.unique(x[2 * place, is_bag], return_inverse=True)
            pairs = np.zeros((2 * height, len(bags)))
            for column, bag in enumerate(bags.tolist()):
                values, sizes = eval_context.bags[int(bag)]
                pairs[: 2 * len(values) : 2, column], pairs[1 : 2 * len(values) : 2, column] = values, sizes
            pairs = pairs[:, which]
            np.copysign(pairs[1::2], x[2 * place + 1, is_bag], out=pairs[1::2])
            extra[number][:, is_bag] = pairs
            x[2 * place : 2 * place + 2, is_bag] = 0.0
        return np.concatenate([x, *extra])

    def _height(self, x: Array, eval_context: EvalContext) -> int:
        """Returns the size of the largest bag."""
        numbers = x[[2 * place for place in self.bags]]
        return max(
            (len(eval_context.bags[int(each)][0]) for each in numbers[np.isfinite(numbers)].tolist()),
            default=0,
        )

    def value(self, x: Array, param: Array, eval_context: EvalContext) -> Array:
        return self.plain.value(
            self._spread(x, eval_context, self._height(x, eval_context)), param, eval_context
        )

    def bounds(self, low: Array, high: Array, param: Array, eval_context: EvalContext) -> Bounds:
        height = self._height(low, eval_context)
        return self.plain.bounds(
            self._spread(low, eval_context, height),
            self._spread(high, eval_context, height),
            param,
            eval_context,
        )
