"""Explanations, interventions, blankets and independence, against textbooks and enumeration."""

import itertools
import json
import math

import numpy as np
import pytest

import expert
from expert.beliefs import Form
from expert.errors import LimitError
from tests.support.models.networks import (
    LAWN,
    given,
    random_case,
    random_network,
    shared_network,
    summed,
    weighed,
    written,
)

CLINIC = """model clinic: bayes_net
    flu = 0.3  cold = 0.4  allergy = 0.35  other = 0.5
    fever = noisy_or(flu: 0.5, cold: 0.45, allergy: 0.6, leak: 0.1)
    given flu, fever
"""


@pytest.fixture
def network(command, tmp_path):
    (tmp_path / "lawn.kb").write_text(LAWN)
    return lambda words: command("network", "lawn.kb", *words.split())


def test_the_textbook_explanation_of_wet_grass(network):
    kb = expert.loads(LAWN + "attribute blame: yes/no = explanation(lawn.rain) is yes")
    result = kb.run({"wet": True})
    found = result.most_probable()
    assert found.states == {"cloudy": "yes", "sprinkler": "no", "rain": "yes", "wet": "yes"}
    assert (found.joint, found.posterior) == pytest.approx((0.324, 0.324 / 0.6471))
    assert result.best("blame") is True
    assert kb.run_table({"wet": [True, False]}, goals="blame")["blame"] == [True, False]
    assert kb.using("direct").run({"wet": True}).most_probable() == found
    assert json.loads(network("explanation --set wet=yes --json").out) == found._asdict()
    assert "0.500695 given the evidence, and 0.324" in network("explanation --set wet=yes").out


def test_explanations_match_enumeration():
    for seed in range(40):
        random = np.random.default_rng(seed)
        options, joint = random_network(random)
        kinds = random.choice(3, (3, joint.ndim), p=[0.6, 0.25, 0.15])
        cases = [random_case(random, joint.shape, kinds[place * (seed % 2)]) for place in range(3)]
        states, logs = given(written(**options), *cases).explanation()
        for place, case in enumerate(cases):
            truth = weighed(joint, case)
            assert math.exp(logs[place]) == pytest.approx(truth.max())
            assert truth[tuple(states[f"v{node}"][place] for node in range(7))] == pytest.approx(truth.max())


def test_an_explanation_sums_over_the_ways_in_which_a_noisy_or_fires():
    def chance(causes):
        prior = math.prod(p if on else 1 - p for p, on in zip((0.3, 0.4, 0.35), causes, strict=True))
        return 0.5 * prior * (1 - 0.9 * math.prod(itertools.compress((0.5, 0.55, 0.4), causes)))

    kb = expert.loads(CLINIC)
    for flu in (None, True):
        every = itertools.product([True] if flu else [True, False], [True, False], [True, False])
        assert kb.run({"fever": True, "flu": flu}).most_probable().joint == pytest.approx(
            max(map(chance, every))
        )


def test_an_explanation_that_is_too_wide_is_refused():
    causes = {f"c{number}": 0.1 for number in range(35)}
    with pytest.raises(LimitError, match="memory"):
        written(**causes, sign=Form("noisy_or", causes)).prior(1).explanation()


def test_seeing_the_sprinkler_on_and_turning_it_on(network):
    rule = "attribute coat: yes/no = P(lawn.rain) > 0.4 goal coat, lawn.rain"
    kb = expert.loads(LAWN + rule)
    seen = kb.run({"sprinkler": True})
    assert (seen.probability("lawn.rain"), seen.best("coat")) == (pytest.approx(0.3), False)
    for done in (
        seen.intervene({"sprinkler": True}),
        kb.run({"sprinkler": False}).intervene({"lawn.sprinkler": "yes"}),
        expert.loads(LAWN + "intervene = [sprinkler] " + rule).run({"sprinkler": True}),
    ):
        assert (done.probability("lawn.rain"), done.probability("lawn.wet")) == pytest.approx((0.5, 0.945))
        assert done.best("coat") is True and done.best("sprinkler") is True
        assert done.log_likelihood("lawn") == pytest.approx(0) and list(done.marginals("lawn"))[-1] == "wet"
    data = json.loads(network("intervene sprinkler=yes wet --json").out)
    assert data["conclusions"] == {
        "lawn.wet": [{"value": "yes", "p": pytest.approx(0.945)}, {"value": "no", "p": pytest.approx(0.055)}]
    }


def test_a_node_that_is_set_is_not_asked_about_its_causes():
    kb = expert.loads(LAWN.replace("given all", "given sprinkler intervene = sprinkler"))
    assert kb.run(goals="lawn.cloudy").next is None
    assert kb.run(goals="lawn.wet").next.key == "sprinkler"
    assert kb.run().probability("lawn.wet") == pytest.approx(0.6471)


def test_a_noisy_or_that_is_not_given_can_be_set():
    kb = expert.loads(CLINIC.replace("given flu, fever", ""))
    done = kb.run().intervene({"fever": "yes"}).intervene({"cold": "no"})
    assert [done.probability(f"clinic.{each}", "yes") for each in ("fever", "flu", "cold")] == pytest.approx(
        [1, 0.3, 0]
    )


