"""The E step of EM, and imputation, for rows with missing values. Both use exact inference."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from expert.beliefs.bayes_net.elimination import UNDERFLOW, VariableElimination
from expert.beliefs.bayes_net.factors import ENTRIES_IN_CACHE, gradients_of, products
from expert.beliefs.bayes_net.findings import Findings
from expert.beliefs.bayes_net.network import Network
from expert.beliefs.bayes_net.ordering import elimination_order
from expert.beliefs.bayes_net.plans import EliminationPlan, EliminationQuery
from expert.beliefs.distributions import Array
from expert.errors import ExpertError
from expert.learning.bayes_net.variables import Codes, DiscreteColumn

_MOST_ENTRIES = 2**24
_ROWS_AT_ONCE = 4096


class ExpectedCounts:
    """Finds expected counts by one backward pass through a variable elimination.

    A cell's count is its probability times the derivative of the log-likelihood with respect to it.
    """

    def __init__(self, network: Network, variables: Sequence[DiscreteColumn]) -> None:
        self._network = network
        codes = np.array([each.codes for each in variables])
        rows = np.ascontiguousarray(codes.T).view(f"V{codes.itemsize * len(codes)}").ravel()
        _, firsts, weights = np.unique(rows, return_index=True, return_counts=True)
        self._codes, self._weights = codes[:, firsts], weights.astype(float)
        soft = frozenset(place for place, each in enumerate(variables) if each.has_gaps)
        self._plan = EliminationPlan(network, EliminationQuery(frozenset(network.visible) - soft, soft))
        order = elimination_order(self._plan.scopes, network.sizes)
        if order is None or self._plan.follow(order.separators).entries > _MOST_ENTRIES:
            raise ExpertError(
                "this network is too wide to learn from rows with missing values. "
                "Give it fewer arrows, or fill in the gaps."
            )

    def under(self, cpts: Sequence[Array]) -> tuple[float, list[Array]]:
        """Returns the log-likelihood of the rows, and the expected counts for each CPT."""
        counts, total = [np.zeros(cpt.shape) for cpt in cpts], 0.0
        step = max(ENTRIES_IN_CACHE // self._plan.entries, 1)
        for start in range(0, len(self._weights), step):
            codes, weights = self._codes[:, start : start + step], self._weights[start : start + step]
            with np.errstate(divide="ignore", under="ignore"):
                total += self._add(cpts, codes, weights, counts, in_logs=False)
        return total, counts

    def _add(
        self, cpts: Sequence[Array], codes: Codes, weights: Array, counts: list[Array], in_logs: bool
    ) -> float:
        plan = self._plan
        places = [self._places(node, codes) for node in plan.nodes]
        arrays = [cpt.take(own) for cpt, own in zip(cpts, places, strict=True)]
        arrays += [_likelihood(codes[each], self._network.sizes[each]) for each in plan.weighted]
        factors = products(plan, arrays, in_logs)
        chances = factors[-1].values
        if not in_logs and chances.min() < UNDERFLOW:
            return self._add(cpts, codes, weights, counts, in_logs=True)
        last = np.log(weights) - chances if in_logs else weights / chances
        slopes = gradients_of(plan, factors, range(len(places)), last, in_logs)
        for node, own in enumerate(places):
            axes, values = factors[node]
            turned = slopes[node].values.transpose([*map(slopes[node].scope.index, axes), len(axes)])
            shares = np.exp(values + turned) if in_logs else values * turned
            shares = shares.sum(-1) if own.shape[-1] == 1 else shares
            sums = np.bincount(own.ravel(), shares.ravel(), counts[node].size)
            counts[node] += sums.reshape(counts[node].shape)
        return float(weights @ (chances if in_logs else np.log(chances)))

    def _places(self, node: int, codes: Codes) -> NDArray[np.intp]:
        """Returns the cells of a CPT that each row could be in, with an axis for each variable with gaps."""
        family = self._network.families[node]
        sizes = [self._network.sizes[each] for each in family]
        places: NDArray[np.intp] = np.zeros(1, np.intp)
        for axis, variable in enumerate(family):
            stride = math.prod(sizes[axis + 1 :])
            if variable in self._plan.query.hard:
                places = places + codes[variable] * stride
            else:
                places = places[..., None, :] + np.arange(sizes[axis])[:, None] * stride
        return places


def impute(network: Network, variables: Sequence[DiscreteColumn], seed: int) -> list[DiscreteColumn]:
    """Returns the variables with each missing value drawn from its distribution given the rest of its row."""
    order = elimination_order(network.families, network.sizes)
    assert order
    eliminator, random = VariableElimination(network, order, _MOST_ENTRIES), np.random.default_rng(seed)
    codes = np.array([each.codes for each in variables])
    gaps = codes == np.array(network.sizes)[:, None]
    rows, targets = np.flatnonzero(gaps.any(0)), np.flatnonzero(gaps.any(1)).tolist()
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        part = rows[start : start + _ROWS_AT_ONCE]
        likelihoods = np.concatenate(list(map(_likelihood, codes[:, part], network.sizes)))
        marginals, _ = eliminator.marginals(Findings(network, likelihoods), targets)
        for target in targets:
            drawn = (marginals[target].cumsum(0)[:-1] <= random.random(len(part))).sum(0)
            codes[target, part] = np.where(gaps[target, part], drawn, codes[target, part])
    return [each._replace(codes=own) for each, own in zip(variables, codes, strict=True)]


def _likelihood(codes: Codes, size: int) -> Array:
    likelihood: Array = ((codes == np.arange(size)[:, None]) | (codes == size)).astype(float)
    return likelihood
