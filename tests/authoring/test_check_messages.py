"""What `check` says of gaps in tables, of models' inputs and of rules that read their own conclusions."""

import pytest

import expert
from expert.authoring.checks import warnings_in


def messages(text, name):
    return [each.diagnostic.message for each in warnings_in(expert.loads(text)) if each.name == name]


def table(name, heading, *rows):
    lines = [f"| {row} | {number} |" for number, row in enumerate(rows)]
    return "\n".join(
        ["", f"attribute by_{name}: number", f"table {name}", f"| {heading} | then by_{name} |", *lines]
    )


def gaps(text):
    return [each.replace(" has no row when", ":") for each in messages(text, "table-gap")]


def test_a_gap_is_named_with_the_constants_of_its_own_table():
    text = "attribute on: date" + table("a", "on", ">= 2012-01-01") + table("b", "on", ">= 1945-01-01")
    assert gaps(text) == ["table a: on < 2012-01-01", "table b: on < 1945-01-01"]


@pytest.mark.parametrize(
    ("kind", "other", "rows", "gap"),
    [
        ("number", "x > 15", ["<= 10", ">= 20"], "x is between 10 and 20"),
        ("number", "x > 15", ["< 10", ">= 20"], "x >= 10 and x < 20"),
        ("number", "x > 15", ["< 10"], "x >= 10"),
        ("number", "x > 15", ["< 10", "> 10"], "x is 10"),
        ("number 0..120", "x > 5", [">= 18"], "x < 18"),
        ("number 0..120", "x > 0", ["> 0"], "x is 0"),
        ("date", "x > 2020-01-02", ["< 2020-01-01", "> 2020-01-03"], "x >= 2020-01-01 and x <= 2020-01-03"),
        ("text", 'x = "bronze"', ["gold"], "x is not gold"),
    ],
)
def test_the_whole_gap_is_named_whatever_a_rule_compares(kind, other, rows, gap):
    text = f'attribute x: {kind}\nif {other} then advise "Look."' + table("t", "x", *rows)
    assert gaps(text) == [f"table t: {gap}"]


def test_the_limit_of_another_row_does_not_shorten_a_gap():
    text = "attribute a: yes/no\nattribute x: number" + table(
        "t", "a | x", "yes | >= 10", "no | < 5", "no | >= 5"
    )
    assert gaps(text) == ["table t: a is yes and x < 10"]


def test_no_gap_is_sought_beyond_a_tables_own_limits_in_a_worked_out_number():
    text = 'attribute x: number\nattribute y: number = abs(x)\nif y < -5 then advise "Odd."'
    assert gaps(text + table("t", "y", "0..5", "> 5")) == []


INPUTS = """
attribute pay: number
attribute on: date
attribute flag: yes/no
context room
attribute size of room: number
attribute rooms: number = count(room)
attribute asked: number ask
if flag then asked is 1
predicate paid(who, amount: number)
"""
FRACTIONAL = (
    "pay / 52; pay * 12; pay - 100; pay + rooms; abs(pay); max(pay, 0); round(pay, 2); sqrt(rooms); rooms / 2; "
    "rooms * 0.5; rooms ^ -1; avg(round(size) for room); sum(size for room); when(flag, 242.5, 1); asked + 1; "
    "score(flag: 0.5); mod(pay, 1000); 1000 * certainty(flag); days_between(on, 2030-01-01) / 7; "
    "sum(?a where paid(_, ?a))"
).split("; ")
WHOLE = (
    "round(pay / 52); floor(pay); ceil(pay) - rooms; rooms * 2 + 1; rooms ^ 2; round(pay, -1); round(pay, 0); "
    "score(flag: 3); years_between(on, 2030-01-01); on - 2020-01-01; when(flag, 1, rooms); "
    "sum(round(size) for room); mod(rooms, 7); count(?w where paid(?w, _))"
).split("; ")


