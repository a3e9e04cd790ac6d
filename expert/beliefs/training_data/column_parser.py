"""Turns cells into labels, numbers or texts. It refuses to guess a type that is in doubt."""

import math
import re
import unicodedata
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import cast

import numpy as np
from numpy.typing import NDArray

from expert.beliefs.distributions import Array
from expert.beliefs.training_data.columns import Cells, Column, Labels, Numbers, Raw, Texts, read_number
from expert.beliefs.training_data.dataset import Dataset
from expert.beliefs.words import words_in
from expert.errors import ExpertError
from expert.io.cells import AmbiguousCell, as_label
from expert.io.cells.dates import written_date
from expert.util.text import closest, fold, listing, normal, suggesting
from expert.values.number import is_number
from expert.values.yes_no import TRUTHS_OF_STATES

_IS_AMOUNT = re.compile(r"[-+−('$€£¥ ]*\d[\d.,'’\s]*(?:[%$€£)-]|(?<=\s)[^\W\d]{1,3})?").fullmatch
_HAS_DECIMAL_COMMA = re.compile(r"-?[0-9]+(?:,[0-9]+)?").fullmatch
_HAS_UNIT = re.compile(r"[-+]?\d[\d.,]*\D{1,12}").fullmatch
NAMES_AN_ID = re.compile(r"(?i:^(?:id|index|row|unnamed_0)$|_id$)|[a-z]I[dD]$").search
_MAY_NAME_AN_ID = re.compile(
    r"(?i:(?:^|_)(?:no|nr|num|number|code|key|ref|reference|serial)_?$|^(?:id|nr)_"
    r"|^(?:account|case|customer|invoice|order|patient|record|subject|ticket)$)|[a-z](?:No|Nr|Num|Number)$"
).search
_NOTHING = frozenset(["na", "n/a", "#n/a", "nan", "null", "\\n", "<na>"])
_TOTALS = frozenset(["total", "totals", "grand total", "sum"])
_TRUTHS = {word: int(not truth) for word, truth in TRUTHS_OF_STATES.items()}
_MOST_GUESSED_VALUES = 1000


class AmbiguousColumn(Exception):
    """Raised for a column that may not be a feature. Listing it in one of `options` would resolve that."""

    def __init__(self, problem: str, *options: str) -> None:
        self.problem, self.options = problem, options


