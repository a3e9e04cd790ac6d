"""Instances, quantifiers and aggregates."""

import pytest

import expert
from tests.support.helpers import asked, flags, interview, load_errors

HOUSEHOLD = """
context member
attribute age of member: number
attribute income of member: number
attribute adult of member: yes/no = age >= 18
attribute richest of member: yes/no = income >= max(income for member where adult)
attribute total: number = sum(income for member where adult)
attribute adults: number = count(member where adult)
attribute mean_age: number = avg(age for member)
attribute any_child: yes/no = exists member (not adult)
attribute all_adult: yes/no = forall member (adult)
goal total
"""
READ = ("total", "adults", "mean_age", "any_child", "all_adult")


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ({"member": []}, (0, 0, None, False, True)),
        ({}, (None, None, None, None, None)),
        (
            {"member": [{"age": 40, "income": 0.1}, {"age": 30, "income": 0.2}, {"age": 2}]},
            (0.3, 2, 24, True, False),
        ),
        ({"member": [{"age": 40, "income": 5}, {"age": 30}]}, (None, 2, 35, False, True)),
        ({"member": [{"age": 40, "income": 5}, {}]}, (None, None, None, None, None)),
        ({"member[1].age": 40, "member[1].income": 5}, (None, None, None, None, None)),
        ({"member[1].age": 4}, (None, None, None, True, False)),
        ({"member[1].age": 40, "member[1].income": 5, "member[2]": False}, (5, 1, 40, False, True)),
        ({"member[1].age": 40, "member[1].income": 5, "member[2]": None}, (None, None, None, None, None)),
    ],
)
def test_an_aggregate_needs_the_whole_list_and_every_term(case, expected):
    result = expert.loads(HOUSEHOLD).run(case)
    assert tuple(map(result.best, READ)) == expected


def test_an_instance_can_be_compared_with_its_siblings():
    result = expert.loads(HOUSEHOLD).run({"member": [{"age": 40, "income": 5}, {"age": 30, "income": 7}]})
    assert [result.best(key) for key in result.keys_of("richest")] == [False, True]


def test_each_instance_is_finished_before_the_next_is_asked_for():
    answers = {
        "member[1]": True,
        "member[1].age": 40,
        "member[1].income": 5,
        "member[2]": True,
        "member[2].age": 4,
        "member[3]": False,
    }
    assert asked(expert.loads(HOUSEHOLD), answers) == list(answers)


def test_an_unknown_term_ends_the_questions_about_a_total():
    assert asked(expert.loads(HOUSEHOLD), {"member[1]": True, "member[1].age": 40})[-1] == "member[1].income"


def test_no_instance_is_asked_for_if_none_could_matter():
    kb = expert.loads(
        flags("north x") + "context c attribute p of c: yes/no if exists c (p and north) then x"
    )
    assert kb.run({"north": False}).next is None
    assert kb.run({"c[1].p": True, "north": True}).next is None
    assert kb.run({"c[1].p": False, "north": True}).next.key == "c[2]"


MYCIN = {
    "culture[1]": True,
    "culture[1].organism[1]": True,
    "culture[1].site": "blood",
    "culture[1].organism[1].gram": "neg",
    "culture[1].organism[1].morphology": "rod",
    "burn": "serious",
    "culture[1].organism[1].aerobicity": "aerobic",
    "compromised": True,
    "culture[1].organism[2]": True,
    "culture[1].organism[2].gram": "neg 0.8, pos 0.2",
    "culture[1].organism[2].morphology": "rod",
    "culture[1].organism[2].aerobicity": "anaerobic",
    "culture[1].organism[3]": False,
    "culture[2]": False,
}


def test_the_mycin_consultation_of_the_textbook():
    keys, session = interview(expert.load("mycin"), MYCIN)
    assert keys == list(MYCIN)
    assert session.result().conclusions == {
        "culture[1].organism[1].identity": [("enterobacteriaceae", 0.8), ("pseudomonas", 0.76)],
        "culture[1].organism[2].identity": [("bacteroides", 0.72), ("pseudomonas", 0.6464)],
    }


def test_a_rule_reaches_down_only_through_a_quantifier():
    (error,) = load_errors(flags("x") + "context c attribute p of c: yes/no\nif p then x")
    assert (error.line, error.column) == (3, 4)
    assert "exists c" in error.suggestion


@pytest.mark.parametrize(
    "case",
    [
        {"member[0].age": 1},
        {"member[999999999].age": 1},
        {"member.age": 1},
        {"age": 1},
        {"member": [{"total": 1}]},
        {"member": 3},
        {"member[1]": {"yes": 0.5}},
        {"member": [{}], "member[2].age": 1},
        {"member": [{"age": 1}], "member[1].age": 2},
    ],
)
def test_bad_keys_and_lists_are_refused(case):
    with pytest.raises(expert.AnswerError):
        expert.loads(HOUSEHOLD).run(case)
