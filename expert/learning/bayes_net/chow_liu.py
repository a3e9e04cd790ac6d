"""Finds the Chow-Liu tree (1968) or, with a target, tree-augmented naive Bayes (Friedman et al., 1997)."""

from collections.abc import Sequence

import numpy as np

from expert.beliefs.distributions import Array
from expert.learning.bayes_net.counting import FamilyCounter
from expert.learning.bayes_net.limits import LARGEST_CPT
from expert.learning.bayes_net.variables import DiscreteColumn, Parents


def spanning_tree(variables: Sequence[DiscreteColumn], target: int | None) -> Parents:
    """Returns the forest of greatest mutual information. The target is a parent of all the rest."""
    base = () if target is None else (target,)
    weights = _mutual_information(variables, base)
    parents: Parents = [() if each == target else base for each in range(len(variables))]
    waiting = np.array([each != target for each in range(len(variables))])
    best, nearest = np.zeros(len(variables)), np.zeros(len(variables), int)
    while waiting.any():
        joined = int(np.where(waiting, best, -1).argmax())
        waiting[joined] = False
        if best[joined] > 0:
            parents[joined] = (*base, int(nearest[joined]))
        nearest[weights[joined] > best] = joined
        best = np.maximum(best, weights[joined])
    return parents


def _mutual_information(variables: Sequence[DiscreteColumn], base: tuple[int, ...]) -> Array:
    """Returns each pair's mutual information given `base`, times the number of rows where all are known."""
    counter, weights = FamilyCounter(variables, spare=1), np.zeros((len(variables), len(variables)))
    sizes, starts = counter.sizes - 1, counter.starts[:-1]
    classes = int(sizes[list(base)].prod())
    for place, size in enumerate(sizes.tolist()):
        fits = classes * size * sizes <= LARGEST_CPT
        if place in base or not fits.any():
            continue
        counts = counter.against_all([*base, place]).reshape(-1, size + 1, counter.starts[-1])[:classes, :-1]
        counts[..., starts + sizes] = 0
        own = np.add.reduceat(counts, starts, 2)
        shared = np.add.reduceat(_sum_n_log_n(counts) - _sum_n_log_n(counts.sum(1)[:, None]), starts)
        weights[place] = fits * (shared - _sum_n_log_n(own) + _sum_n_log_n(own.sum(1)[:, None]))
    # Round, so that floating-point noise neither adds an arrow nor breaks a tie.
    return np.maximum(weights, weights.T).round(6)


def _sum_n_log_n(counts: Array) -> Array:
    terms: Array = (counts * np.log(np.maximum(counts, 1))).sum((0, 1))
    return terms
