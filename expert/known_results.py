"""Results for cases that a decision table cannot tell from one that has been run before."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from expert.caching import cached_property
from expert.compiler.precision import Precision
from expert.compiler.program import Attribute
from expert.engine.answers import Refusal
from expert.engine.assessment import Assessment
from expert.engine.goals import advice_given, in_order
from expert.engine.readout import Finding, best_of, fill_in, new_finding, precision_of, word_held
from expert.engine.shortcuts import shortcut_from
from expert.engine.sieve import MOST_KINDS, Sieve
from expert.engine.state import State
from expert.question import Question
from expert.result import Result

if TYPE_CHECKING:
    from expert.knowledge_base import KnowledgeBase

# Making a precedent costs about as much as evaluating this many cases.
_PATIENCE, _PATIENCE_WITH_FORMULAS = 2, 16
_MOST_TRIES = 8
_MOST_OPERATIONS_KEPT = 25_000  # Each takes up to a few kilobytes as a script.


class Precedent(NamedTuple):
    """What a case of some kind came to."""

    conclusions: list[tuple[str, tuple[Finding, ...]]]
    best: dict[str, Any]
    advice: list[tuple[list[str | tuple[str, Precision]], float]]
    """Each text, with a name and a precision for each value that varies, and its strength."""
    values_for: Callable[[Any], dict[str, Any] | None] | None
    """If anything varies: those values for other answers, or None if the precedent does not fit them."""


class Precedents:
    def __init__(self, sieve: Sieve) -> None:
        self._sieve = sieve
        self._by_kind: dict[int, tuple[Precedent, ...]] = {}
        self._misses: Counter[int] = Counter()
        self._operations = 0

    def run(self, kb: KnowledgeBase, answers: Any) -> Result:
        kind = self._sieve.kind_of(answers)
        if not (precedents := self._by_kind.get(kind)):
            precedents = self._by_kind.get(kind := self._sieve.widened(kind), ())
        for precedent in precedents:
            try:
                values = precedent.values_for(answers) if precedent.values_for else {}
            except (ArithmeticError, TypeError, ValueError, Refusal):
                continue
            if values is not None:
                return KnownResult(kb, answers, precedent, values)
        result = Result(kb, kb.assess_answers(answers, kb.machine), None)
        if kind and self._is_due(kind) and (found := self._precedent(result)):
            self._by_kind[kind] = (*self._by_kind.get(kind, ()), found)
        return result

    def _is_due(self, kind: int) -> bool:
        if self._operations >= _MOST_OPERATIONS_KEPT:
            return False
        if len(self._misses) >= MOST_KINDS and kind not in self._misses:
            return False
        self._misses[kind] += 1
        tries, early = divmod(
            self._misses[kind], _PATIENCE_WITH_FORMULAS if self._sieve.varying else _PATIENCE
        )
        return not early and tries <= _MOST_TRIES

    def _precedent(self, result: Result) -> Precedent | None:
        assessment, goals = result.assessment, result.kb.program.goals
        state, case = assessment.state, assessment.case
        attributes = [goal for goal in goals if isinstance(goal, Attribute)]
        if assessment.pending or not (shortcut := shortcut_from(state, self._sieve.varying, attributes)):
            return None
        self._operations += len(shortcut.inputs) + len(shortcut.operations)
        conclusions = [(key, tuple(found)) for key, found in result.conclusions.items()]
        leaders = {goal.name: best_of(state, goal, result.conclusions[goal.name]) for goal in attributes}
        varying: dict[object, tuple[str, Precision]] = {
            each: (each.name, precision_of(state, each, case))
            for each in shortcut.quoted & shortcut.values.keys()
            if word_held(state, each, case) is not None
        }
        advice: list[tuple[list[Any], float]] = [
            ([varying.get(part) or fill_in(state, (part,), case, {}) for part in each.text], strength)
            for each, _, _, strength in advice_given(assessment.machine.advice, state)
        ]
        best = {key: found.value if found else None for key, found in leaders.items()}
        return Precedent(conclusions, best, advice, shortcut.for_one_case() if shortcut.inputs else None)


class KnownResult(Result):
    """Its own case is only evaluated for what the precedent does not tell, such as an explanation."""

    _goals = None

    def __init__(
        self, kb: KnowledgeBase, answers: dict[str, Any], precedent: Precedent, values: dict[str, Any]
    ) -> None:
        self.kb = kb
        self._answers = {key: raw.copy() if type(raw) is dict else raw for key, raw in answers.items()}
        self._precedent = precedent
        self._values = values
        self._conclusions = conclusions = {}
        for key, found in precedent.conclusions:
            is_own = key in values and found  # Evidence may be too slight to make a finding.
            conclusions[key] = [new_finding((values[key], found[0].cf))] if is_own else [*found]

    @cached_property
    def assessment(self) -> Assessment:
        return self.kb.assess_answers(self._answers, self.kb.machine)

    @cached_property
    def _state(self) -> State:
        return self.assessment.state

    @cached_property
    def advice(self) -> list[str]:
        return in_order([("".join(map(self._word, text)), cf) for text, cf in self._precedent.advice])

    def _word(self, part: str | tuple[str, Precision]) -> str:
        return part if isinstance(part, str) else part[1].show(self._values[part[0]])

    @cached_property
    def next(self) -> Question | None:
        return None if len(self._answers) == len(self.kb.machine.plan.marks.inputs) else super().next

    @property
    def pending(self) -> list[str]:
        return []

    def best(self, key: str) -> Any:
        best = self._precedent.best
        if type(key) is not str or key not in best:
            return super().best(key)
        return None if best[key] is None else self._values.get(key, best[key])
