"""The arithmetic of certainty factors, as in EMYCIN (van Melle, 1980; Buchanan and Shortliffe, 1984).

`and` is the minimum, `or` the maximum and `not` the negation. A rule whose premise is above the threshold
contributes the premise's certainty times its own cf. Two contributions to one value combine as

    a + b - a * b                        if both are for it,
    a + b + a * b                        if both are against it,
    (a + b) / (1 - min(abs(a), abs(b)))  if they disagree.

The first line is 1 - (1 - a) * (1 - b). So any number combine in any order through each side's *doubt*, the
product of 1 - abs(c) over its contributions, and `combine_doubts` is the third line in those terms.
"""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import repeat

import numpy as np

from expert.operators.base import (
    EVERYTHING,
    Array,
    Bounds,
    EvalContext,
    NumpyCalls,
    OpenNode,
    Operator,
    Phase,
    PreboundOperator,
    Ref,
    Window,
    crossing,
    sign_of,
)
from expert.operators.double_double import heads
from expert.operators.tracing import any_rare, is_traced, may_be_any

TOLERANCE = 1e-9
NEARLY_CERTAIN = math.nextafter(1.0, 0.0)
"""The greatest certainty that is not certain."""

# numpy is quicker with these than with Python floats, which shows when there is only one case.
_ZERO, _ONE, _TINY_DOUBT = np.array(0.0), np.array(1.0), np.array(1e-14)
_MOST_FOLDED = 16
_LEAST_SAFE_DOUBT = 1e-280
_MOST_MASKED = 500  # Masking is quicker to start than multiplying, but slower for each element.
_ROUNDER = 1.5 * 2**52
"""Adding this and taking it away again leaves the nearest whole number."""
_TOLERANCE = np.array(TOLERANCE)
_SCALES = {places: (np.array(10.0**places), np.array(10.0**places - 1)) for places in (9, 14)}


def round_cf(certainty: Array, places: int = 14) -> Array:
    """Returns the certainties without rounding noise. What was short of certain stays so."""
    scale, short_of_it = _SCALES[places]
    size = np.abs(certainty)
    rounded: Array = np.fmax(np.fmin(np.rint(size * scale), short_of_it) / scale, np.floor(size))
    np.putmask(rounded, size <= _TOLERANCE, _ZERO)
    np.copysign(rounded, certainty, rounded)
    return rounded


def round_one_cf(certainty: float) -> float:
    """Returns `round_cf` of a single number, without numpy."""
    size = certainty if certainty > 0.0 else -certainty
    if size <= TOLERANCE:
        return 0.0
    if size < 1 - 1e-14:
        return (certainty * 1e14 + _ROUNDER - _ROUNDER) / 1e14
    return certainty if size == 1.0 else math.copysign(1e14 - 1, certainty) / 1e14


def rank_key(certainty: float) -> int:
    """Returns a sort key that is equal for certainties within about the tolerance of each other."""
    return round(certainty * 1e9)


def combine_doubts(doubt_for: Array, doubt_against: Array) -> Array:
    """Returns (MB - MD) / (1 - min(MB, MD)), where MB is 1 - `doubt_for` and MD is 1 - `doubt_against`."""
    certainty: Array = (doubt_against - doubt_for) / np.fmax(doubt_for, doubt_against)
    return certainty


def _fix_extremes(doubt_for: Array, doubt_against: Array, result: Array) -> None:
    """Keeps the result short of 1 or -1 unless a doubt is exactly 0. Two doubts of 0 give 0."""
    np.minimum(result, NEARLY_CERTAIN, out=result, where=doubt_for > _ZERO)
    np.maximum(result, -NEARLY_CERTAIN, out=result, where=doubt_against > _ZERO)
    np.putmask(result, np.isnan(result), _ZERO)


def combine_log_doubts(logs: Array) -> Array:
    """Returns `combine_doubts` from the doubts' logarithms, which cannot underflow on much evidence."""
    doubts = np.exp(np.maximum(logs - logs.max(0), -700.0))
    doubts[np.isinf(logs)] = 0.0
    result = combine_doubts(doubts[0], doubts[1])
    _fix_extremes(doubts[0], doubts[1], result)
    return result


@np.errstate(all="ignore")
def combine(contributions: Sequence[float]) -> float:
    """Returns the certainty that these contributions to one value add up to.

    >>> round(combine([0.6, 0.5]), 9), round(combine([0.6, 0.5, -0.2]), 9)
    (0.8, 0.75)
    """
    signed = np.array([contributions, [-each for each in contributions]])
    result: float = combine_log_doubts(np.log1p(-np.maximum(signed, 0)).sum(1, keepdims=True)).item()
    return result


