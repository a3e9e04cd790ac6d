"""Turns any spelling of an answer into one form, and back.

`read_answer` is the one reading of a raw value, whether it comes from Python, JSON, a prompt or a table.
The quick readers of cases and columns only take values that it would take as they stand.
"""

import csv
import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from datetime import date, datetime, time
from decimal import Decimal
from numbers import Number
from typing import Any

import numpy as np

from expert.compiler.program.declarations import LISTED_TYPES, Attribute
from expert.compiler.program.unparse import describe_allowed
from expert.engine.cases.columns import Column, factorize, is_empty, plain_numbers
from expert.engine.cases.normalize_cell import digits_of, normalize_cell
from expert.engine.cases.series import Series, SeriesBuffer
from expert.engine.cases.time_index import first_times, time_index_problem
from expert.io.cells import AmbiguousCell, Notation
from expert.io.cells.spellings import LARGEST_EXACT, NUMBER, TRUTHS, is_number, loses_digits
from expert.operators.base import Array
from expert.operators.certainty import TOLERANCE
from expert.operators.codec import Value, plain_number
from expert.util.text import closest, fold, listing, normal, show_value, suggesting

Answer = float | dict[Value, float] | tuple[Value | None, ...] | Series | None
"""The certainty of "yes"; a certainty for each value named; a checklist; a series; or unknown."""

Shorthand = Callable[[str], str]
"""Expands what a front end lets people type for a value, such as its number in a menu."""

_BETWEEN_WORDS = re.compile(r"(?<=[^\W\d_])[ _-](?=[^\W\d_])").split
_WITH_CERTAINTY = re.compile(rf"(.*?\S)\s+(cf\s+)?({NUMBER})", re.IGNORECASE).fullmatch
_LONGEST_PART = 1000
_HUGE = 10**60
_MOST_STEPS = 12
_SIMPLE = frozenset([bool, int, str, date, list, dict])
_NOT_MAPPINGS = frozenset([bool, int, float, str, date])
UNKNOWN_WORDS = ("unknown", "?")
_USUAL_NOTATION = Notation()
_HOW_TO_WRITE_NUMBERS = "Write it like 1234.5, with no other separator."


class InvalidAnswer(Exception):
    """What is wrong with an answer. Whoever knows its key turns this into an `AnswerError`."""


def _not_allowed(attribute: Attribute, raw: object, hint: str = "") -> InvalidAnswer:
    sentences = f"{_shown(raw)} is not allowed.", hint, f"Give {describe_allowed(attribute)}."
    return InvalidAnswer(" ".join(filter(None, sentences)))


def _shown(raw: object) -> str:
    if isinstance(raw, int) and abs(raw) >= _HUGE:
        return "this number"
    if raw is None:
        return "an empty value"
    if not isinstance(raw, str | int | float | date):
        return f"a {type(raw).__name__}"
    text = show_value(raw) if isinstance(raw, float | date) else repr(raw)
    return text if len(text) <= 60 else f"{text[:60]}…"


def _to_builtin(raw: Any) -> Any:
    """The built-in value that it stands for. None, NaN, NaT and `pd.NA` all give None."""
    if type(raw) in _SIMPLE or (type(raw) is float and raw == raw):
        return raw
    if is_empty(raw):
        return None
    if isinstance(raw, Decimal):
        is_whole = raw.is_finite() and raw.adjusted() < 60 and raw == raw.to_integral_value()
        return int(raw) if is_whole else None if raw.is_nan() else float(raw)
    if isinstance(raw, np.datetime64 | np.timedelta64):  # In nanoseconds, its item would be an int.
        return raw.astype("datetime64[us]" if raw.dtype.kind == "M" else "timedelta64[us]").item()
    if isinstance(raw, np.floating):
        return float(str(raw))  # As it prints: a float32 of 0.1 is not above 0.1.
    if isinstance(raw, np.generic | np.ndarray):
        return _to_builtin(raw.tolist()) if raw.ndim == 0 and isinstance(raw, np.ndarray) else raw.tolist()
    return raw.to_list() if hasattr(raw, "to_list") else raw  # polars gives a cell's list as a series.


