"""Reads Hugin's NET language, for discrete chance nodes."""

import math

import numpy as np

from expert.beliefs.bayes_net.formats.builder import NetworkBuilder, Token
from expert.beliefs.bayes_net.formats.scanner import Numbers, Scanner
from expert.beliefs.bayes_net.network import Node
from expert.beliefs.distributions import Array
from expert.beliefs.options import ROUNDING
from expert.beliefs.specification import SheetFile

_GAP = r"[\s,|]+|%[^\n]*"
_WORD = r'[^\s,|{}()\[\];"%=]++'
_FILLER = r"[()]|%[^\n]*"
_UNSUPPORTED = ("continuous", "decision", "utility", "function", "class", "instance", "temporal")


def read(file: SheetFile) -> list[Node]:
    scanner = Scanner(file, _GAP, _WORD, _FILLER)
    builder, definitions = NetworkBuilder(scanner.error), []
    while scanner.token:
        scanner.accept("discrete")
        if scanner.accept("net"):
            _body(scanner)
        elif scanner.accept("node"):
            builder.declare(scanner.word(), _body(scanner)[0])
        elif scanner.accept("potential"):
            scanner.expect("(")
            definitions.append((scanner.word(), scanner.words(")"), _body(scanner)[1]))
        elif scanner.token in _UNSUPPORTED:
            raise scanner.error(scanner.place, f"only discrete chance nodes are read, not {scanner.token}")
        else:
            raise scanner.unexpected("net, node or potential")
    for child, parents, data in definitions:
        builder.define(child, parents, _rows(scanner, builder, child, parents, data))
    return builder.nodes()


def _body(scanner: Scanner) -> tuple[list[str], Numbers | None]:
    """Reads the attributes between braces, and returns the states and the data among them."""
    states: list[str] = []
    data = None
    scanner.expect("{")
    while not scanner.accept("}"):
        attribute, place = scanner.word("an attribute or }")
        scanner.expect("=")
        if (attribute == "data" and data) or (attribute == "states" and states):
            raise scanner.error(place, f"{attribute} is given twice", "Remove one.")
        if attribute == "data":
            data = scanner.numbers()
        elif attribute == "states":
            scanner.expect("(")
            states = scanner.names(")")
            scanner.expect(";")
        else:
            while not scanner.accept(";"):
                if scanner.token in ("", "{", "}"):
                    raise scanner.unexpected(";")
                scanner.advance()
    return states, data


def _rows(
    scanner: Scanner, builder: NetworkBuilder, child: Token, parents: list[Token], data: Numbers | None
) -> Array:
    shape = builder.shape(child, parents)
    if data is None:
        raise scanner.error(child.place, f"{child.text} has no data", "Save the network with its tables.")
    builder.require_count(math.prod(shape), data.values, data.place)
    rows = np.reshape(data.values, (-1, shape[-1]))
    # Hugin's rows are weights. Counts and percentages are plainly meant as such; a sum of 0.9 is a slip.
    with np.errstate(all="ignore"):
        sums = rows.sum(1, keepdims=True)
        are_weights = (rows % 1 == 0).all(1, keepdims=True) | (abs(sums / 100 - 1) <= ROUNDING)
        rows = np.where(are_weights & (sums > 0), rows / sums, rows)
    return builder.distributions(rows, lambda row: scanner.place_of(data.place, row * shape[-1]))
