"""Naive Bayes behind the belief interface. A score is a log joint probability, as `[class, case]`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import chain, repeat

import numpy as np

from expert.beliefs.channels import Channels, channel_of_number
from expert.beliefs.distributions import Array, Categorical, Distribution, Mixture, Normal
from expert.beliefs.histogram import Histogram
from expert.beliefs.interface import At, Evidence, Layout, Variable
from expert.beliefs.naive_bayes.normals import Normals
from expert.beliefs.naive_bayes.parameters import Bins, Categories, Gaussian, Parameters, Words
from expert.beliefs.rounding import NOISE
from expert.beliefs.words import words_in
from expert.util.caching import cached_property
from expert.util.deadlines import until_deadline

_FACTORS = 16
_MIN_LOG_PROBABILITY = math.log(1e-280)
"""The floor for a possible class, since a probability of 0 would mean that it is impossible."""
_LOWEST = -np.finfo(float).max


class NaiveBayes:
    """Naive Bayes as a `Model`. Each `add_` method adds some features' log likelihoods to the scores."""

    @np.errstate(all="ignore")
    def __init__(self, parameters: Parameters) -> None:
        self.parameters, features = parameters, parameters.features
        self.variables = {parameters.target: Variable(parameters.target, parameters.classes, is_input=False)}
        for name, feature in features.items():
            states = feature.states if isinstance(feature, Categories) else ()
            is_text = isinstance(feature, Words)
            self.variables[name] = Variable(name, states, is_text=is_text, is_readable=not is_text)
        self.log_prior = np.log(parameters.prior)[:, None]

        self.size = len(parameters.classes)
        categories = {name: each for name, each in features.items() if isinstance(each, Categories)}
        spans = Layout(self.variables.values()).spans
        self.cpts = {name: (spans[name], each.probabilities) for name, each in categories.items()}
        self._starts = np.array([spans[name].start - self.size for name in categories], np.intp)
        self._stacked = np.vstack(
            [np.empty((0, self.size)), *(each.probabilities.T for each in categories.values())]
        )

        normal = {
            name: each for name, each in features.items() if isinstance(each, Gaussian) and each.sds.all()
        }
        self._normals = Normals(normal) if normal else None

        # A last column of zeros stands for a missing number, or for a word that was never seen.
        self._logs = {
            name: np.pad(np.log(each.probabilities), [(0, 0), (0, 1)])
            for name, each in features.items()
            if isinstance(each, Bins | Words)
        }
        self._cuts = {name: each.edges[1:-1] for name, each in features.items() if isinstance(each, Bins)}
        self._places = {
            name: {word: place for place, word in enumerate(each.vocabulary)}
            for name, each in features.items()
            if isinstance(each, Words)
        }

    @property
    def rules_nothing_out(self) -> bool:
        prior, features = self.parameters.prior, self.parameters.features.values()
        return prior.min() > 1e-200 and all(
            not isinstance(each, Gaussian) and each.probabilities.min(initial=1) > 1e-200 for each in features
        )

    def prior(self, cases: int) -> NaiveBelief:
        return NaiveBelief(self, cases, None, ())

    def channels_from(self, target: str) -> Channels | None:
        """Returns P(feature | class) for all features, which no other evidence changes."""
        return self._channels if target == self.parameters.target else None

    @cached_property
    def _channels(self) -> Channels:
        matrices: dict[str, Array | None] = {}
        for name, each in self.parameters.features.items():
            if isinstance(each, Gaussian):
                matrices[name] = channel_of_number(Normal(each.means, each.sds), self.size)
            else:
                matrices[name] = None if isinstance(each, Words) else each.probabilities.T
        return Channels(matrices)

    def add_states(self, scores: Array, likelihoods: Array) -> None:
        scores += np.log(likelihoods[: self.size])
        if scores.shape[1] == 1 and self.cpts:
            chances = np.add.reduceat(self._stacked * likelihoods[self.size :], self._starts)
            scores += np.log(chances).sum(0)[:, None]
            return
        matrices = list(self.cpts.values())
        # A logarithm costs many products, so several features share one unless their product is out of range.
        for start in range(0, len(matrices), _FACTORS):
            some = matrices[start : start + _FACTORS]
            product = np.ones_like(scores)
            for span, cpt in some:
                product *= cpt @ likelihoods[span]
            if 1e-150 < product.min(initial=1) <= product.max(initial=1) < 1e150:
                scores += np.log(product, out=product)
                continue
            for span, cpt in some:
                scores += np.log(cpt @ likelihoods[span])

    def add_numbers(self, scores: Array, evidence: Evidence) -> None:
        numbers = evidence.numbers
        for name, cuts in self._cuts.items():
            if name in numbers:
                bins = np.where(np.isnan(numbers[name]), -1, cuts.searchsorted(numbers[name], "right"))
                scores += _tempered(self._logs[name][:, bins], evidence.strengths.get(name))
        if self._normals:
            self._normals.add(scores, evidence)

    def add_texts(
        self, scores: Array, name: str, texts: Sequence[str | None], strength: Array | None
    ) -> None:
        # Each text has a word at least, since `reduceat` cannot sum nothing.
        split = [(text and words_in(text)) or [""] for text in until_deadline(texts)]
        places = np.fromiter(map(self._places[name].get, chain.from_iterable(split), repeat(-1)), np.intp)
        starts = np.cumsum([0, *map(len, split[:-1])])
        scores += _tempered(
            np.array([np.add.reduceat(row[places], starts) for row in self._logs[name]]), strength
        )


