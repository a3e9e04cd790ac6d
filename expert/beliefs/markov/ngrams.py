"""An n-gram model, with the interpolated smoothing of Witten and Bell (1991)."""

import math
from bisect import bisect
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from random import Random

import numpy as np

from expert.beliefs.distributions import Array
from expert.beliefs.markov.units import GAP, OTHER, START, Ngram, ngrams


class NgramModel:
    def __init__(
        self, counts: Mapping[Ngram, float], states: Sequence[str], order: int, smoothing: float
    ) -> None:
        """Each n-gram has `order` units of history and then one of the states, and a count above 0."""
        self.states, self.start = states, (START,) * order
        self.places = {state: place for place, state in enumerate(states)}
        followers: dict[Ngram, dict[str, float]] = {}
        for _ in range(order + 1):
            shorter: dict[Ngram, float] = {}
            for ngram, count in counts.items():
                if GAP not in ngram:
                    followers.setdefault(ngram[:-1], {})[ngram[-1]] = count
                shorter[ngram[1:]] = shorter.get(ngram[1:], 0) + count
            counts = shorter
        self._histories = {
            history: (own, smoothing * len(own), sum(own.values()) + smoothing * len(own))
            for history, own in followers.items()
        }
        """For each history: the next units' counts, the weight of the shorter history, and their sum."""
        self._unigram = np.array([self._probability((state,)) for state in states])

    def log_probability(self, history: Ngram, found: Sequence[str]) -> float:
        total = 0.0
        for ngram, count in Counter(ngrams(history, found)).items():
            if ngram[-1] != GAP:
                total += count * math.log(chance) if (chance := self._probability(ngram)) else -math.inf
        return total

    def least_probability(self) -> float:
        """Returns a lower bound on the probability of any unit after any history."""
        share = min((spare / whole for _, spare, whole in self._histories.values()), default=1.0)
        return share ** (len(self.start) + 1) / len(self.states)

    def next_probabilities(self, history: Ngram) -> Array:
        """Returns P(state | history) for each state."""
        chances = self._unigram.copy()
        for known in self._known_suffixes(history)[1:]:
            own, spare, whole = self._histories[known]
            chances *= spare / whole
            chances[[self.places[unit] for unit in own]] += np.array(list(own.values())) / whole
        return chances

    def walks(self, random: Random) -> Iterator[Iterator[str]]:
        """Yields endless random sequences of units, each from the start."""
        totals: dict[Ngram, tuple[list[str], list[float]]] = {}

        def draw(history: Ngram) -> str:
            for known in reversed(self._known_suffixes(history)):
                own, _, whole = self._histories[known]
                if known not in totals:
                    totals[known] = list(own), list(accumulate(own.values()))
                units, limits = totals[known]
                if (place := bisect(limits, random.random() * whole)) < len(units):
                    return units[place]
            return random.choice(self.states)

        def walk(history: Ngram) -> Iterator[str]:
            while True:
                if (unit := draw(history)) != OTHER:  # OTHER cannot be written, so draw again.
                    history = (*history, unit)[1:]
                    yield unit

        while True:
            yield walk(self.start)

    def _known_suffixes(self, history: Ngram) -> list[Ngram]:
        """Returns the suffixes of a history that have been seen, from the shortest."""
        endings = (history[first:] for first in range(len(history), -1, -1))
        return [each for each in endings if each in self._histories]

    def _probability(self, ngram: Ngram) -> float:
        chance, unit = 1 / len(self.states), ngram[-1]
        for first in range(len(ngram) - 1, -1, -1):
            if not (known := self._histories.get(ngram[first:-1])):
                break
            chance = (known[0].get(unit, 0) + known[1] * chance) / known[2]
        return chance
