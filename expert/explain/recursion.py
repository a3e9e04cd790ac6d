"""Protocols through which the explainers of facts and models call back into `How` and `WhyNot`.

A premise may name a fact or a model, which in turn rests on premises, so the recursion is mutual.
"""

from typing import Protocol

from expert.compiler.analysis.rule_bodies import Consequent
from expert.compiler.program.declarations import Attribute
from expert.compiler.program.terms import Expression, Premise
from expert.explain.explanation import Explanation
from expert.explain.proofs import ProofSearch
from expert.explain.scope import Scope
from expert.explain.sections import Sections
from expert.values import Value

Lines = list[Explanation]


class ExplainsHow(Protocol):
    """The interface of `How` that `HowFacts` and `HowModels` use."""

    sections: Sections
    proofs: ProofSearch

    def explain_value(self, attribute: Attribute, value: Value, scope: Scope) -> Explanation: ...
    def explain_firing(self, conclusion: Consequent, size: float, scope: Scope) -> Explanation: ...
    def explain_premise(self, premise: Premise, sign: float, scope: Scope) -> Lines: ...
    def explain_either_sign(self, premise: Premise, scope: Scope) -> Lines: ...
    def explain_expression(self, expression: Expression, scope: Scope) -> Lines: ...


class ExplainsWhyNot(Protocol):
    """The interface of `WhyNot` that `WhyNotFacts` uses."""

    def explain_value(self, attribute: Attribute, value: None, sign: float, scope: Scope) -> Explanation: ...
    def explain_failure(self, premise: Premise, sign: float, scope: Scope) -> Lines: ...
    def explain_unknown(self, expression: Expression, scope: Scope) -> Lines: ...
