"""Slips in reading a model, and results that must not look surer than they are."""

import pytest

import expert
from tests.support.helpers import load_errors

NETWORK = "model m: bayes_net a = 0.1 b = 0.2 e = noisy_or(a: 1, b: 1) given b, e\n"


@pytest.mark.parametrize(
    ("text", "suggestion"),
    [
        ('if P(m.a) > 50 then advise "x"', "For 50%, write 0.5"),
        ("goal m", "m.a, m.b or m.e"),
        ('if e then advise "{P(m.a)}"', "attribute shown: number = P(m.a)"),
        ('if P(m.a | m.b) > 0.5 then advise "x"', "given all the evidence"),
    ],
)
def test_a_slip_gets_a_suggestion_that_can_be_followed(text, suggestion):
    (error,) = load_errors(NETWORK + text)
    assert suggestion in error.suggestion


def test_nothing_is_asked_for_a_rule_that_a_certain_variable_has_ruled_out():
    kb = expert.loads(NETWORK + "attribute x: yes/no  attribute f: yes/no = x and P(m.a) > 0.5")
    assert kb.run({"e": True}).next.key == "x"
    assert kb.run({"e": False}).next is None


def test_a_sampled_result_says_so_wherever_it_is_shown():
    result = expert.loads(NETWORK + "memory = 0  goal m.a").run()
    assert "approximate" in repr(result)
    assert "approximate" in str(result.what_if({"e": True}))


def test_how_shows_a_certain_premise_as_certain_beside_a_worked_out_cf():
    kb = expert.loads(NETWORK + "attribute x: yes/no  if e then x cf (P(m.a))")
    assert " 1 × 0.3571 = 0.3571" in str(kb.run({"e": True}).how("x"))


def test_a_node_may_be_named_like_an_option_of_an_attribute():
    kb = expert.loads("model m: bayes_net  a = 0.1  cost = 0.2  label = 0.3  goal m.cost")
    assert kb.run().probability("m.cost", "yes") == pytest.approx(0.2)


def test_a_goal_may_leave_out_the_name_of_its_model():
    result = expert.loads(NETWORK + "goal a").run({"e": True, "b": False})
    assert list(result.to_dict()["conclusions"]) == ["a"]
    assert result.probability("a", "yes") == result.probability("m.a", "yes") == 1