def _tempered(logs: Array, strength: Array | None) -> Array:
    return logs if strength is None else np.where(strength > 0, logs * strength, 0.0)


class NaiveBelief:
    __slots__ = ("_cases", "_inferred", "_likelihoods", "_model", "_observed")

    def __init__(
        self, model: NaiveBayes, cases: int, likelihoods: Array | None, observed: tuple[Evidence, ...]
    ) -> None:
        self._model, self._cases, self._likelihoods, self._observed = model, cases, likelihoods, observed
        self._inferred: tuple[Array, Array] | None = None

    def observe(self, evidence: Evidence) -> NaiveBelief:
        old, new = self._likelihoods, evidence.likelihoods
        likelihoods = new if old is None else old if new is None else old * new
        observed = (*self._observed, evidence) if evidence.numbers or evidence.texts else self._observed
        return NaiveBelief(self._model, self._cases, likelihoods, observed)

    @property
    def log_evidence(self) -> Array:
        return (self._inferred or self._infer())[1]

    def marginal(self, name: str, at: At | None = None) -> Distribution:
        posterior, parameters = (self._inferred or self._infer())[0], self._model.parameters
        if name == parameters.target:
            return Categorical(posterior)
        feature = parameters.features[name]
        if isinstance(feature, Categories):
            return Categorical(self._states(name, posterior))
        if isinstance(feature, Words):
            raise KeyError(f"{name} is a text, and has no marginal")
        known = self._known(name)
        if isinstance(feature, Bins):
            return Histogram(feature.edges, feature.probabilities.T @ posterior, known)
        is_open = np.isnan(known)
        means, sds = np.where(is_open, feature.means[:, None], known), feature.sds[:, None] * is_open
        return Mixture(posterior, Normal(means, sds))

    def marginals(self) -> Array:
        posterior = (self._inferred or self._infer())[0]
        return np.concatenate([posterior, *(self._states(name, posterior) for name in self._model.cpts)])

    @np.errstate(all="ignore")
    def _infer(self) -> tuple[Array, Array]:
        model = self._model
        scores = model.log_prior.repeat(self._cases, 1)
        if self._likelihoods is not None:
            model.add_states(scores, self._likelihoods)
        for evidence in self._observed:
            if evidence.numbers:
                model.add_numbers(scores, evidence)
            for name, texts in evidence.texts.items():
                model.add_texts(scores, name, texts, evidence.strengths.get(name))
        top = scores.max(0, initial=_LOWEST)
        scores -= top
        np.putmask(scores, scores > -NOISE, 0.0)  # Classes that tie do so exactly.
        if scores.min(initial=0) < _MIN_LOG_PROBABILITY:
            np.maximum(scores, _MIN_LOG_PROBABILITY, out=scores, where=scores > -np.inf)
        totals = np.exp(scores, out=scores).sum(0)
        scores /= np.maximum(totals, 1)
        self._inferred = scores, top + np.log(totals)
        return self._inferred

    def _states(self, name: str, posterior: Array) -> Array:
        span, cpt = self._model.cpts[name]
        if self._likelihoods is None:
            return cpt.T @ posterior
        likelihood = self._likelihoods[span]
        chances = np.maximum(cpt @ likelihood, 1e-300)
        masses = likelihood * (cpt.T @ (posterior / chances))
        shares: Array = masses / np.maximum(masses.sum(0), 1e-300)
        return shares

    def _known(self, name: str) -> Array:
        """Returns the value that was observed for certain in each case, or NaN."""
        known = np.full(self._cases, math.nan)
        for evidence in self._observed:
            if (values := evidence.numbers.get(name)) is not None:
                known = np.where((values == values) & (evidence.strengths.get(name, 1.0) >= 1), values, known)
        return known
