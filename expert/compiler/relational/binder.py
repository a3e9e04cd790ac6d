"""Settles which condition binds each variable."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

from expert.compiler import terms
from expert.compiler.program import Context, Predicate
from expert.compiler.relational.conditions import (
    Check,
    Condition,
    Equation,
    Group,
    Known,
    Name,
    Nested,
    Operand,
    Use,
    bound_by,
    branches_of,
    flatten,
    is_known,
    is_leaf,
    is_plain,
    links,
    names_in,
    needed_by,
    way_down,
)
from expert.compiler.terms import Constant, Premise, Term, Variable


class Unbound(Exception):
    def __init__(self, name: Name) -> None:
        self.name = name


def _as_comparison(condition: Condition, origins: dict[Name, set[int]], place: int) -> Condition:
    """Turns an equation of numbers that could not serve as a join key into an ordinary comparison.

    A key must match to 15 digits, whereas `=` allows for the rounding of the variables on the way. `origins`
    has the places of the conditions whose rows each variable comes from, and gains this condition's.
    """
    if not isinstance(condition, Equation):
        origins.update({name: {place} for name in bound_by(condition) if name not in origins})
        return condition
    variable, expression, context = condition.variable, condition.expression, condition.context
    read = {each for name in names_in(expression, context) for each in origins.get(name, ())}
    if not condition.is_test:
        origins[variable] = read
    elif (
        isinstance(expression, terms.Apply)
        and variable.type == "number"
        and origins.get(variable, {-1}) <= read
    ):
        return Check(terms.Compare("=", (variable, expression)), 1, context)
    return condition


class Binder:
    """It raises `Unbound` if nothing can bind a variable."""

    def __init__(self) -> None:
        self._groups: dict[tuple[Nested, Known], Group | Unbound] = {}
        self._nested: dict[object, Nested] = {}

    def resolve(
        self, conditions: Sequence[Condition], given: Iterable[Name], wanted: Iterable[Operand] = ()
    ) -> list[Condition]:
        return self._resolve(conditions, frozenset(given), wanted)[0]

    def _resolve(
        self, conditions: Sequence[Condition], given: Known, wanted: Iterable[Operand]
    ) -> tuple[list[Condition], int]:
        known, waiting, leaps = set(given), list(conditions), 0
        done: list[Condition] = []
        origins: dict[Name, set[int]] = {}
        while waiting:
            options = []
            for place, condition in enumerate(waiting):
                options.append(self._option(condition, known, place))
                if options[-1][0] == (0, 0):  # None is better.
                    break
            (price, _), place, resolved = min(options)
            if price == math.inf:
                raise self._culprit(waiting[0], known)
            del waiting[place]
            done.append(resolved := _as_comparison(resolved, origins, len(done)))
            known.update(bound_by(resolved))
            leaps += int(price)
        for each in wanted:
            if not isinstance(each, Constant) and each not in known:
                raise Unbound(each)
        return done, leaps

    def _option(
        self, condition: Condition, known: set[Name], place: int
    ) -> tuple[tuple[float, int], int, Condition]:
        """The leaps that the condition takes now and how late it would rather come, its place, and its
        settled form.
        """
        is_ready = is_known(needed_by(condition), known)
        match condition:
            case Use(Predicate(ask=str()), arguments, 1, True):
                is_asked = is_known(arguments, known)
                return (0 if is_asked else 1, 0), place, replace(condition, binds=not is_asked)
            case Equation(variable, Variable() as other) if variable in known and other not in known:
                return (0, 0), place, replace(condition, variable=other, expression=variable)
            case Equation(variable, expression, context) if is_ready:
                self.require_sound(expression, context)
                if variable in known and not is_plain(expression):
                    return (0, 0), place, Check(terms.Compare("=", (variable, expression)), 1, context)
                return (0, 2), place, replace(condition, is_test=variable in known)
            case Nested(as_check=Check() as check) if is_ready:
                return self._option(check, known, place)
            case Nested() if is_ready or condition.sign > 0:
                if isinstance(group := self._group(condition, frozenset(known)), Group):
                    use = Use(group, group.columns, condition.sign, binds=condition.sign > 0)
                    return (group.leaps, 3 if condition.as_check else 1), place, use
                is_ready = False
            case Check(term, _, context) if is_ready:
                self.require_sound(term, context)
        return (0 if is_ready else math.inf, 0), place, condition

    def _culprit(self, condition: Condition, known: set[Name]) -> Unbound:
        if isinstance(condition, Nested) and isinstance(
            fault := self._group(condition, frozenset(condition.columns)), Unbound
        ):
            return fault
        return Unbound(
            next(
                each for each in needed_by(condition) if not isinstance(each, Constant) and each not in known
            )
        )

    def _group(self, nested: Nested, known: Known) -> Group | Unbound:
        """The group with as few of the known columns as it can do with, without more leaps."""
        key = nested, known.intersection(nested.columns)
        if key not in self._groups:
            best = self._attempt(nested, key[1])
            for column in nested.columns:
                if isinstance(best, Group) and column in best.needs:
                    other = self._attempt(nested, best.needs - {column})
                    best = other if isinstance(other, Group) and other.leaps <= best.leaps else best
            self._groups[key] = best
        return self._groups[key]

    def _attempt(self, nested: Nested, needs: Known) -> Group | Unbound:
        try:
            resolved = [self._resolve(branch, needs, nested.columns) for branch in nested.branches]
        except Unbound as fault:
            return fault.with_traceback(None)
        return Group(
            nested.term,
            nested.columns,
            needs,
            [branch for branch, _ in resolved],
            sum(leaps for _, leaps in resolved),
        )

    def require_sound(self, term: Term, context: Context) -> None:
        if not terms.is_relational(term):
            return
        if isinstance(term, terms.Tally):
            self.members(term, context)
            for each in filter(None, [term.term]):
                self.require_sound(each, term.context or context)
        elif is_leaf(term):
            self.use(term, context, names_in(term, context))  # type: ignore[arg-type]
        else:
            for part in terms.parts(term):
                self.require_sound(part, context)

    def _settled(
        self,
        key: tuple[Term, Context],
        given: Iterable[Name],
        columns: Iterable[Name],
        branches: list[list[Condition]],
    ) -> Group:
        nested = self._nested.setdefault(key, Nested(key[0], tuple(columns), branches, 1))
        if isinstance(group := self._group(nested, frozenset(given)), Unbound):
            raise Unbound(group.name)
        return group

    def use(self, term: Premise, context: Context, given: Iterable[Name]) -> Use:
        """A source with a column for each name in the premise, and the premise's certainty as its value."""
        conditions = flatten(term, 1, context)
        match conditions:
            case [Use(_, arguments) as use] if use.sign > 0 and len(set(arguments)) == len(arguments):
                return use
        group = self._settled((term, context), given, names_in(term, context), branches_of(term, 1, context))
        return Use(group, group.columns)

    def members(self, tally: terms.Tally, context: Context) -> Group:
        """The bindings that an aggregate ranges over, as one branch."""
        outer, inner = names_in(tally, context), tally.context or context
        own = [*tally.variables, *(way_down(context, inner) if tally.context else ())]
        branch = links(context, tally.context) + flatten(tally.filter, 1, inner)
        return self._settled((tally, context), outer, [*outer, *own], [branch])
