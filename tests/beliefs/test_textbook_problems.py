"""Textbook problems and known pitfalls, from the text of a knowledge base to its result."""

import csv
import math
from itertools import product

import pytest
from pytest import approx

import expert
from tests.support.helpers import SHARED

needs_data = pytest.mark.skipif(not SHARED.exists(), reason="the outside data is absent")


def node(name, parents, *chances):
    """A yes/no node. Its chances go from all the parents being yes to all being no."""
    rows = [
        [*("no" if bit == "1" else "yes" for bit in f"{place:0{len(parents)}b}"), chance, 1 - chance]
        for place, chance in enumerate(chances)
    ]
    return f"{name} =\n" + "".join(
        f"| {' | '.join(map(str, row))} |\n" for row in [[*parents, "yes", "no"], *rows]
    )


@pytest.mark.parametrize("kind", ["bayes_net", "naive_bayes target = cause"])
@pytest.mark.parametrize(
    ("prior", "hit", "false_alarm", "case", "posterior"),
    [
        (0.02, 0.995, 0.005, {"first": True}, 0.80242),
        (0.008, 0.98, 0.03, {"first": True}, 0.20851),
        (0.005, 0.99, 0.01, {"first": True}, 0.33221),
        (0.005, 0.99, 0.01, {"first": False}, 5.0756e-5),
        (0.005, 0.99, 0.01, {"first": True, "second": True}, 0.9801),
        (0.4, 0.9, 0.2, {"first": False}, 0.076923),
        (0.1, 0.6, 0.03, {"first": True}, 0.68966),
    ],
)
def test_bayes_theorem(kind, prior, hit, false_alarm, case, posterior):
    tests = "".join(node(f"{name}_test", ["cause"], hit, false_alarm) for name in ("first", "second"))
    kb = expert.loads(f"model m: {kind}\ncause = {prior}\n{tests} given first_test, second_test")
    result = kb.run({f"{name}_test": answer for name, answer in case.items()})
    assert result.probability("m.cause", "yes") == approx(posterior, rel=3e-5)
    assert result.best("m.cause") == ("yes" if posterior > 0.5 else "no")


def test_cavities():
    rows = ["no 40 yes", "no 35 yes", "yes 60 yes", "yes 20 no", "yes 30 no", "no 17 no"]
    data = "".join(f"| {row.replace(' ', ' | ')} |\n" for row in ["wash sugar cavity", *rows])
    kb = expert.loads(
        f"model m: naive_bayes target = cavity smoothing = 0 data =\n{data} given all\ngoal m.cavity"
    )
    table = kb.run_table({"wash": ["no", "no"], "sugar": [None, 20]})
    assert table["m.cavity"] == ["yes", "no"]
    assert table["m.cavity_p"] == approx([0.66667, 1 - 0.071641], abs=1e-5)


def test_the_burglary():
    kb = expert.loads(
        "model m: bayes_net burglary = 0.001 earthquake = 0.002\n"
        + node("alarm", ["burglary", "earthquake"], 0.95, 0.94, 0.29, 0.001)
        + node("john", ["alarm"], 0.9, 0.05)
        + node("mary", ["alarm"], 0.7, 0.01)
        + "given john, mary attribute worry: yes/no if john then worry cf (P(m.burglary))"
    )
    assert kb.run({"john": True, "mary": True}).certainty("worry") == approx(0.284172, abs=1e-6)


@pytest.mark.parametrize(
    ("case", "event", "chance"),
    [
        ({}, "m.wet", 0.6471),
        ({"wet": True}, "m.sprinkler", 0.429764),
        ({"wet": True}, "m.rain", 0.707928),
        ({"wet": True, "sprinkler": True}, "m.rain", 0.320388),
        ({"sprinkler": True}, "m.rain", 0.3),
        ({}, "m.cloudy and not m.sprinkler and m.rain and m.wet", 0.324),
    ],
)
def test_the_wet_grass(case, event, chance):
    kb = expert.loads(
        "model m: bayes_net cloudy = 0.5\n"
        + node("sprinkler", ["cloudy"], 0.1, 0.5)
        + node("rain", ["cloudy"], 0.8, 0.2)
        + node("wet", ["sprinkler", "rain"], 0.99, 0.9, 0.9, 0)
        + "given all"
    )
    assert kb.run(case).probability(event) == approx(chance, abs=1e-6)


def test_the_chest_clinic():
    kb = expert.load("chest")
    assert kb.run().probability("clinic.cancer") == approx(0.055)
    assert kb.run({"breathless": True}).probability("clinic.bronchitis") == approx(0.83397, abs=1e-5)
    result = kb.run({"smoker": True, "abnormal_xray": True, "breathless": True})
    assert result.probability("clinic.cancer") == approx(0.72371, abs=1e-5)
    assert "Refer the patient to a chest specialist." in result.advice


