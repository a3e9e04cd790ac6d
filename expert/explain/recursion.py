"""The calls back into `How` and `WhyNot` from their parts for facts and models.

A rule's premise may name a fact or a model, which in turn rests on premises, so they call each other.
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
    """What the parts of `How` need of it."""

    sections: Sections
    proofs: ProofSearch

    def explain_value(self, attribute: Attribute, value: Value, scope: Scope) -> Explanation: ...
    def explain_firing(self, conclusion: Consequent, size: float, scope: Scope) -> Explanation: ...
    def explain_premise(self, premise: Premise, sign: float, scope: Scope) -> Lines: ...
    def explain_either_sign(self, premise: Premise, scope: Scope) -> Lines: ...
    def explain_expression(self, expression: Expression, scope: Scope) -> Lines: ...


class ExplainsWhyNot(Protocol):
    """What the part of `WhyNot` for facts needs of it."""

    def explain_value(self, attribute: Attribute, value: None, sign: float, scope: Scope) -> Explanation: ...
    def explain_failure(self, premise: Premise, sign: float, scope: Scope) -> Lines: ...
    def explain_unknown(self, expression: Expression, scope: Scope) -> Lines: ...
