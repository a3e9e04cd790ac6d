"""Fits a hidden Markov model to some series by the Baum-Welch algorithm (Rabiner, 1989)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from expert.beliefs.distributions import Array
from expert.beliefs.hmm.inference import Emission, ExpectedCounts, Hmm
from expert.beliefs.temporal import Steps
from expert.learning.settings import Progress
from expert.util.kernels import kernel_mode

RESTARTS, MOST_ITERATIONS = 12, 1000
_TRIAL_ITERATIONS, _FINALISTS = 30, 3
_TOLERANCE = 1e-7
"""Training stops when an iteration gains less than this much log likelihood for each observation."""
_COUNT_FLOOR = 1e-12
"""Added to every count, so that no transition becomes impossible and no row of counts sums to 0."""


class HmmFit(NamedTuple):
    chain: Hmm
    counts: ExpectedCounts
    """The expected counts under that chain."""
    iterations: int
    has_converged: bool


class BaumWelch:
    """Runs Baum-Welch on series that are grouped into padded blocks."""

    def __init__(self, blocks: Sequence[Steps], symbols: int | None) -> None:
        """`symbols` is the number of distinct symbols, or None for numbers, which must not all be equal."""
        self._blocks, self._mode = blocks, kernel_mode()
        self._known = np.concatenate([each.values[~np.isnan(each.values)] for each in blocks])
        self._frequencies = None
        if symbols is None:
            self._mean, self._sd = float(self._known.mean()), float(self._known.std())
            self._distinct = np.unique(self._known)
            # A state whose sd shrank to 0 would be infinitely likely. So the sd has a floor: the data's
            # rounding error or a thousandth of the interquartile range, whichever is more, up to half its sd.
            rounding = np.median(np.diff(self._distinct)) / np.sqrt(12)
            low, high = np.quantile(self._distinct, [0.25, 0.75])
            self._least_sd = float(min(max(rounding, 1e-3 * (high - low)), self._sd / 2))
        else:
            self._frequencies = _normalize(
                np.bincount(self._known.astype(np.intp), minlength=symbols).astype(float) + 1
            )

    def best(self, size: int, seed: int, progress: Progress) -> HmmFit:
        """Returns the best fit with `size` states: tries random starts briefly, and finishes the best few."""
        random, trials, finals = np.random.default_rng(seed), [], []
        for turn in range(RESTARTS):
            progress(f"Trying start {turn + 1} of {RESTARTS}")
            trials.append(self.run(self._initial_chain(size, turn, random), _TRIAL_ITERATIONS))
        trials.sort(key=lambda fit: -fit.counts.log_evidence)
        for turn, fit in enumerate(trials[:_FINALISTS]):
            while not fit.has_converged and fit.iterations < MOST_ITERATIONS:
                progress(f"Refining start {turn + 1} of the best {_FINALISTS}: iteration {fit.iterations}")
                more = self.run(fit.chain, min(_TRIAL_ITERATIONS, MOST_ITERATIONS - fit.iterations))
                fit = more._replace(iterations=fit.iterations + more.iterations)
            finals.append(fit)
        return max(finals, key=lambda fit: fit.counts.log_evidence)

    def run(self, chain: Hmm, most: int, tolerance: float = _TOLERANCE) -> HmmFit:
        counts = chain.expected_counts(self._blocks)
        for iteration in range(1, most + 1):
            chain, before = self.estimate(chain, counts), counts.log_evidence
            counts = chain.expected_counts(self._blocks)
            if counts.log_evidence - before < tolerance * len(self._known):
                return HmmFit(chain, counts, iteration, True)
        return HmmFit(chain, counts, most, False)

    def estimate(self, chain: Hmm, counts: ExpectedCounts, pseudocount: float = 0.0) -> Hmm:
        """The M step: returns the likeliest chain, with `pseudocount` steps added to each row of counts."""
        visits = _normalize(counts.transitions.sum(0) + counts.starts + 1)
        start, transition = (
            _normalize(each + pseudocount * visits) for each in (counts.starts, counts.transitions)
        )
        emission: Emission
        if self._frequencies is not None:
            emission = _normalize(counts.emissions.T + pseudocount * self._frequencies)
        else:
            is_visited = counts.emissions[0] > 1e-6
            shift, square = counts.emissions[1:] / np.where(is_visited, counts.emissions[0], 1)
            sd = np.sqrt(np.maximum(square - shift**2, self._least_sd**2))
            emission = (
                np.where(is_visited, chain.emission[0] + shift, self._mean),
                np.where(is_visited, sd, self._sd),
            )
        return Hmm(start, transition, emission, self._mode)

    def _initial_chain(self, size: int, turn: int, random: np.random.Generator) -> Hmm:
        """Returns a random HMM to start from. On even turns its states persist, as most real ones do."""
        staying = 0.0 if turn % 2 else 0.8
        noise = _normalize(random.dirichlet(np.ones(size), size))
        transition = staying * np.eye(size) + (1 - staying) * noise
        emission: Emission
        if self._frequencies is not None:
            emission = _normalize(self._frequencies * random.exponential(size=(size, len(self._frequencies))))
        else:
            quantiles = (np.arange(size) + 0.5) / size
            mean = self._spread_means(size, random) if turn else np.quantile(self._known, quantiles)
            emission = mean, np.maximum(self._sd / size * random.uniform(0.5, 1.5, size), self._least_sd)
        return Hmm(np.full(size, 1 / size), transition, emission, self._mode)

    def _spread_means(self, size: int, random: np.random.Generator) -> Array:
        """Draws means from the values, favouring those far from the ones before, much as k-means++ does."""
        means, distances = [random.choice(self._known)], np.full(len(self._distinct), np.inf)
        while len(means) < size:
            distances = np.minimum(distances, abs(self._distinct - means[-1]) / self._sd)
            means.append(random.choice(self._distinct, p=_normalize(distances)))
        return np.array(means)


def _normalize(counts: Array) -> Array:
    counts = counts + _COUNT_FLOOR
    shares: Array = counts / counts.sum(-1, keepdims=True)
    return shares