@pytest.mark.slow
@pytest.mark.parametrize("expression", FRACTIONAL + WHOLE)
def test_only_what_is_whole_has_no_gap_between_whole_limits(expression):
    ways = [(f"{INPUTS}attribute y: number = {expression}", "y"), (INPUTS, expression)]
    for text, heading in ways[: 1 if "?" in expression else 2]:
        found = gaps(text + table("t", heading, "0..242", "243..967"))
        assert [each.endswith("is between 242 and 243") for each in found] == [True] * (
            expression in FRACTIONAL
        )


def test_pence_have_no_gap_between_neighbouring_pence():
    assert gaps(INPUTS + table("t", "round(pay / 52, 2)", "0..242.99", "243..967")) == []
    assert len(gaps(INPUTS + table("t", "round(pay / 52, 2)", "0..242.98", "243..967"))) == 1


def test_a_gap_is_found_between_limits_of_15_digits():
    assert len(gaps(INPUTS + table("t", "pay", "<= 1234567890123.44", ">= 1234567890123.45"))) == 1
    assert gaps(INPUTS + table("t", "pay", "< 1234567890123.45", ">= 1234567890123.45")) == []


MODEL = """
attribute temp: number
attribute hot: {}
{}
model m: bayes_net
    fault = 0.1
    hot = noisy_or(fault: 0.8, leak: 0.05)
    given hot
goal m.fault
"""


@pytest.mark.parametrize(
    ("kind", "rules", "expected"),
    [
        ("yes/no", "if temp > 80 then hot", ["never-no"]),
        ("yes/no", "attribute warm: yes/no\nif temp > 80 then warm\nif warm then hot", ["never-no"]),
        ("yes/no", "if temp <= 80 then not hot", ["unconcluded-value"]),
        ("one of yes, no", "if temp > 80 then hot is yes", ["unconcluded-value", "never-no"]),
        ("yes/no", "if temp > 80 then hot else not hot cf 0.1", []),
        ("yes/no default no", "if temp > 80 then hot", []),
        ("yes/no ask", "if temp > 80 then hot", []),
        ("yes/no = temp > 80", "", []),
    ],
)
def test_an_input_of_a_model_that_points_only_one_way(kind, rules, expected):
    assert [each.name for each in warnings_in(expert.loads(MODEL.format(kind, rules)))] == expected


PLANT = """
attribute t: number
attribute smoke: yes/no
attribute hot: yes/no
attribute was_hot: yes/no
attribute state: one of idle, running default idle
attribute peak: number
predicate alarm(unit)
predicate reading(unit, value: number)
"""


@pytest.mark.parametrize(
    "rules",
    [
        "if t > 80 then hot\nrule hold: if hot and t > 70 then hot",
        "if t > 80 then hot\nrule hold: if hot and t > 70 then hot cf 0.9",
        "if smoke then hot\nrule hold: if hot then hot",
        "rule hold: if t > 80 or (hot and t > 70) then hot",
        "if t > 80 then hot\nrule hold: if hot and t < 70 then not hot",
        "if t < 70 then not hot\nrule hold: if not hot and t < 80 then not hot",
        "if t > 80 then hot\nif hot then was_hot\nrule hold: if was_hot and t > 70 then hot",
        "rule hold: if state is idle and t > 70 then state is running",
        "if t > 80 then state is running\nrule hold: if state is running and t > 70 then state is running",
        "rule hold: if t is known then peak is max(peak, t)",
        "rule hold: if alarm(?u) and reading(?u, ?v) and ?v > 70 then alarm(?u)",
    ],
)
def test_a_rule_remembers_nothing(rules):
    (message,) = messages(PLANT + rules, "no-memory")
    assert message.startswith("rule hold remembers nothing")


@pytest.mark.parametrize(
    "rules",
    [
        "if t > 80 then hot cf 0.5\nif hot and smoke then hot cf 0.5",
        "if smoke then hot\nif hot and t < 70 then hot cf 0.5",
        "if t > 80 then hot\nif unproven hot then not hot",
        "if smoke then peak is t\nif peak is unknown then peak is 0",
        "if t > 80 then hot\nif smoke then was_hot\nif hot then was_hot\nif was_hot then hot",
        "if alarm(?u) and reading(?w, _) then alarm(?w)",
    ],
)
def test_other_self_reference_passes(rules):
    assert messages(PLANT + rules, "no-memory") == []
