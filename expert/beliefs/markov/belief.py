"""A Markov chain behind the belief interface."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, takewhile
from random import Random

import numpy as np

from expert.beliefs.distributions import Array, Categorical, safe_divide
from expert.beliefs.interface import At, Evidence, Variable
from expert.beliefs.markov.ngrams import NgramModel
from expert.beliefs.markov.units import END, GAP, SYMBOLS, Ngram, text_of, units_in
from expert.beliefs.temporal import SeriesInputs
from expert.util.caching import cached_property

TEXT, OBSERVATIONS, NEXT = "text", "observations", "next"
LONGEST_SAMPLE = 1000


class Markov:
    """An n-gram model as a `Model`. It takes a text or a series, and predicts the unit that comes `next`."""

    def __init__(self, ngram_model: NgramModel, units: str) -> None:
        self.ngram_model, self._units, states = ngram_model, units, tuple(ngram_model.states)
        given = (
            Variable(OBSERVATIONS, states, over_time=True, is_readable=False)
            if units == SYMBOLS
            else Variable(TEXT, is_text=True, is_readable=False)
        )
        self.variables = {given.name: given, NEXT: Variable(NEXT, states, is_input=False)}

    @property
    def rules_nothing_out(self) -> bool:
        return self.ngram_model.least_probability() > 1e-200

    def prior(self, cases: int) -> MarkovBelief:
        return MarkovBelief(self, [self.ngram_model.start] * cases, np.zeros(cases), None)

    def sample(self, count: int, seed: int) -> dict[str, np.ndarray]:
        """Draws `count` texts, or one series of `count` symbols."""
        walks = self.ngram_model.walks(Random(seed))
        if self._units == SYMBOLS:
            return {OBSERVATIONS: np.array(list(islice(next(walks), count)), object)}
        texts = (takewhile(END.__ne__, islice(walk, LONGEST_SAMPLE)) for walk in islice(walks, count))
        return {TEXT: np.array([text_of(each, self._units) for each in texts], object)}

    def read(self, evidence: Evidence) -> Iterator[tuple[int, list[str]]]:
        """Yields the index of each case that has a text or a series, with its letters, words or symbols."""
        if self._units != SYMBOLS:
            texts = enumerate(evidence.texts.get(TEXT, ()))
            yield from ((case, units_in(text, self._units)) for case, text in texts if text)
        elif steps := SeriesInputs((OBSERVATIONS,), 0, len(self.ngram_model.states) - 1).read(evidence):
            places = np.nan_to_num(steps.values[..., 0], nan=-1).astype(np.intp)
            spelt = np.array([*self.ngram_model.states, GAP], object)
            for case, length in enumerate(steps.lengths):
                yield case, spelt[places[case, :length]].tolist()


@dataclass(frozen=True, eq=False)
class MarkovBelief:
    model: Markov
    histories: list[Ngram]
    log_units: Array
    likelihoods: Array | None
    """`[state, case]`: evidence on the unit that comes next."""

    def observe(self, evidence: Evidence) -> MarkovBelief:
        """Returns the belief with this evidence too. A text goes on from the one before it."""
        histories, logs, likelihoods = list(self.histories), np.zeros(len(self.histories)), self.likelihoods
        for case, found in self.model.read(evidence):
            logs[case] = self.model.ngram_model.log_probability(histories[case], found)
            histories[case] = (*histories[case], *found)[len(found) :]
        if evidence.likelihoods is not None:
            likelihoods = evidence.likelihood(NEXT) * (1.0 if likelihoods is None else likelihoods)
        logs *= evidence.strengths.get(TEXT, 1.0)
        return MarkovBelief(self.model, histories, self.log_units + logs, likelihoods)

    @cached_property
    def log_evidence(self) -> Array:
        if self.likelihoods is None:
            return self.log_units
        totals = self._masses.sum(0)
        logs: Array = np.log(totals, np.full(len(totals), -math.inf), where=totals > 0)
        return self.log_units + logs

    def marginal(self, name: str, at: At | None = None) -> Categorical:
        if self.likelihoods is None:
            return Categorical(self._masses)
        return Categorical(safe_divide(self._masses, self._masses.sum(0)))

    @cached_property
    def _masses(self) -> Array:
        ngram_model = self.model.ngram_model
        masses, firsts = np.empty((len(self.histories), len(ngram_model.states))), dict[Ngram, int]()
        for case, history in enumerate(self.histories):
            first = firsts.setdefault(history, case)
            masses[case] = ngram_model.next_probabilities(history) if first == case else masses[first]
        return masses.T if self.likelihoods is None else masses.T * self.likelihoods
