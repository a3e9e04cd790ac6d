"""The value of a node of the graph as a function of the answers: enumerated or symbolic.

Most nodes have only a few possible values, which the engine's own operator computes, with its rounding.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from expert.authoring.verifying.smtlib import FALSE, TRUE, Script, negated, real
from expert.operators.base import Array
from expert.util import switches

Enumerated = dict[float, str]
"""Each possible value with its guard, the formula for when it is taken. Exactly one guard is true."""

UNKNOWN = math.nan
"""A dict finds NaN by identity, so keys must use this very object."""


class Symbolic(NamedTuple):
    """A value with too many possibilities to enumerate: a formula for being defined, and a real term."""

    defined: str
    term: str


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
        """Applies a function of `x[argument, combination]` to every combination of the arguments' values."""
        cases = [enumerated(each) for each in args]
        if not is_small(cases):
            raise Unencodable("so many combinations of uncertain evidence")
        with np.errstate(all="ignore"):
            results = function(np.array(list(product(*cases)), float).T.copy()).tolist()
        guards = map(self.all, product(*(each.values() for each in cases)))
        return self.merge_guards(zip(results, guards, strict=True))

    def as_number(self, value: NodeValue) -> Symbolic:
        if isinstance(value, Symbolic):
            return value
        finite = [(real(each), guard) for each, guard in value.items() if math.isfinite(each)]
        term = finite.pop()[0] if finite else "0.0"
        for each, guard in finite:
            term = self.if_then_else("Real", guard, each, term)
        return Symbolic(self.is_defined(value), term)

    def minus(self, value: NodeValue) -> NodeValue:
        if isinstance(value, Symbolic):
            return Symbolic(value.defined, f"(- {value.term})")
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
        first, second = self.as_number(then), self.as_number(otherwise)
        return Symbolic(
            self.if_then_else("Bool", condition, first.defined, second.defined),
            self.if_then_else("Real", condition, first.term, second.term),
        )

    def extreme(self, sign: str, *args: NodeValue) -> NodeValue:
        operands = [self.as_number(each) for each in args]
        term = operands[0].term
        for each in operands[1:]:
            term = self.if_then_else("Real", f"({sign} {each.term} {term})", each.term, term)
        return Symbolic(self.all(each.defined for each in operands), term)

    def maximum(self, args: Sequence[NodeValue]) -> NodeValue:
        return self.minus(self.minimum([self.minus(each) for each in args]))

    def minimum(self, args: Sequence[NodeValue]) -> NodeValue:
        """Returns the least of some certainties, which are never undefined."""
        if any(isinstance(each, Symbolic) for each in args):
            return self.extreme("<", *args)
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
