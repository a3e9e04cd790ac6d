"""Numbers, dates, texts, scores and the host's functions."""

from datetime import date

import pytest

import expert
from tests.support.helpers import asked, flags, load_errors

INPUTS = (
    "attribute n: number attribute zero: number attribute gone: number attribute d: date attribute t: text\n"
)
CASE = {"n": 3, "zero": 0, "d": "2024-02-29", "t": " Ab c"}


def value_of(kind, expression):
    return expert.loads(f"{INPUTS}attribute x: {kind} = {expression}").run(CASE).best("x")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("1 + 2 * n", 7),
        ("10 - n - 2", 5),
        ("2 ^ n ^ 2", 512),
        ("-n ^ 2", -9),
        ("2 ^ -1", 0.5),
        ("n / 10 - 0.2", 0.1),
        ("1000000.1 - 1000000 + zero", 0.1),
        ("1.1 * n", 3.3),
        ("round(n - 0.5)", 3),
        ("round(0.5 - n)", -3),
        ("round(2.675 + zero, 2)", 2.68),
        ("round(1250 + zero, -2)", 1300),
        ("floor(n / 10 / 0.1)", 3),
        ("ceil(0.1 * n * 10)", 3),
        ("mod(-7, n)", 2),
        ("mod(n / 10, 0.1)", 0),
        ("min(5, n, 4) + max(n, 9)", 12),
        ("abs(-n) + sqrt(n * n)", 6),
        ("log(8, 2) + log10(100) + ln(exp(n))", 8),
        ("n / zero", None),
        ("sqrt(-n)", None),
        ("9 ^ 9 ^ 9", None),
        ("gone * 0", None),
        ("gone ^ 0", None),
        ("when(zero = 0, 1, n / zero)", 1),
        ("when(gone > 0, 1, 1)", None),
        ("2024-03-31 - d", 31),
        ("days_between(d, 2024-02-01)", -28),
        ("years_between(d, 2025-02-27)", 0),
        ("years_between(d, 2025-02-28)", 1),
        ("months_between(2024-01-31, d)", 1),
        ("year(d) * 100 + month(d) + day(d) + weekday(d)", 202435),
        ("length(t)", 4),
    ],
)
def test_numbers_behave_as_a_person_expects(expression, expected):
    assert value_of("number", expression) == expected


@pytest.mark.parametrize(
    ("kind", "expression", "expected"),
    [
        ("date", "d + 1", date(2024, 3, 1)),
        ("date", "add_years(d, 1)", date(2025, 2, 28)),
        ("date", "add_months(d, -n)", date(2023, 11, 29)),
        ("date", "max(d, 2020-01-01)", date(2024, 2, 29)),
        ("date", "date(2023, 2, day(d))", None),
        ("date", "d + 1e9", None),
        ("text", 'upper(t) + "-" + text(n)', "AB C-3"),
        ("text", "left(t, 2) + right(t, 1)", "Abc"),
    ],
)
def test_dates_and_texts(kind, expression, expected):
    assert value_of(kind, expression) == expected


@pytest.mark.parametrize(
    ("premise", "expected"),
    [
        ("0.1 + 0.2 = 0.3", True),
        ("0.1 + 0.2 > n / 10", False),
        ("1 / n * n = 1", True),
        ("1 - 2 / n - 1 / n = 0", True),
        ("n * 1e-20 > 0", True),
        ("1e15 + n > 1e15", True),
        ("n in 1..3", True),
        ("n not in (1, 2)", True),
        ("n in 4..gone", None),
        ("n / zero > 1", None),
        ("n / zero <= 1", None),
        ("gone != 1", None),
        ("n is 4", False),
        ("d in 2024-01-01..2024-12-31", True),
        ('t = "ab c"', False),
        ('t < "B"', True),
        ('contains(t, "b c") and not starts_with(t, "b")', True),
        ("certainty(n > 1) = 1", True),
    ],
)
def test_comparisons(premise, expected):
    assert value_of("yes/no", premise) is expected


def test_a_comparison_is_as_certain_as_its_least_certain_operand():
    kb = expert.loads(
        "attribute a: number attribute b: number attribute x: yes/no = a > b attribute y: yes/no = a is 7"
    )
    result = kb.run({"a": {"1": 0.6, "7": 0.3}, "b": {"2": 0.9}})
    assert (result.certainty("x"), result.certainty("y")) == (-0.6, 0.3)


SCORED = (
    flags("p q r")
    + """
attribute points: number 0..5 = score(p, q, r: 3)
attribute high: yes/no = points >= 3
attribute doubled: yes/no = (2 * points + 1) / score(yes) > 6
goal high
"""
)


@pytest.mark.parametrize(
    ("case", "points", "high"),
    [
        ({}, None, None),
        ({"r": True}, None, True),
        ({"r": False}, None, False),
        ({"p": True, "q": {"yes": 0.5}, "r": False}, 2, False),
    ],
)
def test_a_score_is_a_range_until_it_is_decided(case, points, high):
    result = expert.loads(SCORED).run(case)
    assert (result.best("points"), result.best("high"), result.best("doubled")) == (points, high, high)


def test_questions_stop_once_the_whole_range_of_a_score_agrees():
    kb = expert.loads(flags("p q r") + "attribute x: yes/no = score(p, q, r) >= 2")
    assert asked(kb, {"p": True, "q": True}) == asked(kb, {"p": False, "q": False}) == ["p", "q"]
    assert asked(kb, {"p": True, "q": False}) == ["p", "q", "r"]
    assert asked(expert.loads(flags("p q") + "attribute x: number = score(p, q)"), {"p": None}) == ["p"]


HOSTED = """
function distance(a: text, b: text): number
function is_holiday(day: date, abroad: yes/no): yes/no
attribute origin: text attribute day: date attribute abroad: yes/no attribute miles: number = distance(origin, "Leeds")
attribute closed: yes/no = is_holiday(day, abroad)
"""


def test_host_functions_get_plain_values_and_only_known_ones():
    calls = []
    functions = {
        "distance": lambda *both: calls.append(both) or 25,
        "is_holiday": lambda day, abroad: abroad and day.day == 1,
    }
    kb = expert.loads(HOSTED, functions=functions)
    assert kb.run({}).conclusions == {"miles": [], "closed": []}
    result = kb.run({"origin": "York", "day": "2026-01-01", "abroad": True})
    assert (result.best("miles"), result.best("closed"), calls) == (25, True, [("York", "Leeds")])


def test_a_host_function_must_be_supplied_and_keep_to_its_type():
    assert "distance" in load_errors(HOSTED)[0].message
    kb = expert.loads(HOSTED, functions={"distance": lambda a, b: "far", "is_holiday": bool})
    with pytest.raises(expert.RuleError, match=r"formula for miles calls distance\(York, Leeds\).*'far'"):
        kb.run({"origin": "York"})


@pytest.mark.parametrize(
    "rule",
    [
        "if n != 0 and inverse(n) > 1 then x is 1",
        "if n != 0 then x is inverse(n)",
        "if n < 5 then x is when(n = 0, 0, inverse(n))",
    ],
)
def test_an_author_can_guard_a_host_function(rule):
    kb = expert.loads(
        f"function inverse(n: number): number attribute n: number attribute x: number {rule}",
        functions={"inverse": lambda n: 1 / n},
    )
    assert kb.run({"n": 0}).best("x") in (0, None)
    assert kb.run({"n": 0.5}).best("x") in (1, 2)
