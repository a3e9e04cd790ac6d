"""Mutual information between a target and other variables, each given as a channel P(answer | target)."""

import math
from collections.abc import Mapping
from functools import cache

import numpy as np

from expert.beliefs.distributions import Array, Distribution, Mixture, Normal
from expert.beliefs.histogram import Histogram

_MAX_SQUARED_DISTANCE, _MIN_WEIGHT = 400.0, 1e-100
"""Caps on a squared z-score and on a probability. They keep out subnormal floats, which are slow."""
_SDS_COVERED = 11
_MOST_DENSITIES = 1_000_000


def entropy_terms(probabilities: Array) -> Array:
    """Returns -p log2 p for each probability."""
    return -probabilities * np.log2(np.where(probabilities > 0, probabilities, 1)) + 0.0


class Channels:
    """The channels from one target to many variables, by name."""

    def __init__(self, channels: Mapping[str, Array | None]) -> None:
        """Stacks the channels. Each is `[answer, state]`, or None if it is not known."""
        known = {name: each for name, each in channels.items() if each is not None}
        self._known, self._unknown = list(known), [name for name in channels if name not in known]
        if known:
            self._stacked = np.vstack(list(known.values()))
            self._starts = np.cumsum([0, *map(len, known.values())])[:-1]
            self._conditional_entropies = np.add.reduceat(entropy_terms(self._stacked), self._starts)

    def mutual_information(self, weights: Array) -> dict[str, float]:
        """Returns each variable's mutual information with the target, in bits. `weights` is P(state).

        A variable whose channel is not known gets the upper bound, the target's entropy.
        """
        bits = dict.fromkeys(self._unknown, float(entropy_terms(weights).sum())) if self._unknown else {}
        if self._known:
            weights = weights * (weights > _MIN_WEIGHT)
            entropies = np.add.reduceat(entropy_terms(self._stacked @ weights), self._starts)
            found = entropies - self._conditional_entropies @ weights
            bits.update(zip(self._known, found.tolist(), strict=True))
        return bits


@np.errstate(all="ignore")
def shared_edges(means: Array, sds: Array, resolution: int) -> Array:
    """Returns bin edges that give each normal component about `resolution` bins in a standard deviation.

    That resolves a narrow component beside a wide one. Widths go by powers of 2, so components share edges.
    """
    centre, unit = means.mean(), sds[sds > 0].min(initial=np.inf)
    widths = np.exp2(np.rint(np.log2(sds / unit))) * unit / resolution
    offsets = np.arange(-_SDS_COVERED * resolution, _SDS_COVERED * resolution + 1)
    places = np.rint((means - centre) / widths) + offsets[:, None]
    return np.unique(np.where(sds > 0, centre + places * widths, means))


@np.errstate(all="ignore")
def channel_of_number(number: Distribution | None, states: int) -> Array | None:
    """Returns P(answer | target) as `[answer, state]` for a numeric variable, or None if that is too hard.

    `number` has one case for each of the target's states. The answers are bins or quadrature points.
    """
    if isinstance(number, Histogram):
        return number.probabilities if np.isnan(number.known[0]) else np.ones((1, states))
    if not isinstance(number, Normal | Mixture):
        return None
    parts, shares = getattr(number, "parts", number), getattr(number, "weights", np.ones((1, states)))
    used = np.nonzero(shares.T > 1e-16)[::-1]
    means, sds = (np.broadcast_to(each, shares.shape)[used] for each in (parts.mean, parts.sd))
    if np.ptp(means) == 0 and np.ptp(sds) == 0:
        return np.ones((1, states))
    if not sds.all():
        return None
    means = means - means.mean()
    edges = shared_edges(means, sds, 1)
    nodes, heights = _legendre()
    if len(edges) * len(nodes) * len(means) > _MOST_DENSITIES:
        return None
    widths = np.diff(edges)[:, None] / 2
    points = (edges[:-1, None] + widths * (nodes + 1)).ravel()
    distances = np.square((points - means[:, None]) / sds[:, None]).clip(None, _MAX_SQUARED_DISTANCE)
    densities = np.exp(distances * -0.5) * (shares[used] / sds / math.sqrt(2 * math.pi))[:, None]
    masses = np.zeros((states, len(points)))
    np.add.at(masses, used[1], densities * (widths * heights).ravel())
    return masses.T


@cache
def _legendre() -> tuple[Array, Array]:
    return np.polynomial.legendre.leggauss(10)
