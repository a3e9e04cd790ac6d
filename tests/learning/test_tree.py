"""Learned trees, through the rules that they are written as."""

from itertools import product

import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.tree import DecisionTreeClassifier

import expert


def tree(table, **settings):
    return expert.learn(table, "y", "tree", **settings)


def columns(names, rows):
    return dict(zip(names.split(), map(list, zip(*rows, strict=True)), strict=True))


ILLNESS = columns(
    "place heat rash y",
    [
        (
            place,
            heat,
            rash,
            ("flu" if heat > 38 else "cold") if place == "head" else ("pox", "bite")[rash == "no"],
        )
        for place, heat, rash in product(["head"] * 3 + ["skin"], [36.5, 37, 39, 39.5, 40] * 4, ["yes", "no"])
    ],
)


def interview(kb, answers):
    session, asked = kb.session(), []
    while question := session.result().next:
        asked.append(question.key)
        session.answer(question.key, answers.get(question.key))
    return asked, session.result()


def test_a_consultation_follows_the_tree():
    kb = tree({name: cells + cells[120:] * 2 for name, cells in ILLNESS.items()}).kb
    asked, result = interview(kb, {"place": "head", "heat": 37.5})
    assert (asked, result.best("y")) == (["place", "heat"], "cold")
    asked, result = interview(kb, {"place": "skin", "rash": "yes"})
    assert (asked, result.best("y")) == (["place", "rash"], "pox")


def test_an_unknown_answer_takes_both_branches_in_proportion():
    kb = tree({name: cells + cells[120:] * 4 for name, cells in ILLNESS.items()}).kb
    asked, result = interview(kb, {"heat": 39, "rash": "no"})
    assert sorted(asked) == ["heat", "place", "rash"]
    assert dict(result.values("y")) == pytest.approx({"flu": 120 / 320, "bite": 200 / 320}, abs=0.01)
    shares = {"cold": 48 / 320, "flu": 72 / 320, "pox": 100 / 320, "bite": 100 / 320}
    assert dict(kb.run({}).values("y")) == pytest.approx(shares, abs=0.01)


def test_rows_with_gaps_are_learned_from():
    chance = np.random.default_rng(0)
    gappy = {
        name: [None if name != "y" and chance.random() < 0.2 else cell for cell in cells * 3]
        for name, cells in ILLNESS.items()
    }
    assert tree(gappy).kb.run_table(ILLNESS)["y"] == ILLNESS["y"]


def test_noise_is_pruned_and_the_commonest_class_remains():
    table = {"x": list("ab" * 50), "y": ["rare"] * 9 + ["usual"] * 91}
    asked, result = interview(tree(table).kb, {})
    assert (asked, result.best("y")) == ([], "usual")


def test_two_columns_that_only_tell_together_are_found():
    table = columns("a b y", [(a, b, "same" if a == b else "other") for a, b in product("pq", "pq")] * 10)
    assert tree(table).kb.run_table(table)["y"] == table["y"]
    assert "No column tells enough" in tree(table, max_depth=1).text


@pytest.mark.parametrize(("offset", "unit"), [(0, 1), (1e9, 0.01), (0, -1e-200), (0, 1e300)])
def test_a_cut_is_exact_even_within_a_band(offset, unit):
    steps = np.random.default_rng(0).permutation(5000) + 0.5
    table = {"x": offset + steps * unit, "y": np.where(steps > 4990, "rare", "usual")}
    assert (tree(table, numbers="x").kb.run_table(table)["y"] == table["y"]).all()


def test_many_states_are_grouped_and_words_are_tested():
    rows = [
        (f"town{town}", f"{verb} it by day {n}", "keep" if town % 13 == 0 or verb == "Read" else "drop")
        for n, (town, verb) in enumerate(list(product(range(30), ["Read", "WIN", "Winners take"])) * 3)
    ]
    learned = tree(table := columns("town note y", rows))
    assert learned.kb.run_table(table)["y"] == table["y"]
    assert "3 leaves" in learned.text


@pytest.mark.slow
def test_it_is_about_as_accurate_as_scikit_learn():
    numbers, classes = load_wine(return_X_y=True)
    folds, scores = StratifiedKFold(10, shuffle=True, random_state=0), []
    for known, new in folds.split(numbers, classes):
        kb = tree({f"x{n}": each for n, each in enumerate(numbers[known].T)} | {"y": classes[known]}).kb
        found = kb.run_table({f"x{n}": each for n, each in enumerate(numbers[new].T)})["y"]
        scores.append(np.mean(found == classes[new].astype(str)))
    theirs = cross_val_score(DecisionTreeClassifier(random_state=0), numbers, classes, cv=folds)
    assert np.mean(scores) >= theirs.mean() - 0.01
