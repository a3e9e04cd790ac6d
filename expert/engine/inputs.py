"""Writes answers into the first rows of the arrays."""

from collections.abc import Iterator, Sequence

import numpy as np

from expert.compiler.plan import Plan
from expert.compiler.program import Attribute, Context
from expert.engine.answers import Answer
from expert.engine.case import Instance
from expert.operators.base import Array
from expert.operators.certainty import TOLERANCE
from expert.operators.codec import Codec, Value


def certainties_in(attribute: Attribute, answer: Answer) -> dict[Value, float]:
    """What an answer says of each value, with what follows for rivals, unlisted values and ancestors."""
    if answer is None or attribute.type == "series":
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


class Encoder:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._flag_rows = {
            attribute: plan.rows[inputs.certainties[True]]
            for attribute, inputs in plan.marks.inputs.items()
            if attribute.type == "yes/no" and inputs.answered is None
        }

    def cells(self, attribute: Attribute, answer: Answer, codec: Codec) -> Iterator[tuple[int, float]]:
        """The rows that an answer changes, and their values."""
        if answer is None:
            return
        rows, inputs = self.plan.rows, self.plan.marks.inputs[attribute]
        certainties = certainties_in(attribute, answer)
        if inputs.answered is not None:
            yield rows[inputs.answered], 1.0
        if inputs.value is not None and inputs.certainty is not None:
            top = max(certainties.values(), default=1.0)
            if top > self.plan.program.level:
                yield rows[inputs.certainty], top
                leaders = [v for v, c in certainties.items() if c >= (1 if top == 1 else top - TOLERANCE)]
                if len(leaders) == 1:
                    yield rows[inputs.value], codec.encode(leaders[0])
        for value, certainty in certainties.items():
            if value in inputs.certainties:
                yield rows[inputs.certainties[value]], certainty

    def head(self, context: Context, instances: Sequence[Instance], codec: Codec) -> Array:
        """The context's first rows, as `[row, instance]`."""
        blank = self.plan.heads[context.index].blank
        cells = blank[:0]
        flag_row = self._flag_rows.get
        for instance in instances:
            own = blank[:]
            for attribute, answer in instance.answers.items():
                row = flag_row(attribute)
                if row is not None and type(answer) is float:
                    own[row] = answer
                else:
                    for row, number in self.cells(attribute, answer, codec):
                        own[row] = number
            for child in context.children:
                if instance.end(child):
                    own[self.plan.rows[self.plan.marks.closed[child]]] = 1.0
            cells += own
        return np.frombuffer(cells).reshape(len(instances), len(blank)).T
