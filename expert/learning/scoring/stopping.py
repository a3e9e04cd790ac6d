"""Chooses how sure a model must be to end its interview."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from expert.beliefs.training_data.columns import Numbers
from expert.learning.dataset import Dataset
from expert.learning.scoring.cross_validation import Fold, Learner, labelled, learn_fold, stratified_folds
from expert.learning.scoring.interviews import InterviewReplay
from expert.learning.scoring.ranking import Prediction
from expert.learning.scoring.targets import TrueLabel
from expert.learning.settings import Settings

_LEVELS = (0.8, 0.85, 0.9, 0.93, 0.95, 0.97, 0.98, 0.99, 0.995, 0.999, 0.9999)
_FOLDS = 10
_MOST_LOSS = 0.01
_STANDARD_ERRORS = 1.28
"""The z-score for a one-sided bound of 90%."""
_MOST_OF_GAIN = 0.1
"""The most accuracy that stopping may lose, as a share of the lead over guessing the commonest class.

With a rare class, `_MOST_LOSS` alone could be the whole lead.
"""
_MOST_ASKED = 0.75
"""The largest share of the questions that may still be asked for stopping early to be worthwhile."""
_FEWEST_ROWS, _MOST_LEARNED = 100, 20_000
_MOST_CELLS, _REPLAYED = 25_000, (400, 2000)
"""A wide table has longer interviews, so fewer of its rows are replayed, within these limits."""
_MOST_WORK, _WIDTH_OF_A_STEP, _WIDTH_OF_A_NUMBER = 3_000_000, 50, 10
"""The budget for replaying, in steps times columns. It is not in seconds, so that results are repeatable."""
_CLASSES_IN_A_WIDTH = 40
"""The number of classes at which a column takes twice as long to evaluate."""


class _TooLong(Exception):
    pass


def _width(dataset: Dataset) -> int:
    return sum(_WIDTH_OF_A_NUMBER if isinstance(each, Numbers) else 1 for each in dataset.features.values())


def choose_until(dataset: Dataset, learner: Learner, settings: Settings) -> tuple[float | None, str]:
    """Returns the probability at which interviews should stop, or None, and a note for the user.

    It is the lowest level that, with 90% confidence, costs at most a point of held-out accuracy.
    """
    rows, classes = labelled(dataset)
    if len(dataset.features) < 2:
        return None, "The interview has only one question, so it cannot stop early."
    if len(rows) < _FEWEST_ROWS:
        return None, "The interview asks every question, as the rows are too few to show that fewer would do."
    commonest = np.bincount(classes).max() / len(rows)
    folds = _held_out_folds(dataset, learner, settings)
    labels = [label for each in folds for label in each.labels]
    predictions = [each for fold in folds for each in fold.predictor.predict(fold.columns, len(fold.labels))]
    in_full = _right(labels, predictions)
    allowed = min(_MOST_LOSS, _MOST_OF_GAIN * (in_full.mean() - commonest))
    inputs = max(len(each.predictor.headings.keys) for each in folds)
    replays = [InterviewReplay(predictor, columns, len(own)) for predictor, columns, own in folds]
    most_steps = _MOST_WORK / (_WIDTH_OF_A_STEP + _width(dataset) * (1 + classes.max() / _CLASSES_IN_A_WIDTH))

    def report(until: float) -> None:
        settings.progress(f"Choosing when to stop asking: trying {until:g}")
        if sum(replay.steps for replay in replays) > most_steps:
            raise _TooLong

    # An interview that stopped at the prior would ask nothing at all.
    for until in (level for level in _LEVELS if level > commonest):
        try:
            ends = [end for replay in replays for end in replay.advance(until, partial(report, until))]
        except _TooLong:
            return (
                None,
                "The interview asks every question: it is too long to try out. --until ends it early.",
            )
        questions = sum(end.questions for end in ends) / len(ends)
        if questions > _MOST_ASKED * inputs:
            break
        right = _right(labels, [end.prediction for end in ends])
        # McNemar's standard error, from the rows on which the two differ, plus one in case none does.
        error = math.sqrt(np.count_nonzero(right != in_full) + 1) / len(right)
        if in_full.mean() - right.mean() + _STANDARD_ERRORS * error <= allowed:
            return until, (
                f"The interview stops at a probability of {until:g}. On {len(right):,} held-out rows, "
                f"that took {questions:.1f} of {inputs} questions and was {right.mean():.1%} right, "
                f"against {in_full.mean():.1%} with all of them."
            )
    return None, "The interview asks every question, as stopping early would save few or might cost accuracy."


def _held_out_folds(dataset: Dataset, learner: Learner, settings: Settings) -> list[Fold]:
    """Learns all the folds of a small dataset, and of a large one as many as there is time to replay."""
    random, rows = np.random.default_rng(settings.seed), labelled(dataset)[0]
    if len(rows) > _MOST_LEARNED:
        dataset = dataset.rows(np.sort(random.choice(rows, _MOST_LEARNED, replace=False)))
    room, folds = int(np.clip(_MOST_CELLS // _width(dataset), *_REPLAYED)), list[Fold]()
    for held in stratified_folds(dataset, _FOLDS, settings.seed):
        if room > 0:
            settings.progress(f"Choosing when to stop asking: learning fold {len(folds) + 1}")
            folds.append(learn_fold(dataset, learner, settings, random.permutation(held)[:room]))
            room -= len(held)
    return folds


def _right(labels: Sequence[TrueLabel | None], predictions: Sequence[Prediction]) -> NDArray[np.bool_]:
    pairs = zip(labels, predictions, strict=True)
    return np.array([bool(label and prediction.ranked[0] in label.accepted) for label, prediction in pairs])
