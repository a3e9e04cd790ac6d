"""Naive Bayes, against worked examples, enumeration and scikit-learn."""

import math
from dataclasses import replace

import numpy as np
import pytest

from expert.beliefs import Evidence, Form, Layout, ModelError, SheetFile, Specification, Variable
from expert.beliefs.events import AllOf, AnyOf, Compared, InStates, probability, why_unsupported
from expert.beliefs.information import entropy, information_gain
from expert.beliefs.naive_bayes import build
from tests.support.models.tabulated import Table, case
from tests.support.models.training import MIXED, TENNIS, grid, trained


def written(**options):
    return build(Specification({"target": "y", **options}))


def after(model, **findings):
    return model.prior(1).observe(case(model, **findings))


def chance(model, state, **findings):
    target = next(iter(model.variables.values()))
    return after(model, **findings).marginal(target.name).probabilities[target.states.index(state), 0]


def sign(hit, false_alarm):
    return grid(f"y, yes, no; yes, {hit}, {1 - hit}; no, {false_alarm}, {1 - false_alarm}")


CAVITIES = "wash, sugar, cavity; no, 40, yes; no, 35, yes; yes, 60, yes; yes, 20, no; yes, 30, no; no, 17, no"


@pytest.mark.parametrize(
    ("prior", "hit", "false_alarm", "results", "posterior"),
    [
        (0.02, 0.995, 0.005, ["yes"], 0.80242),
        (0.008, 0.98, 0.03, ["yes"], 0.20851),
        (0.005, 0.99, 0.01, ["yes"], 0.33221),
        (0.005, 0.99, 0.01, ["no"], 5.0756e-5),
        (0.005, 0.99, 0.01, ["yes", "yes"], 0.9801),
        (0.4, 0.9, 0.2, ["no"], 0.076923),
        (0.1, 0.6, 0.03, ["yes"], 0.68966),
    ],
)
def test_bayes_theorem(prior, hit, false_alarm, results, posterior):
    model = written(y=prior, first=sign(hit, false_alarm), second=sign(hit, false_alarm))
    assert chance(model, "yes", **dict(zip(["first", "second"], results, strict=False))) == pytest.approx(
        posterior, rel=3e-5
    )


def test_tennis():
    model = trained(TENNIS, smoothing=0.0)
    assert chance(model, "no", outlook="sunny", heat="cool", humidity="high", wind="strong") == pytest.approx(
        0.79542, abs=1e-5
    )
    gains = information_gain(model, case(model), [("play", None)], ["outlook", "heat", "humidity", "wind"])
    assert list(gains.values()) == pytest.approx([0.2467, 0.0292, 0.1518, 0.0481], abs=1e-4)
    assert after(model, outlook="overcast", play="no").log_evidence == -math.inf
    assert [each.name for each in model.variables.values() if not each.is_input] == ["play"]


@pytest.mark.parametrize("options", [{"m": 3.0}, {"m": 3.0, "p": 0.5}])
def test_car_theft(options):
    rows = [
        f"{'red' if row < red else 'yellow'}, {'suv' if row < suv else 'sports'}, {'home' if row < home else 'abroad'}, {stolen}"
        for stolen, red, suv, home in [("yes", 3, 1, 2), ("no", 2, 3, 3)]
        for row in range(5)
    ]
    model = trained(";".join(["colour, type, origin, stolen", *rows]), **options)
    assert chance(model, "no", colour="red", type="suv", origin="home") == pytest.approx(0.64286, abs=1e-5)


def test_cavities():
    model = trained(CAVITIES, smoothing=0.0)
    assert (
        chance(model, "yes", wash="no")
        == chance(model, "yes", wash="no", sugar=math.nan)
        == pytest.approx(2 / 3)
    )
    assert chance(model, "yes", wash="no", sugar=20) == pytest.approx(0.071641, abs=1e-6)


