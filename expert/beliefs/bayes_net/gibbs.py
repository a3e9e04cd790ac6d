"""Gibbs sampling (Geman and Geman, 1984) in many chains, whose differences give the errors and R-hat.

The chains move only the evidence's ancestors. Each sweep draws the other nodes from their CPTs, which is
exact and cannot be trapped.
"""

import math

import numpy as np

from expert.beliefs.bayes_net.ancestral_sampling import (
    AncestralSampler,
    States,
    batch_sizes,
    topological_order,
)
from expert.beliefs.bayes_net.gibbs_kernel import gibbs_sweeps
from expert.beliefs.bayes_net.sampling import SampleEstimate, SamplingTask, standard_errors
from expert.beliefs.distributions import Array, safe_divide
from expert.util.kernels import run_kernel

_CHAINS = 32
_OVERDISPERSED = 8
"""More chains, which start anywhere and are not counted. They find modes that the others cannot reach."""
_SHORTEST_CHAIN = 100
_SWEEPS_AT_ONCE = 250
_MOST_CANDIDATES = 625
"""The weighted samples from which each chain's start is picked."""
_LOG_OF_ZERO = -1e9
"""It is finite so that a chain that starts in an impossible state moves toward the possible ones."""
_MOST_BETWEEN = 1 - 1 / 1.05**2
"""The share of a state's variance that lies between the chains when R-hat is 1.05."""


class _Chains:
    """The states of all the chains, laid out for the kernel."""

    def __init__(self, task: SamplingTask, length: int) -> None:
        self._task, self._random = task, np.random.default_rng(task.seed)
        self.nodes = topological_order(task.network, task.network.ancestry(task.observed))
        self._free = [node for node in self.nodes if node not in task.findings.hard]
        self._lay_out(self._starts(min(length, _MOST_CANDIDATES)))

    def _starts(self, candidates: int) -> States:
        """Picks each chain's start by weight from samples of its own, which also estimate `log_evidence`."""
        task = self._task
        states, logs = AncestralSampler(task.network, self.nodes, task.seed, task.findings).draw(
            _CHAINS * candidates
        )
        self.log_evidence = float(np.logaddexp.reduce(logs)) - math.log(len(logs))
        picks = (logs + self._random.gumbel(size=len(logs))).reshape(_CHAINS, -1).argmax(1)
        picks += np.arange(_CHAINS) * candidates
        starts: States = {}
        for node in self.nodes:
            anywhere = self._random.integers(task.network.sizes[node], size=_OVERDISPERSED)
            overdispersed = (
                task.findings.state(node).repeat(_OVERDISPERSED) if node in task.findings.hard else anywhere
            )
            starts[node] = np.concatenate([states[node][picks], overdispersed])
        return starts

    @np.errstate(divide="ignore", under="ignore")
    def _lay_out(self, starts: States) -> None:
        network, findings, chains = self._task.network, self._task.findings, _CHAINS + _OVERDISPERSED
        links: dict[int, list[tuple[int, int]]] = {node: [] for node in self.nodes}
        self._places, tables, start = np.zeros((len(self.nodes), chains), np.int64), [np.empty(0)], 0
        for number, node in enumerate(self.nodes):
            cpt = network.cpts[node]
            tables.append((cpt * findings.likelihood(node)[:, 0] if node in findings.soft else cpt).ravel())
            self._places[number] = start
            start += cpt.size
            for axis, member in enumerate(network.families[node]):
                stride = math.prod(cpt.shape[axis + 1 :])
                links[member].append((number, stride))
                self._places[number] += stride * starts[member]
        self._logs = np.maximum(np.log(np.concatenate(tables)), _LOG_OF_ZERO)
        ends = np.cumsum([0, *(len(links[node]) for node in self._free)])
        sizes = [network.sizes[node] for node in self._free]
        self._nodes = np.column_stack([sizes, ends[:-1], ends[1:]]).astype(np.int64)
        self._links = np.array([link for node in self._free for link in links[node]], np.int64)
        self._states = np.array([starts[node] for node in self._free], np.int64).reshape(-1, chains)

    def run(self, sweeps: int) -> States:
        """Runs the sweeps, and returns each node's states in the order `[sweep, chain]`, flattened."""
        findings, chains = self._task.findings, self._states.shape[1]
        trace = np.empty((len(self._free), sweeps, chains), np.int32)
        if self._free:
            uniforms = self._random.random((sweeps, len(self._free), chains))
            arrays = self._nodes, self._links, self._logs, self._places, self._states, uniforms, trace
            run_kernel(self._task.mode, gibbs_sweeps, 10 * sweeps * chains * len(self._links), *arrays)
        states: States = {node: findings.state(node).repeat(sweeps * chains) for node in findings.hard}
        return states | {node: each.ravel() for node, each in zip(self._free, trace, strict=True)}

    def drop_the_impossible(self) -> tuple[int, int]:
        """Drops the chains in impossible states. Returns how many are left to count, and how many in all."""
        logs = self._logs[self._places].sum(0)
        is_possible = logs > _LOG_OF_ZERO
        self._places, self._states = (each.compress(is_possible, 1) for each in (self._places, self._states))
        if self.log_evidence == -np.inf:
            self.log_evidence = logs.max()  # The evidence is at least as likely as one way for it to happen.
        return int(is_possible[:_CHAINS].sum() or is_possible.sum()), int(is_possible.sum())


