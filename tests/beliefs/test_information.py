"""Expected information and the parts that findings play, against enumeration."""

import math

import numpy as np
import pytest

from expert.beliefs import Evidence, Layout
from expert.beliefs.information import entropy, information_gain, minimal_conflict, without_each
from tests.support.models.tabulated import AbleBelief, Gaussian, Table, TableBelief, case


def test_entropy_is_in_bits():
    assert entropy(np.array([0.5, 0.25, 0.25, 0])) == 1.5
    assert entropy(np.array([9, 5]) / 14) == pytest.approx(0.940, abs=1e-3)


@pytest.mark.parametrize("belief", [TableBelief, AbleBelief])
@pytest.mark.parametrize("seed", range(10))
def test_information_is_the_mutual_information_summed_over_targets(belief, seed):
    random, shape = np.random.default_rng(seed), (3, 2, 4, 2, 3)
    model = Table(random.random(shape) * (random.random(shape) < 0.3), belief)
    evidence = case(model, v0=[0.2, 0, 1] if seed % 2 else [1, 1, 1], v3="a")
    after = model.prior(1).observe(evidence)

    def shared(first, second):
        both = entropy(after.summed(dict.fromkeys([first, second])))
        return entropy(after.summed([first])) + entropy(after.summed([second])) - both

    found = information_gain(model, evidence, [("v0", None), ("v1", None)], ["v1", "v2", "v4"])
    assert found == pytest.approx(
        {name: shared("v0", name) + shared("v1", name) for name in ["v1", "v2", "v4"]}, abs=1e-12
    )


def test_nothing_is_to_be_learned_of_a_known_target_or_in_an_impossible_case():
    model = Table(np.eye(2)[..., None] * np.array([[1, 2], [3, 1]]))
    assert information_gain(model, case(model, v0="a"), [("v0", None)], ["v2"]) == {"v2": 0}
    assert information_gain(model, case(model, v0="a", v1="b"), [("v2", None)], ["v0"]) == {"v0": 0}


def test_a_number_may_tell_any_amount_about_a_number():
    model = Gaussian([0, 0], np.eye(2))
    assert information_gain(model, case(model), [("x0", None)], ["x1"]) == {"x1": math.inf}


def test_without_each_drops_one_variable_from_each_case():
    layout = Layout(Table(np.ones(2)).variables.values())
    evidence = Evidence(
        1,
        layout,
        np.array([[0.0], [1]]),
        {"n": np.array([3.0])},
        {"t": ["hi"]},
        {"n": np.array([0.5])},
        {"s": np.array([[1.0], [2]])},
        np.array([2]),
    )
    block, nan = without_each(evidence, ["v0", "n", "t", "s"]), math.nan
    assert block.likelihoods.tolist() == [[1, 0, 0, 0], [1, 1, 1, 1]]
    assert block.texts == {"t": ["hi", "hi", None, "hi"]}
    np.testing.assert_equal(block.numbers["n"], [3, nan, 3, 3])
    np.testing.assert_equal(block.series["s"], [[1, 1, 1, nan], [2, 2, 2, nan]])
    assert (block.cases, block.lengths.tolist(), block.strengths["n"].tolist()) == (4, [2] * 4, [0.5] * 4)
    assert evidence.likelihoods.tolist() == [[0], [1]]


@pytest.mark.parametrize("seed", range(30))
def test_culprits_are_impossible_together_and_none_can_be_spared(seed):
    random = np.random.default_rng(seed)
    model = Table((random.random((2,) * 7) < 0.15) * 1.0)
    findings = {name: "ab"[random.integers(2)] for name in model.variables}

    def is_possible(names):
        return model.prior(1).observe(case(model, **{name: findings[name] for name in names})).total > 0

    found = minimal_conflict(model, case(model, **findings), list(findings))
    assert is_possible(findings) == is_possible(found) == (not found)
    assert all(is_possible(set(found) - {name}) for name in found)
