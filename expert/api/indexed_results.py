"""Caches results by a case's class in the table index, so that a case like an earlier one runs no plan."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

from expert.api.result import Result
from expert.compiler.lowering.precision import Precision
from expert.compiler.program.declarations import Attribute
from expert.engine.compiled import CompiledKB, compiled_kb
from expert.engine.evaluation import EvaluatedCase
from expert.engine.forward.ranking import Finding, best_finding, new_finding
from expert.engine.forward.readout import fill_template, format_held_value, precision_of
from expert.engine.forward.state import State
from expert.engine.goals import applicable_advice, order_advice
from expert.engine.table_index.index import MOST_CLASSES, TableIndex
from expert.engine.table_index.residual import trace_residual
from expert.results.base_result import evaluated_case
from expert.results.question import Question
from expert.util import switches
from expert.util.caching import cached_property
from expert.values import InvalidAnswer

_MOST_TRIES = 8


class ClassResult(NamedTuple):
    """What was concluded for one case of a class."""

    conclusions: list[tuple[str, tuple[Finding, ...]]]
    best: dict[str, Any]
    advice: list[tuple[list[str | tuple[str, Precision]], float]]
    """Each text, with a name and a precision for each value that varies, and its strength."""
    values_for: Callable[[Any], dict[str, Any] | None] | None
    """If anything varies: those values for other answers, or None if this result does not fit them."""


class ResultCache:
    """Runs cases, and keeps a result for each class that comes up often enough."""

    def __init__(self, index: TableIndex) -> None:
        self._index = index
        self._by_class: dict[int, tuple[ClassResult, ...]] = {}
        self._misses: Counter[int] = Counter()
        self._operations = 0

    def run(self, compiled: CompiledKB, answers: Any) -> Result:
        class_id = self._index.class_of(answers)
        if not (class_results := self._by_class.get(class_id)):
            class_results = self._by_class.get(class_id := self._index.widened(class_id), ())
        for class_result in class_results:
            try:
                values = class_result.values_for(answers) if class_result.values_for else {}
            except (ArithmeticError, TypeError, ValueError, InvalidAnswer):
                continue
            if values is not None:
                return IndexedResult(compiled, answers, class_result, values)
        result = Result(compiled, compiled.evaluate_answers(answers, compiled.evaluator), None)
        if class_id and self._is_due(class_id) and (found := self._class_result(result)):
            self._by_class[class_id] = (*self._by_class.get(class_id, ()), found)
        return result

    def _is_due(self, class_id: int) -> bool:
        if self._operations >= switches.MOST_CACHED_OPERATIONS:
            return False
        if len(self._misses) >= MOST_CLASSES and class_id not in self._misses:
            return False
        self._misses[class_id] += 1
        tries, early = divmod(
            self._misses[class_id],
            switches.MISSES_BEFORE_CACHING_FORMULAS
            if self._index.varying
            else switches.MISSES_BEFORE_CACHING,
        )
        return not early and tries <= _MOST_TRIES

    def _class_result(self, result: Result) -> ClassResult | None:
        evaluated, goals = evaluated_case(result), compiled_kb(result).program.goals
        state, case = evaluated.state, evaluated.case
        attributes = [goal for goal in goals if isinstance(goal, Attribute)]
        if evaluated.pending or not (residual := trace_residual(state, self._index.varying, attributes)):
            return None
        self._operations += len(residual.inputs) + len(residual.operations)
        conclusions = [(key, tuple(found)) for key, found in result.conclusions.items()]
        best_findings = {
            goal.name: best_finding(state, goal, result.conclusions[goal.name]) for goal in attributes
        }
        varying: dict[object, tuple[str, Precision]] = {
            each: (each.name, precision_of(state, each, case))
            for each in residual.quoted & residual.values.keys()
            if format_held_value(state, each, case) is not None
        }
        advice: list[tuple[list[Any], float]] = [
            ([varying.get(part) or fill_template(state, (part,), case, {}) for part in each.text], strength)
            for each, _, _, strength in applicable_advice(evaluated.evaluator.advice, state)
        ]
        best = {key: found.value if found else None for key, found in best_findings.items()}
        return ClassResult(conclusions, best, advice, residual.for_one_case() if residual.inputs else None)


class IndexedResult(Result):
    """A result made from a cached one. Its own case is only evaluated on demand, as for an explanation."""

    _goals = None

    def __init__(
        self, compiled: CompiledKB, answers: dict[str, Any], class_result: ClassResult, values: dict[str, Any]
    ) -> None:
        self._compiled = compiled
        self._answers = {key: raw.copy() if type(raw) is dict else raw for key, raw in answers.items()}
        self._class_result = class_result
        self._values = values
        self._conclusions = conclusions = {}
        for key, found in class_result.conclusions:
            is_own = key in values and found  # Evidence may be too slight to make a finding.
            conclusions[key] = [new_finding((values[key], found[0].cf))] if is_own else [*found]

    @cached_property
    def _evaluated(self) -> EvaluatedCase:
        return self._compiled.evaluate_answers(self._answers, self._compiled.evaluator)

    @cached_property
    def _state(self) -> State:
        return self._evaluated.state

    @cached_property
    def advice(self) -> list[str]:
        return order_advice([("".join(map(self._word, text)), cf) for text, cf in self._class_result.advice])

    def _word(self, part: str | tuple[str, Precision]) -> str:
        return part if isinstance(part, str) else part[1].show(self._values[part[0]])

    @cached_property
    def next(self) -> Question | None:
        return (
            None if len(self._answers) == len(self._compiled.evaluator.plan.node_map.inputs) else super().next
        )

    @property
    def pending(self) -> list[str]:
        return []

    def best(self, key: str) -> Any:
        best = self._class_result.best
        if type(key) is not str or key not in best:
            return super().best(key)
        return None if best[key] is None else self._values.get(key, best[key])
