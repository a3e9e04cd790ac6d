"""Small text helpers that every layer shares."""

import difflib
import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from itertools import groupby

# Control codes, bidirectional overrides and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LONG_RUN_OF_MARKS = re.compile(r"([^\w\s\x00-\x7f]{64})")


def fold(name: str) -> str:
    """Returns the name in lower case and NFC form, in which names and declared values are matched."""
    return name.lower() if name.isascii() else normal(name.casefold())


def normal(text: str) -> str:
    """Returns the NFC form of a text, with non-breaking spaces replaced by ordinary ones."""
    if text.isascii():
        return text
    # Sorting a run of accents takes quadratic time, in which no other thread can run. No real one is so long.
    parts = (unicodedata.normalize("NFC", part) for part in _LONG_RUN_OF_MARKS.split(text))
    return "".join(parts).replace("\xa0", " ").replace("\u202f", " ")


def as_name(heading: str) -> str:
    """Returns a heading as an identifier, as `Unit price (£)` gives `Unit_price`."""
    runs = groupby(heading, key=lambda letter: f"a{letter}".isidentifier())
    return "_".join("".join(letters) for fits, letters in runs if fits)


def printable(text: str) -> str:
    """Returns the text with control codes spelt out, so that it cannot drive a terminal."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def width(text: str) -> int:
    """Returns how many terminal cells the text takes."""
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.combining(letter) else 2 if unicodedata.east_asian_width(letter) in "WF" else 1
        for letter in text
    )


def padded(text: str, cells: int) -> str:
    """Pads the text on the right to a width of `cells` terminal cells."""
    return text + " " * (cells - width(text))


def closest(word: str, candidates: Iterable[str], cutoff: float = 0.6) -> str | None:
    """Returns the candidate that the word is most likely a misspelling of."""
    by_fold = {fold(candidate): candidate for candidate in candidates}
    matches = difflib.get_close_matches(fold(word[:100]), by_fold, 1, cutoff)
    return by_fold[matches[0]] if matches else None


def near_miss(word: str, candidates: Collection[str]) -> str | None:
    """Returns a candidate so like the word that the word is surely a slip for it."""
    letters = sorted(fold(word))
    jumbled = (each for each in candidates if len(each) == len(word) > 2 and sorted(fold(each)) == letters)
    return closest(word, candidates, 0.8) or next(jumbled, None)


def meant(word: str, candidates: Iterable[str]) -> str | None:
    """Returns the candidate that the word is a misspelling of, or else the start of."""
    known = list(candidates)
    started = (each for each in known if len(word) > 2 and fold(each).startswith(fold(word)))
    return closest(word, known) or next(started, None)


def suggesting(near: str | None, otherwise: str) -> str:
    return f"Did you mean {near}?" if near else otherwise


def listing(words: Sequence[str], last: str = "or", most: int = 20) -> str:
    """Returns `a, b or c`, cut short where the list is long."""
    if len(words) > most:
        return f"{', '.join(words[:most])} {last} {len(words) - most} more"
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def show_certainty(certainty: float) -> str:
    """Returns a certainty to four places, but never rounds it to 1 or -1."""
    if 0.9999 < abs(certainty) < 1:
        certainty = math.copysign(0.9999, certainty)
    rounded = round(certainty, 4) + 0.0
    return f"{certainty:.1g}" if not rounded and abs(certainty) > 1e-9 else f"{rounded:g}"


def show_probability(p: float) -> str:
    """Returns a probability to four places, or two figures if tiny. It is never rounded to 0 or 1."""
    return f"{p:.2g}" if 0 < p < 0.001 else show_certainty(p)
