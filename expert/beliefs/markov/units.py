"""Cuts texts into units (letters or words), and counts their n-grams."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from expert.beliefs.words import words_in
from expert.util.text import fold

Ngram = tuple[str, ...]
"""Consecutive letters, words or symbols."""

LETTERS, WORDS, SYMBOLS = UNITS = "letters", "words", "symbols"
START, END, GAP, OTHER = MARKS = "_start", "_end", "_gap", "_other"
SPACE = "space"
USUAL_ORDER = {LETTERS: 2, WORDS: 1, SYMBOLS: 1}
HIGHEST_ORDER = 10

_APOSTROPHE = re.compile(r"(?<=\w)['\u2019](?=\w)")
_AS_LETTER = "\u02bc"  # An apostrophe that counts as a letter, so that a word holds together.
_BLANKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")


def units_in(text: str, units: str) -> list[str]:
    if units == WORDS:
        return [word.replace(_AS_LETTER, "'") for word in words_in(_APOSTROPHE.sub(_AS_LETTER, text))]
    return [SPACE if letter == " " else letter for letter in _BLANKS.sub(" ", fold(text)).lstrip()]


def text_of(found: Iterable[str], units: str) -> str:
    return " ".join(found) if units == WORDS else "".join(" " if each == SPACE else each for each in found)


def ngrams(history: Ngram, found: Sequence[str]) -> Iterator[Ngram]:
    """Yields an n-gram for each unit of `found`: the `len(history)` units before it, then the unit."""
    whole = [*history, *found]
    return zip(*(whole[offset:] for offset in range(len(history) + 1)), strict=False)


def count_ngrams(sequences: Iterable[Sequence[str]], order: int) -> Counter[Ngram]:
    counts = Counter(chain.from_iterable(ngrams((START,) * order, each) for each in sequences))
    for ngram in [ngram for ngram in counts if ngram[-1] == GAP]:
        del counts[ngram]
    return counts


def count_texts(texts: Iterable[str], units: str, order: int) -> Counter[Ngram]:
    return count_ngrams(([*found, END] for text in texts if (found := units_in(text.strip(), units))), order)
