"""What one model believes of the cases or instances in an evaluated state."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar, cast

import numpy as np

from expert.beliefs import At, Belief, Categorical, Distribution, Evidence, events
from expert.beliefs.decisions import InformationValue
from expert.beliefs.distributions import quantile
from expert.beliefs.interface import HasExplanation, step_number
from expert.compiler.program import terms
from expert.compiler.program.declarations import Decision, Goal, Link, Model, ModelVariable
from expert.engine.cases.instances import Instance
from expert.engine.cases.series import RaggedSeries
from expert.engine.forward.state import State
from expert.engine.models.evidence import EvidenceReader, lengths_in
from expert.errors import RuleError, describe_failure
from expert.operators.base import Array
from expert.operators.certainty import NEARLY_CERTAIN, TOLERANCE
from expert.util.caching import cached_property
from expert.util.deadlines import check_deadline

T = TypeVar("T")


class model_errors:
    """A model that fails, a plug-in above all, is like a host's function that does."""

    __slots__ = ("_model",)

    def __init__(self, model: Model) -> None:
        self._model = model

    def __enter__(self) -> None:
        check_deadline()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, Exception) and not isinstance(error, RuleError):
            raise RuleError(f"model {self._model.name} failed: {describe_failure(error)}") from error


class Posterior:
    """For some neighbouring columns of the model's context."""

    def __init__(self, cache: ModelCache, state: State, columns: slice) -> None:
        self.evidence_reader = evidence_reader = cache.evidence_reader
        self.model = evidence_reader.model
        self.columns = columns
        self.count = columns.stop - columns.start
        self.static = static = evidence_reader.evidence(state, columns, self.count)
        self._ragged = cache.ragged
        self._cache: dict[object, Any] = {}
        self.belief: Belief
        evidence_reader.require_same_times(state, columns)
        if evidence_reader.series and self.count == 1:
            self._series = evidence_reader.series_of(state.instances[self.model.context.index][columns.start])
            belief = evidence_reader.streamed_belief(self._series)
            has_more = static.likelihoods is not None or static.numbers or static.texts
            self.belief = belief.observe(static) if has_more else belief
        else:
            self.belief = self.model.implementation.prior(self.count).observe(self.evidence)

    def _steps(self) -> list[RaggedSeries]:
        if self.count == 1:
            return [RaggedSeries.of([each]) for each in self._series]
        return [each.cut(self.columns) for each in self._ragged]

    @cached_property
    def evidence(self) -> Evidence:
        if not self.evidence_reader.series:
            return self.static
        return self.evidence_reader.with_series(replace(self.static), self._steps())

    def cached(self, key: object, work: Callable[[], T]) -> T:
        """The bounds, the questions and the instances that share this posterior all want the same things."""
        if key not in self._cache:
            self._cache[key] = work()
        return self._cache[key]  # type: ignore[no-any-return]

    @property
    def is_exact(self) -> bool:
        return getattr(self.belief, "is_exact", True)

    @property
    def is_surely_possible(self) -> bool:
        return getattr(self.belief, "is_surely_possible", False)

    @property
    def lacking(self) -> Sequence[str]:
        """For one column, the variables that the model needs and has not been given."""
        return getattr(self.belief, "lacking", ())

    @property
    def lengths(self) -> np.ndarray:
        return lengths_in(self._steps()) if self.evidence_reader.series else np.zeros(self.count, np.intp)

    def remark_on(self, cases: slice) -> str:
        """For a belief that is not exact. The cases count from its first column."""
        belief: Any = self.belief
        usual = getattr(belief, "remark", "gives estimates, not exact probabilities")
        return f"model {self.model.name} {belief.remark_on(cases) if hasattr(belief, 'remark_on') else usual}"

    def marginal(self, subject: ModelVariable) -> Distribution:
        return self.belief.marginal(subject.variable.name, subject.at)

    @cached_property
    def marginals(self) -> Array:
        """Of every state in the layout."""
        belief: Any = self.belief
        if hasattr(belief, "marginals"):
            return belief.marginals()  # type: ignore[no-any-return]
        found = np.zeros((self.evidence_reader.layout.height, self.count))
        for name, span in self.evidence_reader.layout.spans.items():
            if self.model.implementation.variables[name].is_readable:
                found[span] = belief.marginal(name).probabilities
        return found

    def read(self, reading: terms.ModelQuery, limits: Sequence[Array]) -> Array:
        """A state or an action is given as its place."""
        if decision := reading.decision:
            expected = self.expected_utilities(decision)
            if reading.like:
                return decision.choice.best_action(expected).astype(float)
            return np.asarray(
                expected.max(0) if reading.parameter is None else expected[int(reading.parameter)]
            )
        if reading.function == "log_likelihood":
            return self.belief.log_evidence
        if reading.function == "explanation":
            states, _ = cast(HasExplanation, self.belief).explanation()
            return states[reading.subjects[0].variable.name].astype(float)
        if not reading.event:
            return summary(self.marginal(reading.subjects[0]), reading.function, reading.parameter)
        found = event_probability(self.model, self.belief, reading.event, limits, self.count)
        if reading.function == "support":
            found = support(found, self.prior_probability(reading.event, limits))
        return np.where(np.isnan(limits).any(0), unknown_value(reading), found) if limits else found

    def expected_utilities(self, decision: Decision) -> Array:
        """The utility of each action, as `[action, column]`."""
        return self.cached(decision, lambda: decision.choice.expected_utilities(self.belief, self.count))

    def utilities(self, decision: Decision) -> dict[str, float]:
        """For one column, with the best action first."""
        expected = self.expected_utilities(decision)
        best = decision.actions[decision.choice.best_action(expected)[0]]
        found = zip(decision.actions, (float(f"{each:.12g}") for each in expected[:, 0]), strict=True)
        return dict(sorted(found, key=lambda pair: (pair[0] != best, -pair[1])))

    def information_values(self, decision: Decision, links: Sequence[Link]) -> dict[Link, InformationValue]:
        """For one column, with the greatest first."""

        def ranked() -> dict[Link, InformationValue]:
            names = [link.variable.name for link in links]
            found = decision.choice.information_values(self.evidence, names, set.union(*self.observed))
            return dict(sorted(zip(links, found.values(), strict=True), key=lambda pair: -pair[1].value))

        return self.cached(("worths", decision, *links), ranked)

    @cached_property
    def observed(self) -> tuple[set[str], set[str]]:
        """The variables whose value is known, and those with other evidence. It is for one column."""
        static, hard, soft = self.static, set[str](), set[str]()
        likelihoods = [] if static.likelihoods is None else static.likelihoods[:, 0].tolist()
        for name, span in static.layout.spans.items() if likelihoods else ():
            if min(own := likelihoods[span]) < max(own) or not own[0]:
                (hard if own.count(0.0) == len(own) - 1 else soft).add(name)
        for name, (value,) in (*static.numbers.items(), *static.texts.items()):
            if value is not None and value == value:
                (soft if static.strengths.get(name, [1])[0] < 1 else hard).add(name)
        series = (
            zip(self.evidence_reader.series, self._series, strict=True) if self.evidence_reader.series else ()
        )
        return hard, soft | {link.variable.name for link, given in series if given and given.is_observed}

    def _prior(self, count: int) -> Belief:
        """It has observed nothing, so that an event's own findings are never taken for interventions."""
        return self.model.implementation.prior(count).observe(Evidence(count, self.evidence_reader.layout))

    def prior_probability(self, event: events.Event, limits: Sequence[Array]) -> Array:
        """With no evidence. Over time, that is at the same steps."""
        model, found, lengths = self.model, np.empty(self.count), self.lengths
        if not limits and not self.evidence_reader.series:
            if event not in model.priors:
                model.priors[event] = event_probability(model, self._prior(1), event, [], 1).item()
            return np.full(self.count, model.priors[event])
        for length in set(lengths.tolist()):
            count = int(np.count_nonzero(alike := lengths == length))
            own = [each[alike] for each in limits]
            found[alike] = event_probability(
                model, self._prior(count), _at_absolute_steps(event, model, length), own, count
            )
        return found


