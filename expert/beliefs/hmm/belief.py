"""A hidden Markov model behind the belief interface."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self

import numpy as np

from expert.beliefs.distributions import Array, Categorical, Distribution, Mixture, Normal
from expert.beliefs.hmm.inference import Filtered, Hmm, stationary
from expert.beliefs.interface import At, Evidence, Key, Variable, step_number
from expert.beliefs.temporal import Cases, Counts, SeriesInputs, Steps, TemporalBelief
from expert.errors import RuleError

STATE, OBSERVATIONS = "state", "observations"


class HiddenMarkov:
    def __init__(self, variables: Sequence[Variable], hmm: Hmm) -> None:
        self.variables = {variable.name: variable for variable in variables}
        self._hmm = hmm
        seen = variables[-1]
        self.rules_nothing_out = not isinstance(hmm.emission, tuple) and bool(hmm.emission.all())
        self._columns = (
            SeriesInputs((seen.name,), 0, len(seen.states) - 1) if seen.states else SeriesInputs((seen.name,))
        )

    def prior(self, cases: int) -> HmmBelief:
        return HmmBelief(self._hmm, self._columns, cases)

    def sample(self, count: int, seed: int) -> dict[str, np.ndarray]:
        """One series of so many steps."""
        drawn = self._hmm.sample(count, np.random.default_rng(seed))
        return {
            name: np.array(variable.states)[column.astype(np.intp)] if variable.states else column
            for (name, variable), column in zip(self.variables.items(), drawn, strict=False)
        }

    def stationary(self) -> Array:
        """The share of the time that is spent in each state in the long run. Raises `ModelError` if that
        depends on the start."""
        return stationary(self._hmm.transition, "transition")


class HmmBelief(TemporalBelief[Filtered, Array]):
    def __init__(self, hmm: Hmm, columns: SeriesInputs, cases: int) -> None:
        super().__init__(columns, columns.empty(cases), hmm.prior(cases))
        self._hmm = hmm
        self.is_surely_possible = True

    def observe(self, evidence: Evidence) -> Self:
        later = super().observe(evidence)
        if later is not self and self.is_surely_possible:
            later.is_surely_possible = all(map(self._hmm.always_allows, evidence.series.values()))
        return later

    def _filter(self, before: Filtered, steps: Steps) -> Filtered:
        return self._hmm.filter(before, steps)

    def _smooth(self, steps: Steps) -> tuple[Filtered, Array]:
        return self._hmm.smooth(steps)

    @property
    def log_evidence(self) -> Array:
        return self._filtered().log_evidence

    def marginal(self, name: str, at: At | None = None) -> Distribution:
        def read(length: int, cases: Cases) -> list[Array]:
            step = step_number(at, length)
            states = self._states(step, length, cases).T
            return [states] if name == STATE else [states, self._observed_at(step, length, cases)[:, 0]]

        found = self._by_length(read, at)
        return Categorical(found[0]) if name == STATE else self._observations(*found)

    def history(self, name: str) -> Distribution:
        steps, posteriors = self._smooth_all()
        states = posteriors[0].T
        return Categorical(states) if name == STATE else self._observations(states, steps.values[0, :, 0])

    def most_probable(self, name: str) -> Counts:
        """For `observations`, each gap has the likeliest symbol of the state on the likeliest path."""
        values = self._log.whole().values[0, :, 0]
        path = self._hmm.posterior_mode(values)
        if name == STATE:
            return path
        return np.where(np.isnan(values), self._symbols().argmax(1)[path], values).astype(np.intp)

    def joint(self, wanted: Sequence[Key]) -> Array:
        return self._by_length(lambda length, cases: [self._joint(wanted, length, cases)])[0]

    def _states(self, step: int, length: int, cases: Cases) -> Array:
        """`[case, state]`."""
        if step < length:
            return self._smooth_all()[1][cases, step - 1]
        return self._hmm.predict(np.maximum(self._filtered().weights[cases], 0), step - max(length, 1))

    def _symbols(self) -> Array:
        if isinstance(self._hmm.emission, tuple):
            raise RuleError(
                "the observations of this hmm are numbers, so they can only be read one step at a time, "
                "and apart from its state"
            )
        return self._hmm.emission

    def _observations(self, states: Array, seen: Array) -> Distribution:
        emission, is_gap = self._hmm.emission, np.isnan(seen)
        if isinstance(emission, tuple):
            mean, sd = emission
            weights = np.where(is_gap, states, np.arange(len(mean))[:, None] == 0)
            return Mixture(weights, Normal(np.where(is_gap, mean[:, None], seen), sd[:, None] * is_gap))
        return Categorical(
            np.where(is_gap, emission.T @ states, np.arange(emission.shape[1])[:, None] == seen)
        )

    def _joint(self, wanted: Sequence[Key], length: int, cases: Cases) -> Array:
        """In hindsight the states are still a Markov chain, so this walks along the steps that are wanted."""
        steps = [step_number(at, length) for _, at in wanted]
        order = sorted(range(len(wanted)), key=steps.__getitem__)
        here = steps[order[0]]
        partial = self._states(here, length, cases)[:, None]  # [case, the values so far, the state here]
        count, size = len(partial), partial.shape[2]
        shape: list[int] = []
        axes: dict[tuple[str, int], int] = {}
        for place in order:
            name, step = wanted[place][0], steps[place]
            if (name, step) in axes:
                continue
            if step > here:
                later = (
                    self._smooth_all()[0].values[cases, here:length] if here < length else np.empty((0, 0, 1))
                )
                partial, here = partial @ self._hmm.conditional_transition(later, step - here), step
            emitted = (
                np.eye(size)[None]
                if name == STATE
                else self._emission_at(self._observed_at(step, length, cases))
            )
            axes[name, step] = len(shape)
            shape.append(emitted.shape[1])
            partial = (partial[:, :, None] * emitted[:, None]).reshape(
                count, partial.shape[1] * shape[-1], size
            )
        # A variable that is wanted twice, as the last step may be, fills a diagonal.
        places = [axes[name, step] for (name, _), step in zip(wanted, steps, strict=True)]
        joint = np.zeros([*(shape[place] for place in places), count])
        grid = np.indices(shape, sparse=True)
        joint[tuple(grid[place] for place in places)] = partial.sum(2).T.reshape(*shape, count)
        return joint

    def _emission_at(self, seen: Array) -> Array:
        """`[case, symbol, state]`: the chance of each symbol at a step, given the state and what was seen."""
        emission = self._symbols().T
        return np.where(np.isnan(seen)[..., None], emission, (np.arange(len(emission)) == seen)[..., None])