def _day_if_midnight(raw: Any) -> Any:
    return raw.date() if isinstance(raw, datetime) and raw.time() == time() else raw


def is_blank(attribute: Attribute, raw: Any) -> bool:
    """Whether it is what an empty cell holds. Only for a text is "" a value."""
    if isinstance(raw, str):
        return not raw.strip() and attribute.type != "text" and "" not in attribute.values
    return not getattr(raw, "ndim", 0) and _to_builtin(raw) is None


def is_unknown(attribute: Attribute, raw: Any) -> bool:
    """Whether it is blank, `?`, `unknown` or a marker of `table with missing`. A declared value is not."""
    return _is_gap(attribute, raw) or (
        bool(attribute.missing_markers) and _is_marker(attribute, _to_builtin(raw))
    )


def _is_gap(attribute: Attribute, raw: Any) -> bool:
    if isinstance(raw, str) and (word := fold(raw.strip())) in UNKNOWN_WORDS:
        return word not in attribute.values
    return is_blank(attribute, raw)


def _is_marker(attribute: Attribute, raw: Any) -> bool:
    raw = _day_if_midnight(raw)
    if isinstance(raw, bool) or not (isinstance(raw, str | date) or _is_modest_number(raw)):
        return False
    word = fold(digits_of(raw).strip())
    if word in (
        attribute.values or (("yes", "no", *attribute.truth_words) if attribute.type == "yes/no" else ())
    ):
        return False
    return word in attribute.missing_markers or (
        bool(is_number(word)) and float(word) in attribute.missing_markers
    )


def _normalized(attribute: Attribute, raw: Any, notation: Notation | None) -> Any:
    """Only a table has a notation, and so only there does a refusal name the option that would settle it."""
    try:
        return normalize_cell(attribute, raw, notation or _USUAL_NOTATION)
    except AmbiguousCell as unclear:
        remedy = f"Give {describe_allowed(attribute)}." if attribute.type == "date" else _HOW_TO_WRITE_NUMBERS
        raise InvalidAnswer(f"{unclear.problem[-200:]}. {unclear.remedy if notation else remedy}") from None


def read_value(attribute: Attribute, raw: Any, notation: Notation | None = None) -> Value:
    """Reads one value of the attribute, with no certainty. `notation` is that of the table that it is in."""
    if attribute.type == "text":
        return _text(attribute, raw)
    raw = _to_builtin(raw)
    if isinstance(raw, str) or attribute.type == "date":
        raw = _normalized(attribute, raw, notation)
    if isinstance(raw, str):
        raw = raw.strip()
    if attribute.values:
        return _declared_value(attribute, raw)
    if attribute.type == "yes/no":
        return _truth(attribute, raw)
    return _date(attribute, raw) if attribute.type == "date" else _number(attribute, raw)


def _text(attribute: Attribute, raw: Any) -> str:
    """A whole number gives its digits, unless it is a float that its neighbours would have given too."""
    value = _to_builtin(raw)
    if isinstance(value, str):
        return normal(value.strip())
    if isinstance(value, bool) or not _is_modest_number(value):
        raise _not_allowed(attribute, value)
    largest = 2.0 ** (np.finfo(raw.dtype).nmant + 1) if isinstance(raw, np.floating) else LARGEST_EXACT
    if isinstance(value, float) and abs(value) >= min(largest, LARGEST_EXACT):
        raise InvalidAnswer(
            f"{_shown(value)} is a floating-point number, which may have lost its last digits. "
            "Give it as a text or as an integer."
        )
    return digits_of(value)


def _truth(attribute: Attribute, raw: Any) -> bool:
    if isinstance(raw, str):
        if (truth := TRUTHS.get(raw.lower(), attribute.truth_words.get(raw.lower()))) is not None:
            return truth
    elif isinstance(raw, (int, Number)) and raw in (0, 1):
        return bool(raw)
    is_figure = isinstance(raw, Number) or (isinstance(raw, str) and re.fullmatch(r"[^\d]*+[\d.]++%?", raw))
    raise _not_allowed(
        attribute, raw, "A certainty goes with its value, like `yes 0.7`." if is_figure else ""
    )


