"""Decision tables, in the file and from CSV."""

import pytest

import expert
from tests.support.helpers import asked, load_errors

NAMES = """
attribute age: number attribute smoker: yes/no attribute city: text attribute plan: one of basic, "Gold Plus", other
attribute risk: one of high, medium, low, unrated default unrated attribute price: number attribute note: text
"""
RISK = (
    NAMES
    + """
table risks
    | age    | smoker | then risk | cf  |
    |--------|--------|-----------|-----|
    | >= 60  | yes    | high      | 0.9 |  # a comment
    | >= 80  | -      | high      | 0.9 |
    | >= 40  | -      | medium    |     |
    | > 0    | -      | low       |     |
goal risk
"""
)


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ({"age": 65, "smoker": True}, [("high", 0.9)]),
        ({"age": 85, "smoker": True}, [("high", 0.9)]),
        ({"age": 65, "smoker": False}, [("medium", 1)]),
        ({"age": 45}, [("medium", 1)]),
        ({"age": 20}, [("low", 1)]),
        ({"age": 85}, [("high", 0.9)]),
        ({"age": 65}, []),
        ({}, []),
        ({"age": 0}, [("unrated", 1)]),
    ],
)
def test_the_first_row_wins_once_the_rows_before_it_are_out_of_the_way(case, expected):
    assert expert.loads(RISK).run(case).conclusions["risk"] == expected


def test_only_the_columns_that_matter_are_asked():
    assert asked(expert.loads(RISK), {"age": 45}) == ["age"]
    assert asked(expert.loads(RISK), {"age": 65}) == ["age", "smoker"]


def test_why_not_names_the_row_that_is_in_the_way():
    kb = expert.loads(RISK)
    assert "row 1 comes first, and is undecided" in str(kb.run({"age": 65}).why_not("risk", "medium"))
    assert "row 3 comes first" in str(kb.run({"age": 45}).why_not("risk", "low"))


@pytest.mark.parametrize(
    ("heading", "cell", "matching", "other"),
    [
        ("age", "40..59", 59, 60),
        ("age", "1, 3", 3, 2),
        ("age", "not 1..5", 6, 5),
        ("age", "!= 4", 5, 4),
        ("age", "2 * 21", 42, 2),
        ("age", "-5", -5, 5),
        ("age", "unknown", None, 1),
        ("age * 2", "> 10", 6, 5),
        ("age > 3", "no", 2, 4),
        ("plan", "gold plus, basic", "Gold Plus", "other"),
        ("plan", "not basic", "other", "basic"),
        ("city", "New York", "New York", "York"),
        ("city", "007", "007", "7"),
        ("city", "Room #4", "Room #4", "Room"),
        ("city", "Note", "Note", "note"),
        ("city", "café", "cafe\u0301", "cafe"),
        ("smoker", "N", False, True),
        ("city", '"a|b", "c # d"', "c # d", "a"),
    ],
)
def test_what_a_cell_may_hold(heading, cell, matching, other):
    kb = expert.loads(NAMES + f"table t\n| {heading} | then price |\n| {cell} | 1 |\n| - | 2 |")
    assert [kb.run({heading.split()[0]: answer}).best("price") for answer in (matching, other)] == [1, 2]


def test_a_row_may_conclude_several_things():
    kb = expert.loads(
        NAMES
        + "table t\n| age | then price | cf | then note | advise |\n| > 1 | age * 2 | 0.5 | Call us, today | You are {age}. |\n| - | - | | x | - |"
    )
    result = kb.run({"age": 4})
    assert (result.values("price"), result.best("note"), result.advice) == (
        [(8, 0.5)],
        "Call us, today",
        ["You are 4."],
    )
    assert kb.run({"age": 1}).best("price") is None


@pytest.mark.parametrize(
    ("cell", "hint"),
    [
        ("40-59", "40..59"),
        ("1, 40 – 59", "40..59"),
        ("NOT 40-59", "40..59"),
        ("5 #6", "last bar"),
        ("1,5", "1234.5"),
        ("old", "Declare"),
        (">= ", "Expected"),
    ],
)
def test_a_bad_cell_is_refused_at_its_place(cell, hint):
    (error,) = load_errors(NAMES + f"table t\n| age | then price |\n| {cell} | 1 |")
    assert error.line == 6
    assert hint in error.suggestion


@pytest.mark.parametrize(
    "text",
    [
        'age,plan,then price\n>= 60,"basic, Gold Plus",5\n-,-,9\n',
        "Prices, 2026\n\nage;plan;then price\n>= 60;basic, gold plus;5\n-;-;9",
        "\ufeff Age ; PLAN ;then price\r\n\r\n>= 60;basic, gold plus;5\r\n;;\r\n-;;9",
    ],
)
def test_a_table_from_a_file(text, tmp_path):
    (tmp_path / "t.csv").write_bytes(text.encode())
    kb = expert.loads(NAMES + 'table t from "t.csv"', folder=tmp_path)
    assert [kb.run({"age": 70, "plan": plan}).best("price") for plan in ("Gold Plus", "other")] == [5, 9]


def test_an_unquoted_text_that_starts_with_not_is_ambiguous():
    (error,) = load_errors(NAMES + "table t\n| city | then price |\n| Not known yet | 1 |")
    assert '"Not known yet"' in error.suggestion


@pytest.mark.parametrize("cell", ["100..199", "*"])
def test_a_range_or_a_wildcard_is_not_taken_for_a_text(cell):
    assert load_errors(NAMES + f"table t\n| city | then price |\n| {cell} | 1 |")[0].line == 6


def test_an_overridden_table_does_not_hold_back_the_default():
    kb = expert.loads(
        RISK + 'attribute waived: yes/no rule waiver overrides risks: if waived then advise "Waived."'
    )
    result = kb.run({"waived": True})
    assert (result.best("risk"), result.next) == ("unrated", None)


def test_a_row_with_its_conclusion_left_empty_is_refused():
    (error,) = load_errors(NAMES + "table t\n| age | then price |\n| 1 | |\n| 2 | - |")
    assert (error.line, error.message) == (6, "this row concludes nothing")


def test_a_misspelt_value_of_several_words_gets_a_suggestion():
    (error,) = load_errors(NAMES + "table t\n| plan | then price |\n| Gold Pluss | 1 |")
    assert error.suggestion == "Did you mean Gold Plus?"


def test_a_point_that_may_mark_thousands_is_refused_among_semicolons(tmp_path):
    (tmp_path / "t.csv").write_text("age;then price\n> 0.125;1.200\n")
    (error,) = load_errors(NAMES + 'table t from "t.csv"', folder=tmp_path)
    assert "1.200 could be 1200" in error.message


def test_a_fault_in_a_table_file_names_its_line_and_column(tmp_path):
    (tmp_path / "t.csv").write_text("age,plan,then price\n\n1,basik,5\n")
    (error,) = load_errors(NAMES + 'table t from "t.csv"', folder=tmp_path)
    assert (error.file, error.line, error.column, error.suggestion) == (
        str(tmp_path / "t.csv"),
        3,
        3,
        "Did you mean basic?",
    )


@pytest.mark.parametrize("divider", ["|-|-|", "| | - |", "| — | — |"])
@pytest.mark.parametrize("place", [0, 1])
def test_a_line_of_dashes_does_not_hide_the_rows_below_it(divider, place):
    rows = ["| < 18 | 5 |", "| - | 9 |"]
    rows.insert(place, divider)
    kb = expert.loads(NAMES + "table t\n| age | then price |\n" + "\n".join(rows) + "\ngoal price")
    assert [kb.run({"age": age}).best("price") for age in (10, 30)] == [5, 9]
