"""Draws nodes from their tables, parents first, for a batch of samples at a time."""

from collections.abc import Collection, Iterator
from graphlib import TopologicalSorter

import numpy as np
from numpy.typing import NDArray

from expert.beliefs.bayes_net.findings import Findings
from expert.beliefs.bayes_net.network import Network
from expert.beliefs.distributions import Array
from expert.util.deadlines import check_deadline

States = dict[int, NDArray[np.integer]]
"""For each node, the place of its state in each sample."""

_SAMPLES_AT_ONCE = 10_000


def batch_sizes(count: int, most: int = _SAMPLES_AT_ONCE) -> Iterator[int]:
    return (min(most, count - start) for start in range(0, count, most))


def topological_order(network: Network, nodes: Collection[int]) -> list[int]:
    order = TopologicalSorter(dict(enumerate(network.parents))).static_order()
    return [node for node in order if node in nodes]


class AncestralSampler:
    """With `findings`, which are for one case, an observed node is drawn to fit and weighs its sample."""

    @np.errstate(divide="ignore", under="ignore")
    def __init__(
        self, network: Network, nodes: Collection[int], seed: int, findings: Findings | None = None
    ) -> None:
        self._network, self._order = network, topological_order(network, nodes)
        self._hard = {node: findings.state(node)[0] for node in findings.hard} if findings else {}
        # With a stream for each node, what is drawn does not depend on which others are needed.
        self._streams = {
            node: np.random.Generator(np.random.SFC64([seed, node]))
            for node in self._order
            if node not in self._hard
        }
        self._cdfs: dict[int, Array] = {}
        self._log_weights: dict[int, Array] = {}
        for node in self._order:
            rows = network.cpts[node].reshape(-1, network.sizes[node])
            if findings and (node in findings.hard or node in findings.soft):
                rows = rows * findings.likelihood(node)[:, 0]
                self._log_weights[node] = np.log(rows.sum(1))
            # Dividing makes the last bound exactly 1, so rounding never reaches an impossible state.
            sums = rows.cumsum(1).T
            self._cdfs[node] = np.ascontiguousarray(sums[:-1] / np.where(sums[-1] > 0, sums[-1], 1))

    def draw(self, count: int, drawn: States | None = None) -> tuple[States, Array]:
        """The states and the logs of the samples' weights. `drawn` has any parents that are not its own."""
        network, states, logs = self._network, dict(drawn or {}), np.zeros(count)
        for node in self._order:
            check_deadline()
            narrow = np.zeros(count, np.min_scalar_type(network.cpts[node].size))
            for parent in network.parents[node]:
                narrow *= network.sizes[parent]
                np.add(narrow, states[parent], out=narrow, casting="unsafe")
            rows = narrow.astype(np.intp)
            if node in self._log_weights:
                logs += self._log_weights[node].take(rows, mode="clip")
            states[node] = own = np.zeros(count, np.min_scalar_type(network.sizes[node]))
            if node in self._hard:
                own[:] = self._hard[node]
                continue
            points = self._streams[node].random(count)
            for bound in self._cdfs[node]:
                own += (points >= bound.take(rows, mode="clip")).view(np.uint8)
        return states, logs
