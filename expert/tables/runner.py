"""Runs the rows of a table in blocks that fit the processor's cache."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from expert.compiler.program import Attribute, Context
from expert.engine.assessment import Assessment
from expert.engine.case import Instance
from expert.engine.faults import describe
from expert.engine.forward import Probe, State
from expert.engine.keys import Key, Path
from expert.engine.machine import Machine
from expert.engine.readout import advice_by_case
from expert.errors import AnswerError, ExpertError
from expert.operators.base import Array
from expert.operators.codec import Codec, plain_number
from expert.question import Question
from expert.tables.cells import Column, ColumnReader, Errors, RowReader, is_structured
from expert.tables.headings import Headings, match_headings
from expert.tables.outputs import best_values, goal_refs, objects

_BLOCK_CELLS = 150_000
_CHUNK_CELLS = 2_000_000


def run_table(
    machine: Machine, columns: Mapping[str, Any], goals: Sequence[Attribute] | None, with_next: bool
) -> dict[str, Any]:
    """numpy columns give numpy columns, and lists give lists."""
    if not isinstance(columns, Mapping):
        raise ExpertError(f"a table is a dict from headings to columns, not a {type(columns).__name__}")
    cells = {name: _column(name, column) for name, column in columns.items()}
    count = max(map(len, cells.values()), default=0)
    for name, column in cells.items():
        if len(column) != count:
            raise AnswerError(str(name), f"this column has {len(column)} cells, and another has {count}.")
    run = TableRun(
        machine, match_headings(machine.program, {name: str(name) for name in cells}), goals, with_next
    )
    added: dict[str, Any] = run.run(cells, count, {})
    if not any(isinstance(column, np.ndarray) for column in cells.values()):
        added = {
            name: plain_cells(column, name not in run.certainty_columns) for name, column in added.items()
        }
    return dict(zip(run.kept_names(columns, added), columns.values(), strict=True)) | added


def _column(name: str, column: Any) -> Column:
    if hasattr(column, "__array__"):
        column = np.asanyarray(column)
        if column.ndim:
            return column  # type: ignore[no-any-return]
    elif isinstance(column, Sequence) and not isinstance(column, str | bytes):
        return column
    raise AnswerError(str(name), "a column is a list or an array, with one cell for each row.")


def plain_cells(column: np.ndarray, whole_as_int: bool) -> list[Any]:
    """The column as a list, with None for what is missing."""
    if column.dtype == object:
        return list(column.tolist())
    convert = plain_number if whole_as_int else float
    return [convert(number) if number == number else None for number in column.tolist()]


class TableRun:
    def __init__(
        self, machine: Machine, headings: Headings, goals: Sequence[Attribute] | None, with_next: bool
    ) -> None:
        self.machine = machine
        self.plan = plan = machine.plan
        self.headings = headings
        self.goals = goals
        self.with_next = with_next
        self.certainty_columns: set[str] = set()
        self._probes = {goal: Probe(plan, goal_refs(plan, goal)) for goal in goals or plan.program.goals}
        self._block = max(64, _BLOCK_CELLS // (sum(plan.heights) + 1))
        kept_rows = len(plan.heads[0].blank) + sum(len(goal.values) + 2 for goal in self._probes)
        self._chunk = self._block * max(1, min(_CHUNK_CELLS // (kept_rows + 1), 32_768) // self._block)

    def kept_names(self, names: Iterable[str], added: Collection[str]) -> list[str]:
        """The headings of the table's own columns, moved out of the way of the conclusions."""
        kept, taken = [], {*names, *added}
        for name in names:
            if name in added or name in self.headings.refused:
                while name in taken:
                    name += "_input"
                taken.add(name)
            kept.append(name)
        return kept

    def run(self, columns: Mapping[str, Column], count: int, known_errors: Errors) -> dict[str, np.ndarray]:
        """The columns that these rows gain."""
        codec = Codec(self.plan.graph.codec)
        by_row, by_column = {}, []
        for name, key in self.headings.keys.items():
            if self.with_next or key.path or not key.attribute or is_structured(columns[name]):
                by_row[name] = columns[name]
            else:
                by_column.append((ColumnReader(self.machine, key.attribute, codec), columns[name]))
        row_reader = RowReader(self.machine, self.headings)
        needs_cases = by_row or self.with_next or len(self.plan.heights) > 1

        found = _Found(count, self._named_paths())
        blank = np.array(self.plan.heads[0].blank)[:, None]
        for start in range(0, count, self._chunk):
            rows = slice(start, min(start + self._chunk, count))
            size, errors = rows.stop - start, Errors()
            cases = (
                row_reader.read({name: cells[rows] for name, cells in by_row.items()}, size, errors)
                if needs_cases
                else []
            )
            head = (
                self.machine.encoder.head(self.plan.program.contexts[0], cases, codec)
                if cases
                else blank.repeat(size, 1)
            )
            for reader, cells in by_column:
                reader.write(cells[rows], head, errors)
            self._run_chunk(cases, head, codec, start, errors, found)
            for row, case in enumerate(cases if self.with_next else ()):
                found.next[start + row] = None if row in errors else self._next_key(case)
            found.errors |= {start + row: message for row, message in errors.items()}
        found.errors |= known_errors
        return self._columns(found)

    def _run_chunk(
        self, cases: list[Instance], head: Array, codec: Codec, offset: int, errors: Errors, found: "_Found"
    ) -> None:
        root = self.plan.program.contexts[0]
        reads: dict[Attribute, list[Array]] = defaultdict(list)
        places: dict[Context, list[tuple[Path, int]]] = {goal.context: [] for goal in self._probes}
        for start in range(0, head.shape[1], self._block):
            block = cases[start : start + self._block]
            for column, case in enumerate(block):
                case.column = column
            state = self.machine.run(block, head[:, start : start + self._block], codec)
            self._note_faults(state, start, errors)
            for column, texts in advice_by_case(self.machine, state).items():
                found.advice[offset + start + column] = texts
            for goal, probe in self._probes.items():
                reads[goal].append(probe.read(state))
            for context in places.keys() - {root}:
                places[context] += [
                    (each.path, offset + start + each.up(root).column)
                    for each in state.instances[context.index]
                ]

        groups: dict[Context, dict[Path, Any]] = {
            root: {(): (slice(None), slice(offset, offset + head.shape[1]))}
        }
        for context in places.keys() - {root}:
            groups[context] = defaultdict(lambda: ([], []))
            for column, (path, row) in enumerate(places[context]):
                groups[context][path][0].append(column)
                groups[context][path][1].append(row)
        for goal, blocks in reads.items():
            values, certainties = best_values(self.plan, goal, np.concatenate(blocks, 1), codec)
            for path, (sources, rows) in groups[goal.context].items():
                best, best_certainty = found.goal(goal, path)
                best[rows], best_certainty[rows] = values[sources], certainties[sources]

    def _note_faults(self, state: State, offset: int, errors: Errors) -> None:
        for fault, instance, _ in self.machine.faults.positives(state):
            row = offset + instance.up(self.plan.program.contexts[0]).column
            if row not in errors:
                errors[row] = str(describe(state, fault, instance))

    def _next_key(self, case: Instance) -> str | None:
        case.column = 0
        assessment = Assessment(self.machine, case)
        wanted = assessment.wanted(self.goals)
        return Question.about(assessment.state, wanted).key if wanted else None

    def _named_paths(self) -> dict[Attribute, list[Path]]:
        """For each goal, the instances that the headings provide for, whether or not any row has them."""
        lengths = self.headings.lists()
        paths: dict[Context, list[Path]] = {}
        for context in self.plan.program.contexts:
            paths[context] = (
                [
                    (*above, (context, number + 1))
                    for above in paths[context.parent]
                    for number in range(lengths.get((above, context), 0))
                ]
                if context.parent
                else [()]
            )
        return {goal: paths[goal.context] for goal in self._probes}

    def _columns(self, found: "_Found") -> dict[str, np.ndarray]:
        failed = np.array(list(found.errors), np.intp)
        columns: dict[str, np.ndarray] = {}
        for goal, by_path in found.goals.items():
            for path in sorted(by_path, key=lambda path: [number for _, number in path]):
                best, certainty = by_path[path]
                best[failed], certainty[failed] = None, np.nan
                name = _free_name(str(Key(path, goal)), columns)
                columns[name], columns[f"{name}_cf"] = best, certainty
                self.certainty_columns.add(f"{name}_cf")
        advice = objects([[] for _ in range(found.count)])
        for row in found.advice.keys() - found.errors.keys():
            advice[row] = found.advice[row]
        errors = np.full(found.count, None, object)
        errors[failed] = list(found.errors.values())
        return (
            columns | {"advice": advice, "error": errors} | ({"next": found.next} if self.with_next else {})
        )


def _free_name(name: str, columns: Collection[str]) -> str:
    """A goal may be called `error`, or `x_cf` beside a goal `x`."""
    while name in ("advice", "error", "next") or name in columns or f"{name}_cf" in columns:
        name += "_goal"
    return name


class _Found:
    """The results so far, for all the rows."""

    def __init__(self, count: int, paths: dict[Attribute, list[Path]]) -> None:
        self.count = count
        self.goals: dict[Attribute, dict[Path, tuple[np.ndarray, Array]]] = {goal: {} for goal in paths}
        self.advice: dict[int, list[str]] = {}
        self.errors = Errors()
        self.next = np.full(count, None, object)
        for goal, each in paths.items():
            for path in each:
                self.goal(goal, path)

    def goal(self, goal: Attribute, path: Path) -> tuple[np.ndarray, Array]:
        if path not in self.goals[goal]:
            best = np.full(self.count, np.nan) if goal.type == "number" else np.empty(self.count, object)
            self.goals[goal][path] = best, np.full(self.count, np.nan)
        return self.goals[goal][path]
