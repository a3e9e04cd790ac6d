"""Many instances or rows together give what each gives alone."""

import math
import re

import numpy as np
import pandas as pd
import pytest

import expert
from expert.beliefs import Categorical, Evidence, Layout, Variable
from expert.beliefs.information import information_gain
from expert.beliefs.monte_carlo import expectation

WARD = """
context bed
attribute fever of bed: yes/no
attribute swab of bed: yes/no  cost 5  # It is worth 13 with a fever, and 2 without.
attribute pulse of bed: series of number
attribute isolate of bed: yes/no
model clinic of bed: bayes_net
    flu = 0.1
    fever = noisy_or(flu: 0.8, leak: 0.05)
    swab = noisy_or(flu: 0.9, leak: 0.01)
    given all except flu
model monitor of bed: kalman
    states = [rate]
    start = [70]  start_covariance = [[400]]
    transition = [[0.99]]  process_noise = [[4]]
    observation = [[1]]  observation_noise = [[25]]
    given observations = pulse
decide treatment of bed
    | clinic.flu | treat | wait |
    | yes        | 50    | -80  |
    | no         | -60   | 0    |
goal treatment, clinic.flu, monitor.rate, monitor.rate[3], monitor.rate[+2]
"""


def beds(lengths):
    random = np.random.default_rng(0)
    return [
        {"fever": bool(place % 3), "pulse": random.normal(80, 9, length).tolist()}
        for place, length in enumerate(lengths)
    ]


def assert_each_alone(kb, result, given):
    for number, bed in enumerate(given, 1):
        for key, alone in kb.run({"bed": [bed]}).conclusions.items():
            found = result.conclusions[key.replace("bed[1]", f"bed[{number}]")]
            assert [tuple(each) for each in found] == [pytest.approx(tuple(each)) for each in alone]


def test_instances_with_series_of_any_lengths():
    kb, given = expert.loads(WARD), beds([0, 1, 2, 3, 4, 700, 9, 9, 1, 0, 2, 5])
    assert_each_alone(kb, kb.run({"bed": given}), given)


def test_long_and_short_streams_side_by_side():
    kb, given = expert.loads(WARD), beds([3, 2001, 0, 8])
    session = kb.session({"bed": given})
    for number in (1, 2, 3, 2):
        session.append(f"bed[{number}].pulse", 95)
        given[number - 1]["pulse"].append(95)
    assert_each_alone(kb, session.result(), given)


def test_instances_that_are_alike_are_each_asked_what_is_worth_its_cost():
    kb, asked = expert.loads(WARD), []
    session = kb.session({"bed": beds([1] * 6)}, goals="treatment")
    while question := session.next_question():
        asked.append(question.key)
        session.answer(question.key, "no")
    assert asked == [f"bed[{number}].swab" for number in (2, 3, 5, 6)]


@pytest.mark.parametrize("bad", [[], ["1, two"]])
def test_a_column_of_series_in_every_spelling(bad):
    cells = [
        "700, ?, 720",
        "650",
        "",
        "?",
        "unknown",
        None,
        [700, None],
        (1, 2),
        np.array([3.0, 4]),
        [],
        *bad,
    ]
    cells += ["700 litres, 710", [500.0] * 600]
    kb = expert.load("tank")
    found = kb.run_table({"gauge": cells})
    for cell, level, error in zip(cells, found["tank.level"], found["error"], strict=True):
        if isinstance(cell, str) and cell in bad:
            assert "step 2" in error
        else:
            assert (level, error) == (pytest.approx(kb.run({"gauge": cell}).mean("tank.level")), None)


def test_series_of_symbols_in_lists_of_instances():
    pa = pytest.importorskip("pyarrow")
    kb = expert.loads(
        """
        context tree
        attribute rings of tree: series of large, small
        model climate of tree: hmm
            states = [hot, cold]  start = [0.6, 0.4]  transition = [[0.7, 0.3], [0.4, 0.6]]
            symbols = [small, large]  emission = [[0.2, 0.8], [0.9, 0.1]]
            given observations = rings
        goal climate.state
        """
    )
    rows = [[{"rings": ["small", None, "large"]}, {"rings": None}], [], [{"rings": ["small"]}]]
    found = kb.run_table(pa.table({"tree": rows}))["climate.state_p"].to_pylist()
    for row, chances in zip(rows, found, strict=True):
        assert chances == pytest.approx([each[0].p for each in kb.run({"tree": row}).conclusions.values()])


