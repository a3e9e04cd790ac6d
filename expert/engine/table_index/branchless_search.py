"""`np.searchsorted` for many numbers among few edges, without the branches that make it slow."""

from collections.abc import Sequence

import numpy as np

from expert.operators.base import Array, Indices

_BUCKETS = 4096


class BranchlessSearch:
    """Equal buckets place each number to within a few edges, and a binary search does the rest."""

    def __init__(self, edges: Sequence[float]) -> None:
        """The edges rise. The first and the last may lie far from the others."""
        inner = edges[1:-1] or edges
        self._low, self._high = inner[0], inner[-1]
        self._scale = _BUCKETS / max(self._high - self._low, 1e-300)
        counts = np.bincount(self._buckets(np.array(edges)), minlength=_BUCKETS + 1)
        self._edges_before = np.cumsum(counts) - counts
        strides = [1 << power for power in reversed(range(int(counts.max()).bit_length()))]
        padded = np.concatenate([edges, np.full(2 * strides[0], np.nan)])
        self._strides = [
            (np.min_scalar_type(stride).type(stride), padded[stride - 1 :]) for stride in strides
        ]

    def _buckets(self, numbers: Array) -> Indices:
        within = np.fmin(np.fmax(numbers, self._low), self._high)
        within -= self._low
        within *= self._scale
        return within.astype(np.intp)

    def edges_reached(self, numbers: Array) -> Indices:
        """Counts the edges that are at most each number. For NaN, that is none."""
        reached = self._edges_before.take(self._buckets(numbers), mode="clip")
        for stride, ahead in self._strides:
            reached += (ahead.take(reached, mode="clip") <= numbers) * stride
        return reached
