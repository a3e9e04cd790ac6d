"""Sorts the rows of a table with the index, and works out the values that differ within a kind."""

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
    def __init__(
        self, index: TableIndex, inputs: InputColumns, count: int, goals: Sequence[Attribute]
    ) -> None:
        self._index = index
        self._evaluator = inputs.reader.evaluator
        self._count = count
        self._goals = tuple(goals)
        self._answers = inputs.flat[()]
        height = 1 + max((row for each in self._answers.values() for row in each.input.rows), default=0)
        self._head = np.empty((height, min(count, _ROWS_AT_ONCE)))
        self._bands = {attribute: self._bands_of(each) for attribute, each in self._answers.items()}
        self._given: dict[Attribute, Array] = {}

    def row_groups(self, columns: Mapping[str, Column]) -> RowGroups | None:
        """None if few rows are alike."""
        classes, numbers = self._class_numbers(), dict[Attribute, Array]()
        if self._index.varying:
            classes = self._by_shortcut(classes, numbers)
        chosen = np.full(classes.max() + 1, -1)
        chosen[classes] = np.arange(self._count)
        is_used = chosen >= 0
        if np.count_nonzero(is_used) > 0.8 * self._count:
            return None
        return row_groups_of(columns, chosen[is_used], (np.cumsum(is_used) - 1).take(classes), numbers)

    # Kinds

    def _heads(self, answers: AnswerColumn, rows: Indices | None = None) -> Iterator[Array]:
        """What the cells of these rows, or of all, put in the first rows of the plan, some at a time."""
        for span in slices_of(self._count if rows is None else len(rows), _ROWS_AT_ONCE):
            head = self._head[:, : span.stop - span.start]
            answers.write(span if rows is None else rows[span], head)
            yield head

    def _bands_of(self, answers: AnswerColumn) -> Indices:
        bands = self._index.intervals[answers.input.attribute]
        if bands.attribute.type is NUMBER:
            return np.concatenate([*map(bands.of_columns, self._heads(answers))])
        codes = answers.equality_keys(slice(None)).astype(np.intp)
        examples = np.zeros(codes.max() + 1, np.intp)
        examples[codes] = np.arange(self._count)
        return np.concatenate([*map(bands.of_columns, self._heads(answers, examples))]).take(codes)

    def _class_numbers(self) -> Indices:
        """A small number for each row's kind. A row that has none is a kind by itself."""
        classes = np.empty(self._count, np.intp)
        for rows in slices_of(self._count, _ROWS_AT_ONCE):
            bands = {attribute: own[rows] for attribute, own in self._bands.items()}
            classes[rows] = self._index.classes_of_columns(bands, rows.stop - rows.start)
        if len(rest := np.flatnonzero(classes < 0)):
            narrow, codes = factorize_hashable(self._class_masks(rest).tolist())
            wide, wide_codes = factorize_hashable([0, *map(self._index.widened, narrow)])  # "No kind" gets 0.
            codes, alone = wide_codes[1:].take(codes), len(wide) + np.arange(len(rest))
            classes[rest] = classes.max() + 1 + np.where(codes, codes, alone)
        return classes

    def _class_masks(self, rows: Indices) -> np.ndarray:
        masks = (self._masks(attribute, rows) for attribute in self._index.intervals)
        classes: np.ndarray = self._index.class_from_mask(reduce(and_, masks))
        return classes

    def _masks(self, attribute: Attribute, rows: Indices) -> np.ndarray:
        """As Python's integers, which have any number of bits."""
        bands = self._index.intervals[attribute]
        if not (answers := self._answers.get(attribute)):
            return np.full(len(rows), bands[None], object)
        own = self._bands[attribute].take(rows)
        masks = np.array(bands.masks, object).take(own)
        if len(odd := np.flatnonzero(own == 0)):
            marks = answers.equality_keys(rows[odd])
            _, firsts, codes, sizes = np.unique(marks, True, True, True)
            examples = rows[odd[firsts]]
            found = np.zeros(len(examples), object)
            found[~answers.is_given(examples)] = bands[None]
            for place in np.flatnonzero(sizes >= switches.ROWS_WORTH_A_RESIDUAL).tolist():
                if (answer := answers.answer(examples.item(place))) is not None:
                    found[place] = bands.mask_for(answer)
            masks[odd] = found.take(codes)
        return masks

    # Values

    def _by_shortcut(self, classes: Indices, numbers: dict[Attribute, Array]) -> Indices:
        """For each row, one that stands for it but for the `numbers`, which are filled in here."""
        stand_ins, sizes = np.arange(self._count), np.bincount(classes)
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
                    known.append(self._shortcut_at(rows.item(tries)))
                if shortcut := known[tries]:
                    rows = self._take(shortcut, rows, stand_ins, numbers)
        return stand_ins

    def _shortcut_at(self, row: int) -> Residual | None:
        case = Instance(self._evaluator.program.contexts[0])
        case.answers |= {attribute: each.answer(row) for attribute, each in self._answers.items()}
        return trace_residual(self._evaluator.run([case]), self._index.varying, self._goals)

    def _take(
        self, shortcut: Residual, rows: Indices, stand_ins: Indices, numbers: dict[Attribute, Array]
    ) -> Indices:
        """It gives back the rows that the shortcut does not fit."""
        given = {attribute: self._values_of(attribute).take(rows) for attribute in shortcut.inputs.values()}
        fits, values = shortcut.for_columns(given, len(rows))
        own, telling = rows[fits], {}
        for attribute, found in values.items():
            if attribute.type is not NUMBER or attribute in shortcut.quoted:
                telling[attribute.name] = found[fits]  # Words are left to the rows that are run.
                continue
            if attribute not in numbers:
                numbers[attribute] = np.full(self._count, np.nan)
            numbers[attribute][own] = found[fits]
        if telling and len(own):
            alike = group_equal_rows(telling, len(own))
            assert alike
            stand_ins[own] = own.take(alike.representatives).take(alike.group_of_row)
        elif len(own):
            stand_ins[own] = own[0]
        return rows.compress(~fits)

    def _values_of(self, attribute: Attribute) -> Array:
        if attribute not in self._given:
            plan = self._evaluator.plan
            node = plan.node_map.inputs[attribute].value
            assert node is not None
            heads = self._heads(self._answers[attribute])
            self._given[attribute] = np.concatenate([head[plan.rows[node]].copy() for head in heads])
        return self._given[attribute]
