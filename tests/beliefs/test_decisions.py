"""Decisions, against worked examples and enumeration."""

import math
from itertools import product
from random import Random
from statistics import NormalDist

import pytest

import expert
from tests.support.helpers import asked, load_errors

WEATHER = """
model weather: bayes_net
    rain = 0.3
    forecast =
        | rain | yes |
        | yes  | 0.8 |
        | no   | 0.1 |
    given forecast
"""
UMBRELLA = (
    WEATHER
    + """
decide umbrella
    | weather.rain | take | leave |
    | yes          | 70   | 0     |
    | no           | 80   | 100   |
"""
)


def test_the_umbrella():
    kb = expert.loads(UMBRELLA)
    result = kb.run()
    assert result.best("umbrella") == "take"
    assert result.utilities("umbrella") == {"take": 77, "leave": 70}
    assert result.worth("umbrella") == {"forecast": 8.4}
    assert "forecast is expected to be worth 8.4 to the choice of umbrella" in str(result.next.why())
    assert "take: 0.3 × 70 + 0.7 × 80 = 77" in str(result.how("umbrella"))
    assert result.to_dict()["decisions"]["umbrella"]["worth"] == {"forecast": 8.4}
    assert kb.run_table({"forecast": ["yes", "no", ""]})["umbrella"] == ["take", "leave", "take"]


@pytest.mark.parametrize(("cost", "questions"), [(8.3, ["forecast"]), (8.4, []), (0, ["forecast"])])
def test_a_question_is_only_asked_if_it_is_worth_its_cost(cost, questions):
    assert asked(expert.loads(f"attribute forecast: yes/no cost {cost}\n{UMBRELLA}"), {}) == questions


def test_rules_read_the_action_and_the_utilities():
    kb = expert.loads(
        UMBRELLA
        + """
        attribute margin: number = utility(umbrella) - utility(umbrella is leave)
        if umbrella is take then advise "{umbrella}, by {margin}"
        """
    )
    assert kb.run().advice == ["take, by 7"]


def test_each_instance_decides_for_itself():
    text = UMBRELLA.replace("weather:", "weather of day:").replace(
        "decide umbrella", "decide umbrella of day"
    )
    result = expert.loads(f"context day\n{text}").run({"day": [{"forecast": False}, {}]})
    assert [result.best(f"day[{n}].umbrella") for n in (1, 2)] == ["leave", "take"]
    assert result.worth("day[2].umbrella") == {"day[2].forecast": 8.4}


def test_an_answer_in_place_of_a_default_has_its_worth():
    result = expert.loads(f"attribute forecast: yes/no ask default yes\n{UMBRELLA}").run()
    assert result.worth("umbrella") == {"forecast": 8.4}


def test_tests_that_only_tell_together_are_asked_if_they_are_free():
    text = """
        model m: bayes_net
            a = 0.5  b = 0.5
            same =
                | a   | b   | yes |
                | yes | yes | 1   |
                | no  | no  | 1   |
                | -   | -   | 0   |
            given a, b
        decide bet
            | m.same | on | against |
            | yes    | 1  | 0       |
            | no     | 0  | 1       |
        """
    assert expert.loads(text).run().worth("bet") == {"a": 0, "b": 0}
    assert asked(expert.loads(text), {"a": True}) == ["a", "b"]


def test_nothing_is_asked_when_one_action_is_best_whatever_comes():
    assert asked(expert.loads(UMBRELLA.replace("100", "75")), {}) == []


def test_rows_may_be_ranges_of_a_number():
    kb = expert.loads(
        """
        attribute gauge: series of number
        model tank: kalman
            states = [level]  start = [0]  start_covariance = [[1]]  transition = [[1]]
            process_noise = [[1]]  observation = [[1]]  observation_noise = [[1]]
            given observations = gauge
        decide valve
            | tank.level | open | shut |
            | > 1        | 0    | -10  |
            | -1..2      | -1   | 0    |
            | -          | -3   | 0    |
        """
    )
    tail = NormalDist().cdf(-1)
    expected = {"open": -(1 - 2 * tail) - 3 * tail, "shut": -10 * tail}
    assert kb.run().utilities("valve") == pytest.approx(expected)
    assert kb.run().worth("valve") == pytest.approx({"gauge": 1 + tail})
    assert "could be worth up to" in str(kb.run().next.why())


def test_the_worth_of_a_number():
    kb = expert.loads(
        """
        model m: naive_bayes
            target = ill  ill = 0.5
            level =
                | ill | mean | sd |
                | yes | 1    | 1  |
                | no  | -1   | 1  |
            given all
        decide call
            | m.ill | treat | wait |
            | yes   | 1     | 0    |
            | no    | 0     | 1    |
        """
    )
    assert kb.run().worth("call")["level"] == pytest.approx(NormalDist().cdf(1) - 0.5, abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(25))
