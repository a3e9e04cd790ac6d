"""Writes answers into the input rows, which are the first of each context's array."""

import struct
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from expert.compiler.lowering.plan import Plan
from expert.compiler.program.declarations import Attribute, Context
from expert.engine.cases.answers import Answer, most_certain
from expert.engine.cases.instances import Instance
from expert.engine.cases.series import Series
from expert.operators.base import Array
from expert.values import ANY_OF, ONE_OF, Codec, Value

_MOST_CACHED_ROWS, _MOST_CACHED_ANSWERS = 500, 256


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


class _InputRows(NamedTuple):
    """Where one attribute's answer goes."""

    attribute: Attribute
    rows: slice
    value_row: int | None
    """The row of the value itself, for a number, a date or a text."""
    cache: "dict[object, array[float]] | None"
    """The contents of those rows for each certain answer seen so far. All scalars share the key None."""


class _Layout(NamedTuple):
    """How the inputs of one context are filled in. The plain `yes/no` ones, or flags, come first."""

    blank: "array[float]"
    flags: list[Attribute]
    get_flags: Callable[[Any], Iterable[Any]]
    pack_flags: Callable[..., None]
    others: list[_InputRows]


def _answers_for(flags: list[Attribute], answers: dict[Attribute, Answer]) -> list[Answer]:
    return [answers[flag] for flag in flags]


class InputEncoder:
    """Turns the answers of instances into input rows."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._layouts = []
        for context, input_rows in zip(plan.program.contexts, plan.input_rows, strict=True):
            inputs = [each for each in plan.node_map.inputs if each.context is context]
            flags = [each for each in inputs if each.is_plain_flag]
            get = itemgetter(*flags) if len(flags) > 1 else partial(_answers_for, flags)
            pack = struct.Struct(f"{len(flags)}d").pack_into
            others = list(map(self._input, inputs[len(flags) :]))
            self._layouts.append(_Layout(input_rows.initial, flags, get, pack, others))

    def _input(self, attribute: Attribute) -> _InputRows:
        inputs, row_of = self.plan.node_map.inputs[attribute], self.plan.rows
        value = inputs.value if attribute.type.is_scalar else None
        nodes = inputs.certainties.values() if value is None else [value, inputs.certainty]
        rows = [row_of[node] for node in (*nodes, inputs.answered) if node is not None]
        span = slice(min(rows, default=0), max(rows, default=0) + 1)
        is_short = span.stop - span.start == len(rows) <= _MOST_CACHED_ROWS
        is_cached = (
            is_short
            and (attribute.type.is_scalar or attribute.type in (ONE_OF, ANY_OF))
            and self.plan.program.cutoff < 1
        )
        return _InputRows(
            attribute, span, None if value is None else row_of[value], {} if is_cached else None
        )

    def changed_rows(self, attribute: Attribute, answer: Answer, codec: Codec) -> Iterator[tuple[int, float]]:
        """Yields each row that an answer changes, with its value."""
        if answer is None or (isinstance(answer, Series) and not answer.is_observed):
            return
        rows, inputs = self.plan.rows, self.plan.node_map.inputs[attribute]
        certainties = implied_certainties(attribute, answer)
        if inputs.answered is not None:
            yield rows[inputs.answered], 1.0
        if inputs.value is not None and inputs.certainty is not None:
            top = max(certainties.values(), default=1.0)
            if top > self.plan.program.cutoff:
                yield rows[inputs.certainty], top
                if len(leaders := most_certain(certainties)) == 1:
                    yield rows[inputs.value], codec.encode(leaders[0])
        for value, certainty in certainties.items():
            if value in inputs.certainties:
                yield rows[inputs.certainties[value]], certainty

    def encode(self, context: Context, instances: Sequence[Instance], codec: Codec) -> Array:
        """Returns the context's input rows, as `[row, instance]`."""
        blank, flags, get_flags, pack_flags, others = self._layouts[context.index]
        cells = blank[:0]
        for instance in instances:
            own, answer_to = blank[:], instance.answers.get
            try:
                pack_flags(own, 0, *get_flags(instance.answers))
            except (KeyError, struct.error):  # Some flag has no answer, or "unknown".
                pack_flags(own, 0, *[answer_to(flag) or 0.0 for flag in flags])
            for attribute, rows, value_row, cache in others:
                if (answer := answer_to(attribute)) is None:
                    continue
                key: object = answer
                is_certain = type(answer) is tuple
                if type(answer) is dict and len(answer) == 1:
                    (value,) = answer
                    is_certain, key = answer[value] == 1.0, value if value_row is None else None
                if is_certain and cache and key in cache:
                    own[rows] = cache[key]
                    if value_row is not None:
                        own[value_row] = value if type(value) is float else codec.encode(value)
                    continue
                for row, number in self.changed_rows(attribute, answer, codec):
                    own[row] = number
                if is_certain and cache is not None and len(cache) < _MOST_CACHED_ANSWERS:
                    cache[key] = own[rows]
            for child in context.children:
                if instance.list_end(child):
                    own[self.plan.rows[self.plan.node_map.closed[child]]] = 1.0
            cells += own
        return np.frombuffer(cells).reshape(len(instances), len(blank)).T
