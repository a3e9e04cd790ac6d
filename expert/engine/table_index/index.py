"""Sorts cases into equivalence classes that the rules cannot tell apart, so that one can stand for the rest.

Each answer has a bit mask, and a case's mask is the `and` of those of its answers. From its lowest bit:

- a bit for each row of each decision table, if the answer lets that row hold;
- the same again, if it does not make the row fail;
- a tag for each input, which tells apart the answers that are more than a plain yes or no to each check.

A case's class is its tags, and the rows that do not fail up to the first in each table that holds. The index
concludes nothing, and even its masks come from running the plan. Where that would cost too much there are no
rows, and every interval has a tag.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate, count
from typing import Any

import numpy as np

from expert.compiler.lowering.indexability import IndexedRows, IndexSpec, index_spec_for
from expert.compiler.lowering.plan import Plan
from expert.compiler.program.declarations import Attribute
from expert.engine.cases.answers import Answer
from expert.engine.cases.instances import Instance
from expert.engine.forward.state import NodeReader, State
from expert.engine.table_index.intervals import MOST_UNCERTAIN, Intervals
from expert.engine.table_index.residual import Residual
from expert.operators.base import Array, Indices, Ref
from expert.values import NUMBER

Run = Callable[[list[Instance]], State]
"""Evaluates cases with the plan."""

MOST_CLASSES = 20_000
_MOST_PROBED_CELLS = 30_000_000
_BLOCK = 128
_NUMBERS = frozenset([int, float])
_WORD = 64


def build_table_index(plan: Plan, run: Run) -> TableIndex | None:
    """Returns the index, or None unless the decision tables only test the inputs against constants."""
    spec = index_spec_for(plan)
    return TableIndex(plan, run, spec) if spec and any(any(each.rows) for each in spec.row_groups) else None


def _disagreeing(decision_table: IndexedRows, start: int) -> tuple[int, dict[int, int]]:
    """Returns a table's bits and, by the length of each row's bit, those of rows that conclude otherwise."""
    own = (2 ** (len(decision_table.rows) + 1) - 1) << start
    others: dict[int, int] = defaultdict(lambda: own)
    for bit, outcome in enumerate(decision_table.output_ids, start):
        others[outcome] ^= 1 << bit
    return own, {bit + 1: others[outcome] for bit, outcome in enumerate(decision_table.output_ids, start)}


class TableIndex:
    """Finds a case's class from its answers. Each table gets a last row, "none", which always holds."""

    def __init__(self, plan: Plan, run: Run, spec: IndexSpec) -> None:
        self._plan, self._run = plan, run
        decision_tables, self.varying = spec
        self.residuals: dict[object, list[Residual | None]] = {}
        """The residuals that batches have needed so far, by class and goals."""
        constants: dict[Attribute, list[float]] = {each: [] for each in plan.program.inputs}
        for check in (check for rows, _ in decision_tables for row in rows for check in row):
            constants[check.attribute] += check.constants
        self.intervals = {each: Intervals(plan, each, own) for each, own in constants.items()}
        samples = [1 + len([*filter(None, each.samples)]) for each in self.intervals.values()]
        cells = sum(samples) * plan.heights[0]
        if (
            cells > _MOST_PROBED_CELLS
            or math.prod(len(rows) + 1 for rows, _ in decision_tables) > MOST_CLASSES
        ):
            decision_tables = []
        self.has_few_classes = bool(decision_tables) or math.prod(samples) <= MOST_CLASSES

        self._sizes = [len(rows) + 1 for rows, _ in decision_tables]
        starts, self._row_count = [0, *accumulate(self._sizes)][:-1], sum(self._sizes)
        self._first_bits = sum(1 << start for start in starts)
        self._disagreeing = [*map(_disagreeing, decision_tables, starts)]
        self._rows_with: dict[Attribute, dict[Ref, int]] = {each: defaultdict(int) for each in self.intervals}
        for start, (rows, _) in zip(starts, decision_tables, strict=True):
            for bit, row in enumerate(rows, start):
                for check in row:
                    self._rows_with[check.attribute][check.ref] |= 1 << bit
        self._tag_size = (max(samples) + 2 * MOST_UNCERTAIN).bit_length()  # With room for threads that race.
        self._everything = 2 ** (2 * self._row_count + self._tag_size * len(self.intervals)) - 1
        self._tag_bits = self._everything >> 2 * self._row_count << self._row_count
        for place, intervals in enumerate(self.intervals.values()):
            intervals.take_masks(partial(self._masks, intervals.attribute, place, count(1)))

        self._names = frozenset(each.name for each in self.intervals)
        self._numbers = [
            (each.name, intervals.edges, intervals.masks, intervals, each.missing_markers)
            for each, intervals in self.intervals.items()
            if each.type is NUMBER
        ]
        self._others = [
            (each.name, intervals) for each, intervals in self.intervals.items() if each.type is not NUMBER
        ]
        self._words = [
            [self._words_at(bit) for bit in range(start, start + size, _WORD)]
            for start, size in zip(starts, self._sizes, strict=True)
        ]

    def _masks(
        self, attribute: Attribute, place: int, tags: Iterator[int], answers: Sequence[Answer]
    ) -> list[int]:
        cutoff, rows_with = self._plan.program.cutoff, [*self._rows_with[attribute].values()]
        masks = []
        for answer, verdicts in zip(answers, self._verdicts(attribute, answers), strict=True):
            failed = undecided = 0
            for check in np.flatnonzero(verdicts < -cutoff).tolist():
                failed |= rows_with[check]
            for check in np.flatnonzero(np.abs(verdicts) <= cutoff).tolist():
                undecided |= rows_with[check]
            certainties = [*answer.values()] if isinstance(answer, dict) else [answer]
            is_plain = certainties == [1] or answer == -1
            tag = 0 if is_plain and self._sizes and (np.abs(verdicts) == 1).all() else next(tags)
            cleared = (tag << place * self._tag_size << self._row_count | failed) << self._row_count
            masks.append(self._everything & ~(cleared | failed | undecided))
        return masks

    def _verdicts(self, attribute: Attribute, answers: Sequence[Answer]) -> Iterator[Array]:
        """Yields the certainties that the plan gives the input's checks, for each answer."""
        if not (refs := [*self._rows_with[attribute]]):
            yield from np.zeros((len(answers), 0))
            return
        reader, cases = NodeReader(self._plan, refs), [Instance(attribute.context) for _ in answers]
        for case, answer in zip(cases, answers, strict=True):
            case.answers[attribute] = answer
        for start in range(0, len(cases), _BLOCK):
            yield from reader.read(self._run(cases[start : start + _BLOCK])).T

    def _words_at(self, bit: int) -> list[np.ndarray]:
        """Returns, for each input, the 64 bits from here of each interval's mask, or 0 if that has a tag."""
        tags = self._tag_bits << self._row_count
        return [
            np.array([mask >> bit & 2**_WORD - 1 if mask & tags == tags else 0 for mask in each.masks], "u8")
            for each in self.intervals.values()
        ]

    def class_from_mask(self, mask: Any) -> Any:
        """Returns the class for a case's mask, or for an array of them. A mask of 0 gives 0: no class."""
        # Subtracting borrows from the lowest bit of each table that is set.
        return (mask >> self._row_count) & ((mask ^ (mask - self._first_bits)) | self._tag_bits)

    def widened(self, equivalence_class: int) -> int:
        """Merges the classes in which the rows that might apply disagree, since none of them then fires."""
        for own, disagreeing in self._disagreeing:
            rows = equivalence_class & own
            if rows & disagreeing.get((rows & -rows).bit_length(), 0):
                equivalence_class ^= rows
        return equivalence_class

    def class_of(self, answers: Any) -> int:
        """Returns the class of a dict of valid answers under the inputs' own names, and otherwise 0."""
        if type(answers) is not dict or not self._names.issuperset(answers):
            return 0
        mask = self._everything
        raw: Any
        try:
            for name, intervals in self._others:
                raw = answers.get(name)
                mask &= intervals.of_certainties(raw) if type(raw) is dict else intervals[raw]
            for name, edges, masks, intervals, markers in self._numbers:
                raw = answers.get(name)
                if type(raw) in _NUMBERS and raw not in markers:
                    mask &= masks[bisect_right(edges, raw + 0.0)]
                else:
                    mask &= intervals.of_certainties(raw) if type(raw) is dict else intervals[raw]
        except (KeyError, TypeError, OverflowError):
            return 0
        equivalence_class: int = self.class_from_mask(mask)
        return equivalence_class

    def classes_of_columns(self, by_input: Mapping[Attribute, Indices], cases: int) -> Indices:
        """Returns for many cases, from their intervals, a small number for each class with no tag, or -1."""
        if not self._sizes or len(by_input) < len(self.intervals):
            return np.full(cases, -1)
        intervals = [by_input[attribute] for attribute in self.intervals]
        classes, is_unsorted = np.zeros(cases, np.intp), np.zeros(cases, bool)
        for words, size in zip(self._words, self._sizes, strict=True):
            first_hits = np.zeros(cases, np.uint16)
            for number, by_interval in enumerate(words):
                mask = by_interval[0].take(intervals[0], mode="clip")
                for masks, interval in zip(by_interval[1:], intervals[1:], strict=True):
                    mask &= masks.take(interval, mode="clip")
                first_hits += np.bitwise_count(~mask & (mask - 1)) * (first_hits == number * _WORD)
            is_unsorted |= first_hits >= size
            classes = classes * size + first_hits
        classes[is_unsorted] = -1
        return classes
