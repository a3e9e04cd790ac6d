"""Backward chaining through rules with variables: finds the bindings that are still open, and what they wait
for.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

from expert.compiler.analysis.conditions import contexts_down_to, names_in
from expert.compiler.analysis.rule_bodies import Consequent, head_of
from expert.compiler.analysis.safety import UnboundVariable
from expert.compiler.lowering.clauses.aggregates import unsettled_member
from expert.compiler.lowering.clauses.literals import Bound
from expert.compiler.lowering.relational_steps import Job
from expert.compiler.program import terms
from expert.compiler.program.declarations import (
    Advice,
    Attribute,
    Conclusion,
    Context,
    Predicate,
    Query,
    Slot,
)
from expert.engine.backward.goal_stack import GoalStack, PendingQuestion
from expert.engine.backward.subgoals import SubgoalFinder, Subgoals
from expert.engine.cases.instances import Instance
from expert.engine.cases.keys import Fact
from expert.engine.predicates.firings import given_certainties, match_head
from expert.engine.predicates.query_engine import Bindings, QueryEngine
from expert.operators.base import EVERYTHING, Window, crossing
from expert.operators.relational import Relational
from expert.values import Value


class _Scope(NamedTuple):
    instance: Instance
    bindings: Bindings
    own: Slot | None
    goal_stack: GoalStack | None


def _negated(window: Window) -> Window:
    return -window[1], -window[0]


class PredicateSearch:
    def __init__(self, search: SubgoalFinder) -> None:
        self.search = search
        self.marks = search.plan.node_map
        self.level = search.plan.program.cutoff
        self._query_engines: dict[Slot | None, QueryEngine] = {}
        self._seen: set[object] = set()

    def _query_engine(self, own: Slot | None = None) -> QueryEngine:
        if own not in self._query_engines:
            outlook, case = self.search.bounds, self.search.case
            assert case.facts
            states = {Bound.LOWER: outlook.low, Bound.ACTUAL: outlook.state, Bound.UPPER: outlook.high}
            self._query_engines[own] = QueryEngine(case.facts, case, states, own, factoring=False)
        return self._query_engines[own]

    # Where it starts

    def goal(self, query: Query) -> Subgoals:
        atoms = (part for part in terms.walk(query.premise) if isinstance(part, terms.Atom))
        may_deny = any(
            self._query_engine().lowering.predicates.is_two_sided(each.predicate) for each in atoms
        )
        scope = _Scope(self.search.case, query.constants, None, None)
        return self._each_binding(query.premise, [], scope, (-1.0 if may_deny else 0.0, math.inf))

    def step(
        self, step: Relational, output: int, instance: Instance, window: Window, goal_stack: GoalStack | None
    ) -> Subgoals:
        assert isinstance(step.job, Job)
        subject, _, own = step.job
        query_engine = self._query_engine(own)
        scope = _Scope(instance, query_engine.instance_bindings(instance), own, goal_stack)
        if isinstance(subject, Conclusion | Advice):
            values = [step.values[output] if output >= 0 else None] * len(head_of(subject))
            reason: Any = subject
            above = goal_stack
            if goal_stack and getattr(goal_stack.reason, "rule", None) is subject.rule:
                reason, above = goal_stack.reason, goal_stack.parent
            inner = scope._replace(goal_stack=GoalStack(reason, instance, above))
            yield self._rule(subject, values, inner, (self.level, math.inf)), goal_stack
        elif subject is not None:
            yield self._term(subject, scope, window), goal_stack
        else:
            for fact in query_engine.contradictions(Bound.ACTUAL):
                yield self._fact(*fact, EVERYTHING, goal_stack), goal_stack

    # Facts and rules

    def _fact(
        self,
        predicate: Predicate,
        values: tuple[Value | None, ...],
        window: Window,
        goal_stack: GoalStack | None,
    ) -> Subgoals:
        query_engine, case = self._query_engine(), self.search.case
        is_one_sided = not query_engine.lowering.predicates.is_two_sided(predicate)
        # What only matters once it holds does not care whether a rule fails or is just undecided.
        least = self.level if window[0] >= 0 and is_one_sided else math.nextafter(-self.level, -1)
        if (predicate, values, least) in self._seen:
            return
        self._seen.add((predicate, values, least))
        for derivation in predicate.derivations:
            scope = _Scope(case, {}, None, GoalStack(derivation, case, goal_stack))
            yield self._rule(derivation, values, scope, (least, math.inf)), goal_stack
        if predicate.ask and None not in values and not given_certainties(query_engine, predicate, [values]):  # type: ignore[list-item]
            fact = Fact(predicate, values)  # type: ignore[arg-type]
            if fact.fits and (
                not predicate.derivations or query_engine.fact(fact, Bound.LOWER) <= self.level
            ):
                yield PendingQuestion(fact, case, goal_stack), goal_stack

    def _rule(
        self, consequent: Consequent, values: Sequence[Value | None], scope: _Scope, window: Window
    ) -> Subgoals:
        query_engine = self._query_engine(scope.own)
        if (bindings := match_head(query_engine, consequent, values)) is not None:
            strength = [*filter(None, [getattr(consequent, "strength", None)])]
            scope = scope._replace(bindings={**scope.bindings, **bindings})
            yield from self._each_binding(
                query_engine.lowering.query_terms.conclusion(consequent)[0],
                strength,
                scope,
                window,
                is_rule=True,
            )

    def _each_binding(
        self,
        premise: terms.Premise,
        results: list[terms.Expression],
        scope: _Scope,
        window: Window,
        test: terms.Unsettled | None = None,
        is_rule: bool = False,
    ) -> Subgoals:
        """The premise and the results, for each binding that may be above the window's low end and could
        still change.
        """
        query_engine, context = self._query_engine(scope.own), scope.instance.context
        if not any(map(query_engine.lowering.partials.varies, [premise, *results])):
            return
        open_ = query_engine.lowering.query_terms.while_unsettled(premise, tuple(results), test)
        try:
            rows: Iterable[tuple[Bindings, float]] = chain(
                query_engine.bindings(open_, context, [scope.bindings], Bound.UPPER),
                query_engine.partial_bindings(open_, context, scope.bindings, Bound.UPPER),
            )
        except UnboundVariable:  # It waits for a value that something around it has to bind.
            rows = [({}, 1.0)]
        for row, high in rows:
            if high > window[0]:
                inner = scope._replace(bindings={**scope.bindings, **row})
                if is_rule and scope.goal_stack:
                    inner = inner._replace(goal_stack=replace(scope.goal_stack, bindings=inner.bindings))
                yield self._term(premise, inner, window), inner.goal_stack
                yield from ((self._term(each, inner, EVERYTHING), inner.goal_stack) for each in results)

    # Terms

    def _term(self, term: terms.Term, scope: _Scope, window: Window) -> Subgoals:
        instance, bindings, own, goal_stack = scope
        is_premise = isinstance(term, terms.Premise)
        if not terms.is_relational(term):
            lowered: Any = self.marks.premises if is_premise else self.marks.values
            if (refs := lowered.get((term, instance.context, own))) is not None:
                needs = [(refs, window)] if is_premise else [(ref, EVERYTHING) for ref in dict.fromkeys(refs)]
                yield from ((subgoal, goal_stack) for subgoal in self.search.relevant(needs, instance))
                return
        if not self._query_engine(own).lowering.partials.varies(term):
            return
        low, high = -math.inf, math.inf
        if bindings.keys() >= set(names_in(term, instance.context)):
            query_engine = self._query_engine(own)
            if isinstance(term, terms.Premise):
                low, high = (
                    query_engine.certainty(term, instance.context, bindings, bound)
                    for bound in (Bound.LOWER, Bound.UPPER)
                )
                if not (low < high and low < window[1] and high > window[0]):
                    return
            elif not query_engine.could_change(term, instance.context, bindings):
                return
        yield from self._parts(
            term, scope, (max(window[0], low), min(window[1], high)) if is_premise else window
        )

    def _parts(self, term: terms.Term, scope: _Scope, window: Window) -> Subgoals:
        goal_stack, holds = scope.goal_stack, crossing(self.level)
        windows = [EVERYTHING] * len(terms.parts(term))
        match term:
            case terms.Logic("and" | "or"):
                windows = [window] * len(windows)
            case terms.Logic("not" | "implies" | "unless" | "unproven" as operator):
                own = {
                    "not": [_negated(window)],
                    "implies": [_negated(window), window],
                    "unless": [window, holds],
                }
                windows = own.get(operator, [holds])
            case terms.BindsValue(attribute, variable):
                yield from self._takes(attribute, scope.bindings.get(variable), scope, window)
                return
            case terms.BindingQuantifier(operator, body=body) | terms.Quantified(operator, body=body):
                if operator == "forall":
                    body, window = self._query_engine().lowering.query_terms.negation(body), _negated(window)
                yield from self._over(getattr(term, "context", None), scope, body, [], window)
                return
            case terms.BindingAggregate(term=value, filter=filter_):
                window = math.nextafter(-self.level, -1), holds[1]
                test = self._query_engine().lowering.query_terms.memo(
                    term, "member", lambda: unsettled_member(term)
                )
                yield from self._over(term.context, scope, filter_, [*filter(None, [value])], window, test)
                return
        for part, inner in zip(terms.parts(term), windows, strict=True):
            yield self._term(part, scope, inner), goal_stack
        if isinstance(term, terms.Atom):
            query_engine, context = self._query_engine(scope.own), scope.instance.context
            values = tuple(query_engine.value(each, context, scope.bindings)[0] for each in term.arguments)
            yield self._fact(term.predicate, values, window, goal_stack), goal_stack

    def _takes(self, attribute: Attribute, value: Value | None, scope: _Scope, window: Window) -> Subgoals:
        instance = scope.instance.ancestor(attribute.context)
        slots = [attribute.slot(value)] if value in attribute.values.values() else attribute.slots.values()
        holdings = [
            self.marks.before_self_reference[slot] if slot is scope.own else self.marks.slots[slot]
            for slot in slots
        ]
        if value in attribute.values.values():
            needs = [(holdings[0].certainties[value], window)]  # type: ignore[index]
        else:
            needs = [(ref, EVERYTHING) for each in holdings for ref in each.refs()]
        # A value that the facts suggest for a text, say, is only one of many that the answer could bring.
        goal_stack = (
            scope.goal_stack and replace(scope.goal_stack, bindings={})
            if holdings[0].scalar
            else scope.goal_stack
        )
        yield from ((subgoal, goal_stack) for subgoal in self.search.relevant(needs, instance))

    def _over(
        self,
        context: Context | None,
        scope: _Scope,
        premise: terms.Premise,
        results: list[terms.Expression],
        window: Window,
        test: terms.Unsettled | None = None,
    ) -> Subgoals:
        """Each binding in each instance of the context, and then whether there are more instances."""
        if not context:
            yield from self._each_binding(premise, results, scope, window, test)
            return
        way = contexts_down_to(scope.instance.context, context)
        top = scope.instance.ancestor(way[0].parent or context)
        for instance in top.descendants(context):
            inner = scope._replace(
                instance=instance,
                bindings={**scope.bindings, **self._query_engine().instance_bindings(instance)},
            )
            yield self._each_binding(premise, results, inner, window, test), scope.goal_stack
        for each in reversed(way):
            for parent in top.descendants(each.parent or each):
                if parent.list_end(each) is None:
                    yield PendingQuestion(each, parent, scope.goal_stack), scope.goal_stack
