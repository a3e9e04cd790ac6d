"""The log densities of all the features that are normal, as a few matrix products."""

import math
from collections.abc import Mapping

import numpy as np

from expert.beliefs.distributions import Array
from expert.beliefs.interface import Evidence
from expert.beliefs.naive_bayes.parameters import Gaussian

_MOST_PRODUCTS = 250_000
"""The most multiplications at a time, so that arrays stay in cache and BLAS starts no threads."""
_FARTHEST = 1e145
"""The cap on a scaled distance from the mean, so that no outlier gets a density of 0."""
_MOST_CANCELLED = 300


class Normals:
    def __init__(self, features: Mapping[str, Gaussian]) -> None:
        self._names = list(features)
        means = np.array([each.means for each in features.values()]).T
        sds = np.array([each.sds for each in features.values()]).T
        # Scaling by a power of two is exact, and keeps squares in range whatever the units.
        self._scales = np.ldexp(1.0, -np.frexp(sds.min(0))[1].clip(-1000, 1000))[:, None]
        means, precisions = means * self._scales.T, 0.5 / (sds * self._scales.T) ** 2
        # A log density is a quadratic in the distance from a centre. The classes share one, and so share the
        # distances, unless they are so far apart that the terms would cancel. Then each has its own mean.
        centres = means.mean(0, keepdims=True)
        if not (precisions * (means - centres) ** 2).sum(1).max() < _MOST_CANCELLED:
            centres = means
        offsets, self._centres = means - centres, np.ascontiguousarray(centres[..., None])
        terms = np.hstack([2 * precisions * offsets, -precisions])
        self._terms = terms.reshape(len(centres), len(means) // len(centres), terms.shape[1])
        self._peaks = -np.log(sds) - math.log(2 * math.pi) / 2 - precisions * offsets**2
        self._peak = self._peaks.sum(1, keepdims=True)

    def add(self, scores: Array, evidence: Evidence) -> None:
        """Adds the log densities of the observed numbers to `scores[class, case]`."""
        values = evidence.stacked(self._names)
        count, step = len(values), max(_MOST_PRODUCTS // self._terms.size, 16)
        for start in range(0, evidence.cases, step):
            some = slice(start, start + step)
            own, peak = values[:, some], self._peak
            powers = np.empty((len(self._centres), 2 * count, own.shape[1]))
            distances, squares = powers[:, :count], powers[:, count:]
            np.multiply(own, self._scales, distances)
            distances -= self._centres
            np.square(distances, squares)
            logs = self._terms @ powers
            if evidence.strengths or not logs.min() > -_FARTHEST:  # A missing value fails this too.
                weights = (own == own).astype(float)
                for place, name in enumerate(self._names) if evidence.strengths else ():
                    if name in evidence.strengths:
                        weights[place] *= evidence.strengths[name][some]
                np.fmin(np.fmax(distances, -_FARTHEST, distances), _FARTHEST, distances)  # NaN goes too.
                np.square(distances, squares)
                distances *= weights
                squares *= weights
                logs, peak = self._terms @ powers, self._peaks @ weights
            scores[:, some] += logs.reshape(len(scores), -1) + peak
