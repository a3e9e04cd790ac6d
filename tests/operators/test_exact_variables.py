"""Arithmetic in a rule with variables gives what fractions give."""

from fractions import Fraction
from random import Random

import pytest

import expert
from tests.support.formulas import cases_with_values, limit_near, random_formula


@pytest.fixture(params=["interpreted", "compiled"], autouse=True)
def kernels(request, monkeypatch):
    monkeypatch.setenv("EXPERT_KERNELS", request.param)


def side_of(value, limit):
    return "below" if value < limit else "on" if value == limit else "above"


def random_cases(seed, count):
    """A formula, with cases that each have a limit on its value or just beside it, and their values."""
    random = Random(seed)
    formula = random_formula(random, random.randint(1, 5))
    cases, values = [], []
    for case, value in cases_with_values(random, formula, count):
        if value is not None and abs(value) < 10**14 and value.denominator < 10**9:
            limit = limit_near(random, value)
            cases.append(case | {"limit": float(limit)})
            values.append((float(value), side_of(value, limit)))
    return formula, cases, values


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(30))
def test_random_formulas_of_facts(seed):
    formula, cases, values = random_cases(seed, 100)
    start = f"if amounts(?i, ?a, ?b, ?c, ?limit) and ?x = {formula.written('?')}"
    kb = expert.loads(f"""
        predicate amounts(i: number, a: number, b: number, c: number, limit: number)
        predicate side(i: number, side)
        {start} and ?x < ?limit then side(?i, below)
        {start} and ?y = ?x * 3 and ?y / 3 = ?limit then side(?i, on)
        {start} and exists ?j (amounts(?j, _, _, _, _) and ?j = ?i and ?x - ?limit > 0) then side(?i, above)
    """)
    # A fact would take a long limit under 10^9 for a simple fraction that has its digits.
    limits = [abs(case["limit"]) for case in cases]
    kept = [at for at, limit in enumerate(limits) if limit >= 1e9 or float(f"{limit:.11g}") == limit]
    result = kb.run({"amounts": [(at, *cases[at].values()) for at in kept]})
    found = sorted((row["i"], row["side"]) for row in result.query("side(?i, ?side)"))
    assert found == [(at, values[at][1]) for at in kept], formula.written()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(30, 50))
def test_random_formulas_from_attributes_to_attributes(seed):
    formula, cases, values = random_cases(seed, 60)
    kb = expert.loads(f"""
        attribute a: number  attribute b: number  attribute c: number  attribute limit: number
        attribute seventh: number = a / 7  attribute third: number = b / 3
        attribute x: number
        attribute y: number = x * 11
        attribute side: one of below, on, above
        if seventh is ?s and ?a = ?s * 7 and ?b = third * 3 and c is ?c then x is ({formula.written("?")}) / 11
        if y < limit then side is below
        if y = limit then side is on
        if y > limit then side is above
        goal y, side
    """)
    table = kb.run_table({name: [case[name] for case in cases] for name in ("a", "b", "c", "limit")})
    assert list(zip(table["y"], table["side"], strict=True)) == values, formula.written()
    results = map(kb.run, cases[:4])
    assert [(each.best("y"), each.best("side")) for each in results] == values[:4], formula.written()


@pytest.mark.slow
@pytest.mark.parametrize("count", [1, 3, 40])
def test_aggregates_over_facts(count):
    random = Random(count)
    amounts = [Fraction(random.randint(-(10**15) + 2, 10**15 - 2), 100) for _ in range(count)]
    amounts += [-each + Fraction(1, 100) for each in amounts]
    kb = expert.loads("""
        predicate line(amount: number)
        attribute total: number = sum(?a where line(?a))
        attribute monthly: number = sum(?m where line(?a) and ?m = ?a / 12) * 12
        attribute mean: number = avg(?a / 7 where line(?a))
        attribute top: number = max(?a / 7 where line(?a)) * 7 + min(?t where line(?a) and ?t = ?a / 3) * 3
        attribute ends: number = max(?a where line(?a)) + min(?a where line(?a))
        goal total, monthly, mean, top, ends
    """)

    def expected(amounts):
        total, ends = sum(amounts), max(amounts) + min(amounts)
        return [float(each) for each in (total, total, total / 7 / len(amounts), ends, ends)]

    lines = [float(each) for each in amounts]
    session = kb.session({"line": lines})
    assert [*map(session.result().best, kb.goals)] == expected(amounts)
    session.remove("line", float(max(amounts)))
    assert [*map(session.result().best, kb.goals)] == expected(sorted(amounts)[:-1])
    table = kb.run_table({"line": [lines[:1], lines, []] * 10})
    assert [table[goal][1] for goal in kb.goals] == expected(amounts)