@pytest.mark.slow
@pytest.mark.parametrize("method", ["exact", "gibbs"])
def test_interventions_match_the_product_of_the_other_tables(method):
    for seed in range(12):
        random = np.random.default_rng(seed)
        options, joint = random_network(random, zeros=0)
        kinds = [[0, 0, one, 0, two, 2, 1] for one in (0, 1) for two in (0, 1)]
        cases = [random_case(random, joint.shape, each) for each in kinds]
        belief = given(written(**options, intervene=["v2", "V4"], method=method, samples=6400.0), *cases)
        for place, case in enumerate(cases):
            truth = weighed(joint, case)
            for node in (each for each in (2, 4) if f"v{each}" in case):
                upto = joint.sum(tuple(range(node + 1, 7)), keepdims=True)
                truth = truth / (upto / upto.sum(node, keepdims=True))
            expected, close = (
                np.hstack([summed(truth, name) for name in options]),
                1e-9 if method == "exact" else 0.06,
            )
            assert belief.marginals()[:, place] == pytest.approx(expected, abs=close)
            assert belief.log_evidence[place] == pytest.approx(math.log(truth.sum()), abs=close)
            assert list(belief.explanation()[0]) == list(options)
            assert math.exp(belief.explanation()[1][place]) == pytest.approx(truth.max())


def test_textbook_blanket_and_independence(network):
    assert expert.loads(LAWN).markov_blanket("sprinkler") == ["cloudy", "rain", "wet"]
    assert json.loads(network("blanket lawn.Sprinkler --json").out) == {"blanket": ["cloudy", "rain", "wet"]}
    assert (
        network("independent sprinkler rain --given cloudy").out
        == "sprinkler and rain are independent given cloudy.\n"
    )
    assert json.loads(network("independent sprinkler rain --given cloudy wet --json").out) == {
        "independent": False
    }
    clinic = expert.loads(CLINIC)
    assert clinic.markov_blanket("flu") == ["cold", "allergy", "fever"]
    assert clinic.independent("flu", "cold") and not clinic.independent("flu", "cold", "fever")


def test_dysp_and_asia_are_independent_given_tub():
    kb = shared_network("asia")
    assert kb.independent("dysp", "asia", ["tub"]) and not kb.independent("dysp", "asia")


def test_independence_and_blankets_match_enumeration():
    def is_independent(joint, first, second, known):
        table = summed(joint, first, second, *known)
        product = table.sum(0, keepdims=True) * table.sum(1, keepdims=True) / table.sum((0, 1))
        return np.allclose(table, product, rtol=1e-11, atol=0)

    for seed in range(12):
        random = np.random.default_rng(seed)
        options, joint = random_network(random, 6, zeros=0)
        model = written(**options)
        for first, second in itertools.permutations(options, 2):
            rest = [name for name in options if name not in (first, second)]
            known = [name for name in rest if random.random() < 0.4]
            assert model.independent(first, second, known) == is_independent(joint, first, second, known)
            assert (second in model.markov_blanket(first)) != is_independent(joint, first, second, rest)


def test_a_saved_network_is_the_same_network(command, tmp_path):
    text = CLINIC.replace("given", 'spots = ["brown spot": 0.2, "<5, é": 0.8] given')
    (tmp_path / "clinic.kb").write_text(text, encoding="utf-8")
    assert command("network", "clinic.kb", "save", "clinic.bif").status == 0
    saved, original = (kb.run({"fever": True}) for kb in (expert.load("clinic.bif"), expert.loads(text)))
    assert saved.marginals() == {
        name: pytest.approx(own) for name, own in original.marginals("clinic").items()
    }
    assert "--force" in command("network", "clinic.kb", "save", "clinic.bif").err
    assert "would be lost" in command("network", "clinic.bif", "save", "clinic.bif", "--force").err
    assert command("network", "clinic.kb", "save", "clinic.bif", "--force").status == 0
    done = command(
        "network",
        "clinic.bif",
        "marginals",
        "flu",
        "--method",
        "rejection",
        "--samples",
        500,
        "--case",
        "-",
        stdin='{"fever": true}',
    )
    assert "±" in done.out and "rejection" in done.out and "effective size of 500" in done.out


def test_with_two_networks_a_question_must_say_which():
    kb = expert.loads(LAWN + "model other: bayes_net rain = 0.1")
    assert kb.markov_blanket("other.rain") == kb.markov_blanket("rain", model="other") == []
    for ask in (lambda: kb.markov_blanket("rain"), kb.run().most_probable, lambda: kb.sample(1)):
        with pytest.raises(expert.ExpertError, match=r"[Ss]ay which"):
            ask()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("blanket", "blanket VARIABLE"),
        ("blanket sprinker", "Did you mean sprinkler"),
        ("independent rain wet --set cloudy=yes", "--set has no bearing"),
        ("intervene rain", "say what to set"),
        ("intervene rain=hard", "not one of its states"),
        ("intervene rain=yes lawn.rain=no", "two different states"),
        ("marginals --method gibs", "Did you mean gibbs"),
        ("marginals --samples 5", "whole number from 100"),
        ("save lawn.net", "Name a .bif"),
    ],
)
def test_bad_questions(network, words, message):
    done = network(words)
    assert done.status == 2 and message in done.err