def _reduction_calls(ufunc: np.ufunc, x: Array, out: Array) -> NumpyCalls:
    """Returns calls that reduce `x`. A few arguments are folded in half, which is quicker to start."""
    if not 2 <= len(x) <= _MOST_FOLDED:
        return [partial(ufunc.reduce, x, 0, None, out)]
    calls: NumpyCalls = []
    while len(x) > 2:
        first = x[: (half := len(x) // 2)]
        calls.append(partial(ufunc, first, x[-half:], first))
        x = x[:-half]
    return [*calls, partial(ufunc, x[0], x[1], out)]


class And(PreboundOperator):
    """`and`: the minimum. With negated arguments and result it is `or`."""

    phase = Phase.LOGIC
    padding = 1.0

    def calls(self, x: Array, param: Array, out: Array) -> NumpyCalls:
        return _reduction_calls(np.fmin, x, out)

    def needs(self, node: OpenNode) -> Iterable[tuple[Ref, Window]]:
        window = node.capped()
        return [(arg, window) for arg in node.args]


class Fire(PreboundOperator):
    """A rule: if the least of its conditions holds, that times the size of its cf, else 0."""

    phase = Phase.FIRE
    padding = 1.0

    def __init__(self, cutoff: float) -> None:
        self.cutoff = cutoff
        self._cutoff = np.array(cutoff)

    def calls(self, x: Array, param: Array, out: Array) -> NumpyCalls:
        if out.size < _MOST_MASKED or is_traced(out):
            fails = np.empty_like(out, bool)
            cut = [partial(np.less_equal, out, self._cutoff, fails), partial(np.putmask, out, fails, _ZERO)]
        else:
            cut = [partial(np.greater, out, self._cutoff, x[0]), partial(np.multiply, out, x[0], out)]
        scale = [partial(np.multiply, out, param, out)] if np.count_nonzero(param != _ONE) else []
        return [*_reduction_calls(np.fmin, x, out), *cut, *scale]

    def needs(self, node: OpenNode) -> Iterable[tuple[Ref, Window]]:
        _, args, size, (low, high), bounds = node
        low, high = low / size, high / size
        if low < self.cutoff:
            low = self.cutoff
        for arg in args:
            if (ceiling := bounds(arg)[1]) < high:
                high = ceiling
        return zip(args, repeat((low, high) if low < high else crossing(low)))


class Combine(PreboundOperator):
    """Combines contributions, given as their sizes: one for, one against, one for, and so on.

    A node's constant is the least doubt that its contributions could leave.
    """

    phase = Phase.COMBINE
    padding = 0.0

    def calls(self, x: Array, param: Array, out: Array) -> NumpyCalls:
        factors, doubts = x.reshape(len(x) // 2, 2, *x.shape[1:]), np.empty_like(x[:2])
        greater = np.empty_like(out)
        calls: NumpyCalls = [  # The two doubts, and then `combine_doubts`.
            partial(np.subtract, _ONE, x, x),
            *_reduction_calls(np.multiply, factors, doubts),
            partial(np.subtract, doubts[1], doubts[0], out),
            partial(np.fmax, doubts[0], doubts[1], greater),
            partial(np.divide, out, greater, out),
        ]

        def fix_tiny_doubts() -> None:
            if not may_be_any(doubts < _TINY_DOUBT):
                return
            _fix_extremes(doubts[0], doubts[1], out)
            # A factor that is not 0 is at least 2^-53, so the few that are folded cannot underflow.
            if len(factors) > _MOST_FOLDED:
                underflows = ((doubts < _LEAST_SAFE_DOUBT) & (np.minimum.reduce(factors) > _ZERO)).any(0)
                if any_rare(underflows):
                    np.copyto(out, combine_log_doubts(np.log(factors).sum(0)), where=underflows)

        return [*calls, fix_tiny_doubts] if np.count_nonzero(param <= _TINY_DOUBT) else calls

    def bounds(self, low: Array, high: Array, param: Array, eval_context: EvalContext) -> Bounds:
        worst, best = low.copy(), high.copy()
        worst[1::2], best[1::2] = high[1::2], low[1::2]
        least, most = self.value(worst, param, eval_context), self.value(best, param, eval_context)
        # What is certain for good could only be contradicted, and that is not worth a question.
        proved, refuted = low[0::2].max(0) == 1, low[1::2].max(0) == 1
        settled, verdict = proved | refuted, proved * 1.0 - refuted
        return np.where(settled, verdict, least), np.where(settled, verdict, most)


class Above(Operator):
    """1 if the argument is above the node's constant, else -1."""

    phase = Phase.TEST

    def value(self, x: Array, param: Array, eval_context: EvalContext) -> Array:
        return sign_of(x[0] > param)

    def needs(self, node: OpenNode) -> Iterable[tuple[Ref, Window]]:
        return [(node.args[0], crossing(node.param))]


class CountCertain(Operator):
    """How many of the arguments are certain."""

    phase = Phase.COUNT_CERTAIN
    padding = 0.0

    def value(self, x: Array, param: Array, eval_context: EvalContext) -> Array:
        count: Array = np.add.reduce(x == _ONE, dtype=np.float64)
        return count

    def needs(self, node: OpenNode) -> Iterable[tuple[Ref, Window]]:
        return [(arg, crossing(NEARLY_CERTAIN)) for arg in node.args]


class Exclusive(Operator):
    """One value of a single-valued attribute, given how many are certain: -1 if another is certain."""

    phase = Phase.EXCLUSIVE

    def value(self, x: Array, param: Array, eval_context: EvalContext) -> Array:
        return np.where((x[1] > _ZERO) & (x[0] < _ONE), -1.0, x[0])

    def bounds(self, low: Array, high: Array, param: Array, eval_context: EvalContext) -> Bounds:
        proved = low[0] == 1
        may_lose = (high[1] > (high[0] == 1)) & ~proved
        return np.where(may_lose, -1.0, low[0]), np.where((low[1] > 0) & ~proved, -1.0, high[0])

    def needs(self, node: OpenNode) -> Iterable[tuple[Ref, Window]]:
        own, count = node.args
        may_be_excluded = node.bounds(count)[1] > (node.bounds(own)[1] == 1)
        return [(own, node.window), (count, EVERYTHING)] if may_be_excluded else [(own, node.window)]


class MaskOnError(Operator):
    """The first argument, or the node's constant for unknown while the second reports a violation.

    A violation either goes away or becomes an error, so it has no part in the bounds.
    """

    phase, numbers = Phase.MASK, slice(1)
    foldable = False

    def value(self, x: Array, param: Array, eval_context: EvalContext) -> Array:
        return np.where(heads(x)[1] > _ZERO, param, x[0])

    def bounds(self, low: Array, high: Array, param: Array, eval_context: EvalContext) -> Bounds:
        return low[0], high[0]

    def needs(self, node: OpenNode) -> Iterable[tuple[Ref, Window]]:
        return [(node.args[0], node.window)]


class Scale(Operator):
    """A product of two numbers in -1..1."""

    phase = Phase.SCALE

    def value(self, x: Array, param: Array, eval_context: EvalContext) -> Array:
        product: Array = x[0] * x[1]
        return product

    def bounds(self, low: Array, high: Array, param: Array, eval_context: EvalContext) -> Bounds:
        from_low, from_high = low[1] * low[0], low[1] * high[0]
        to_low, to_high = high[1] * low[0], high[1] * high[0]
        return (
            np.minimum(np.minimum(from_low, from_high), np.minimum(to_low, to_high)),
            np.maximum(np.maximum(from_low, from_high), np.maximum(to_low, to_high)),
        )


class AsCf(Operator):
    """A value as a cf: 0 if it is undefined or out of range."""

    phase = Phase.COMPARE

    def value(self, x: Array, param: Array, eval_context: EvalContext) -> Array:
        return np.where(np.abs(x[0]) <= 1 + 1e-14, np.clip(x[0], -1, 1), 0.0)

    def bounds(self, low: Array, high: Array, param: Array, eval_context: EvalContext) -> Bounds:
        open_, settled = low[0] < high[0], self.value(low, param, eval_context)
        least, most = np.clip(low[0], -1, 0), np.clip(high[0], 0, 1)
        return np.where(open_, least, settled), np.where(open_, most, settled)


class Identity(Operator):
    """Its argument. It marks where a formula ends, and carries evidence round a cycle."""

    phase, numbers = Phase.FIRE, slice(1)

    def value(self, x: Array, param: Array, eval_context: EvalContext) -> Array:
        same: Array = x[0]
        return same

    def needs(self, node: OpenNode) -> Iterable[tuple[Ref, Window]]:
        return [(arg, node.window) for arg in node.args]


class Negate(PreboundOperator):
    """`not`, for input rows. Any other row is negated by the step that computes it."""

    def calls(self, x: Array, param: Array, out: Array) -> NumpyCalls:
        return [partial(np.negative, x[0], out)]

    def bounds(self, low: Array, high: Array, param: Array, eval_context: EvalContext) -> Bounds:
        return -high[0], -low[0]

    def needs(self, node: OpenNode) -> Iterable[tuple[Ref, Window]]:
        return [(~node.args[0], node.window)]


class AsNumber(Operator):
    """A certainty for use in arithmetic, where two within the tolerance should be equal."""

    def value(self, x: Array, param: Array, eval_context: EvalContext) -> Array:
        return round_cf(x[0], 9)


AND, COMBINE, ABOVE, COUNT_CERTAIN, EXCLUSIVE = And(), Combine(), Above(), CountCertain(), Exclusive()
MASK_ON_ERROR, SCALE, AS_CF = MaskOnError(), Scale(), AsCf()
IDENTITY, NEGATE, AS_NUMBER = Identity(), Negate(), AsNumber()
