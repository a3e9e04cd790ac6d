"""Reads the columns that give facts: a list of a predicate's rows in each cell, or one fact's certainty."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import compress
from typing import Any

import numpy as np

from expert.batch.columns import ListColumn, StructColumn
from expert.compiler.program.declarations import Predicate, Program
from expert.engine.cases.columns import Column, DictionaryColumn, as_list, factorize
from expert.engine.cases.fact_rows import (
    ArgumentColumn,
    FactRows,
    RowError,
    from_columns,
    from_values,
    listed_rows,
    may_be_repeated,
    read_list,
)
from expert.engine.cases.keys import Fact, Key, decoded_list, read_entries, says_unknown
from expert.engine.predicates.case_block import OwnFacts
from expert.errors import AnswerError
from expert.io.cells import Notation
from expert.util.gc_pause import gc_paused


def gives_facts(key: Key) -> bool:
    return isinstance(key.subject, Predicate | Fact)


class FactColumns:
    """The facts in some rows of a batch. Rows with an error go in `wrong_rows`, for the caller to report."""

    def __init__(self, program: Program, columns: Mapping[Key, Column], notation: Notation) -> None:
        self._program, self._notation = program, notation
        self.wrong_rows: set[int] = set()
        with gc_paused():
            lists = [
                self._lists(key, key.subject, cells)
                for key, cells in columns.items()
                if isinstance(key.subject, Predicate)
            ]
            answers = [
                self._answers(key, key.subject, cells)
                for key, cells in columns.items()
                if isinstance(key.subject, Fact)
            ]
        self.own = [each for each in (*lists, *answers) if len(each.cases)]

    def _entry(self, key: Key, cell: Any) -> list[Any]:
        """Returns a list with what the cell gives, which is empty for an empty cell. Raises `AnswerError`."""
        return [each for _, each in read_entries(self._program, {str(key): cell}, notation=self._notation)]

    def _is_right(self, key: Key, row: int, cell: Any) -> bool:
        try:
            self._entry(key, cell)
        except AnswerError:
            self.wrong_rows.add(row)
            return False
        return True

    def _answers(self, key: Key, fact: Fact, cells: Column) -> OwnFacts:
        try:
            distinct, codes = factorize(cells)
        except TypeError:  # Some cell is a mapping or the like.
            distinct, codes = as_list(cells), np.arange(len(cells))
        certainties = np.full(len(distinct), np.nan)
        for code, cell in enumerate(distinct):
            try:
                for answer in self._entry(key, cell):
                    certainties[code] = answer or 0.0
            except AnswerError:
                certainties[code] = np.inf
        certainties = certainties.take(codes)
        self.wrong_rows.update(np.flatnonzero(np.isinf(certainties)).tolist())
        cases = np.flatnonzero(np.isfinite(certainties))
        facts = from_values(fact.predicate, {fact.values: 1.0}).take(np.zeros(len(cases), np.intp))
        return OwnFacts(cases, facts._replace(certainties=certainties[cases]))

    def _lists(self, key: Key, predicate: Predicate, cells: Column) -> OwnFacts:
        try:
            own = self._all_at_once(key, predicate, cells)
        except (AnswerError, RowError):
            right = [
                cell if self._is_right(key, row, cell) else None for row, cell in enumerate(as_list(cells))
            ]
            return self._all_at_once(key, predicate, right)
        cases, facts = own
        # A fact that comes twice in one cell may be an error.
        if predicate.is_summed or np.count_nonzero(facts.certainties != facts.certainties[:1]):
            repeated = may_be_repeated(facts._replace(columns=[*facts.columns, ArgumentColumn(cases)]))
            for row in np.unique(cases[repeated]).tolist():
                self._is_right(key, row, as_list(cells[row : row + 1])[0])
        return own

    def _all_at_once(self, key: Key, predicate: Predicate, cells: Column) -> OwnFacts:
        """Reads the lists in all the cells as one list."""
        if not isinstance(cells, ListColumn):
            lists = as_list(cells)
            cells = ListColumn.of(
                [each if type(each) is list else self._rows(key, predicate, each) for each in lists]
            )
        cases, facts = np.repeat(np.arange(len(cells)), np.diff(cells.offsets)), None
        with suppress(RowError):  # An empty field is left out of its row, and so may read differently.
            facts = _from_nested(predicate, cells.items)
        return OwnFacts(cases, facts or read_list(predicate, list(as_list(cells.items))))

    def _rows(self, key: Key, predicate: Predicate, cell: Any) -> list[Any] | None:
        is_empty = cell is None or says_unknown(self._program, cell)
        return None if is_empty else listed_rows(predicate, decoded_list(key, cell))


def _from_nested(predicate: Predicate, rows: Column) -> FactRows | None:
    """Reads a column of structs or of lists with no Python object for each row, or returns None."""
    names = [each.name for each in predicate.signature]
    if isinstance(rows, StructColumn) and rows.fields.keys() - {"cf"} == set(names):
        columns, certainties = [rows.fields[name] for name in names], rows.fields.get("cf")
    elif isinstance(rows, ListColumn) and rows.is_given.all() and (np.diff(rows.offsets) == len(names)).all():
        columns, certainties = [_every(rows.items, at, len(names)) for at in range(len(names))], None
    else:
        return None
    return from_columns(predicate, columns, None if certainties is None else as_list(certainties))


def _every(cells: Column, start: int, step: int) -> Column:
    if isinstance(cells, DictionaryColumn):
        is_used = np.bincount(codes := cells.codes[start::step], minlength=len(cells.distinct)) > 0
        return DictionaryColumn(
            [*compress(cells.distinct, is_used.tolist())], (is_used.cumsum() - 1).take(codes)
        )
    return (cells if isinstance(cells, np.ndarray) else as_list(cells))[start::step]
