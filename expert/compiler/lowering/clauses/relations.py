"""The entry point of the lowering to clauses: gives the engine the relation for whatever it asks about."""

from collections.abc import Collection, Iterable
from functools import partial

from expert.compiler.analysis import conditions as c
from expert.compiler.analysis.conditions import ParameterSource, Subquery
from expert.compiler.lowering.clauses.aggregates import aggregate_relations
from expert.compiler.lowering.clauses.literals import BodyBuilder
from expert.compiler.lowering.clauses.partial_relations import Projection, project
from expert.compiler.lowering.clauses.predicates import PredicateLowering
from expert.compiler.lowering.clauses.query_terms import QueryTerms
from expert.compiler.lowering.clauses.registry import (
    Bound,
    Clauses,
    Lookups,
    Registry,
    declare_relation,
    heads,
)
from expert.compiler.lowering.clauses.rules import evidence_relation
from expert.compiler.program import terms
from expert.compiler.program.declarations import Advice, Attribute, Conclusion, Context, Predicate, Program
from expert.datalog.clauses import Clause, Relation
from expert.datalog.magic_sets import dependencies
from expert.datalog.vm.storage_kernel import GIVEN
from expert.values import NUMBER


class RelationLowering(Registry):
    """Makes each relation when it is first needed. The engine calls it through `memo`, which takes a lock.

    `denied` are the predicates that have been given a fact with a negative certainty. `assumed` has the facts
    that take the place of whatever the rules make of them.
    """

    def __init__(
        self,
        program: Program,
        given: dict[Predicate, Relation],
        denied: Collection[Predicate],
        assumed: dict[Predicate, Relation],
    ) -> None:
        super().__init__(program)
        self.given, self.assumed = given, assumed
        self.query_terms = QueryTerms()
        self.memo = self.query_terms.memo
        self.predicates = PredicateLowering(self, given, denied, assumed)
        self._parameters: dict[Relation, list[Relation]] = {}

    def of(self, source: c.Source, bound: Bound, is_partial: bool = False) -> Relation:
        bound = bound if self.partials.source_varies(source) else Bound.ACTUAL
        projection = self.partials.projection(source) if is_partial else None
        if isinstance(source, ParameterSource):
            return self._parameter_relation(source, bound, projection)
        if isinstance(source, c.NonRecursivePart):
            return self.predicates.side(source.predicate, bound, 1)
        if isinstance(source, Subquery):
            declared = declare_relation(project(source.columns, projection), source.needs)
            fill = partial(self._subquery_clauses, source, bound, projection)
            return self.relation((source, bound, is_partial), declared, fill)
        return self.predicates.of(source, bound, is_partial)

    def aggregate(self, term: terms.BindingAggregate, context: Context, bound: Bound) -> list[list[Relation]]:
        return aggregate_relations(self, term, context, bound)

    def _parameter_relation(self, source: ParameterSource, bound: Bound, projection: Projection) -> Relation:
        subject, arity = source.subject, len(c.instance_of(source.context))
        if isinstance(subject, Context):
            arity = len(c.instance_of(subject.parent)) + 1
        arity = arity + isinstance(subject, Attribute) if projection is None else len(projection)
        parts = (10 if subject.type is NUMBER else 4) if isinstance(subject, terms.Expression) else 1
        origin = source, bound, projection is not None
        return self.relation(
            origin, Relation(arity, GIVEN, parts=parts, origin=origin, is_selective=True), list
        )

    def _subquery_clauses(self, subquery: Subquery, bound: Bound, projection: Projection) -> Clauses:
        label = self.label_of(subquery.term)
        for branch in subquery.branches:
            variants = self.partials.variants(branch, subquery.needs)
            for variant, head in heads(variants, subquery.columns, projection):
                yield Clause(head, BodyBuilder(self, bound, label, variant.conditions).body, label)

    # What the engine asks for. `names` are the variables and contexts that a query gives values for.

    def _use(self, premise: terms.Premise, context: Context, names: Iterable[c.Name]) -> c.Use:
        known = frozenset(names)
        return self.memo(premise, (context, known), lambda: self.safety.use(premise, context, known))

    def bindings_of(
        self, premise: terms.Premise, context: Context, names: Iterable[c.Name], bound: Bound
    ) -> tuple[Relation, tuple[c.Operand, ...]]:
        """Returns the relation with the bindings of a premise, and the operand for each of its columns."""
        use = self._use(premise, context, names)
        return self.memo(use, ("rows", bound), lambda: self.of(use.source, bound)), use.arguments

    def partial_of(
        self, premise: terms.Premise, context: Context, names: Iterable[c.Name], bound: Bound
    ) -> tuple[Relation, tuple[c.Operand, ...]] | None:
        """Returns the same for the premise's partial relation, if it has one."""
        use = self._use(premise, context, names)

        def make() -> tuple[Relation, tuple[c.Operand, ...]] | None:
            if (projection := self.partials.projection(use.source)) is None:
                return None
            return self.of(use.source, bound, True), project(use.arguments, projection)

        return self.memo(use, ("partial", bound), make)

    def lookups_of(
        self, premise: terms.Premise, context: Context, names: Iterable[c.Name], bound: Bound
    ) -> Lookups:
        """Returns the lookups whose greatest value is the certainty of a premise with no other variables."""
        use = self._use(premise, context, names)
        return self.memo(use, bound, lambda: self.lookups(use, bound))

    def evidence(self, rule: Conclusion | Advice, bound: Bound, is_partial: bool = False) -> Relation | None:
        """Returns the relation of what a rule with variables contributes. See `evidence_relation`."""
        key = (
            rule.rule,
            rule.order,
            rule.cf,
            getattr(rule, "condition", None),
            getattr(rule, "on_cycle", True),
        )
        return self.memo(key, (bound, is_partial), partial(evidence_relation, self, rule, bound, is_partial))

    def contradictions(self, predicate: Predicate, bound: Bound) -> Relation:
        """Returns the relation of the facts with certain evidence on both sides."""
        make = partial(self.predicates.contradictions, predicate, bound)
        return self.memo(predicate, ("contradictions", bound), make)

    def parameters_of(self, relation: Relation) -> list[Relation]:
        """Returns the relations of the parameters that a relation depends on."""
        if (found := self._parameters.get(relation)) is None:
            reached, waiting = {relation: None}, [relation]
            while waiting:
                fresh = dict.fromkeys(each for each in dependencies(waiting.pop()) if each not in reached)
                reached |= fresh
                waiting += fresh
            found = self._parameters[relation] = [each for each in reached if each.origin]
        return found
