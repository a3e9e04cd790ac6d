"""Groups the rows of a batch with the table index, and computes the values that differ within a group."""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from operator import and_

import numpy as np

from expert.batch.columns import slices_of
from expert.batch.read.columnar_cases import InputColumns
from expert.batch.read.distinct_rows import RowGroups, group_equal_rows, row_groups_of
from expert.batch.read.inputs import AnswerColumn
from expert.compiler.program.declarations import Attribute
from expert.engine.cases.columns import Column, factorize_hashable
from expert.engine.cases.instances import Instance
from expert.engine.table_index.index import MOST_CLASSES, TableIndex
from expert.engine.table_index.residual import Residual, trace_residual
from expert.operators.base import Array, Indices
from expert.util import switches
from expert.values import NUMBER

_ROWS_AT_ONCE = 16_384
_MOST_TRIES = 8


class IndexGrouper:
    """Finds each row's equivalence class in the table index: the rows of a class fire the same rules."""

    def __init__(
        self, index: TableIndex, inputs: InputColumns, count: int, goals: Sequence[Attribute]
    ) -> None:
        self._index = index
        self._evaluator = inputs.reader.evaluator
        self._count = count
        self._goals = tuple(goals)
        self._answers = inputs.flat[()]
        height = 1 + max((row for each in self._answers.values() for row in each.input.rows), default=0)
        self._buffer = np.empty((height, min(count, _ROWS_AT_ONCE)))
        self._intervals = {attribute: self._intervals_of(each) for attribute, each in self._answers.items()}
        self._given: dict[Attribute, Array] = {}

    def row_groups(self, columns: Mapping[str, Column]) -> RowGroups | None:
        """Returns the groups of alike rows, or None if few rows are alike."""
        classes, numbers = self._class_numbers(), dict[Attribute, Array]()
        if self._index.varying:
            classes = self._by_residual(classes, numbers)
        chosen = np.full(classes.max() + 1, -1)
        chosen[classes] = np.arange(self._count)
        is_used = chosen >= 0
        if np.count_nonzero(is_used) > 0.8 * self._count:
            return None
        return row_groups_of(columns, chosen[is_used], (np.cumsum(is_used) - 1).take(classes), numbers)

    # Equivalence classes

    def _input_arrays(self, answers: AnswerColumn, rows: Indices | None = None) -> Iterator[Array]:
        """Yields the input arrays that a column gives for these rows, or for all, some rows at a time."""
        for span in slices_of(self._count if rows is None else len(rows), _ROWS_AT_ONCE):
            array = self._buffer[:, : span.stop - span.start]
            answers.write(span if rows is None else rows[span], array)
            yield array

    def _intervals_of(self, answers: AnswerColumn) -> Indices:
        intervals = self._index.intervals[answers.input.attribute]
        if intervals.attribute.type is NUMBER:
            return np.concatenate([*map(intervals.of_columns, self._input_arrays(answers))])
        codes = answers.equality_keys(slice(None)).astype(np.intp)
        examples = np.zeros(codes.max() + 1, np.intp)
        examples[codes] = np.arange(self._count)
        return np.concatenate([*map(intervals.of_columns, self._input_arrays(answers, examples))]).take(codes)

    def _class_numbers(self) -> Indices:
        """Returns a small number for each row's class. A row that has no class gets a number of its own."""
        classes = np.empty(self._count, np.intp)
        for rows in slices_of(self._count, _ROWS_AT_ONCE):
            intervals = {attribute: own[rows] for attribute, own in self._intervals.items()}
            classes[rows] = self._index.classes_of_columns(intervals, rows.stop - rows.start)
        if len(rest := np.flatnonzero(classes < 0)):
            narrow, codes = factorize_hashable(self._class_masks(rest).tolist())
            # A row with no class gets 0.
            wide, wide_codes = factorize_hashable([0, *map(self._index.widened, narrow)])
            codes, alone = wide_codes[1:].take(codes), len(wide) + np.arange(len(rest))
            classes[rest] = classes.max() + 1 + np.where(codes, codes, alone)
        return classes

    def _class_masks(self, rows: Indices) -> np.ndarray:
        masks = (self._masks(attribute, rows) for attribute in self._index.intervals)
        classes: np.ndarray = self._index.class_from_mask(reduce(and_, masks))
        return classes

    def _masks(self, attribute: Attribute, rows: Indices) -> np.ndarray:
        """Returns the bit mask of each row's answer, as Python's integers, which have any number of bits."""
        intervals = self._index.intervals[attribute]
        if not (answers := self._answers.get(attribute)):
            return np.full(len(rows), intervals[None], object)
        own = self._intervals[attribute].take(rows)
        masks = np.array(intervals.masks, object).take(own)
        if len(odd := np.flatnonzero(own == 0)):
            keys = answers.equality_keys(rows[odd])
            _, firsts, codes, sizes = np.unique(keys, True, True, True)
            examples = rows[odd[firsts]]
            found = np.zeros(len(examples), object)
            found[~answers.is_given(examples)] = intervals[None]
            for place in np.flatnonzero(sizes >= switches.ROWS_WORTH_A_RESIDUAL).tolist():
                if (answer := answers.answer(examples.item(place))) is not None:
                    found[place] = intervals.mask_for(answer)
            masks[odd] = found.take(codes)
        return masks

    # Values

    def _by_residual(self, classes: Indices, numbers: dict[Attribute, Array]) -> Indices:
        """Returns a representative for each row, and fills in the `numbers` in which the two differ."""
        representatives, sizes = np.arange(self._count), np.bincount(classes)
        order = np.argsort(classes.astype(np.min_scalar_type(len(sizes))), kind="stable")
        is_common = sizes >= switches.ROWS_WORTH_A_RESIDUAL
        starts = (np.cumsum(sizes) - sizes)[is_common]
        in_full = self._class_masks(order[starts]).tolist()
        for start, size, class_mask in zip(starts.tolist(), sizes[is_common].tolist(), in_full, strict=True):
            rows = order[start : start + size]
            if len(self._index.residuals) > MOST_CLASSES:
                self._index.residuals.clear()
            known = self._index.residuals.setdefault((class_mask, self._goals), []) if class_mask else []
            for tries in range(_MOST_TRIES):
                if len(rows) < switches.ROWS_WORTH_A_RESIDUAL:
                    break
                if tries == len(known):
                    known.append(self._residual_at(rows.item(tries)))
                if residual := known[tries]:
                    rows = self._apply(residual, rows, representatives, numbers)
        return representatives

    def _residual_at(self, row: int) -> Residual | None:
        case = Instance(self._evaluator.program.contexts[0])
        case.answers |= {attribute: each.answer(row) for attribute, each in self._answers.items()}
        return trace_residual(self._evaluator.run([case]), self._index.varying, self._goals)

    def _apply(
        self, residual: Residual, rows: Indices, representatives: Indices, numbers: dict[Attribute, Array]
    ) -> Indices:
        """Evaluates the rows that pass the residual's tests, and returns the rows that fail them.

        It fills in `numbers` and `representatives` for the rows that pass. Those rows share a representative
        if they differ only in numbers that no advice quotes.
        """
        given = {attribute: self._values_of(attribute).take(rows) for attribute in residual.inputs.values()}
        fits, values = residual.for_columns(given, len(rows))
        own, worded = rows[fits], {}
        for attribute, found in values.items():
            if attribute.type is not NUMBER or attribute in residual.quoted:
                worded[attribute.name] = found[fits]  # Words are left to the rows that are run.
                continue
            if attribute not in numbers:
                numbers[attribute] = np.full(self._count, np.nan)
            numbers[attribute][own] = found[fits]
        if worded and len(own):
            alike = group_equal_rows(worded, len(own))
            assert alike
            representatives[own] = own.take(alike.representatives).take(alike.group_of_row)
        elif len(own):
            representatives[own] = own[0]
        return rows.compress(~fits)

    def _values_of(self, attribute: Attribute) -> Array:
        if attribute not in self._given:
            plan = self._evaluator.plan
            node = plan.node_map.inputs[attribute].value
            assert node is not None
            arrays = self._input_arrays(self._answers[attribute])
            self._given[attribute] = np.concatenate([array[plan.rows[node]].copy() for array in arrays])
        return self._given[attribute]
