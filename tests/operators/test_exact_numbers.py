"""Arithmetic gives what fractions give."""

import math
from fractions import Fraction
from random import Random

import pytest

import expert
from expert.authoring.testing import run_tests
from tests.support.formulas import cases_with_values, limit_near, random_formula

pytestmark = pytest.mark.slow

AMOUNTS = "attribute a: number  attribute b: number  attribute c: number  attribute limit: number\n"


@pytest.fixture(params=["interpreted", "compiled"], autouse=True)
def kernels(request, monkeypatch):
    monkeypatch.setenv("EXPERT_KERNELS", request.param)


def value_of(formula, kind="number", **case):
    return expert.loads(f"{AMOUNTS}attribute x: {kind} = {formula}\ngoal x").run(case).best("x")


def both_ways(formula, kind, case):
    """The value with the numbers written in the formula, and with the numbers given as answers."""
    written = formula.format(**{name: f"({number!r})" for name, number in case.items()})
    return [value_of(written, kind), value_of(formula.format(a="a", b="b"), kind, **case)]


@pytest.mark.parametrize(
    ("formula", "a", "b", "expected"),
    [
        ("floor(({a} / 12 - {b}) * 0.06)", 21400, 1750, 2),
        ("round(({a} / 12 - {b}) * 0.15, 2)", 12586, 1048, 0.13),
        ("mod({a}, {b})", 999999999999999, 10, 9),
        ("mod({a}, {b})", 0.3, 0.1, 0),
        ("mod({a}, {b})", -7.5, 2, 0.5),
        ("floor({a} / {b})", 1700000000999999, 1000000, 1700000000),
        ("{a} - {b}", 1234567890123.45, 1234567890123.44, 0.01),
        ("{a} / 3 - {b} / 3", 9234567890123.45, 9234567890123.44, 1 / 300),
        ("{a} / {b}", 1, 3, 1 / 3),
        ("1 / ({a} / {b} * {b} - {a})", 1, 49, None),
        ("{a} + 1 - {b}", 2**53, 2**53 - 1, 2),
        ("floor({a} - {b})", 1, 1e-40, 0),
        ("{a} * {b}", 1.1e-200, 3e150, 3.3e-50),
        ("{a} * {b}", 1e200, 1e200, None),
        ("{a} ^ {b}", 1.05, 360, float(Fraction("1.05") ** 360)),
        ("{a} ^ {b}", -0.1, -3, -1000),
        ("{a} ^ {b}", 2, 0.5, 1.4142135623731),
        ("sqrt({a}) * sqrt({a}) - {b}", 2, 2, 0),
        ("floor(log({a}, {b}))", 1000, 10, 3),
        ("floor(sqrt({a} - {b}))", 1e14, 1, 9999999),
    ],
)
def test_a_number(formula, a, b, expected):
    assert both_ways(formula, "number", {"a": a, "b": b}) == [expected] * 2


@pytest.mark.parametrize(
    ("premise", "a", "b", "expected"),
    [
        ("{a} = {b}", 1234567890123.45, 1234567890123.44, False),
        ("{a} = {b}", 1e-20, 2e-20, False),
        ("{a} / 3 * 3 = {b}", 1e-20, 1e-20, True),
        ("{a} / 3 > {b}", 1, 0.333333333333333, True),
        ("sqrt({a}) = {b}", 2, 1.4142135623731, True),
        ("sqrt({a}) < {b}", 2, 1.41421356237312, True),
        ("exp(ln({a})) = {b}", 123.456, 123.456, True),
        ("when({a} > 1, {a} / 3, sqrt({a})) = {b}", 4, 1.33333333333333, False),
    ],
)
def test_a_comparison(premise, a, b, expected):
    assert both_ways(premise, "yes/no", {"a": a, "b": b}) == [expected] * 2


