"""Works out the certainty of every fact in the domain, by trying every binding of every rule."""

import math
import operator
from collections import defaultdict
from itertools import product
from statistics import mean

from tests.support.predicates.model import AGGREGATES, DOMAIN, Relation, free, is_variable, walk

EPSILON = 1e-9
LEVEL = 0.2 + EPSILON
ALMOST_CERTAIN = math.nextafter(1, 0)
ARITHMETIC = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "mod": operator.mod,
    "floor": math.floor,
}
TESTS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "!=": operator.ne,
}
TOTALS = {"count": lambda values: len(set(values)), "sum": sum, "min": min, "max": max, "avg": mean}
UNKNOWN, UNDEFINED = (None, "unknown"), (None, "undefined")


class Clash(Exception):
    def __init__(self, is_vague):
        self.is_vague = is_vague


def bindings(variables, outer):
    for values in product(*(DOMAIN[variable[1]] for variable in variables)):
        yield outer | dict(zip(variables, values, strict=True))


def reads(rule):
    return {part for part in walk(rule.premise) if isinstance(part, Relation)}


def computes(rule):
    return "bind" in walk(rule.premise) or any(isinstance(each, tuple) for each in rule.arguments)


def answered(relation, row, answer):
    if answer is None:
        return 0
    if isinstance(answer, bool):
        return 1 if answer else -1
    if isinstance(answer, dict) and relation.kind in ("yes/no", "askable"):
        return answer.get("yes", 0) - answer.get("no", 0)
    if isinstance(answer, dict):
        return answer.get(str(row[0]), 0)
    return 1 if row[0] in (answer if isinstance(answer, list) else [answer]) else -1


