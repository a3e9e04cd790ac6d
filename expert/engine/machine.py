"""A plan made ready to run: from cases to evaluated states."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Generic, TypeVar

import numpy as np

from expert.compiler.graph import node_of
from expert.compiler.plan import Plan
from expert.compiler.program import Context
from expert.engine.case import Instance
from expert.engine.forward import Probe, State, allocate, evaluate
from expert.engine.inputs import Encoder
from expert.operators.base import Array, Columns, Ref, Scene
from expert.operators.codec import Codec

T = TypeVar("T")

_ONE_CASE = Columns(np.zeros(1, np.intp), 1)


class Watch(Generic[T]):
    """Finds where any of many nodes, in any contexts, is positive."""

    def __init__(self, plan: Plan, items: Iterable[tuple[T, Ref]]) -> None:
        grouped: dict[Context, list[tuple[T, Ref]]] = defaultdict(list)
        for item, ref in items:
            grouped[plan.graph.contexts[node_of(ref)]].append((item, ref))
        self.groups = [
            (context, [item for item, _ in group], Probe(plan, [ref for _, ref in group]))
            for context, group in grouped.items()
        ]

    def positives(self, state: State) -> Iterator[tuple[T, Instance, float]]:
        for context, items, probe in self.groups:
            values = probe.read(state)
            places, columns = (values > 0).nonzero()
            instances = state.instances[context.index]
            for place, column in zip(places.tolist(), columns.tolist(), strict=True):
                instance = instances[column] if instances else Instance(context, column=column)
                yield items[place], instance, values.item(place, column)


class Machine:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.program = plan.program
        self.encoder = Encoder(plan)
        marks = plan.marks
        self.faults = Watch(plan, ((fault, fault.ref) for fault in marks.faults))
        self.advice = Watch(plan, marks.advice)
        self.stops = Watch(plan, ((stop, stop) for stop in marks.stops))
        self.known_by_rules = Watch(plan, marks.known_by_rules.items())
        self.always = {
            context: [
                each
                for each in plan.program.attributes.values()
                if each.context is context and each.ask == "ask always"
            ]
            for context in plan.program.contexts
        }

    def run(self, cases: list[Instance], root_head: Array | None = None, codec: Codec | None = None) -> State:
        """Evaluates the cases. A table brings the first rows of the root context ready made."""
        codec = codec or Codec(self.plan.graph.codec)
        root, *others = self.program.contexts
        if root_head is None:
            root_head = self.encoder.head(root, cases, codec)
        count = root_head.shape[1]
        instances, heads = [cases], [root_head]
        columns = [_ONE_CASE if count == 1 else Columns(np.zeros(count, np.intp), count)]
        for context in others:
            assert context.parent
            found = [child for parent in instances[context.parent.index] for child in parent.of(context)]
            instances.append(found)
            columns.append(number_columns(found, len(found)))
            heads.append(self.encoder.head(context, found, codec))
        state = State(self.plan, allocate(self.plan, heads), Scene(columns, codec, {}, {}), instances)
        evaluate(self.plan, state.rows, state.scene)
        return state


def number_columns(instances: Sequence[Instance], real: int) -> Columns:
    for column, instance in enumerate(instances):
        instance.column = column
    return Columns(np.array([(instance.parent or instance).column for instance in instances], np.intp), real)