def _is_modest_number(raw: Any) -> bool:
    return isinstance(raw, int | float) and abs(raw) < _HUGE


def _declared_value(attribute: Attribute, raw: Any) -> str:
    spellings = [raw] if isinstance(raw, str) else []
    if _is_modest_number(raw):
        spellings = [digits_of(raw), str(raw)]
    elif isinstance(raw, date):
        spellings = [str(raw), str(_day_if_midnight(raw))]
    for spelling in spellings:
        if declared := attribute.values.get(fold(spelling)):
            return declared
    if not isinstance(raw, str):
        raise _not_allowed(attribute, raw)
    words = _BETWEEN_WORDS(fold(raw))
    alike = [
        each for key, each in attribute.values.items() if len(words) > 1 and _BETWEEN_WORDS(key) == words
    ]
    if len(alike) == 1:
        return alike[0]
    near = closest(raw, attribute.values.values())
    raise _not_allowed(attribute, raw, suggesting(near, ""))


def _number(attribute: Attribute, raw: Any) -> float:
    text = raw
    if isinstance(raw, str):
        text = raw.replace("−", "-")
        if attribute.unit and text.lower().endswith(attribute.unit.lower()):
            text = text[: -len(attribute.unit)].rstrip()
        if not is_number(text):
            has_separator = re.search(r"\d[,' \xa0\u202f]\d", text)
            raise _not_allowed(attribute, raw, _HOW_TO_WRITE_NUMBERS if has_separator else "")
    elif isinstance(raw, bool | complex) or not isinstance(raw, Number):
        raise _not_allowed(attribute, raw)
    try:
        number = float(text)
    except (OverflowError, ValueError):
        raise _not_allowed(attribute, raw) from None
    if not (math.isfinite(number) and attribute.low <= number <= attribute.high):
        raise _not_allowed(attribute, number)
    if loses_digits(text, number):
        raise InvalidAnswer(
            f"{_shown(raw)} has too many digits to tell from its neighbours. "
            f"Round it, or make {attribute.name} a text."
        )
    return number


def _date(attribute: Attribute, raw: Any) -> date:
    if isinstance(raw := _day_if_midnight(raw), datetime):
        raise _not_allowed(attribute, str(raw), "It cannot have a time of day.")
    if isinstance(raw, date):
        return raw
    raise _not_allowed(attribute, raw)


def read_answer(
    attribute: Attribute, raw: Any, shorthand: Shorthand = str, notation: Notation | None = None
) -> Answer:
    """Reads an answer in any spelling. `notation` is that of the table that it is in. Raises `Refusal`."""
    if attribute.type == "series":
        items = series_items(attribute, raw, notation)
        if items is None:
            return None
        steps = read_steps(attribute, items)
        return Series(SeriesBuffer(steps if attribute.values else steps.copy(), first_times(raw)))
    given, raw = raw, _to_builtin(raw)
    if raw is None or ((attribute.missing_markers or isinstance(raw, str)) and is_unknown(attribute, raw)):
        return None
    if isinstance(raw, str):
        raw = _normalized(attribute, raw, notation)
    several = attribute.type in ("any of", "hierarchy")
    if type(raw) not in _NOT_MAPPINGS and isinstance(
        raw, Mapping
    ):  # A struct has a field for each value that any row names.
        named = ((value, cf) for value, cf in raw.items() if cf is not None)
        return _certainties(attribute, [(read_value(attribute, value), cf) for value, cf in named])
    if isinstance(raw, str) and attribute.type != "text":
        if several and fold(raw.strip()) == "none" and "none" not in attribute.values:
            return ()
        pairs = _parse_weighted_values(
            attribute, raw.strip(), shorthand, notation if attribute.type == "date" else None
        )
    elif several and isinstance(raw, list | tuple | set | frozenset):
        pairs = [(read_value(attribute, item), None) for item in raw]
    else:
        # A text needs to know how wide a float was.
        pairs = [(read_value(attribute, given if attribute.type == "text" else raw, notation), None)]
    if len(pairs) == 1 and pairs[0][1] is None and not several:
        value = pairs[0][0]
        return (1.0 if value else -1.0) if attribute.type == "yes/no" else {value: 1.0}
    if several and all(cf is None for _, cf in pairs):
        ticked = {value for value, _ in pairs}
        return tuple(value for value in attribute.values.values() if value in ticked)
    return _certainties(attribute, [(value, 1.0 if cf is None else cf) for value, cf in pairs])


