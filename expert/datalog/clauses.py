"""The input of the engine: relations, and the clauses that define them.

A row is a tuple of values with a number, which is usually its certainty. A clause emits a number to its head
for each binding of its variables. The certainty of a binding is the least among its literals. A *real* is a
variable that holds a float as it is, rather than a 32-bit code.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from threading import RLock
from typing import Any, NamedTuple

from expert.datalog.vm.join_kernel import EMIT_CERTAINTY, EQUAL
from expert.datalog.vm.storage_kernel import MAXIMUM
from expert.operators.base import Array
from expert.values import Codec, Value, ValueType


@dataclass(frozen=True, slots=True)
class Const:
    """A constant argument."""

    value: Value
    type: ValueType | None = None
    """Keeps apart what Python takes for equal, such as True and 1."""


Argument = Hashable
"""A `Const`, or any other object as a variable."""


@dataclass(eq=False, slots=True)
class Relation:
    """The definition of a set of rows, which are given or derived by clauses. An `Extent` holds them."""

    arity: int
    merge: int = MAXIMUM
    """How the numbers that are emitted for one row are merged."""
    needs: frozenset[int] = frozenset()
    """Its input columns: its clauses cannot bind them, so whoever reads it has to."""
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
    """A positive atom, which matches each row. With `into`, the row's number goes to that real instead."""

    relation: Relation
    arguments: tuple[Argument, ...]
    into: Hashable = None


@dataclass(frozen=True, slots=True)
class Lookup:
    """An atom with all its arguments bound, which takes that row's number, or else the default."""

    relation: Relation
    arguments: tuple[Argument, ...]
    default: float = -1.0
    negated: bool = False
    into: Hashable = None


@dataclass(frozen=True, slots=True)
class Comparison:
    """Compares two numbers. `orderings` has some of LESS, EQUAL, GREATER and EXACTLY. Just EQUAL binds."""

    orderings: int
    arguments: tuple[Argument, Argument]


class BindingBatch(NamedTuple):
    """Many bindings, as a column for each argument and real of a `Compute`."""

    arguments: list[Any]
    """Each is a `DoubleDouble`, or a plain array of whole numbers."""
    reals: list[Array]
    """Each is `[part, binding]`."""
    certainty: Array
    codec: Codec
    lock: RLock
    """The lock of the database, which the caller holds."""


@dataclass(frozen=True, slots=True)
class Compute:
    """Calls a numpy function on a batch of bindings, for their certainties and perhaps a result."""

    function: Callable[[BindingBatch], tuple[Array | float, Any]]
    arguments: tuple[Argument, ...]
    reals: tuple[Hashable, ...] = ()
    binds: Argument = None
    into: Hashable = None
    """A real for the result's head, tail and error."""
    may_fail: bool = False
    """Whether it may raise, and so should only see the bindings that pass everything else."""
    is_exact: bool = False
    """Whether the variable that it binds keeps all the digits of the result."""


Literal = Scan | Lookup | Comparison | Compute


@dataclass(eq=False, slots=True)
class Clause:
    """A rule `head :- body`, with what it emits for each binding."""

    head: tuple[Argument, ...]
    body: Sequence[Literal]
    label: str
    """What an error calls it."""
    emit: int = EMIT_CERTAINTY
    """What a binding gives the head: with EMIT_CERTAINTY its certainty, and with no flag the amount.

    EMIT_PRODUCT gives their product and EMIT_FLAG the amount, but 0 up to `threshold`. EMIT_LOG may be added.
    """
    floor: float = -1.0
    ceiling: float = math.inf
    """Only a binding whose certainty is above the floor and not above the ceiling counts."""
    threshold: float = 0.0
    factor: float = 1.0
    amount: Hashable = None
    """The amount is `factor`, times this variable or real if there is one."""
    needs_uncertain: bool = False
    """Whether it can only emit anything once some row that it reads has been uncertain."""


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
    """Returns the variables and reals that are bound after the literal."""
    extra = [getattr(literal, "into", None), getattr(literal, "binds", None)]
    return variables(literal.arguments) + [each for each in extra if each is not None]


def atoms(clause: Clause) -> Iterator[Scan | Lookup]:
    return (literal for literal in clause.body if isinstance(literal, Scan | Lookup))
