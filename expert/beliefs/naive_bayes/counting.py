"""Learns parameters from columns in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from expert.beliefs.distributions import Array, normalised
from expert.beliefs.naive_bayes.parameters import Bins, Categories, Feature, Gaussian, Parameters, Words
from expert.beliefs.training_data.columns import Codes, Column, Labels, Numbers, equal_count_edges
from expert.beliefs.words import words_in

_LEAST_VARIANCE = 1e-9
"""A floor on a class's variance, as a share of the column's, so that units do not matter."""
_NOISE = 1e-15
"""A gap this small, as between 0.1 + 0.2 and 0.3, is rounding error."""


class Smoothing(NamedTuple):
    """Additive smoothing: a pseudocount for `each` value, and a total that is `shared` among the values."""

    each: float = 1.0
    shared: float = 0.0
    words: float | None = None
    """The pseudocount for each word of a text, if it differs from `each`."""

    def applied(self, counted: Parameters) -> Parameters:
        """Turns counts into probabilities. The prior is only smoothed if some class has no rows."""
        features = {name: self._feature(each) for name, each in counted.features.items()}
        prior = counted.prior
        prior = prior / prior.sum() if prior.all() else self._shares(prior[None], self.each)[0]
        return replace(counted, prior=prior, features=features)

    def _feature(self, counted: Feature) -> Feature:
        if isinstance(counted, Gaussian):
            return counted
        each = self.words if isinstance(counted, Words) and self.words is not None else self.each
        return replace(counted, probabilities=self._shares(counted.probabilities, each))

    def _shares(self, counts: Array, each: float) -> Array:
        smoothed = counts + (each + self.shared / max(counts.shape[1], 1))
        smoothed[~smoothed.any(1)] = 1
        return normalised(smoothed)


def learn(target: str, labels: Labels, columns: Mapping[str, Column], smoothing: Smoothing) -> Parameters:
    return smoothing.applied(count(target, labels, columns))


def count(target: str, labels: Labels, columns: Mapping[str, Column]) -> Parameters:
    """Returns parameters that hold counts. Rows with no label are left out, and some row must have one."""
    size, features = len(labels.states), dict[str, Feature]()
    labelled = labels.codes < size
    rows = slice(None) if labelled.all() else np.flatnonzero(labelled)
    classes = labels.codes[rows]
    counts = np.bincount(classes, minlength=size)
    order = labels.codes.astype(np.min_scalar_type(size)).argsort(kind="stable")[: len(classes)]
    for name, column in columns.items():
        if isinstance(column, Labels):
            frequencies = _contingency(classes, size, column.codes[rows], len(column.states) + 1)
            features[name] = Categories(column.states, frequencies[:, :-1])
        elif isinstance(column, Numbers):
            features[name] = _number(column.values.take(order), counts, column.bins, column.values[rows])
        else:
            texts = [text for text, is_kept in zip(column.texts, labelled.tolist(), strict=True) if is_kept]
            features[name] = _words(classes, size, texts)
    return Parameters(target, labels.states, counts.astype(float), features)


def _contingency(classes: Codes, size: int, codes: Codes, width: int) -> Array:
    return np.bincount(classes * width + codes, minlength=size * width).reshape(size, width).astype(float)


def _words(classes: Codes, size: int, texts: Sequence[str]) -> Words:
    split = list(map(words_in, texts))
    words = list(chain.from_iterable(split))
    places = {word: place for place, word in enumerate(sorted(set(words)))}
    codes = np.fromiter(map(places.__getitem__, words), np.intp, len(words))
    frequencies = _contingency(classes.repeat(list(map(len, split))), size, codes, len(places))
    return Words(tuple(places), frequencies)


def _number(values: Array, counts: Codes, bins: int | None, original: Array) -> Feature:
    """Fits a numeric feature. `values` is a copy of `original` sorted by class, with `counts` in each."""
    size, low, high = len(counts), values.min(), values.max()
    if np.isnan(low):
        present = ~np.isnan(values)
        counts = np.bincount(np.arange(size).repeat(counts)[present], minlength=size)
        values = values[present]
        low, high = (values.min(), values.max()) if len(values) else (0.0, 0.0)
    if low == high:
        return Gaussian(np.full(size, low), np.zeros(size))
    if bins:
        edges, classes = equal_count_edges(values, bins), np.arange(size).repeat(counts)
        frequencies = _contingency(classes, size, edges[1:-1].searchsorted(values, "right"), len(edges) - 1)
        return Bins(edges, frequencies)
    scale = max(high, -low)
    values /= scale  # So that no square overflows or vanishes.
    means, variances = np.zeros((2, size))
    for place, own in enumerate(np.split(values, counts.cumsum()[:-1])):
        if len(own):
            means[place] = own.sum() / len(own)
            own -= means[place]
            variances[place] = np.einsum("i,i", own, own) / len(own)
    mean = counts @ means / len(values)
    variance = counts @ (variances + (means - mean) ** 2) / len(values)
    means[counts == 0], variances[counts == 0] = mean, variance
    sds = np.sqrt(np.maximum(variances, _LEAST_VARIANCE * variance))
    # A sample's smallest gap is at least the column's, so it shows when the full sort can be skipped.
    if sds.min() < _rounding(np.append(original[:: 1 + len(original) // 64], (low, high)) / scale):
        sds = np.maximum(sds, _rounding(original / scale))
    return Gaussian(means * scale, sds * scale)


def _rounding(values: Array) -> float:
    """Returns the sd of rounding to a grid as fine as the smallest gap. Values are -1 to 1, or NaN."""
    gaps = np.diff(np.sort(values))
    gaps = gaps[gaps > _NOISE]
    return float(gaps.min()) / 12**0.5 if len(gaps) else 0.0
