"""Convergence diagnostics for Markov chain Monte Carlo. Draws are `[chain, draw]`."""

import math

import numpy as np

from expert.beliefs.distributions import Array


def effective_size(draws: Array) -> float:
    """Returns the effective sample size, by the initial monotone sequence of Geyer (1992)."""
    halves = _halves(draws)
    within, overall = _variances(halves)
    if not within > 0:
        return 1.0
    length = halves.shape[1]
    spectrum = np.fft.rfft(halves - halves.mean(1, keepdims=True), 2 * length)
    covariances = np.fft.irfft(np.abs(spectrum) ** 2)[:, :length].mean(0) / length
    correlations = 1 - (within - covariances) / overall
    pairs = correlations[: length // 2 * 2].reshape(-1, 2).sum(1)
    return halves.size / max(2 * float(np.minimum.accumulate(pairs).clip(0).sum()) - 1, 1.0)


def r_hat(draws: Array) -> float:
    """Returns split R-hat on ranks, after Vehtari et al. (2021). It is near 1 if the chains agree."""
    found = []
    for each in draws, np.abs(draws - np.median(draws)):
        ranks = np.searchsorted(np.sort(each, None), each).astype(float)
        within, overall = _variances(_halves(ranks))
        found.append(math.sqrt(overall / within) if within > 0 else math.inf)
    return max(found)


def _halves(draws: Array) -> Array:
    length = draws.shape[1] // 2
    return np.vstack([draws[:, :length], draws[:, -length:]])


def _variances(chains: Array) -> tuple[float, float]:
    """Returns the variance within a chain, and that plus the variance between chains."""
    within = float(chains.var(1).mean())
    return within, within + float(chains.mean(1).var(ddof=1))
