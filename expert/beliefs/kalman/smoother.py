"""What the smoothers return: each step's state, given the whole series."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from expert.beliefs.distributions import Array
from expert.beliefs.kalman import kernels
from expert.beliefs.temporal import Cases, Counts


class RootSmoothed(NamedTuple):
    """The smoothed states of a block of cases, with their covariances held as square roots.

    `kernels.kalman_smoother` computes these arrays.
    """

    means: Array
    triangles: Array
    triangle_of: Counts
    root_pairs: Array
    pair_of: Counts

    def roots(self, cases: Cases | int, steps: Cases | int) -> Array:
        roots: Array = self.root_pairs[self.pair_of[cases, steps], kernels.SMOOTHED]
        return roots

    def sd(self, state: int) -> Array:
        """Returns a state's standard deviation at each step of the first case."""
        rows = self.root_pairs[:, kernels.SMOOTHED, state]
        sd: Array = np.sqrt(np.einsum("ij,ij->i", rows, rows))[self.pair_of[0]]
        return sd

    def covariance(self, cases: Cases, early: int, late: int) -> Array:
        """Returns the cross-covariance of two steps, counted from 0, as `[case, state, later state]`."""
        shared = self.triangles[self.triangle_of[cases, early], kernels.ROOT]
        for begin in range(early + 1, late + 1, 1024):
            places = self.triangle_of[cases, begin : min(begin + 1024, late + 1)]
            shared = shared @ _product(self.triangles[places, kernels.CARRY])
        shared = shared @ self.root_pairs[self.pair_of[cases, late], kernels.WHITE]
        covariance: Array = shared @ self.roots(cases, late).mT
        return covariance


class CovarianceSmoothed(NamedTuple):
    """The smoothed states from `bryson_frazier_smoother`. Cross-covariances need the square-root one."""

    means: Array
    packed_roots: Array
    variances: Array
    across_steps: Callable[[], RootSmoothed]

    def roots(self, cases: Cases | int, steps: Cases | int) -> Array:
        packed, size = self.packed_roots[cases, steps], len(self.variances)
        roots = np.zeros((*packed.shape[:-1], size, size))
        roots[..., np.tri(size, dtype=bool)] = packed
        return roots

    def sd(self, state: int) -> Array:
        sd: Array = np.sqrt(self.variances[state])
        return sd

    def covariance(self, cases: Cases, early: int, late: int) -> Array:
        return self.across_steps().covariance(cases, early, late)


class MixedSmoothed:
    """The results for a block in which some cases had to be smoothed again, more accurately."""

    def __init__(self, plain: CovarianceSmoothed) -> None:
        self.means, self.covariance = plain.means, plain.covariance
        self._plain = plain
        self._parts: list[tuple[Counts, RootSmoothed | CovarianceSmoothed]] = []
        self.first: RootSmoothed | CovarianceSmoothed = plain
        """The smoother's result that holds the first case."""

    def replace(self, cases: Counts, part: RootSmoothed | CovarianceSmoothed) -> None:
        self.means[cases] = part.means
        self._parts.append((cases, part))
        self.first = part if cases[0] == 0 else self.first

    def roots(self, cases: Cases, step: int) -> Array:
        wanted = np.arange(len(self.means))[cases]
        roots = self._plain.roots(wanted, step)
        for own, part in self._parts:
            is_own = np.isin(wanted, own)
            roots[is_own] = part.roots(own.searchsorted(wanted[is_own]), step)
        return roots


Smoothed = RootSmoothed | CovarianceSmoothed | MixedSmoothed


def _product(factors: Array) -> Array:
    """Returns the product of the matrices along the second axis, taken in pairs."""
    while (count := factors.shape[1]) > 1:
        pairs = factors[:, : count - 1 : 2] @ factors[:, 1::2]
        factors = np.concatenate((pairs, factors[:, count - count % 2 :]), 1)
    return factors[:, 0]
