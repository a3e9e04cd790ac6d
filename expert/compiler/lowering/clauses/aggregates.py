"""Lowers `count`, `sum`, `avg`, `min` and `max` over variables to relations that are keyed by the group."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from expert.compiler.analysis.conditions import Condition, Filter, names_in
from expert.compiler.lowering.clauses.bindings import BindingLowering
from expert.compiler.lowering.clauses.literals import Amount, BodyBuilder, Computed
from expert.compiler.lowering.clauses.registry import Bound, Clauses, Registry, declare_relation
from expert.compiler.lowering.node_map import ValueNodes
from expert.compiler.program import terms
from expert.compiler.program.declarations import Context
from expert.compiler.program.terms import Logic, Variable
from expert.datalog.clauses import Argument, BindingBatch, Clause, Compute, Lookup, Relation
from expert.datalog.vm.storage_kernel import EXACT_SUM, MAXIMUM
from expert.values import NUMBER

_TAIL, _ERROR = 1, 2


def aggregate_relations(
    registry: Registry, aggregate: terms.BindingAggregate, context: Context, bound: Bound
) -> list[list[Relation]]:
    """Returns the relations of the total, of minus its certainty and, for a bound, of where it could change.

    The total is the sum and the count of the terms, or their greatest, or for `min` that of their negations.
    The greatest of terms with more digits than a fact has two more relations, for its tail and its error.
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

    factor = -1.0 if aggregate.operator == "min" else 1.0
    is_extreme = aggregate.operator in ("min", "max")
    is_held = isinstance(term, Variable) and not (is_extreme and term.is_exact)

    def each_term() -> Clause:
        builder = build(variants[0].conditions)
        amount: Argument = None if aggregate.operator == "count" else term
        if term and amount and not is_held:
            amount = builder.amount(term, inner, lambda _, nodes: lambda read, _: read.exact(nodes.value))
        return replace(template, body=builder.body, floor=cutoff, factor=factor, amount=amount)

    def rest_of_greatest(part: int) -> Clauses:
        def of_greatest(batch: BindingBatch) -> Computed:
            own, greatest = batch.reals
            return np.where(own[0] * factor == greatest[0], 1.0, -1.0), own[part]

        clause = each_term()
        body = [*clause.body, Lookup(totals[0], head, math.nan, into="greatest")]
        body.append(Compute(of_greatest, (), (clause.amount, "greatest"), into="part"))
        yield replace(clause, body=body, amount="part", factor=factor if part == _TAIL else 1.0)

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

    def relation(role: object, fill: Callable[[], Clauses], merge: int = MAXIMUM) -> Relation:
        return registry.relation(
            (aggregate, context, bound, role), declare_relation(head, needs, merge), fill
        )

    totals = [relation("total", lambda: [each_term()], MAXIMUM if is_extreme else EXACT_SUM)]
    if is_extreme and aggregate.type is NUMBER and not is_held:
        totals += [relation(part, partial(rest_of_greatest, part)) for part in (_TAIL, _ERROR)]
    found = [totals, [relation("certainty", negated_certainty)]]
    return [*found, [relation("unsettled", unsettled)]] if bound else found


def _minus_certainty(lowering: BindingLowering, nodes: ValueNodes) -> Amount:
    ref = lowering.certainty_of(nodes)
    return lambda read, _: -read(ref)[0]


def unsettled_member(aggregate: terms.BindingAggregate) -> terms.Unsettled:
    """Returns the test that an answer could change a member's term, or whether its filter holds or fails."""
    sides = [Logic("unproven", [each]) for each in (aggregate.filter, Logic("not", [aggregate.filter]))]
    return terms.Unsettled([*sides, *filter(None, [aggregate.term])])
