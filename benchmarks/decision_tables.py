"""First-hit decision tables, beside GoRules' zen-engine."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice, product
from random import Random
from time import perf_counter
from typing import Any

import numpy as np
import pyarrow as pa
import zen

import expert
from benchmarks.timing import race, shown, times
from expert.engine.forward.executor import preload_tape_kernel

Rows = Iterator[list[str]]
Case = dict[str, Any]

_WARM_UP, _CASES = 2000, 500
_HEADINGS = ["Table", "expert", "zen-engine", "Its fastest call", "zen-engine through create_decision"]


@dataclass(frozen=True)
class Cell:
    ours: str = "-"
    theirs: str = ""
    draw: Callable[[Random], Any] | None = None
    """Gives an answer that the cell matches."""


@dataclass(frozen=True)
class Number:
    name: str
    high: int
    step: int
    type = "number"

    def draw(self, random: Random) -> int:
        return random.randint(0, self.high)

    def between(self, low: int, high: int) -> Cell:
        return Cell(f"{low}..{high}", f"[{low}..{high}]", lambda random: random.randint(low, high))

    def cell(self, random: Random) -> Cell:
        edge, form = random.randrange(self.step, self.high // 2, self.step), random.random()
        if form < 0.2:
            return Cell(f"< {edge}", f"< {edge}", lambda random: random.randrange(edge))
        if form < 0.4:
            low = self.high - edge
            return Cell(f">= {low}", f">= {low}", lambda random: random.randint(low, self.high))
        low = random.randrange(0, self.high - edge, self.step)
        return self.between(low, low + edge)


@dataclass(frozen=True)
class Category:
    name: str
    count: int
    is_text: bool = False

    @property
    def values(self) -> list[str]:
        return [f"{self.name}_{number}" for number in range(self.count)]

    @property
    def type(self) -> str:
        return "text" if self.is_text else f"one of {', '.join(self.values)}"

    def draw(self, random: Random) -> str:
        return random.choice(self.values)

    def among(self, values: list[str]) -> Cell:
        return Cell(
            ", ".join(values), ", ".join(map(json.dumps, values)), lambda random: random.choice(values)
        )

    def cell(self, random: Random) -> Cell:
        return self.among(random.sample(self.values, random.choice([1, 1, 1, 2, 3])))


@dataclass(frozen=True)
class Flag:
    name: str
    type = "yes/no"

    def draw(self, random: Random) -> bool:
        return random.random() < 0.5

    def cell(self, random: Random) -> Cell:
        truth = self.draw(random)
        return Cell("yes" if truth else "no", json.dumps(truth), lambda _: truth)


@dataclass(frozen=True)
class Formula:
    """An output that is worked out from an input, and so differs between cases that hit the same row."""

    name: str
    source: str
    with_sum: bool = False
    type = "number"

    def draw(self, random: Random) -> str:
        product = f"{self.source} * {random.randint(2, 9)}"
        return f"{product} + {random.randint(1, 999)}" if self.with_sum else product


Column = Number | Category | Flag


def _in_zen(output: Column | Formula, value: Any) -> str:
    return value if isinstance(output, Formula) else json.dumps(value)


class Table:
    """The last row matches anything."""

    beside = ""
    """Other statements in expert's file."""

    def __init__(self, inputs: list[Column], outputs: list[Column | Formula], rows: list[list[Cell]]) -> None:
        self.inputs, self.outputs, random = inputs, outputs, Random(len(rows))
        self.rows = [
            (cells, [output.draw(random) for output in outputs]) for cells in [*rows, [Cell()] * len(inputs)]
        ]

    def cases(self, count: int) -> list[Case]:
        """Each is made to match a random row, so that the hits are spread over the table."""
        random = Random(count)
        return [
            {
                each.name: (cell.draw or each.draw)(random)
                for each, cell in zip(self.inputs, cells, strict=True)
            }
            for cells, _ in random.choices(self.rows, k=count)
        ]

    def text(self) -> str:
        lines = [f"attribute {each.name}: {each.type}" for each in self.inputs + self.outputs]
        grid = [[each.name for each in self.inputs] + [f"then {each.name}" for each in self.outputs]]
        for cells, values in self.rows:
            words = [("no", "yes")[value] if isinstance(value, bool) else str(value) for value in values]
            grid.append([cell.ours for cell in cells] + words)
        return "\n".join(
            [*lines, self.beside, "table decide", *(f"    | {' | '.join(row)} |" for row in grid)]
        )

    def model(self) -> dict[str, Any]:
        """The same table in the JSON Decision Model."""
        names = [each.name for each in self.inputs + self.outputs]
        fields = [{"id": name, "name": name, "field": name} for name in names]
        entries = [
            [*(cell.theirs for cell in cells), *map(_in_zen, self.outputs, values)]
            for cells, values in self.rows
        ]
        content = {
            "hitPolicy": "first",
            "inputs": fields[: len(self.inputs)],
            "outputs": fields[len(self.inputs) :],
            "rules": [
                {"_id": str(number), **dict(zip(names, row, strict=True))}
                for number, row in enumerate(entries)
            ],
        }
        return {
            "nodes": [
                {"id": "in", "name": "in", "type": "inputNode"},
                {"id": "table", "name": "table", "type": "decisionTableNode", "content": content},
                {"id": "out", "name": "out", "type": "outputNode"},
            ],
            "edges": [
                {"id": "1", "sourceId": "in", "targetId": "table"},
                {"id": "2", "sourceId": "table", "targetId": "out"},
            ],
        }


