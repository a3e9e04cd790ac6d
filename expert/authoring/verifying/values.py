"""The value of a node of the graph as a function of the answers: enumerated or symbolic.

Most nodes have only a few possible values, which the engine's own operator computes.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import product
from typing import Any

import numpy as np

from expert.authoring.verifying.constants import WithTail, as_fraction, error_in, from_column, to_column
from expert.authoring.verifying.smtlib import FALSE, TRUE, ZERO, Script, negated, real
from expert.authoring.verifying.symbolic import (
    ROUNDING,
    WHOLE,
    Precision,
    Symbolic,
    chosen,
    common_grid,
    negative,
)
from expert.operators.base import Array
from expert.operators.double_double import heads
from expert.util import switches

Enumerated = dict[float, str]
"""Each possible value with its guard, the formula for when it is taken. Exactly one guard is true."""

UNKNOWN = math.nan
"""A dict finds NaN by identity, so keys must use this very object."""


NodeValue = Enumerated | Symbolic


class Unencodable(Exception):
    """Something has no translation. The message names it."""


def constant(value: float) -> Enumerated:
    return {value if value == value else UNKNOWN: TRUE}


def enumerated(value: NodeValue) -> Enumerated:
    if isinstance(value, Symbolic):
        raise Unencodable("values that compete with certainties that cannot be listed")
    return value


def is_small(args: Sequence[NodeValue]) -> bool:
    return (
        all(isinstance(each, dict) for each in args)
        and math.prod(map(len, args)) <= switches.MOST_COMBINATIONS
    )


class ValueScript(Script):
    """A script that also builds and tests the values of nodes."""

    def merge_guards(self, pairs: Iterable[tuple[float, str]]) -> Enumerated:
        guards = defaultdict(list)
        for value, guard in pairs:
            if guard != FALSE:
                guards[value if value == value else UNKNOWN].append(guard)
        return {value: self.any(each) if len(guards) > 1 else TRUE for value, each in guards.items()}

    def either(self, condition: str, then: float = 1.0, otherwise: float = -1.0) -> Enumerated:
        return self.merge_guards([(then, condition), (otherwise, negated(condition))])

    def one_of(self, key: Hashable, count: int) -> list[str]:
        """Returns `count` formulas of which exactly one is true. The solver is free to choose which."""
        guards, rest = [], TRUE
        for place in range(count - 1):
            chosen = self.free("Bool", (key, place))
            guards.append(self.all([rest, chosen]))
            rest = self.all([rest, negated(chosen)])
        return [*guards, rest]

    def where(self, value: NodeValue, test: Callable[[float], bool]) -> str:
        """Returns a formula for an enumerated value passing the test."""
        passing = [guard for each, guard in enumerated(value).items() if test(each)]
        return TRUE if len(passing) == len(value) else self.any(passing)

    def above(self, value: NodeValue, level: float = 0.0) -> str:
        if isinstance(value, Symbolic):
            return self.all([value.defined, self.named("Bool", f"(> {value.term} {real(level)})")])
        return self.where(value, lambda each: each > level)

    def is_defined(self, value: NodeValue) -> str:
        return value.defined if isinstance(value, Symbolic) else self.where(value, math.isfinite)

    def apply_to_all(self, function: Callable[[Array], Array], args: Sequence[NodeValue]) -> Enumerated:
        """Applies a function of `x[argument, combination]` to every combination of the arguments' floats."""
        return self.apply_to_columns(lambda columns: function(np.array([*map(heads, columns)])), args)

    @np.errstate(all="ignore")
    def apply_to_columns(self, function: Callable[[list[Any]], Any], args: Sequence[NodeValue]) -> Enumerated:
        """Applies a function of a plain or exact column for each argument to every combination of values."""
        cases = [enumerated(each) for each in args]
        if not is_small(cases):
            raise Unencodable("so many combinations of uncertain evidence")
        results = from_column(function([*map(to_column, zip(*product(*cases), strict=True))]))
        guards = map(self.all, product(*(each.values() for each in cases)))
        return self.merge_guards(zip(results, guards, strict=True))

    def as_number(self, value: NodeValue) -> Symbolic:
        if isinstance(value, Symbolic):
            return value
        finite = [each for each in value if math.isfinite(each)]
        term = real(as_fraction(finite[-1])) if finite else ZERO
        for each in finite[:-1]:
            term = self.if_then_else("Real", value[each], real(as_fraction(each)), term)
        return Symbolic(
            self.is_defined(value), term, self._precision(value), FALSE, max(map(abs, finite), default=0.0)
        )

    def _precision(self, value: Enumerated) -> Precision:
        finite = [each for each in value if math.isfinite(each)]
        precision = common_grid(self, [WHOLE], math.lcm(*(as_fraction(each).denominator for each in finite)))
        if not (long := [each for each in finite if isinstance(each, WithTail)]):
            return precision
        if any(error_in(each) < 0 for each in long):
            may_be_exact = self.where(value, lambda each: error_in(each) >= 0)
            precision = Precision(may_be_approximate=True, may_be_exact=may_be_exact)
        errors = [(abs(error_in(each)), abs(each)) for each in long]
        relative = [error / size for error, size in errors if error < size * 1e-6]
        extra = [error for error, size in errors if error >= size * 1e-6]
        return precision._replace(relative=max([ROUNDING, *relative]), extra=real(max(extra, default=0.0)))

    def minus(self, value: NodeValue) -> NodeValue:
        if isinstance(value, Symbolic):
            return negative(self, value)
        return self.merge_guards(((-each, guard) for each, guard in value.items()))

    def select(self, condition: str, then: NodeValue, otherwise: NodeValue) -> NodeValue:
        """Returns the value that is `then` where the condition is true, and elsewhere `otherwise`."""
        if condition in (TRUE, FALSE):
            return then if condition == TRUE else otherwise
        if isinstance(then, dict) and isinstance(otherwise, dict):
            sides = (condition, then), (negated(condition), otherwise)
            return self.merge_guards(
                ((each, self.all([side, guard])) for side, cases in sides for each, guard in cases.items()),
            )
        return chosen(self, condition, self.as_number(then), self.as_number(otherwise))

    def maximum(self, args: Sequence[NodeValue]) -> NodeValue:
        return self.minus(self.minimum([self.minus(each) for each in args]))

    def minimum(self, args: Sequence[NodeValue]) -> NodeValue:
        """Returns the least of some certainties, which are never undefined."""
        if any(isinstance(each, Symbolic) for each in args):
            term, *others = (self.as_number(each).term for each in args)
            for other in others:
                term = self.if_then_else("Real", f"(< {other} {term})", other, term)
            return Symbolic(TRUE, term)
        guards = defaultdict(list)
        for value, guard in (pair for each in args for pair in enumerated(each).items()):
            guards[value].append(guard)
        ceiling = min(max(enumerated(each)) for each in args)
        pairs, none_lower = [], TRUE
        for value in sorted(each for each in guards if each <= ceiling):
            taken = TRUE if value == ceiling else self.any(guards[value])
            pairs.append((value, self.all([none_lower, taken])))
            none_lower = self.all([none_lower, negated(taken)])
        return self.merge_guards(pairs)

    def merge_certain(self, contributions: Sequence[NodeValue], proof: float = 1.0) -> list[NodeValue]:
        """Returns equivalent evidence, with all contributions that are only `proof` or 0 merged into one."""
        joined = list(contributions)
        places = [
            place for place, each in enumerate(joined) if isinstance(each, dict) and set(each) <= {0.0, proof}
        ]
        proved = self.any(enumerated(joined[place]).get(proof, FALSE) for place in places)
        for place in places:
            joined[place] = self.either(proved if place == places[0] else FALSE, proof, 0.0)
        return joined