def test_every_type_of_feature_matches_scikit_learn():
    peers = pytest.importorskip("sklearn.naive_bayes")
    from sklearn.feature_extraction.text import CountVectorizer

    random, size = np.random.default_rng(0), 300
    y = random.integers(3, size=size)
    numbers, codes = (
        random.normal(y[:, None], 1 + y[:, None], (size, 2)),
        random.binomial(3, (y[:, None] + 1) / 4, (size, 2)),
    )
    texts = [" ".join(f"W{word}!" for word in random.poisson(5 + label, 6)) for label in y]
    rows = [
        f"{a},{b},v{c},v{d},{text},{label}"
        for (a, b), (c, d), text, label in zip(numbers, codes, texts, y, strict=True)
    ]
    model = build(
        Specification(
            {"target": "y", "smoothing": 0.5},
            SheetFile("t.csv", "\n".join(["a,b,c,d,text,y", *rows]).encode()),
        )
    )
    likelihoods = np.vstack([np.ones((3, size)), *(np.eye(4)[:, each] for each in codes.T)])
    evidence = Evidence(
        size,
        Layout(model.variables.values()),
        likelihoods,
        dict(zip("ab", numbers.T, strict=True)),
        {"text": [f"{text} unseen" for text in texts]},
    )
    words = CountVectorizer().fit_transform(texts)
    fits = [
        (peers.GaussianNB(var_smoothing=0), numbers),
        (peers.CategoricalNB(alpha=0.5), codes),
        (peers.MultinomialNB(alpha=0.5), words),
    ]
    joint = (
        np.exp(sum(peer.fit(x, y).predict_joint_log_proba(x) for peer, x in fits))
        / (np.bincount(y) / size) ** 2
    )
    belief = model.prior(size).observe(evidence)
    assert belief.marginal("y").probabilities == pytest.approx(joint.T / joint.sum(1))
    assert belief.log_evidence == pytest.approx(np.log(joint.sum(1)))


def test_virtual_evidence_and_the_marginals_of_features_match_enumeration():
    model = written(
        y={"a": 0.3, "b": 0.7},
        f=grid("y, a, b, c; b, 0.1, 0.2, 0.7; a, 0.5, 0.5, 0"),
        g=grid("Y, a, b; A, 0.9, 0.1; b, 0.4, 0.6"),
    )
    table = Table(
        np.einsum("y,yf,yg->yfg", [0.3, 0.7], [[0.5, 0.5, 0], [0.1, 0.2, 0.7]], [[0.9, 0.1], [0.4, 0.6]])
    )
    expected, found = after(table, v0=[1, 0.4], v1=[0.1, 0, 1]), after(model, y=[1, 0.4], f=[0.1, 0, 1])
    assert found.marginals() == pytest.approx(
        np.vstack([expected.summed([name]) for name in table.variables])
    )
    assert found.log_evidence == pytest.approx(expected.log_evidence)


def test_a_missing_cell_is_left_out_of_its_own_column_only():
    model = trained(MIXED)
    assert chance(model, "a") == 0.5
    assert chance(model, "a", colour="red") == pytest.approx((3 / 5) / (3 / 5 + 2 / 6))
    size = after(model, y="b").marginal("size")
    assert (size.mean, size.sd) == (pytest.approx([5.5]), pytest.approx([1.5]))
    assert chance(model, "a", note="") == chance(model, "a", note="zebra") == 0.5


@pytest.mark.parametrize("options", [{}, {"bins": 2.0}])
@pytest.mark.parametrize(("name", "value"), [("size", 3.0), ("note", "Cheap, at NOON now")])
def test_a_strength_is_a_power_of_the_likelihood(name, value, options):
    model = trained(MIXED, **options)
    odds = 1 / chance(model, "a", **{name: value}) - 1
    for strength in (0, 0.4):
        belief = model.prior(1).observe(
            replace(case(model, **{name: value}), strengths={name: np.array([strength])})
        )
        assert belief.marginal("y").probabilities[0, 0] == pytest.approx(1 / (1 + odds**strength))
    assert odds != pytest.approx(1)


def test_hundreds_of_findings_do_not_underflow():
    model = written(
        y=0.5, **{f"f{i}": sign(0.001, 0.002) if i % 2 else sign(0.002, 0.001) for i in range(601)}
    )
    assert chance(model, "yes", **{f"f{i}": "yes" for i in range(601)}) == pytest.approx(2 / 3)


