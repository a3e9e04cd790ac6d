"""What a knowledge base makes of one case."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from expert.compiler.program import Attribute
from expert.compiler.wording import word_fact
from expert.engine.answers import Refusal, read_value, to_json
from expert.engine.assessment import Assessment
from expert.engine.backward import Wanted
from expert.engine.case import Instance, answered, require_mapping
from expert.engine.faults import describe
from expert.engine.keys import find_attribute, read_entries, read_entry, read_key, word_path
from expert.engine.readout import Finding, GoalReader, advice_by_case, best_of, certainty_of, findings
from expert.errors import AnswerError
from expert.explain.how import How
from expert.explain.scope import Scope, note
from expert.explain.what_if import what_changes
from expert.explain.why_not import WhyNot
from expert.explanation import Explanation
from expert.operators.codec import Value, plain_number
from expert.question import Question

if TYPE_CHECKING:
    from expert.knowledge_base import KnowledgeBase


class Result:
    """The conclusions for a case. A `key` may name any attribute, whether or not it is a goal."""

    def __init__(self, kb: KnowledgeBase, assessment: Assessment, goals: Sequence[Attribute] | None) -> None:
        self.kb = kb
        self._assessment = assessment
        self._state = assessment.state
        self._goals = goals
        self._conclusions: dict[str, list[Finding]] | None = None

    # Conclusions

    @property
    def conclusions(self) -> dict[str, list[Finding]]:
        """For each goal, the values with evidence and their certainties, most certain first."""
        if self._conclusions is None:
            reader = (
                GoalReader(self._state.plan, self._goals) if self._goals else self._assessment.machine.goals
            )
            self._conclusions = reader.read(self._state, self._assessment.case)
        return self._conclusions

    @cached_property
    def advice(self) -> list[str]:
        return advice_by_case(self._assessment.machine.advice, self._state).get(0, [])

    @property
    def pending(self) -> list[str]:
        """The contradictions that an unasked question could still remove."""
        return [str(describe(self._state, *found)) for found in self._assessment.pending]

    @cached_property
    def next(self) -> Question | None:
        """The question that a consultation would ask now."""
        wanted = self._assessment.wanted(self._goals)
        return Question.about(self._state, wanted) if wanted else None

    def question(self, key: str) -> Question:
        """The question for a key, whether or not it is needed or has been answered."""
        found = read_key(self.kb.program, key)
        if found.subject is None and (parent := self._assessment.case.at(found.path[:-1])):
            context, number = found.path[-1]
            return Question.about(self._state, Wanted(context, parent, number=number))
        attribute, instance = self._find(key)
        read_entry(found, None)  # Refuses what takes no answer.
        return Question.about(self._state, Wanted(attribute, instance))

    def keys(self, name: str) -> list[str]:
        """The key of an attribute in each instance that has it."""
        attribute = find_attribute(self.kb.program, name)
        return [instance.key(attribute) for instance in self._assessment.case.below(attribute.context)]

    def values(self, key: str) -> list[Finding]:
        """The values with evidence and their certainties, most certain first."""
        return findings(self._state, *self._find(key))

    def best(self, key: str) -> Value | None:
        """The most certain value that holds. In a hierarchy, the most specific that is established."""
        attribute, instance = self._find(key)
        best = best_of(self._state, attribute, findings(self._state, attribute, instance))
        return best.value if best else None

    def certainty(self, key: str, value: Any = None) -> float:
        """The certainty of a value, and 0 with no evidence. With no value: of "yes", or of the leader."""
        attribute, instance = self._find(key)
        if value is None and attribute.type != "yes/no":
            return next((finding.cf for finding in findings(self._state, attribute, instance)), 0.0)
        return certainty_of(self._state, attribute, value is None or _value(attribute, key, value), instance)

    def to_dict(self) -> dict[str, Any]:
        """The result as JSON data."""
        conclusions = {
            key: [{"value": to_json(value), "cf": cf} for value, cf in found]
            for key, found in self.conclusions.items()
        }
        data = {
            "conclusions": conclusions,
            "advice": list(self.advice),
            "next": self.next and self.next.to_dict(),
        }
        return data | {"pending": self.pending} if self._assessment.pending else data

    def __repr__(self) -> str:
        return f"<Result {self.conclusions!r}>"

    # Explanations

    def how(self, key: str | None = None, value: Any = None) -> Explanation:
        """The rules and answers behind a value, behind each value of a key, or behind the whole result."""
        why_not = WhyNot(self._assessment.pending)
        how = why_not.how
        if key is None:
            sections = [
                line for goal, instance in self._each_goal() for line in self._believed(how, goal, instance)
            ]
            for advice, instance, strength in self._assessment.machine.advice.positives(self._state):
                sections.append(how.advice(advice, strength, Scope(self._state, instance)))
            return how.sections.finish(sections or [note("nothing has been concluded")])
        attribute, instance = self._find(key)
        scope = Scope(self._state, instance)
        if value is None:
            return how.sections.finish(
                self._believed(how, attribute, instance) or [why_not.fact(attribute, None, 1, scope)]
            )
        stored, sign = _stored(_value(attribute, key, value))
        has_evidence = certainty_of(self._state, attribute, stored, instance)
        return how.sections.finish(
            [
                how.fact(attribute, stored, scope)
                if has_evidence
                else why_not.fact(attribute, stored, sign, scope)
            ]
        )

    def why_not(self, key: str, value: Any = None) -> Explanation:
        """What keeps a value from holding. With no value: "yes", or each value that does not hold."""
        attribute, instance = self._find(key)
        why_not, scope = WhyNot(self._assessment.pending), Scope(self._state, instance)
        level = self._state.plan.program.level
        values: Sequence[Value | None]
        if value is not None or attribute.type == "yes/no":
            values = [value is None or _value(attribute, key, value)]
        else:
            listed = attribute.values.values() if attribute.concluded else ()
            values = [
                each for each in listed if certainty_of(self._state, attribute, each, instance) <= level
            ]
            values = values or [self.best(key)]
        sections = []
        for each in values:
            stored, sign = (None, 1) if each is None else _stored(each)
            if stored is not None and sign * certainty_of(self._state, attribute, stored, instance) > level:
                sections += [note(f"{word_fact(attribute, each, key=instance.key(attribute))} does hold")]
                sections += [why_not.how.fact(attribute, stored, scope)]
            else:
                sections.append(why_not.fact(attribute, stored, sign, scope))
        return why_not.sections.finish(sections)

    def what_if(self, changes: Mapping[str, Any]) -> Explanation:
        """How the conclusions would differ with other answers. Concluded attributes may be set too."""
        entries = read_entries(self.kb.program, require_mapping(changes), assuming=True)
        other = Result(
            self.kb, self.kb.assess(answered(self._assessment.case.entries(), entries)), self._goals
        )
        return what_changes((self.conclusions, other.conclusions), (self.advice, other.advice), other.pending)

    def _believed(self, how: How, attribute: Attribute, instance: Instance) -> list[Explanation]:
        scope = Scope(self._state, instance)
        found = findings(self._state, attribute, instance)
        return [how.fact(attribute, _stored(finding.value)[0], scope) for finding in found]

    def _each_goal(self) -> Iterator[tuple[Attribute, Instance]]:
        case = self._assessment.case
        for goal in self._goals or self._state.plan.program.goals:
            yield from ((goal, instance) for instance in case.below(goal.context))

    def _find(self, key: str) -> tuple[Attribute, Instance]:
        found = read_key(self._state.plan.program, key)
        if not found.attribute:
            raise AnswerError(str(found), "this names an instance or a list. Name an attribute.")
        if not (instance := self._assessment.case.at(found.path)):
            raise AnswerError(str(found), f"this case has no {word_path(found.path)}.")
        return found.attribute, instance


def _value(attribute: Attribute, key: str, raw: Any) -> Value:
    try:
        value = read_value(attribute, raw)
    except Refusal as refusal:
        raise AnswerError(key, str(refusal)) from None
    return plain_number(value) if isinstance(value, float) else value


def _stored(value: Value) -> tuple[Value, int]:
    """The value and sign under which it is stored, since "no" is "yes" at -1."""
    return (True, -1) if value is False else (value, 1)
