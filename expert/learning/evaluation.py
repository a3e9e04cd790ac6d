"""Scores a knowledge base on a table of cases whose right answers are known."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from expert.compiler.program import Attribute
from expert.engine.columns import Column
from expert.errors import ExpertError
from expert.garbage import without_collection
from expert.knowledge_base import KnowledgeBase
from expert.learning.ranking import Guess, Ranker, failure
from expert.learning.replay import Replay
from expert.learning.scores import Evaluation, Interviews, Tally
from expert.learning.settings import Progress
from expert.learning.sources import columns_of, refuse_encoding
from expert.learning.targets import Target, Truth
from expert.spreadsheet import Notation, RepeatedHeadings
from expert.tables.cells import Errors
from expert.tables.headings import Headings, distinct_names
from expert.tables.runner import TableRun
from expert.tables.sources import checked_columns
from expert.text import fold, listing

if TYPE_CHECKING:
    from expert.tables.files.cases import CaseFile

__all__ = ["TOP", "Evaluation", "Exam", "evaluate"]

TOP = 3
_ROWS_AT_ONCE = 10_000


class Exam:
    """A knowledge base and the headings of a table, ready to run rows without their target."""

    def __init__(
        self,
        kb: KnowledgeBase,
        target: Target,
        headings: Headings,
        top: int,
        notation: Notation | None = None,
    ) -> None:
        self._notation = notation
        self._machine, self.target, self.headings, self.top = kb.machine, target, headings, top

    def guesses(self, columns: Mapping[str, Column], count: int) -> list[Guess]:
        """From all of each row's answers."""
        goal, found = self.target.goal, list[Guess]()
        ranker = Ranker(self._machine.plan, goal, self.top)
        run = TableRun(self._machine, self.headings, [goal], notation=self._notation)
        with without_collection():
            errors = run.run(columns, count, lambda state: found.extend(ranker.guesses(state))).errors
        return _with_errors(found, errors)

    def replay(self, columns: Mapping[str, Column], count: int) -> Replay:
        target = self.target
        with without_collection():
            return Replay(
                self._machine,
                target.goal,
                target.withheld,
                self.headings,
                columns,
                count,
                self.top,
                self._notation,
            )


class _Part(NamedTuple):
    columns: Mapping[str, Column]
    rows: range
    lines: Sequence[int] | None
    faults: Errors


def evaluate(
    kb: KnowledgeBase,
    table: str | os.PathLike[str] | Mapping[str, Any],
    target: str,
    *,
    goal: str | None = None,
    consult: bool = False,
    top: int = TOP,
    sheet: str | None = None,
    dates: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    notation: Notation | None = None,
    progress: Progress = lambda message: None,
) -> Evaluation:
    """Compares what is concluded of each row of a file, dict or data frame with its `target` column.

    With `consult`, a row only gives the answers that an interview asks for. `notation` stands for
    `dates`, `decimal` and `encoding` together.
    """
    if not isinstance(top, int) or top < 1:
        raise ExpertError(f"top is how many conclusions to look among: 1 or more, not {top!r}.")
    found = Target(kb.program, target, goal)
    notation = notation or Notation(dates, decimal, encoding=encoding)
    headings, notation, parts, repeated = _open(table, found, sheet, notation)
    exam, at_once = Exam(kb, found, headings, top, notation), Tally(found.goal, top)
    hearing = _Hearing(exam, progress) if consult else None
    for part in parts:
        truths = found.truths(part.columns[found.column], notation)
        guesses = exam.guesses(part.columns, len(part.rows))
        at_once.add(truths, _with_errors(guesses, part.faults), part.rows, part.lines)
        if hearing:
            hearing.add(part, truths)
        else:
            progress(f"Scored {part.rows.stop:,} rows")
    if not at_once.rows:
        raise ExpertError(f"no row has anything in the column {found.column}, so there is nothing to score.")
    if not at_once.knows_a_class:
        raise ExpertError(
            f"the column {found.column} has {listing(sorted(at_once.strangers), 'and', 5)}, "
            f"and {found.goal.name} can be none of those. Is it the right column, and the right goal?"
        )
    evaluation = (hearing.tally if hearing else at_once).evaluation(found.column)
    interviews = hearing.summary(at_once.right / at_once.rows) if hearing else None
    return replace(evaluation, unused=headings.carried, interviews=interviews, skipped=repeated.note)


def _open(
    table: Any, target: Target, sheet: str | None, notation: Notation
) -> tuple[Headings, Notation, Iterator[_Part], RepeatedHeadings]:
    if isinstance(table, str | os.PathLike):
        from expert.formats.opening import open_reader
        from expert.tables.files.cases import CaseFile

        reader = open_reader(Path(table), sheet, notation=notation)
        cases = CaseFile(reader, target.program, target.match, notation, {})
        return cases.headings, cases.columns.notation, _file_parts(cases, target), cases.repeated
    refuse_encoding(notation)
    given = columns_of(table)
    names = distinct_names([str(heading) for heading, _ in given])
    columns, count = checked_columns({name: cells for name, (_, cells) in zip(names, given, strict=True)})
    headings = target.match(names)
    if not headings.keys:
        inputs = listing([each.name for each in target.program.inputs if each not in target.withheld], "and")
        raise ExpertError(f"no column is headed with the name of an input. The inputs are {inputs}.")
    spans = (range(start, min(start + _ROWS_AT_ONCE, count)) for start in range(0, count, _ROWS_AT_ONCE))
    return (
        headings,
        notation,
        (
            _Part({name: cells[rows.start : rows.stop] for name, cells in columns.items()}, rows, None, {})
            for rows in spans
        ),
        RepeatedHeadings(),
    )


def _file_parts(cases: "CaseFile", target: Target) -> Iterator[_Part]:
    rows = range(0)
    goal = target.goal
    classes = set(map(fold, goal.values if isinstance(goal, Attribute) else goal.variable.states))
    for block in cases.blocks(_ROWS_AT_ONCE, classes):
        rows = range(rows.stop, rows.stop + len(block.lines))
        cells = cases.columns.cells(block, cases.headings)
        columns, _ = checked_columns({name: cells[name] for name in [*cases.headings.keys, target.column]})
        yield _Part(columns, rows, block.lines.tolist(), block.faults)


def _with_errors(guesses: list[Guess], errors: Errors) -> list[Guess]:
    for row, error in errors.items():
        guesses[row] = failure(error)
    return guesses


class _Hearing:
    """Scores the rows as interviews, and counts their questions."""

    def __init__(self, exam: Exam, progress: Progress) -> None:
        self.tally = Tally(exam.target.goal, exam.top)
        self._exam, self._progress = exam, progress
        self._questions: list[int] = []
        self._cost = 0.0

    def add(self, part: _Part, truths: list[Truth | None]) -> None:
        replay = self._exam.replay(part.columns, len(part.rows))
        ends = replay.advance(
            report=lambda: self._progress(f"Interviewed {part.rows.start + replay.ended:,} rows")
        )
        guesses = _with_errors([end.guess for end in ends], part.faults)
        self.tally.add(truths, guesses, part.rows, part.lines)
        for end, truth, guess in zip(ends, truths, guesses, strict=True):
            if truth and not guess.error:
                self._questions.append(end.questions)
                self._cost += end.cost

    def summary(self, accuracy_with_all: float) -> Interviews:
        questions, count = self._questions, max(len(self._questions), 1)
        inputs = len(self._exam.headings.keys)
        return Interviews(
            sum(questions) / count, max(questions, default=0), self._cost / count, inputs, accuracy_with_all
        )
