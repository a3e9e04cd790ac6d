"""Lowers a rule with variables to the clauses for one of its conclusions."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from expert.compiler.analysis import conditions as c
from expert.compiler.analysis.conditions import Filter, Operand
from expert.compiler.analysis.rule_bodies import (
    Body,
    Consequent,
    body_of,
    context_of,
    keeps_within,
    premise_of,
)
from expert.compiler.lowering.clauses.bindings import BindingLowering
from expert.compiler.lowering.clauses.declare_relation import Clauses, declare_relation, heads
from expert.compiler.lowering.clauses.literals import BodyBuilder, Bound, ReadNode, arguments
from expert.compiler.lowering.node_map import ValueNodes
from expert.compiler.program import terms
from expert.compiler.program.declarations import (
    Advice,
    Attribute,
    Conclusion,
    Context,
    Derivation,
    Predicate,
)
from expert.compiler.program.terms import Variable
from expert.compiler.program.unparse import describe_invalid_value
from expert.datalog.clauses import BindingBatch, Clause, Relation
from expert.datalog.vm.join_kernel import EMIT_FLAG, EMIT_PRODUCT
from expert.datalog.vm.storage_kernel import CF_SUM, MAXIMUM
from expert.errors import RuleError
from expert.operators.base import Array
from expert.values import show_value

if TYPE_CHECKING:
    from expert.compiler.lowering.clauses.relations import RelationLowering


class ConsequentLowering:
    def __init__(self, lowering: RelationLowering) -> None:
        self.lowering = lowering
        self.program = lowering.program

    def evidence(
        self, consequent: Conclusion | Advice, bound: Bound, is_rest: bool = False
    ) -> Relation | None:
        """The size of what a rule contributes to each value in each instance.

        Its rest is where the value is unknown.
        """
        key = (
            consequent.rule,
            consequent.order,
            consequent.cf,
            getattr(consequent, "condition", None),
            getattr(consequent, "on_cycle", True),
        )
        return self.lowering.query_terms.memo(
            key, (bound, is_rest), lambda: self._evidence(consequent, bound, is_rest)
        )

    def _evidence(self, consequent: Conclusion | Advice, bound: Bound, is_rest: bool) -> Relation | None:
        body = body_of(consequent, self.program, self.lowering.safety)
        instances = (context_of(consequent) or self.program.contexts[0]).lineage()[1:]
        variants = self.lowering.partials.variants(body.conditions, frozenset(instances))
        if is_rest and all(c.is_known(body.head, variant.known) for variant in variants):
            return None
        projection = tuple(range(len(instances))) if is_rest else None
        declared = declare_relation(
            body.head,
            instances,
            projection,
            MAXIMUM if is_rest or getattr(consequent, "on_cycle", True) else CF_SUM,
        )
        return self.lowering.relation(
            declared, declared, partial(self.clauses, consequent, body, bound, projection)
        )

    def clauses(
        self,
        consequent: Consequent,
        body: Body,
        bound: Bound,
        projection: tuple[int, ...] | None,
        offer: int = 0,
    ) -> Clauses:
        """The clauses for the rows that a rule concludes or, with the firm columns, for their rest."""
        label, context = (
            self.program.label(consequent.rule),
            context_of(consequent) or self.program.contexts[0],
        )
        variants = self.lowering.partials.variants(body.conditions, frozenset(context.lineage()[1:]))
        invents = isinstance(consequent, Derivation) and bool(self.lowering.partials.invented(consequent))
        usual = partial(Clause, label=label, floor=self.lowering.undecided, level=self.program.cutoff)
        for variant, head in heads(variants, body.head, projection, rest_only=invents):
            # A recursion only goes on to new values from what holds for good. All else is its rest.
            builder = BodyBuilder(
                self.lowering,
                Bound.LOWER if invents and bound and not variant.is_rest else bound,
                label,
                variant.conditions,
            )
            if variant.is_rest:
                yield usual(
                    head, builder.body, offer=offer | EMIT_FLAG, needs_doubt=builder.is_crisp and not bound
                )
                continue
            amount = (
                self._strength(consequent, builder, context)
                if getattr(consequent, "strength", None)
                else None
            )
            if isinstance(consequent, Derivation) and not bound:
                self._guard_places(consequent, body.head, builder)
            clause = usual(
                head, builder.body, offer=offer | EMIT_PRODUCT, factor=abs(consequent.cf), amount=amount
            )
            yield replace(clause, floor=clause.level) if invents else clause
        if invents and projection is not None:
            head, conditions = arguments([body.head[column] for column in projection]), variants[0].conditions
            builder = BodyBuilder(self.lowering, bound and Bound.LOWER, label, conditions)
            yield usual(
                head, builder.body, offer=EMIT_FLAG, ceiling=self.program.cutoff, needs_doubt=builder.is_crisp
            )
            if bound is Bound.UPPER:
                unsettled = Filter(
                    terms.Unsettled([premise_of(consequent), *consequent.results()]), 1, context
                )
                yield usual(
                    head,
                    BodyBuilder(self.lowering, bound, label, [*conditions, unsettled]).body,
                    offer=EMIT_FLAG,
                )

    def _strength(self, consequent: Consequent, builder: BodyBuilder, context: Context) -> Hashable:
        assert not isinstance(consequent, Advice) and consequent.strength
        level, bound, sign = self.program.cutoff, builder.bound, consequent.cf
        least = (
            0
            if isinstance(consequent, Derivation) and (consequent.on_cycle or consequent.predicate.ask)
            else -1
        )

        def make(_: BindingLowering, valued: ValueNodes) -> Callable[[ReadNode, BindingBatch], Array]:
            def size(read: ReadNode, batch: BindingBatch) -> Array:
                (low, high), (least_sure, most_sure) = read(valued.value), read(valued.certainty)
                if not bound:
                    is_wrong = (low < least - 1e-14) | (low > 1 + 1e-14)
                    for cf in low[is_wrong & (np.minimum(least_sure, batch.certainty) > level)].tolist():
                        problem = f"works out a cf of {show_value(cf)}, which is not in {least}..1"
                        raise RuleError(f"{builder.label} {problem}")
                is_high = bound is Bound.UPPER
                value = sign * (high if is_high == (sign > 0) else low)
                sizes: Array = np.clip(np.nan_to_num(value), 0, 1) * (
                    (most_sure if is_high else least_sure) > level
                )
                return sizes

            return size

        return builder.amount(consequent.strength, context, make)

    def _guard_places(self, derivation: Derivation, head: Sequence[Operand], builder: BodyBuilder) -> None:
        """Nothing else keeps a worked-out value within what its argument allows."""
        predicate, premise = derivation.predicate, premise_of(derivation)
        for place, each in zip(predicate.signature, head, strict=True):
            is_limited = place.has_range or place.values
            if isinstance(each, Variable) and is_limited and not keeps_within(premise, each, place):
                builder.guard(each, partial(_misfit, predicate, place))


def _misfit(predicate: Predicate, place: Attribute, numbers: Array, batch: BindingBatch) -> str | None:
    if place.values:
        texts = batch.codec.decode_texts(numbers.astype(int).tolist())
        strays = [each for each in texts if each not in place.values.values()]
    else:
        strays = numbers[(numbers < place.low) | (numbers > place.high)].tolist()
    return describe_invalid_value(f"{place.name} of {predicate.name}", place, strays[0]) if strays else None
