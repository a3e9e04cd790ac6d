"""The order of advice, and the numbers in advice and prompts."""

import pytest

import expert

NUMBERS = "attribute a: number\nattribute cap: number\n"


def advice_on_every_route(kb, cases):
    """Many runs of a table's cases, and a long table of them, take ways of their own."""
    first = [kb.run(case).advice for case in cases]
    for _ in range(100):
        assert [kb.run(case).advice for case in cases] == first
    for times in (1, 2000):
        table = kb.run_table({key: [case[key] for case in cases] * times for key in cases[0]})
        assert list(map(list, table["advice"])) == first * times
    for case, texts in zip(cases, first, strict=True):
        assert all(f'advise "{text}"' in str(kb.run(case).how()) for text in texts)
    return first


def test_advice_is_strongest_first_and_then_as_written():
    kb = expert.loads(f"""{NUMBERS}
        if a > 0 then advise "Log it." cf 0.5
        if a > 0 then advise "Switch off." and advise "Open the casing." and advise "Fit a new seal."
        table checks
            | a   | advise     | advise       |
            | > 5 | Wash up.   | Call it in.  |
        if a > 0 then advise "Be quick." cf 0.5 and advise "Switch off."
    """)
    steps, weak = ["Switch off.", "Open the casing.", "Fit a new seal."], ["Log it.", "Be quick."]
    assert advice_on_every_route(kb, [{"a": 1}, {"a": 9}]) == [
        steps + weak,
        [*steps, "Wash up.", "Call it in.", *weak],
    ]


def test_advice_of_several_contexts_and_bindings_is_as_written():
    kb = expert.loads("""
        context pump
        predicate spare(part, size: number)
        fact spare(seal, 10)
        fact spare(seal, 9)
        attribute leak: yes/no
        attribute name of pump: text
        if leak then advise "Stop."
        if name is known then advise "Open {name}."
        if leak and spare(?p, ?s) then advise "Fetch {?p} {?s}."
        if leak then advise "Begin again."
    """)
    expected = ["Stop.", "Open z.", "Open y.", "Fetch seal 9.", "Fetch seal 10.", "Begin again."]
    assert kb.run({"leak": True, "pump": [{"name": "z"}, {"name": "y"}]}).advice == expected
    table = kb.run_table({"leak": [True] * 2, "pump[1].name": ["z"] * 2, "pump[2].name": ["y"] * 2})
    assert list(map(list, table["advice"])) == [expected] * 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("formula", "a", "shown"),
    [
        (None, 100.00001, "100.00001"),
        (None, 1 / 3, "0.333333333333333"),
        (None, 0.00001, "0.00001"),
        ("a * 1.175", 100.00001, "117.50001175"),
        ("a * 1.0375", 1234567.89, "1280864.185875"),
        ("a + 0.2", 0.1, "0.3"),
        ("a / 1024", 1, "0.0009765625"),
        ("a / 3", 1, "0.3333"),
        ("a / 3", 0.001, "0.0003333"),
        ("sqrt(a)", 2, "1.4142"),
        ("a / 3", 300.00001, "100.000003"),
        ("a / 3", 299.99999, "99.999997"),
    ],
)
def test_a_number_is_shown_in_full_unless_its_decimal_goes_on(formula, a, shown):
    name = "x" if formula else "a"
    kb = expert.loads(f"""{NUMBERS}
        attribute x: number = {formula or "a"}
        attribute sure: yes/no ask "Is {{{name}}} right?"
        goal sure
        if {name} != 100 then advise "{{{name}}}"
    """)
    assert kb.run({"a": a}).next.prompt == f"Is {shown} right?"
    assert advice_on_every_route(kb, [{"a": a}]) == [[shown]]


