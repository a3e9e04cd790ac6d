"""Expected utility, and the expected value of information (Howard, 1966), under any model."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from expert.beliefs import events
from expert.beliefs.channels import shared_edges
from expert.beliefs.distributions import Array, Categorical, Distribution, Mixture
from expert.beliefs.information import answer_marginal, without
from expert.beliefs.interface import Belief, Evidence, Model
from expert.beliefs.rounding import NOISE, snapped

_ROUNDING = 1e-12
"""Utilities tie if they differ by less than this share of the greatest."""
_RANGES_IN_A_DEVIATION = 20


class InformationValue(NamedTuple):
    """How much the expected utility is expected to rise if the choice waits for an answer."""

    value: float
    is_bound: bool = False
    """Whether `value` is only an upper bound: the value of perfect information."""


@dataclass(frozen=True, eq=False)
class DecisionProblem:
    """A choice among actions, whose utilities depend on which of some events comes about."""

    model: Model
    outcomes: Sequence[events.Event]
    """Mutually exclusive events that cover every possibility."""
    limits: Sequence[float]
    utilities: Array
    """`[outcome, action]`."""

    def outcome_probabilities(self, belief: Belief, cases: int) -> Array:
        """Returns each outcome's probability, as `[outcome, case]`."""
        limits = [np.full(cases, each) for each in self.limits]
        return np.array(
            [events.probability(self.model, belief, each, limits, cases)[0] for each in self.outcomes]
        )

    def expected_utilities(self, belief: Belief, cases: int) -> Array:
        """Returns each action's expected utility, as `[action, case]`."""
        chances = self.outcome_probabilities(belief, cases)
        found = snapped(self.utilities.T @ chances, NOISE * (np.abs(self.utilities.T) @ chances), 6)
        return np.where(np.abs(found) > self._tolerance, found, 0.0)

    def standard_errors(self, belief: Belief) -> Array | None:
        """Returns the standard error of each action's utility in one case, if the belief is sampled."""
        if (samples := getattr(belief, "effective_samples", None)) is None:
            return None
        chances = self.outcome_probabilities(belief, 1)[:, 0]
        spread = chances @ (self.utilities - chances @ self.utilities) ** 2
        # An outcome that was never sampled adds no variance, so allow for one sample of it.
        return np.sqrt(spread / samples[0] + (np.ptp(self.utilities, axis=0) / samples[0]) ** 2)  # type: ignore[no-any-return]

    def best_action(self, expected: Array) -> NDArray[np.intp]:
        """Returns the index of each case's best action. Of actions that tie, it is the first."""
        return (expected >= expected.max(0) - self._tolerance).argmax(0)  # type: ignore[no-any-return]

    def is_settled(self, belief: Belief) -> bool:
        """Whether the best action for one case is the best in every outcome that is still possible."""
        chances = self.outcome_probabilities(belief, 1)
        possible = self.utilities[chances[:, 0] > 0]
        return bool((possible[:, self.best_action(self.utilities.T @ chances)[0]] == possible.max(1)).all())

    def information_values(
        self, evidence: Evidence, candidates: Sequence[str], held: Collection[str]
    ) -> dict[str, InformationValue]:
        """Returns the value of each candidate's answer in one case.

        `held` are the variables whose evidence, such as a default, an answer would replace.
        """
        model, belief = self.model, self.model.prior(1).observe(evidence)
        chosen, found = self.best_action(self.expected_utilities(belief, 1))[0], {}
        answers: dict[str, tuple[Array, Array]] = {}
        for name in candidates:
            rest = model.prior(1).observe(without(evidence, [[name]])) if name in held else belief
            if (marginal := answer_marginal(model, rest, name)) is not None:
                answers[name] = _possible_answers(marginal)
            else:
                regrets = self.utilities.max(1) - self.utilities[:, chosen]
                found[name] = InformationValue(
                    float(regrets @ self.outcome_probabilities(rest, 1)[:, 0]), is_bound=True
                )
        if answers:
            block = _with_each_answer(evidence, {name: values for name, (values, _) in answers.items()})
            expected = self.expected_utilities(model.prior(block.cases).observe(block), block.cases)
            gains = expected.max(0) - expected[chosen]
            for name, (_, weights) in answers.items():
                value, gains = float(gains[: len(weights)] @ weights), gains[len(weights) :]
                found[name] = InformationValue(float(f"{value:.12g}") if value > self._tolerance else 0.0)
        return {name: found[name] for name in candidates}

    @property
    def _tolerance(self) -> float:
        return float(_ROUNDING * np.abs(self.utilities).max())


def _possible_answers(found: Distribution) -> tuple[Array, Array]:
    """Returns the possible answers, as indices of states or as numbers, and their probabilities."""
    if isinstance(found, Categorical):
        weights = found.probabilities[:, 0]
        values = np.arange(len(weights), dtype=float)
    else:
        parts = found.parts if isinstance(found, Mixture) else found
        edges = getattr(found, "edges", None)
        if edges is None:
            edges = shared_edges(
                parts.mean[..., :1].ravel(), parts.sd[..., :1].ravel(), _RANGES_IN_A_DEVIATION
            )
        edges = edges.repeat(2) if len(edges) == 1 else edges
        values, weights = (edges[:-1] + edges[1:]) / 2, np.diff([0, *found.below(edges[1:-1], True), 1])
    return values[weights > 0], weights[weights > 0]


def _with_each_answer(evidence: Evidence, answers: dict[str, Array]) -> Evidence:
    """Returns evidence with a copy of the one case for each possible answer, with that answer observed."""
    block = without(evidence, [[name] for name, values in answers.items() for _ in values])
    numbers, strengths, start = dict(block.numbers), dict(block.strengths), 0
    for name, values in answers.items():
        cases = np.arange(start, start + len(values))
        start += len(values)
        if span := block.layout.spans.get(name):
            if block.likelihoods is None:
                block.likelihoods = np.ones((block.layout.height, block.cases))
            block.likelihoods[span, cases] = 0
            block.likelihoods[span.start + values.astype(np.intp), cases] = 1
        else:
            numbers.setdefault(name, np.full(block.cases, np.nan))[cases] = values
            if name in strengths:
                strengths[name][cases] = 1
    block.numbers, block.strengths = numbers, strengths
    return block
