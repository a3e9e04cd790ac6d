"""Lowers `count`, `sum`, `avg`, `min` and `max` over variables to relations that are keyed by the group."""

import math
from dataclasses import replace

from expert.compiler.analysis.conditions import Condition, Filter, names_in
from expert.compiler.lowering.clauses.bindings import BindingLowering
from expert.compiler.lowering.clauses.literals import Amount, BodyBuilder
from expert.compiler.lowering.clauses.registry import Bound, Clauses, Registry, declare_relation
from expert.compiler.lowering.node_map import ValueNodes
from expert.compiler.program import terms
from expert.compiler.program.declarations import Context
from expert.compiler.program.terms import Logic, Variable
from expert.datalog.clauses import Argument, Clause, Relation
from expert.datalog.vm.storage_kernel import EXACT_SUM, MAXIMUM


def aggregate_relations(
    registry: Registry, aggregate: terms.BindingAggregate, context: Context, bound: Bound
) -> list[Relation]:
    """Returns the relations of the total, of minus its certainty and, for a bound, of where it could change.

    The total is the sum and the count of the terms, or their greatest, or for `min` that of their negations.
    """
    members, head = registry.safety.members(aggregate, context), names_in(aggregate, context)
    variants = registry.partials.variants(members.branches[0], members.needs)
    # What a partial condition leaves unbound has to come from the reader.
    needs = members.needs.union(each for each in head if any(each not in v.known for v in variants))
    variants = registry.partials.variants(members.branches[0], needs)
    label, cutoff = registry.label_of(aggregate), registry.program.cutoff
    template = Clause(head, [], label, 0, registry.undecided)
    term, inner = aggregate.term, aggregate.context or context

    def build(conditions: list[Condition], bound: Bound = bound) -> BodyBuilder:
        return BodyBuilder(registry, bound, label, conditions)

    def total() -> Clauses:
        builder = build(variants[0].conditions)
        amount: Argument = term
        if term and not isinstance(term, Variable):
            amount = builder.amount(term, inner, lambda _, nodes: lambda read, _: read(nodes.value)[0])
        factor = {"min": -1.0, "count": 0.0}.get(aggregate.operator, 1.0)  # A count has nothing to add up.
        yield replace(template, body=builder.body, floor=cutoff, factor=factor, amount=amount)

    def negated_certainty() -> Clauses:
        for variant in variants:
            builder, ceiling = build(variant.conditions), math.inf if variant.is_partial else cutoff
            clause = replace(template, body=builder.body, ceiling=ceiling, factor=0.0)
            yield replace(clause, needs_uncertain=builder.is_crisp)
        if term and not isinstance(term, Variable | terms.Constant):
            builder = build(variants[0].conditions)
            amount = builder.amount(term, inner, _minus_certainty)
            yield replace(template, body=builder.body, floor=cutoff, amount=amount)

    def unsettled() -> Clauses:
        could_change = Filter(unsettled_member(aggregate), 1, inner)
        for variant in variants:
            conditions = variant.conditions if variant.is_partial else [*variant.conditions, could_change]
            yield replace(template, body=build(conditions, Bound.UPPER).body)

    merge = MAXIMUM if aggregate.operator in ("min", "max") else EXACT_SUM
    parts = [(total, merge), (negated_certainty, MAXIMUM), (unsettled, MAXIMUM)][: 3 if bound else 2]
    return [
        registry.relation((aggregate, context, bound, part), declare_relation(head, needs, merge), fill)
        for part, (fill, merge) in enumerate(parts)
    ]


def _minus_certainty(lowering: BindingLowering, nodes: ValueNodes) -> Amount:
    ref = lowering.certainty_of(nodes)
    return lambda read, _: -read(ref)[0]


def unsettled_member(aggregate: terms.BindingAggregate) -> terms.Unsettled:
    """Returns the test that an answer could change a member's term, or whether its filter holds or fails."""
    sides = [Logic("unproven", [each]) for each in (aggregate.filter, Logic("not", [aggregate.filter]))]
    return terms.Unsettled([*sides, *filter(None, [aggregate.term])])