@dataclass
class ColumnParser:
    """Gives one column its type."""

    dataset: Dataset
    name: str
    missing: frozenset[str]
    """The cells that the author says are missing values, in lower case."""
    markers: set[str] = field(default_factory=set)
    """Gathers the cells, such as NA, that were taken for missing numbers."""

    @property
    def _as_categories(self) -> str:
        return self.dataset.option("categories", self.name)

    def guessed(self, raw: Raw) -> Column:
        if not isinstance(raw, Cells):
            return self._guessed_numbers(self.numbers(raw))
        cells = self._cleaned(raw)
        values = {place: cell for place, cell in enumerate(cells) if cell and fold(cell) not in _NOTHING}
        if not values:
            raise AmbiguousColumn("has no values", "ignore")

        def rows_of(places: Collection[int]) -> int:
            return int(np.bincount(raw.codes)[list(places)].sum())

        hint = f" If {self.name} is not a number, add: {self._as_categories}"
        numeric = [place for place, cell in values.items() if is_number(cell) or _IS_AMOUNT(cell)]
        if 2 * len(numeric) > len(values) or (numeric and 2 * rows_of(numeric) > rows_of(values)):
            return self._guessed_numbers(self.numbers(raw, hint))
        is_wordy = sum(
            len(cell.split()) > 2 or (not cell.isascii() and len(words_in(cell)) > 5)
            for cell in values.values()
        )
        if 2 * is_wordy > len(values) and (2 * len(values) > rows_of(values) or len(values) > 100):
            return self.texts(raw)
        if len(values) > 10 and all(map(_HAS_UNIT, values.values())):
            return self.numbers(raw, hint)
        return self.plain_labels(raw, "ignore", "categories", "texts")

    def typed(self, raw: Raw, stated: str | None, declared: tuple[str, ...] = ()) -> Column:
        """Parses a column as the option `stated` says, or guesses its type if no option lists it."""
        if stated == "categories":
            return self.labels(cast(Cells, raw), declared)
        if stated == "texts":
            return self.texts(cast(Cells, raw))
        return self.numbers(raw) if stated else self.guessed(raw)

    def plain_labels(self, raw: Cells, *options: str) -> Labels:
        """Parses labels, and refuses any that look like a mistake. Too many labels suggest `options`."""
        spellings: dict[str, str] = {}
        for place, cell in enumerate(self._cleaned(raw)):
            first = spellings.setdefault(
                fold(unicodedata.normalize("NFKC", cell)).rstrip(".,;") or cell, cell
            )
            if fold(first) != fold(cell):
                hint = f"Spell them alike or, if they differ, add: {self._as_categories}"
                raise self._error(raw, place, f"{self.name} has both {first!r} and {cell!r}", hint)
            if fold(cell) in _TOTALS and place == raw.codes[-1] and (raw.codes == place).sum() == 1:
                hint = f"Remove it or, if {cell} is a value, add: {self._as_categories}"
                raise self._error(raw, place, "this looks like a row of totals", hint)
            if fold(cell) in _NOTHING:
                marker = f'"{cell}"'
                hint = f"Add either {self.dataset.option('missing', marker)} or {self._as_categories}"
                raise self._error(
                    raw, place, f"{cell} could be a value of {self.name}, or a missing one", hint
                )
        labels = self.labels(raw, ())
        size, rows = len(labels.states), np.count_nonzero(labels.codes < len(labels.states))
        if size == rows > 5 or size > min(max(20, rows / 2), _MOST_GUESSED_VALUES):
            raise AmbiguousColumn(f"has {size:,} different values in {rows:,} rows", *options)
        return labels

    def labels(self, raw: Cells, declared: tuple[str, ...]) -> Labels:
        cells = self._cleaned(raw)
        places = {fold(state): place for place, state in enumerate(declared)}
        spelt = self._as_states(raw, ["" if fold(each) in places else each for each in cells])
        pairs = zip(cells, spelt, strict=True)
        cells = [cell if fold(cell) in places else as_label(state) for cell, state in pairs]
        states = declared or _states_of(cells)
        places = {fold(state): place for place, state in enumerate(states)}
        places = (_TRUTHS if states == ("yes", "no") else places) | {"": len(states)}
        for place, cell in enumerate(cells):
            if fold(cell) not in places:
                near = closest(cell, states)
                hint = suggesting(near, f"It is declared as {listing(states)}.")
                raise self._error(raw, place, f"{cell[:60]!r} is not a value of {self.name}", hint)
        return Labels(states, np.array([places[fold(cell)] for cell in cells], np.intp).take(raw.codes))

    def texts(self, raw: Cells) -> Texts:
        return Texts(list(map(self._cleaned(raw).__getitem__, raw.codes.tolist())))

    def numbers(self, raw: Raw, hint: str = "") -> Numbers:
        values = self._parsed(raw, hint) if isinstance(raw, Cells) else raw
        for marker in self.missing:
            values = np.where(values == read_number(marker), math.nan, values)
        return Numbers(values)

    def _parsed(self, raw: Cells, hint: str) -> Array:
        cells = spelt = self._cleaned(raw)
        if not self.dataset.notation.is_plain(cells):
            spelt = self._respelt(raw, cells, self.dataset.notation.settled_by(cells).number)
        numbers = np.array(list(map(read_number, spelt)))
        for place in np.flatnonzero(np.isnan(numbers)).tolist():
            if cells[place] and fold(cells[place]) not in _NOTHING:
                problem = f"{cells[place][:60]!r} in the column {self.name} is not a number"
                raise self._error(raw, place, problem, f"Write it like 1234.5, or ? if it is missing.{hint}")
            self.markers.add(cells[place])
        return numbers.take(raw.codes)

    def dates(self, raw: Cells) -> np.ndarray:
        """Parses dates as `datetime64`."""
        cells = self._cleaned(raw)
        spelt = self._respelt(raw, cells, self.dataset.notation.settled_by(dates=filter(None, cells)).date)
        for place, cell in enumerate(spelt):
            if fold(cell) in _NOTHING:
                self.markers.add(cell)
                spelt[place] = ""
            elif cell and not written_date(cell):
                problem = f"{cell[:60]!r} in the column {self.name} is not a date"
                raise self._error(raw, place, problem, "Write it like 2026-03-01, or ? if it is missing.")
        return np.array(spelt, "datetime64[D]").take(raw.codes)

    def _respelt(self, raw: Cells, cells: list[str], read: Callable[[str], object]) -> list[str]:
        spelt = []
        for place, cell in enumerate(cells):
            try:
                spelt.append(str(read(cell) or cell))
            except AmbiguousCell as unclear:
                raise self._error(raw, place, f"{self.name}: {unclear.problem}", unclear.remedy) from None
        return spelt

    def _as_states(self, raw: Cells, cells: list[str]) -> list[str]:
        """Respells a column of dates or of numbers, so that it has the same states in any notation."""
        notation, filled = self.dataset.notation, list(filter(None, cells))
        if all((day := written_date(cell)) and day.is_clear(bool(notation.dates)) for cell in filled):
            return self._respelt(raw, cells, notation.settled_by(dates=filled).date)
        if notation.mark == "comma" and all(map(_HAS_DECIMAL_COMMA, filled)):
            return [cell.replace(",", ".") for cell in cells]
        return cells

    def _guessed_numbers(self, column: Numbers) -> Column:
        values = column.values
        if not (values[:100] % 1 > 0).any():
            present = values[~np.isnan(values)]
            if not len(present):
                raise AmbiguousColumn("has no values", "ignore")
            if present.min() == 0 and present.max() == 1 and not (present % 1).any():
                return Labels(("0", "1"), np.nan_to_num(values, nan=2).astype(np.intp))
            if NAMES_AN_ID(self.name) or _is_serial(self.name, present):
                raise AmbiguousColumn(
                    "looks like a number that only identifies something", "ignore", "numbers"
                )
        return column

    def _cleaned(self, raw: Cells) -> list[str]:
        """Returns the distinct cells, with an empty one for a missing value."""
        cells = [cell.strip() for cell in raw.distinct]
        return [
            "" if cell == "?" or (self.missing and fold(cell) in self.missing) else cell for cell in cells
        ]

    def _error(self, raw: Cells, place: int, message: str, suggestion: str) -> ExpertError:
        return self.dataset.error(
            self.dataset.places[int((raw.codes == place).argmax())], message, suggestion
        )

    def refusal(self, doubt: AmbiguousColumn) -> ExpertError:
        hint = f"Add {listing([self.dataset.option(option, self.name) for option in doubt.options])}"
        return self.dataset.error(None, f"the column {self.name} {doubt.problem}", hint)


