"""Builds the premises that the engine queries in order to explain a rule, or to choose a question."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from expert.compiler.analysis.rule_bodies import Consequent, head_of, premise_of
from expert.compiler.program import terms
from expert.compiler.program.terms import Logic, Variable
from expert.util.forking import short_work
from expert.values import NUMBER

T = TypeVar("T")


class QueryTerms:
    """Makes each term once, since relations are cached by the identity of their terms."""

    def __init__(self) -> None:
        self._memos: dict[Hashable, Any] = {}

    def memo(self, subject: Hashable, purpose: Hashable, make: Callable[[], T]) -> T:
        """Returns what `make` gave for this subject and purpose. It is called once, under a lock."""
        if (key := (subject, purpose)) not in self._memos:
            with short_work():
                if key not in self._memos:
                    self._memos[key] = make()
        found: T = self._memos[key]
        return found

    def negation(self, premise: terms.Premise) -> terms.Premise:
        return self.memo(premise, "not", lambda: Logic("not", [premise]))

    def conjunction(self, premises: tuple[terms.Premise, ...]) -> terms.Premise:
        return self.memo(premises, "and", lambda: terms.all_of(premises))

    def equation(self, expression: terms.Expression, is_exact: bool = True) -> tuple[Variable, terms.Premise]:
        variable = Variable(expression.type, "_", is_exact=is_exact and expression.type is NUMBER)
        made = variable, terms.Compare("=", (variable, expression))
        return self.memo(expression, ("=", is_exact), lambda: made)

    def unsettled(self, *parts: terms.Term) -> terms.Unsettled:
        return self.memo(parts, "unsettled", lambda: terms.Unsettled(parts))

    def while_unsettled(
        self, premise: terms.Premise, results: tuple[terms.Term, ...], test: terms.Unsettled | None
    ) -> terms.Premise:
        """Returns the premise, limited to the bindings that an answer could still change."""
        return self.conjunction((premise, test or self.unsettled(premise, *results)))

    def conclusion(self, consequent: Consequent) -> tuple[terms.Premise, list[Variable | terms.Constant]]:
        """Returns a rule's premise and head, with a variable and an equation for each expression there."""

        def make() -> tuple[terms.Premise, list[Variable | terms.Constant]]:
            head, conditions = [], [*terms.conjuncts(premise_of(consequent))]
            for each in head_of(consequent):
                if not isinstance(each, Variable | terms.Constant):
                    each, equation = self.equation(each, is_exact=False)
                    conditions.append(equation)
                head.append(each)
            return terms.all_of(conditions), head

        key = consequent.rule, consequent.order, getattr(consequent, "condition", None)
        return self.memo(key, "conclusion", make)
