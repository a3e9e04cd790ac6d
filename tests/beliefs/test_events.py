"""Events, against enumeration and closed forms."""

import math
from itertools import product
from random import Random

import numpy as np
import pytest

from expert.beliefs import Categorical, Evidence, Layout
from expert.beliefs.events import (
    AllOf,
    AnyOf,
    Compared,
    InStates,
    Not,
    probability,
    variables_in,
    why_unsupported,
)
from tests.support.models.tabulated import AbleBelief, Gaussian, Table, TableBelief


def is_in(name, *states):
    return InStates(name, None, frozenset(states))


def random_event(random, atom, depth=3):
    if not depth or random.random() < 0.15:
        return atom()
    if random.random() < 0.2:
        return Not(random_event(random, atom, depth - 1))
    return random.choice([AllOf, AnyOf])(
        tuple(random_event(random, atom, depth - 1) for _ in range(random.randint(2, 3)))
    )


def holds(event, values, limits=()):
    if isinstance(event, InStates):
        return values[int(event.name[1:])] in event.states
    if isinstance(event, Compared):
        return eval(f"{values[int(event.name[1:])]} {event.operator} {limits[event.limit]}")
    if isinstance(event, Not):
        return not holds(event.part, values, limits)
    return (all if isinstance(event, AllOf) else any)(holds(part, values, limits) for part in event.parts)


def chance(model, event, *limits):
    assert why_unsupported(model, event) is None
    return probability(model, model.prior(1), event, [np.array([each], float) for each in limits], 1)[
        0
    ].item()


def x(place, operator, limit):
    return Compared(f"x{place}", None, operator, limit)


def tail(z):
    return math.erfc(z / math.sqrt(2)) / 2


@pytest.mark.slow
@pytest.mark.parametrize("belief", [TableBelief, AbleBelief])
@pytest.mark.parametrize("seed", range(30))
def test_events_on_states_match_enumeration(belief, seed):
    random, numbers, shape = Random(seed), np.random.default_rng(seed), (3, 2, 4, 2, 3)
    model = Table(numbers.random(shape) * (numbers.random(shape) < 0.4), belief)
    likelihoods = numbers.random((sum(shape), 4))
    likelihoods[:3, 3] = 0
    after = model.prior(4).observe(Evidence(4, Layout(model.variables.values()), likelihoods))
    event = random_event(
        random,
        lambda: is_in(f"v{random.randrange(2 + seed % 4)}", *random.sample(range(3), random.randint(1, 2))),
    )
    inside = sum(after.table[each] * holds(event, each) for each in np.ndindex(shape))
    p, error = probability(model, after, event, [], 4)
    assert p[:3] == pytest.approx(inside[:3] / after.total[:3], rel=1e-12, abs=0)
    assert error is None and 0 <= p[3] <= 1
    assert probability(model, after, AnyOf((event, Not(event))), [], 4)[0][:3].tolist() == [1, 1, 1]


def test_a_rare_disjunction_keeps_its_digits():
    model = Table(np.array([[1, 1e-40], [2e-40, 0]]))
    assert chance(model, AnyOf((is_in("v0", 1), is_in("v1", 1)))) == pytest.approx(3e-40, rel=1e-12, abs=0)


def test_an_estimate_has_an_error():
    class Sampled(TableBelief):
        def marginal(self, name, at=None):
            p = self.summed([name])
            return Categorical(p, np.sqrt(p * (1 - p) / 100))

    model = Table(np.ones((4, 2)), Sampled)
    assert probability(model, model.prior(1), is_in("v0", 0, 1), [], 1)[1] == pytest.approx([0.05])
    assert probability(model, model.prior(1), AllOf((is_in("v0", 0), is_in("v1", 0))), [], 1)[1] > 0.02


def test_intervals_and_far_tails():
    model = Gaussian([10], [[4]])
    between = AllOf((x(0, ">", 0), x(0, "<=", 1)))
    assert chance(model, between, 8, 12) == pytest.approx(1 - 2 * tail(1))
    for low, high in [(50, 52), (-32, -30)]:
        assert chance(model, between, low, high) == pytest.approx(tail(20) - tail(21), rel=1e-10, abs=0)
    assert chance(model, between, 12, 8) == chance(model, between, 9, 9) == 0
    assert chance(model, Not(between), 12, 8) == chance(model, between, -math.inf, math.inf) == 1


@pytest.mark.parametrize("seed", range(40))
def test_known_numbers_are_compared_exactly(seed):
    random = Random(seed)
    values, limits = [random.randrange(3) for _ in range(2)], [random.randrange(3) for _ in range(4)]
    event = random_event(
        random,
        lambda: x(random.randrange(1 + seed % 2), random.choice(["<", "<=", ">", ">="]), random.randrange(4)),
        2,
    )
    assert chance(Gaussian(values, np.zeros((2, 2))), event, *limits) == holds(event, values, limits)


@pytest.mark.slow
@pytest.mark.parametrize("correlation", [-1, -0.999999, -0.6, 0, 0.3, 0.95, 1 - 1e-10, 1])
def test_two_normal_numbers(correlation):
    model = Gaussian([1, -2], [[4, 6 * correlation], [6 * correlation, 9]])
    for h, k in product([-2.5, 0, 0.7], [-0.7, 0, 1e-4, 0.7001, 3]):
        # x and y are a u + b v and a u - b v for independent u and v, so one integral over the weaker is smooth.
        a, b = math.sqrt((1 + correlation) / 2), math.sqrt((1 - correlation) / 2)
        kink = np.clip((h - k) / (2 * b) if a >= b > 0 else (h + k) / (2 * a) if b > a > 0 else 0, -9, 9)
        nodes, weights = np.polynomial.legendre.leggauss(60)
        expected = 0
        for (low, high), (node, weight) in product([(-9, kink), (kink, 9)], zip(nodes, weights, strict=True)):
            t = low + (node + 1) / 2 * (high - low)
            given = (
                tail(max(h - b * t, k + b * t) / a)
                if a >= b
                else max(0, tail((h - a * t) / b) - tail((a * t - k) / b))
            )
            expected += weight * (high - low) / 2 * given * math.exp(-t * t / 2) / math.sqrt(2 * math.pi)
        both = AllOf((x(0, ">", 0), x(1, ">=", 1)))
        assert chance(model, both, 1 + 2 * h, -2 + 3 * k) == pytest.approx(expected, abs=1e-10)


def test_what_cannot_be_worked_out_is_said():
    event = AllOf(tuple(x(place, ">", 0) for place in [2, 0, 2, 1]))
    assert variables_in(event) == [("x2", None), ("x0", None), ("x1", None)]
    assert "at most two" in why_unsupported(Gaussian([0, 0, 0], np.eye(3)), event)
