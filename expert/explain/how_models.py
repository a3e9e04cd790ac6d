"""`how` for a model: the prior, the posterior, and how much each finding moved it."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from expert.beliefs import Belief, Evidence, events
from expert.beliefs.information import without_each
from expert.compiler.analysis.model_queries import OF_ALL_INPUTS
from expert.compiler.program import terms
from expert.compiler.program.declarations import Attribute, Decision, Link, ModelVariable
from expert.compiler.program.unparse import unparse, unparse_argument
from expert.engine.cases.answers import format_answer
from expert.engine.forward.readout import findings
from expert.engine.models.estimates import describe_impossible, estimates, is_impossible
from expert.engine.models.inference import describe_finding, observed_names
from expert.engine.models.posterior import (
    Posterior,
    absolute_step,
    event_probability,
    model_errors,
    posterior_of,
)
from expert.explain.arithmetic import abbreviate, show_chance
from expert.explain.explanation import Explanation
from expert.explain.lookup_cache import Contribution
from expert.explain.recursion import ExplainsHow
from expert.explain.scope import MOST_LISTED, Scope, and_more, note
from expert.language.lexer import quote
from expert.operators.base import Array
from expert.util.deadlines import check_deadline
from expert.util.text import show_certainty
from expert.values import SERIES, YES_NO, show_value
from expert.values.number import show_estimate, show_rounded

_FEWEST_WORDS_TRIED, _MOST_WORDS_SHOWN = 10, 5
_MOST_WORDS_READ = 20_000
"""The budget for leave-one-out on a text: the most words in all its copies together."""

_ROUNDING = 1e-9
_FAILED = "it did not fire"


class Effect(NamedTuple):
    """How much one finding moves a posterior, given all the others."""

    size: float
    text: str
    shift: float = 0.0


Effects = Callable[[Belief, int], list[Effect]]
"""Maps a belief and its number of cases to an `Effect` for each. Each case lacks one finding."""
Ranking = Callable[[list[Any], Evidence], list[tuple[Any, Effect]]]


class HowModels:
    """The part of `How` that explains models, by leaving out one finding at a time."""

    def __init__(self, how: ExplainsHow) -> None:
        self.how = how

    def explain_variable(self, subject: ModelVariable, state: int | None, scope: Scope) -> Explanation:
        """Returns the line for a variable's state, by default the likeliest, or for a number's estimate."""
        name, states = scope.instance.key_of(subject), subject.variable.states
        if is_impossible(scope.state, subject.model, scope.instance):
            cause = describe_impossible(scope.state, subject.model, scope.instance)
            return Explanation("fact", f"{name} is unknown", None, cause, key=name)
        if not states:
            return self._number(subject, name, scope)
        if state is None:
            state = states.index(estimates(scope.state, subject, scope.instance)[0].value)
        event = events.InStates(subject.variable.name, subject.at, frozenset([state]))
        line = self._event(subject, event, [], f"{name} is {unparse_argument(states[state])}", scope)
        line.key = name
        return line

    def explain_reading(self, reading: terms.ModelQuery, scope: Scope) -> Explanation:
        """Returns the line for what a rule reads from a model, such as `P(...)` or `mean(...)`."""
        in_rule = replace(scope, instance=scope.instance.ancestor(reading.model.context), bindings={})
        scope = replace(in_rule, own_slot=None)
        if is_impossible(scope.state, reading.model, scope.instance):
            if reading.subjects:
                return self.explain_variable(reading.subjects[0], None, scope)
            cause = describe_impossible(scope.state, reading.model, scope.instance)
            return Explanation("condition", f"{reading.text} is unknown", None, cause)
        if decision := reading.decision:
            line = Explanation("condition", f"the expected utilities for {decision.attribute.name}")
            reasons = partial(self._utilities, decision)
            return self.how.sections.condition((decision, scope.instance), line, scope, reasons)
        if reading.function in OF_ALL_INPUTS:
            return self._of_all_inputs(reading, scope)
        subject = reading.subjects[0]
        if not reading.event:
            return self.explain_variable(subject, None, scope)
        limits = [in_rule.value_range(each)[0] for each in reading.limits]
        if None in limits:
            return Explanation(
                "condition", f"{reading.text} is unknown", None, "so is what it is compared with"
            )
        arrays = [np.array([each], float) for each in limits]
        line = self._event(subject, reading.event, arrays, reading.text.partition("(")[2][:-1], scope)
        line.children += [
            each for limit in reading.limits for each in self.how.explain_expression(limit, in_rule)
        ]
        return line

    def _utilities(self, decision: Decision, scope: Scope) -> list[Explanation]:
        model, choice = decision.model, decision.choice
        posterior = posterior_of(scope.state, model, scope.instance)
        about = "" if posterior.is_exact else "about "
        with model_errors(model):
            utilities, chances = (
                posterior.utilities(decision),
                choice.outcome_probabilities(posterior.belief, 1)[:, 0],
            )
        lines = []
        for action, utility in list(utilities.items())[:MOST_LISTED]:
            own = zip(chances, choice.utilities[:, decision.actions.index(action)].tolist(), strict=True)
            sum_ = abbreviate([f"{show_chance(p)} × {show_value(each)}" for p, each in own if p], " + ")
            detail = f"{sum_} = {about}{show_rounded(utility)}"
            lines.append(Explanation("condition", unparse_argument(action), None, detail))
        lines += and_more(decision.actions, "actions")
        return lines + [self.explain_variable(each, None, scope) for each in decision.subjects]

    def _of_all_inputs(self, reading: terms.ModelQuery, scope: Scope) -> Explanation:
        posterior = posterior_of(scope.state, reading.model, scope.instance)
        names = observed_names(posterior)
        links = [link for link in reading.model.links if link.variable.name in names]
        lines = [
            Explanation(
                "condition",
                describe_finding(scope.state, link, scope.instance),
                children=self._concluded(link, scope),
            )
            for link in links[:MOST_LISTED]
        ]
        lines = lines + and_more(links, "findings") or [
            note(f"model {reading.model.name} has no evidence yet")
        ]
        lines += self._silent_inputs(posterior, scope)
        return Explanation("condition", f"{reading.text} = {scope.format_value(reading)}", children=lines)

    def _event(
        self, subject: ModelVariable, event: events.Event, limits: list[Array], text: str, scope: Scope
    ) -> Explanation:
        model = subject.model
        posterior = posterior_of(scope.state, model, scope.instance)

        def measure(belief: Belief, count: int) -> Array:
            return event_probability(model, belief, event, [each.repeat(count) for each in limits], count)

        with model_errors(model):
            now, prior = (
                measure(posterior.belief, 1).item(),
                posterior.prior_probability(event, limits).item(),
            )
            error = events.probability(model.implementation, posterior.belief, event, limits, 1)[1]
        about = "" if posterior.is_exact else "about "
        sampled = "" if error is None else f" ± {error.item():.2g} (sampled)"
        detail = f"probability {show_chance(now)}{sampled}, from a prior of {about}{show_chance(prior)}"
        line = Explanation("fact", text, None, detail)

        def effects(belief: Belief, count: int) -> list[Effect]:
            return [
                _effect(_log_odds(now) - _log_odds(p), about + show_chance(p))
                for p in measure(belief, count).tolist()
            ]

        reasons = partial(self._findings, posterior, effects)
        return self.how.sections.expand(("model", event, text, scope.instance), line, scope, reasons)

    def _number(self, subject: ModelVariable, name: str, scope: Scope) -> Explanation:
        model, (now,) = subject.model, estimates(scope.state, subject, scope.instance)
        posterior = posterior_of(scope.state, model, scope.instance)
        at = absolute_step(subject.at, posterior.lengths.item(0)) if subject.variable.over_time else None

        def effects(belief: Belief, _: int) -> list[Effect]:
            found: Any = belief.marginal(subject.variable.name, subject.at)
            return [
                _effect((now.mean - mean) / (sd or 1), show_estimate(mean, sd), (now.sd - sd) / (sd or 1))
                for mean, sd in zip(found.mean.tolist(), found.sd.tolist(), strict=True)
            ]

        with model_errors(model):
            prior = model.implementation.prior(1).marginal(subject.variable.name, at)
        detail = f"from a prior of {show_estimate(prior.mean.item(), prior.sd.item())}"  # type: ignore[union-attr]
        line = Explanation("fact", f"{name} is {show_estimate(*now)}", None, detail, key=name)
        reasons = partial(self._findings, posterior, effects)
        return self.how.sections.expand(("model", subject, scope.instance), line, scope, reasons)

    def _findings(self, posterior: Posterior, effects: Effects, scope: Scope) -> list[Explanation]:
        """Returns a line for each finding. The one whose absence would matter most comes first."""
        model, names = posterior.model, observed_names(posterior)
        if not names:
            return [note(f"model {model.name} has no evidence yet"), *self._silent_inputs(posterior, scope)]

        def ranked(findings: list[Any], without: Evidence) -> list[tuple[Any, Effect]]:
            with model_errors(model):
                found = effects(model.implementation.prior(without.cases).observe(without), without.cases)
            return sorted(zip(findings, found, strict=True), key=lambda pair: -pair[1].size)

        links = [link for link in model.links if link.variable.name in names]
        lines = []
        for link, effect in ranked(links, without_each(posterior.evidence, names))[:MOST_LISTED]:
            text = describe_finding(scope.state, link, scope.instance)
            line = Explanation("condition", text, None, effect.text, self._concluded(link, scope))
            lines.append(line)
            if link.variable.is_text:
                line.children += _influential_words(posterior.evidence, link.variable.name, ranked)
        return lines + and_more(links, "findings") + self._silent_inputs(posterior, scope)

    def _silent_inputs(self, posterior: Posterior, scope: Scope) -> list[Explanation]:
        """Returns a line for each input that has an answer or rules, and yet gave the model no evidence."""
        names = observed_names(posterior)
        silent = [
            attribute
            for attribute in (
                link.attribute for link in posterior.model.links if link.variable.name not in names
            )
            if attribute.concluded or scope.at(attribute).instance.answers.get(attribute) is not None
        ]
        lines = [self._silent_input(attribute, scope.at(attribute)) for attribute in silent[:MOST_LISTED]]
        return lines + and_more(silent, "inputs that gave no evidence")

    def _silent_input(self, attribute: Attribute, scope: Scope) -> Explanation:
        line = Explanation("condition", f"{scope.instance.key(attribute)} gave no evidence")
        if attribute.type is SERIES:
            line.detail = "it has no observation"
        elif (answer := scope.instance.answers.get(attribute)) is not None:
            line.detail = f"the answer {format_answer(attribute, answer)} is too uncertain"
        else:
            line.detail = "its rules leave it unknown"
            contributions = scope.cache.contributions(attribute.slots[None], scope.instance).values()
            idle = {
                contribution.conclusion.rule: contribution for own in contributions for contribution in own
            }
            line.children = [self._unfired_rule(each, scope) for each in list(idle.values())[:MOST_LISTED]]
            line.children += and_more(list(idle), "rules")
            if any(each.detail == _FAILED for each in line.children):
                line.children.append(
                    note("a rule that fails tells the model nothing: add an `else` or a default")
                )
        return line

    def _unfired_rule(self, contribution: Contribution, scope: Scope) -> Explanation:
        conclusion = contribution.conclusion
        rule, scope = conclusion.rule, scope.for_rule(conclusion).deeper()
        if contribution.size:
            return scope.rule_line(rule, f"it fired, giving {show_certainty(contribution.size)}", [])
        if conclusion.by_binding:
            return scope.rule_line(rule, _FAILED, [])
        if scope.holds(rule.premise, -1):
            return scope.rule_line(rule, _FAILED, self.how.explain_premise(rule.premise, -1, scope))
        if scope.holds(rule.premise):
            return scope.rule_line(rule, "it gave no value", [])
        return scope.rule_line(rule, f"it is not known whether {unparse(rule.premise)}", [])

    def _concluded(self, link: Link, scope: Scope) -> list[Explanation]:
        """Explains a model's input, if rules concluded it."""
        attribute = link.attribute
        if scope.instance.ancestor(attribute.context).answers.get(attribute) is not None:
            return []
        found = findings(scope.state, attribute, scope.instance)
        facts = [
            self.how.explain_value(attribute, attribute.type is YES_NO or value, scope)
            for value, _ in found[:MOST_LISTED]
        ]
        # A lone fact would only repeat the finding.
        return (facts[0].children or facts) if len(facts) == 1 else facts


