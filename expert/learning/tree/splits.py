"""Finds the split of some rows with the greatest information gain."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from expert.beliefs.distributions import Array
from expert.beliefs.training_data.columns import Codes, Column, Labels, Numbers, Texts, equal_count_edges
from expert.beliefs.words import split_words
from expert.learning.writing import short_midpoint

LEFT, RIGHT, BOTH = range(3)
"""Where a row goes. One with a missing value goes both ways."""

_BINS = 128
_MOST_WORDS, _LONGEST_WORD = 1000, 20
_MANY = 10
"""Once a class has this many rows in a node, a leaf needs two rows, since a lone row is probably noise."""


class Split(NamedTuple):
    name: str
    left: tuple[int, ...] | float | str
    """A row goes left if it has one of these states, a value at most this number, or this word."""
    gain: float


class _Candidate(NamedTuple):
    feature: int
    left: Codes
    right: Codes
    gain: float


class _WordIndex:
    """The commonest words of a column, and the rows that have each, even within a longer word."""

    def __init__(self, texts: Sequence[str]) -> None:
        split = [set(split_words(text.lower())) for text in texts]
        counts = Counter(chain.from_iterable(split))
        usable = (word for word, rows in counts.items() if rows > 1 and len(word) <= _LONGEST_WORD)
        common = sorted(usable, key=lambda word: (-counts[word], word))[:_MOST_WORDS]
        self.words = sorted(common, key=len, reverse=True)  # The longer word wins a tie.
        places = {word: place for place, word in enumerate(self.words)}
        within = {word: {places[part] for part in _parts(word) if part in places} for word in counts}
        found = [set[int]().union(*map(within.__getitem__, words)) for words in split]
        self.lengths = np.array(list(map(len, found)), np.intp)
        self.starts = self.lengths.cumsum() - self.lengths
        self.found = np.fromiter(chain.from_iterable(found), np.intp)
        self.is_missing = np.array([not text for text in texts])

    def of(self, rows: Codes) -> tuple[Codes, Codes]:
        """Returns two parallel arrays of the words in these rows: word indexes, and positions in `rows`."""
        lengths = self.lengths[rows]
        owners = np.arange(len(rows)).repeat(lengths)
        offsets = self.starts[rows] - (lengths.cumsum() - lengths)
        return self.found[np.arange(len(owners)) + offsets[owners]], owners


def _parts(word: str) -> set[str]:
    ends = range(1, min(len(word), _LONGEST_WORD) + 1)
    return {word[start : start + length] for start in range(len(word)) for length in ends}


class Splitter:
    """Finds splits from histograms. A feature has a slot for each state or bin, and a last for gaps."""

    def __init__(self, labels: Labels, columns: dict[str, Column]) -> None:
        self.classes, self.size, self.columns = labels.codes, len(labels.states), columns
        self._texts = {name: _WordIndex(own.texts) for name, own in columns.items() if isinstance(own, Texts)}
        plain = {name: _binned(each) for name, each in columns.items() if not isinstance(each, Texts)}
        self._features: list[tuple[str, str | None]] = [(name, None) for name in plain]
        self._features += [(name, word) for name, words in self._texts.items() for word in words.words]
        widths = [width + 1 for _, width in plain.values()] + [3] * (len(self._features) - len(plain))
        self._widths = np.array(widths, np.intp)
        self._starts = self._widths.cumsum() - self._widths
        self._is_ordered = np.array(
            [not isinstance(columns[name], Labels) for name, _ in self._features], bool
        )
        self._slots = np.empty((len(self.classes), len(plain)), np.intp)
        for place, (codes, _) in enumerate(plain.values()):
            self._slots[:, place] = (codes + self._starts[place]) * self.size + self.classes

    def best(self, rows: Codes, weights: Array) -> Split | None:
        if not self._features or not (
            choice := _choose(self._class_counts(rows, weights), self._widths, self._is_ordered)
        ):
            return None
        name, word = self._features[choice.feature]
        column = self.columns[name]
        if isinstance(column, Numbers):
            return self._cut(name, column.values[rows], self.classes[rows], weights)
        if not isinstance(column, Labels):
            return Split(name, str(word), choice.gain)
        # A state that none of these rows has goes to the larger side.
        histogram = np.bincount(column.codes[rows], weights, len(column.states))
        if histogram[choice.left].sum() > histogram[choice.right].sum():
            choice = choice._replace(left=np.setdiff1d(np.arange(len(column.states)), choice.right))
        return Split(name, tuple(sorted(choice.left.tolist())), choice.gain)

    def sides(self, split: Split, rows: Codes) -> NDArray[np.intp]:
        """Returns LEFT, RIGHT or BOTH for each row."""
        column = self.columns[split.name]
        if isinstance(column, Labels):
            codes = column.codes[rows]
            is_missing, goes_left = codes == len(column.states), np.isin(codes, split.left)
        elif isinstance(column, Numbers):
            values = column.values[rows]
            is_missing, goes_left = np.isnan(values), values <= np.asarray(split.left)
        else:
            words = self._texts[split.name]
            is_missing, goes_left = words.is_missing[rows], np.zeros(len(rows), bool)
            found, owners = words.of(rows)
            goes_left[owners[found == words.words.index(str(split.left))]] = True
        return np.where(is_missing, BOTH, np.where(goes_left, LEFT, RIGHT))

    def _class_counts(self, rows: Codes, weights: Array) -> Array:
        """Returns the weighted counts `[slot, class]`. Each word of a text is a feature."""
        size, plain = self.size, self._slots.shape[1]
        slots = self._slots[rows].ravel()
        histograms: list[np.ndarray] = [
            np.bincount(slots, weights.repeat(plain), self._widths[:plain].sum() * size)
        ]
        classes = self.classes[rows]
        for words in self._texts.values():
            (found, owners), histogram = words.of(rows), np.empty((len(words.words), 3, size))
            counts = np.bincount(found * size + classes[owners], weights[owners], len(histogram) * size)
            histogram[:, 0] = counts.reshape(-1, size)
            histogram[:, 1] = np.bincount(classes, weights * ~words.is_missing[rows], size) - histogram[:, 0]
            histogram[:, 2] = np.bincount(classes, weights * words.is_missing[rows], size)
            histograms.append(histogram.ravel())
        return np.concatenate(histograms, dtype=float).reshape(-1, size)

    def _cut(self, name: str, values: Array, classes: Codes, weights: Array) -> Split | None:
        """Returns the best threshold among the exact values of a column that was chosen by its bins."""
        distinct = np.unique(values[~np.isnan(values)])
        slots, width = distinct.searchsorted(values) * self.size + classes, len(distinct) + 1
        histogram = (
            np.bincount(slots, weights, width * self.size).astype(float, copy=False).reshape(width, -1)
        )
        if not (choice := _choose(histogram, np.array([width]), np.array([True]))):
            return None
        limit = short_midpoint(distinct.item(choice.left[-1]), distinct.item(choice.right[0]))
        return Split(name, limit, choice.gain)


def _binned(column: Labels | Numbers) -> tuple[Codes, int]:
    """Returns each row's state or bin, and how many there are."""
    if isinstance(column, Labels):
        return column.codes, len(column.states)
    is_missing = np.isnan(column.values)
    cuts = np.empty(0) if is_missing.all() else equal_count_edges(column.values[~is_missing], _BINS)[1:-1]
    return np.where(is_missing, len(cuts) + 1, cuts.searchsorted(column.values, "right")), len(cuts) + 1