class Evaluator:
    """`held` has each fact's certainty. Raises `Clash`.

    `vague` has the relations whose certainties the language does not fix in this case, with all that
    depend on them. `exact` has the rest.
    """

    def __init__(self, program, facts, answers):
        self.program, self.facts, self.held, self.vague = program, facts, {}, set()
        self.needs = {relation: self.reached(relation) for relation in program.relations}
        for relation in sorted(program.relations, key=lambda each: len(self.needs[each])):
            if relation.kind != "predicate" and relation not in program.derived():
                for row in relation.rows():
                    self.held[relation, row] = answered(relation, row, answers.get(relation.key(row)))
            elif (relation, relation.rows()[0]) not in self.held:
                self.settle(
                    [other for other in program.relations if self.needs[other] == self.needs[relation]]
                )
        self.exact = [relation for relation in program.relations if relation not in self.vague]

    def reached(self, relation):
        found = {relation}
        for _ in self.program.relations:
            found = found.union(*(reads(rule) for rule in self.program.rules if rule.head in found))
        return found

    def settle(self, cycle):
        """Starts from nothing, and applies the rules until no certainty moves."""
        after = {(relation, row): -1 for relation in cycle for row in relation.rows()}
        while any(self.held.get(fact) != cf for fact, cf in after.items()):
            self.held |= after
            self.is_vague = bool(self.needs[cycle[0]] & self.vague)
            after = self.round(cycle)
        if self.is_vague:
            self.vague.update(cycle)

    def round(self, cycle):
        others, from_cycle, undecided = defaultdict(list), defaultdict(list), set()
        for fact, cf in self.facts.items():
            others[fact].append(cf)
        for rule in [rule for rule in self.program.rules if rule.head in cycle]:
            is_recursive = not reads(rule).isdisjoint(cycle)
            for binding in bindings(sorted(free(rule.premise)), {}):
                certainty = self.premise(rule.premise, binding)
                if certainty < -LEVEL:
                    continue
                fact = rule.head, tuple(self.value(each, binding)[0] for each in rule.arguments)
                assert fact in self.held, "a rule has left the domain"
                if certainty > LEVEL:
                    contribution = certainty * self.value(rule.cf, binding)[0]
                    (from_cycle if is_recursive else others)[fact].append(contribution)
                else:
                    undecided.add(fact)
                    self.is_vague |= is_recursive and computes(rule)
        found = {}
        for relation in cycle:
            for fact in product([relation], relation.rows()):
                if others[fact] or from_cycle[fact]:
                    found[fact] = self.combined(others[fact], max(from_cycle[fact], default=0))
                else:
                    found[fact] = 0 if relation.is_attribute or fact in undecided else -1
            if relation.kind == "one of" and (certain := [fact for fact in found if found[fact] == 1]):
                if len(certain) > 1:
                    raise Clash(self.is_vague)
                found = dict.fromkeys(found, -1) | {certain[0]: 1}
        return found

    def combined(self, contributions, from_cycle):
        if certain := {cf for cf in (*contributions, from_cycle) if abs(cf) == 1}:
            if len(certain) > 1:
                raise Clash(self.is_vague)
            return certain.pop()
        p = min(math.prod(1 - cf for cf in contributions if cf > 0), 1 - from_cycle)
        n = math.prod(1 + cf for cf in contributions if cf < 0)
        self.is_vague |= max(n, p) < 1e-5  # Both sides are so nearly certain that rounding decides.
        certainty = round((n - p) / (max(n, p) or 1), 15)
        return 0 if abs(certainty) < EPSILON else max(-ALMOST_CERTAIN, min(certainty, ALMOST_CERTAIN))

    def premise(self, term, binding):
        match term:
            case ("atom", relation, *arguments):
                return self.held.get((relation, tuple([self.value(a, binding)[0] for a in arguments])), -1)
            case ("and", *parts):
                least = 1
                for part in parts:
                    if (least := min(least, self.premise(part, binding))) == -1:
                        break
                return least
            case ("or", *parts):
                return max(self.premise(part, binding) for part in parts)
            case ("not", part):
                return -self.premise(part, binding)
            case ("unproven", part):
                return -1 if self.premise(part, binding) > LEVEL else 1
            case ("implies", left, right):
                return -self.premise(("and", left, ("not", right)), binding)
            case ("unless", left, right):
                return self.premise(("and", left, ("unproven", right)), binding)
            case ("exists" | "some", own, part):
                return max(self.premise(part, inner) for inner in bindings(own, binding))
            case ("forall", own, *parts):
                return min(self.premise(("implies", *parts), inner) for inner in bindings(own, binding))
            case ("bind", variable, expression):
                value = self.value(expression, binding)
                self.is_vague |= value == UNKNOWN
                return 0 if value == UNKNOWN else value[1] if value[0] == binding[variable] else -1
        (left, a), (right, b) = self.value(term[1], binding), self.value(term[2], binding)
        return 0 if None in (left, right) else min(a, b) * (1 if TESTS[term[0]](left, right) else -1)

    def value(self, term, binding):
        """The value and its certainty, or `UNKNOWN` or `UNDEFINED`."""
        if not isinstance(term, tuple):
            return binding[term] if is_variable(term) else term, 1
        kind, *parts = term
        if kind == "read":
            certainty, number = max((self.held[parts[0], (number,)], number) for number in DOMAIN["n"])
            return (number, certainty) if certainty > LEVEL else UNKNOWN
        if kind in AGGREGATES:
            return self.aggregate(*term, binding)
        operands = [self.value(part, binding) for part in parts]
        if missing := [operand for operand in operands if operand[0] is None]:
            return missing[0]
        return ARITHMETIC[kind](*(value for value, _ in operands)), min(cf for _, cf in operands)

    def aggregate(self, name, own, term, where, binding):
        each = [(self.value(term, inner)[0], self.premise(where, inner)) for inner in bindings(own, binding)]
        values = [value for value, certainty in each if certainty > LEVEL]
        if undecided := {value for value, certainty in each if abs(certainty) <= LEVEL}:
            # An undecided binding of something that is counted anyway may or may not spoil the count.
            self.is_vague |= name == "count" and undecided <= set(values)
            return UNKNOWN
        return (TOTALS[name](values), 1) if values or name in ("count", "sum") else UNDEFINED
