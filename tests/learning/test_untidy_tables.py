"""Tables whose columns could mislead a learner, or its user."""

import json
import random
from pathlib import Path

import numpy as np
import pytest

import expert
from expert.beliefs.naive_bayes.counting import count
from expert.beliefs.training_data.columns import Labels, Numbers
from tests.support.learning.commands import FRUIT, learn_and_run, quick, write

SPREAD = random.Random(0).sample(range(20_000, 90_000), 40)


def learned(heading, cells, **flags):
    return expert.learn({heading: cells, "z": list("pq") * 20, "y": list("ab") * 20}, "y", until=1, **flags)


@pytest.mark.parametrize("unit", [1e-20, 1, 1e20])
def test_a_deviation_is_at_least_that_of_the_rounding(unit):
    values = np.array([0] * 300 + [0, 1, np.nan, 9, 20]) * unit
    labels = Labels(("a", "b"), np.array([0] * 300 + [1] * 5))
    sds = count("y", labels, {"x": Numbers(values)}).features["x"].sds
    assert sds / unit == pytest.approx([12**-0.5, np.std([0, 1, 9, 20])])


@pytest.mark.parametrize(
    ("heading", "cells", "reason"),
    [
        ("Patient No", SPREAD, "identifies"),
        ("Order number", sorted(SPREAD, reverse=True), "identifies"),
        ("Nr", [*SPREAD[1:], SPREAD[1]], "identifies"),
        ("x", [*range(39), 7], "identifies"),
        ("x", [f"Ann{n} van Lee{n}" for n in range(40)], "names"),
        *(
            ("x", [form.format(10 + n % days) for n in range(40)], "dates")
            for form in (
                "2024-03-{}",
                "{}/3/24",
                "{}.03.2024",
                "March {}, 2024",
                "2024-01-{} 9:00:00 AM",
                "202403{}",
            )
            for days in (2, 18)
        ),
    ],
)
def test_ids_names_and_dates_are_left_out(heading, cells, reason):
    (found,) = learned(heading, cells).left_out.values()
    assert reason in found


@pytest.mark.parametrize(
    ("heading", "cells"),
    [
        ("income", sorted(SPREAD)),
        ("Room number", [2, 3, 5, 9] * 10),
        ("x", [f"It broke on 2024-03-{n}" for n in range(40)]),
        ("x", ["may", "june"] * 20),
    ],
)
def test_real_features_are_kept(heading, cells):
    assert learned(heading, cells).left_out == {}


def test_conclusions_are_not_taken_for_right_answers(command):
    write([["x", "y"], *["ua", "ua", "ub", "vb"] * 3])
    command("learn", "cases.csv", "--target", "y", "--until", "1", "-o", "out.kb")
    command("run", "out.kb", "cases.csv", "-o", "ran.csv")
    for start in ["evaluate", "out.kb"], ["learn"]:
        done = command(*start, "ran.csv", "--target", "y")
        assert done.status == 2
        flags = done.err.partition("use: ")[2].splitlines()[0].split()
        found = json.loads(command(*start, "ran.csv", *flags, "--json").out)
        assert (
            found["accuracy"] == 0.75 if "evaluate" in start else expert.loads(found["text"]).inputs == ["x"]
        )


def test_a_marker_among_numbers_is_missing_among_texts():
    table = {"n": ["N/A", *[1.5, 2.5, 3.5] * 13], "y": list("ab") * 20}
    marked, empty = (
        expert.learn(table | {"t": ["some words here", gap, "other words", gap] * 10}, "y", "tree", texts="t")
        for gap in ("n/a", "")
    )
    assert marked.text == empty.text


def test_folds_count_the_rows_with_new_values(command):
    write([["x", "y"], *["ua", "vb"] * 10, "ra", "sb", "?a"])
    done = command("learn", "cases.csv", "--target", "y", "--folds", "2")
    assert "2 of 23 rows had a value" in done.err


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["naive_bayes", "tree", "bayes_net"])
@pytest.mark.parametrize("pair", [("Cost ($)", "Cost (%)"), ("C+", "C-"), ("C", "C+"), ("c", "C")])
@pytest.mark.parametrize("kept", [0, 1])
def test_a_column_left_out_may_share_a_name(command, kind, pair, kept):
    write([[*pair, "y"], *["upa", "vqb"] * 6])
    assert (
        learn_and_run(command, "cases.csv", "y", *quick(kind), "--ignore", pair[1 - kept]) == ["a", "b"] * 6
    )


@pytest.mark.parametrize("cells", [["y", "n"] * 20, ["yes", "N", "TRUE", "no"] * 10])
def test_spellings_of_yes_and_no_are_one(cells):
    kb = learned("x", cells).kb
    assert [kb.run({"x": each}).best("y") for each in ("yes", "no", *cells[:4])] == ["a", "b"] * 3


def test_other_letters_are_codes():
    assert "x: one of f, t" in learned("x", ["t", "f"] * 20).text


def test_a_bif_file_comes_with_what_it_needs(command):
    Path("cases.csv").write_text(FRUIT.replace("colour", "number"))
    done = command("learn", "cases.csv", "--target", "fruit", "--kind", "bayes_net", "-o", "net.bif")
    said = " ".join(done.out.split())
    assert "consult net.bif --goal fruit" in said
    assert "the numbers in weight; the heading number as number_" in said


def test_a_row_taken_for_headings_is_noticed(command):
    Path("cases.csv").write_text(FRUIT.partition("\n")[2])
    assert "--columns" in command("learn", "cases.csv", "--target", "apple", "--until", "1").err


@pytest.mark.parametrize("cells", [[0, 1] * 20, np.array([0.0, 1.0] * 20), [0] * 40])
def test_a_column_wiped_by_a_marker_says_so(cells):
    assert "--missing takes out 0" in learned("x", cells, missing=0).left_out["x"]


@pytest.mark.slow
def test_a_symbol_may_have_a_comma(command):
    write([["day", "sign"], *enumerate(["a, b", "c", "c"] * 6)])
    command("learn", "cases.csv", "--target", "sign", "--kind", "hmm", "-o", "out.kb")
    assert command("run", "out.kb", "cases.csv").status == 0


def test_a_target_that_looks_like_a_measurement_gets_a_note():
    cases = {"x": ["a", "b"] * 30, "weight": [50 + row % 12 for row in range(60)]}
    assert "Each of the 12 numbers in weight" in " ".join(expert.learn(cases, "weight", "tree").notes)
