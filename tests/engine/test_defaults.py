"""A default does not stand in for a value that a rule should give and cannot."""

import pytest

import expert
from tests.support.helpers import asked

INPUTS = """
attribute wage: number
attribute cap: number
attribute start: date
attribute name: text
attribute checked: yes/no
predicate job(who, hours: number)
fact job(ann, 4)
goal out
"""
KNOWN = {"cap": 2, "start": "2026-01-01", "name": "b", "checked": True}
TABLE = "table t\n| wage | then out | cf |\n| <= 0 | - | - |\n| - | {} | {} |"

# The type with its default, the rule, the input that it needs, what it gives, and the default's value.
RULES = [
    ("number default 0", "if wage > 0 then out is 10 * min(wage, cap)", "cap", 20, 0),
    ("number default 0", "if wage <= 0 then out is not 7 else out is cap", "cap", 2, 0),
    ("number default 0", "if wage > 0 then out is 5 cf (cap / 2)", "cap", 5, 0),
    ("number default 0", "if wage > 0 then out is score(checked: 3)", "checked", 3, 0),
    ("number default 0", "if wage > 0 then out is when(checked, 3, 4)", "checked", 3, 0),
    ("number default 0", TABLE.format("cap", "-"), "cap", 2, 0),
    ("number default 0", TABLE.format("5", "cap / 2"), "cap", 5, 0),
    ("text default nobody", "if wage > 0 then out is upper(name)", "name", "B", "nobody"),
    ("date default 2000-01-01", "if wage > 0 then out is start + 1", "start", "2026-01-02", "2000-01-01"),
    ("yes/no default no", "if wage > 0 then out is (cap > 1)", "cap", True, False),
    ("yes/no default no", "if wage > 0 then out is checked", "checked", True, False),
    ("yes/no default no", "if wage > 0 then out cf (cap / 2)", "cap", True, False),
    ("one of a, b default a", "if wage > 0 then out is name", "name", "b", "a"),
    ("one of a, b, c default a", "if wage > 0 then out is when(cap > 1, b, c)", "cap", "b", "a"),
    ("any of a, b default a", "if wage > 0 then out is b cf (cap / 2)", "cap", "b", "a"),
    ("hierarchy of a, b (c) default a", "if wage > 0 then out is b cf (cap / 2)", "cap", "b", "a"),
    ("number default 0", "if wage > 0 and job(?w, ?h) then out is ?h * cap", "cap", 8, 0),
    ("number default 0", "if wage > 0 and job(?w, ?h) then out is cap", "cap", 2, 0),
    ("number default 0", "if wage > 0 and job(?w, ?h) then out is ?h cf (cap / 2)", "cap", 4, 0),
    ("number default 0", "if wage > 0 then out is sum(?h * cap where job(_, ?h))", "cap", 8, 0),
    ("yes/no default no", "if wage > 0 and job(?w, ?h) then out is (?h > cap)", "cap", True, False),
    (
        "one of a, b, c default a",
        "if wage > 0 and job(?w, ?h) then out is when(?h > cap, b, c)",
        "cap",
        "b",
        "a",
    ),
]


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "rule", "needed", "value", "default"), RULES)
def test_a_rule_that_fires_without_a_value_leaves_it_unknown(kind, rule, needed, value, default):
    kb = expert.loads(f"{INPUTS}attribute out: {kind}\n{rule}")
    cases = [{"wage": 500, needed: None}, {"wage": 500, needed: KNOWN[needed]}, {"wage": 0, needed: None}]
    for _ in range(20):
        assert [str(kb.run(case).best("out")) for case in cases] == ["None", str(value), str(default)]
    table = kb.run_table({key: [case[key] for case in cases] * 20 for key in cases[0]})
    assert [bool(cf) for cf in table["out_cf"]] == [False, True, True] * 20

    assert kb.run({"wage": 500}).best("out") is None
    assert asked(kb, {"wage": 500}) == ["wage", needed]
    assert asked(kb, {"wage": 0}) == ["wage"]
    # Only the premise is left to say whether the default applies.
    question = kb.run({needed: None}).next
    assert question.key == "wage"
    assert "would conclude" in str(question.why())

    result = kb.run(cases[0])
    why_not = str(result.why_not("out", default))
    assert "cannot be worked out" in why_not
    assert f"{needed} " in why_not
    assert "it applies" not in str(result.how("out"))
    assert "it applies" in str(kb.run(cases[2]).how("out"))


