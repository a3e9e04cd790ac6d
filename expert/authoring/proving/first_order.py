"""Asks z3 for a smallest model of a first-order formula, or for a proof that it has none."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import z3  # type: ignore[import-untyped, unused-ignore]

from expert.authoring.proving.formulas import Formula, LogicSymbol, Model
from expert.authoring.solving import Deadline, OutOfTime, check_within

_FIRST_TURN = 0.25


def find_model(formula: Formula, symbols: list[LogicSymbol], deadline: Deadline) -> Model | None:
    """Returns a smallest model, or None if there is none.

    Either search, for a proof or for a finite model, may never end, so they alternate in ever longer turns.
    """
    search = _ModelFinder(formula, symbols, deadline)
    size, turn = 1, _FIRST_TURN
    has_model = False
    try:
        while True:
            if not has_model:
                outcome = search.check(search.solver(), Deadline(turn))
                if outcome == z3.unsat:
                    return None
                has_model = outcome == z3.sat
            end_of_turn = Deadline(turn)
            while end_of_turn.left > 0:
                things = [z3.FreshConst(search.sort) for _ in range(size)]
                solver = search.solver_over(things)
                outcome = search.check(solver, end_of_turn)
                if outcome == z3.sat:
                    return search.read(solver.model(), things)
                if outcome != z3.unsat:
                    break
                size += 1
            turn *= 2
    except OutOfTime:
        raise OutOfTime(f"Any example would need at least {size} things." if size > 1 else "") from None


class _ModelFinder:
    """A formula translated for z3, to be solved over any domain or over one of a given size."""

    def __init__(self, formula: Formula, symbols: list[LogicSymbol], deadline: Deadline) -> None:
        self._symbols, self._deadline = symbols, deadline
        self._context = z3.Context()  # z3's default context is not thread-safe.
        self.sort = z3.DeclareSort("Thing", self._context)
        results = {"predicate": z3.BoolSort(self._context), "function": self.sort}
        self._declared = {
            symbol.name: z3.FreshFunction(*[self.sort] * symbol.arity, results[symbol.category])
            for symbol in symbols
        }
        self._encoded = self._encode(formula, {})

    def _encode(self, part: Formula, bound: dict[str, Any]) -> Any:
        if part.operator in ("forall", "exists"):
            variable = z3.FreshConst(self.sort)
            body = self._encode(part.operands[0], {**bound, part.name: variable})
            return (z3.ForAll if part.operator == "forall" else z3.Exists)([variable], body)
        operands = [self._encode(each, bound) for each in part.operands]
        match part.operator:
            case "variable":
                return bound[part.name]
            case "predicate" | "function":
                return self._declared[part.name](*operands)
            case "=" | "iff":
                return operands[0] == operands[1]
        connective = {"not": z3.Not, "and": z3.And, "or": z3.Or, "implies": z3.Implies, "xor": z3.Xor}
        return connective[part.operator](*operands, self._context)

    def solver(self) -> Any:
        solver = z3.SimpleSolver(ctx=self._context)
        solver.add(self._encoded)
        return solver

    def solver_over(self, things: list[Any]) -> Any:
        solver, anything = self.solver(), z3.FreshConst(self.sort)
        solver.add(z3.Distinct(things), z3.ForAll([anything], z3.Or([anything == each for each in things])))
        # Break symmetry: the nth constant can be taken to be one of the first n things.
        constants = (each for each in self._symbols if each.category == "function" and not each.arity)
        for count, constant in enumerate(constants, 1):
            solver.add(z3.Or([self._declared[constant.name]() == each for each in things[:count]]))
        return solver

    def check(self, solver: Any, turn: Deadline) -> Any:
        self._deadline.check()
        return check_within(solver, min(turn.left, self._deadline.left))

    def read(self, found: Any, things: list[Any]) -> Model:
        numbers = {found.eval(each, True).get_id(): number for number, each in enumerate(things, 1)}

        def values(symbol: LogicSymbol) -> Iterator[tuple[tuple[int, ...], Any]]:
            for row in product(range(1, len(things) + 1), repeat=symbol.arity):
                self._deadline.check()
                yield row, found.eval(self._declared[symbol.name](*(things[each - 1] for each in row)), True)

        model = Model({}, len(things))
        for symbol in self._symbols:
            if symbol.category == "function":
                mapping = {row: numbers[value.get_id()] for row, value in values(symbol)}
                if symbol.arity:
                    model.functions[symbol.name] = mapping
                else:
                    model.constants[symbol.name] = mapping[()]
            else:
                rows = {row for row, value in values(symbol) if z3.is_true(value)}
                if symbol.arity:
                    model.predicates[symbol.name] = rows
                else:
                    model.letters[symbol.name] = bool(rows)
        return model
