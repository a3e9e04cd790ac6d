"""Renders a verdict as lines for a terminal, and as JSON."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Any

from expert.authoring.proving.formulas import Model
from expert.authoring.proving.verdicts import TruthTable, Verdict
from expert.render.terminal import Line
from expert.util.text import padded, width

_WIDEST_TABLE = 60  # With the mark after a row, it fits 80 columns.
_MEANINGS = {
    "valid": "the conclusion is true whenever every premise is.",
    "invalid": "the conclusion can be false while every premise is true.",
    "satisfiable": "all of it can be true at once.",
    "unsatisfiable": "it cannot all be true at once.",
    "equivalent": "the two always have the same value.",
    "not equivalent": "one can be true while the other is false.",
}


def lines(verdict: Verdict) -> Iterator[Line]:
    style = "good" if verdict.holds else "warning" if verdict.reason else "bad"
    yield [(style, verdict.name), ("", f": {verdict.reason or _MEANINGS[verdict.name]}")]
    example = "example" if verdict.holds else "counterexample"
    if model := verdict.model:
        yield []
        yield from _model_lines(model, example)
    if verdict.table:
        yield []
        yield from _truth_table_lines(verdict.table, example)
    elif verdict.values:
        yield []
        for text, value in verdict.values:
            yield [("strong", f"  {_truth(value):7}"), ("", text)]


def _truth(value: bool) -> str:
    return "true" if value else "false"


def _joined(things: Iterable[int]) -> str:
    return ", ".join(map(str, things))


def _model_lines(model: Model, example: str) -> Iterator[Line]:
    letters = [f"{name} {_truth(value)}" for name, value in model.letters.items()]
    if not model.size:
        yield [("strong", f"{example.capitalize()}: "), ("", ", ".join(letters) or "any case")]
        return
    count = f"{model.size} thing{'s' * (model.size > 1)}"
    yield [("strong", f"A smallest {example} has {count}: "), ("", _joined(range(1, model.size + 1)))]
    entries = letters + [f"{name} = {thing}" for name, thing in model.constants.items()]
    for name, mapping in model.functions.items():
        entries.append(", ".join(f"{name}({_joined(row)}) = {thing}" for row, thing in mapping.items()))
    for name, rows in model.predicates.items():
        shown = [f"({_joined(row)})" if row[1:] else str(row[0]) for row in sorted(rows)]
        is_full = any(len(rows) == model.size ** len(row) for row in rows)
        extent = "everything" if is_full else f"only {', '.join(shown)}" if rows else "nothing"
        entries.append(f"{name} is true of {extent}")
    for entry in entries:
        yield [("", f"  {entry}")]


def _truth_table_lines(table: TruthTable, example: str) -> Iterator[Line]:
    headings = table.letters + table.formulas
    if sum(width(each) + 3 for each in headings) > _WIDEST_TABLE:
        numbers = [f"({number})" for number in range(1, len(table.formulas) + 1)]
        headings = table.letters + numbers
        for number, formula in zip(numbers, table.formulas, strict=True):
            yield [("strong", f"  {number} "), ("", formula)]
        yield []

    def laid_out(cells: list[str]) -> str:
        cells = [padded(cell, width(top)) for cell, top in zip(cells, headings, strict=True)]
        count = len(table.letters)
        return "  " + " │ ".join(filter(None, [" ".join(cells[:count]), *cells[count:]]))

    yield [("strong", laid_out(headings))]
    for index, row in enumerate(table.rows):
        mark = f"  ← {example}" if index in table.examples else ""
        yield [("", laid_out(["T" if value else "F" for value in row])), ("accent", mark)]


def as_json(verdict: Verdict) -> dict[str, Any]:
    return {
        "verdict": verdict.name,
        "model": verdict.model and _model_json(verdict.model),
        "values": [{"formula": text, "value": value} for text, value in verdict.values],
        "table": asdict(verdict.table) if verdict.table else None,
        "reason": verdict.reason or None,
    }


def _model_json(model: Model) -> dict[str, Any]:
    return vars(model) | {
        "predicates": {name: sorted(rows) for name, rows in model.predicates.items()},
        "functions": {
            name: [[*row, thing] for row, thing in mapping.items()]
            for name, mapping in model.functions.items()
        },
    }
