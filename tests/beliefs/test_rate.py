"""Unknown rates, against the textbook, closed forms and scipy."""

import math
from itertools import product
from statistics import NormalDist

import numpy as np
import pytest
from pytest import approx

import expert
from expert.beliefs import Evidence, Layout, Specification, rate
from tests.support.helpers import asked, load_errors

COIN = "model coin: rate\n outcomes = [head, tail]\n {}\n given head_count, tail_count, total, observations\ngoal coin.head_rate\n"
BAG = "model bag: rate\n outcomes = [red, blue, green]\n {}\n given red_count, blue_count, green_count, total, observations\ngoal bag.next\n"


def coin(prior="", **answers):
    return expert.loads(COIN.format(prior)).run(answers)


def bag(prior="", **answers):
    return expert.loads(BAG.format(prior)).run(answers)


def head_rate(prior, heads, tails):
    model = rate.build(Specification({"outcomes": ["head", "tail"], "prior": prior}))
    numbers = {"head_count": np.array(heads, float), "tail_count": np.array(tails, float)}
    evidence = Evidence(len(heads), Layout(model.variables.values()), numbers=numbers)
    return model.prior(len(heads)).observe(evidence).marginal("head_rate")


@pytest.mark.parametrize(
    "answers",
    [
        {"head_count": 2, "total": 2},
        {"head_count": 2, "tail_count": 0},
        {"tail_count": 0, "total": 2},
        {"observations": "head, ?, head"},
        {"observations": "head", "head_count": 1, "total": 1},
    ],
)
def test_two_heads_in_two_tosses(answers):
    result = coin(**answers)
    assert (result.mean("coin.head_share"), result.sd("coin.head_share")) == (1, 0)
    assert result.mode("coin.head_rate") == 1
    assert result.probability("coin.next", "head") == result.mean("coin.head_rate") == approx(0.75)
    assert result.probability("coin.head_rate < 0.4") == approx(0.4**3)
    assert result.interval("coin.head_rate") == approx((0.025 ** (1 / 3), 0.975 ** (1 / 3)))
    assert result.log_likelihood("coin") == approx(math.log(1 / 3))
    assert not result.approximate


def test_red_red_blue():
    result = bag(observations="red, red, blue")
    assert dict(result.values("bag.next")) == approx({"red": 1 / 2, "blue": 1 / 3, "green": 1 / 6})
    for colour, share in {"red": 2 / 3, "blue": 1 / 3, "green": 0}.items():
        assert result.mode(f"bag.{colour}_rate") == result.mean(f"bag.{colour}_share") == approx(share)
    assert result.log_likelihood("bag") == approx(math.log(1 / 3 * 2 / 4 * 1 / 5))
    counted = bag(red_count=2, blue_count=1, total=3)
    assert counted.marginals() == result.marginals()
    assert counted.log_likelihood("bag") == approx(result.log_likelihood("bag") + math.log(3))


@pytest.mark.parametrize(
    ("prior", "heads", "total", "mode"),
    [("[2, 5]", 3, 10, 4 / 15), ("1", 0, 0, 0.5), ("0.5", 0, 4, 0), ("0.5", 4, 4, 1), ("[0.7, 0.2]", 0, 0, 1), ("[0.5, 1]", 0, 0, 0)],
)  # fmt: skip
def test_the_mode(prior, heads, total, mode):
    assert coin(f"prior = {prior}", head_count=heads, total=total).mode("coin.head_rate") == approx(mode)


@pytest.mark.parametrize("answers", [{}, {"head_count": 7}, {"total": 7}])
def test_half_a_tally_tells_nothing(answers):
    result = coin("prior = [1, 3]", **answers)
    assert result.mean("coin.head_rate") == result.mean("coin.head_share") == 0.25
    assert result.log_likelihood("coin") == approx(0)


def test_one_count_of_three_against_weighted_draws_from_the_prior():
    result = bag("prior = [1, 2, 3]", red_count=3, total=10, observations="blue")
    red, blue, _ = np.random.default_rng(0).dirichlet([1, 2, 3], 400_000).T
    weights = blue * math.comb(10, 3) * red**3 * (1 - red) ** 7
    for name, draws in {"red": red, "blue": blue}.items():
        mean = np.average(draws, weights=weights)
        assert result.mean(f"bag.{name}_rate") == approx(mean, 5e-3) == result.probability("bag.next", name)
        assert result.sd(f"bag.{name}_rate") ** 2 == approx(
            np.average((draws - mean) ** 2, weights=weights), 0.01
        )
        assert result.mode(f"bag.{name}_rate") == approx(
            draws[(weights * blue * (1 - red - blue) ** 2).argmax()], abs=0.01
        )
        assert result.probability(f"bag.{name}_rate > 0.3") == approx(
            np.average(draws > 0.3, weights=weights), abs=0.003
        )
    assert result.log_likelihood("bag") == approx(math.log(weights.mean()), abs=0.01)
    assert not result.approximate


@pytest.mark.slow
def test_an_uncounted_rate_cannot_take_what_a_counted_one_has():
    result = bag(red_count=500, total=1000)
    # Blue is uniform up to w, the rate of all but red, which is Beta(502, 501). The mean of 1/w is 2.
    assert result.probability("bag.blue_rate < 0.1") == approx(0.2)
    assert result.probability("bag.blue_rate > 0.6") < 1e-9
    assert result.interval("bag.blue_rate", 0.5) == approx((0.125, 0.375))


