"""Typed premises and expressions. They compare by identity."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from expert.operators.codec import Value
from expert.operators.functions import Signature

if TYPE_CHECKING:
    from expert.compiler.program import Attribute, Context


@dataclass(eq=False, slots=True)
class Truth:
    holds: bool


@dataclass(eq=False, slots=True)
class Is:
    """The certainty stored for a value. For a `yes/no` attribute the value is True."""

    attribute: Attribute
    value: Value


@dataclass(eq=False, slots=True)
class Known:
    attribute: Attribute


@dataclass(eq=False, slots=True)
class Logic:
    """`not`, `unproven`, `and`, `or`, `xor`, `implies`, `iff` or `unless`."""

    operator: str
    operands: Sequence[Premise]


@dataclass(eq=False, slots=True)
class Compare:
    """`<`, `<=`, `>`, `>=`, `=` or `!=` of two operands, or `in` of a value and the ends of a range."""

    operator: str
    operands: Sequence[Expression]


@dataclass(eq=False, slots=True)
class Quantified:
    operator: str
    context: Context
    body: Premise


@dataclass(eq=False, slots=True)
class Constant:
    type: str
    value: Value


@dataclass(eq=False, slots=True)
class Read:
    """The most certain value of an attribute. A `one of` reads as text."""

    type: str
    attribute: Attribute


@dataclass(eq=False, slots=True)
class Apply:
    type: str
    name: str
    signature: Signature
    operands: Sequence[Expression]


@dataclass(eq=False, slots=True)
class CertaintyOf:
    premise: Premise
    type: str = "number"


@dataclass(eq=False, slots=True)
class When:
    type: str
    condition: Premise
    then: Expression
    otherwise: Expression


@dataclass(eq=False, slots=True)
class Score:
    premises: Sequence[Premise]
    weights: Sequence[float]
    type: str = "number"


@dataclass(eq=False, slots=True)
class Aggregate:
    """`count` has no term."""

    type: str
    operator: str
    context: Context
    term: Expression | None
    filter: Premise


Premise = Truth | Is | Known | Logic | Compare | Quantified
Expression = Constant | Read | Apply | CertaintyOf | When | Score | Aggregate
Term = Premise | Expression

TRUE = Truth(True)
YES, NO = Constant("yes/no", True), Constant("yes/no", False)


def parts(term: Term) -> Sequence[Term]:
    """The terms directly inside this one."""
    match term:
        case Logic() | Compare() | Apply():
            return term.operands
        case Quantified():
            return [term.body]
        case CertaintyOf():
            return [term.premise]
        case When():
            return [term.condition, term.then, term.otherwise]
        case Score():
            return term.premises
        case Aggregate():
            return [term.filter, term.term] if term.term else [term.filter]
    return ()


def walk(term: Term) -> Iterator[Term]:
    """The term and everything inside it, from left to right."""
    stack = [term]
    while stack:
        term = stack.pop()
        yield term
        stack += reversed(parts(term))


def conjuncts(premise: Premise) -> Sequence[Premise]:
    if type(premise) is Logic and premise.operator == "and":
        return premise.operands
    return () if premise is TRUE else (premise,)
