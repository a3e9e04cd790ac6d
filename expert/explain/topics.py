"""Chooses the facts that a call to `how` or `why_not` is about."""

from collections.abc import Iterable

from expert.compiler.program import Attribute
from expert.compiler.wording import word_fact
from expert.engine.assessment import Assessment
from expert.engine.case import Instance
from expert.engine.readout import best_of, findings
from expert.explain.ledger import Ledger
from expert.explain.scope import Scope, note
from expert.explain.why_not import WhyNot
from expert.explanation import Explanation
from expert.operators.codec import Value


class Topics:
    """Makes one explanation."""

    def __init__(self, assessment: Assessment) -> None:
        self._assessment = assessment
        self._state = assessment.state
        self._ledger = Ledger(assessment.state)
        self._why_not = WhyNot(assessment.pending)
        self._how = self._why_not.how

    def everything(self, goals: Iterable[Attribute]) -> Explanation:
        assessment = self._assessment
        sections = [
            line
            for goal in goals
            for instance in assessment.case.below(goal.context)
            for line in self._believed(goal, instance)
        ]
        for advice, instance, strength in assessment.machine.advice.positives(self._state):
            sections.append(self._how.advice(advice, strength, Scope(self._ledger, instance)))
        return self._how.sections.finish(sections or [note("nothing has been concluded")])

    def how(self, attribute: Attribute, instance: Instance, value: Value | None) -> Explanation:
        """Where there is no evidence to show, it says why there is none."""
        scope = Scope(self._ledger, instance)
        if value is None:
            sections = self._believed(attribute, instance) or [self._why_not.fact(attribute, None, 1, scope)]
        elif scope.certainty_of(attribute, value):
            sections = [self._how.fact(attribute, _stored(value)[0], scope)]
        else:
            sections = [self._why_not.fact(attribute, *_stored(value), scope)]
        return self._how.sections.finish(sections)

    def why_not(self, attribute: Attribute, instance: Instance, value: Value | None) -> Explanation:
        scope, level = Scope(self._ledger, instance), self._state.plan.program.level
        values: list[Value] = [value] if value is not None else [True] if attribute.type == "yes/no" else []
        if not values and attribute.concluded:
            values += [
                each for each in attribute.values.values() if scope.certainty_of(attribute, each) <= level
            ]
        if not values and (
            best := best_of(self._state, attribute, findings(self._state, attribute, instance))
        ):
            values = [best.value]
        sections = []
        for each in values:
            stored, sign = _stored(each)
            if scope.certainty_of(attribute, each) > level:
                sections.append(note(f"{word_fact(attribute, each, key=instance.key(attribute))} does hold"))
                sections.append(self._how.fact(attribute, stored, scope))
            else:
                sections.append(self._why_not.fact(attribute, stored, sign, scope))
        return self._how.sections.finish(sections or [self._why_not.fact(attribute, None, 1, scope)])

    def _believed(self, attribute: Attribute, instance: Instance) -> list[Explanation]:
        scope = Scope(self._ledger, instance)
        return [
            self._how.fact(attribute, _stored(value)[0], scope)
            for value, _ in findings(self._state, attribute, instance)
        ]


def _stored(value: Value) -> tuple[Value, int]:
    """The value and sign under which it is stored, since "no" is "yes" at -1."""
    return (True, -1) if value is False else (value, 1)
