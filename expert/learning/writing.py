"""Formats names, numbers, tables and declarations as knowledge-base text that parses back to them."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from expert.beliefs.training_data.columns import Column, Labels, Numbers
from expert.io.cells import one_line
from expert.language.lexer import STATEMENT_WORDS, is_plain_name, quote
from expert.learning.dataset import FIRST_DAY, Dataset
from expert.learning.naming import attribute_name, unused
from expert.util.text import as_name, fold, padded, width

INDENT = "    "
_KEYWORDS = STATEMENT_WORDS | {"given", "except", "from"}
_AFTER_NUMBERS = frozenset(["ask", "cost", "default", "establish", "help", "label", "unit"])


def format_name(text: str) -> str:
    """Formats a value or the name of a model's variable, in quotes if it needs them."""
    return text if is_plain_name(text) and text.lower() not in _KEYWORDS else quote(text)


def format_option(name: str) -> str:
    """Formats the name of a model's option, which the parser could take for an attribute's option."""
    return quote(name) if name.lower() in _AFTER_NUMBERS else format_name(name)


def format_number(value: float) -> str:
    return f"{value + 0.0:.6g}"


def format_exact(value: float) -> str:
    """Formats a number in as few digits as read back as the same number."""
    return repr(float(value) + 0.0).removesuffix(".0")


def round_beside(value: float, spread: float) -> float:
    """Rounds a value to the sixth significant digit of `spread`, however large the value is."""
    return round(float(value), 5 - math.floor(math.log10(spread))) + 0.0


def short_midpoint(low: float, high: float) -> float:
    """Returns a number with few digits near the middle of a gap, and always below `high`."""
    middle = low / 2 + high / 2
    rounded = (float(f"{middle:.{digits}g}") for digits in range(1, 18))
    return next((each for each in rounded if abs(each - middle) <= high / 8 - low / 8 and each < high), low)


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def format_names(items: Iterable[str]) -> str:
    return f"[{', '.join(map(format_name, items))}]"


def format_array(array: np.ndarray) -> str:
    """Formats a vector or a matrix."""
    return f"[{', '.join(map(format_number if array.ndim == 1 else format_array, array))}]"


def format_grid(rows: Sequence[Sequence[str]], indent: int = 2) -> str:
    """Aligns rows of formatted cells between bars. The first row has the headings."""
    widths = [max(map(width, column)) for column in zip(*rows, strict=True)]
    return "\n".join(f"{INDENT * indent}| {' | '.join(map(padded, row, widths))} |" for row in rows)


def declare_attribute(dataset: Dataset, name: str, column: Column, is_series: bool = False) -> str:
    """Returns the `attribute` statement for a column, with its heading as the question."""
    if day := dataset.dated.get(name):
        formula = f"attribute {name}: number = {day} - {FIRST_DAY}"
        return f"{formula}\n{_asked(day, 'date', dataset.headings[name], day in dataset.ambiguous_names)}"
    if not isinstance(column, Labels):
        held = "number" if isinstance(column, Numbers) else "text"
        value_type = f"series of {held}" if is_series else held
    elif column.states == ("yes", "no") and not is_series:
        value_type = "yes/no"
    else:
        value_type = f"{'series' if is_series else 'one'} of {', '.join(map(format_name, column.states))}"
    return _asked(name, value_type, dataset.headings[name], name in dataset.ambiguous_names)


def _asked(name: str, value_type: str, heading: str, is_namesake: bool) -> str:
    if not (heading := one_line(heading)):
        return f"attribute {name}: {value_type}"
    prompt = (heading.rstrip("?") or name).replace("{", "{{").replace("}", "}}")
    # The label lets a table's heading be matched to the attribute when the name alone would not.
    is_renamed = fold(as_name(heading)) != fold(name) and name.startswith(attribute_name(heading))
    label = f" label {quote(heading)}" if is_renamed or is_namesake else ""
    return f"attribute {name}: {value_type} ask {quote(prompt + '?')}{label}"


def model_name(dataset: Dataset, wanted: str) -> str:
    return unused(wanted, dataset.names)
