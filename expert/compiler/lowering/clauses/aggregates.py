"""Lowers aggregates over variables."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from expert.compiler.analysis import conditions as c
from expert.compiler.analysis.conditions import Filter
from expert.compiler.lowering.clauses.bindings import BindingLowering
from expert.compiler.lowering.clauses.declare_relation import Clauses, declare_relation
from expert.compiler.lowering.clauses.literals import BodyBuilder, Bound, ReadNode
from expert.compiler.lowering.clauses.partial_relations import Variant
from expert.compiler.lowering.node_map import ValueNodes
from expert.compiler.program import terms
from expert.compiler.program.declarations import Context
from expert.compiler.program.terms import Logic, Variable
from expert.datalog.clauses import BindingBatch, Clause, Relation
from expert.datalog.vm.storage_kernel import EXACT_SUM, MAXIMUM
from expert.operators.base import Array

if TYPE_CHECKING:
    from expert.compiler.lowering.clauses.relations import RelationLowering


class AggregateLowering:
    def __init__(self, lowering: RelationLowering) -> None:
        self.lowering = lowering

    def _members(
        self,
        aggregate: terms.BindingAggregate,
        context: Context,
        key: object,
        merge: int,
        clauses: Callable[[list[Variant], Clause], Clauses],
    ) -> Relation:
        with self.lowering.lock:
            subquery, head = self.lowering.safety.members(aggregate, context), c.names_in(aggregate, context)
            variants = self.lowering.partials.variants(subquery.branches[0], subquery.needs)
            # What an open condition leaves unbound has to come from the reader.
            needs = subquery.needs.union(each for each in head if any(each not in v.known for v in variants))
            template = Clause(head, [], self.lowering.label_of(aggregate), 0, self.lowering.undecided)
            fill = partial(clauses, self.lowering.partials.variants(subquery.branches[0], needs), template)
            return self.lowering.relation(
                (aggregate, context, key), declare_relation(head, needs, None, merge), fill
            )

    def total(self, aggregate: terms.BindingAggregate, context: Context, bound: Bound) -> Relation:
        """The sum and the count of the terms, or the greatest of them, or for `min` of their negations."""

        def clauses(variants: list[Variant], template: Clause) -> Clauses:
            builder, amount = (
                BodyBuilder(self.lowering, bound, template.label, variants[0].conditions),
                aggregate.term,
            )
            if amount and not isinstance(amount, Variable):
                amount = builder.amount(
                    amount,
                    aggregate.context or context,
                    lambda _, valued: lambda read, _: read(valued.value)[0],
                )  # type: ignore[assignment]
            factor = {"min": -1.0, "count": 0.0}.get(
                aggregate.operator, 1.0
            )  # A count has nothing to add up.
            yield replace(
                template, body=builder.body, floor=self.lowering.program.cutoff, factor=factor, amount=amount
            )

        return self._members(
            aggregate,
            context,
            (bound, "total"),
            MAXIMUM if aggregate.operator in ("min", "max") else EXACT_SUM,
            clauses,
        )

    def negated_certainty(
        self, aggregate: terms.BindingAggregate, context: Context, bound: Bound
    ) -> Relation:
        """Minus the aggregate's certainty, where that is not 1."""

        def minus_certainty(
            lowering: BindingLowering, valued: ValueNodes
        ) -> Callable[[ReadNode, BindingBatch], Array]:
            ref = lowering.certainty_of(valued)
            return lambda read, _: -read(ref)[0]

        def clauses(variants: list[Variant], template: Clause) -> Clauses:
            for variant in variants:
                builder = BodyBuilder(self.lowering, bound, template.label, variant.conditions)
                ceiling = math.inf if variant.is_rest else self.lowering.program.cutoff
                yield replace(
                    template, body=builder.body, ceiling=ceiling, factor=0.0, needs_doubt=builder.is_crisp
                )
            if aggregate.term and not isinstance(aggregate.term, Variable | terms.Constant):
                builder = BodyBuilder(self.lowering, bound, template.label, variants[0].conditions)
                amount = builder.amount(aggregate.term, aggregate.context or context, minus_certainty)
                yield replace(template, body=builder.body, floor=self.lowering.program.cutoff, amount=amount)

        return self._members(aggregate, context, (bound, "doubt"), MAXIMUM, clauses)

    def unsettled(self, aggregate: terms.BindingAggregate, context: Context) -> Relation:
        """Where an answer could still change the aggregate."""

        def clauses(variants: list[Variant], template: Clause) -> Clauses:
            check = Filter(unsettled_member(aggregate), 1, aggregate.context or context)
            for variant in variants:
                conditions = variant.conditions if variant.is_rest else [*variant.conditions, check]
                yield replace(
                    template, body=BodyBuilder(self.lowering, Bound.UPPER, template.label, conditions).body
                )

        return self._members(aggregate, context, "change", MAXIMUM, clauses)


def unsettled_member(aggregate: terms.BindingAggregate) -> terms.Unsettled:
    """Whether the filter could go from holding, failing or neither to another of those, or the term
    change.
    """
    sides = [Logic("unproven", [each]) for each in (aggregate.filter, Logic("not", [aggregate.filter]))]
    return terms.Unsettled([*sides, *filter(None, [aggregate.term])])
