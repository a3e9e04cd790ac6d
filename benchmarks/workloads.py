"""Generated rule bases and cases, which each contestant writes out in its own language."""

from dataclasses import dataclass
from random import Random

THRESHOLD = 0.2


@dataclass(frozen=True)
class Rule:
    layer: int
    conditions: list[tuple[str, bool]]
    """Each is a name, and whether it is negated."""
    conclusion: str
    cf: float


@dataclass(frozen=True)
class Workload:
    inputs: list[str]
    layers: list[list[str]]
    rules: list[Rule]

    @property
    def goals(self) -> list[str]:
        return self.layers[-1]

    def cases(self, count: int, uncertain: bool) -> list[dict]:
        """Three answers in four are yes. With `uncertain`, each has a certainty."""
        random = Random(count)

        def answer() -> bool | dict:
            truth = random.random() < 0.75
            return {"yes": random.randint(30, 99) / (100 if truth else -100)} if uncertain else truth

        return [{name: answer() for name in self.inputs} for _ in range(count)]

    def text(self) -> str:
        names = [*self.inputs, *(name for layer in self.layers for name in layer)]
        lines = [f"attribute {name}: yes/no" for name in names] + [f"goal {', '.join(self.goals)}"]
        for number, rule in enumerate(self.rules):
            premise = " and ".join("not " * negated + name for name, negated in rule.conditions)
            lines.append(f"rule r{number}: if {premise} then {rule.conclusion} cf {rule.cf}")
        return "\n".join(lines)


def layered(rules: int, inputs: int, layers: int, conditions: int = 3, rules_each: int = 5) -> Workload:
    """Each layer reads the one below. One condition in ten is negated, and one cf in ten is negative."""
    random = Random(rules + layers)
    below = input_names = [f"in{number}" for number in range(inputs)]
    found, names = [], []
    for layer in range(layers):
        names.append([f"at{layer}_{number}" for number in range(rules // layers // rules_each)])
        for number in range(rules // layers):
            reads = random.sample(below if len(below) >= conditions else below + input_names, conditions)
            cf = random.randint(500, 990) / (1000 if random.random() < 0.9 else -2000)
            premise = [(name, random.random() < 0.1) for name in reads]
            found.append(Rule(layer, premise, names[-1][number % len(names[-1])], cf))
        below = names[-1]
    return Workload(input_names, names, found)


def diagnosis(rules: int, inputs: int) -> str:
    """One goal with a value for every two rules."""
    random = Random(rules)
    lines = [f"attribute in{number}: yes/no" for number in range(inputs)]
    lines.append(f"attribute disease: one of {', '.join(f'd{number}' for number in range(rules // 2))}")
    for number in range(rules):
        premise = " and ".join(f"in{each}" for each in random.sample(range(inputs), 3))
        lines.append(f"if {premise} then disease is d{number // 2} cf {random.randint(30, 95) / 100}")
    return "\n".join(lines)


def chain(rules: int, inputs: int = 100) -> Workload:
    """Each rule reads the one before, so no two can be evaluated together."""
    input_names = [f"in{number}" for number in range(inputs)]
    names = [f"at{number}" for number in range(rules)]
    links = zip([input_names[0], *names], names, strict=False)
    found = [
        Rule(n, [(last, False), (input_names[n % inputs], False)], name, 1.0)
        for n, (last, name) in enumerate(links)
    ]
    return Workload(input_names, [[name] for name in names], found)