def _has_comma_in_number(text: str) -> bool:
    """As in `980, 1,020` or `1,020`, but not `980,990`."""
    return bool(re.search(r"\d,0\d", text) or (re.search(r"\d,\d", text) and re.search(r",\s", text)))


def series_items(attribute: Attribute, raw: Any, notation: Notation | None = None) -> Column | None:
    """The steps of a series, yet to be read. None if it is unknown."""
    if getattr(raw, "ndim", 0) == 1:
        if problem := time_index_problem(raw):
            raise InvalidAnswer(problem)
        items: Column = np.asanyarray(raw)
        return items
    if is_unknown(attribute, raw):
        return None
    raw = _normalized(attribute, _to_builtin(raw), notation)
    if isinstance(raw, list | tuple):
        return raw
    if not isinstance(raw, str):
        raise _not_allowed(attribute, raw)
    if fold(raw.strip()) in attribute.values:
        return [raw]  # One symbol, even if it has a comma.
    if not attribute.values and _has_comma_in_number(raw):
        raise InvalidAnswer(
            f"a comma in {_shown(raw)} could be within a number. "
            "Write numbers like 1234.5, with a comma and a space between them."
        )
    parts = split_commas(raw)
    return parts if attribute.values else ["" if part == "?" else part for part in parts]


def read_steps(attribute: Attribute, items: Column) -> Array:
    """As a series holds them. Numbers may share the memory of `items`."""
    if not attribute.values and (numbers := plain_numbers(attribute, items)) is not None:
        return numbers
    try:
        distinct, places = factorize(items)
    except TypeError:  # Some item is a list or the like.
        distinct, places = list(items), np.arange(len(items))
    steps = []
    for place, item in enumerate(distinct):
        try:
            steps.append(read_step(attribute, item))
        except InvalidAnswer as refusal:
            raise InvalidAnswer(f"step {np.argmax(places == place) + 1}: {refusal}") from None
    return np.array(steps, float).take(places)


def read_step(attribute: Attribute, raw: Any) -> float:
    """One observation, as a series holds it."""
    if _is_gap(attribute, raw):
        return math.nan
    value = read_value(replace(attribute, type="one of" if attribute.values else "number"), raw)
    return list(attribute.values.values()).index(value) if isinstance(value, str) else float(value)  # type: ignore[arg-type]


def steps_of(attribute: Attribute | None, series: Series, first: int = 0) -> list[Value | None]:
    values = list(attribute.values.values()) if attribute else []
    steps = series.numbers[first:].tolist()
    return [None if each != each else values[int(each)] if values else each for each in steps]


def split_commas(text: str) -> list[str]:
    try:
        return [
            part.strip() for part in next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True))
        ]
    except csv.Error:
        return [text]


def _parse_weighted_values(
    attribute: Attribute, text: str, shorthand: Shorthand, notation: Notation | None
) -> list[tuple[Value, float | None]]:
    """Values with optional certainties, as in `neg 0.8, pos 0.2`."""
    if shorthand is str and (declared := attribute.values.get(fold(text))):
        return [(declared, None)]
    is_numeric = attribute.type == "number"
    whole = fold(text) in attribute.values or "," not in text or (is_numeric and re.search(r"\d,\d", text))
    pairs: list[tuple[Value, float | None]] = []
    for part in [text] if whole else filter(None, split_commas(text)):
        cf = None
        match = fold(part) not in attribute.values and len(part) < _LONGEST_PART and _WITH_CERTAINTY(part)
        # "1 000" is a thousand, badly written, and not 1 with a certainty of 0. Nor is a date's year one.
        has_digits = attribute.type in ("number", "date")
        if match and (not has_digits or match[2] or re.fullmatch(r"-?0?\.\d+|-?1(\.0+)?", match[3])):
            part, cf = match[1], float(match[3])
        if attribute.type in LISTED_TYPES and fold(part) not in attribute.values:
            part = part.strip('"')
        pairs.append((read_value(attribute, shorthand(part), notation), cf))
    if not pairs:
        raise _not_allowed(attribute, text)
    return pairs


