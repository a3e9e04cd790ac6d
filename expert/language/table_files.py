"""Reads the options of a data file that a statement names, and the rows of a decision table in one."""

import re
from itertools import accumulate
from pathlib import Path

from expert.errors import ExpertError, LoadError
from expert.io.cells import Notation, SheetRow
from expert.io.cells.notation import CLAUSE
from expert.io.cells.spellings import FORMULA_ERRORS, word_formula_error
from expert.io.formats.number_formats import FormattedNumber
from expert.io.formats.whole_sheet import OpenSheet, SheetFile, has_typed_cells
from expert.language.sources import Sources
from expert.language.syntax import DecisionTable, FileOptions, Token
from expert.util.files import Decoder, read_bytes

_OPTIONS = ("dates", "decimal", "encoding", "sheet")
_CONCLUDES = re.compile(r"\s*(?:then\s.*|advise\s*)", re.IGNORECASE | re.DOTALL).fullmatch


def is_utf_8_text(name: str, file_options: FileOptions) -> bool:
    """Returns whether the file is read as UTF-8 text, so that an editor's copy can stand in for it."""
    return not has_typed_cells(name) and all(option.text.lower() != "encoding" for option, _ in file_options)


def read_table_text(path: Path, most: int) -> str:
    return Decoder(path, remedy=Notation(option_syntax=CLAUSE).encoding_remedy).decode(read_bytes(path, most))


def file_with_options(
    name: str, content: bytes, file_options: FileOptions, sources: Sources
) -> SheetFile | None:
    """Returns the file with the options that follow `with`, or None after an error."""
    errors, given = sources.error_count, dict[str, str]()
    for option, value in file_options:
        key = option.text.lower()
        if key not in _OPTIONS:
            message = f"a file has no option {option.text}"
            sources.report_unknown(
                option.at, message, key, _OPTIONS, "Use dates, decimal, encoding or sheet."
            )
        elif key in given:
            sources.report(option.at, f"this file has {key} twice", "Keep one of the two.")
        elif key == "sheet" and not has_typed_cells(name):
            sources.report(option.at, "only a workbook has sheets", "Remove this.")
        given[key] = value.text if key == "sheet" else value.text.lower()
    try:
        notation = Notation(given.get("dates"), given.get("decimal"), CLAUSE, encoding=given.get("encoding"))
    except ExpertError as error:
        sources.report(file_options[0][0].at, *str(error).rsplit(". ", 1))
    return SheetFile(name, content, notation, given.get("sheet")) if errors == sources.error_count else None


def read_decision_table(decision_table: DecisionTable, file: SheetFile, sources: Sources) -> bool:
    """Fills in the statement's rows and notation from the file. Returns False after an error."""
    try:
        sheet = OpenSheet(file)
        top = sheet.headings(lambda cells: any(map(_CONCLUDES, cells)))
        body, lines = list(sheet.body(top, may_be_short=False)), list(sheet.lines()) or [""]
    except LoadError as error:
        sources.add_errors(decision_table.at, error.diagnostics)
        return False
    starts = list(accumulate(map(len, lines), initial=sources.add(file.name, "".join(lines))))
    rows: list[SheetRow] = [top]
    errors = sources.error_count
    for number, cells, problem in body:
        if problem:
            sources.report(starts[number - 1], problem, "Give each column a cell, with - for anything.")
        rows.append((number, cells))
    tokens = [_tokens(cells, lines[number - 1].rstrip("\n"), starts[number - 1]) for number, cells in rows]
    for row in tokens[1:]:
        for heading, cell in zip(top[1], row, strict=True):
            # In a condition, #N/A may be meant as a missing value, which the compiler reports later.
            if cell.text in FORMULA_ERRORS and (cell.text != "#N/A" or _CONCLUDES(heading)):
                hint = f'Mend the formula or, if the text is meant, write "{cell.text}" with the quotes.'
                sources.report(cell.at, word_formula_error(cell.text), hint)
    used = [
        place for place, column in enumerate(zip(*tokens, strict=True)) if any(each.text for each in column)
    ]
    decision_table.rows = [[row[place] for place in used] for row in tokens if used]
    decision_table.notation = sheet.notation(())
    return errors == sources.error_count and not any(problem for _, _, problem in body)


def _tokens(cells: list[str], line: str, start: int) -> list[Token]:
    """Returns the cells as tokens, each at its position in the line."""
    column, tokens = 0, []
    for cell in (each if isinstance(each, FormattedNumber) else each.strip() for each in cells):
        column = max(column, line.find(cell, column))
        tokens.append(Token("CELL", cell, start + min(column, len(line))))
        column += len(cell) + 1
    return tokens
