"""Builds formulas as SMT-LIB text, which is far quicker than building z3's objects."""

import re
from collections.abc import Callable, Hashable, Iterable
from fractions import Fraction

import z3  # type: ignore[import-untyped, unused-ignore]

from expert.authoring.solving import Deadline, OutOfTime, check_within

TRUE, FALSE, ZERO = "true", "false", "0.0"
EXACT = "exact"
"""An SMT flag that makes all arithmetic rational. It helps to find a case, but is unsound for a proof."""

Solution = dict[str, bool | Fraction]

_NAMES = re.compile(r"\bv\d+").findall


def real(number: float | Fraction) -> str:
    """Returns a term for a fraction, or for a float's shortest decimal."""
    top, bottom = abs(
        number if isinstance(number, Fraction) else Fraction(str(float(number)))
    ).as_integer_ratio()
    size = f"{top}.0" if bottom == 1 else f"(/ {top}.0 {bottom}.0)"
    return f"(- {size})" if number < 0 else size


def absolute(term: str) -> str:
    return f"(ite (< {term} 0.0) (- {term}) {term})"


def within(first: str, second: str, distance: str) -> str:
    return f"(and (<= (- {first} {second}) {distance}) (<= (- {second} {first}) {distance}))"


def negated(formula: str) -> str:
    if formula in (TRUE, FALSE):
        return FALSE if formula == TRUE else TRUE
    return formula[5:-1] if formula.startswith("(not ") else f"(not {formula})"


class Script:
    """Declares variables and named terms, and solves formulas over them. Equal terms share a name."""

    def __init__(self) -> None:
        self.deadline = Deadline(0)
        self.linear_relaxations: dict[str, str] = {}
        """For each floor, product or quotient of variables, a linear constraint that its own implies."""
        self._names: dict[Hashable, str] = {}
        self._sorts: dict[str, str] = {}
        self._constraints: dict[str, str] = {}
        self._free: set[str] = set()

    def _declare(self, sort: str, key: Hashable, constraint: Callable[[str], str]) -> str:
        self.deadline.check()
        if (name := self._names.get(key)) is None:
            name = f"v{len(self._names)}"
            self._constraints[name] = constraint(name)
            self._names[key], self._sorts[name] = name, sort
        return name

    def free(self, sort: str, key: Hashable, constraint: Callable[[str], str] = lambda _: TRUE) -> str:
        """Returns a free variable, the same one for the same key. The constraint must be satisfiable."""
        self._free.add(name := self._declare(sort, key, constraint))
        return name

    def named(self, sort: str, term: str) -> str:
        return self._declare(sort, term, lambda name: f"(= {name} {term})")

    def all(self, formulas: Iterable[str]) -> str:
        return self._joined("and", formulas, TRUE, FALSE)

    def any(self, formulas: Iterable[str]) -> str:
        return self._joined("or", formulas, FALSE, TRUE)

    def _joined(self, word: str, formulas: Iterable[str], neutral: str, decisive: str) -> str:
        kept = set(formulas) - {neutral}
        if decisive in kept or any(negated(each) in kept for each in kept):
            return decisive
        if len(kept) < 2:
            return kept.pop() if kept else neutral
        return self.named("Bool", f"({word} {' '.join(sorted(kept))})")

    def differ(self, first: str, second: str) -> str:
        return self.any([self.all([first, negated(second)]), self.all([second, negated(first)])])

    def if_then_else(self, sort: str, condition: str, then: str, otherwise: str) -> str:
        if condition in (TRUE, FALSE) or then == otherwise:
            return otherwise if condition == FALSE else then
        return self.named(sort, f"(ite {condition} {then} {otherwise})")

    def names_in(self, formula: str) -> list[str]:
        """Returns the names that the formula depends on."""
        found, waiting = {}, _NAMES(formula)
        while waiting:
            if (name := waiting.pop()) not in found:
                found[name] = True
                waiting += _NAMES(self._constraints[name] + self.linear_relaxations.get(name, ""))
        return list(found)

    def solve(self, formula: str, share: float = 1.0, is_relaxed: bool = False) -> Solution | None:
        """Returns a solution, or None if there is none, within this share of the time that is left."""
        if formula == FALSE:
            return None
        names, context = self.names_in(formula), z3.Context()
        lines = [f"(declare-const {name} {self._sorts[name]})" for name in names]
        lines += [f"(declare-const {EXACT} Bool)"]
        constraints = self._constraints | self.linear_relaxations if is_relaxed else self._constraints
        lines += [f"(assert {each})" for each in (*map(constraints.get, names), formula)]
        solver = z3.SimpleSolver(ctx=context)
        solver.from_string("\n".join(lines))
        self.deadline.check()
        if (outcome := check_within(solver, self.deadline.left * share)) == z3.unsat:
            return None
        if outcome != z3.sat:
            raise OutOfTime
        model, solution = solver.model(), Solution()
        for name in self._free.intersection(names):
            make = {"Bool": z3.Bool, "Int": z3.Int, "Real": z3.Real}[self._sorts[name]]
            value = model.eval(make(name, context), model_completion=True)
            value = value.approx(20) if z3.is_algebraic_value(value) else value
            solution[name] = z3.is_true(value) if make is z3.Bool else Fraction(value.as_string())
        return solution
