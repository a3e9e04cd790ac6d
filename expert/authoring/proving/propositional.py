"""Finds a model of a propositional formula, by the Tseitin transformation and the SAT solver."""

from functools import reduce
from itertools import count

from expert.authoring.proving.formulas import Formula, LogicSymbol, Model
from expert.authoring.proving.sat import Clause, SatSolver
from expert.authoring.solving import Deadline


def find_model(formula: Formula, symbols: list[LogicSymbol], deadline: Deadline) -> Model | None:
    numbers = count(1)
    letters = {symbol.name: next(numbers) for symbol in symbols}
    clauses: list[Clause] = []
    gates: dict[tuple[str, tuple[int, ...]], int] = {}

    def gate(operator: str, inputs: list[int]) -> int:
        """Returns a variable that equals the `and` or `xor` of the inputs. Identical gates share one."""
        key = (operator, tuple(sorted(inputs)))
        if key not in gates:
            out = gates[key] = next(numbers)
            if operator == "and":
                clauses.append([out, *(-each for each in inputs)])
                clauses.extend([-out, each] for each in inputs)
            else:
                a, b = inputs
                clauses.extend([[-out, a, b], [-out, -a, -b], [out, -a, b], [out, a, -b]])
        return gates[key]

    def parity(part: Formula) -> int:
        """Returns a literal for a chain of `xor` and `iff`.

        The operands are sorted, since the solver is slow to find that reordered chains are equal.
        """
        odd: set[int] = set()
        sign, parts = 1, [part]
        while parts:
            part = parts.pop()
            if part.operator in ("xor", "iff", "not"):
                parts += part.operands
                sign *= 1 if part.operator == "xor" else -1
            else:
                leaf = literal(part)
                odd ^= {abs(leaf)}
                sign *= 1 if leaf > 0 else -1
        return sign * (reduce(lambda a, b: gate("xor", [a, b]), sorted(odd)) if odd else -gate("and", []))

    def literal(part: Formula) -> int:
        if part.operator in ("xor", "iff"):
            return parity(part)
        inputs = [literal(each) for each in part.operands]
        match part.operator:
            case "predicate":
                return letters[part.name]
            case "not":
                return -inputs[0]
            case "or":
                return -gate("and", [-each for each in inputs])
            case "implies":
                return -gate("and", [inputs[0], -inputs[1]])
        return gate("and", inputs)

    clauses.append([literal(formula)])
    true = SatSolver(next(numbers) - 1).solve(clauses, deadline)
    return None if true is None else Model({name: number in true for name, number in letters.items()})
