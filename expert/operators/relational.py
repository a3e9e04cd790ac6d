"""The operators through which rules on attributes read what rules with variables conclude."""

from collections.abc import Hashable
from enum import IntEnum
from typing import Any

import numpy as np

from expert.operators.base import Array, Bounds, EvalContext, External
from expert.operators.best_value import BestValue
from expert.operators.double_double import DoubleDouble, heads, parts_of
from expert.values import Value


class Output(IntEnum):
    """What a node of a relational step gives. From 0 up, it is the evidence for one of its `values`."""

    VIOLATION = -1
    CERTAINTY = -2
    VALUE = -3
    """An expression's value. For a rule it is the place in `EvalContext.bags` of all that it contributes."""
    TAIL = -4
    ERROR = -5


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

    def __init__(self, best_value: BestValue, bags: list[int]) -> None:
        super().__init__(best_value.cutoff, best_value.ties_conflict)
        self.plain = best_value
        self.bags = bags

    def _spread(self, x: Any, eval_context: EvalContext, height: int) -> Any:
        """Returns the arguments with each bag expanded into `height` ordinary pairs."""
        parts = np.array(parts_of(x) if isinstance(x, DoubleDouble) else [x])
        extra = np.zeros((len(self.bags), len(parts), 2 * height, *parts.shape[2:]))
        for number, place in enumerate(self.bags):
            is_bag = np.isfinite(parts[0, 2 * place])
            bags, which = np.unique(parts[0, 2 * place, is_bag], return_inverse=True)
            pairs = np.zeros((3, 2 * height, len(bags)))
            for column, bag in enumerate(bags.tolist()):
                values, sizes = eval_context.bags[int(bag)]
                pairs[:, : 2 * len(sizes) : 2, column] = values
                pairs[0, 1 : 2 * len(sizes) : 2, column] = sizes
            pairs = pairs[: len(parts), :, which]
            np.copysign(pairs[0, 1::2], parts[0, 2 * place + 1, is_bag], out=pairs[0, 1::2])
            extra[number][:, :, is_bag] = pairs
            parts[:, 2 * place : 2 * place + 2, is_bag] = 0.0
        spread = np.concatenate([parts, *extra], 1)
        return DoubleDouble(*spread) if isinstance(x, DoubleDouble) else spread[0]

    def _height(self, x: Array, eval_context: EvalContext) -> int:
        """Returns the size of the largest bag."""
        numbers = heads(x)[[2 * place for place in self.bags]]
        return max(
            (len(eval_context.bags[int(each)][1]) for each in numbers[np.isfinite(numbers)].tolist()),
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
