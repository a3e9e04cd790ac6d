"""The plain spellings of a cell, which every reader shares."""

import re

NUMBER = r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
is_number = re.compile(NUMBER).fullmatch
LARGEST_EXACT = 2.0**53
"""From here on, a float cannot hold every whole number."""

YES_NO_PAIRS = (("yes", "no"), ("true", "false"), ("present", "absent"))
"""The pairs of states that make a variable yes/no."""
# A spreadsheet writes TRUE and FALSE in its user's language.
TRUTH_WORDS = dict.fromkeys("yes y true t wahr vrai verdadero verdadeiro vero waar".split(), True)
TRUTH_WORDS |= dict.fromkeys("no n false f falsch faux falso onwaar".split(), False)
TRUTHS = TRUTH_WORDS | {"1": True, "0": False, "1.0": True, "0.0": False}
TRUTHS_OF_STATES = TRUTHS | {state: state == pair[0] for pair in YES_NO_PAIRS for state in pair}

_IS_WHOLE = re.compile(r"(-?\d+)\.0+").fullmatch
_LOOKS_LIKE_FORMULA = re.compile(r"[\s']*[=+\-@].", re.DOTALL)
_SIGNED_NUMBER = re.compile(r"[\s']*([+-][\d.,]+|-\d{1,3}([ \xa0\u202f]\d{3})+([.,]\d+)?)([eE][+-]?\d+)?\s*")


def loses_digits(written: object, number: float) -> bool:
    """Whether it is a whole number, such as a long identifier, that its float does not give back."""
    if abs(number) < LARGEST_EXACT or not (digits := str(written).strip("+- ")).isdecimal():
        return False
    shortest = repr(abs(number)).partition("e")[0].replace(".", "")
    return digits.strip("0") not in (shortest.rstrip("0"), f"{abs(number):.0f}".rstrip("0"))


def one_line(cell: str) -> str:
    """With a space for each line break, since a knowledge base cannot spell one."""
    return " ".join(filter(None, map(str.strip, cell.splitlines())))


def as_label(cell: str) -> str:
    """The value that a cell stands for in a column of categories, where 2.0 is 2."""
    return whole[1] if (whole := _IS_WHOLE(cell)) else one_line(cell)


def _needs_guard(cell: str) -> bool:
    """Leading apostrophes make no difference to this, which is why the guard comes off exactly."""
    return bool(_LOOKS_LIKE_FORMULA.match(cell)) and not _SIGNED_NUMBER.fullmatch(cell)


def with_formula_guard(cell: str) -> str:
    """Puts an apostrophe before a cell that a spreadsheet would run as a formula, or that looks guarded."""
    return "'" + cell if _needs_guard(cell) else cell


def without_formula_guard(cell: str) -> str:
    """The inverse of `with_formula_guard`."""
    return cell[1:] if cell.startswith("'") and _needs_guard(cell) else cell