def test_a_long_conjunction_or_disjunction_is_not_exponential():
    model = written(y=0.25, **{f"f{i}": sign(0.1, 0.02) for i in range(60)})
    parts = tuple(InStates(f"f{i}", None, frozenset([0])) for i in range(60))
    for event, expected in [
        (AllOf(parts), 0.25 * 0.1**60 + 0.75 * 0.02**60),
        (AnyOf(parts), 1 - 0.25 * 0.9**60 - 0.75 * 0.98**60),
    ]:
        assert why_unsupported(model, event) is None
        assert probability(model, model.prior(1), event, [], 1)[0] == pytest.approx(
            [expected], rel=1e-10, abs=0
        )
    assert "splits into" in why_unsupported(
        model, AnyOf(tuple(AllOf(parts[i : i + 2]) for i in range(0, 26, 2)))
    )


def test_an_event_joins_states_with_a_number():
    model = written(
        y=0.25, x=grid("y, sd, mean; yes, 2, 10; no, 1, 0"), z=grid("y, mean, sd; yes, 0, 1; no, 0, 1")
    )
    event = AllOf((Compared("x", None, ">", 0), InStates("y", None, frozenset([0]))))
    assert probability(model, model.prior(1), event, [np.array([10.0])], 1)[0] == pytest.approx([0.125])
    assert probability(model, after(model, x=11, y="yes"), event, [np.array([10.0])], 1)[0] == [1]
    assert why_unsupported(model, AllOf((event, Compared("z", None, ">", 0))))


@pytest.mark.parametrize("sd", [1, 0.02, 30])
def test_the_information_in_a_number(sd):
    model = written(y=0.3, x=grid(f"y, mean, sd; yes, 1, {sd}; no, 0, 1"))
    x = np.linspace(-300, 300, 600_001)
    masses = np.array(
        [p * np.exp(-(((x - mean) / s) ** 2) / 2) / s for p, mean, s in [(0.3, 1, sd), (0.7, 0, 1)]]
    )
    masses /= masses.sum()
    expected = entropy(masses.sum(0)) + entropy(masses.sum(1)) - entropy(masses)
    assert information_gain(model, case(model), [("y", None)], ["x"])["x"] == pytest.approx(
        expected, abs=1e-5
    )


def test_a_text_may_tell_all_that_is_unknown():
    model = trained(MIXED)
    assert information_gain(model, case(model), [("y", None)], ["note"]) == {"note": pytest.approx(1)}


def test_a_declared_value_that_the_data_never_shows_is_smoothed():
    model = trained(TENNIS, [Variable("outlook", ("Snow", "Sunny", "Overcast", "Rain"))])
    assert chance(model, "no", outlook="Snow") == pytest.approx((5 / 9) / (5 / 9 + 9 / 13))


@pytest.mark.parametrize(
    ("options", "expected"), [({}, 1 / 17), ({"m": 6.0}, 2 / 20), ({"smoothing": 0.0}, 0)]
)
def test_a_declared_class_that_the_data_never_shows_is_smoothed(options, expected):
    model = trained(TENNIS, [Variable("play", ("yes", "no", "indoors"))], **options)
    assert chance(model, "indoors") == pytest.approx(expected)


def test_a_class_that_is_written_with_a_count_of_0_is_smoothed():
    model = written(y=Form("counts", {"a": 3.0, "b": 0.0}), f=grid("y, p, q; a, 3, 0; b, 0, 0"))
    assert chance(model, "b", f="q") == pytest.approx((1 / 5 * 1 / 2) / (1 / 5 * 1 / 2 + 4 / 5 * 1 / 5))


@pytest.mark.parametrize("unit", [1e-200, 1e-6, 1, 1e9, 1e200])
def test_units_and_constant_columns_change_nothing(unit):
    def answer(unit, **constant):
        rows = [
            f"{x * unit}, {z}, 0.1, {y}"
            for x, z, y in [(1.5, 3.5, "a"), (1.5, 4, "a"), (1, 5, "b"), (4, 9, "b")]
        ]
        model = trained(";".join(["x, z, constant, y", *rows]))
        return chance(model, "a", x=1.5002 * unit, z=4.4, **constant)

    assert 1e-6 < answer(1) < 1 - 1e-6
    assert answer(unit, constant=99) == pytest.approx(answer(1))