@pytest.mark.parametrize(
    "rule",
    [
        "if wage > 0 then out is wage / cap",
        "if wage > 0 then out is sqrt(cap - 1)",
        "if wage > 0 and job(?w, ?h) then out is ?h / cap",
        "if wage > 0 and job(?w, ?h) then out is 1 / (?h - 4)",
        "if wage > 0 then out is max(?h where job(bob, ?h))",
        "if wage > 0 then out is out + 1",
    ],
)
def test_an_undefined_value_is_not_the_default(rule):
    kb = expert.loads(f"{INPUTS}attribute out: number default 0\n{rule}")
    assert kb.run({"wage": 1, "cap": 0}).best("out") is None
    assert kb.run({"wage": 0, "cap": 0}).best("out") == 0


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("number default 7\nif cap > 0 then out is cap", 7),
        ("number = wage / cap default 7", 7),
        ("number default 7\nif wage > 0 then out is cap\nif wage > 1 then out is 3", 3),
        (
            "number default 7\nrule r: if wage > 0 then out is cap\nrule overrides r: if wage > 1 then checked",
            7,
        ),
        (
            "hierarchy of a, b (c) default a\nif wage < 0 then out is b\nif wage > 0 then out is c cf (cap)",
            "a",
        ),
    ],
)
def test_a_rule_that_does_not_fire_and_a_formula_leave_it_to_the_default(text, value):
    assert expert.loads(f"{INPUTS}attribute out: {text}").run({"wage": 500}).best("out") == value


@pytest.mark.parametrize("premise", ["wage > 0", "wage > 0 and job(?w, ?h) and ?h > 1"])
def test_each_instance_has_its_own_default(premise):
    kb = expert.loads(f"""
        context member
        predicate job(who, hours: number)
        fact job(ann, 4)
        attribute wage of member: number
        attribute cap of member: number
        attribute pay of member: number default 0
        if {premise} then pay is min(wage, cap)
    """)
    result = kb.run({"member": [{"wage": 5}, {"wage": 5, "cap": 2}, {"wage": 0}]})
    assert [result.best(f"member[{number}].pay") for number in (1, 2, 3)] == [None, 2, 0]


@pytest.mark.parametrize(("divisor", "is_sound"), [("cap", False), ("2", True)])
def test_verify_knows_where_the_default_does_not_apply(divisor, is_sound):
    pytest.importorskip("z3")
    from expert.authoring.verifying import verify

    kb = expert.loads(f"""
        attribute wage: number 0..1000
        attribute cap: number 0..1000
        attribute out: number default 0
        if wage > 0 then out is when(cap > 0, wage, wage / {divisor})
    """)
    assert [each.status for each in verify(kb)] == ["proved", "proved" if is_sound else "refuted"]


NAMING = """
attribute wage: number  attribute cap: number ask  attribute barred: yes/no  predicate earns(n: number)
attribute pay: number default 0  goal pay
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "rule",
    [
        "if wage > 0 and ?w = wage and ?y = 10 * min(?w, cap) then pay is ?y",
        "if wage > 0 and 10 * min(wage, cap) = ?y then pay is ?y",
        "if earns(?w) and ?w > 0 and ?y = 10 * min(?w, cap) then pay is ?y",
        "if ?y = ?m * 10 and (?m = min(?w, cap) and wage is ?w) and ?w > 0 then pay is ?y",
        "if wage > 0 and ?c = cap and ?m = min(wage, ?c) then pay is 10 * min(?m, ?c)",
        "if wage > 0 and ?y = 10 * min(wage, cap) unless barred then pay is ?y",
        "if wage > 0 and ?c = cap / 40 then pay is 400 cf (?c)",
    ],
)
def test_a_premise_that_only_names_the_value_does_not_let_the_default_in(rule):
    kb, case = expert.loads(NAMING + rule), {"wage": 500, "earns": [500]}
    assert kb.run(case).next.key == "cap"
    result = kb.run(case | {"cap": None})
    assert result.conclusions["pay"] == []
    assert "cannot be worked out" in str(result.why_not("pay", 0))
    assert "cap" in str(result.how("pay")) and "did not fire" not in str(result.how("pay"))
    assert kb.run(case | {"cap": 40}).best("pay") == 400
    assert kb.run({"wage": 0, "earns": [0]}).best("pay") == 0


def test_a_premise_of_definitions_alone_always_fires():
    kb = expert.loads(NAMING + "if ?y = 2 * cap then pay is ?y")
    assert [kb.run({"cap": cap}).best("pay") for cap in (None, 4)] == [None, 8]
    assert "2 * cap is unknown" in str(kb.run({"cap": None}).how("pay"))


@pytest.mark.parametrize(
    "rule",
    [
        "if ?y = 10 * cap and ?y > 0 then pay is ?y",
        "if ?y = 10 * cap and earns(?y) then pay is ?y",
        "if earns(?w) and ?y = cap then pay is ?w",
        "if cap is ?y then pay is ?y",
        "if cap is known and ?y = 10 * cap then pay is ?y",
    ],
)
def test_a_premise_that_tests_an_unknown_value_leaves_it_to_the_default(rule):
    assert expert.loads(NAMING + rule).run({"earns": [500], "cap": None}).best("pay") == 0
