"""Finds a number with a thousands separator in `min` or `max`, where it would be read as two arguments."""

import re
from itertools import pairwise

from expert.language.syntax import Call, Expression, Operation, Token

_IS_GROUP = re.compile(r"[0-9]{3}(?:\.[0-9]+)?").fullmatch


class SplitNumber(Exception):
    """A comma that may separate thousands. It is a syntax error, so that the formatter cannot hide it."""

    def __init__(self, first: Token, second: Token) -> None:
        self.at = first.at
        self.message = f"{first.text},{second.text} could be one number or two"
        self.hint = (
            f"Write one number with no separators, as {first.text}{second.text}, "
            "or put a space after the comma between two."
        )


def refuse_split_numbers(call: Call) -> None:
    """Raises `SplitNumber` for `min(x, 1,000)`. A call with only two arguments is not ambiguous."""
    if len(call.arguments) < 3 or call.name.text.lower() not in ("min", "max"):
        return
    for left, right in pairwise(call.arguments):
        first, second = _numeral_at(left, -1), _numeral_at(right, 0)
        if first and second and second.at == first.at + len(first.text) + 1 and _IS_GROUP(second.text):
            raise SplitNumber(first, second)


def _numeral_at(node: Expression, end: int) -> Token | None:
    """Returns the expression's first (0) or last (-1) token, if that is a numeral."""
    while isinstance(node, Operation):
        node = node.operands[end]
    return node if isinstance(node, Token) and node.type == "NUMERAL" else None