def unknown_value(reading: terms.ModelQuery) -> float:
    """What it gives where it cannot be worked out. `support` is a certainty."""
    return 0.0 if reading.function == "support" else np.nan


def event_probability(
    model: Model, belief: Belief, event: events.Event, limits: Sequence[Array], count: int
) -> Array:
    """Only what cannot be otherwise has a probability of 1, so rounding never makes a rule certain."""
    found = events.probability(model.implementation, belief, event, limits, count)[0]
    is_exact = getattr(belief, "is_exact", True)
    if np.count_nonzero(found == 1):
        otherwise = events.probability(model.implementation, belief, events.Not(event), limits, count)[0]
        found = np.where((otherwise > 0) | (not is_exact), np.minimum(found, NEARLY_CERTAIN), found)
    return found if is_exact else np.maximum(found, TOLERANCE)


@np.errstate(all="ignore")
def support(found: Array, prior: Array) -> Array:
    """MYCIN's belief minus its disbelief."""
    moved = np.where(found > prior, (found - prior) / (1 - prior), (found - prior) / prior)
    is_sure = (found == 0) | (found == 1)
    moved = np.where(is_sure, moved, moved.clip(-NEARLY_CERTAIN, NEARLY_CERTAIN))
    return np.where(np.abs(moved) > TOLERANCE, moved, 0.0)