def gibbs(task: SamplingTask) -> SampleEstimate | None:
    length = max(math.ceil(task.samples / _CHAINS), _SHORTEST_CHAIN)
    chains = _Chains(task, length)
    for sweeps in batch_sizes(length // 4, _SWEEPS_AT_ONCE):
        chains.run(sweeps)
    counted, width = chains.drop_the_impossible()
    if not counted:
        return None
    others = AncestralSampler(task.network, task.needed.difference(chains.nodes), task.seed)
    counts = np.zeros((sum(task.sizes), width))
    for sweeps in batch_sizes(length, _SWEEPS_AT_ONCE):
        states, owners = others.draw(sweeps * width, chains.run(sweeps))[0], np.tile(np.arange(width), sweeps)
        tables = [
            np.bincount(each * width + owners, None, size * width) for each, size in task.places(states)
        ]
        counts += np.concatenate(tables).reshape(-1, width)
    return _estimate_from_chains(task, counts / length, counted, length, chains.log_evidence)


def _estimate_from_chains(
    task: SamplingTask, means: Array, counted: int, length: int, log_evidence: float
) -> SampleEstimate:
    """Pools the first `counted` chains of `means[entry, chain]`, and checks that all chains agree."""
    shares, samples = means[:, :counted].mean(1), counted * length
    variances = means[:, :counted].var(1) / max(counted - 1, 1)
    effective = samples / max(
        safe_divide(task.totals(variances), task.totals(shares * (1 - shares))).max() * samples, 1
    )
    errors = standard_errors(variances, effective)
    overall = means.mean(1)
    between = safe_divide(means.var(1), overall * (1 - overall))
    worst = np.maximum.reduceat(between, np.cumsum([0, *task.sizes[:-1]]))
    unmixed = [group for group in np.argsort(-worst, stable=True).tolist() if worst[group] > _MOST_BETWEEN]
    if counted < _CHAINS // 4:  # Too few have found a possible state for their agreement to show anything.
        unmixed, errors = unmixed or list(range(len(worst))), np.maximum(errors, 0.5)
    if unmixed:
        # Nothing says which chain is where the probability lies, so two errors reach every one of them.
        errors = np.maximum(errors, abs(means - shares[:, None]).max(1) / 2)
        effective = min(effective, counted)
    return SampleEstimate(shares, errors, log_evidence, samples, effective, tuple(unmixed))