def test_a_far_number_is_not_impossible():
    assert chance(trained(CAVITIES), "yes", sugar=1e6) == 1
    assert np.isfinite(after(trained(CAVITIES), sugar=1.7e308).log_evidence).all()


def test_a_class_with_no_values_in_a_column_takes_those_of_all_the_classes():
    model = trained("x, c, y; 1.5, p, a; 3.5, q, a; ?, ?, b", smoothing=0.0)
    assert chance(model, "a", x=9, c="p") == pytest.approx(2 / 3)


def test_bins_hold_about_equal_counts():
    model = trained(CAVITIES, bins={"Sugar": 2.0})
    assert [chance(model, "yes", sugar=each) for each in (-5, 32.4, 32.5, 1000)] == pytest.approx(
        [0.2, 0.2, 0.8, 0.8]
    )
    sugar = after(model, cavity="yes").marginal("sugar")
    assert sugar.mean == pytest.approx([0.2 * (17 + 32.5) / 2 + 0.8 * (32.5 + 60) / 2])
    assert sugar.above(np.array([32.5]), False) == pytest.approx([0.8])
    assert after(model, sugar=20).marginal("sugar").below(np.array([20]), True) == [1]
    assert information_gain(model, case(model), [("cavity", None)], ["sugar"])["sugar"] == pytest.approx(
        1 - entropy([0.2, 0.8])
    )
    mostly_zeros = trained(";".join(["x, y", *["0, a"] * 9, "7, b"]), bins=3.0)
    assert chance(mostly_zeros, "b", x=7) > chance(mostly_zeros, "b", x=0)


@pytest.mark.parametrize(
    ("options", "message", "option", "row"),
    [
        ({}, "nothing gives the probabilities of y", "target", None),
        ({"y": 1.5}, "from 0 to 1", "y", None),
        ({"y": {"a": 0.5, "b": 0.4}}, "sum to 0.9", "y", None),
        ({"y": [0.5, 0.5]}, "a probability for each", "y", None),
        ({"y": 0.5, "smoothing": 1.0}, "must be a feature's table", "smoothing", None),
        ({"y": 0.5, "f": grid("y, a, b; yes, 0.5, 0.5; no, 0.5, 0.4")}, "sum to 0.9", "f", 1),
        ({"y": 0.5, "f": grid("y, a, b; yes, 0.5, 0.5")}, "no row for no", "f", None),
        ({"y": 0.5, "f": grid("y, a, b; yes, 1, 0; YES, 1, 0")}, "has a row already", "f", 1),
        ({"y": 0.5, "f": grid("y, a, A; yes, 1, 0; no, 1, 0")}, "repeated", "f", None),
        ({"y": 0.5, "f": grid("y, a, b; maybe, 1, 0")}, "not a value of y", "f", 0),
        ({"y": 0.5, "f": grid("y, mean, sd; yes, nan, 1")}, "not a number", "f", 0),
        ({"y": 0.5, "f": grid("y, mean, sd; yes, 1, 0")}, "more than 0", "f", 0),
        ({"data": grid(MIXED), "smothing": 1.0}, "no option smothing", "smothing", None),
        ({"data": grid(MIXED), "smoothing": -1.0}, "0 or more", "smoothing", None),
        ({"data": grid(MIXED), "smoothing": 1.0, "m": 2.0}, "two ways", "m", None),
        ({"data": grid(MIXED), "m": 2.0, "p": 0.5}, "3 values of colour", "p", None),
        ({"data": grid(MIXED), "bins": 2.5}, "whole number", "bins", None),
        ({"data": grid(MIXED), "bins": {"colour": 2.0}}, "not a column of numbers", "bins", None),
        ({"data": grid(MIXED), "ignore": ["size", "color"]}, "no column color", "ignore", 1),
        ({"data": grid(MIXED), "numbers": ["y"]}, "column of categories", "target", None),
        ({"data": grid(MIXED), "numbers": ["colour"]}, "'red' in the column colour", "data", 0),
        ({"data": grid("x, y; p, a; q, a")}, "two or more values", "data", None),
    ],
)
def test_faults_are_shown_at_their_option(options, message, option, row):
    with pytest.raises(ModelError, match=message) as caught:
        written(**options)
    assert (caught.value.option, caught.value.row) == (option, row)
