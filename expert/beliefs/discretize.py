"""Cuts a number, or a pair of normal ones, into intervals at some limits, and gives their probabilities.

The intervals are numbered as in `util.partition`.
"""

import math
from functools import cache

import numpy as np
from numpy.typing import NDArray

from expert.beliefs.distributions import Array, Continuous, Normal
from expert.util.partition import first_interval_above


def intervals_satisfying(operator: str, limit: Array, cuts: Array) -> NDArray[np.bool_]:
    """Returns `[interval, case]`: whether `x operator limit` holds in the interval. `limit` is a cut."""
    end = first_interval_above(operator, (cuts < limit).sum(0))
    under: NDArray[np.bool_] = np.arange(2 * len(cuts) + 1)[:, None] < end
    return under if operator[0] == "<" else ~under


def interval_masses(number: Continuous, cuts: Array) -> Array:
    """Returns the probability of each interval, as `[interval, case]`.

    Each is taken from the nearer tail, for accuracy. If cuts are equal, the first gets that point's mass.
    """
    ones = np.ones(cuts.shape[1])
    under = np.array([0 * ones, *(number.below(cut, on) for cut in cuts for on in (False, True)), ones])
    over = np.array([ones, *(number.above(cut, on) for cut in cuts for on in (True, False)), 0 * ones])
    under, over = np.maximum.accumulate(under), np.minimum.accumulate(over)
    return np.where(under[1:] < over[:-1], under[1:] - under[:-1], over[:-1] - over[1:])


@np.errstate(all="ignore")
def bivariate_masses(means: Array, covariance: Array, cuts: list[Array]) -> Array:
    """Returns the joint probabilities of two normal numbers' intervals, as `[interval, interval, case]`."""
    sds = np.sqrt(np.maximum([covariance[0, 0], covariance[1, 1]], 0))
    varies = (sds > 0).all(0)
    correlation = np.where(varies, covariance[0, 1] / sds[0] / sds[1], 0).clip(-1, 1)
    first, second = (np.where(varies, (cuts[i] - means[i]) / sds[i], 0).clip(-40, 40) for i in (0, 1))
    excess = np.array([[_plackett_integral(h, k, correlation) for k in second] for h in first])
    at_edges = np.pad(excess.repeat(2, 0).repeat(2, 1), [(1, 1), (1, 1), (0, 0)])
    alone = [interval_masses(Normal(means[i], sds[i]), cuts[i]) for i in (0, 1)]
    masses: Array = np.maximum(alone[0][:, None] * alone[1] + np.diff(np.diff(at_edges, axis=0), axis=1), 0)
    return masses


def _plackett_integral(h: Array, k: Array, correlation: Array) -> Array:
    """Returns P(x < h, y < k) - P(x < h) P(y < k) for correlated standard normals (Plackett, 1954).

    It is taken over the logarithm of the angle, where it stays smooth as the correlation nears 1.
    """
    sign, (nodes, weights) = np.sign(correlation), _quadrature_rule()
    k = k * sign
    span = np.log(np.maximum(np.arccos(abs(correlation)), 1e-13) / (math.pi / 2))
    angle = math.pi / 2 * np.exp(nodes[:, None] * span)
    density = np.exp(-((h - k) ** 2) / (2 * np.sin(angle) ** 2) - h * k / (1 + np.cos(angle)))
    excess: Array = -sign * span * (weights @ (density * angle)) / (2 * math.pi)
    return excess


@cache
def _quadrature_rule(count: int = 24) -> tuple[Array, Array]:
    """Returns the nodes and weights of composite Gauss-Legendre quadrature from 0 to 1."""
    nodes, weights = np.polynomial.legendre.leggauss(12)
    return (np.arange(count)[:, None] + (nodes + 1) / 2).ravel() / count, np.tile(weights / 2 / count, count)