def test_a_callers_float_stands_for_its_15_digits():
    random = Random(0)
    floats = [random.uniform(-10, 10) * 10.0 ** random.randint(-280, 280) for _ in range(1000)]
    floats += [random.uniform(0, 10) * 10.0 ** random.randint(-3, 15) for _ in range(2000)]
    floats += [
        0.1 + 0.2,
        2.0**53,
        1e23,
        0.5,
        math.nextafter(1000, 0),
        math.nextafter(1000, 2000),
        100000000000000.5,
    ]
    kb = expert.loads(f"{AMOUNTS}attribute x: number = a / 7\ngoal a, x")
    decimals = [
        Fraction(each if each.is_integer() and abs(each) <= 2**53 else f"{each:.15g}") for each in floats
    ]
    found = kb.run_table({"a": floats})
    assert found["a"] == [float(each) for each in decimals]
    assert found["x"] == [float(each / 7) for each in decimals]


@pytest.mark.parametrize(
    "formula", ["mod(a ^ 30, 7)", "floor(a ^ 30 / 7)", "round(a / 7, 40)", "mod(21400 ^ 30, 7)"]
)
def test_what_the_digits_cannot_settle_is_an_error_of_the_rule(formula):
    kb = expert.loads(f"{AMOUNTS}attribute x: number\nrule r: if a > 0 then x is {formula}\ngoal x")
    with pytest.raises(expert.RuleError, match=r"rule r rounds a number.*30 digits"):
        kb.run({"a": 21400})
    assert kb.run({"a": -21400}).best("x") is None
    assert [bool(each) for each in kb.run_table({"a": [21400, -21400]})["error"]] == [True, False]
    assert value_of(f"when(a > 0, 1, {formula})", a=21400) == 1


@pytest.mark.parametrize("seed", range(60))
def test_random_formulas(seed):
    random = Random(seed)
    formula = random_formula(random, random.randint(1, 5))
    kb = expert.loads(f"""{AMOUNTS}
        attribute x: number = {formula.written()}
        attribute y: number
        if a is known then y is x
        attribute side: one of below, on, above
        table t
            | y       | then side |
            | < limit | below     |
            | = limit | on        |
            | > limit | above     |
        goal y, side
    """)
    cases, expected = [], []
    for case, value in cases_with_values(random, formula, 200):
        if value is not None and abs(value) > 2**53:
            continue  # It may lie halfway between two floats.
        if value is None or value.denominator >= 10**9:
            cases.append(case | {"limit": None})
            expected.append((None if value is None else float(value), None))
        else:
            limit = limit_near(random, value)
            cases.append(case | {"limit": float(limit)})
            expected.append((float(value), "below" if value < limit else "on" if value == limit else "above"))
    table = kb.run_table({name: [case[name] for case in cases] for name in ("a", "b", "c", "limit")})
    assert list(zip(table["y"], table["side"], strict=True)) == expected, formula.written()
    results = map(kb.run, cases[:25])
    assert [(each.best("y"), each.best("side")) for each in results] == expected[:25], formula.written()


@pytest.mark.parametrize("count", [1, 3, 40, 5000])
def test_aggregates_and_scores(count):
    random = Random(count)
    amounts = [Fraction(random.randint(-(10**12), 10**12), 100) for _ in range(count)]
    amounts += [-each + Fraction(1, 100) for each in amounts]
    kb = expert.loads("""
        context line
        attribute amount of line: number
        attribute total: number = sum(amount / 12 for line)
        attribute mean: number = avg(amount for line)
        attribute top: number = max(amount / 7 for line) * 7 - min(amount / 3 for line) * 3
        attribute points: number = floor(score(total > 0: 0.7, mean > 0: 0.1) * 10)
        goal total, mean, top, points
    """)
    expected = [
        float(each)
        for each in (sum(amounts) / 12, sum(amounts) / len(amounts), max(amounts) - min(amounts), 8)
    ]
    lines = [{"amount": float(each)} for each in amounts]
    assert [*map(kb.run({"line": lines}).best, kb.goals)] == expected
    table = kb.run_table({"line": [lines[:1], lines, []]})
    assert [table[goal][1] for goal in kb.goals] == expected


