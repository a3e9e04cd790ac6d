"""Formulas of two-valued logic, and their truth in a finite model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from expert.authoring.solving import Deadline


@dataclass(frozen=True, slots=True)
class Formula:
    """A connective, `=`, a quantifier with the variable it binds, or a `predicate`, `function` or `variable`.

    A letter is a predicate without operands, and a constant is a function without any.
    """

    operator: str
    operands: tuple[Formula, ...] = ()
    name: str = ""


@dataclass(frozen=True, slots=True)
class LogicSymbol:
    """A name in a formula, with its role."""

    name: str
    category: str
    """`predicate` or `function`."""
    arity: int


@dataclass(frozen=True)
class Model:
    """An interpretation of the names, over things numbered 1 to `size`. A propositional model has size 0."""

    letters: dict[str, bool]
    size: int = 0
    constants: dict[str, int] = field(default_factory=dict)
    predicates: dict[str, set[tuple[int, ...]]] = field(default_factory=dict)
    functions: dict[str, dict[tuple[int, ...], int]] = field(default_factory=dict)


def is_true(formula: Formula, model: Model, deadline: Deadline) -> bool:
    things = range(1, model.size + 1)

    def thing(term: Formula, bound: Mapping[str, int]) -> int:
        if term.operator == "variable":
            return bound[term.name]
        if not term.operands:
            return model.constants[term.name]
        return model.functions[term.name][tuple(thing(each, bound) for each in term.operands)]

    def truth(part: Formula, bound: Mapping[str, int]) -> bool:
        operands = part.operands
        values = (truth(each, bound) for each in operands)
        match part.operator:
            case "predicate" if operands:
                return tuple(thing(each, bound) for each in operands) in model.predicates[part.name]
            case "predicate":
                return model.letters[part.name]
            case "=":
                return thing(operands[0], bound) == thing(operands[1], bound)
            case "not":
                return not next(values)
            case "and":
                return all(values)
            case "or":
                return any(values)
            case "implies":
                return not next(values) or next(values)
            case "iff":
                return next(values) == next(values)
            case "xor":
                return next(values) != next(values)
        deadline.check()  # Nested quantifiers take exponential time.
        cases = (truth(operands[0], {**bound, part.name: each}) for each in things)
        return all(cases) if part.operator == "forall" else any(cases)

    return truth(formula, {})