def _certainties(attribute: Attribute, pairs: Iterable[tuple[Value, Any]]) -> Answer:
    certainties: dict[Value, float] = {}
    for value, cf in pairs:
        cf = float(cf) if isinstance(cf, str) and is_number(cf) else _to_builtin(cf)
        if isinstance(cf, bool | complex) or not isinstance(cf, Number) or not -1 <= cf <= 1:  # type: ignore[operator]
            raise InvalidAnswer(
                f"the certainty of {show_value(value)} is {_shown(cf)}. Give a number from -1 to 1."
            )
        if value in certainties:
            raise InvalidAnswer(f"{show_value(value)} is named twice. Give each value once.")
        certainties[value] = float(cf)  # type: ignore[arg-type]
    if not certainties:
        return None
    if attribute.type == "yes/no":
        if len(certainties) > 1:
            raise InvalidAnswer("both yes and no are given. Give one of them, with its certainty.")
        return certainties[True] if True in certainties else -certainties[False]
    if len(certainties) > 1 and attribute.type not in ("any of", "hierarchy"):
        _require_no_tie(attribute, certainties)
    return certainties


def most_certain(certainties: Mapping[Value, float]) -> list[Value]:
    """The values that share the greatest certainty. Nothing less than certain ties with what is."""
    top = max(certainties.values(), default=0.0)
    return [value for value, cf in certainties.items() if cf >= (1 if top == 1 else top - TOLERANCE)]


def _require_no_tie(attribute: Attribute, certainties: dict[Value, float]) -> None:
    top = max(certainties.values())
    leaders = [*map(show_value, most_certain(certainties))]
    if len(leaders) > 1 and (top == 1 or (top > 0 and attribute.type in ("number", "date"))):
        example = f"{leaders[0]} 0.6, {leaders[1]} 0.4"
        raise InvalidAnswer(
            f"{listing(leaders, 'and')} cannot be equally certain. Give one value, or weigh them: {example}"
        )


def to_json(value: Value | None) -> Any:
    if isinstance(value, float):
        return plain_number(value)
    return value.isoformat() if isinstance(value, date) else value


def write_answer(attribute: Attribute | None, answer: Answer) -> Any:
    """The answer as a case file holds it. With no attribute, it says whether an instance exists."""
    if isinstance(answer, float):
        if abs(answer) == 1:
            return answer > 0
        return {"yes": answer} if answer >= 0 else {"no": -answer}
    if isinstance(answer, tuple | Series):
        values = steps_of(attribute, answer) if isinstance(answer, Series) else answer
        return [write_value(value) for value in values]
    if answer is None or attribute is None:
        return None
    (first, cf), *others = answer.items()
    if cf == 1 and not others and None in attribute.slots and not is_unknown(attribute, first):
        return write_value(first)
    return {str(write_value(value)): cf for value, cf in answer.items()}


def write_value(value: Value | None) -> Any:
    return value if isinstance(value, float) and not value.is_integer() else to_json(value)


def format_answer(attribute: Attribute | None, answer: Answer) -> str:
    """The answer as it would be typed. Of a long series, that is just its end."""
    if isinstance(answer, Series) and answer.length > _MOST_STEPS:
        last = format_answer(attribute, tuple(steps_of(attribute, answer, -_MOST_STEPS // 2)))
        return f"{answer.length:,} steps that end in {last}"
    if isinstance(answer, Series):
        answer = tuple(steps_of(attribute, answer))
    if isinstance(answer, float):
        is_yes, sides = answer >= 0, attribute.truth_words.items() if attribute else ()
        answer = {next((word for word, truth in sides if truth == is_yes), is_yes): abs(answer)}
    if isinstance(answer, dict):
        return ", ".join(show_value(value) + ("" if cf == 1 else f" {cf:g}") for value, cf in answer.items())
    if answer is None:
        return "unknown"
    return ", ".join("?" if value is None else show_value(value) for value in answer) or "none"