def _total_entropy(counts: Array) -> Array:
    """Returns the entropy of each row of counts, times their sum."""
    counts = np.maximum(counts, 1e-300)
    totals = counts.sum(1)
    entropy: Array = totals * np.log(totals) - np.einsum("ij,ij->i", counts, np.log(counts))
    return entropy


def _choose(histogram: Array, widths: Codes, is_ordered: NDArray[np.bool_]) -> _Candidate | None:
    """Returns the best split, trying each prefix of a feature's slots, and each state against the rest."""
    ends, totals = widths.cumsum() - 1, histogram[: widths[0]].sum(0)
    histogram, totals = histogram[:, totals > 0], totals[totals > 0]
    weights = histogram.sum(1)
    weights[ends] = 0
    if not len(slots := np.flatnonzero(weights > 1e-9)):
        return None
    owners = ends.searchsorted(slots)
    # Sort states by their share of the commonest class. With two classes, the best split is then a prefix.
    shares = np.where(is_ordered[owners], 0, histogram[slots, totals.argmax()] / weights[slots])
    slots = slots[np.lexsort((shares, owners))]
    sizes = np.bincount(owners, minlength=len(widths))
    firsts = sizes.cumsum() - sizes
    running = histogram[slots].cumsum(0)
    left = running - (running - histogram[slots])[firsts[owners]]
    alone = np.flatnonzero(~is_ordered[owners] & (sizes[owners] > 2) & (len(totals) > 2))
    left, features = np.concatenate([left, histogram[slots[alone]]]), np.concatenate([owners, owners[alone]])
    known = totals - histogram[ends]
    right = known[features] - left

    least = (2 if totals.max() >= _MANY else 1) - 1e-6
    gains = _total_entropy(known)[features] - _total_entropy(left) - _total_entropy(right)
    gains[(left.sum(1) < least) | (right.sum(1) < least)] = -np.inf
    # A feature with many possible splits would win by chance, so each pays the log of their number.
    costs = np.where(is_ordered, np.log(np.maximum(sizes - 1, 1)), np.maximum(sizes - 2, 0) * np.log(2))
    best = int((gains - costs[features]).round(6).argmax())
    if gains[best] == -np.inf:
        return None
    feature = features.item(best)
    own = slots[owners == feature]
    chosen = slots[firsts[feature] : best + 1] if best < len(slots) else slots[alone[[best - len(slots)]]]
    start = ends[feature] + 1 - widths[feature]
    return _Candidate(feature, chosen - start, own[~np.isin(own, chosen)] - start, gains.item(best))
