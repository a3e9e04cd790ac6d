"""Faults that other rule engines are known for."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import expert
from tests.support.helpers import flags


def test_a_missing_answer_does_not_take_the_else():
    result = expert.loads(
        flags("adult minor") + "attribute age: number if age >= 18 then adult else minor"
    ).run({})
    assert result.conclusions == {"adult": [], "minor": []}
    assert result.next.key == "age"


def test_both_branches_of_an_or_make_one_contribution():
    assert (
        expert.loads(flags("a b x") + "if a or b then x cf 0.5").run({"a": True, "b": True}).certainty("x")
        == 0.5
    )


def test_an_answer_given_twice_counts_once_and_goes_when_forgotten_once():
    session = expert.loads(flags("a x") + "if a then x cf 0.5").session()
    session.answer("a", True)
    session.answer("a", True)
    assert session.result().certainty("x") == 0.5
    session.forget("a")
    assert session.result().certainty("x") == 0


def test_consequences_on_a_cycle_go_with_the_answer_that_they_rest_on():
    session = expert.loads(flags("a x y") + "if a then x if x then y if y then x").session({"a": True})
    assert session.result().best("y") is True
    session.forget("a")
    assert session.result().conclusions == {"x": [], "y": []}


@pytest.mark.parametrize(
    ("kind", "value"), [("number", 0), ("text", ""), ("yes/no", False), ("yes/no", "no")]
)
def test_zero_an_empty_text_and_no_are_values(kind, value):
    kb = expert.loads(f"attribute a: {kind} attribute x: yes/no = a is known")
    assert (kb.run({"a": value}).best("x"), kb.run({"a": value}).next) == (True, None)
    assert kb.run_table({"a": [value, None]})["x"] == [True, False]


def test_a_number_has_many_spellings_and_a_text_has_one():
    kb = expert.loads(
        'attribute n: number attribute t: text attribute x: yes/no = n is 1 attribute y: yes/no = t = "007" goal x, y, t'
    )
    assert [kb.run({"n": n}).best("x") for n in (1, 1.0, "1")] == [True] * 3
    assert kb.run_table({"t": ["007", "7"]})["t"] == ["007", "7"]
    assert [kb.run({"t": t}).best("y") for t in ("007", "7")] == [True, False]


def test_an_explanation_has_only_the_branch_that_held():
    explanation = expert.loads(flags("a b x") + "if a or b then x").run({"a": False, "b": True}).how("x")
    assert [line.key for line in explanation.walk() if line.key] == ["x", "b"]


@pytest.mark.slow
def test_sessions_in_threads_are_independent():
    kb = expert.loads('attribute t: text attribute n: number attribute x: text = t + "-" + text(n * 2)')

    def consult(number):
        session = kb.session()
        while question := session.next_question():
            session.answer(question.key, number)
        return session.result().best("x")

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            assert list(pool.map(consult, range(400))) == [f"{number}-{number * 2}" for number in range(400)]
    finally:
        sys.setswitchinterval(interval)


def test_a_changed_include_or_table_is_read_afresh(tmp_path):
    (tmp_path / "main.kb").write_text('include "part.kb" attribute y: number table t from "t.csv"')
    for number in (1, 2):
        (tmp_path / "part.kb").write_text(f"attribute x: number = {number}")
        (tmp_path / "t.csv").write_text(f"x,then y\n-,{number}0")
        assert expert.load(tmp_path / "main.kb").run().conclusions == {
            "y": [(number * 10, 1)],
            "x": [(number, 1)],
        }


@pytest.mark.parametrize(
    "premise", ["inverse(n) > 1", "unproven inverse(n) > 1", "exists c (inverse(n) > 1)"]
)
def test_a_host_function_that_raises_names_the_rule_and_changes_nothing(premise):
    text = f"function inverse(n: number): number context c attribute n: number attribute x: yes/no rule risky: if {premise} then x"
    kb = expert.loads(text, functions={"inverse": lambda n: 1 / n})
    session = kb.session({"n": 0.5, "c[1]": True})
    with pytest.raises(expert.RuleError, match=r"rule risky calls inverse\(0\).*ZeroDivisionError") as caught:
        session.answer("n", 0)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    assert session.answers["n"] == 0.5
    assert [bool(error) for error in kb.run_table({"n": [0, 1], "c[1]": [1, 1]})["error"]] == [True, False]
