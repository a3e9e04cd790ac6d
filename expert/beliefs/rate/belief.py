"""A Dirichlet belief about the rates of some outcomes. With two outcomes it is a Beta belief."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from expert.beliefs.distributions import Array, Categorical, Distribution
from expert.beliefs.interface import At, Evidence, Variable
from expert.beliefs.rate.beta import Beta, Share
from expert.beliefs.rate.counts import OutcomeCounts, no_counts, read_counts
from expert.beliefs.rate.product import BetaProduct
from expert.util.caching import cached_property

_SERIES = "observations"
_log_gamma = np.vectorize(math.lgamma, otypes=[float])


class Rates:
    """A Dirichlet prior as a `Model`, with a count, a rate and a share for each outcome."""

    def __init__(self, outcomes: Sequence[str], weights: Array, kernel_mode: str) -> None:
        """`weights` are the prior's pseudocounts, one for each outcome."""
        self.weights, self.kernel_mode = weights[:, None], kernel_mode
        stems = ["_".join(outcome.split()) for outcome in outcomes]
        self.numbers = [*(f"{stem}_count" for stem in stems), "total"]
        self.rates = {f"{stem}_rate": place for place, stem in enumerate(stems)}
        self.shares = {f"{stem}_share": place for place, stem in enumerate(stems)}
        variables = [
            *(Variable(name, is_input=False, takes_evidence=False) for name in (*self.rates, *self.shares)),
            Variable("next", tuple(outcomes), is_input=False, takes_evidence=False),
            *(Variable(name, is_input=name != "total", is_readable=False) for name in self.numbers),
            Variable(_SERIES, tuple(outcomes), over_time=True, is_input=False, is_readable=False),
        ]
        self.variables = {variable.name: variable for variable in variables}

    def prior(self, cases: int) -> RateBelief:
        size = len(self.weights)
        unknown = np.full((size + 1, cases), np.nan)
        return RateBelief(self, np.zeros((size, cases)), unknown, no_counts(size, cases), np.ones(cases))


@dataclass(frozen=True)
class RateBelief:
    model: Rates
    seen: Array
    """`[outcome, case]`: how often each outcome occurs in the observed series."""
    numbers: Array
    """The counts and the total as given, NaN if unknown. Later evidence may fill in more of them."""
    given: OutcomeCounts
    strength: Array
    """`[case]`: the least certainty among the given counts, by which all of them are weighted."""

    def observe(self, evidence: Evidence) -> RateBelief:
        later, names = self, self.model.numbers
        if (steps := evidence.series.get(_SERIES)) is not None:
            counts = [(steps == place).sum(0) for place in range(len(self.seen))]
            later = replace(later, seen=self.seen + counts)
        if evidence.numbers:
            given, strength = evidence.stacked(names), self.strength
            numbers = np.where(np.isnan(given), self.numbers, given)
            for each in evidence.strengths.values():
                strength = np.minimum(strength, each)
            later = replace(later, numbers=numbers, given=read_counts(numbers), strength=strength)
        return later

    @property
    def is_surely_possible(self) -> bool:
        return not self.given.violations

    @property
    def objection(self) -> str:
        """Why the evidence is impossible."""
        return next(iter(self.given.violations), "")

    @cached_property
    def log_evidence(self) -> Array:
        """The Dirichlet-multinomial probability of the series in order, and of counts given their total."""
        given, prior, weights = self.given, self.model.weights, self._weights
        found: Array = (_log_gamma(weights) - _log_gamma(prior)).sum(0)
        found -= _log_gamma(weights.sum(0) + self._rest) - math.lgamma(prior.sum())
        if self.given.rest.any():
            pooled = np.where(given.rest > 0, (weights * given.uncounted).sum(0), 1)
            found += _log_gamma(pooled + self._rest) - _log_gamma(pooled)
        parts = np.vstack([given.counts, given.rest])
        found += self.strength * (_log_gamma(parts.sum(0) + 1) - _log_gamma(parts + 1).sum(0))
        for cases in given.violations.values():
            found[cases] = -math.inf
        return found

    def marginal(self, name: str, at: At | None = None) -> Distribution:
        if name in self.model.rates:
            return self._rate(self.model.rates[name])
        if name in self.model.shares:
            place = self.model.shares[name]
            return Share(self._shares(self._counts)[place], self._rate(place))
        return Categorical(self._shares(self._weights))

    @cached_property
    def _counts(self) -> Array:
        return self.seen + self.given.counts * self.strength

    @cached_property
    def _weights(self) -> Array:
        return self.model.weights + self._counts

    @property
    def _rest(self) -> Array:
        return self.given.rest * self.strength

    @np.errstate(all="ignore")
    def _shares(self, weights: Array) -> Array:
        """Normalises weights, after sharing `given.rest` among the uncounted outcomes. Zeros give NaN."""
        if self.given.rest.any():
            uncounted, rest = self.given.uncounted, self._rest
            part = np.where(uncounted & (rest > 0), rest * weights / (weights * uncounted).sum(0), 0)
            shares: Array = (weights + part) / (weights.sum(0) + rest)
            return shares
        return weights / weights.sum(0)  # type: ignore[no-any-return]

    def _modes(self) -> Array:
        weights = self._weights
        # A weight of 1 leaves the density flat: such outcomes split evenly whatever the others do not take.
        # Under 1 the density is greatest at 0, so if all are, the rate goes to the weightiest.
        excess = np.where(weights >= 1, weights - 1 + 1e-100, 0)
        for group in (np.ones_like(self.given.uncounted), self.given.uncounted & (self._rest > 0)):
            is_first = np.arange(len(weights))[:, None] == (weights * group).argmax(0)
            excess += 1e-200 * (is_first & group)
        return np.where((modes := self._shares(excess)) < 1e-50, 0, modes)

    def _rate(self, place: int) -> Beta:
        weights = self._weights
        others = np.delete(weights, place, 0)
        a, b = weights[place], others.sum(0) + self._rest
        pooled = self.given.uncounted[place] & (self._rest > 0)
        if not pooled.any():
            return Beta(a, b, lambda: self._modes()[place], self.model.kernel_mode)
        uncounted = np.delete(self.given.uncounted, place, 0)
        rivals, counted = (others * uncounted).sum(0), (others * ~uncounted).sum(0)
        factors = np.array([a + rivals + self._rest, counted, a, rivals])
        return BetaProduct(
            np.array([a, b]), pooled, factors, lambda: self._modes()[place], self.model.kernel_mode
        )