def test_a_question_is_asked_exactly_when_it_could_matter():
    text = 'attribute a: number 0.1..5  ask "A?"\nattribute x: yes/no = (a + 0.2) / 3 * 3 {} 0.3\ngoal x'
    assert expert.loads(text.format(">")).run().next.key == "a"
    kb = expert.loads(
        'attribute p: yes/no ask "P?"\nattribute x: yes/no = score(p: 1, 1 < 2: 0.1) + 0.2 > 0.3\ngoal x'
    )
    assert (kb.run().next.key, kb.run({"p": False}).best("x")) == ("p", False)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("(3.14159265358979323846 - 3.14159265358979) * 10 ^ 15", pytest.approx(3.23846, rel=1e-14)),
        ("(-0.10000000000000000001 + a) * 10 ^ 20", pytest.approx(-1, rel=1e-10)),
        ("when(a < 0.10000000000000000001, 1, 0)", 1),
        ("when(exists ?x (?x = a * 1 and ?x < 0.10000000000000000001), 1, 0)", 1),
        ("1152921504606846976 - 2 ^ 60", 0),
    ],
)
def test_a_long_numeral_stands_for_what_is_written(formula, expected):
    assert value_of(formula, a=0.1) == expected


@pytest.mark.parametrize(
    ("expectation", "passes"),
    [
        ("x is 0.333333333333333", True),
        ("x is 0.3333333333333333", True),
        ("x = 0.333333333333333 and y is 0.333333333333333 cf 0.8", True),
        ("y is 0.333333333333333 cf 0.9", False),
        ("x is 0.3333333333", False),
        ("b is 1234567890123.44", False),
    ],
)
def test_an_expectation_matches_a_number_as_it_is_shown(expectation, passes):
    kb = expert.loads(f"""{AMOUNTS}
        attribute x: number = a / 3
        attribute y: number
        if a > 0 then y is x cf 0.8
        test "t": given a is 1, b is 1234567890123.45 expect {expectation}
    """)
    assert [not each.failures for each in run_tests(kb).outcomes] == [passes]


def test_explanations_and_advice_show_the_digits_that_decide():
    result = expert.loads(f"""{AMOUNTS}
        attribute x: number = a * 1.001
        attribute over: yes/no
        if x > 1235802458013.57 and a < 1700000000999999 then over and advise "x is {{x}}"
        goal over
    """).run({"a": 1234567890123.45})
    words = str(result.how("over"))
    assert "a * 1.001 = 1234567890123.45 * 1.001 = 1235802458013.57" in words
    assert "x is 1235802458013.5735" in words and "a < 1700000000999999" in words
    assert result.advice == ["x is 1235802458013.5735"]


def test_long_numerals_in_a_large_table():
    limits = [f"0.{'3' * digits}" for digits in range(1, 26)] + [str(each) for each in range(1, 200)]
    rows = "\n".join(f"| <= {limit} | {limit} |" for limit in limits)
    kb = expert.loads(f"""{AMOUNTS}
        attribute top: number
        attribute rest: number = (1 / 3 - top) * 3 * 10 ^ 20
        table t
        | a / 3 - b | then top |
        {rows}
        goal rest
    """)
    gaps = [Fraction(4, 10**digits) for digits in range(14, 22)]
    tops = [min(x for x in map(Fraction, limits) if x >= Fraction(1, 3) - gap) for gap in gaps]
    expected = pytest.approx([float((1 - 3 * top) * 10**20) for top in tops], rel=1e-9)
    assert kb.run_table({"a": [1] * 800, "b": [*map(float, gaps)] * 100})["rest"][:8] == expected
    assert [kb.run({"a": 1, "b": float(gap)}).best("rest") for gap in gaps] == expected
