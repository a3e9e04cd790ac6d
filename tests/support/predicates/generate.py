"""Random programs that are safe, stratified and well typed, and that never leave the domain."""

from itertools import count

from tests.support.predicates.model import AGGREGATES, COMPARISONS, DOMAIN, Program, Relation, Rule, free

TOP = max(DOMAIN["n"])
GIVEN = {"edge": "xx", "link": "xx", "node": "x", "weight": "xn", "level": "n", "item": "xxn"}
INPUTS = [
    ("flag", "", "yes/no"),
    ("switch", "", "yes/no"),
    ("colour", "x", "one of"),
    ("tags", "x", "any of"),
    ("trusts", "xx", "askable"),
    ("approved", "x", "askable"),
]


def of_type(variables, letter):
    return [variable for variable in variables if variable[1] == letter]


class Generator:
    """Builds a program in layers. A rule may read its own layer, but only where that is monotone.

    `scope` is the variables that are bound so far, and `readable` the relations that may be read.
    """

    def __init__(self, random, certainties=False, attributes=False):
        self.random, self.certainties, self.attributes = random, certainties, attributes
        self.pick = random.choice
        self.lower = [Relation(name, types) for name, types in GIVEN.items()]
        self.lower += [Relation(*each) for each in INPUTS if attributes]
        self.size = Relation("size", "n", "number")
        self.program = Program([*self.lower, *[self.size] * attributes])
        self.numbers, self.in_aggregate = count(1), False
        layers = random.randint(1, 3)
        for _ in range(layers):
            self.layer()
            if attributes and self.chance(0.3):
                self.attribute()
        if attributes:
            self.attribute()
        self.program.facts = self.facts(0.7)
        derived = self.program.derived()
        for relation in random.sample(derived, min(len(derived), random.randint(1, 3))):
            self.program.goals.append((relation, self.pattern(relation)))

    def chance(self, probability):
        return self.random.random() < probability

    # Cases

    def fact_cf(self):
        if not self.certainties or self.chance(0.5):
            return 1
        return self.pick([0.9, 0.9, 0.8, 0.8, 0.7, 0.6, 0.5, 0.5, 0.3, 0.2, 0.1, -0.1, -0.4, -0.7, -1])

    def facts(self, share):
        derived = self.program.derived()
        return {
            (relation, row): self.fact_cf()
            for relation in self.program.of_kind("predicate")
            for row in relation.rows()
            if self.chance(share * (0.06 if relation in derived else [0.7, 0.35, 0.12][len(row) - 1]))
        }

    def questions(self):
        """The relation behind each key that takes an answer."""
        derived = self.program.derived()
        inputs = [each for each in self.program.relations if each.kind != "predicate" and each not in derived]
        return {relation.key(row): relation for relation in inputs for row in relation.rows()}

    def answer(self, relation):
        is_graded, cf = self.certainties and self.chance(0.35), self.pick([0.9, 0.7, 0.4, 0.2])
        if self.chance(0.08):
            return None
        if relation.kind in ("yes/no", "askable"):
            return {self.pick(["yes", "yes", "no"]): cf} if is_graded else self.chance(0.6)
        values = self.random.sample(DOMAIN[relation.types], 4)
        if is_graded:
            return {str(values[0]): cf, str(values[1]): self.pick([0.3, 0.1, -0.5])}
        return values[: self.random.randint(0, 3)] if relation.kind == "any of" else values[0]

    def answers(self, share):
        return {
            key: self.answer(relation) for key, relation in self.questions().items() if self.chance(share)
        }

    def pattern(self, relation, bound=None):
        """The arguments of a goal or query. `bound` says which are constants."""
        arguments = []
        for at, letter in enumerate(relation.types):
            if bound[at] if bound else self.chance(0.35):
                arguments.append(self.pick(DOMAIN[letter]))
            else:
                arguments.append(f"?{letter}{0 if self.chance(0.2) else at}")
        return tuple(arguments)

    # Rules

    def declare(self, stem, types, kind="predicate"):
        self.program.relations.append(Relation(f"{stem}{len(self.program.relations)}", types, kind))
        return self.program.relations[-1]

    def layer(self):
        types = self.pick(["xx", "xx", "xx", "x", "x", "xn", "xn", "n", "xxn"])
        group = [self.declare("p", types)]
        if self.chance(0.35):
            group.append(self.declare("p", types if self.chance(0.7) else self.pick(["x", "xx", "xn"])))
        is_recursive = self.chance(0.7)
        for head in group:
            for _ in range(self.pick([1, 1, 2])):
                self.rule(head, self.lower)
            if is_recursive and self.chance(0.75):
                self.closure(head, group)
            if is_recursive and self.chance(0.4):
                self.rule(head, self.lower + group * 4)
            if self.certainties and self.chance(0.25):
                self.rule(head, self.lower, sign=-1)
        if self.attributes and self.chance(0.3):
            flag = self.declare("looped", "", "yes/no")
            self.rule(flag, group)
            self.rule(self.pick(group), self.lower, extra=[("atom", flag)])
            if self.chance(0.6):
                self.rule(flag, self.lower, sign=-1 if self.certainties and self.chance(0.3) else 1)
            group.append(flag)
        self.lower = self.lower + group * 3

    def attribute(self):
        kind = self.pick(["yes/no", "yes/no", "any of", "one of" if self.certainties else "any of"])
        head = self.declare("verdict", "" if kind == "yes/no" else "x", kind)
        self.rule(head, self.lower)
        if self.chance(0.5):
            self.rule(head, self.lower, sign=-1 if self.certainties and self.chance(0.4) else 1)
        self.lower = self.lower + [head] * 2

    def add(self, head, arguments, conditions, scope, readable, sign=1):
        conditions += [self.test(scope, readable, 2) for _ in range(self.pick([0, 0, 1, 1, 1, 2]))]
        premise = ("and", *conditions)
        if self.chance(0.06):
            premise = ("unless", premise, self.test(scope, self.lower, 1))
        cf = 1
        if self.certainties and self.chance(0.8 if head.kind == "one of" else 0.5):
            cf = self.pick([0.9, 0.9, 0.8, 0.7, 0.5, 0.3, 0.2])
        if self.certainties and sign > 0 and of_type(scope, "n") and self.chance(0.2):
            cf = ("/", ("+", self.pick(of_type(scope, "n")), 1), self.pick([4, 5]))
        self.program.rules.append(Rule(premise, head, tuple(arguments), cf if sign > 0 else -cf))

    def rule(self, head, readable, sign=1, extra=()):
        arguments, scope, computed = [], [], []
        for letter in head.types:
            if self.chance(0.1):
                arguments.append(self.pick(DOMAIN[letter]))
            elif of_type(scope, letter) and self.chance(0.1):
                arguments.append(self.pick(of_type(scope, letter)))
            else:
                arguments.append(self.fresh(letter))
                (computed if letter == "n" and self.chance(0.45) else scope).append(arguments[-1])
        is_closed = head.is_attribute and not scope and self.chance(0.4)
        if not is_closed and (not scope or self.chance(0.5)):
            scope.append(self.fresh(self.pick("xxn")))
        conditions = [self.test([], readable, 2)] if is_closed else self.binders(scope, [], readable)
        for variable in computed:
            if of_type(scope, "n") and self.chance(0.6):
                value = self.arithmetic(scope)
                conditions += [(">=", value, 0), ("<=", value, TOP)]
                if self.chance(0.5):
                    arguments[arguments.index(variable)] = value
                else:
                    conditions.append(("bind", variable, value))
            else:
                value = self.aggregate(self.pick(AGGREGATES), scope, 1)
                conditions.append(("bind", variable, ("floor", value) if value[0] == "avg" else value))
                conditions += [("<=", variable, TOP)] * (value[0] in ("count", "sum"))
        self.add(head, arguments, [*conditions, *extra], scope, readable, sign)

    def closure(self, head, group):
        """A recursive rule in one of the shapes that people write."""
        x, y, z, n, m = map(self.fresh, "xxxnn")
        own = self.pick([each for each in group if each.types == head.types])
        edge = self.pick([each for each in self.lower if each.types == "xx" and each.kind == "predicate"])
        step = ("atom", edge, x, y)
        onward = self.pick([("+", n, 1), ("+", n, 1), ("+", n, 2), ("mod", ("+", n, 1), TOP + 1)])
        counted = [("bind", m, onward), ("<=", m, TOP)]
        arguments, conditions = self.pick(
            {
                "xx": [
                    ((x, z), [step, ("atom", own, y, z)]),
                    ((z, y), [("atom", own, z, x), step]),
                    ((x, z), [("atom", own, x, y), ("atom", head, y, z)]),
                    self.pick(
                        [
                            ((y, x), [("atom", own, x, y)]),
                            ((y, z), [step, ("atom", own, x, z)]),
                        ]
                    ),
                ],
                "x": [
                    ((y,), [("atom", own, x), step]),
                    ((x,), [*self.binders([x], [], self.lower), ("forall", (y,), step, ("atom", own, y))]),
                ],
                "xn": [
                    ((y, m), [("atom", own, x, n), step, *counted]),
                    ((y, onward), [("atom", own, x, n), step, ("<=", onward, TOP)]),
                    ((y, n), [("atom", own, x, n), step]),
                ],
                "n": [((m,), [("atom", own, n), *counted])],
                "xxn": [((z, y, m), [("atom", own, z, x, n), step, *counted])],
            }[head.types]
        )
        if self.chance(0.4):
            self.add(head, arguments, conditions, sorted(free(("and", *conditions))), self.lower)
        else:
            cf = self.pick([1, 0.9, 0.7]) if self.certainties else 1
            self.program.rules.append(Rule(("and", *conditions), head, arguments, cf))

    # Premises

    def fresh(self, letter, mark="?"):
        return f"{mark}{letter}{next(self.numbers)}"

    def atom(self, relation, scope, holding=None, wildcards=True):
        arguments, hidden = [], []
        places = [at for at, letter in enumerate(relation.types) if holding and letter == holding[1]]
        place = self.pick(places) if holding else None
        for at, letter in enumerate(relation.types):
            unused = [each for each in of_type(scope, letter) if each not in (*arguments, holding)]
            choices = of_type(scope, letter) if self.chance(0.1) else unused
            if at == place:
                arguments.append(holding)
            elif choices and self.chance(0.8):
                arguments.append(self.pick(choices))
                if letter == "n" and not holding and self.chance(0.2):
                    arguments[-1] = (self.pick("+-"), arguments[-1], 1)
            elif wildcards and relation.kind == "predicate" and self.chance(0.7):
                hidden.append(self.fresh(letter, "_"))
                arguments.append(hidden[-1])
            else:
                arguments.append(self.pick(DOMAIN[letter]))
        atom = ("atom", relation, *arguments)
        return ("some", tuple(hidden), atom) if hidden else atom

    def source(self, variable, scope, readable, wildcards=True):
        """An atom that binds the variable."""
        for relations in (readable, self.lower):
            if able := [each for each in relations if variable[1] in each.types and each.kind != "askable"]:
                return self.atom(self.pick(able), scope, variable, wildcards)
        raise AssertionError(variable)

    def binders(self, variables, scope, readable):
        """Conditions that bind the variables between them."""
        conditions, scope, plainly = [], list(scope), self.in_aggregate
        while unbound := [each for each in variables if each not in scope]:
            variable = self.pick(unbound)
            if not plainly and self.chance(0.15):
                left, right = (self.source(variable, scope, readable) for _ in range(2))
                if self.chance(0.2):
                    right = ("=", variable, self.pick(DOMAIN[variable[1]]))
                elif self.chance(0.3):
                    right = ("and", right, self.test([*scope, variable], readable, 0))
                conditions.append(("or", left, right))
            elif not plainly and self.chance(0.06):
                inner = self.fresh("x")
                both = [self.source(each, [*scope, inner], readable) for each in (variable, inner)]
                conditions.append(("exists", (inner,), ("and", *both)))
            else:
                conditions.append(self.source(variable, scope + unbound, readable, wildcards=not plainly))
            scope += [each for each in unbound if each in free(conditions[-1])]
        return conditions

    def test(self, scope, readable, depth):
        """A condition that binds nothing new."""
        kinds = ["atom", "atom", "not", "not", "compare"]
        if depth:
            kinds += ["or", "or", "exists", "forall", "aggregate", "aggregate", "implies", "negated"]

        def inner(relations=readable, more=()):
            return self.test([*scope, *more], relations, depth - 1)

        # Quantifiers side by side use the same names.
        own = tuple(f"?{self.pick('xxn')}{depth}_{at}" for at in range(self.pick([1, 1, 1, 2])))
        match self.pick(kinds):
            case "atom":
                asked = [each for each in readable if each.kind != "predicate"]
                relation = self.pick(asked if asked and self.chance(0.5) else readable)
                return self.atom(relation, scope, wildcards=not self.in_aggregate)
            case "not":
                return self.pick(["not", "not", "unproven"]), self.atom(self.pick(self.lower), scope)
            case "compare":
                return self.comparison(scope) or ("not", self.atom(self.pick(self.lower), scope))
            case "or" if not self.in_aggregate and self.chance(0.25):
                local = self.fresh("x")
                branch = ("and", self.source(local, scope, readable), inner(more=[local]))
                return "or", ("some", (local,), branch), inner()
            case "or":
                return "or", inner(), inner()
            case "implies":
                return "implies", inner(self.lower), inner()
            case "negated":
                parts = (self.pick(["and", "or"]), inner(self.lower), inner(self.lower))
                return self.pick(["not", "unproven"]), parts
            case "exists":
                return "exists", own, ("and", *self.binders(own, scope, readable), inner(more=own))
            case "forall":
                return "forall", own, ("and", *self.binders(own, scope, self.lower)), inner(more=own)
        # The least of nothing compares as neither true nor false, which clingo cannot say.
        name = self.pick(AGGREGATES if self.certainties or self.attributes else ["count", "sum"])
        limit = self.pick([1, 2, *of_type(scope, "n")])
        return self.pick(COMPARISONS), self.aggregate(name, scope, depth), limit

    def comparison(self, scope):
        texts, numbers = of_type(scope, "x"), of_type(scope, "n")
        if self.attributes and self.chance(0.4):
            return self.pick(COMPARISONS), ("read", self.size), self.pick(numbers or [1, 2])
        if numbers and self.chance(0.7):
            left = self.arithmetic(scope) if self.chance(0.3) else self.pick(numbers)
            return self.pick(COMPARISONS), left, self.pick([1, 2, *(n for n in numbers if n != left)])
        if not texts:
            return None
        left, *others = self.random.sample(texts, len(texts))
        return self.pick(["!=", "!=", "!=", "="]), left, self.pick(others or DOMAIN["x"])

    def arithmetic(self, scope):
        numbers = of_type(scope, "n")
        return self.pick("++-*"), self.pick(numbers), self.pick([1, 1, 2, *numbers])

    def aggregate(self, name, scope, depth):
        value = self.fresh(self.pick("xxn") if name == "count" else "n")
        own, where = [value], [self.source(value, scope, self.lower)]
        if where[0][0] == "some" and name != "count":  # Here each `_` tells bindings apart.
            own, where = [value, *where[0][1]], [where[0][2]]
        outer, self.in_aggregate = self.in_aggregate, True
        named = [value]
        if self.chance(0.2):
            named.append(self.fresh("x"))
            where += self.binders(named[1:], [*scope, value], self.lower)
        if self.chance(0.35):
            where.append(self.test([*scope, *named], self.lower, depth - 1))
        self.in_aggregate = outer
        term = ("+", value, 1) if name == "sum" and self.chance(0.2) else value
        return name, (*own, *named[1:]), term, ("and", *where)