def scattered(
    rows: int, inputs: list[Column], outputs: list[Column | Formula], blanks: float = 0.25
) -> Table:
    """Rows that overlap, with this share of their cells left as don't-cares."""
    random = Random(rows + len(inputs))

    def row() -> list[Cell]:
        blank = random.sample(inputs, int(len(inputs) * blanks + random.random()))
        return [Cell() if each in blank else each.cell(random) for each in inputs]

    return Table(inputs, outputs, [row() for _ in range(rows - 1)])


def tariff() -> Table:
    """A row for each zone, service and band of weights."""
    zone, service, weight = Category("zone", 3), Category("service", 3), Number("weight", 1099, 100)
    bands = [weight.between(low, low + 99) for low in range(0, 1100, 100)]
    choices = [[each.among([value]) for value in each.values] for each in (zone, service)]
    return Table(
        [zone, service, weight], [Number("price", 500, 1)], list(map(list, product(*choices, bands)))
    )


def lookup(rows: int) -> Table:
    """A row for each code, in no order."""
    code = Category("code", 1, is_text=True)
    cells = [[code.among([f"c{number}"])] for number in Random(rows).sample(range(10 * rows), rows - 1)]
    return Table([code], [Number("price", 5000, 1), Category("depot", 50, is_text=True)], cells)


def beside_a_list() -> Table:
    table = scattered(100, LOAN, OFFER)
    table.beside = "attribute extras: any of pool, garden, garage"
    return table


LOAN = [Number("age", 90, 5), Number("income", 200_000, 10_000), Category("region", 8)]
LOAN += [Category("product", 5), Flag("owner")]
OFFER = [Category("verdict", 4), Number("rate", 30, 1), Flag("review")]

SHAPES = {
    "100 rows: 2 numbers, 2 categories and a yes/no; 3 outputs": partial(scattered, 100, LOAN, OFFER),
    "100 rows, as the first with an unused `any of` attribute beside it": beside_a_list,
    "100 rows: a full grid of 2 categories and a number; 1 output": tariff,
    "100 rows: 4 numbers; 2 numbers out": partial(
        scattered, 100, [Number(name, 1000, 10) for name in "abcd"], [Number(name, 99, 1) for name in "xy"]
    ),
    "100 rows: 3 texts and a number; a text out": partial(
        scattered,
        100,
        [*(Category(name, 12, True) for name in ("country", "channel", "topic")), Number("size", 100, 10)],
        [Category("queue", 20, True)],
    ),
    "100 rows: 12 columns, half of the cells blank; 2 outputs": partial(
        scattered,
        100,
        [each for n in range(4) for each in (Flag(f"f{n}"), Category(f"c{n}", 6), Number(f"n{n}", 100, 5))],
        [Category("action", 10), Category("priority", 3)],
        0.5,
    ),
    "100 rows, as the first with a formula for its output": partial(
        scattered, 100, LOAN, [Formula("limit", "income")]
    ),
    "100 rows, as the first with a different sum in each row": partial(
        scattered, 100, LOAN, [Formula("limit", "income", with_sum=True)]
    ),
    "10 rows, as the first": partial(scattered, 10, LOAN, OFFER),
    "1,000 rows, as the first with no blanks": partial(scattered, 1000, LOAN, OFFER, 0),
    "10,000 rows: a code; a number and a text out": partial(lookup, 10_000),
}


def _zen_ways(table: Table) -> dict[str, Callable[[list[Case]], list[Case]]]:
    """The ways to put cases to zen-engine, each with the table loaded beforehand."""
    model = table.model()
    engine = zen.ZenEngine({"loader": {"type": "static", "content": {"table": model}}})
    made = engine.create_decision(zen.ZenDecisionContent(json.dumps(model)))
    return {
        "create_decision": lambda cases: [made.evaluate(case)["result"] for case in cases],
        "evaluate": lambda cases: [engine.evaluate("table", case)["result"] for case in cases],
        "evaluate_batch": lambda cases: [
            each["data"]["result"]
            for each in engine.evaluate_batch([{"key": "table", "context": case} for case in cases])
        ],
    }


