"""A model gives a case the same numbers compiled or not, alone or in a block, and whole or in parts."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import expert
from expert.beliefs import At, Evidence, Layout, Specification, hmm
from expert.beliefs.rate.beta import quantiles_of, tails_of
from tests.support.models import gaussians
from tests.support.models.gaussians import CART, GAP

EYE = np.eye(2)
STEPS = (None, At(3, True), At(1), At(5), At(12), At(13), At(40))


def check_routes(monkeypatch, build, evidence, figures, cases, random):
    """`figures` gives an array whose last axis is the cases."""
    monkeypatch.setenv("EXPERT_KERNELS", "interpreted")
    expected = np.hstack([figures(build().prior(1).observe(evidence(case))) for case in cases])
    monkeypatch.setenv("EXPERT_KERNELS", "compiled")
    model = build()
    assert_array_equal(figures(model.prior(len(cases)).observe(evidence(*cases))), expected)
    for place, case in enumerate(cases):
        stream = model.prior(1)
        for part in np.split(case, np.sort(random.integers(0, len(case) + 1, 12))):
            stream = stream.observe(evidence(part)) if len(part) else stream
        assert_array_equal(figures(stream)[:, 0], expected[:, place])


@pytest.mark.slow
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"start_covariance": 1e20 * EYE},
        {"start_covariance": 3e3 * EYE, "process_noise": 0 * EYE},
        {"observation_noise": 1e-12 * EYE},
        {"process_noise": 100 * EYE, "transition": [[0.9, 0.3], [-0.2, 0.7]]},
    ],
)
def test_a_kalman_filter(monkeypatch, changes):
    options, random = CART | changes, np.random.default_rng(0)
    shapes = [(150, 0.2), (90, 0), (90, 0), (2, 0), (30, 0.5), (300, 0.002), (7, 0.3), (160, 0.1)]
    cases = [
        np.where(random.random((length, 3)) < gaps, GAP, random.normal(size=(length, 3)))
        for length, gaps in shapes
    ]
    cases[-1][30:130] = GAP

    def figures(belief):
        found = [belief.marginal(name, at) for at in STEPS for name in ("place", "speed", "right")]
        means, covariances = belief.joint([("place", At(2)), ("left", At(1, True))])
        rows = [each.mean for each in found], [each.sd for each in found], means, *covariances
        return np.vstack([*rows, belief.log_evidence])

    check_routes(
        monkeypatch,
        lambda: gaussians.build(options),
        lambda *cases: gaussians.evidence(options, *cases),
        figures,
        cases,
        random,
    )


@pytest.mark.parametrize("is_normal", [False, True])
def test_a_hidden_markov_model(monkeypatch, is_normal):
    random = np.random.default_rng(0)
    options = {"states": ["a", "b", "c"], "start": [0.2, 0.3, 0.5]}
    options["transition"] = [[0.7, 0.3, 0.0], [0.1, 0.6, 0.3], [0.0, 0.1, 0.9]]
    if is_normal:
        options |= {"mean": [0.0, 1.0, 40.0], "sd": [1.0, 0.3, 0.7]}
    else:
        options |= {"symbols": ["x", "y"], "emission": [[0.9, 0.1], [0.35, 0.65], [0.01, 0.99]]}
    cases = [
        np.where(
            random.random(n) < 0.1, GAP, random.normal(size=n) if is_normal else random.integers(0, 2, n)
        )
        for n in (400, 1, 130, 9)
    ]

    def evidence(*cases):
        values = np.array([np.pad(each, (0, max(map(len, cases)) - len(each))) for each in cases]).T
        lengths = np.array([*map(len, cases)])
        return Evidence(len(cases), Layout([]), series={"observations": values}, lengths=lengths)

    def figures(belief):
        return np.vstack([*(belief.marginal("state", at).probabilities for at in STEPS), belief.log_evidence])

    check_routes(monkeypatch, lambda: hmm.build(Specification(options)), evidence, figures, cases, random)


@pytest.mark.parametrize("find", [tails_of, quantiles_of])
def test_a_rate(find):
    random = np.random.default_rng(0)
    arguments = *10 ** random.uniform(-1, 3, (2, 200)), random.random(200)
    assert_array_equal(find(*arguments, "compiled"), find(*arguments, "interpreted"))


def test_a_network(monkeypatch):
    random = np.random.default_rng(0)
    cases = [{"smoker": {True: cf}, "breathless": True} for cf in random.uniform(-1, 1, 50).tolist()]
    found = []
    for mode in ("interpreted", "compiled"):
        monkeypatch.setenv("EXPERT_KERNELS", mode)
        results = map(expert.load("chest").run, cases)
        found.append([(each.probability("clinic.cancer"), each.log_likelihood("clinic")) for each in results])
    assert found[0] == found[1]


def on_every_route(kb, cases, goal):
    """The goal's values, which must be the same for each case alone and in a large table."""
    alone = [kb.run(case).best(goal) for case in cases]
    rows = cases * (7000 // len(cases))
    table = kb.run_table({key: [case.get(key) for case in rows] for key in cases[0]})
    assert list(table[goal][: len(cases)]) == alone
    return alone


@pytest.mark.slow
def test_readings_that_cancel_leave_no_drift(mode):
    kb = expert.loads("""
        attribute y: series of number
        model m: kalman
            states = [drift]  sensors = [y]  start = [0]  start_covariance = [[10]]  transition = [[1]]
            process_noise = [[0]]  observation = [[1]]  observation_noise = [[3]]
            given y
        attribute moving: yes/no = mean(m.drift) > 0 or mean(m.drift) < 0 or mean(m.drift[1]) > 0
        goal moving
    """)
    cases = [{"y": [size, -size]} for size in (3, 7, 0.1, 1.3, 1e6, -11)]
    assert on_every_route(kb, [*cases, {"y": [3, -2.999999]}], "moving") == [False] * 6 + [True]


def trend(noise=1, start="[0, 0]", variance=1):
    return f"""
        attribute y: series of number
        model m: kalman
            states = [level, drift]  sensors = [y]  transition = [[1, 1], [0, 1]]  observation = [[1, 0]]
            start = {start}  start_covariance = [[{variance}, 0], [0, {variance}]]
            process_noise = [[{noise}, 0], [0, {noise}]]  observation_noise = [[{noise}]]
            given y
    """


def exact_trend(readings):
    """The last level and drift of `trend()`, by the textbook's filter in fractions."""
    move, eye = np.array([[1, 1], [0, 1]], object), np.eye(2, dtype=object) * Fraction(1)
    mean, covariance = np.zeros(2, object), eye
    for step, reading in enumerate(readings):
        if step:
            mean, covariance = move @ mean, move @ covariance @ move.T + eye
        gain = covariance[0] / (covariance[0, 0] + 1)
        mean, covariance = mean + gain * (reading - mean[0]), covariance - np.outer(gain, covariance[0])
    return mean


@pytest.mark.slow
@pytest.mark.parametrize(
    ("read", "weights"),
    [("drift", [0, 1]), ("drift[+2]", [0, 1]), ("level", [1, 0]), ("level[+2]", [1, 2]), ("y[+1]", [1, 1])],
)
def test_a_kalman_mean_has_the_sign_of_the_exact_one(mode, read, weights):
    kb = expert.loads(
        f"{trend()}\nattribute side: number = score(mean(m.{read}) > 0: 1, mean(m.{read}) < 0: -1)\ngoal side"
    )
    series = [[2, 1], [6, 3], [10, 5], [2e6, 1e6], *map(list, product(range(-3, 4), repeat=3))]
    expected = [np.sign(exact_trend(map(Fraction, each)) @ weights) for each in series]
    assert on_every_route(kb, [{"y": each} for each in series], "side") == expected


@pytest.mark.slow
@pytest.mark.parametrize("readings", [[2, 1], [6, 3, 3], [2] + [1] * 80, [2, 1, None] + [1, 1, None] * 30])
def test_a_smoothed_drift_of_zero(mode, readings):
    result = expert.loads(f"{trend()}\ngoal m.drift").run({"y": readings})
    assert {result.mean(f"m.drift[{step + 1}]") for step in range(len(readings))} == {0}
    belief = expert.loads(f"{trend()}\ngoal m.drift").models["m"].prior(1)
    belief = belief.observe(Evidence(1, Layout([]), series={"y": np.array(readings, float)[:, None]}))
    assert not belief.history("drift").mean.any()


def test_a_mean_of_zero_without_noise(mode):
    kb = expert.loads(f"{trend(0, '[0.3, -0.1]', 0)}\ngoal m.level")
    assert kb.run({"y": [0.3]}).mean("m.level[+3]") == 0
    kb = expert.loads(f"{trend(0, '[0, 0.7]', 3)}\ngoal m.level")
    assert [kb.run({"y": [each, each]}).mean("m.drift") for each in (0.1, 7, 1e3 / 3)] == [0, 0, 0]


def test_a_small_mean_is_not_taken_for_rounding(mode):
    kb = expert.loads(f"{trend()}\ngoal m.level")
    assert kb.run({"y": [2e-20, 2e-20]}).mean("m.drift") == pytest.approx(1e-20 / 3.5, 1e-12, 0)
    assert kb.run({"y": [2, 1 + 1e-9]}).mean("m.drift") == pytest.approx(1e-9 / 3.5, 1e-5, 0)
    assert kb.run({"y": [9.9e37] + [20] * 300}).mean("m.level") == pytest.approx(20)
    diffuse = expert.loads(f"{trend(1, '[0, 0.01]', 1e20)}\ngoal m.level")
    assert diffuse.run({"y": [1000]}).mean("m.drift") == 0.01


def test_a_probability_that_is_exactly_at_a_limit_is_not_past_it(mode):
    """Each sign for is matched by one against, so the posterior is the prior."""
    names = [f"s{n}" for n in range(60)]
    chances = np.random.default_rng(0).integers(1, 40, 30) / 1000
    pairs = [*zip(chances, chances[::-1], strict=True), *zip(np.roll(chances, 7), chances, strict=True)]
    features = "".join(
        f"    {name} =\n| ill | yes | no |\n| yes | {a} | {1 - a:.3f} |\n| no | {b} | {1 - b:.3f} |\n"
        for name, (a, b) in zip(names, pairs, strict=True)
    )
    kb = expert.loads(
        f"model m: naive_bayes\n    target = ill\n    ill = 0.3\n{features}    given all\n"
        "attribute percent: number = floor(100 * P(m.ill is yes)) + ceil(100 * P(m.ill is yes))\n"
        "attribute off: yes/no = P(m.ill is yes) != 0.3 or percent != 60\ngoal off"
    )
    cases = [dict.fromkeys(names, True), dict.fromkeys(names, False), {"s3": True}]
    assert on_every_route(kb, cases, "off") == [False, False, True]


def test_a_utility_whose_terms_nearly_cancel(mode):
    kb = expert.loads("""
        model m: bayes_net
            die = [low: 0.3, high: 0.7]
        decide bet
            | m.die | play   | pass |
            | low   | 70010  | 0    |
            | high  | -30003 | 0    |
        attribute note: number
        attribute even: yes/no = utility(bet) = 0.9
        goal even
    """)
    assert on_every_route(kb, [{"note": 1}], "even") == [True]


def test_explanations_that_tie_are_chosen_alike_whatever_other_rows_hold(mode):
    """Each link of the ring is likelier to differ than to agree, and five cannot all differ."""
    names = "abcde"
    links = "".join(
        f"    {one}{other} =\n| {one} | {other} | yes |\n"
        "| yes | yes | 0.1 |\n| yes | no | 0.9 |\n| no | yes | 0.9 |\n| no | no | 0.1 |\n"
        for one, other in zip(names, "bcdea", strict=True)
    )
    kb = expert.loads(
        "model m: bayes_net\n" + "".join(f"    {name} = 0.5\n" for name in names) + f"{links}    given all\n"
        "attribute code: number = "
        + " + ".join(f"score(explanation(m.{name}) is yes: {2**place})" for place, name in enumerate(names))
        + "\ngoal code"
    )
    seen = dict.fromkeys(["ab", "bc", "cd", "de", "ea"], True)
    on_every_route(kb, [dict.fromkeys(names) | seen, *({name: True} | seen for name in names), {}], "code")
