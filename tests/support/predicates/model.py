"""Programs over a small domain, and their text as a knowledge base.

Premises and expressions are nested tuples, such as `("atom", relation, *arguments)`. An attribute is a
relation too, with no argument or with its value as the only one. A fact is `(relation, values)`.

The second letter of a variable is its type: `?x1` is a text and `?n1` a number. `_x1` is written `_`.
`("some", variables, P)` is an `exists` that the text leaves unsaid, and `("bind", variable, expression)` is
an `=` that is its variable's only source.
"""

from dataclasses import dataclass, field
from itertools import product

DOMAIN = {"x": ("a", "b", "c", "d"), "n": (0, 1, 2, 3)}
ARGUMENTS = ("first", "second", "third")
COMPARISONS = ("<", "<=", ">", ">=", "=", "!=")
AGGREGATES = ("count", "sum", "min", "max", "avg")


@dataclass(frozen=True, eq=False, repr=False)
class Relation:
    name: str
    types: str
    kind: str = "predicate"  # Or "askable", or an attribute's type.

    def __repr__(self):
        return self.name

    @property
    def is_attribute(self):
        return self.kind not in ("predicate", "askable")

    def rows(self):
        return list(product(*(DOMAIN[letter] for letter in self.types)))

    def key(self, arguments):
        return self.name if self.is_attribute else f"{self.name}({', '.join(map(str, arguments))})"


@dataclass
class Rule:
    premise: tuple
    head: Relation
    arguments: tuple
    cf: float | tuple = 1


@dataclass
class Program:
    relations: list = field(default_factory=list)
    rules: list = field(default_factory=list)
    facts: dict = field(default_factory=dict)
    goals: list = field(default_factory=list)  # Each is a relation and its arguments.

    def of_kind(self, *kinds):
        return [relation for relation in self.relations if relation.kind in kinds]

    def derived(self):
        return list(dict.fromkeys(rule.head for rule in self.rules))


def is_variable(term):
    return isinstance(term, str) and term[0] in "?_"


def walk(term):
    yield term
    for part in term if isinstance(term, tuple) else ():
        yield from walk(part)


def free(term):
    if not isinstance(term, tuple):
        return {term} if is_variable(term) else set()
    own = term[1] if term[0] in ("exists", "some", "forall", *AGGREGATES) else ()
    return set().union(*map(free, term)) - set(own)


def written(term, random):
    """The text of a premise or expression, with its conditions in a random order."""

    def text(part):
        return written(part, random)

    def operand(part):
        return f'"{part}"' if part in DOMAIN["x"] else text(part)

    match term:
        case ("atom", relation, value) if relation.is_attribute:
            return f"{relation} is {value}"
        case ("atom", relation, *arguments):
            return relation.key(map(text, arguments))
        case ("read", relation):
            return relation.name
        case ("and" | "or" as word, *parts):
            joined = f" {word} ".join(map(text, random.sample(parts, len(parts))))
            return f"({joined})" if len(parts) > 1 else joined
        case ("not" | "unproven" as word, part):
            return f"{word} {text(part)}"
        case ("some", _, part):
            return text(part)
        case ("exists", own, part):
            return f"exists {', '.join(own)} ({text(part)})"
        case ("forall", own, condition, claim):
            return f"forall {', '.join(own)} ({text(condition)} implies {text(claim)})"
        case (name, _, value, where) if name in AGGREGATES:
            return f"{name}({text(value)} where {text(where)})"
        case ("floor" | "mod" as name, *parts):
            return f"{name}({', '.join(map(text, parts))})"
        case ("bind", variable, value):
            return f"{variable} = {text(value)}"
        case (sign, left, right) if sign in COMPARISONS:
            return f"{operand(left)} {sign} {operand(right)}"
        case (sign, left, right):
            return f"({text(left)} {sign} {text(right)})"
    return "_" if str(term)[0] == "_" else str(term)


def declaration(relation):
    if relation.is_attribute:
        values = {"yes/no": "", "number": " 0..3"}.get(relation.kind, " " + ", ".join(DOMAIN["x"]))
        return f"attribute {relation}: {relation.kind}{values}"
    typed = [ARGUMENTS[at] + ": number" * (letter == "n") for at, letter in enumerate(relation.types)]
    return f"predicate {relation.key(typed)}" + ' ask "Is it so of {first}?"' * (relation.kind == "askable")


def rule_text(rule, random):
    conclusion, cf = written(("atom", rule.head, *rule.arguments), random), rule.cf
    if isinstance(cf, tuple):
        cf = written(cf, random)
    elif cf < 0 and rule.head.kind in ("predicate", "yes/no") and random.random() < 0.7:
        conclusion, cf = f"not {conclusion}", -cf
    return f"if {written(rule.premise, random)} then {conclusion}" + f" cf {cf}" * (cf != 1)


def kb_text(program, random):
    """Each call puts the rules, the facts and the conditions in another order."""
    rules = [rule_text(rule, random) for rule in program.rules]
    facts = [f"fact {of.key(row)}" + f" cf {cf}" * (cf != 1) for (of, row), cf in program.facts.items()]
    goals = [f"goal {relation.key(arguments)}" for relation, arguments in program.goals]
    random.shuffle(rules)
    random.shuffle(facts)
    return "\n".join([*map(declaration, program.relations), *facts, *goals, *rules])
