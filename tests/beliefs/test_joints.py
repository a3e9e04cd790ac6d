"""An interview on a model goes on while an answer could change it, and series are read as they were meant."""

import numpy as np
import pytest

import expert
from tests.support.helpers import asked

FLU = "model m: bayes_net  flu = 0.3  swab = noisy_or(flu: 0.95, leak: 0.01)  given swab\n"
WEAR = """
attribute noise: series of quiet, loud
model machine: hmm
    states = [good, worn]  start = [1, 0]
    transition = [[0.9, 0.1], [0, 1]]  emission = [[0.9, 0.1], [0.2, 0.8]]
    given observations = noise
"""


@pytest.mark.parametrize("goal", ["machine.state", "machine.observations[+1]", "machine.observations"])
def test_a_series_is_asked_though_the_start_is_certain_or_its_variable_is_a_goal(goal):
    assert asked(expert.loads(f"{WEAR} goal {goal}"), {}) == ["noise"]


def test_a_default_does_not_meet_until():
    kb = expert.loads(f"attribute swab: yes/no ask default no\n{FLU} until = 0.95  goal m.flu")
    assert asked(kb, {}) == ["swab"]


def test_only_the_goals_in_force_are_kept_from_being_asked():
    kb = expert.loads(f"{FLU} goal m.swab, m.flu")
    assert asked(kb, {}) == []
    assert asked(kb, {}, goals="m.flu") == ["swab"]


@pytest.mark.parametrize("text", ["980, 1,020, 1,035", "700,5, 730,2", "1,020"])
def test_a_comma_within_a_number_of_a_series_is_refused(text):
    with pytest.raises(expert.AnswerError, match="could be within a number"):
        expert.load("tank").run({"gauge": text})


def test_a_series_reads_the_same_however_it_is_given():
    tank, wear = expert.load("tank"), expert.loads(WEAR)
    forms = ["700,730,?", "700, 730, ?", np.ma.masked_equal([700, 730, -9999], -9999)]
    expected = tank.run({"gauge": [700, 730, None]}).mean("tank.level")
    assert [tank.run({"gauge": each}).mean("tank.level") for each in forms] == [expected] * 3
    masked = np.ma.array(["quiet", "loud", "loud"], mask=[0, 0, 1])
    assert wear.run({"noise": masked}).conclusions == wear.run({"noise": ["quiet", "loud", None]}).conclusions


def test_a_bad_observation_is_told_what_one_step_may_be():
    with pytest.raises(expert.AnswerError, match="Give a number"):
        expert.load("tank").session().append("gauge", "x")


def test_a_node_named_like_a_result_column_keeps_its_own(tmp_path):
    (tmp_path / "n.bif").write_text(
        "network n {}\nvariable error { type discrete [2] { disk, net }; }\n"
        "probability (error) { table 0.75, 0.25; }"
    )
    found = expert.load(tmp_path / "n.bif").run_table({"id": [1]})
    assert (found["error_goal"], found["error_goal_p"], found["error"]) == (["disk"], [0.75], [None])
