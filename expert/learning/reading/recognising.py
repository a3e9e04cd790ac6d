"""Recognises columns of dates, of names, and of yes and no."""

import re

import numpy as np

from expert.beliefs.training_data.columns import Cells, Labels, Raw, Texts
from expert.util.text import fold
from expert.values.yes_no import TRUTH_WORDS

_SAMPLE = 1000
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY, _YEAR = r"[0-3]?\d(?:st|nd|rd|th)?", r"(?:1[89]|2[01])\d\d"
_DATES = (
    rf"{_YEAR}[-/.][01]?\d[-/.]{_DAY}|{_YEAR}[-/][01]\d|[01]?\d/{_YEAR}",
    rf"{_DAY}[-/.] ?{_DAY}[-/.] ?{_YEAR}|{_DAY}[-/]{_DAY}[-/]\d\d|[0-3]\d\.[01]\d\.\d\d",
    rf"(?:{_DAY}\.?[-/ ]?{_MONTH}|{_MONTH}[-/ ]{_DAY})(?:,?[-/ ]?(?:{_YEAR}|\d\d))?",
    rf"{_MONTH}[-/ ]{_YEAR}|{_YEAR}[-/ ]{_MONTH}[-/ ]{_DAY}",
)
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? "
_TIME = r"(?:t|,? +| at )\d\d?:\d\d[\d:.,]* ?(?:[ap]m)? ?[a-z]{0,4} ?[-+\d:]{0,6}"
_IS_DATE = re.compile(rf"(?:{_WEEKDAY})?(?:{'|'.join(_DATES)})(?:{_TIME})?", re.IGNORECASE).fullmatch
_IS_PACKED_DATE = re.compile(rf"{_YEAR}(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])(?:\.0)?").fullmatch
_PARTICLES = frozenset(["al", "bin", "da", "de", "del", "den", "der", "di", "du", "la", "le", "van", "von"])


def has_dates(raw: Raw) -> bool:
    """Whether most cells are dates or times. Numbers like 20240301 count only if all numbers look so."""
    cells = raw.distinct if isinstance(raw, Cells) else raw[~np.isnan(raw)]
    sample = {str(cell).strip() for cell in cells[:_SAMPLE]} - {"", "?"}
    dates = sum(bool(_IS_DATE(cell)) for cell in sample)
    numbers = [cell for cell in sample if any(map(str.isdigit, cell))]
    return 2 * dates > len(sample) or (bool(numbers) and all(map(_IS_PACKED_DATE, numbers)))


def has_names(column: Texts) -> bool:
    """Whether the texts are names: a few words with capitals, which hardly ever recur."""
    sample = list(filter(None, column.texts))[:_SAMPLE]
    return len(sample) > 5 and sum(map(_is_name, set(sample))) >= 0.9 * len(sample)


def _is_name(text: str) -> bool:
    words = [word.lstrip("(\"'") for word in text.split() if word not in _PARTICLES]
    return len(words) <= 8 and text != text.lower() and not any(word[:1].islower() for word in words)


def as_yes_no(column: Labels) -> Labels:
    """Returns the column with the states yes and no, if its values are words for true and false.

    Single letters other than y and n, such as t and f, may be codes and are left alone.
    """
    spellings = list(map(fold, column.states))
    sides = [TRUTH_WORDS.get(each) for each in spellings]
    are_codes = all(len(each) == 1 for each in spellings) and set(spellings) != {"y", "n"}
    if set(sides) != {True, False} or are_codes:
        return column
    return Labels(("yes", "no"), np.array([*(not side for side in sides), 2], np.intp).take(column.codes))
