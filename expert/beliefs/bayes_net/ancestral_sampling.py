"""Ancestral sampling: draws nodes from their CPTs, parents first, a batch of samples at a time."""

from collections.abc import Collection, Iterator
from graphlib import TopologicalSorter

import numpy as np
from numpy.typing import NDArray

from expert.beliefs.bayes_net.findings import Findings
from expert.beliefs.bayes_net.network import Network
from expert.beliefs.distributions import Array, safe_divide
from expert.util.deadlines import check_deadline

States = dict[int, NDArray[np.integer]]
"""For each node, the index of its state in each sample."""

_SAMPLES_AT_ONCE = 10_000
_RARE, _MOST_BOOSTED = 0.01, 0.3
"""The share of the samples that one node's rare states may be given, and that all nodes' together may."""


def batch_sizes(count: int, most: int = _SAMPLES_AT_ONCE) -> Iterator[int]:
    return (min(most, count - start) for start in range(0, count, most))


def topological_order(network: Network, nodes: Collection[int]) -> list[int]:
    order = TopologicalSorter(dict(enumerate(network.parents))).static_order()
    return [node for node in order if node in nodes]


class AncestralSampler:
    """Samples some nodes. With one case's `findings`, observed nodes fit them and weight the sample."""

    @np.errstate(divide="ignore", under="ignore")
    def __init__(
        self,
        network: Network,
        nodes: Collection[int],
        seed: int,
        findings: Findings | None = None,
        boosts_rare_states: bool = False,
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
        self._corrections: dict[int, Array] = {}
        floors = _floors(network, findings) if findings and boosts_rare_states else {}
        for node in self._order:
            rows = network.cpts[node].reshape(-1, network.sizes[node])
            if findings and (node in findings.hard or node in findings.soft):
                rows = rows * findings.likelihood(node)[:, 0]
                self._log_weights[node] = np.log(rows.sum(1))
            if node in floors:
                true = safe_divide(rows, rows.sum(1, keepdims=True))
                rows = np.where(true > 0, np.maximum(true, floors[node]), 0)
                self._corrections[node] = np.log(safe_divide(true, rows) * rows.sum(1, keepdims=True))
            # Dividing makes the last bound exactly 1, so rounding never reaches an impossible state.
            sums = rows.cumsum(1).T
            self._cdfs[node] = np.ascontiguousarray(safe_divide(sums[:-1], sums[-1]))

    def draw(self, count: int, drawn: States | None = None) -> tuple[States, Array]:
        """Returns the states and the log weights. `drawn` has the states of parents that it does not draw."""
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
            uniforms = self._streams[node].random(count)
            for bound in self._cdfs[node]:
                own += (uniforms >= bound.take(rows, mode="clip")).view(np.uint8)
            if node in self._corrections:
                logs += self._corrections[node][rows, own]
        return states, logs


def _floors(network: Network, findings: Findings) -> dict[int, float]:
    """Returns the least probability with which to draw the states of the evidence's ancestors that are rare.

    The evidence may make a cause likely that would never be drawn. This is the cutoff of Cheng and Druzdzel
    (2000), and the samples' weights undo it.
    """
    ancestors = network.ancestry(findings.hard | findings.soft) - findings.hard
    rare = [node for node in ancestors if ((network.cpts[node] > 0) & (network.cpts[node] < _RARE)).any()]
    return {node: min(_RARE, _MOST_BOOSTED / len(rare)) / (network.sizes[node] - 1) for node in rare}