def test_utilities_and_worths_match_enumeration(seed):
    random, names = Random(seed), "abcde"
    parents = {name: random.sample(names[:place], min(place, 2)) for place, name in enumerate(names)}
    sides = ["yes", "no"]
    tables = {
        name: {row: random.choice([0.1, 0.35, 0.5, 0.8]) for row in product(sides, repeat=len(own))}
        for name, own in parents.items()
    }
    utilities = {row: [random.randint(-9, 9) for _ in "xyz"] for row in product(sides, repeat=2)}

    def grid(rows):
        return "".join(f"\n| {' | '.join(map(str, row))} |" for row in rows) + "\n"

    text = f"model m: bayes_net a = {tables['a'][()]}\n"
    for name in names[1:]:
        text += f"{name} =" + grid([[*parents[name], "yes"], *([*row, p] for row, p in tables[name].items())])
    text += "given b, c, e\ndecide act"
    text += grid([["m.a", "m.d", *"xyz"], *([*row, *own] for row, own in utilities.items())])

    def totals(**known):
        worlds = [dict(zip(names, row, strict=True)) for row in product(sides, repeat=5)]
        found = [0.0] * 4
        for world in (each for each in worlds if known.items() <= each.items()):
            chances = {name: tables[name][tuple(map(world.get, parents[name]))] for name in names}
            p = math.prod(each if world[name] == "yes" else 1 - each for name, each in chances.items())
            found = [a + p * b for a, b in zip(found, [1, *utilities[world["a"], world["d"]]], strict=True)]
        return found

    result, (total, *sums) = expert.loads(text).run({"c": "yes"}), totals(c="yes")
    assert result.utilities("act") == pytest.approx({a: u / total for a, u in zip("xyz", sums, strict=True)})
    assert result.utilities("act")[result.best("act")] == pytest.approx(max(sums) / total)
    informed = {name: sum(max(totals(c="yes", **{name: side})[1:]) for side in sides) for name in "be"}
    expected = {name: (each - max(sums)) / total for name, each in informed.items()}
    assert result.worth("act") == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("| rain | a | b |\n| yes | 1 | 2 |\n| no | 1 | 2 |", "columns for a model's variables"),
        ("| weather.rain | a |\n| yes | 1 |\n| no | 1 |", "columns for a model's variables"),
        ("|---|", "columns for a model's variables"),
        ("| weather.rian | a | b |\n| yes | 1 | 2 |\n| no | 1 | 2 |", "rian"),
        ("| weather.rain | a | b |\n| yes | 1 | 2 |\n| maybe | 1 | 2 |", "maybe is not a state"),
        ("| weather.rain | a | b |\n| yes | 1,000 | 2 |\n| no | 1 | 2 |", "a utility is a plain number"),
        ("| weather.rain | a | b |\n| yes | 1 |\n| no | 1 | 2 |", "this row has 2"),
        ("| weather.rain | a | b |\n| yes | 1 | 2 |\n| yes | 1 | 2 |", "leave nothing for this one"),
        ("| weather.rain | a | b |\n| - | 1 | 2 |\n| yes | 1 | 2 |", "fits everything"),
        (
            "| weather.rain | weather.forecast | a | b |\n| yes | - | 1 | 2 |\n| no | yes | 1 | 2 |",
            "no row is for when weather.rain is no and weather.forecast is no",
        ),
    ],
)
def test_a_faulty_decision_is_a_load_error(rows, message):
    assert message in load_errors(f"{WEATHER}decide d\n{rows}")[0].message


def test_the_bundled_decision_pays_for_a_survey_only_when_that_could_change_it():
    kb = expert.load("wildcat")
    assert kb.run().utilities("plan") == {"drill": 20, "walk_away": 0}
    assert kb.run().worth("plan")["survey"] == 12.5
    assert asked(kb, {"seepage": True}) == ["seepage"]
    assert asked(kb, {"seepage": False, "survey": "no_structure"}) == ["seepage", "survey"]


def test_the_worth_of_a_number_whose_classes_have_very_different_spreads():
    text = """
        model m: naive_bayes
            target = ill  ill = 0.5
            level =
                | ill | mean | sd   |
                | yes | 0    | 1000 |
                | no  | 0    | 0.01 |
            given all
        decide call
            | m.ill | treat | wait |
            | yes   | 100   | 0    |
            | no    | 0     | 100  |
        """
    cut = 0.01 * math.sqrt(2 * math.log(1e5))
    within = [2 * NormalDist(0, sd).cdf(cut) - 1 for sd in (0.01, 1000)]
    assert expert.loads(text).run().worth("call")["level"] == pytest.approx(
        50 * (within[0] - within[1]), rel=1e-3
    )


@pytest.mark.parametrize(("cost", "questions"), [(8, ["radio"]), (9, [])])
def test_a_question_behind_a_formula_has_to_be_worth_its_cost(cost, questions):
    text = (
        f"attribute radio: yes/no cost {cost}  attribute forecast: yes/no = radio\n{UMBRELLA} goal umbrella"
    )
    assert asked(expert.loads(text), {}) == questions


def test_an_answer_that_instances_share_is_worth_what_it_is_to_them_all():
    text = UMBRELLA.replace("weather:", "weather of day:").replace(
        "decide umbrella", "decide umbrella of day"
    )
    kb = expert.loads(f"context day  attribute forecast: yes/no cost 10\n{text}")
    assert kb.run({"day": [{}]}).next is None
    assert "worth 16.8 to the choice of umbrella, at a cost of 10" in str(
        kb.run({"day": [{}, {}]}).next.why()
    )


def test_until_does_not_end_the_questions_for_a_decision():
    assert asked(expert.loads(UMBRELLA.replace("given", "until = 0.6  given")), {}) == ["forecast"]


def test_what_if_shows_how_the_utilities_move():
    assert "umbrella is leave: expected utility 70 → 22.58" in str(
        expert.loads(UMBRELLA).run().what_if({"forecast": True})
    )


def test_a_sampled_decision_allows_for_a_rare_loss_that_no_sample_had(command, tmp_path):
    (tmp_path / "a.kb").write_text(
        """
        model m: bayes_net  bad = 0.0000001  method = likelihood_weighting
        decide d
            | m.bad | fix  | ignore |
            | yes   | -100 | -1e10  |
            | no    | -100 | 0      |
        """
    )
    decision = expert.load(tmp_path / "a.kb").run().decision("d")
    assert abs(decision["utilities"]["ignore"] + 1000) < decision["errors"]["ignore"]
    assert "too few to tell which is best" in command("run", "a.kb").out
