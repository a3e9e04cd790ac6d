"""Reads the options of a `markov` model."""

import math
from collections.abc import Mapping
from pathlib import Path

from expert.beliefs.markov.belief import OBSERVATIONS, Markov
from expert.beliefs.markov.ngrams import NgramModel
from expert.beliefs.markov.units import (
    END,
    GAP,
    HIGHEST_ORDER,
    LETTERS,
    MARKS,
    OTHER,
    SPACE,
    START,
    SYMBOLS,
    UNITS,
    USUAL_ORDER,
    WORDS,
    Ngram,
    count_texts,
    units_in,
)
from expert.beliefs.options import known_options
from expert.beliefs.specification import Grid, Literal, ModelError, SheetFile, Specification
from expert.util.files import Decoder
from expert.util.text import fold, listing

_COLUMNS = "It has a column for each earlier unit, one for the next, and one for the count."
_LARGEST = 1e100


def build(specification: Specification) -> Markov:
    options = known_options(specification, ("units", "order", "smoothing", "counts", "texts"))
    written = options.get("units", WORDS)
    if (units := fold(str(written))) not in UNITS:
        raise ModelError(f"units is {listing(UNITS)}", "Write, say: units = letters", "units")
    smoothing = options.get("smoothing", 1.0)
    if not isinstance(smoothing, float) or not 0 <= smoothing <= _LARGEST:
        raise ModelError("smoothing is a number from 0 up", "Write, say: smoothing = 1", "smoothing")
    if ("counts" in options) + ("texts" in options) + (specification.file is not None) != 1:
        raise ModelError(
            "a markov model needs exactly one of counts, texts and a file",
            'Write, say: texts = ["the cat sat", "the dog sat"]',
        )
    declared = specification.declared(OBSERVATIONS) if units == SYMBOLS else None
    symbols = declared.states if declared else ()
    counts: Mapping[Ngram, float]
    if "counts" in options:
        counts = _written(options, units, symbols)
    elif units == SYMBOLS:
        raise ModelError("a chain of symbols needs counts", "For texts, use letters or words.", "units")
    else:
        texts = _lines(specification.file) if specification.file else _texts(options["texts"])
        counts = count_texts(texts, units, _order(options, USUAL_ORDER[units]))
    if not any(counts.values()):
        raise ModelError(f"this model has no {units} to count", "Give it some.")
    seen = sorted({unit for ngram in counts for unit in ngram}.difference(MARKS))
    states = list(dict.fromkeys([*symbols, *seen])) if units == SYMBOLS else [*seen, END, OTHER]
    counts = {ngram: count for ngram, count in counts.items() if count}
    return Markov(NgramModel(counts, states, len(next(iter(counts))) - 1, smoothing), units)


def _order(options: Mapping[str, Literal], usual: int) -> int:
    order = options.get("order", float(usual))
    if not isinstance(order, float) or order not in range(HIGHEST_ORDER + 1):
        place = "order" if "order" in options else "counts"
        raise ModelError(f"the order is a whole number from 0 to {HIGHEST_ORDER}", "Correct it.", place)
    return int(order)


def _lines(file: SheetFile) -> list[str]:
    remedy = f"Save it as UTF-8, or give its encoding, as in {file.notation.option('encoding', 'cp1252')}."
    text = Decoder(Path(file.name), file.notation.encoding, remedy).decode(file.content)
    if "\0" in text:
        raise ModelError(f"{file.name} is not UTF-8 text", "Save it as UTF-8.")
    return text.splitlines()


def _texts(value: Literal) -> list[str]:
    items = value if type(value) is list else [value]
    for place, item in enumerate(items):
        if not isinstance(item, str):
            raise ModelError("texts is a list of texts", "Put each in quotes.", "texts", place)
    return list(map(str, items))


def _written(options: Mapping[str, Literal], units: str, symbols: tuple[str, ...]) -> dict[Ngram, float]:
    grid = options["counts"]
    if not isinstance(grid, Grid) or len(grid.headings) < 2:
        raise ModelError("counts is a table between bars", _COLUMNS, "counts")
    if (order := _order(options, len(grid.headings) - 2)) != len(grid.headings) - 2:
        raise ModelError(f"for order {order}, counts needs {order + 2} columns", _COLUMNS, "order")
    if not math.isnan(_count(grid.headings[-1])):
        raise ModelError(
            "the first row of counts is for headings", "Add, say: | before | next | count |", "counts"
        )
    for mark in set(MARKS).intersection(map(fold, symbols)):
        raise ModelError(f"a symbol cannot be called {mark}", "Rename it.", "counts")
    spellings = {fold(each): each for each in (*symbols, *MARKS)}
    if units == LETTERS:
        spellings[SPACE] = SPACE
    counts: dict[Ngram, float] = {}
    for row, (*cells, count) in enumerate(grid.rows):
        for cell in cells:
            if (key := fold(cell)) not in spellings:
                as_symbol = [cell] if cell and not symbols else []
                found = as_symbol if units == SYMBOLS else units_in(cell, units)
                if len(found) != 1:
                    hint = f"Use {listing(symbols)}." if symbols else "Put one in each cell."
                    raise ModelError(f'"{cell}" is not one of this model\'s {units}', hint, "counts", row)
                spellings[key] = found[0]
        ngram = tuple(spellings[fold(cell)] for cell in cells)
        if ngram[-1] in (START, GAP) or END in ngram[: None if units == SYMBOLS else -1] or OTHER in ngram:
            hint = f"{START} and {GAP} come before a unit, {END} ends a text, and {OTHER} has no count."
            raise ModelError("this row has a mark out of place", hint, "counts", row)
        if not 0 <= (number := _count(count)) <= _LARGEST:
            raise ModelError(f'"{count}" is not a count', "Write a number from 0 up.", "counts", row)
        counts[ngram] = counts.get(ngram, 0) + number
    return counts


def _count(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return math.nan
