"""Random networks with rules on top, against enumeration of the joint distribution."""

import math
from itertools import product
from random import Random

import pytest
from pytest import approx

import expert


class Puzzle:
    """The goal is `target`. Each other node is an input with a cost. Some rows hold zeros."""

    def __init__(self, seed):
        self.random = random = Random(seed)
        names = [f"v{n}" for n in range(random.randint(3, 5))]
        self.states = {name: random.choice([("yes", "no"), ("lo", "mid", "hi")]) for name in names}
        self.target = random.choice(names)
        self.costs = {name: random.choice([1, 1, 2, 7]) for name in names if name != self.target}
        self.first = self.states[self.target][0]
        self.limit = random.uniform(0.1, 0.9)
        tables, text = {}, "model m: bayes_net\n"
        for place, name in enumerate(names):
            parents = random.sample(names[:place], min(place, random.choice([0, 1, 1, 2, 2])))
            rows = {key: self._row(name) for key in product(*map(self.states.get, parents))}
            tables[name] = parents, rows
            if parents:
                lines = [
                    [*parents, *self.states[name]],
                    *([*key, *row.values()] for key, row in rows.items()),
                ]
                text += f"{name} =\n" + "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)
            else:
                text += f"{name} = [{', '.join(f'{state}: {p}' for state, p in rows[()].items())}]\n"
        text += f"given all except {self.target}\n"
        for name, cost in self.costs.items():
            kind = "yes/no" if len(self.states[name]) == 2 else "one of lo, mid, hi"
            text += f"attribute {name}: {kind} cost {cost}\n"
        event = f"m.{self.target} is {self.first}"
        self.kb = expert.loads(f"""{text}
            attribute likely: yes/no   attribute backed: yes/no
            goal m.{self.target}, likely, backed
            if P({event}) > {self.limit} then likely cf 0.8
            if support({event}) then backed cf 0.5""")
        worlds = [dict(zip(names, each, strict=True)) for each in product(*self.states.values())]
        self.joint = [
            (
                world,
                math.prod(
                    rows[tuple(map(world.get, parents))][world[name]]
                    for name, (parents, rows) in tables.items()
                ),
            )
            for world in worlds
        ]

    def _row(self, name):
        weights = [self.random.uniform(0.05, 1) for _ in self.states[name]]
        if self.random.random() < 0.25:
            weights[self.random.randrange(len(weights))] = 0
        return {
            state: weight / sum(weights) for state, weight in zip(self.states[name], weights, strict=True)
        }

    def case(self):
        """Certain answers that can happen together, uncertain ones, and unknowns."""
        random = self.random
        (world,) = random.choices(*zip(*self.joint, strict=True))
        return {
            name: random.choice(
                [
                    world[name],
                    world[name],
                    None,
                    {random.choice(self.states[name]): random.uniform(-0.9, 0.9)},
                ]
            )
            for name in self.costs
        }

    def masses(self, case, *names):
        found = dict.fromkeys(product(*map(self.states.get, names)), 0.0)
        for world, mass in self.joint:
            for name, answer in case.items():
                if isinstance(answer, dict):
                    c = answer.get(world[name], 0)
                    mass *= 1 / (1 - c) if c > 0 else 1 + c
                elif answer:
                    mass *= answer == world[name]
            found[tuple(map(world.get, names))] += mass
        return found

    def chance(self, case):
        masses = self.masses(case, self.target)
        return masses[self.first,] / sum(masses.values())

    def bits(self, case, name):
        def entropy(*names):
            masses = self.masses(case, *names).values()
            return -sum(each / sum(masses) * math.log2(each / sum(masses)) for each in masses if each)

        return entropy(name) + entropy(self.target) - entropy(name, self.target)

    def check(self, result, case):
        p, prior = self.chance(case), self.chance({})
        support = (p - prior) / (1 - prior) if p > prior + 1e-12 else 0
        assert result.probability(f"m.{self.target}", self.first) == approx(p, abs=1e-9)
        assert result.certainty("likely") == (0.8 if p > self.limit else 0)
        assert result.certainty("backed") == approx(0.5 * support if support > 0.2 else 0, abs=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(40))
def test_a_run_and_a_table_match_enumeration(seed):
    puzzle = Puzzle(seed)
    cases, goal = [puzzle.case() for _ in range(6)], f"m.{puzzle.target}"
    table = puzzle.kb.run_table({name: [case[name] for case in cases] for name in puzzle.costs})
    for row, case in enumerate(cases):
        puzzle.check(result := puzzle.kb.run(case), case)
        assert (table[goal][row], table[f"{goal}_p"][row]) == approx(tuple(result.values(goal)[0]))
        assert table["likely"][row] == result.best("likely")
        assert table["backed"][row] == result.best("backed")


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(60))
def test_a_consultation_asks_what_tells_most_for_its_cost_and_skips_nothing_that_matters(seed):
    puzzle = Puzzle(seed)
    for case in (puzzle.case() for _ in range(3)):
        session, given = puzzle.kb.session(), {}
        while question := session.next_question():
            worth = {
                name: puzzle.bits(given, name) / cost
                for name, cost in puzzle.costs.items()
                if name not in given
            }
            assert worth[question.key] == approx(max(worth.values()), abs=1e-8)
            assert max(puzzle.masses(given, puzzle.target).values()) < sum(
                puzzle.masses(given, puzzle.target).values()
            )
            given[question.key] = case[question.key]
            session.answer(question.key, case[question.key])
        puzzle.check(session.result(), case)
        skipped = [name for name in case if name not in given]
        for answers in product(*([None, *puzzle.states[name]] for name in skipped)):
            more = given | dict(zip(skipped, answers, strict=True))
            if sum(puzzle.masses(more).values()):
                assert puzzle.chance(more) == approx(puzzle.chance(given), abs=1e-9)
