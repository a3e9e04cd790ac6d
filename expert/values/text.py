"""The type `text`, which is stored as a code that a `Codec` gives it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from expert.util.text import normal
from expert.values.base import Domain, Encode, InvalidAnswer, ValueType, show_raw
from expert.values.number import LARGEST_EXACT, digits_of
from expert.values.raw import UNKNOWN_WORDS, is_modest_number, to_builtin


class Text(ValueType):
    name, python_type = "text", str
    is_scalar = is_coded = is_quoted = True

    def parse(self, domain: Domain, raw: Any) -> str:
        """Also takes a whole number for its digits, unless it is a float too narrow to have kept them."""
        value = to_builtin(raw)
        if isinstance(value, str):
            return normal(value.strip())
        if isinstance(value, bool) or not is_modest_number(value):
            raise domain.refusal(value)
        largest = 2.0 ** (np.finfo(raw.dtype).nmant + 1) if isinstance(raw, np.floating) else LARGEST_EXACT
        if isinstance(value, float) and abs(value) >= min(largest, LARGEST_EXACT):
            raise InvalidAnswer(
                f"{show_raw(value)} is a floating-point number, which may have lost its last digits. "
                "Give it as a text or as an integer."
            )
        return digits_of(value)

    def encode_column(self, domain: Domain, cells: Sequence[Any], encode: Encode) -> Any:
        words = [cell.strip() if type(cell) is str and cell.isascii() else "" for cell in cells]
        codes = np.array(encode(words))
        doubtful = {"", *UNKNOWN_WORDS, *domain.missing_markers}
        if not doubtful.isdisjoint(map(str.lower, words)):
            codes[[word.lower() in doubtful for word in words]] = math.nan
        return codes

    def allowed(self, domain: Domain) -> str:
        return "a text"


TEXT = Text()