EXAMPLES = [
    ("floor(({a} / 12 - {b}) * 0.06)", 21400, 1750, 2),
    ("round(({a} / 12 - {b}) * 0.15, 2)", 12586, 1048, 0.13),
    ("mod({a}, {b})", 999999999999999, 10, 9),
    ("floor({a} / {b})", 1700000000999999, 1000000, 1700000000),
    ("when({a} = {b}, 1, 0)", 1234567890123.45, 1234567890123.44, 0),
    ("when({a} + 0 = {b}, 1, 0)", 1234567890123.45, 1234567890123.44, 0),
]
ROUTES = {
    "formula": "if a is known then x is {attributes}",
    "score": "if a is known then x is score({attributes} = {value}: {value}, {attributes} != {value}: -1)",
    "table": "table t\n| {attributes} | then x |\n| {value} | {value} |\n| != {value} | -1 |",
    "instances": "if a is known then x is sum({instances} for item)",
    "facts": "if pair(?a, ?b) then x is {variables}",
    "variable": "if pair(?a, ?b) and ?v = {variables} then x is ?v",
    "values": "if a is ?a and b is ?b and {variables} = {value} then x is {value}",
    "derived": "if pair(?a, ?b) then result({variables})\nif result(?v) then x is ?v",
    "sum": "if a is known then x is sum({variables} where pair(?a, ?b))",
}


@pytest.mark.slow
@pytest.mark.parametrize("route", ROUTES)
def test_the_same_on_every_route(route):
    for formula, a, b, value in EXAMPLES:
        names = {"attributes": "ab", "instances": "cd", "variables": ["?a", "?b"]}
        written = {key: formula.format(a=first, b=second) for key, (first, second) in names.items()}
        kb = expert.loads(f"""
            attribute a: number  attribute b: number  attribute x: number
            context item  attribute c of item: number  attribute d of item: number
            predicate pair(a: number, b: number)  predicate result(x: number)
            {ROUTES[route].format(value=value, **written)}
            goal x
        """)
        case = {"a": a, "b": b, "item": [{"c": a, "d": b}], "pair": [(a, b)]}
        assert kb.run(case).best("x") == value
        assert kb.run_table({key: [each] * 20 for key, each in case.items()})["x"] == [value] * 20


@pytest.mark.parametrize(
    "rule",
    [
        "if n(?n) and mod(?n ^ 30, 7) = 0 then m(?n)",
        "if n(?n) and ?x = ?n ^ 30 / 7 and ?y = floor(?x) then m(?y)",
        "if n(?n) then m(round(?n / 7, 40))",
        "if ?s = sum(mod(?n ^ 30, 7) where n(?n)) then m(?s)",
    ],
)
def test_what_the_digits_cannot_settle_is_an_error_of_the_rule(rule):
    kb = expert.loads(f"predicate n(n: number) predicate m(n: number) goal m(?x)\nrule r: {rule}")
    with pytest.raises(expert.RuleError, match=r"rule r rounds a number.*30 digits"):
        kb.run({"n": [21400]}).query("m(?x)")
    assert [bool(each) for each in kb.run_table({"n": [[21400], []]})["error"]] == [True, False]


@pytest.mark.parametrize("guard", ["?n < 3 and ?x = {}", "?x = when(?n < 3, {}, 1)"])
def test_a_guard_prevents_that_error(guard):
    rule = f"if n(?n) and {guard.format('mod(?n ^ 30, 7)')} then m(?x)"
    kb = expert.loads(f"predicate n(n: number) predicate m(n: number) goal m(?x)\n{rule}")
    assert kb.run({"n": [2, 21400]}).query("m(?x)") == [{"x": 1, "cf": 1}]


def test_a_fact_keeps_15_digits_and_is_explained_by_the_variable_that_had_more():
    result = expert.loads("""
        predicate pay(amount: number)  predicate daily(rate: number)
        rule r: if pay(?a) and ?d = ?a / 7 and ?d * 7 = ?a then daily(?d)
    """).run({"pay": [9999999999999.99, 1]})
    rates = [row["r"] for row in result.query("daily(?r)")]
    assert rates == [0.142857142857143, 1428571428571.43]
    assert "pay(9999999999999.99)" in str(result.how("daily(1428571428571.43)"))


def test_a_change_beyond_the_15th_digit_of_a_conclusion_replaces_it():
    kb = expert.loads("predicate pay(a: number) attribute x: number if pay(?a) then x is ?a / 7 goal x")
    session = kb.session()
    for amount in ("9999999999999.99", "9999999999999.98", "10000000000000"):
        session.add("pay", float(amount))
        assert session.result().best("x") == float(Fraction(amount) / 7)
        session.remove("pay", float(amount))
