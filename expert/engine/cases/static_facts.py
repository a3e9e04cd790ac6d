"""The facts that a knowledge base states, in its own text and in files."""

from typing import Any

import numpy as np

from expert.compiler.program.declarations import Attribute, Predicate, Program
from expert.compiler.program.unparse import unparse_signature
from expert.engine.cases.fact_rows import (
    CERTAINTY,
    FactRows,
    Row,
    RowError,
    from_columns,
    from_values,
    require_distinct_terms,
    word_repeated,
)
from expert.errors import Diagnostic, LoadError
from expert.io.cells import AmbiguousCell, Notation
from expert.io.formats.whole_sheet import OpenSheet, SheetFile
from expert.util.text import as_name, closest, fold
from expert.values import DATE, NUMBER, TEXT

_SAMPLE = 100
_TAKEN_FOR_CF = frozenset(["certainty", "confidence", "certainty_factor"])


def read_static_facts(program: Program) -> dict[Predicate, list[FactRows]]:
    """Raises `LoadError`, with the first fault of each predicate."""
    static, diagnostics = {}, []
    for predicate in program.predicates.values():
        try:
            static[predicate] = _facts_of(predicate, program)
        except LoadError as error:
            diagnostics += error.diagnostics
    if diagnostics:
        raise LoadError(diagnostics)
    return static


def _facts_of(predicate: Predicate, program: Program) -> list[FactRows]:
    seen: dict[Row, float] = {}
    for row, cf, at in predicate.static_facts:
        if seen.setdefault(row, cf) != cf:
            place = *program.sources.locate(at), word_repeated(predicate, row, seen[row])
            raise LoadError([Diagnostic(*place, program.sources.line_at(at))])
    files = [_FactFile(predicate, each) for each in dict.fromkeys(predicate.files)]
    found = [from_values(predicate, seen)] if seen else []
    found += [file.facts for file in files]
    if len(np.unique(np.concatenate([[], *(each.certainties for each in found)]))) > 1:
        for file in files:
            for number, (row, cf) in enumerate(
                zip(file.facts.values(), file.facts.certainties.tolist(), strict=True)
            ):
                if seen.setdefault(row, cf) != cf:
                    raise file.error(file.lines[number], word_repeated(predicate, row, seen[row]))
    return found


class _FactFile:
    def __init__(self, predicate: Predicate, file: SheetFile) -> None:
        self.predicate = predicate
        self.reading = OpenSheet(file)
        self.error = self.reading.error_at
        self.lines: list[int] = []
        self.facts = self._read()

    def _read(self) -> FactRows:
        wanted = [fold(place.name) for place in self.predicate.signature]
        top = self.reading.headings(lambda cells: len(set(wanted) & set(_names(cells))))
        places, records = self._positions(*top, wanted), []
        declared = {value for place in self.predicate.signature for value in place.values}
        hint = "Give each heading one cell, and quote one that has a comma."
        for line, cells in self.reading.records(top, hint, declared=declared):
            self.lines.append(line)
            records.append(cells)
        columns = [
            self.reading.column_for(each, each.is_in_percent, self.lines, [cells[place] for cells in records])
            for each, place in zip([*self.predicate.signature, CERTAINTY], places, strict=False)
        ]
        for place, column in zip(self.predicate.signature, columns, strict=False):
            if gaps := [column.index(gap) for gap in ("", "?") if gap in column and gap not in place.values]:
                raise self.error(
                    self.lines[min(gaps)],
                    f"this row has no {place.name}",
                    "Fill it in, or remove the row.",
                )
        typed = list(zip([*self.predicate.signature, CERTAINTY], columns, strict=False))
        notation = self.reading.notation(
            cell for place, column in typed if place.type is NUMBER for cell in column[:_SAMPLE]
        )
        read = [self._normalized(place, column, notation) for place, column in typed]
        certainties = [cell or "1" for cell in read.pop()] if len(read) > len(wanted) else None
        try:
            facts = from_columns(self.predicate, read, certainties)
            require_distinct_terms(facts)
        except RowError as bad:
            raise self.error(self.lines[bad.row], bad.problem, "", columns[bad.column][bad.row]) from None
        return facts

    def _normalized(self, place: Attribute, column: list[str], notation: Notation) -> list[Any]:
        if place.type is TEXT or (place.type is NUMBER and notation.is_plain(column)):
            return column
        read: dict[str, Any] = dict.fromkeys(column)
        notation = notation.settled_by(dates=read) if place.type is DATE else notation.settled_by(read)
        for cell in read:
            try:
                read[cell] = place.type.normalize(place, cell, notation)
            except AmbiguousCell as unclear:
                line = self.lines[column.index(cell)]
                raise self.error(line, f"{place.name}: {unclear.problem}", unclear.remedy, cell) from None
        return list(map(read.__getitem__, column))

    def _positions(self, line: int, headings: list[str], wanted: list[str]) -> list[int]:
        """The place of each argument, and then of any cf."""
        names = _names(headings)
        if missing := next((each for each in wanted if each not in names), None):
            near = closest(missing, set(names) - set(wanted))
            usage = f"The first row should name the arguments of {unparse_signature(self.predicate)}."
            hint = f"Is it {near}?" if near else usage + self.reading.other_sheets
            raise self.error(line, f"no column is headed {missing}", hint)
        if twice := next((each for each in (*wanted, "cf") if names.count(each) > 1), None):
            raise self.error(line, f"two columns are headed {twice}", "Rename or remove one.")
        if "cf" not in names and (odd := _TAKEN_FOR_CF.intersection(names).difference(wanted)):
            hint = "Head it cf, or give it another name."
            raise self.error(line, f"the column {min(odd)} would be ignored", hint)
        return [names.index(each) for each in (*wanted, "cf") if each in names]


def _names(headings: list[str]) -> list[str]:
    return [fold(as_name(each)) for each in headings]
