"""`run_table` on a dict of columns."""

from datetime import date

import numpy as np
import pytest

import expert

KB = expert.loads("""
attribute smoker: yes/no attribute body_weight: number 0..500 attribute born: date attribute name: text
attribute heavy: yes/no = body_weight > 0.1
attribute due: date = born + 1
attribute twice: number = body_weight * 2
attribute risks: any of lungs, heart
if smoker then risks is lungs cf 0.6 and advise "{name} should stop."
if smoker and heavy then risks is heart cf 0.9
goal heavy, due, twice, risks
""")


def test_lists_give_lists():
    columns = {
        "id": [7, 8],
        " Body Weight": ["1.5", ""],
        "smoker?": ["Y", "?"],
        "born": ["2026-02-28", None],
        "name": ["Al", "Bo"],
    }
    assert KB.run_table(columns) == columns | {
        "heavy": [True, None], "heavy_cf": [1, None],
        "due": [date(2026, 3, 1), None], "due_cf": [1, None],
        "twice": [3, None], "twice_cf": [1, None],
        "risks": [["heart", "lungs"], []], "risks_cf": [0.9, None],
        "advice": [["Al should stop."], []], "error": [None, None],
    }  # fmt: skip


@pytest.mark.parametrize(
    "smoker",
    [
        np.array([True, False]),
        np.array([1, 0]),
        np.array([1.0, np.nan]),
        np.array(["yes", "no"]),
        np.array([{"yes": 1.0}, None]),
        np.ma.array([True, True], mask=[0, 1]),
    ],
)
def test_numpy_columns_give_numpy_columns(smoker):
    born = np.array(["2026-02-28", "NaT"], "datetime64[ns]")
    found = KB.run_table({"smoker": smoker, "body_weight": np.array([0.1, np.nan], np.float32), "born": born})
    assert found["risks"].tolist() == [["lungs"], []]
    assert found["heavy"].tolist() == [False, None]
    assert found["due"].tolist() == [date(2026, 3, 1), None]
    np.testing.assert_array_equal(found["twice"], [0.2, np.nan])
    np.testing.assert_array_equal(found["risks_cf"], [0.6, np.nan])


def test_a_bad_row_gets_its_error_and_the_rest_go_on():
    found = KB.run_table({"body_weight": [1, 501, "x", True, 1], "smoker": [True, True, True, True, 0.5]})
    assert found["twice"] == [2, None, None, None, None]
    assert found["advice"][1:] == [[]] * 4
    assert [error and error.split(":")[0] for error in found["error"]] == [
        None,
        *["body_weight"] * 3,
        "smoker",
    ]


def test_a_contradiction_is_the_rows_error_even_if_it_is_pending():
    kb = expert.loads(
        "attribute a: yes/no attribute b: yes/no attribute x: yes/no rule p: if a then x rule q: if unproven b then not x"
    )
    found = kb.run_table({"a": [True, True], "b": [None, True]})
    assert found["x"] == [None, True]
    assert "rule p" in found["error"][0]


def test_many_rows_agree_with_single_runs():
    random = np.random.default_rng(1)
    columns = {"smoker": random.random(70_000) < 0.5, "body_weight": random.integers(0, 502, 70_000)}
    found = KB.run_table(columns)
    np.testing.assert_array_equal(
        found["twice"], np.where(columns["body_weight"] > 500, np.nan, columns["body_weight"] * 2)
    )
    for row in np.flatnonzero(columns["body_weight"] <= 500)[::701]:
        result = KB.run({key: column[row] for key, column in columns.items()})
        assert (found["risks"][row], found["advice"][row]) == (
            [value for value, _ in result.values("risks")],
            result.advice,
        )


def test_columns_in_the_way_of_results_are_kept_under_another_name():
    found = KB.run_table({"smoker": [True], "heavy": ["yes"], "error": ["none"]})
    assert (found["heavy_input"], found["heavy"], found["error_input"]) == (["yes"], [None], ["none"])


