"""Metropolis sampling and Monte Carlo expectations, against answers that are known."""

import math

import numpy as np
import pytest
from pytest import approx

import expert
from expert.beliefs.monte_carlo import density_kind, expectation, metropolis
from tests.support.helpers import load_errors


def linkage(t):
    return 125 * math.log(2 + t) + 38 * math.log(1 - t) + 34 * math.log(t) if 0 < t < 1 else -math.inf


def normal(x):
    return -x * x / 2


def test_genetic_linkage():
    found = metropolis(linkage, 0.5)
    assert found.has_mixed and found.error < 0.001
    assert found.mean == approx(0.6228, abs=3 * found.error)
    assert found.sd == approx(0.0509, abs=0.002)
    assert found.mode == approx((15 + math.sqrt(53809)) / 394, abs=1e-3)


def test_the_fourth_moment_of_a_normal():
    mean, error = expectation(lambda x: x**4, lambda random, count: random.standard_normal(count))
    assert mean == approx(3, abs=3 * error)
    assert error == approx(math.sqrt(96 / 100_000), 0.1)
    mean, error = metropolis(normal, 0).expectation(lambda x: x**4)
    assert mean == approx(3, abs=3 * error) and error < 0.25


@pytest.mark.slow
def test_the_reported_error_is_the_scatter_between_seeds():
    runs = [metropolis(normal, 0, draws=500, warm_up=200, chains=2, seed=seed) for seed in range(50)]
    assert np.std([each.mean / each.error for each in runs]) == approx(1, abs=0.25)
    assert len({each.mean for each in runs}) == 50
    assert np.array_equal(metropolis(normal, 0, draws=500, warm_up=200, chains=2).draws, runs[0].draws)


@pytest.mark.slow
def test_steps_tune_themselves_to_unlike_scales_and_correlation():
    centre, sds = np.array([0.02, 3e4, -5]), np.array([1e-6, 1e4, 1])
    precision = np.linalg.inv([[1, 0.98, 0], [0.98, 1, 0], [0, 0, 1]])
    found = metropolis(lambda x: -(z := (x - centre) / sds) @ precision @ z / 2, [0, 0, 0])
    assert found.has_mixed and found.draws.shape == (4, 5000, 3)
    assert (abs(found.mean - centre) < 4 * found.error).all()
    assert found.sd == approx(sds, 0.08)
    assert (found.quantile(0.975) - centre) / sds == approx([1.96] * 3, abs=0.2)


def two_peaks(x):
    return -((abs(x) - 1) ** 2) * 1e5


def test_chains_in_different_peaks_say_so():
    found = metropolis(two_peaks, 0, draws=1000, chains=8)
    assert not found.has_mixed and found.effective_size < 50 and "have not mixed" in found.verdict


@pytest.mark.parametrize("density", [lambda x: 0 if x == 0 else -math.inf, lambda x: 0.0])
def test_a_point_or_an_endless_plain_never_mixes(density):
    assert not metropolis(density, 0, draws=500, warm_up=200).has_mixed


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: metropolis(linkage, 2), "0 at the start"),
        (lambda: metropolis(lambda x: math.nan, 0), "is nan at"),
        (lambda: metropolis(normal, []), "start is"),
        (lambda: metropolis(normal, 0, chains=1), "chains is"),
        (lambda: metropolis(normal, 0, draws=10**12), "draws is"),
        (lambda: metropolis(normal, 0, spread=0), "spread is"),
        (lambda: expectation(np.sum, lambda random, count: random.random(count)), "one number for each"),
        (lambda: expectation(lambda x: x * math.inf, lambda random, count: np.ones(count)), "no mean"),
        (lambda: density_kind(normal, {"x": 0}, ["x"]), "other names"),
    ],
)
def test_slips(call, message):
    with pytest.raises(expert.ExpertError, match=message):
        call()


def level(mu, reading):
    """A standard normal prior, and a reading with unit noise."""
    return normal(mu) + (0 if reading is None else normal(reading - mu))


KINDS = {
    "level": density_kind(level, {"mu": 0}, ["reading"], draws=2000),
    "peaks": density_kind(two_peaks, {"x": 0}),
}
LEVEL = 'model m: level\n given reading\ngoal m.mu\nif P(m.mu > 0) > 0.95 then advise "High."\n'


def test_samples_as_a_belief():
    kb = expert.loads(LEVEL, kinds=KINDS)
    result = kb.run({"reading": 4})
    assert (result.mean("m.mu"), result.sd("m.mu"), result.mode("m.mu")) == approx((2, 0.707, 2), abs=0.06)
    assert result.interval("m.mu") == approx((0.614, 3.386), abs=0.15)
    assert result.probability("m.mu in 2..3") == approx(0.4214, abs=0.04)
    assert 0 < result.probability("m.mu > 50") < 1e-3 and result.probability("m.mu < 50") < 1
    assert result.advice == ["High."] and "reading is 4: raises it" in str(result.how("m.mu"))
    assert "Metropolis samples: the chains have mixed" in result.approximate[0]
    assert result.to_dict()["approximate"] == result.approximate
    with pytest.raises(expert.AnswerError, match="cannot work out"):
        result.log_likelihood("m")
    prior = kb.run()
    assert prior.sd("m.mu") == approx(1, abs=0.06) and prior.approximate and not prior.advice


@pytest.mark.slow
def test_an_uncertain_number_and_instances():
    text = "attribute sure: yes/no\nattribute reading: number\nif sure then reading = 6 cf 0.5\n"
    assert expert.loads(text + LEVEL, kinds=KINDS).run({"sure": True}).mean("m.mu") == approx(2, abs=0.08)
    kb = expert.loads("context tank\nmodel m of tank: level\n given reading\ngoal m.mu", kinds=KINDS)
    result = kb.run({"tank": [{"reading": 4}, {"reading": -2}]})
    assert [result.mean(f"tank[{n}].m.mu") for n in (1, 2)] == approx([2, -1], abs=0.06)


def test_a_models_options_and_its_verdict():
    kb = expert.loads("model m: peaks\n draws = 500 chains = 8 seed = 3\ngoal m.x", kinds=KINDS)
    assert "have not mixed" in kb.run().approximate[0]
    assert "whole number" in load_errors("model m: peaks\n draws = 5", kinds=KINDS)[0].message
