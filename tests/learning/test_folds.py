"""Cross-validation, and the choice of `until` that is made with it."""

from dataclasses import replace

import numpy as np
import pytest

import expert
from expert.learning import naive_bayes
from expert.learning.reading.datasets import read_dataset
from expert.learning.scoring import stopping
from expert.learning.scoring.cross_validation import cross_validate, stratified_folds
from expert.learning.scoring.stopping import choose_until
from expert.learning.settings import Settings
from tests.support.helpers import SHARED


def cases(rows, reliabilities, share=0.5):
    """Each sign agrees with the class that often."""
    random = np.random.default_rng(0)
    sick = random.random(rows) < share
    signs = {
        f"sign{place}": np.where(sick == (random.random(rows) < each), "high", "low")
        for place, each in enumerate(reliabilities)
    }
    return signs | {"state": np.where(sick, "sick", "well")}


def test_folds_are_stratified_and_seeded():
    table = cases(103, [0.8], share=0.2)
    dataset = read_dataset(table, "state")
    parts = stratified_folds(dataset, 5, seed=1)
    assert sorted(np.concatenate(parts)) == list(range(103))
    assert np.ptp([len(each) for each in parts]) == 1
    assert np.ptp([np.count_nonzero(table["state"][each] == "sick") for each in parts]) <= 1
    assert (
        parts[0].tolist()
        == stratified_folds(dataset, 5, seed=1)[0].tolist()
        != stratified_folds(dataset, 5, seed=2)[0].tolist()
    )


@pytest.mark.parametrize("folds", [1, 21, 2.5])
def test_a_number_of_folds_that_cannot_be(folds):
    with pytest.raises(expert.ExpertError, match="from 2 to 20"):
        cross_validate(read_dataset(cases(20, [0.8]), "state"), naive_bayes.learn, Settings(), folds)


def test_it_makes_the_mistakes_that_scikit_learn_makes_on_the_same_folds(tmp_path):
    peer = pytest.importorskip("sklearn.naive_bayes")
    table = cases(90, [0.7, 0.6, 0.65, 0.55, 0.6])
    (tmp_path / "t.csv").write_text("\n".join(map(",".join, [table, *zip(*table.values(), strict=True)])))
    dataset, y = read_dataset(tmp_path / "t.csv", "state"), table.pop("state")
    found = cross_validate(dataset, naive_bayes.learn, Settings(smoothing=1, seed=3), 6)
    x, wrong = np.array(list(table.values())).T == "high", []
    for held in stratified_folds(dataset, 6, seed=3):
        model = peer.CategoricalNB().fit(np.delete(x, held, 0), np.delete(y, held))
        wrong += held[model.predict(x[held]) != y[held]].tolist()
    assert [each.line for each in found.mistakes] == sorted(row + 2 for row in wrong)
    assert (found.folds, found.rows, found.right) == (6, 90, 90 - len(wrong))


def test_it_scores_the_text_that_is_written():
    def contrary(dataset, settings):
        text = "attribute sign0: one of high, low\nattribute state: one of sick, well\ngoal state\n"
        text += "if sign0 is high then state is well else state is sick"
        return replace(naive_bayes.learn(dataset, settings), text=text)

    assert cross_validate(read_dataset(cases(40, [1, 0.5]), "state"), contrary, Settings(), 4).accuracy == 0


@pytest.mark.slow
def test_a_level_that_saves_questions_holds_on_new_rows():
    table = cases(3000, [0.93, 0.9, 0.9, 0.85] + [0.6] * 8)
    learned = expert.learn({name: cells[:1000] for name, cells in table.items()}, "state")
    found = expert.evaluate(
        learned.kb, {name: cells[1000:] for name, cells in table.items()}, "state", consult=True
    )
    assert found.interviews.questions < 4
    assert found.accuracy > found.interviews.accuracy_with_all - 0.01


@pytest.mark.slow
@pytest.mark.parametrize(
    ("table", "reason"),
    [
        (cases(500, [0.56] * 5), "save few"),
        (cases(50, [1] * 5), "too few"),
        (cases(200, [0.9]), "one question"),
    ],
)
def test_no_level_where_stopping_does_not_pay(table, reason):
    until, note = choose_until(read_dataset(table, "state"), naive_bayes.learn, Settings())
    assert until is None
    assert reason in note


def test_it_gives_up_on_interviews_that_are_too_long_to_try(monkeypatch):
    monkeypatch.setattr(stopping, "_MOST_WORK", 1000)
    until, note = choose_until(read_dataset(cases(500, [0.7] * 9), "state"), naive_bayes.learn, Settings())
    assert (until, "--until" in note) == (None, True)


@pytest.mark.slow
def test_a_rare_class_is_still_looked_for():
    learned = expert.learn(table := cases(4000, [0.97] * 8, share=0.007), "state")
    assert expert.evaluate(learned.kb, table, "state", consult=True).classes["sick"].recall > 0.85


@pytest.mark.slow
@pytest.mark.skipif(not SHARED.exists(), reason="the reference data is absent")
def test_soybean_takes_a_quarter_of_the_questions():
    """On the rows that it learned from. The benchmark `interview` does the same on others."""
    path = SHARED / "tables" / "soybean-large.csv"
    found = expert.evaluate(expert.learn(path, "class").kb, path, "class", consult=True)
    assert found.interviews.questions <= 35 / 4
    assert found.accuracy >= found.interviews.accuracy_with_all - 0.01
