"""Operators on numbers, dates and texts.

The bounds of a value take three forms. Equal bounds, or NaN for both, are settled. The whole line means
that it could be anything or undefined. Any other interval holds the value whenever its operands are known.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime
from functools import reduce
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from expert.errors import LimitError
from expert.operators.base import (
    EVERYTHING,
    Array,
    Bounds,
    EvalContext,
    OpenNode,
    Operator,
    Phase,
    Ref,
    Window,
    sign_of,
)
from expert.util.deadlines import check_deadline
from expert.values import ValueType, show_value

FAILED = math.inf
"""What a call that `may_fail` gives when its function raises."""


def snap_to_decimal(x: Array, scale: Array) -> Array:
    """Moves x onto a short decimal, if only the rounding of numbers of size `scale` kept it off one."""
    unit = 10.0 ** np.maximum(12 - np.floor(np.log10(scale)), 0)
    short = np.rint(x * unit) / unit
    return np.where(np.abs(short - x) <= 1e-15 * scale, short, x)


def _equality_tolerance(x: Array) -> Array:
    """Returns how far a number may be from x and still equal it."""
    slack: Array = np.minimum(np.abs(x) * 1e-14, 0.25)
    return slack


def is_open(low: Array, high: Array) -> NDArray[np.bool_]:
    return low < high


def is_anything(low: Array, high: Array) -> NDArray[np.bool_]:
    anything: NDArray[np.bool_] = (low == -np.inf) & (high == np.inf)
    return anything


def _anything_where(wide: NDArray[np.bool_] | np.bool_, low: Array, high: Array) -> Bounds:
    return np.where(wide, -np.inf, low), np.where(wide, np.inf, high)


class OpaqueFunction(Operator):
    """A function with no interval extension: while an argument is open, its result could be anything."""

    def bounds(self, low: Array, high: Array, param: Array, eval_context: EvalContext) -> Bounds:
        open_ = is_open(low, high)
        settled = self.value(np.where(open_, np.nan, low), param, eval_context)
        return _anything_where(open_.any(0) & ~np.isnan(low).any(0), settled, settled)


class Arithmetic(OpaqueFunction):
    """A numpy function of its arguments. A result that is not finite is undefined."""

    def __init__(self, function: Callable[..., Array]) -> None:
        self.function = function

    def value(self, x: Array, param: Array, eval_context: EvalContext) -> Array:
        result = self.function(*x)
        return np.where(np.isfinite(result), result, np.nan)


class ExtremaAtCorners(Arithmetic):
    """A function whose least and greatest values lie at the corners of its arguments' intervals."""

    def corners(self, lows: Sequence[Any], highs: Sequence[Any]) -> Iterable[Sequence[Any]]:
        return product(*zip(lows, highs, strict=True))

    def bounds(self, low: Array, high: Array, param: Array, eval_context: EvalContext) -> Bounds:
        ends = np.array([self.function(*corner) for corner in self.corners(list(low), list(high))])
        least, most = ends.min(0), ends.max(0)
        open_ = is_open(low, high).any(0)
        undefined = np.isnan(low).any(0) | (~open_ & ~np.isfinite(least))
        least[undefined] = most[undefined] = np.nan
        return _anything_where((is_anything(low, high).any(0) | np.isnan(least)) & ~undefined, least, most)


class Monotone(ExtremaAtCorners):
    """A function that rises with each of its arguments, so that two corners are enough."""

    def __init__(self, function: Callable[..., Array], padding: float | None = None) -> None:
        super().__init__(function)
        self.padding = padding

    def corners(self, lows: Sequence[Any], highs: Sequence[Any]) -> Iterable[Sequence[Any]]:
        return lows, highs


class PythonCall(OpaqueFunction):
    """A Python function, called once for each distinct set of known arguments."""

    foldable = False

    def __init__(
        self,
        function: Callable[..., Any],
        parameters: Sequence[ValueType],
        result: ValueType,
        host_name: str | None = None,
        *,
        may_fail: bool = False,
    ) -> None:
        self.function = function
        self.parameters = parameters
        self.result = result
        self.host_name = host_name
        """The declared name, if the function is the host's."""
        self.may_fail = may_fail or host_name is not None
        """Whether what it raises is kept, to become the error of a rule in one case."""

    def value(self, x: Array, param: Array, eval_context: EvalContext) -> Array:
        results = np.full(x.shape[1:], np.nan)
        known = ~np.isnan(x).any(0)
        calls = eval_context.calls
        keys = [(self, *arguments) for arguments in x[:, known].T.tolist()]
        for key in set(keys).difference(calls):
            calls[key] = self._call(key, eval_context)
        results[known] = [calls[key] for key in keys]
        return results

    def _call(self, key: tuple[Any, ...], eval_context: EvalContext) -> float:
        check_deadline()
        arguments = list(map(eval_context.codec.decode, self.parameters, key[1:]))
        try:
            result = self.function(*arguments)
            if result is None:
                return math.nan
            number = eval_context.codec.encode(self._checked(result) if self.host_name else result)
            return number if math.isfinite(number) else math.nan
        except Exception as error:
            if not self.may_fail:
                if isinstance(error, LimitError):
                    raise
                return math.nan  # Such as the 30th of February.
            call = f"{self.host_name}({', '.join(map(show_value, arguments))})" if self.host_name else ""
            eval_context.failures[key] = call, error
            return FAILED

    def _checked(self, result: Any) -> Any:
        """Returns what a host's function gave. Raises `TypeError` unless it has the declared type."""
        if isinstance(result, np.generic):
            result = result.item()
        expected = self.result.python_type
        if not isinstance(result, expected) or isinstance(result, bool) != (expected is bool):
            raise TypeError(f"it returned {result!r:.60} where its declaration says {self.result}")
        return result.date() if expected is date and isinstance(result, datetime) else result