def only_labelled(raw: Raw, labelled: NDArray[np.bool_]) -> Raw:
    """Blanks the values that only unlabelled rows have, such as a note under the data."""
    if labelled.all():
        return raw
    if not isinstance(raw, Cells):
        return np.where(labelled, raw, math.nan)
    counts = np.bincount(raw.codes[labelled], minlength=len(raw.distinct)).tolist()
    return Cells([cell if count else "" for cell, count in zip(raw.distinct, counts, strict=True)], raw.codes)


def _states_of(cells: Sequence[str]) -> tuple[str, ...]:
    """Returns the distinct labels in order of number or name, each as it is first spelt."""
    spellings = {fold(cell): normal(cell) for cell in reversed(cells) if cell}
    for pair in ("yes", "no"), ("true", "false"):
        if spellings and spellings.keys() <= set(pair):
            return pair
    order = sorted(spellings, key=lambda key: (float(key) if is_number(key) else math.inf, key))
    return tuple(spellings[key] for key in order)


def _is_serial(name: str, values: Array) -> bool:
    """Whether a column looks like ids: nearly distinct whole numbers, dense or headed like `Order no`."""
    is_named = bool(_MAY_NAME_AN_ID(name))
    if len(values) < 6 or not (is_named or values.max() < values.min() + 1.2 * len(values)):
        return False
    if len(np.unique(values[:1000])) < 0.9 * len(values[:1000]) or (values % 1).any():
        return False
    # Among a few rows, one repeat is a sign of a real quantity.
    repeats = len(values) - len(np.unique(values))
    return repeats <= (len(values) // 10 if is_named else len(values) // 20)
