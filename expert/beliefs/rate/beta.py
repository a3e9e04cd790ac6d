"""The distributions of one rate, and of its share among the observations."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from expert.beliefs.distributions import Array, Normal
from expert.beliefs.rate import kernels
from expert.util.kernels import run_kernel

# What one tail costs, in a kernel's steps, and how many tails a quantile takes.
_STEPS, _TRIES = 100, 6


def tails_of(a: Array, b: Array, limits: Array, kernel_mode: str) -> Array:
    """Returns the Beta probabilities under and over the limits, along a new first axis."""
    found = np.empty((2, limits.size))
    run_kernel(kernel_mode, kernels.beta_tails, _STEPS * limits.size, *_flat(a, b, limits), found)
    return found.reshape(2, *limits.shape)


def quantiles_of(a: Array, b: Array, shares: Array, kernel_mode: str) -> Array:
    found = np.empty(shares.size)
    run_kernel(
        kernel_mode, kernels.beta_quantiles, _STEPS * _TRIES * shares.size, *_flat(a, b, shares), found
    )
    return found.reshape(shares.shape)


def _flat(*arrays: Array) -> list[Array]:
    return [each.flatten() for each in np.broadcast_arrays(*arrays)]


class Beta:
    """A Beta(a, b) distribution for each case."""

    def __init__(self, a: Array, b: Array, find_mode: Callable[[], Array], kernel_mode: str) -> None:
        self._a, self._b, self._find_mode, self._kernel_mode = a, b, find_mode, kernel_mode
        self._latest: tuple[bytes, Array] | None = None

    @property
    def mean(self) -> Array:
        return self._a / (self._a + self._b)

    @property
    def sd(self) -> Array:
        size = self._a + self._b
        return np.sqrt(self._a * self._b / (size + 1)) / size

    @property
    def mode(self) -> Array:
        """This rate's value at the joint mode of all the model's rates."""
        return self._find_mode()

    def below(self, limit: Array, inclusive: bool) -> Array:
        below: Array = self._tails(limit)[0]
        return below

    def above(self, limit: Array, inclusive: bool) -> Array:
        above: Array = self._tails(limit)[1]
        return above

    def quantile(self, share: float) -> Array:
        return quantiles_of(self._a, self._b, np.full(len(self._a), share, float), self._kernel_mode)

    def _tails(self, limit: Array) -> Array:
        """Returns P(below) and P(above). It caches the last result: an event reads a limit four times."""
        limits, latest = np.full(self._a.shape, limit, float), self._latest
        if latest is None or latest[0] != limits.tobytes():
            self._latest = latest = limits.tobytes(), self._work_out_tails(limits)
        return latest[1].copy()

    def _work_out_tails(self, limits: Array) -> Array:
        return tails_of(self._a, self._b, limits, self._kernel_mode)


@dataclass(frozen=True, slots=True)
class Share:
    """An outcome's share of the observations. With none, `known` is NaN and `rate` is used instead."""

    known: Array
    rate: Beta

    @property
    def mean(self) -> Array:
        return self._either(self.known, self.rate.mean)

    @property
    def sd(self) -> Array:
        return self._either(0.0, self.rate.sd)

    @property
    def mode(self) -> Array:
        return self._either(self.known, self.rate.mode)

    def below(self, limit: Array, inclusive: bool) -> Array:
        return self._either(self._point.below(limit, inclusive), self.rate.below(limit, inclusive))

    def above(self, limit: Array, inclusive: bool) -> Array:
        return self._either(self._point.above(limit, inclusive), self.rate.above(limit, inclusive))

    def quantile(self, share: float) -> Array:
        return self._either(self.known, self.rate.quantile(share))

    @property
    def _point(self) -> Normal:
        return Normal(self.known, np.zeros(len(self.known)))

    def _either(self, own: Array | float, otherwise: Array) -> Array:
        return np.where(np.isnan(self.known), otherwise, own)
