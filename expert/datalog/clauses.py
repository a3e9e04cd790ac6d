"""Relations, and the clauses that define them.

A row is a tuple of values with a number, which is usually its certainty. A clause offers its head a number
for each binding of its variables. The certainty of a binding is the least among its literals.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from expert.datalog.vm.join_kernel import EMIT_CERTAINTY, EQUAL
from expert.datalog.vm.storage_kernel import MAXIMUM
from expert.operators.base import Array
from expert.values import Codec, Value, ValueType


@dataclass(frozen=True, slots=True)
class Const:
    """An argument that is not a variable."""

    value: Value
    type: ValueType | None = None
    """Keeps apart what Python takes for equal, such as True and 1."""


Argument = Hashable
"""A `Fixed`, or anything else as a variable."""


@dataclass(eq=False, slots=True)
class Relation:
    arity: int
    kind: int = MAXIMUM
    """How the numbers offered for one row are joined."""
    needs: frozenset[int] = frozenset()
    """The columns that its clauses cannot bind, so that whoever reads it has to."""
    clauses: list[Clause] = field(default_factory=list)
    parts: int = 1
    """How many numbers a given row has."""
    origin: Any = None
    """For a given relation, whatever says where its rows come from."""
    is_predicate: bool = False
    """Whether it stands for a predicate rather than for part of a premise. Every cycle has one."""
    is_selective: bool = False
    """Whether it has so few rows that its values are worth narrowing other relations by."""


@dataclass(frozen=True, slots=True)
class Scan:
    """Takes each row that matches. With `into`, the row's number goes there and is not a certainty."""

    relation: Relation
    arguments: tuple[Argument, ...]
    into: Hashable = None


@dataclass(frozen=True, slots=True)
class Lookup:
    """Takes the number of one row, or the default if there is none."""

    relation: Relation
    arguments: tuple[Argument, ...]
    default: float = -1.0
    negated: bool = False
    into: Hashable = None


@dataclass(frozen=True, slots=True)
class Comparison:
    """Compares two numbers. `outcomes` is some of LESS, SAME and MORE; SAME alone can bind either side."""

    orderings: int
    arguments: tuple[Argument, Argument]


class BindingBatch(NamedTuple):
    """Some bindings, as a column for each thing that a `Compute` takes."""

    arguments: list[Array]
    reals: list[Array]
    """Each is `[part, binding]`."""
    certainty: Array
    codec: Codec


@dataclass(frozen=True, slots=True)
class Compute:
    """Works on many bindings at once, and gives their certainties and perhaps a result."""

    function: Callable[[BindingBatch], tuple[Array | float, Array | None]]
    arguments: tuple[Argument, ...]
    reals: tuple[Hashable, ...] = ()
    binds: Argument = None
    into: Hashable = None
    may_fail: bool = False
    """Whether it may raise, and so should only see the bindings that pass everything else."""


Literal = Scan | Lookup | Comparison | Compute


@dataclass(eq=False, slots=True)
class Clause:
    head: tuple[Argument, ...]
    body: Sequence[Literal]
    label: str
    """What an error calls it."""
    offer: int = EMIT_CERTAINTY
    """PASSING offers the certainty. FIRING offers that times the amount and FLAGGING just the amount, both
    only above `level` and otherwise 0. With none of them it is always the amount. LOGARITHM may be added."""
    floor: float = -1.0
    ceiling: float = math.inf
    """Only a binding whose certainty is above the floor and not above the ceiling counts."""
    level: float = 0.0
    factor: float = 1.0
    amount: Hashable = None
    """A variable or a real to multiply the factor by."""
    needs_doubt: bool = False
    """Whether it can only offer anything once some row that it reads has been uncertain."""


def variables(arguments: Iterable[Argument]) -> list[Argument]:
    return [each for each in arguments if type(each) is not Const]


def is_bound(argument: Argument, bound: set[Argument]) -> bool:
    return type(argument) is Const or argument in bound


def is_ready(literal: Literal, bound: set[Argument]) -> bool:
    """Whether the literal can be evaluated, given these variables and reals."""
    known = [is_bound(each, bound) for each in literal.arguments]
    if isinstance(literal, Scan):
        return all(known[column] for column in literal.relation.needs)
    if isinstance(literal, Comparison) and literal.orderings == EQUAL:
        return any(known)
    return all(known) and (not isinstance(literal, Compute) or bound.issuperset(literal.reals))


def bound_after(literal: Literal) -> list[Argument]:
    """The variables and reals that are bound after the literal."""
    extra = [getattr(literal, "into", None), getattr(literal, "binds", None)]
    return variables(literal.arguments) + [each for each in extra if each is not None]


def atoms(clause: Clause) -> Iterator[Scan | Lookup]:
    return (literal for literal in clause.body if isinstance(literal, Scan | Lookup))
