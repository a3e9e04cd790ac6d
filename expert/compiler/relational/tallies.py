"""Lowers aggregates over variables."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from expert.compiler import terms
from expert.compiler.holdings import Valued
from expert.compiler.program import Context
from expert.compiler.relational import conditions as c
from expert.compiler.relational.bindings import BindingLowering
from expert.compiler.relational.conditions import Check
from expert.compiler.relational.literals import Literals, Read, World
from expert.compiler.relational.openness import Variant
from expert.compiler.relational.shells import Clauses, shell_for
from expert.compiler.terms import Logic, Variable
from expert.operators.base import Array
from expert.relations.clauses import Batch, Clause, Relation
from expert.relations.table_kernel import GREATEST, TOTAL

if TYPE_CHECKING:
    from expert.compiler.relational.lowering import RelationLowering


class TallyLowering:
    def __init__(self, lowering: RelationLowering) -> None:
        self.lowering = lowering

    def _members(
        self,
        tally: terms.Tally,
        context: Context,
        key: object,
        kind: int,
        clauses: Callable[[list[Variant], Clause], Clauses],
    ) -> Relation:
        with self.lowering.lock:
            group, head = self.lowering.binder.members(tally, context), c.names_in(tally, context)
            variants = self.lowering.openness.variants(group.branches[0], group.needs)
            # What an open condition leaves unbound has to come from the reader.
            needs = group.needs.union(each for each in head if any(each not in v.known for v in variants))
            model = Clause(head, [], self.lowering.label_of(tally), 0, self.lowering.undecided)
            fill = partial(clauses, self.lowering.openness.variants(group.branches[0], needs), model)
            return self.lowering.relation((tally, context, key), shell_for(head, needs, None, kind), fill)

    def total(self, tally: terms.Tally, context: Context, world: World) -> Relation:
        """The sum and the count of the terms, or the greatest of them, or for `min` of their negations."""

        def clauses(variants: list[Variant], model: Clause) -> Clauses:
            literals, amount = Literals(self.lowering, world, model.label, variants[0].conditions), tally.term
            if amount and not isinstance(amount, Variable):
                amount = literals.amount(
                    amount, tally.context or context, lambda _, valued: lambda read, _: read(valued.value)[0]
                )  # type: ignore[assignment]
            factor = {"min": -1.0, "count": 0.0}.get(tally.operator, 1.0)  # A count has nothing to add up.
            yield replace(
                model, body=literals.body, floor=self.lowering.program.level, factor=factor, amount=amount
            )

        return self._members(
            tally, context, (world, "total"), GREATEST if tally.operator in ("min", "max") else TOTAL, clauses
        )

    def doubt(self, tally: terms.Tally, context: Context, world: World) -> Relation:
        """Minus the aggregate's certainty, where that is not 1."""

        def minus_certainty(lowering: BindingLowering, valued: Valued) -> Callable[[Read, Batch], Array]:
            ref = lowering.certainty_of(valued)
            return lambda read, _: -read(ref)[0]

        def clauses(variants: list[Variant], model: Clause) -> Clauses:
            for variant in variants:
                literals = Literals(self.lowering, world, model.label, variant.conditions)
                ceiling = math.inf if variant.is_rest else self.lowering.program.level
                yield replace(
                    model, body=literals.body, ceiling=ceiling, factor=0.0, needs_doubt=literals.is_crisp
                )
            if tally.term and not isinstance(tally.term, Variable | terms.Constant):
                literals = Literals(self.lowering, world, model.label, variants[0].conditions)
                amount = literals.amount(tally.term, tally.context or context, minus_certainty)
                yield replace(model, body=literals.body, floor=self.lowering.program.level, amount=amount)

        return self._members(tally, context, (world, "doubt"), GREATEST, clauses)

    def change(self, tally: terms.Tally, context: Context) -> Relation:
        """Where an answer could still change the aggregate."""

        def clauses(variants: list[Variant], model: Clause) -> Clauses:
            check = Check(unsettled_member(tally), 1, tally.context or context)
            for variant in variants:
                conditions = variant.conditions if variant.is_rest else [*variant.conditions, check]
                yield replace(model, body=Literals(self.lowering, World.HIGH, model.label, conditions).body)

        return self._members(tally, context, "change", GREATEST, clauses)


def unsettled_member(tally: terms.Tally) -> terms.Unsettled:
    """Whether the filter could go from holding, failing or neither to another of those, or the term
    change.
    """
    sides = [Logic("unproven", [each]) for each in (tally.filter, Logic("not", [tally.filter]))]
    return terms.Unsettled([*sides, *filter(None, [tally.term])])
