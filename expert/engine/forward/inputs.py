"""Writes answers into the input rows, which are the first of each context's array."""

from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from expert.compiler.lowering.plan import Plan
from expert.compiler.program.declarations import Attribute, Context
from expert.engine.cases.answers import Answer, most_certain
from expert.engine.cases.instances import Instance
from expert.engine.cases.series import Series
from expert.operators.base import Array
from expert.values import SERIES, Codec, Value

Cells: TypeAlias = "array[float]"
"""The input rows of one instance, or of several instances one after another."""

_MOST_CACHED_ROWS, MOST_CACHED_ANSWERS = 500, 256


def implied_certainties(attribute: Attribute, answer: Answer) -> dict[Value, float]:
    """Returns the certainty that an answer gives each value, with what follows for the other values.

    A certain value excludes its rivals, a checklist excludes what it omits, and a node supports its
    ancestors.
    """
    if answer is None or isinstance(answer, Series):
        return {}
    if isinstance(answer, float):
        return {True: answer}
    values = attribute.values.values()
    if None in attribute.slots:
        assert isinstance(answer, dict)
        proved = {value: 1.0 for value, certainty in answer.items() if certainty == 1}
        return dict.fromkeys(values, -1.0) | proved if proved else answer
    certainties: dict[Value, float] = {}
    if isinstance(answer, tuple):
        named = {value for value in answer if value}
        certainties = {value: -1.0 for value in values if named.isdisjoint(attribute.ancestors(value))}
        answer = dict.fromkeys(named, 1.0)
    certainties |= answer
    for value, certainty in answer.items():
        for ancestor in attribute.ancestors(str(value)) if certainty > 0 else ():
            certainties[ancestor] = max(certainties.get(ancestor, 0.0), certainty)
    return certainties


class AnswerRows(NamedTuple):
    """Where an attribute's answer goes, if it is certain."""

    rows: slice
    value_row: int | None
    """The row of the value itself, for a number, a date or a text."""
    cache: dict[object, Cells] | None
    """What each certain answer so far has put in those rows. All scalars share the key None."""


class InputEncoder:
    """Turns the answers of instances into input rows."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.answer_rows = {attribute: self._answer_rows(attribute) for attribute in plan.node_map.inputs}
        self.flag_rows = {
            attribute: found.rows.start
            for attribute, found in self.answer_rows.items()
            if attribute.is_plain_flag
        }
        """The one row of each plain `yes/no` input, which holds the answer as it stands."""
        self.closed_rows = {context: plan.rows[node] for context, node in plan.node_map.closed.items()}
        """For each context, the row of its parent that is 1 if the list of instances is closed."""

    def _answer_rows(self, attribute: Attribute) -> AnswerRows:
        inputs, row_of = self.plan.node_map.inputs[attribute], self.plan.rows
        value = inputs.value if attribute.type.is_scalar else None
        nodes = inputs.certainties.values() if value is None else [value, inputs.certainty]
        rows = [row_of[node] for node in (*nodes, inputs.answered) if node is not None]
        span = slice(min(rows, default=0), max(rows, default=0) + 1)
        is_cached = (
            attribute.type is not SERIES
            and span.stop - span.start == len(rows) <= _MOST_CACHED_ROWS
            and self.plan.program.cutoff < 1
        )
        return AnswerRows(span, None if value is None else row_of[value], {} if is_cached else None)

    def changed_rows(self, attribute: Attribute, answer: Answer, codec: Codec) -> Iterator[tuple[int, float]]:
        """Yields each row that an answer changes, with its value."""
        if answer is None or (isinstance(answer, Series) and not answer.is_observed):
            return
        rows, inputs = self.plan.rows, self.plan.node_map.inputs[attribute]
        certainties, best = implied_certainties(attribute, answer), None
        if inputs.answered is not None:
            yield rows[inputs.answered], 1.0
        if inputs.value is not None and inputs.certainty is not None:
            top = max(certainties.values(), default=1.0)
            if top > self.plan.program.cutoff:
                yield rows[inputs.certainty], top
                if len(leaders := most_certain(certainties)) == 1:
                    yield rows[inputs.value], codec.encode(best := leaders[0])
        for value, certainty in certainties.items():
            if value in inputs.certainties and value != best:  # Rules read the best one from the rows above.
                yield rows[inputs.certainties[value]], certainty

    def write(self, cells: Cells, attribute: Attribute, answer: Answer, codec: Codec) -> None:
        """Writes an answer into the cells of one instance, in which the attribute is still blank."""
        rows, value_row, cache = self.answer_rows[attribute]
        key: object = answer
        is_certain = type(answer) is tuple
        if type(answer) is dict and len(answer) == 1:
            (value,) = answer
            is_certain, key = answer[value] == 1.0, value if value_row is None else None
        if is_certain and cache and key in cache:
            cells[rows] = cache[key]
            if value_row is not None:
                cells[value_row] = value if type(value) is float else codec.encode(value)
            return
        for row, number in self.changed_rows(attribute, answer, codec):
            cells[row] = number
        if is_certain and cache is not None and len(cache) < MOST_CACHED_ANSWERS:
            cache[key] = cells[rows]

    def cells_of(
        self,
        context: Context,
        answers: Mapping[Any, Answer],
        list_end: Callable[[Context], Any],
        codec: Codec,
    ) -> Cells:
        """Returns the cells of one instance, given its `answers` and its `list_end`."""
        cells, flag_rows = self.plan.input_rows[context.index].initial[:], self.flag_rows
        for subject, answer in answers.items():
            if subject in flag_rows:
                cells[flag_rows[subject]] = answer or 0.0  # type: ignore[assignment]
            elif type(subject) is Attribute:
                self.write(cells, subject, answer, codec)
        for child in context.children:
            if list_end(child):
                cells[self.closed_rows[child]] = 1.0
        return cells

    def encode(self, context: Context, instances: Sequence[Instance], codec: Codec) -> Array:
        """Returns the context's input rows, as `[row, instance]`."""
        cells = array("d")
        for instance in instances:
            cells += self.cells_of(context, instance.answers, instance.list_end, codec)
        return (
            np.frombuffer(cells).reshape(len(instances), len(self.plan.input_rows[context.index].initial)).T
        )