@pytest.mark.parametrize("method", ["likelihood_weighting", "gibbs"])
def test_a_sampled_row_is_the_same_among_any_others(method):
    kb = expert.load("chest").using(method, samples=400)
    table = {"visited_asia": [True, None, False], "abnormal_xray": [True, None, False]}
    together = kb.run_table(table)
    for row in range(3):
        alone = kb.run_table({name: cells[row : row + 1] for name, cells in table.items()})
        assert alone == {name: cells[row : row + 1] for name, cells in together.items()}
    assert len(set(together["approximate"])) > 1


class Coin:
    """It gives NaN for an x of 0."""

    variables = {"side": Variable("side", ("heads", "tails"), takes_evidence=False), "x": Variable("x")}  # noqa: RUF012
    is_surely_possible = True

    def __init__(self, x=None):
        self.x, self.log_evidence = x, None if x is None else np.zeros(len(x))

    def prior(self, cases):
        return Coin(np.ones(cases))

    def observe(self, evidence):
        return Coin(np.nan_to_num(evidence.numbers.get("x", self.x), nan=1))

    def marginal(self, name, at=None):
        return Categorical(np.where(self.x == 0, np.nan, [[0.75], [0.25]]))


@pytest.mark.parametrize("goal", ["m.side", "won\nattribute won: yes/no = P(m.side is heads) > 0.5"])
def test_nan_from_a_plug_in_is_an_error_of_its_own_row(goal):
    kb = expert.loads(f"model m: coin given x\ngoal {goal}", kinds={"coin": lambda _: Coin()})
    assert isinstance(kb.models["m"], Coin)
    with pytest.raises(expert.RuleError, match=r"model m failed.*NaN"):
        kb.run({"x": 0}).to_dict()
    errors = kb.run_table({"x": [int(row % 19 > 0) for row in range(40)]})["error"]
    assert [row for row, error in enumerate(errors) if error] == [0, 19, 38]


def test_the_word_that_matters_is_found_at_the_end_of_a_long_message():
    message = " ".join(f"unheard{number}" for number in range(2000)) + " free"
    assert re.findall(
        'the word "(.*)"', str(expert.load("spam").run({"message": message}).how("filter.label"))
    ) == ["free"]


def test_naive_bayes_weighs_questions_as_any_model_would():
    random = np.random.default_rng(0)
    label = random.integers(4, size=200)
    columns = {f"n{n}": random.normal(label * n, 1 + label * n**2) for n in range(3)}
    columns |= {
        "c": np.array(["u", "v"])[(random.random(200) < label / 4) * 1],
        "label": np.array(list("abcd"))[label],
    }
    for bins in (None, 4):
        (model,) = expert.learn(columns, "label", until=1, bins=bins).kb.models.values()
        evidence = Evidence(1, Layout(model.variables.values()), numbers={"n1": np.array([2.0])})
        asked = model, evidence, [("label", None)], ["n0", "n2", "c"]
        assert information_gain(*asked, model.prior(1).observe(evidence)) == pytest.approx(
            information_gain(*asked)
        )


def test_draws_that_all_agree_still_have_an_error():
    mean, error = expectation(
        lambda x: x > 6, lambda random, count: random.standard_normal(count), draws=1000
    )
    assert mean == 0
    assert math.erfc(6 / math.sqrt(2)) / 2 < error <= 0.001


def test_evaluate_says_that_a_series_cannot_be_the_target():
    with pytest.raises(expert.ExpertError, match="rings is a series, but each row"):
        expert.evaluate(expert.load("tree_rings"), {"rings": ["small", "large"]}, "rings")


@pytest.mark.parametrize("kind", ["naive_bayes", "bayes_net", "tree"])
def test_dates_are_learned_from_as_numbers(kind, tmp_path):
    born = pd.date_range("1950-01-13", periods=60, freq="300D")
    frame = pd.DataFrame({"Born on": born.strftime("%d %b %Y"), "retired": ["yes"] * 30 + ["no"] * 30})
    frame.loc[5, "Born on"] = "NA"
    frame.to_csv(path := tmp_path / "people.csv", index=False)
    learned = expert.learn(path, "retired", kind, numbers="Born on", folds=3)
    assert learned.evaluation.accuracy > 0.8
    assert expert.evaluate(learned.kb, path, "retired").accuracy > 0.9
    assert learned.kb.session().next_question().key == "Born_on"
    assert [learned.kb.run({"Born_on": day}).best("retired") for day in ("1955-01-01", "1995-01-01")] == [
        "yes",
        "no",
    ]
