"""Counts a family (a node and its parents) jointly with each other variable in one pass, and scores it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from expert.beliefs.distributions import Array
from expert.beliefs.gamma import log_gamma
from expert.learning.bayes_net.variables import DiscreteColumn, configurations
from expert.util.kernels import kernel_mode, run_kernel


class FamilyCounter:
    """Counts joint states. Rows are stored sparsely, as the cells that differ from their column's mode."""

    def __init__(self, variables: Sequence[DiscreteColumn], spare: int = 0) -> None:
        """Indexes the rows. With `spare=1`, a missing value counts as one more state."""
        self._variables, self._spare, self._mode = variables, spare, kernel_mode()
        self.sizes = np.array([each.size + spare for each in variables])
        self.starts = np.concatenate([[0], self.sizes.cumsum()])
        usual = np.array([np.bincount(each.codes).argmax() for each in variables])
        self._usual = self.starts[:-1] + usual
        cells = np.array([each.codes for each in variables]).T + self.starts[:-1].astype(np.int32)
        is_listed = cells != self._usual.astype(np.int32)
        self._cells = cells[is_listed].astype(np.uint32)
        self._ends = is_listed.sum(1).cumsum().astype(np.uint64)

    def against_all(self, family: Sequence[int]) -> Array:
        """Returns counts `[the family's states, state]`, with all variables' states end to end."""
        places = configurations([self._variables[each] for each in family], self._spare)
        counts = np.zeros((math.prod(self.sizes[list(family)].tolist()), self.starts[-1]), np.int32)
        totals = np.zeros(len(counts), np.int32)
        arrays = places.view(np.uint32), self._ends, self._cells, counts, totals
        run_kernel(self._mode, _count_kernel, len(self._cells), *arrays)
        counts[:, self._usual] = totals[:, None] - np.add.reduceat(counts, self.starts[:-1], 1)
        return counts.astype(float)

    def scores(self, counts: Array, starts: Any, prior: float | None) -> Array:
        """Returns BDeu, or BIC with no prior, for each span of the last axis of the counts.

        The counts are `[parents' states, child's state, one more parent's state]`.
        """
        scores = np.zeros(len(starts) - 1)
        arrays = np.ascontiguousarray(counts), starts, scores
        run_kernel(
            self._mode, _score_kernel, 2 * counts.size, *arrays, float(prior or 0), math.log(len(self._ends))
        )
        return scores


def _count_kernel(places: Any, ends: Any, cells: Any, counts: Any, totals: Any) -> None:
    start = np.uint64(0)
    for row in range(len(places)):
        place = places[row]
        totals[place] += 1
        for at in range(start, ends[row]):
            counts[place, cells[at]] += 1
        start = ends[row]


def _score_kernel(counts: Any, starts: Any, scores: Any, prior: float, log_rows: float) -> None:
    size = counts.shape[1]
    for span in range(len(scores)):
        combinations = len(counts) * (starts[span + 1] - starts[span])
        in_row, in_cell = prior / combinations, prior / (combinations * size)
        of_row, of_cell = (log_gamma(in_row), log_gamma(in_cell)) if prior else (0.0, 0.0)
        score = 0.0 if prior else -log_rows / 2 * combinations * (size - 1)
        for row in range(len(counts)):
            for extra in range(starts[span], starts[span + 1]):
                total = 0.0
                for state in range(size):
                    count = counts[row, state, extra]
                    if count:
                        total += count
                        score += log_gamma(in_cell + count) - of_cell if prior else count * math.log(count)
                if total:
                    score -= log_gamma(in_row + total) - of_row if prior else total * math.log(total)
        scores[span] = score
