"""What a belief says of one variable, for each case in a block."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from expert.beliefs.rounding import cancelling_sum

Array = NDArray[np.float64]

_erfc = np.vectorize(math.erfc, otypes=[float])


@dataclass(frozen=True, slots=True)
class Categorical:
    probabilities: Array
    """`[state, case]`."""
    error: Array | None = None
    """The standard error of each, if they are estimates."""


class Continuous(Protocol):
    @property
    def mean(self) -> Array: ...

    @property
    def sd(self) -> Array: ...

    def below(self, limit: Array, inclusive: bool) -> Array:
        """The probability of a value under the limit, for each case."""

    def above(self, limit: Array, inclusive: bool) -> Array: ...


@dataclass(frozen=True, slots=True)
class Normal:
    """An `sd` of 0 is a value that is known."""

    mean: Array
    sd: Array

    @property
    def mode(self) -> Array:
        return self.mean

    def quantile(self, share: float) -> Array:
        from statistics import NormalDist  # It is slow to import.

        return self.mean + self.sd * NormalDist().inv_cdf(share)

    def below(self, limit: Array, inclusive: bool) -> Array:
        return _upper_tail(self.mean - limit, self.sd, inclusive)

    def above(self, limit: Array, inclusive: bool) -> Array:
        return _upper_tail(limit - self.mean, self.sd, inclusive)


@dataclass(frozen=True, slots=True)
class Mixture:
    """Of normal distributions. Each array is `[part, case]`."""

    weights: Array
    parts: Normal

    @property
    def mean(self) -> Array:
        return cancelling_sum(self.weights * self.parts.mean)

    @property
    def sd(self) -> Array:
        sd: Array = np.sqrt((self.weights * (self.parts.sd**2 + (self.parts.mean - self.mean) ** 2)).sum(0))
        return sd

    def below(self, limit: Array, inclusive: bool) -> Array:
        below: Array = (self.weights * self.parts.below(limit, inclusive)).sum(0)
        return below

    def above(self, limit: Array, inclusive: bool) -> Array:
        above: Array = (self.weights * self.parts.above(limit, inclusive)).sum(0)
        return above


Distribution = Categorical | Continuous


def rowwise_matmul(rows: Array, matrix: Array) -> Array:
    """`rows @ matrix`, a row at a time: one product of them all would round by how many there are."""
    return (rows[:, None] @ matrix)[:, 0]


def quantile(number: Continuous, share: float) -> Array:
    """The value that this share of the probability is at or under."""
    if own := getattr(number, "quantile", None):
        return own(share)  # type: ignore[no-any-return]
    return quantile_by_bisection(number, share)


def quantile_by_bisection(number: Continuous, share: float) -> Array:
    """The same, from its tails alone."""
    reach = number.sd / math.sqrt(min(share, 1 - share))  # By Chebyshev's inequality.
    low, high = number.mean - reach, number.mean + reach
    for _ in range(64):
        middle = low / 2 + high / 2
        is_short = (
            number.below(middle, True) < share if share < 0.5 else number.above(middle, False) > 1 - share
        )
        low, high = np.where(is_short, middle, low), np.where(is_short, high, middle)
    return high


@np.errstate(all="ignore")
def _upper_tail(distance: Array, sd: Array, inclusive: bool) -> Array:
    """The chance of being more than this far above the mean."""
    known = distance <= 0 if inclusive else distance < 0
    return np.where(sd > 0, 0.5 * _erfc(distance / (sd * math.sqrt(2))), known)
