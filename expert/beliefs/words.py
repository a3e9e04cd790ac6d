"""Splits a text into words."""

import re
import unicodedata
from functools import cache
from itertools import chain

from expert.util.text import fold

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_ASCII_WORD = re.compile(r"\w+")


@cache
def _any_word() -> re.Pattern[str]:
    """Returns the pattern of a word in any script, with the combining marks that `\\w` leaves out."""
    signs = map(chr, chain(range(0x300, 0xFE00), range(0x10000, 0x1F000)))
    marks = "".join(sign for sign in signs if unicodedata.category(sign) in ("Mn", "Mc"))
    letter = rf"[^\W{_UNSPACED}]"
    return re.compile(rf"{letter}+(?:(?=[^\x00-\x7f])[{marks}]{letter}*)*|[{_UNSPACED}]")


def split_words(text: str) -> list[str]:
    """Returns the runs of letters, marks and digits. Each Chinese or Japanese character is a word."""
    return (_ASCII_WORD if text.isascii() else _any_word()).findall(text)


def words_in(text: str) -> list[str]:
    """Returns the words in one letter case."""
    return split_words(fold(text))
