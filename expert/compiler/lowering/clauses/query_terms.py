"""Terms for the questions that the engine asks about rules."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from typing import Any, TypeVar

from expert.compiler.analysis.rule_bodies import Consequent, head_of, premise_of
from expert.compiler.program import terms
from expert.compiler.program.terms import Logic, Variable

T = TypeVar("T")


class QueryTerms:
    """Makes each term once, since relations go by its identity."""

    def __init__(self, lock: AbstractContextManager[Any]) -> None:
        self._lock = lock
        self._memos: dict[Hashable, Any] = {}

    def memo(self, subject: Hashable, purpose: Hashable, make: Callable[[], T]) -> T:
        if (key := (subject, purpose)) not in self._memos:
            with self._lock:
                if key not in self._memos:
                    self._memos[key] = make()
        found: T = self._memos[key]
        return found

    def negation(self, premise: terms.Premise) -> terms.Premise:
        return self.memo(premise, "not", lambda: Logic("not", [premise]))

    def conjunction(self, premises: tuple[terms.Premise, ...]) -> terms.Premise:
        return self.memo(premises, "and", lambda: terms.all_of(premises))

    def equation(self, expression: terms.Expression) -> tuple[Variable, terms.Premise]:
        variable = Variable(expression.type, "_")
        return self.memo(expression, "=", lambda: (variable, terms.Compare("=", (variable, expression))))

    def unsettled(self, *parts: terms.Term) -> terms.Unsettled:
        return self.memo(parts, "unsettled", lambda: terms.Unsettled(parts))

    def while_unsettled(
        self, premise: terms.Premise, results: tuple[terms.Term, ...], test: terms.Unsettled | None
    ) -> terms.Premise:
        return self.conjunction((premise, test or self.unsettled(premise, *results)))

    def conclusion(self, consequent: Consequent) -> tuple[terms.Premise, list[Variable | terms.Constant]]:
        """The rule's premise with an equation for each expression that it concludes, and what it then
        concludes.
        """

        def make() -> tuple[terms.Premise, list[Variable | terms.Constant]]:
            head = [
                each if isinstance(each, Variable | terms.Constant) else self.equation(each)[0]
                for each in head_of(consequent)
            ]
            equations = [
                self.equation(each)[1]
                for each, plain in zip(head_of(consequent), head, strict=True)
                if each is not plain
            ]
            return terms.all_of([*terms.conjuncts(premise_of(consequent)), *equations]), head

        return self.memo(
            (consequent.rule, consequent.order, getattr(consequent, "condition", None)), "conclusion", make
        )
