"""Checks that rules are safe (range-restricted), and decides which condition binds each variable."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

from expert.compiler.analysis import conditions as c
from expert.compiler.analysis.conditions import Condition, Equation, Filter, Known, Name, Subquery, Use
from expert.compiler.program import terms
from expert.compiler.program.declarations import Context, Predicate
from expert.compiler.program.terms import Constant, Premise, Term, Variable
from expert.values import NUMBER


class UnboundVariable(Exception):
    """Nothing in a rule or a query can bind this variable."""

    def __init__(self, name: Name) -> None:
        self.name = name


def _as_comparison(condition: Condition, origins: dict[Name, set[int]], position: int) -> Condition:
    """Turns an equation of numbers that could not serve as a join key into an ordinary comparison.

    A key must match to 15 digits, whereas `=` compares them all. `origins` has the positions of the
    conditions whose rows each variable comes from, and gains this condition's.
    """
    if not isinstance(condition, Equation):
        origins.update({name: {position} for name in c.bound_by(condition) if name not in origins})
        return condition
    variable, expression, context = condition.variable, condition.expression, condition.context
    read = {each for name in c.names_in(expression, context) for each in origins.get(name, ())}
    is_arithmetic = isinstance(expression, terms.Apply) and variable.type is NUMBER
    if not condition.is_test:
        origins[variable] = read
    elif variable.is_exact or (is_arithmetic and origins.get(variable, {-1}) <= read):
        return Filter(terms.Compare("=", (variable, expression)), 1, context)
    return condition


class SafetyAnalysis:
    """Orders conditions so that each variable is bound before it is used, or raises `UnboundVariable`."""

    def __init__(self) -> None:
        self._subqueries: dict[tuple[c.UnresolvedSubquery, Known], Subquery | UnboundVariable] = {}
        self._unresolved: dict[object, c.UnresolvedSubquery] = {}

    def resolve(
        self, conditions: Sequence[Condition], given: Iterable[Name], wanted: Iterable[c.Operand] = ()
    ) -> list[Condition]:
        """Orders the conditions so that each has its inputs bound, from `given` on, and `wanted` is bound."""
        return self._resolve(conditions, frozenset(given), wanted)[0]

    def _resolve(
        self, conditions: Sequence[Condition], given: Known, wanted: Iterable[c.Operand]
    ) -> tuple[list[Condition], int]:
        known, waiting, penalty = set(given), list(conditions), 0
        done: list[Condition] = []
        origins: dict[Name, set[int]] = {}
        while waiting:
            options = []
            for position, condition in enumerate(waiting):
                options.append(self._option(condition, known, position))
                if options[-1][0] == (0, 0):  # None is better.
                    break
            (price, _), position, resolved = min(options)
            if price == math.inf:
                raise self._unbound_error(waiting[0], known)
            del waiting[position]
            done.append(resolved := _as_comparison(resolved, origins, len(done)))
            known.update(c.bound_by(resolved))
            penalty += int(price)
        for each in wanted:
            if not isinstance(each, Constant) and each not in known:
                raise UnboundVariable(each)
        return done, penalty

    def _option(
        self, condition: Condition, known: set[Name], position: int
    ) -> tuple[tuple[float, int], int, Condition]:
        """Returns the cost of taking the condition next, its position, and its resolved form.

        The cost is a pair: the penalty (see `Subquery`), infinite if an input is unbound, and a tie-breaker.
        """
        is_ready = c.is_known(c.needed_by(condition), known)
        match condition:
            case Use(Predicate(ask=str()), arguments, 1, True):
                is_asked = c.is_known(arguments, known)
                return (0 if is_asked else 1, 0), position, replace(condition, binds=not is_asked)
            case Equation(variable, Variable() as other) if variable in known and other not in known:
                return (0, 0), position, replace(condition, variable=other, expression=variable)
            case Equation(variable, expression, context) if is_ready:
                self.require_safe(expression, context)
                if variable in known and not c.is_pure(expression):
                    return (0, 0), position, Filter(terms.Compare("=", (variable, expression)), 1, context)
                return (0, 2), position, replace(condition, is_test=variable in known)
            case c.UnresolvedSubquery(as_filter=Filter() as check) if is_ready:
                return self._option(check, known, position)
            case c.UnresolvedSubquery() if is_ready or condition.sign > 0:
                if isinstance(subquery := self._subquery(condition, frozenset(known)), Subquery):
                    use = Use(subquery, subquery.columns, condition.sign, binds=condition.sign > 0)
                    return (subquery.penalty, 3 if condition.as_filter else 1), position, use
                is_ready = False
            case Filter(term, _, context) if is_ready:
                self.require_safe(term, context)
        return (0 if is_ready else math.inf, 0), position, condition

    def _unbound_error(self, condition: Condition, known: set[Name]) -> UnboundVariable:
        if isinstance(condition, c.UnresolvedSubquery):
            found = self._subquery(condition, frozenset(condition.columns))
            if isinstance(found, UnboundVariable):
                return found
        needed = (each for each in c.needed_by(condition) if not isinstance(each, Constant))
        return UnboundVariable(next(each for each in needed if each not in known))

    def _subquery(self, unresolved: c.UnresolvedSubquery, known: Known) -> Subquery | UnboundVariable:
        """Resolves a subquery so that it needs as few `known` columns as it can without a higher penalty."""
        key = unresolved, known.intersection(unresolved.columns)
        if key not in self._subqueries:
            best = self._attempt(unresolved, key[1])
            for column in unresolved.columns:
                if isinstance(best, Subquery) and column in best.needs:
                    other = self._attempt(unresolved, best.needs - {column})
                    best = other if isinstance(other, Subquery) and other.penalty <= best.penalty else best
            self._subqueries[key] = best
        return self._subqueries[key]

    def _attempt(self, unresolved: c.UnresolvedSubquery, needs: Known) -> Subquery | UnboundVariable:
        try:
            resolved = [self._resolve(branch, needs, unresolved.columns) for branch in unresolved.branches]
        except UnboundVariable as error:
            return error.with_traceback(None)
        branches, penalty = [branch for branch, _ in resolved], sum(penalty for _, penalty in resolved)
        return Subquery(unresolved.term, unresolved.columns, needs, branches, penalty)

    def require_safe(self, term: Term, context: Context) -> None:
        """Raises `UnboundVariable` if any quantifier or aggregate in the term is unsafe."""
        if not terms.is_relational(term):
            return
        if isinstance(term, terms.BindingAggregate):
            self.members(term, context)
            for each in filter(None, [term.term]):
                self.require_safe(each, term.context or context)
        elif c.needs_rows(term):
            self.use(term, context, c.names_in(term, context))  # type: ignore[arg-type]
        else:
            for part in terms.parts(term):
                self.require_safe(part, context)

    def _resolved_subquery(
        self,
        key: tuple[Term, Context],
        given: Iterable[Name],
        columns: Iterable[Name],
        branches: list[list[Condition]],
    ) -> Subquery:
        unresolved = self._unresolved.setdefault(
            key, c.UnresolvedSubquery(key[0], tuple(columns), branches, 1)
        )
        if isinstance(subquery := self._subquery(unresolved, frozenset(given)), UnboundVariable):
            raise UnboundVariable(subquery.name)
        return subquery

    def use(self, term: Premise, context: Context, given: Iterable[Name]) -> Use:
        """Returns a source with a column for each name in the premise, and its certainty as the value."""
        conditions = c.flatten(term, 1, context)
        match conditions:
            case [Use(_, arguments) as use] if use.sign > 0 and len(set(arguments)) == len(arguments):
                return use
        columns, branches = c.names_in(term, context), c.branches_of(term, 1, context)
        subquery = self._resolved_subquery((term, context), given, columns, branches)
        return Use(subquery, subquery.columns)

    def members(self, aggregate: terms.BindingAggregate, context: Context) -> Subquery:
        """Returns the bindings that an aggregate ranges over, as a subquery with one branch."""
        outer, inner = c.names_in(aggregate, context), aggregate.context or context
        own = [*aggregate.variables, *(c.contexts_down_to(context, inner) if aggregate.context else ())]
        branch = c.instance_conditions(context, aggregate.context) + c.flatten(aggregate.filter, 1, inner)
        return self._resolved_subquery((aggregate, context), outer, [*outer, *own], [branch])
