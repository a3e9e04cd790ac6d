"""Runs the rows of a table in blocks that fit the processor's cache."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any

from expert.caching import cached_property
from expert.compiler.program import Attribute, Goal
from expert.engine.assessment import Assessment
from expert.engine.columns import Column
from expert.engine.machine import Machine
from expert.engine.state import State
from expert.garbage import without_collection
from expert.operators.codec import Codec
from expert.question import Question
from expert.spreadsheet import Notation
from expert.tables.alike import Kinds, equal_rows
from expert.tables.cases import Cases, RowReader
from expert.tables.cells import CellReader, Errors
from expert.tables.collector import Collector, Wanted
from expert.tables.grid import Grid, GridReader
from expert.tables.headings import Headings
from expert.tables.nested import joined, spans, sparse_texts, take
from expert.tables.outputs import with_own_numbers
from expert.tables.reasons import Narrator, reasons_for
from expert.tables.results import Results
from expert.tables.sifting import Sifter
from expert.tables.sources import checked_column, plain_column

# A block is evaluated at once. Results are made a chunk of blocks at a time, and cells are read a slab of
# chunks at a time, to spread what each column costs.
_BLOCK_CELLS = 300_000  # With fewer, threads spend their time waiting for Python's lock.
_CHUNK_CELLS = 2_000_000
_SLAB_ROWS = 131_072
_FEWEST_SIFTED = 1000

Columns = dict[str, Column]
Watcher = Callable[[State], None]


class TableRun:
    """Runs any number of batches that have the same headings. Threads can share it."""

    def __init__(
        self,
        machine: Machine,
        headings: Headings,
        goals: Sequence[Goal] | None,
        with_next: bool = False,
        explain: bool = False,
        notation: Notation | None = None,
    ) -> None:
        self.machine = machine
        self.headings = headings
        self.goals = goals
        self.with_next = with_next
        self.explain = explain
        plan = machine.plan
        pursued = goals or plan.program.goals
        self._wanted = Wanted(machine, pursued, headings)
        self._cells = CellReader(notation or Notation())
        self._grids = GridReader(machine, headings, self._cells)
        self._block = max(64, _BLOCK_CELLS // (sum(plan.heights) + 1))
        kept_rows = len(plan.heads[0].blank) + sum(len(getattr(goal, "values", ())) + 2 for goal in pursued)
        self._chunk = self._block * max(1, min(_CHUNK_CELLS // (kept_rows + 1), 32_768) // self._block)
        self._is_narrated = explain and Narrator.suits(machine)

    @cached_property
    def _rows(self) -> RowReader:
        return RowReader(self.machine, self.headings, self._cells)

    def kept_names(self, names: Iterable[str], added: Collection[str]) -> list[str]:
        """The headings of the table's own columns, moved out of the way of the conclusions."""
        names = list(names)
        kept, taken = [], {*names, *added}
        for name in names:
            if name in added or name in self.headings.refused:
                while name in taken:
                    name += "_input"
                taken.add(name)
            kept.append(name)
        return kept

    @cached_property
    def schema(self) -> Any:
        """The Arrow schema of the columns that every batch gains."""
        return self.arrow({name: [] for name in self.headings.keys}, 0).schema

    def arrow(self, columns: Any, count: int, errors: Errors | None = None) -> Any:
        """The columns that these rows gain, as an Arrow batch. `errors` are for rows known to be bad."""
        return self.run(columns, count, errors=errors).as_arrow()

    def run(
        self, columns: Any, count: int, watch: Watcher | None = None, errors: Errors | None = None
    ) -> Results:
        """`columns[name]` is any kind of column. `watch` sees each block of rows in turn."""
        given = {name: checked_column(name, columns[name]) for name in self.headings.keys}
        parts = []
        for rows in spans(count, _SLAB_ROWS // self._chunk * self._chunk or self._chunk) or [slice(0, 0)]:
            slab = {}
            for name, key in self.headings.keys.items():
                slab[name] = plain_column(given[name][rows], key.attribute, self._cells.notation)
            parts += self._slab(slab, rows.stop - rows.start, watch)
        return Results(_joined(parts), errors or {})

    def _slab(self, columns: Columns, count: int, watch: Watcher | None) -> list[Columns]:
        kinds = None if watch else self._kinds(columns, count)
        if kinds:
            columns, count = kinds.columns, len(kinds.rows)
        parts = list(self._chunks(columns, count, watch))
        if self.with_next or (self.explain and not self._is_narrated):
            found = _joined(parts)
            parts = [found | self._one_by_one(columns, count, Results(found, {}).errors)]
        return [self._spread(_joined(parts), kinds)] if kinds else parts

    def _spread(self, found: Columns, kinds: Kinds) -> Columns:
        """The results for all the rows, from those for one of each kind."""
        spread = {name: take(cells, kinds.places) for name, cells in found.items()}
        # Where there are such numbers, each goal has a column for its value and one for its certainty.
        for goal, name in zip(self._wanted.spans, list(spread)[::2], strict=False):
            if goal in kinds.numbers:
                spread[name] = with_own_numbers(spread[name], kinds.numbers[goal])
        return spread

    def _kinds(self, columns: Columns, count: int) -> Kinds | None:
        """It only pays to look for rows that are alike if a row is slow, or if there are few kinds."""
        machine = self.machine
        if machine.catalogue or self.with_next or self.explain:
            return equal_rows(columns, count)
        goals = self.goals or machine.program.goals
        if (
            count >= _FEWEST_SIFTED
            and len(machine.program.contexts) == 1
            and columns
            and all(isinstance(goal, Attribute) and not goal.accepts_answers for goal in goals)
            and (sieve := machine.sieve)
            and (table := self._grids.read(columns, Codec(machine.plan.graph.codec)))
        ):
            return Sifter(sieve, table, count, list(self._wanted.spans)).kinds(columns)
        return None

    def _chunks(self, columns: Columns, count: int, watch: Watcher | None) -> Iterator[Columns]:
        codec = Codec(self.machine.plan.graph.codec)
        table = self._grids.read(columns, codec)
        narrator = Narrator(self.machine, self.goals, table) if table and self._is_narrated else None
        for rows in spans(count, self._chunk) or [slice(0, 0)]:
            size = rows.stop - rows.start
            grid = Grid(table, rows) if table else Cases(self._rows, columns, rows, codec)
            collector, reasons = Collector(self._wanted, size, grid.errors), dict[int, str]()
            for block in grid.blocks(self._block):
                state = grid.evaluate(block, self.goals)
                collector.take(state, block)
                if narrator:
                    with without_collection():
                        reasons |= narrator.tell(state, block, rows.start, collector.errors)
                if watch:
                    watch(state)
            yield collector.columns(codec) | (
                {"explanation": sparse_texts(reasons, size)} if narrator else {}
            )

    def _one_by_one(self, columns: Columns, count: int, errors: Errors) -> Columns:
        keys, reasons = {}, {}
        with_reasons = self.explain and not self._is_narrated
        for rows in spans(count, self._block):
            for row, case in enumerate(self._rows.read_rows(columns, rows, {}), rows.start):
                if row in errors:
                    continue
                assessment = Assessment(self.machine, case, self.goals)
                if self.with_next and (wanted := assessment.wanted(self.goals)):
                    keys[row] = Question.about(assessment.state, wanted).key
                if with_reasons:
                    reasons[row] = reasons_for(assessment, self.goals)
        found: Columns = {"next": sparse_texts(keys, count)} if self.with_next else {}
        return found | ({"explanation": sparse_texts(reasons, count)} if with_reasons else {})


def _joined(parts: list[Columns]) -> Columns:
    return {name: joined([part[name] for part in parts]) for name in parts[0]}
