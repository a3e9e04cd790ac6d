"""The plain spellings of a cell, which every reader shares."""

import re

FORMULA_ERRORS = frozenset(["#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#SPILL!", "#VALUE!"])

_IS_WHOLE = re.compile(r"(-?\d+)\.0+").fullmatch
_LOOKS_LIKE_FORMULA = re.compile(r"[\s']*[=+\-@].", re.DOTALL)
_SIGNED_NUMBER = re.compile(r"[\s']*([+-][\d.,]+|-\d{1,3}([ \xa0\u202f]\d{3})+([.,]\d+)?)([eE][+-]?\d+)?\s*")


class InexactFloat(str):
    """The text of a float so large that it may have lost its last digits, and so cannot be an identifier."""


def word_formula_error(cell: str) -> str:
    return f"{cell} is the error of a spreadsheet's formula"


def one_line(cell: str) -> str:
    """Returns the cell with a space for each line break, since a knowledge base cannot spell one."""
    return " ".join(filter(None, map(str.strip, cell.splitlines())))


def as_label(cell: str) -> str:
    """Returns the value that a cell stands for in a column of categories, where 2.0 is 2."""
    return whole[1] if (whole := _IS_WHOLE(cell)) else one_line(cell)


def _needs_guard(cell: str) -> bool:
    """Returns whether the cell looks like a formula. Apostrophes are skipped, so guarding is reversible."""
    return bool(_LOOKS_LIKE_FORMULA.match(cell)) and not _SIGNED_NUMBER.fullmatch(cell)


def with_formula_guard(cell: str) -> str:
    """Puts an apostrophe before a cell that a spreadsheet would run as a formula, or that looks guarded."""
    return "'" + cell if _needs_guard(cell) else cell


def without_formula_guard(cell: str) -> str:
    """Takes off the apostrophe that `with_formula_guard` put on."""
    return cell[1:] if cell.startswith("'") and _needs_guard(cell) else cell