@pytest.mark.parametrize("prior", [(1, 1, 1), (0.5, 0.1, 0.3), (2, 300, 0.5), (0.5, 40, 70)])
@pytest.mark.parametrize(("red", "total"), [(0, 1), (2, 3), (30, 100), (0, 10**5)])
def test_an_uncounted_rate_against_scipy(prior, red, total):
    stats, integrate = pytest.importorskip("scipy.stats"), pytest.importorskip("scipy.integrate")
    special = pytest.importorskip("scipy.special")
    result = bag(f"prior = {list(prior)}", red_count=red, total=total)
    a, b = prior[1] + prior[2] + total - red, prior[0] + red

    def over(share):
        return special.betaincc(a, b, min(limit / max(special.betaincinv(*prior[1:], share), 1e-300), 1))

    for limit in (result.mean("bag.blue_rate") * each for each in (0.1, 0.9, 1.001)):
        start = stats.beta.cdf(limit, *prior[1:])
        cuts = start + (1 - start) * np.logspace(-7, -1, 7)
        expected = integrate.quad(over, start, 1, points=cuts, epsabs=1e-8, epsrel=0)[0]
        assert result.probability(f"bag.blue_rate > {limit:.15f}") == approx(expected, abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("prior", [0.01, 0.5, 1.0, 2.5])
def test_tails_and_quantiles_against_scipy(prior, mode):
    special = pytest.importorskip("scipy.special")
    heads, tails = np.array(list(product([0, 1, 4, 30, 1000, 2e7, 1e9], repeat=2))).T
    found, a, b = head_rate(prior, heads, tails), heads + prior, tails + prior
    for share in 1e-100, 1e-12, 0.025, 0.5, 0.975, 1 - 1e-12:
        x = found.quantile(share).clip(1e-300, 1 - 1e-16)
        under, over = special.betainc(a, b, x), special.betaincc(a, b, x)
        assert found.below(x, True) == approx(under, 1e-7, 1e-290)
        assert found.above(x, False) == approx(over, 1e-7, 1e-290)
        # Nearer the ends, neighbouring floats differ in their tails by more than this.
        inside = (x > 1e-300) & (x < 1 - 1e-6)
        assert (under if share < 0.5 else over)[inside] == approx(min(share, 1 - share), 1e-6, 0)
        assert x[~inside] == approx(special.betaincinv(a, b, share)[~inside], abs=1e-9)


def test_tails_with_closed_forms():
    none = head_rate(1.0, [0] * 5, [1e9] * 5)
    limits = np.array([-1, 1e-20, 1e-9, 5e-7, 2])
    expected = [0, *((1e9 + 1) * np.log1p(-limits[1:4])), -math.inf]
    assert none.above(limits, False) == approx(np.exp(expected), 1e-11, 0)
    assert none.below(limits, False) == approx(-np.expm1(expected), 1e-11, 0)
    even = head_rate(1.0, [1e12], [1e12])
    assert even.quantile(0.025) - 0.5 == approx(NormalDist().inv_cdf(0.025) * even.sd, 1e-8, 0)
    assert even.above(0.5 + 3 * even.sd, False) == approx(NormalDist().cdf(-3), 1e-8)


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ({"head_count": -1}, "head_count is -1 is impossible"),
        ({"head_count": 1, "total": -5}, "total is -5 is impossible"),
        ({"head_count": 0.02, "total": 50}, "head_count is 0.02 is impossible"),
        ({"head_count": 12, "total": 10}, "head_count is 12 and total is 10 are impossible together"),
        ({"head_count": 2, "tail_count": 3, "total": 10}, "tail_count is 3 and total is 10 are impossible"),
        ({"head_count": 1e13}, "takes counts up to"),
    ],
)
def test_bad_counts(answers, message):
    with pytest.raises(expert.ExpertError, match=message):
        coin(**answers)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("prior = 1", "needs outcomes"),
        ("outcomes = [a]", "two outcomes or more"),
        ('outcomes = ["a b", a_b]', "spaces and underscores"),
        ("outcomes = [a, b] prior = [1, 2, 3]", "needs 2 numbers"),
        ("outcomes = [a, b] prior = [1, 0]", "a prior count is from"),
        ("outcomes = [a, b] priors = 1", "no option priors"),
    ],
)
def test_bad_options(options, message):
    assert message in load_errors(f"model m: rate\n {options}")[0].message


def test_a_stream_beside_a_tally_that_is_corrected():
    session = expert.loads(COIN.format("")).session({"head_count": 1, "total": 4})
    for tosses in range(1, 31):
        session.append("observations", "head" if tosses % 3 else "tail")
        assert session.result().mean("coin.head_rate") == approx((2 + tosses - tosses // 3) / (6 + tosses))
    session.answer("total", 5)
    assert session.result().mean("coin.head_rate") == approx(22 / 37)


def test_an_uncertain_count_weighs_less():
    text = "attribute sure: yes/no\nattribute head_count: number\nif sure then head_count = 8 cf 0.5\n"
    result = expert.loads(text + COIN.format("")).run({"sure": True, "total": 10})
    assert result.mean("coin.head_rate") == approx(5 / 7)


def test_a_bad_row_of_a_table_leaves_the_others_alone(command, tmp_path):
    (tmp_path / "days.csv").write_text("inspected,defects\n400,16\n10,12\n1000,3\n50,\n")
    rows = command("run", "production_line", str(tmp_path / "days.csv")).out.splitlines()[1:]
    assert ["stop" in rows[0], "impossible" in rows[1], "carry_on" in rows[2], "inspect_more" in rows[3]] == [
        True
    ] * 4


def test_given_all_asks_for_each_count():
    kb = expert.loads("model m: rate\n outcomes = [yes, no]\n given all\ngoal m.yes_rate")
    assert asked(kb, {"yes_count": 1, "no_count": 2}) == ["yes_count", "no_count"]
