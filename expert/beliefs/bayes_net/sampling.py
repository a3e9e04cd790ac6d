"""The samplers whose samples are independent: direct sampling, rejection and likelihood weighting."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from expert.beliefs.bayes_net.ancestral_sampling import AncestralSampler, States, batch_sizes
from expert.beliefs.bayes_net.findings import Findings
from expert.beliefs.bayes_net.network import Network
from expert.beliefs.distributions import Array

TRIES_FOR_A_SAMPLE = 100


class SamplingTask(NamedTuple):
    """What a sampler is to estimate, for one case."""

    network: Network
    findings: Findings
    """For one case."""
    groups: Sequence[Sequence[int]]
    """The sets of variables whose joint distributions are wanted."""
    samples: int
    seed: int
    mode: str

    @property
    def observed(self) -> list[int]:
        return sorted(self.findings.hard | self.findings.soft)

    @property
    def needed(self) -> set[int]:
        return self.network.ancestry([*self.observed, *(each for group in self.groups for each in group)])

    @property
    def sizes(self) -> list[int]:
        return [math.prod(self.network.sizes[each] for each in group) for group in self.groups]

    def places(self, states: States) -> Iterator[tuple[NDArray[np.intp], int]]:
        """Yields for each group the entry that each sample falls in, and the number of entries."""
        for (first, *others), size in zip(self.groups, self.sizes, strict=True):
            places = states[first].astype(np.intp)
            for each in others:
                places = places * self.network.sizes[each] + states[each]
            yield places, size

    def totals(self, entries: Array) -> Array:
        """Returns the sum of each group's entries."""
        return np.add.reduceat(entries, np.cumsum([0, *self.sizes[:-1]]))


class SampleEstimate(NamedTuple):
    """A sampler's result for one case."""

    probabilities: Array
    """The joint distributions of the groups, flat and end to end."""
    errors: Array
    log_evidence: float
    """Of the scaled likelihoods."""
    samples: int
    effective: float
    """How many independent samples of the posterior they are worth."""
    unmixed: tuple[int, ...] = ()
    """The groups on which chains disagree, the worst first."""


Sampler = Callable[[SamplingTask], SampleEstimate | None]
"""It gives None if no sample fits the evidence."""


def standard_errors(variances: Array, effective: float, missed: float = 1) -> Array:
    """Returns standard errors, with a floor of `missed` samples, as samples that agree show no spread."""
    errors: Array = np.sqrt(np.maximum(variances, 0) + (missed / (effective + missed)) ** 2)
    return errors


class _WeightedCounts:
    """Accumulates weighted samples for self-normalised importance sampling."""

    def __init__(self, task: SamplingTask) -> None:
        self._task, self.drawn = task, 0
        self._top, self._fitting = -np.inf, 0
        self._sums = np.zeros((2, sum(task.sizes)))
        """Of the weights and of their squares, taking the greatest weight as 1."""

    @np.errstate(under="ignore")
    def add(self, states: States, logs: Array) -> None:
        self.drawn += len(logs)
        if logs.max() == -np.inf:
            return
        self._fitting += int(np.count_nonzero(logs > -np.inf))
        before, self._top = self._top, max(self._top, logs.max())
        self._sums *= np.exp(before - self._top) ** np.array([[1], [2]])
        weights = np.exp(logs - self._top)
        squares, start = weights**2, 0
        for places, size in self._task.places(states):
            self._sums[0, start : start + size] += np.bincount(places, weights, size)
            self._sums[1, start : start + size] += np.bincount(places, squares, size)
            start += size

    @np.errstate(under="ignore")
    def estimate(self) -> SampleEstimate | None:
        if self._top == -np.inf:
            return None
        task = self._task
        total, squares = self._sums[:, : task.sizes[0]].sum(1).tolist()
        shares = self._sums[0] / task.totals(self._sums[0]).repeat(task.sizes)
        variances = (self._sums[1] * (1 - 2 * shares) + shares**2 * squares) / total**2
        effective, log_evidence = total**2 / squares, self._top + math.log(total / self.drawn)
        # The more uneven the weights, the heavier those that have yet to turn up.
        errors = standard_errors(variances, effective, 1 + math.log(self._fitting / effective) ** 2 / 2)
        return SampleEstimate(shares, errors, log_evidence, self.drawn, effective)


def likelihood_weighting(task: SamplingTask, boosts_rare_states: bool = False) -> SampleEstimate | None:
    sampler = AncestralSampler(task.network, task.needed, task.seed, task.findings, boosts_rare_states)
    counts = _WeightedCounts(task)
    for count in batch_sizes(task.samples):
        counts.add(*sampler.draw(count))
    return counts.estimate()


def direct(task: SamplingTask) -> SampleEstimate | None:
    counts = _WeightedCounts(task)
    for states, logs in _from_the_prior(task, task.samples):
        counts.add(states, logs)
    return counts.estimate()


def rejection(task: SamplingTask) -> SampleEstimate | None:
    counts, random, wanted = _WeightedCounts(task), np.random.default_rng(task.seed), task.samples
    for states, logs in _from_the_prior(task, task.samples * TRIES_FOR_A_SAMPLE):
        kept = np.flatnonzero(-random.standard_exponential(len(logs)) <= logs)[:wanted]
        wanted -= len(kept)
        counts.drawn += (len(logs) if wanted else int(kept[-1]) + 1) - len(kept)
        if len(kept):
            counts.add({node: each[kept] for node, each in states.items()}, np.zeros(len(kept)))
        if not wanted:
            break
    return counts.estimate()


def _from_the_prior(task: SamplingTask, samples: int) -> Iterator[tuple[States, Array]]:
    """Yields batches drawn with no regard to the evidence, with its log likelihood in each sample."""
    sampler = AncestralSampler(task.network, task.needed, task.seed)
    with np.errstate(divide="ignore"):
        likelihoods = {node: np.log(task.findings.likelihood(node)[:, 0]) for node in task.observed}
    for count in batch_sizes(samples):
        states, logs = sampler.draw(count)
        for node, each in likelihoods.items():
            logs += each.take(states[node])
        yield states, logs
