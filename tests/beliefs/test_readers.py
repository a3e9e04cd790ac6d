"""The readers `mode`, `quantile`, `log_likelihood` and `explanation`."""

import math
from statistics import NormalDist

import pytest

import expert
from tests.support.helpers import asked, load_errors

MIXTURE = """
model m: naive_bayes
    target = ill  ill = 0.25
    level =
        | ill | mean | sd |
        | yes | 10   | 2  |
        | no  | 0    | 1  |
    given all
"""
LAWN = """
model lawn: bayes_net
    cloudy = 0.5
    sprinkler =
        | cloudy | yes |
        | yes    | 0.1 |
        | no     | 0.5 |
    wet = noisy_or(sprinkler: 0.9, cloudy: 0.7)
    given wet
"""


@pytest.mark.parametrize("share", [1e-9, 0.3, 0.9, 1 - 1e-9])
def test_a_quantile_has_that_share_under_it(share):
    found = expert.loads(f"{MIXTURE} attribute q: number = quantile(m.level, {share})").run().best("q")
    assert 0.25 * NormalDist(10, 2).cdf(found) + 0.75 * NormalDist().cdf(found) == pytest.approx(
        share, rel=1e-6
    )


def test_the_mode_and_the_interval_of_a_normal_number():
    result = expert.loads(
        """
        model tank: kalman  states = [level]  start = [5]  start_covariance = [[4]]  transition = [[1]]
            process_noise = [[1]]  observation = [[1]]  observation_noise = [[1]]
        attribute top: number = mode(tank.level)
        """
    ).run()
    assert result.best("top") == result.mode("tank.level") == 5
    assert result.interval("tank.level") == pytest.approx((5 - 3.919928, 5 + 3.919928))


def test_a_rule_can_score_the_evidence():
    kb = expert.loads(f"{MIXTURE} attribute odd: yes/no = log_likelihood(m) < -8")
    assert asked(kb, {}) == ["level"]
    assert "being scored" in str(kb.run().next.why())
    assert [kb.run({"level": each}).best("odd") for each in (0, 30)] == [False, True]
    density = 0.25 * NormalDist(10, 2).pdf(0) + 0.75 * NormalDist().pdf(0)
    assert f"log_likelihood(m) = {math.log(density):.10g}" in str(kb.run({"level": 0}).how("odd"))


def test_a_rule_can_read_the_most_probable_explanation():
    kb = expert.loads(f"{LAWN} attribute blamed: yes/no = explanation(lawn.cloudy) is yes")
    assert asked(kb, {}) == ["wet"]
    assert kb.run_table({"wet": [True, False]})["blamed"] == [True, False]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("mode(m.level)", "m gives no mode for level"),
        ("mode(m.ill)", "is not a number"),
        ("quantile(m.level, 95)", "between 0 and 1"),
        ("quantile(m.level)", "takes two arguments"),
        ("log_likelihood(m.level)", "the name of a model"),
        ("explanation(m.level)", "no most probable explanation"),
        ("utility(m)", "not a decision"),
    ],
)
def test_a_reader_that_does_not_fit_is_a_load_error(formula, message):
    assert message in load_errors(f"{MIXTURE} attribute x: number = {formula}")[0].message


def test_an_explanation_shows_a_reading_at_one_precision():
    kb = expert.loads(
        "model m: bayes_net rare = 0.000209884 sure = 0.9999999999999 third = 0.3333333333\n"
        "attribute x: yes/no if P(m.rare) < 0.5 and P(m.sure) > 0.5 and P(m.third) < 0.5 then x"
    )
    text = str(kb.run().how("x"))
    for shown in ("0.00021", "over 0.999999999", "0.3333"):
        assert f") = {shown}\n" in text
        assert f"probability {shown}," in text