def _influential_words(evidence: Evidence, name: str, ranked: Ranking) -> list[Explanation]:
    """Returns lines for the words of a text whose absence would move the posterior most.

    Each word is left out in turn. In a long text, only the words with the most effect alone are tried.
    """

    def saying(texts: list[str]) -> Evidence:
        copies = without_each(evidence, [""] * len(texts))
        copies.texts = {**copies.texts, name: texts}
        return copies

    if not (pieces := (evidence.texts[name][0] or "").split()):
        return []
    counts, most = Counter(pieces), max(_MOST_WORDS_READ // len(pieces), _FEWEST_WORDS_TRIED)
    words = list(counts)
    if len(words) > most:
        alone = dict(ranked(["", *words], saying(["", *(f"{word} " * counts[word] for word in words)])))
        words = sorted(words, key=lambda word: -abs(alone[word].shift - alone[""].shift))[:most]
    found = ranked(words, saying([" ".join(each for each in pieces if each != word) for word in words]))
    return [
        Explanation("condition", f"the word {quote(word)}", None, own.text)
        for word, own in found[:_MOST_WORDS_SHOWN]
        if own.size
    ]


def _effect(shift: float, without: str, widening: float = 0.0) -> Effect:
    check_deadline()
    if abs(shift) > _ROUNDING:
        verb = "raises" if shift > 0 else "lowers"
    elif abs(widening) > _ROUNDING:
        verb = "widens" if widening > 0 else "narrows"
    else:
        return Effect(0.0, "makes no difference, given the rest")
    return Effect(math.hypot(shift, widening), f"{verb} it; without this it would be {without}", shift)


def _log_odds(p: float) -> float:
    return math.log(max(p, 1e-300)) - math.log(max(1 - p, 1e-300))