@pytest.mark.slow
@pytest.mark.parametrize(
    "rule",
    [
        'if x > 100 then advise "{x}"',
        'if 100 < x then advise "{x}"',
        *(
            f'if {premise} then advise "{{x}}"'
            for premise in [
                "x - 100 > 0",
                "100 - x < 0",
                "-x < -100",
                "1 + x + 2 > 103",
                "1.1 * x > 110",
                "x / cap > 1",
                "cap / x < 1",
                "(x - cap) * 2 > 0",
                "x * x > 10000",
                "abs(90 - x) > 10",
                "max(x, 5) - 100 > 0",
                "x * 0 < 1 and x > 100",
            ]
        ),
        'predicate top(n: number)\nfact top(100)\nif top(?n) and x - ?n > 0 then advise "{x}"',
        'if ?x = a / 3 and ?x - cap > 0 then advise "{?x}"',
        'predicate top(n: number)\nfact top(100)\nif x - max(?n where top(?n)) > 0 then advise "{x}"',
        'if x in 0..100 then advise "Fine." else advise "{x}"',
        'attribute over: yes/no = x > 100\nif over then advise "{x}"',
        'if x > cap then advise "{x}"',
        'if x > cap / 2 + 50 then advise "{x}"',
        "table t\n| x | advise |\n| <= 100 | Fine. |\n| - | {x} |",
        "table t\n| a | advise |\n| > 0 | {x} |\nattribute over: yes/no = x > 100",
        'predicate top(n: number)\nfact top(100)\nif top(?n) and x > ?n then advise "{x}"',
        'predicate top(n: number)\nfact top(100)\nif top(?n) and ?x = a / 3 and ?x > ?n then advise "{?x}"',
        'if a is ?a and ?x = ?a / 3 and ?x > cap then advise "{?x}"',
        'predicate top(n: number)\nfact top(100)\nif x > max(?n where top(?n)) then advise "{x}"',
    ],
)
def test_a_number_is_not_rounded_onto_its_limit(rule):
    kb = expert.loads(f"{NUMBERS}attribute x: number = a / 3\ngoal x\n{rule}")
    cases = [{"a": 300.00001, "cap": 100}, {"a": 301, "cap": 100}]
    assert advice_on_every_route(kb, cases) == [["100.000003"], ["100.3333"]]


def test_each_case_has_its_own_limit():
    kb = expert.loads(f"""{NUMBERS}
        attribute x: number = a / 3
        attribute y: number = cap / 3
        table t
            | a   | advise         |
            | > 0 | {{x}} to {{y}} |
        attribute over: yes/no = x > y
    """)
    cases = [{"a": 1.0001, "cap": 0.1}, {"a": 1.0001, "cap": 1.00006}]
    assert advice_on_every_route(kb, cases) == [["0.3334 to 0.03333"], ["0.33337 to 0.33335"]]


def test_an_answer_is_shown_in_full_in_place_of_rules_and_in_a_fact():
    kb = expert.loads(f"""{NUMBERS}
        attribute x: number = a / 3 ask
        predicate reading(n: number)
        if x > 0 then advise "x {{x}}"
        if reading(?n) then advise "read {{?n}}"
    """)
    assert kb.run({"a": 1, "reading": [2 / 3]}).advice == ["x 0.3333", "read 0.666666666666667"]
    assert kb.run({"x": 1 / 3}).advice == ["x 0.333333333333333"]


@pytest.mark.parametrize(
    "rule",
    [
        'if exists ?n (top(?n) and x > ?n) then advise "{x}"',
        'if a < 0 or (top(?n) and x > ?n) then advise "{x}"',
        'if count(?n where top(?n) and x > ?n) > 0 then advise "{x}"',
        'if ?x = a / 3 and forall ?n (top(?n) implies ?x > ?n) then advise "{?x}"',
    ],
)
def test_a_number_is_not_rounded_where_its_limit_is_an_inner_variable(rule):
    kb = expert.loads(
        f"{NUMBERS}attribute x: number = a / 3\npredicate top(n: number)\nfact top(100)\n{rule}"
    )
    assert advice_on_every_route(kb, [{"a": 300.00001}]) == [["100.000003333333"]]


def test_an_inner_limit_on_another_number_leaves_the_rounding():
    rule = 'if exists ?n (top(?n) and ?n > 5) then advise "{x}"'
    kb = expert.loads(
        f"{NUMBERS}attribute x: number = a / 3\npredicate top(n: number)\nfact top(100)\n{rule}"
    )
    assert kb.run({"a": 1}).advice == ["0.3333"]
