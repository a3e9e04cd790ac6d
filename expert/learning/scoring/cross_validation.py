"""Cross-validation. Each fold's knowledge base is written as text and loaded, as a user's would be."""

from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from expert.api.loading import loads
from expert.beliefs.training_data.columns import Labels, Numbers
from expert.engine.cases.columns import Column
from expert.engine.compiled import compiled_kb
from expert.errors import ExpertError
from expert.io.cells import Notation
from expert.learning.dataset import FIRST_DAY, Dataset
from expert.learning.draft import Draft
from expert.learning.scoring.evaluation import TOP
from expert.learning.scoring.ranking import Predictor
from expert.learning.scoring.scores import Evaluation, Scorer
from expert.learning.scoring.targets import Target, TrueLabel
from expert.learning.settings import Settings
from expert.util.text import fold

Learner = Callable[[Dataset, Settings], Draft]
Rows = NDArray[np.intp]


class Fold(NamedTuple):
    """A predictor that was learned without some rows, and the columns and labels of those held-out rows."""

    predictor: Predictor
    columns: dict[str, Column]
    labels: list[TrueLabel | None]


def cross_validate(dataset: Dataset, learner: Learner, settings: Settings, folds: int) -> Evaluation:
    """Scores each row by what is learned from the other folds, with all of its answers given."""
    scorer = None
    parts = stratified_folds(dataset, folds, settings.seed)
    for number, held_out in enumerate(parts, 1):
        settings.progress(f"Cross-validating: fold {number} of {folds}")
        predictor, columns, labels = learn_fold(dataset, learner, settings, held_out)
        lines = None if dataset.lines is None else dataset.lines[held_out].tolist()
        scorer = scorer or Scorer(predictor.target.goal, TOP)
        scorer.add(labels, predictor.predict(columns, len(held_out)), held_out.tolist(), lines)
    assert scorer and dataset.target
    evaluation = scorer.evaluation(dataset.headings[dataset.target])
    unseen = sum(_unseen(dataset, held_out) for held_out in parts)
    return replace(evaluation, folds=folds, unlabelled=dataset.size - evaluation.rows, unseen=unseen)


def _unseen(dataset: Dataset, held_out: Rows) -> int:
    """Counts the held-out rows that have a category that no other row has."""
    is_new = np.zeros(len(held_out), bool)
    for column in dataset.features.values():
        if isinstance(column, Labels) and column.states != ("yes", "no"):
            size, own = len(column.states), column.codes[held_out]
            others = np.bincount(np.delete(column.codes, held_out), minlength=size + 1)
            is_new |= (others[own] == 0) & (own < size)
    return int(is_new.sum())


def labelled(dataset: Dataset) -> tuple[Rows, Rows]:
    """Returns the rows that have a class, and the codes of their classes."""
    column = dataset.labels("cross-validation")
    rows = np.flatnonzero(column.codes < len(column.states))
    return rows, column.codes[rows]


def stratified_folds(dataset: Dataset, folds: int, seed: int) -> list[Rows]:
    """Returns each fold's rows, dealt so that each fold has its share of every class."""
    rows, classes = labelled(dataset)
    if not isinstance(folds, int) or not 2 <= folds <= len(rows):
        raise ExpertError(f"folds must be from 2 to {len(rows):,}, the number of rows, not {folds!r}.")
    dealt = rows[np.lexsort((np.random.default_rng(seed).permutation(len(rows)), classes))]
    return [np.sort(dealt[place::folds]) for place in range(folds)]


def learn_fold(dataset: Dataset, learner: Learner, settings: Settings, held_out: Rows) -> Fold:
    assert dataset.target
    rest = dataset.rows(np.delete(np.arange(dataset.size), held_out))
    kb = loads(learner(rest, replace(settings, progress=lambda message: None)).text)
    compiled = compiled_kb(kb)
    target = Target(compiled.program, dataset.target, kb.goals[0])
    columns = {
        name: cells
        for name, cells in as_batch(dataset.rows(held_out)).items()
        if name == dataset.target or fold(name) in compiled.program.attributes
    }
    headings = target.match({name: name for name in columns})
    predictor = Predictor(compiled.evaluator, target, headings, TOP, Notation())
    return Fold(predictor, columns, target.labels(columns[dataset.target]))


def as_batch(dataset: Dataset) -> dict[str, Column]:
    """Returns the columns as `run_table` takes them."""
    columns: dict[str, Column] = {}
    for name, column in dataset.columns.items():
        if isinstance(column, Labels):
            columns[name] = np.array([*column.states, None], object)[column.codes]
        elif isinstance(column, Numbers) and name in dataset.dated:
            days = column.values.tolist()
            columns[dataset.dated[name]] = [
                FIRST_DAY + timedelta(each) if each == each else None for each in days
            ]
        elif isinstance(column, Numbers):
            columns[name] = column.values
        else:
            columns[name] = [text or None for text in column.texts]
    return columns