class Defined(Operator):
    """1 if the value is defined, else 0."""

    phase = Phase.TEST

    def value(self, x: Array, param: Array, eval_context: EvalContext) -> Array:
        defined: Array = np.isfinite(x[0]) * 1.0
        return defined

    def bounds(self, low: Array, high: Array, param: Array, eval_context: EvalContext) -> Bounds:
        may = ~np.isnan(low[0])
        return (may & ~is_anything(low[0], high[0])) * 1.0, may * 1.0


class Failed(Operator):
    """1 if a call failed, else -1."""

    phase = Phase.TEST

    def value(self, x: Array, param: Array, eval_context: EvalContext) -> Array:
        return sign_of(x[0] == FAILED)


class Select(Operator):
    """The second argument if the first is positive, else the third."""

    phase = Phase.SELECT

    def value(self, x: Array, param: Array, eval_context: EvalContext) -> Array:
        chosen: Array = np.where(x[0] > 0, x[1], x[2])
        return chosen

    def bounds(self, low: Array, high: Array, param: Array, eval_context: EvalContext) -> Bounds:
        may, must = high[0] > 0, low[0] > 0
        lows = np.where(may, low[1], low[2]), np.where(must, low[1], low[2])
        most = np.maximum(np.where(may, high[1], high[2]), np.where(must, high[1], high[2]))
        return _anything_where(np.isnan(lows[0]) != np.isnan(lows[1]), np.minimum(*lows), most)

    def needs(self, node: OpenNode) -> Iterable[tuple[Ref, Window]]:
        condition, then, otherwise = node.args
        low, high = node.bounds(condition)
        if low <= 0 < high:
            return [(condition, EVERYTHING)]
        return [(then if low > 0 else otherwise, node.window)]


class Comparison(Operator):
    """1 or -1, and 0 if an operand is undefined."""

    phase = Phase.COMPARE

    def possible_truths(self, low: Array, high: Array) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Returns whether it may be true and whether it may be false, for operands within these bounds."""
        raise NotImplementedError

    def value(self, x: Array, param: Array, eval_context: EvalContext) -> Array:
        true, false = self.possible_truths(x, x)
        return np.subtract(true, false, dtype=np.float64)

    def bounds(self, low: Array, high: Array, param: Array, eval_context: EvalContext) -> Bounds:
        true, false = self.possible_truths(low, high)
        unsure = is_anything(low, high).any(0) | np.isnan(low).any(0)
        return np.where(false, -1.0, ~unsure), np.where(true, 1.0, unsure - 1.0)


class Less(Comparison):
    def possible_truths(self, low: Array, high: Array) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        highest = high[1] - _equality_tolerance(high[1])
        lowest = highest if low is high else low[1] - _equality_tolerance(low[1])
        return low[0] < highest, high[0] >= lowest


class Equal(Comparison):
    def possible_truths(self, low: Array, high: Array) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        slack = _equality_tolerance(high[1])
        overlap = np.maximum(low[0] - high[1], low[1] - high[0]) <= slack
        return overlap, np.maximum(high[0] - low[1], high[1] - low[0]) > slack


def _total(terms: Array) -> Array:
    """Sums pairwise. The order of numpy's own sum, and so its rounding, depends on the number of cases."""
    while len(terms) > 3:
        pairs = terms[::2].copy()
        pairs[: len(terms) // 2] += terms[1::2]
        terms = pairs
    total: Array = terms.sum(0)
    return total


def _add(*terms: Array) -> Array:
    stacked = np.array(terms)
    return snap_to_decimal(_total(stacked), _total(np.abs(stacked)))


DEFINED, FAILURE, SELECT, LESS, EQUAL = Defined(), Failed(), Select(), Less(), Equal()
ADD = Monotone(_add, padding=0.0)
LOWEST = Monotone(lambda *values: reduce(np.minimum, values))
HIGHEST = Monotone(lambda *values: reduce(np.maximum, values))
DIVIDE = Arithmetic(np.divide)
FINITE = Arithmetic(np.positive)
AGREED = Arithmetic(lambda low, high: np.where(low == high, low, np.nan))