def summary(distribution: Distribution, reader: str, share: float | None = None) -> Array:
    if isinstance(distribution, Categorical):
        chances = np.round(distribution.probabilities, 12)
        # Ties go to the first state. `argmax` is slow along a short axis.
        ranks = (chances == chances.max(0)) * np.arange(len(chances), 0.0, -1)[:, None]
        return len(chances) - ranks.max(0, initial=1)  # type: ignore[no-any-return]
    if share:
        return quantile(distribution, share)
    figure: Array = getattr(distribution, "mean" if reader == "best" else reader)
    return figure


def absolute_step(at: At | None, length: int) -> At:
    """The same step counted from the first."""
    return At(step_number(at, length))


def _at_absolute_steps(event: events.Event, model: Model, length: int) -> events.Event:
    if isinstance(event, events.InStates | events.Compared):
        is_timed = model.implementation.variables[event.name].over_time
        return replace(event, at=absolute_step(event.at, length)) if is_timed else event
    if isinstance(event, events.Not):
        return events.Not(_at_absolute_steps(event.part, model, length))
    return type(event)(tuple(_at_absolute_steps(each, model, length) for each in event.parts))


@dataclass(slots=True)
class ModelCache:
    """All that one evaluation has worked out with a model."""

    evidence_reader: EvidenceReader
    goals: Sequence[Goal]
    ragged: list[RaggedSeries]
    """The series of each column, if there are several columns."""
    parts: dict[int, Posterior] = field(default_factory=dict)
    """By their first columns. They cover those of the model's context, apart from any in which it failed."""
    alone: dict[object, Posterior] = field(default_factory=dict)
    """For single instances, by their evidence."""
    information_values: dict[tuple[Link, Instance], InformationValue] = field(default_factory=dict)


def posteriors(state: State, model: Model) -> list[Posterior]:
    """In the order of their columns."""
    parts = state.eval_context.beliefs[model].parts
    return [parts[start] for start in sorted(parts)]


def posterior_of(state: State, model: Model, instance: Instance) -> Posterior:
    """For one instance alone. Those with the same evidence share it."""
    cache, instance = state.eval_context.beliefs[model], instance.ancestor(model.context)
    if (part := cache.parts.get(instance.column)) and part.count == 1:
        return part
    if (key := cache.evidence_reader.fingerprint(state, instance)) not in cache.alone:
        with model_errors(model):
            cache.alone[key] = Posterior(cache, state, slice(instance.column, instance.column + 1))
    return cache.alone[key]
