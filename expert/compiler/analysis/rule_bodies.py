"""What each conclusion of a rule with variables needs, and the check that every variable is bound."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from expert.compiler.analysis.conditions import Condition, Operand, flatten, operands
from expert.compiler.analysis.names import NameResolver
from expert.compiler.analysis.relational_terms import report_unbound
from expert.compiler.analysis.safety import SafetyAnalysis, UnboundVariable
from expert.compiler.program import terms
from expert.compiler.program.declarations import Advice, Attribute, Conclusion, Context, Derivation, Program

Consequent = Conclusion | Derivation | Advice


class Body(NamedTuple):
    conditions: list[Condition]
    head: tuple[Operand, ...]
    """The instances that the rule is about, and then what it concludes."""


def context_of(consequent: Consequent) -> Context | None:
    """None for a predicate, which belongs to the case as a whole."""
    return (
        consequent.attribute.context
        if isinstance(consequent, Conclusion)
        else getattr(consequent, "context", None)
    )


def premise_of(consequent: Consequent) -> terms.Premise:
    return terms.all_of(
        [*consequent.rule.conditions(), *filter(None, [getattr(consequent, "condition", None)])]
    )


def head_of(consequent: Consequent) -> list[terms.Expression]:
    if isinstance(consequent, Advice):
        return terms.free_variables(*consequent.results())  # type: ignore[return-value]
    return (
        consequent.arguments
        if isinstance(consequent, Derivation)
        else [*filter(None, [consequent.expression])]
    )


def terms_of(consequent: Consequent) -> list[terms.Term]:
    return [*consequent.rule.conditions(), *consequent.results()]


def keeps_within(premise: terms.Premise, variable: terms.Term, place: Attribute) -> bool:
    """Whether the premise only holds for values that the place allows.

    The variable's type does not say, since it may be bound elsewhere than where it got that.
    """
    if isinstance(premise, terms.Logic):
        parts = (keeps_within(each, variable, place) for each in premise.operands)
        return any(parts) if premise.operator == "and" else premise.operator == "or" and all(parts)
    if isinstance(premise, terms.Atom):
        pairs = zip(premise.arguments, premise.predicate.signature, strict=True)
        return any(argument is variable and _is_within(source, place) for argument, source in pairs)
    is_taken = isinstance(premise, terms.BindsValue) and premise.variable is variable
    return is_taken and _is_within(premise.attribute, place)  # type: ignore[union-attr]


def _is_within(source: Attribute, place: Attribute) -> bool:
    if place.values:
        return bool(source.values) and set(source.values.values()) <= set(place.values.values())
    return place.low <= source.low and source.high <= place.high


def body_of(consequent: Consequent, program: Program, safety: SafetyAnalysis) -> Body:
    context = context_of(consequent) or program.contexts[0]
    head, equations = operands(head_of(consequent), context)
    instances, strength = context.lineage()[1:], getattr(consequent, "strength", None)
    conditions = flatten(premise_of(consequent), 1, context) + equations
    resolved = safety.resolve(conditions, instances, [*head, *terms.free_variables(strength)])
    if strength:
        safety.require_safe(strength, context)
    return Body(resolved, (*instances, *head))


def consequents(program: Program) -> Iterator[Consequent]:
    yield from (each for predicate in program.predicates.values() for each in predicate.derivations)
    slots = (slot for attribute in program.attributes.values() for slot in attribute.slots.values())
    yield from {(each.order, each.condition): each for slot in slots for each in slot.conclusions}.values()
    yield from program.advice


def report_unbound_variables(names: NameResolver, faults: list[int]) -> None:
    """A statement with another fault has lost conditions, so nothing is said about it."""
    program, safety = names.program, SafetyAnalysis()
    expected = (each for test in program.tests for each in test.conditions())
    for each in [*consequents(program), *program.stops, *expected]:
        rule = each[0] if isinstance(each, tuple) else each.rule
        if bisect_left(faults, rule.at) < bisect_left(faults, rule.end):
            continue
        try:
            if isinstance(each, tuple):
                safety.require_safe(rule.premise, each[1])
            elif isinstance(each, Derivation) or each.by_binding:
                body_of(each, program, safety)
            else:
                for term in terms_of(each):
                    safety.require_safe(term, context_of(each) or program.contexts[0])
        except UnboundVariable as fault:
            assert isinstance(fault.name, terms.Variable)
            report_unbound(names, fault.name)
