"""Every value is a float in the engine's arrays: NaN is unknown, a date is its ordinal, a text a code."""

import math
from datetime import date
from itertools import count, filterfalse

Value = bool | int | float | str | date


class Codec:
    """Numbers the texts of one evaluation, after those of the knowledge base, which are shared."""

    __slots__ = ("_codes", "_shared_codes", "_shared_texts", "_texts")

    def __init__(self, shared: "Codec | None" = None) -> None:
        self._texts: list[str] = []
        self._codes: dict[str, float] = {}
        self._shared_texts: list[str] = [] if shared is None else shared._texts
        self._shared_codes: dict[str, float] = {} if shared is None else shared._codes

    @property
    def size(self) -> int:
        return len(self._texts)

    def decode_texts(self, codes: list[int]) -> list[str]:
        return list(map(self._texts.__getitem__, codes))

    def encode_texts(self, texts: list[str]) -> list[float]:
        """Like `decode_texts`, this is only for a codec that shares none."""
        codes, fresh = self._codes, dict.fromkeys(filterfalse(self._codes.__contains__, texts))
        codes.update(zip(fresh, map(float, count(len(self._texts))), strict=False))
        self._texts += fresh
        return list(map(codes.__getitem__, texts))

    def encode(self, value: Value) -> float:
        if isinstance(value, str):
            code = self._shared_codes.get(value, self._codes.get(value))
            if code is None:
                self._texts.append(value)  # First, so that a fork meanwhile finds no code without its text.
                code = self._codes[value] = float(len(self._shared_texts) + len(self._texts) - 1)
            return code
        if isinstance(value, bool):
            return 1.0 if value else -1.0
        return float(value.toordinal() if isinstance(value, date) else value)

    def decode(self, kind: str, number: float) -> Value | None:
        if not math.isfinite(number):
            return None
        if kind == "number":
            return plain_number(number)
        if kind == "date":
            return date.fromordinal(int(number))
        if kind == "yes/no":
            return number > 0
        index = int(number) - len(self._shared_texts)
        return self._texts[index] if index >= 0 else self._shared_texts[int(number)]


def plain_number(number: float) -> int | float:
    """The number without the noise of binary arithmetic, and as an int if it is whole."""
    if not number.is_integer():
        number = float(f"{number:.15g}")
    return int(number) if number.is_integer() and abs(number) < 2**53 else number
