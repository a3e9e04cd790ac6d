"""Carries exact numbers between operators, which take them as a `DoubleDouble`, and rows of plain floats."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from expert.operators.base import Array, Bounds, EvalContext, Operator
from expert.operators.double_double import DoubleDouble, heads, parts_of


class ReadDecimals(Operator):
    """Reads plain numbers as their decimals of 15 digits. It gives all the heads, then tails, then errors."""

    def value(self, x: Array, param: Array, eval_context: EvalContext) -> Array:
        return np.concatenate(parts_of(DoubleDouble.from_decimals(x[0])))


class WithTails(Operator):
    """Runs an operator on exact numbers. Arguments and results are all the heads, then tails, then errors.

    With `shows`, an approximate result's head has 15 digits, since something other than arithmetic reads it.
    """

    def __init__(self, operator: Operator, shows: bool) -> None:
        self.operator, self.shows = operator, shows

    def value(self, x: Array, param: Array, eval_context: EvalContext) -> Any:
        return self._rows(self.operator.value(_numbers(x), param, eval_context))

    def bounds(self, low: Array, high: Array, param: Array, eval_context: EvalContext) -> Bounds:
        least, most = self.operator.bounds(_numbers(low), _numbers(high), param, eval_context)
        return self._rows(least), self._rows(most)

    def _rows(self, result: Any) -> Any:
        if not self.operator.gives_number:
            return heads(result)
        return np.concatenate(parts_of(result.with_shown_heads() if self.shows else result))


def _numbers(x: Array) -> Any:
    count = len(x) // 3
    return DoubleDouble(x[:count], x[count : 2 * count], x[2 * count :])


def stack_arguments(operator: Operator, param: float, args: Sequence[Any]) -> Any:
    """Returns `x` for one node outside a plan, given the columns of each argument, plain or exact."""
    numbers = operator.number_args(param)
    if numbers is None or not (operator.computes or DoubleDouble in map(type, args[numbers])):
        return np.array([*map(heads, args)])[:, None]
    args = list(args)
    args[numbers] = [x if type(x) is DoubleDouble else DoubleDouble.from_decimals(x) for x in args[numbers]]
    return DoubleDouble.stack(args)[:, None]


READ_DECIMALS = ReadDecimals()
