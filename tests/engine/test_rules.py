"""What rules, defaults, overrides, advice and cycles conclude."""

import pytest

import expert
from tests.support.helpers import flags, load_errors

FARES = (
    flags("adult student")
    + """
attribute fare: number
rule adult_fare: if adult then fare is 10 else fare is 5
rule student_fare overrides adult_fare: if student then fare is 3
"""
)


@pytest.mark.parametrize(
    ("case", "fare"),
    [
        ({"adult": True}, 10),
        ({"adult": False}, 5),
        ({}, None),
        ({"adult": True, "student": True}, 3),
        ({"adult": False, "student": True}, 3),
    ],
)
def test_overrides_holds_back_a_rule_and_its_else(case, fare):
    assert expert.loads(FARES).run(case).best("fare") == fare


def test_a_rule_that_fails_is_no_evidence_against():
    kb = expert.loads("attribute age: number attribute adult: yes/no if age >= 18 then adult")
    assert kb.run({"age": 3}).conclusions == {"adult": []}


def test_cf_belongs_to_the_conclusion_before_it():
    kb = expert.loads(flags("a x y z") + "attribute n: number if a then x cf 0.5 and y and not z cf (n / 10)")
    assert kb.run({"a": True, "n": 4}).conclusions == {
        "x": [(True, 0.5)],
        "y": [(True, 1)],
        "z": [(False, 0.4)],
    }


def test_a_cf_or_a_number_out_of_range_is_an_error_that_names_the_rule():
    kb = expert.loads(
        flags("a x")
        + "attribute n: number attribute m: number 0..5 rule r: if a then x cf (n) rule s: if not a then m is n"
    )
    with pytest.raises(expert.RuleError, match=r"rule r .* cf of 7"):
        kb.run({"a": True, "n": 7})
    with pytest.raises(expert.RuleError, match=r"rule s makes m 7, .* from 0 to 5"):
        kb.run({"a": False, "n": 7})


def test_a_concluded_expression_is_no_more_certain_than_its_operands():
    kb = expert.loads(flags("a") + "attribute n: number attribute m: number if a then m is n * 2 cf 0.5")
    assert kb.run({"a": True, "n": {"4": 0.6}}).conclusions == {"m": [(8, 0.3)]}


def test_rules_that_give_the_same_number_add_up():
    kb = expert.loads(
        flags("a") + "attribute m: number if a then m is 0.3 cf 0.5 and m is 0.1 * 3 cf 0.5 and m is 1 cf 0.6"
    )
    assert kb.run({"a": True}).conclusions == {"m": [(0.3, 0.75), (1, 0.6)]}


def test_a_listed_value_or_a_flag_can_be_concluded_from_an_expression():
    kb = expert.loads(
        flags("a big")
        + "attribute n: number attribute size: one of small, large attribute copy: any of Large, small, other\n"
        "if a then size is when(n > 5, large, small) and big is (n > 5) if a then copy is size cf 0.5"
    )
    assert kb.run({"a": True, "n": 9}).conclusions == {
        "big": [(True, 1)],
        "size": [("large", 1)],
        "copy": [("Large", 0.5)],
    }
    assert kb.run({"a": True, "n": 1}).best("big") is False


def test_a_text_that_is_not_a_listed_value_is_an_error():
    kb = expert.loads("attribute t: text attribute size: one of small, large = lower(t)")
    assert kb.run({"t": "LARGE"}).best("size") == "large"
    with pytest.raises(expert.RuleError, match="huge"):
        kb.run({"t": "HUGE"})


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ({}, -0.5),
        ({"x": None}, -0.5),
        ({"a": True}, 0.8),
        ({"x": True, "a": False}, 1),
        ({"x": {"yes": 0.1}}, 0.1),
        ({"x": False, "a": True}, -1),
    ],
)
def test_an_answer_beats_the_rules_and_they_beat_the_default(case, expected):
    kb = expert.loads(flags("a") + 'attribute x: yes/no ask "X?" default no cf 0.5 if a then x cf 0.8')
    assert kb.run(case).certainty("x") == expected


def test_a_concluded_attribute_refuses_answers_but_can_be_assumed():
    kb = expert.loads(flags("a eligible paid") + "if a then eligible if eligible then paid")
    with pytest.raises(expert.AnswerError, match="eligible"):
        kb.run({"eligible": True})
    assert kb.run({"a": False}, assume={"eligible": True}).best("paid") is True
    assert kb.run({}, assume={"eligible": True}).next is None


def test_rules_that_read_their_own_slot_all_see_its_other_rules():
    kb = expert.loads(flags("a x") + "if x then x cf 0.5 if a then x cf 0.6 if x then x cf 0.5")
    assert kb.run({"a": True}).certainty("x") == pytest.approx(1 - 0.4 * 0.7 * 0.7)
    fallback = expert.loads(
        flags("a") + "attribute x: one of p, q default p if x is unknown and a then x is q"
    )
    assert [fallback.run({"a": a}).best("x") for a in (True, False)] == ["q", "p"]


def test_belief_on_a_cycle_cannot_feed_itself():
    kb = expert.loads(
        flags("a b against x y")
        + "if a then x cf 0.5 if b then y cf 0.8 if x then y if y then x cf 0.9 if against then x cf -0.3"
    )
    assert kb.run({}).conclusions == {"x": [], "y": []}
    assert kb.run({"a": True}).conclusions == {"x": [(True, 0.5)], "y": [(True, 0.5)]}
    assert kb.run({"a": True, "b": True}).certainty("x") == 0.72
    assert kb.run({"b": True, "against": True}).certainty("x") == pytest.approx(0.42 / 0.7)


def test_values_of_an_any_of_may_form_a_cycle():
    kb = expert.loads(
        flags("a")
        + "attribute x: any of p, q if a then x is p cf 0.9 if x is p then x is q if x is q then x is p"
    )
    assert kb.run({"a": True}).conclusions == {"x": [("p", 0.9), ("q", 0.9)]}


@pytest.mark.parametrize(
    ("back", "through"),
    [
        ("attribute y: yes/no if not x then y", "negation"),
        ("attribute y: yes/no if unproven x then y", "unproven"),
        ("attribute y: yes/no if x is known then y", "known"),
        ("attribute y: yes/no if certainty(x) > 0 then y", "certainty"),
        ("attribute y: yes/no default no if x then y", "default"),
        ("attribute y: yes/no if x then not y", "negative conclusion"),
        ("attribute y: yes/no attribute z: one of p if x then z is p if z is p then y", "single-valued"),
        ("attribute y: yes/no context c if count(c where x) > 0 then y", "aggregate"),
    ],
)
def test_other_cycles_are_load_errors_that_print_the_cycle(back, through):
    (error,) = load_errors(f"attribute x: yes/no rule forth: if y then x\n{back}")
    assert through in error.message
    assert "rule forth" in error.message


def test_advice_is_filled_in_and_ordered_by_strength_first():
    kb = expert.loads(
        flags("a b") + "attribute n: number attribute day: date attribute kinds: any of p, q, r\n"
        'if a then advise "weak" cf 0.5 if a then advise "{n} on {day}: {kinds}, {b}, {{n}}" if b then advise "never"'
    )
    case = {"a": True, "n": 2 / 3, "day": "2026-03-01", "kinds": ["p", "r"]}
    assert kb.run(case).advice == ["0.666666666666667 on 2026-03-01: p and r, unknown, {n}", "weak"]


def test_without_a_goal_statement_all_that_is_concluded_is_a_goal():
    assert expert.loads(
        flags("a x") + "attribute y: yes/no = a attribute z: yes/no default no if a then x"
    ).goals == ["x", "y"]
