"""Estimates the conditional probability tables (CPTs) of a network whose arrows are known."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from expert.beliefs.bayes_net.network import Network, Node
from expert.beliefs.distributions import Array
from expert.learning.bayes_net.expectation import ExpectedCounts
from expert.learning.bayes_net.variables import DiscreteColumn, Parents, configurations
from expert.learning.settings import Progress

_MOST_ROUNDS = 300
_TOLERANCE = 1e-6
"""The gain in log-likelihood for each row at which EM stops."""


class CptFit(NamedTuple):
    cpts: list[Array]
    rounds: int = 0
    """The rounds of EM that it took."""
    has_converged: bool = True


def fit(
    variables: Sequence[DiscreteColumn],
    parents: Parents,
    prior: float,
    progress: Progress,
    initial_cpts: dict[int, Array] | None = None,
) -> CptFit:
    """Estimates the CPTs by counting or, with missing values, by EM from any `initial_cpts`."""
    counts, rows = _counts(variables, parents), len(variables[0].codes)
    if all(each.sum() == rows for each in counts):
        return CptFit([estimate(each, prior) for each in counts])
    # EM never moves a probability away from 0, so start with none at 0.
    given = initial_cpts or {}
    start = [given.get(child, estimate(each, max(prior, 1))) for child, each in enumerate(counts)]
    before, improving = -math.inf, em_rounds(variables, parents, prior, start)
    for rounds in range(1, _MOST_ROUNDS + 1):
        objective, cpts = next(improving)
        progress(f"EM, round {rounds}")
        if objective - before < _TOLERANCE * rows:
            return CptFit(cpts, rounds)
        before = objective
    return CptFit(cpts, _MOST_ROUNDS, has_converged=False)


def em_rounds(
    variables: Sequence[DiscreteColumn], parents: Parents, prior: float, cpts: list[Array]
) -> Iterator[tuple[float, list[Array]]]:
    """Yields, for each round of EM, the log-likelihood plus the prior's term, and the improved CPTs."""
    is_whole = np.logical_and.reduce([each.codes < each.size for each in variables])
    whole, partial = (
        [each._replace(codes=each.codes[rows]) for each in variables] for rows in (is_whole, ~is_whole)
    )
    seen, expectation = _counts(whole, parents), ExpectedCounts(network_of(variables, parents, cpts), partial)
    while True:
        objective, expected = expectation.under(cpts)
        for counts, cpt in zip(seen, cpts, strict=True):
            weights = counts + prior / counts.size
            objective += float(weights[weights > 0] @ np.log(cpt[weights > 0]))
        cpts = [estimate(one + other, prior) for one, other in zip(seen, expected, strict=True)]
        yield objective, cpts


def estimate(counts: Array, prior: float) -> Array:
    """Returns a CPT, with the prior shared evenly among the cells. A row with no counts is uniform."""
    weights = counts + prior / counts.size
    weights = weights + (weights.sum(-1, keepdims=True) == 0)
    cpt: Array = weights / weights.sum(-1, keepdims=True)
    return cpt


def network_of(variables: Sequence[DiscreteColumn], parents: Parents, cpts: list[Array]) -> Network:
    return Network(
        [
            Node(variable.name, tuple(variables[each].name for each in own), variable.states, cpt)
            for variable, own, cpt in zip(variables, parents, cpts, strict=True)
        ]
    )


def _counts(variables: Sequence[DiscreteColumn], parents: Parents) -> list[Array]:
    return [_count([variables[each] for each in (*own, child)]) for child, own in enumerate(parents)]


def _count(family: Sequence[DiscreteColumn]) -> Array:
    """Counts each combination of the family's states, over the rows that have all of them."""
    shape, places = [each.size for each in family], configurations(family)
    if gaps := [each.codes < each.size for each in family if each.has_gaps]:
        places = places[np.logical_and.reduce(gaps)]
    return np.bincount(places, minlength=math.prod(shape)).reshape(shape).astype(float)
