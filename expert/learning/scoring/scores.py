"""Counts what a knowledge base gets right and wrong."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from expert.compiler.program.declarations import Attribute
from expert.learning.scoring.ranking import Prediction
from expert.learning.scoring.targets import NOTHING, ScoredGoal, TrueLabel
from expert.values import ANY_OF

_BINS = 10


class ClassScore(NamedTuple):
    rows: int
    concluded: int
    right: int
    precision: float | None
    """None if the class is never concluded."""
    recall: float | None
    """None if no row has it."""


class CalibrationBin(NamedTuple):
    """The rows whose best conclusion has a probability or a certainty above `low` and up to `high`."""

    low: float
    high: float
    rows: int
    confidence: float
    accuracy: float


class Mistake(NamedTuple):
    """A row whose best conclusion is not its label."""

    row: int
    """Counted from 1, below the headings."""
    line: int | None
    actual: str
    concluded: str | None
    confidence: float | None
    error: str | None


class Interviews(NamedTuple):
    questions: float
    """The mean number of questions in an interview. `cost` is a mean too."""
    most_questions: int
    cost: float
    inputs: int
    """How many columns hold answers."""
    accuracy_with_all: float
    """The accuracy when every answer is given at once."""


@dataclass(frozen=True, repr=False)
class Evaluation:
    """The scores of a knowledge base on labelled rows. No conclusion, or an error, counts as wrong."""

    goal: str
    target: str
    measure: str
    """What a confidence is: `probability` or `certainty`."""
    rows: int
    right: int
    top: int
    top_accuracy: float
    unlabelled: int
    """The rows that are left out, as their target is missing."""
    classes: dict[str, ClassScore]
    confusion: dict[tuple[str, str | None], int]
    """How many rows have each actual and concluded class. None stands for no conclusion, or an error."""
    calibration: list[CalibrationBin]
    mistakes: list[Mistake]
    strangers: list[str]
    """The classes in the table that the goal does not have."""
    unused: list[str] = field(default_factory=list)
    """The other columns that are not taken as answers."""
    interviews: Interviews | None = None
    folds: int | None = None
    unseen: int | None = None
    """With `folds`, the rows with a category that no other fold has. A run would refuse them."""
    skipped: str = ""
    """A note on the rows that repeat the headings, if any do."""

    def __repr__(self) -> str:
        return f"<Evaluation of {self.goal}: {self.right} of {self.rows} right>"

    @property
    def accuracy(self) -> float:
        return self.right / self.rows

    @property
    def baseline(self) -> float:
        """The accuracy of always concluding the commonest class."""
        return max(each.rows for each in self.classes.values()) / self.rows

    @property
    def errors(self) -> int:
        return sum(each.error is not None for each in self.mistakes)

    @property
    def no_conclusion(self) -> int:
        return sum(each.concluded is None for each in self.mistakes) - self.errors

    @property
    def calibration_error(self) -> float | None:
        """The mean gap between confidence and accuracy, with each bin weighted by its rows."""
        rows = sum(band.rows for band in self.calibration)
        gaps = sum(band.rows * abs(band.confidence - band.accuracy) for band in self.calibration)
        return gaps / rows if rows else None

    def to_dict(self) -> dict[str, Any]:
        plain = "goal target measure folds rows right accuracy baseline top top_accuracy no_conclusion errors"
        return {name: getattr(self, name) for name in [*plain.split(), "unlabelled", "unseen", "skipped"]} | {
            "strangers": list(self.strangers),
            "unused": list(self.unused),
            "interviews": self.interviews and self.interviews._asdict(),
            "classes": {name: each._asdict() for name, each in self.classes.items()},
            "confusion": [
                {"actual": actual, "concluded": concluded, "rows": rows}
                for (actual, concluded), rows in self.confusion.items()
            ],
            "calibration": [band._asdict() for band in self.calibration],
            "calibration_error": self.calibration_error,
            "mistakes": [each._asdict() for each in self.mistakes],
        }


class Scorer:
    """Accumulates labels and predictions into an `Evaluation`."""

    def __init__(self, goal: ScoredGoal, top: int) -> None:
        self.goal, self.top = goal, top
        self.rows = self.right = self._in_top = self._unlabelled = 0
        self._confusion: Counter[tuple[str, str | None]] = Counter()
        self._bins = [[0, 0.0, 0] for _ in range(_BINS)]
        self._mistakes: list[Mistake] = []
        self.unknown_classes: set[str] = set()
        self.knows_a_class = False
        self._is_checklist = isinstance(goal, Attribute) and goal.type.is_multivalued
        self._is_any_of = isinstance(goal, Attribute) and goal.type is ANY_OF

    def add(
        self,
        labels: Sequence[TrueLabel | None],
        predictions: Sequence[Prediction],
        rows: Iterable[int],
        lines: Sequence[int] | None = None,
    ) -> None:
        """Scores some rows, which count from 0."""
        for place, (label, (ranked, confidence, error), row) in enumerate(
            zip(labels, predictions, rows, strict=True)
        ):
            if label is None:
                self._unlabelled += 1
                continue
            (actual, accepted), best = label, ranked[0]
            if best is not None:
                band = self._bins[max(int(confidence * _BINS - 1e-9), 0)]
                band[0] += 1
                band[1] += confidence
                band[2] += best in accepted
            elif self._is_checklist and actual == NOTHING and not error:
                best = NOTHING
            self.rows += 1
            if accepted:
                self.knows_a_class = True
            else:
                self.unknown_classes.add(actual)
            if best in accepted:
                self.right += 1
                self._in_top += 1
                # An `any of` row counts under the value concluded, and a hierarchy's under its own label.
                actual = best = best if self._is_any_of else actual
            else:
                self._in_top += not accepted.isdisjoint(ranked)
                line = None if lines is None else lines[place]
                self._mistakes.append(
                    Mistake(row + 1, line, actual, best, None if best is None else confidence, error)
                )
            self._confusion[actual, best] += 1

    def evaluation(self, target: str) -> Evaluation:
        """Returns the scores so far. There must be a labelled row."""
        goal = self.goal
        actual: Counter[str] = Counter()
        concluded: Counter[str | None] = Counter()
        for (first, second), rows in self._confusion.items():
            actual[first] += rows
            concluded[second] += rows
        seen = {name for name in (*actual, *concluded) if name is not None}
        declared = (
            (goal.values.values() or ("yes", "no")) if isinstance(goal, Attribute) else goal.variable.states
        )
        classes = {}
        for name in [*(each for each in declared if each in seen), *sorted(seen.difference(declared))]:
            rows, chosen, right = actual[name], concluded[name], self._confusion[name, name]
            classes[name] = ClassScore(
                rows, chosen, right, right / chosen if chosen else None, right / rows if rows else None
            )
        places = {name: place for place, name in enumerate([*classes, None])}
        return Evaluation(
            goal=goal.name,
            target=target,
            measure="certainty" if isinstance(goal, Attribute) else "probability",
            rows=self.rows,
            right=self.right,
            top=self.top,
            top_accuracy=self._in_top / self.rows,
            unlabelled=self._unlabelled,
            classes=classes,
            confusion=dict(
                sorted(self._confusion.items(), key=lambda item: [places[name] for name in item[0]])
            ),
            calibration=[
                CalibrationBin(place / _BINS, (place + 1) / _BINS, int(rows), total / rows, right / rows)
                for place, (rows, total, right) in enumerate(self._bins)
                if rows
            ],
            mistakes=sorted(self._mistakes, key=lambda each: each.row),
            strangers=sorted(self.unknown_classes),
        )
