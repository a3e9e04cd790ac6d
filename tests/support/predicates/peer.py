"""Solves a certain program with clingo. Each part of a premise becomes a predicate of its own."""

from itertools import count

import clingo

from tests.support.predicates.model import AGGREGATES, DOMAIN, free, is_variable


def ranges(variables):
    return [f"domain_{variable[1]}(V{variable[1:]})" for variable in sorted(variables)]


class Translation:
    def __init__(self, program, facts):
        self.numbers = count()
        self.lines = [f"domain_{letter}({value})." for letter, values in DOMAIN.items() for value in values]
        self.lines += [f"{relation.key(row)}." for relation, row in facts]
        for rule in program.rules:
            head = rule.head.key(self.value(argument, []) for argument in rule.arguments)
            self.lines.append(f"{head} :- {self.literal(rule.premise)}.")

    def literal(self, term):
        variables = sorted(free(term))
        head = f"part({', '.join([str(next(self.numbers)), *(f'V{each[1:]}' for each in variables)])})"
        for body in self.bodies(term):
            self.lines.append(f"{head} :- {'; '.join([*ranges(variables), *body])}.")
        return head

    def bodies(self, term):
        needs = []
        match term:
            case ("atom", relation, *arguments):
                return [[relation.key(self.value(argument, needs) for argument in arguments)]]
            case ("and", *parts):
                return [list(map(self.literal, parts))]
            case ("or", *parts):
                return [[self.literal(part)] for part in parts]
            case ("not" | "unproven", part):
                return [[f"not {self.literal(part)}"]]
            case ("implies", left, right):
                return self.bodies(("or", ("not", left), right))
            case ("unless", left, right):
                return self.bodies(("and", left, ("not", right)))
            case ("exists" | "some", _, part):
                return [[self.literal(part)]]
            case ("forall", _, condition, claim):
                return [[f"{self.literal(claim)} : {self.literal(condition)}"]]
        sign, left, right = term
        test = f"{self.value(left, needs)} {sign.replace('bind', '=')} {self.value(right, needs)}"
        return [[*needs, test]]

    def value(self, term, needs):
        """Adds to `needs` the conditions that work it out."""
        match term:
            case ("floor", ("avg", *parts)):  # Clingo has only whole numbers.
                size = self.value(("sum", parts[0], 1, parts[2]), needs)
                return f"({self.value(('sum', *parts), needs)} / {size})"
            case (name, own, value, where) if name in AGGREGATES:
                result, distinct = f"A{next(self.numbers)}", [value] if name == "count" else [value, *own]
                items = ", ".join(self.value(each, needs) for each in distinct)
                needs.append(f"{result} = #{name} {{ {items} : {self.literal(where)} }}")
                return result
            case (sign, left, right):
                sign = "\\" if sign == "mod" else sign
                return f"({self.value(left, needs)} {sign} {self.value(right, needs)})"
        return f"V{term[1:]}" if is_variable(term) else str(term)


def solved(program, facts):
    """The true facts."""
    control = clingo.Control(["--models=0", "--warn=none"])
    control.add("\n".join(Translation(program, facts).lines))
    control.ground([("base", [])])
    with control.solve(yield_=True) as models:
        [atoms] = [model.symbols(atoms=True) for model in models]
    relations = {relation.name: relation for relation in program.relations}
    return {
        (relations[atom.name], tuple(map(plain, atom.arguments))) for atom in atoms if atom.name in relations
    }


def plain(symbol):
    return symbol.number if symbol.type == clingo.SymbolType.Number else symbol.name