@pytest.mark.parametrize(
    ("columns", "said"),
    [
        ({"smokr": [1]}, "Did you mean smoker?"),
        ({"Born (year)": [1]}, "Did you mean born?"),
        ({"nmae": [1]}, "Did you mean name?"),
        ({"smoker": [1], "Smoker": [1]}, "two columns"),
        ({"smoker": [1], "id": []}, "0 cells"),
        ({"smoker": "yes"}, "a list or an array"),
    ],
)
def test_a_bad_table_is_refused_whole(columns, said):
    with pytest.raises(expert.AnswerError, match=said):
        KB.run_table(columns)


def test_the_headings_close_a_list_and_empty_cells_make_no_instance():
    kb = expert.loads(
        "context member attribute income of member: number attribute rich of member: yes/no = income > 5 attribute total: number = sum(income for member)"
    )
    found = kb.run_table({"member[1].income": [1, 9, 1], "Member[2].Income": [7, None, "?"]}, next=True)
    assert found["total"] == [8, 9, None]
    assert found["member[2].rich"] == [True, None, None]
    assert found["next"] == [None] * 3
    assert kb.run_table({"id": [1]}, next=True)["next"] == ["member[1]"]
    assert kb.run_table({"member": [[{"income": 2}, {"income": 3}], []]})["total"] == [5, 0]


@pytest.mark.parametrize(
    "heading", ["income", "members[1].income", "Membr 1 income", "member[1].income (net)", "member[1].incme"]
)
def test_a_near_miss_of_an_instances_key_is_refused(heading):
    kb = expert.loads("context member attribute income of member: number attribute name of member: text")
    with pytest.raises(expert.AnswerError, match=r"Did you mean member\[1\].income"):
        kb.run_table({heading: [1]})
    assert kb.run_table({"member[1].income": [1], "member[1].note": ["x"], "name": ["y"]})["error"] == [None]


def test_the_punctuation_of_an_instances_key_is_free():
    kb = expert.loads(
        "context room context wall in room attribute area of wall: number attribute total: number = sum(area for wall)"
    )
    assert kb.run_table({"room[1].wall[1].area": [1], "Room 2 wall 1 Area": [2], "room2_wall2.area": [4]})[
        "total"
    ] == [7]
    with pytest.raises(expert.AnswerError, match=r"Did you mean room\[1\].wall\[2\].area"):
        kb.run_table({"room[1].wall[1].area": [1], "room[1].walls[2].area": [2]})


def test_no_rows_give_empty_columns():
    assert KB.run_table({"smoker": []})["risks"] == []


@pytest.mark.slow
@pytest.mark.parametrize("as_column", [list, np.array, lambda cells: np.array(cells, object)])
def test_a_long_column_of_many_spellings_is_read_cell_by_cell(as_column):
    kb = expert.loads("attribute a: yes/no\nattribute b: yes/no\nif a then b\ngoal b")
    # So many spellings share some slots of the table that finds repeats.
    spellings = [f"yes {number / 10_000}" for number in range(3000, 10_000)] + ["perhaps"]
    places = np.random.default_rng(0).integers(len(spellings), size=40_000)
    places[:1000] %= 5
    found = kb.run_table({"a": as_column([spellings[place] for place in places])})
    is_wrong = places == 7000
    assert is_wrong.any()
    assert [bool(error) for error in found["error"]] == is_wrong.tolist()
    assert np.allclose(np.array(found["b_cf"], float)[~is_wrong], 0.3 + places[~is_wrong] / 10_000)


def test_a_structured_cell_far_down_a_column_is_read():
    kb = expert.loads("attribute a: yes/no\nattribute b: yes/no\nif a then b\ngoal b")
    assert kb.run_table({"a": ["yes"] * 2000 + [{"yes": 0.5}]})["b_cf"][-2:] == [1, 0.5]


def test_each_row_has_its_own_list_of_advice():
    advice = expert.loads("attribute a: yes/no\ngoal a").run_table({"a": [True, True]})["advice"]
    advice[0].append("mine")
    assert advice[1] == []


def test_narrow_floats_are_read_as_they_print():
    kb = expert.loads("attribute x: number\ngoal x")
    random = np.random.default_rng(0)
    cells = np.concatenate(
        [10 ** random.uniform(-8, 9, 5000), 2.0 ** np.arange(-30, 30), [0.1, -0.3, 0]]
    ).astype(np.float32)
    assert kb.run_table({"x": cells})["x"].tolist() == [float(str(cell)) for cell in cells]