def _one_by_one(kb: expert.KnowledgeBase, cases: list[Case]) -> list[Case]:
    return [{goal: found[0].value for goal, found in kb.run(case).conclusions.items()} for case in cases]


def _against(
    ours: Callable[[], object], count: int, found: list[Case], cases: list[Case], ways: dict
) -> list[str]:
    """The times for a case, in the order of the headings. `found` is what expert makes of the cases."""
    for way, run in ways.items():
        if run(cases) != found:
            raise SystemExit(f"zen-engine's {way} and expert disagree")
    seconds = race({"expert": ours} | {way: partial(run, cases) for way, run in ways.items()}, rounds=5)
    own = seconds.pop("expert") / count
    best = min(seconds, key=seconds.__getitem__)
    fastest, usual = (seconds[way] / len(cases) for way in (best, "create_decision"))
    return [
        shown(own),
        f"{shown(fastest)} ({times(fastest / own)})",
        best,
        f"{shown(usual)} ({times(usual / own)})",
    ]


def decision_case() -> Rows:
    """One case through a decision table, from a dict of answers to a dict of outputs"""
    yield _HEADINGS
    preload_tape_kernel()  # As some thousands of cases would.
    for name, make in SHAPES.items():
        table = make()
        drawn, ways = iter(table.cases(_WARM_UP + 10 * _CASES)), _zen_ways(table)
        del ways["evaluate_batch"]
        kb = expert.loads(table.text())
        _one_by_one(kb, list(islice(drawn, _WARM_UP)))  # The first cases run without the index.
        cases = list(islice(drawn, _CASES))

        def new_cases(kb=kb, drawn=drawn) -> list[Case]:
            return _one_by_one(kb, list(islice(drawn, _CASES)))

        yield [name, *_against(new_cases, _CASES, _one_by_one(kb, cases), cases, ways)]


def decision_table() -> Rows:
    """100,000 cases through a decision table with `kb.run_table`, for each case"""
    yield [*_HEADINGS, "expert, in a knowledge base's first run"]
    for name, make in SHAPES.items():
        table = make()
        drawn = table.cases(count := 100_000)
        cases = drawn[:1000]
        columns = {
            each.name: np.array(
                [case[each.name] for case in drawn], object if type(each) is Category else None
            )
            for each in table.inputs
        }
        kb, ways = expert.loads(table.text()), _zen_ways(table)
        for form, given in {"Arrow": pa.table(columns), "numpy": columns}.items():
            result = kb.run_table(given)
            outputs = {each.name: np.array(result[each.name][: len(cases)]) for each in table.outputs}
            found = [{goal: cells[row] for goal, cells in outputs.items()} for row in range(len(cases))]
            cells = _against(partial(kb.run_table, given), count, found, cases, ways)
            fresh = [expert.loads(table.text()) for _ in range(3)]
            first = race({"first": lambda new=fresh, rows=given: new.pop().run_table(rows)}, rounds=3)[
                "first"
            ]
            yield [f"{name}; {form}", *cells, shown(first / count)]


def decision_growth() -> Rows:
    """A lookup table with a row for each code, as it grows"""
    yield ["Rows", "Loading", "The first 1,000 cases, with indexing", "One case", "Each of 20,000 from Arrow"]
    preload_tape_kernel()
    for rows in (100, 1000, 10_000, 100_000):
        table = lookup(rows)
        text, cases = table.text(), table.cases(20_000)
        prices = {cells[0].ours: values[0] for cells, values in table.rows}
        expected, frame = (
            [prices.get(each["code"], prices["-"]) for each in cases],
            pa.Table.from_pylist(cases),
        )
        start = perf_counter()
        kb = expert.loads(text)
        loaded = perf_counter()
        found = [each["price"] for each in _one_by_one(kb, cases[:1000])]
        indexed = perf_counter()
        if found != expected[:1000] or kb.run_table(frame)["price"].to_pylist() != expected:
            raise SystemExit(f"the table of {rows} rows gives a wrong price")
        seconds = race(
            {"one": partial(_one_by_one, kb, cases), "all": partial(kb.run_table, frame)}, rounds=3
        )
        warm = [each / len(cases) for each in seconds.values()]
        yield [f"{rows:,}", *map(shown, [loaded - start, indexed - loaded, *warm])]


JOBS = {job.__name__: job for job in (decision_case, decision_table, decision_growth)}