@needs_data
def test_the_chest_clinic_is_the_published_network():
    names = {"visited_asia": "asia", "smoker": "smoke", "abnormal_xray": "xray", "breathless": "dysp"}
    hidden = {"tuberculosis": "tub", "cancer": "lung", "bronchitis": "bronc", "lesion": "either"}
    own, published = expert.load("chest"), expert.load(SHARED / "networks/asia.bif")
    for bits in range(16):
        case = {name: bool(bits >> place & 1) for place, name in enumerate(names)}
        expected = published.run({names[name]: answer for name, answer in case.items()}).marginals()
        found = own.run(case).marginals("clinic")
        assert [found[name]["yes"] for name in hidden] == approx(
            [expected[name]["yes"] for name in hidden.values()]
        )


def test_tree_rings():
    result = expert.load("tree_rings").run({"rings": "small, medium, small, large"})
    hot = [0.18817, 0.519432, 0.228878, 0.803979]
    assert math.exp(result.log_likelihood("climate")) == approx(0.0096296)
    assert [result.probability(f"climate.state[{n}]", "hot") for n in (1, 2, 3, 4)] == approx(hot, abs=1e-6)
    assert result.history("climate.state")["hot"] == approx(hot, abs=1e-6)
    assert result.probability("climate.state[+1] is hot") == approx(0.641194, abs=1e-6)
    assert result.path("climate.state") == ["cold", "cold", "cold", "hot"]


def test_the_vowels_of_onegin():
    kb = expert.loads(
        "model verse: hmm states = [vowel, consonant] transition = [[0.128, 0.872], [0.663, 0.337]] given state"
    )
    assert kb.run().probability("verse.state", "vowel") == approx(0.43192, abs=1e-5)


@needs_data
def test_the_nile():
    kb = expert.loads("""
        model river: kalman states = [level] start = [0] start_covariance = [[1e7]] transition = [[1]]
            process_noise = [[1469.1]] observation = [[1]] observation_noise = [[15099]]
            given observations
        attribute high: number = P(river.level > 900)
        attribute middle: number = mean(river.level)
        attribute spread: number = sd(river.level)
    """)
    session = kb.session()
    for row in list(csv.reader((SHARED / "tables/nile.csv").read_text().splitlines()))[1:]:
        session.append("observations", row[-1])
    found = [session.result().best(name) for name in ("middle", "spread", "high")]
    assert found == approx([798.370, 63.4993, 0.0547454], rel=2e-6)


@pytest.mark.slow
def test_hundreds_of_findings_that_cancel_leave_the_prior():
    findings = "".join(node(f"sign{n}", ["cause"], 0.999, 0.001) for n in range(400))
    kb = expert.loads(f"model m: bayes_net cause = 0.3\n{findings} given all except cause")
    assert kb.run({f"sign{n}": n < 200 for n in range(400)}).probability("m.cause") == approx(0.3)


def test_a_row_that_sums_to_too_little_is_an_error_at_its_line():
    with pytest.raises(expert.LoadError) as caught:
        expert.loads(
            "model m: bayes_net a = 0.5 b =\n| a | up | down |\n| yes | 0.5 | 0.5 |\n| no | 0.5 | 0.4 |"
        )
    assert [(each.line, "0.9" in each.message) for each in caught.value.diagnostics] == [(4, True)]


def test_the_cancer_test_has_different_map_and_maximum_likelihood_hypotheses():
    kb = expert.loads(
        """
        model m: bayes_net
            cancer = 0.008
            positive =
                | cancer | yes  |
                | yes    | 0.98 |
                | no     | 0.03 |
            given all
        """
    )
    assert kb.run({"positive": True}).best("m.cancer") == "no"
    likelihoods = {side: kb.run({"cancer": side}).probability("m.positive") for side in ("yes", "no")}
    assert max(likelihoods, key=likelihoods.get) == "yes"


@pytest.mark.slow
def test_the_probability_of_a_portfolio_going_up_down_up_equals_enumeration():
    start, rises = [0.5, 0.2, 0.3], [0.8, 0.1, 0.5]
    moves = [[0.6, 0.2, 0.2], [0.5, 0.3, 0.2], [0.4, 0.1, 0.5]]
    kb = expert.loads(
        f"""
        attribute portfolio: series of up, down
        model market: hmm
            states = [bull, bear, even]  start = {start}  transition = {moves}
            emission = {[[p, round(1 - p, 1)] for p in rises]}
            given observations = portfolio
        """
    )
    expected = sum(
        start[a] * rises[a] * moves[a][b] * (1 - rises[b]) * moves[b][c] * rises[c]
        for a, b, c in product(range(3), repeat=3)
    )
    assert math.exp(kb.run({"portfolio": "up, down, up"}).log_likelihood("market")) == approx(expected)
