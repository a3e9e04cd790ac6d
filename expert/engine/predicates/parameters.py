"""What rules with variables read of a case's attributes and instances, as small relations."""

from collections.abc import Mapping
from typing import Any

from expert.compiler.analysis.conditions import ParameterSource
from expert.compiler.lowering.clauses.literals import Bound
from expert.compiler.program import terms
from expert.compiler.program.declarations import Attribute, Context, Slot
from expert.engine.cases.instances import Instance
from expert.engine.forward.readout import certainties, value_certainties
from expert.engine.forward.state import State
from expert.operators.base import Ref
from expert.values import TEXT, Codec, Value

Contents = dict[tuple[Value, ...], Any]
"""Each row's certainty.

An expression has that, its value and the ends of its range, with a text as itself.
"""


class Parameters:
    """`states` are those of the worlds that will be asked for.

    `own` is a slot that is read without its own rule.
    """

    def __init__(self, states: Mapping[Bound, State], case: Instance, own: Slot | None) -> None:
        self.states = states
        self.case = case
        self.own = own
        self._numbers: dict[Context, dict[Instance, int]] = {}

    def number(self, instance: Instance) -> int:
        """What stands for the instance in a relation."""
        context = instance.context
        if context not in self._numbers:
            self._numbers[context] = {
                each: number for number, each in enumerate(self.case.descendants(context))
            }
        return self._numbers[context][instance]

    def _key(self, instance: Instance) -> tuple[Value, ...]:
        return (self.number(instance),) if instance.parent else ()

    def _read(self, ref: Ref, instance: Instance, bound: Bound) -> float:
        return self.states[bound if ref >= 0 else bound.signed(-1)].read(ref, instance)

    def contents(self, source: ParameterSource, bound: Bound, is_rest: bool) -> Contents:
        subject, context = source
        if isinstance(subject, Context):
            return self._instances(subject, bound, is_rest)
        found: Contents = {}
        for instance in self.case.descendants(context):
            if isinstance(subject, Attribute):
                key = self._key(instance)
                for value, cf in self._values(subject, instance, bound, is_rest).items():
                    found[key + value] = cf
            else:
                found[self._key(instance)] = self._term(subject, instance, bound)
        return found

    def _instances(self, context: Context, bound: Bound, is_rest: bool) -> Contents:
        assert context.parent
        parents = self.case.descendants(context.parent)
        if not is_rest:
            return {
                (*self._key(parent), self.number(each)): 1.0
                for parent in parents
                for each in parent.children_of(context)
            }
        ends = {self._key(parent): parent.list_end(context) for parent in parents}
        return {key: float(bound) if end is None else 0.0 for key, end in ends.items() if not end}

    def _term(self, term: terms.Term, instance: Instance, bound: Bound) -> Any:
        state = self.states[bound]
        lowered: Mapping[object, Any] = (
            state.plan.node_map.premises if isinstance(term, terms.Premise) else state.plan.node_map.values
        )
        refs = lowered.get((term, instance.context, self.own), lowered.get((term, instance.context, None)))
        if isinstance(term, terms.Premise):
            return self._read(refs, instance, bound)
        value, certainty, low, high = (self._read(ref, instance, bound) for ref in refs)
        if term.type is TEXT:  # The database numbers its texts in its own way.
            value, low, high = (_text(state.eval_context.codec, each) for each in (value, low, high))
            if bound and self._read(refs.value, instance, Bound.LOWER) < self._read(
                refs.value, instance, Bound.UPPER
            ):
                value = low = high = bound * float("inf")
        return certainty, value, low, high

    def _values(self, attribute: Attribute, instance: Instance, bound: Bound, is_rest: bool) -> Contents:
        state, instance = self.states[bound], instance.ancestor(attribute.context)
        marks, found = state.plan.node_map, Contents()
        for slot in attribute.slots.values():
            holding = marks.before_self_reference[slot] if slot is self.own else marks.slots[slot]
            for value, ref in holding.certainties.items():
                found[value,] = self._read(ref, instance, bound)
                if value is True:
                    found[False,] = self._read(~ref, instance, bound)
        if not holding.scalar:
            return found
        scalar, evidence = holding.scalar, marks.evidence.get(slot, [])
        if slot is self.own:
            evidence = [
                each
                for each in evidence
                if not each.conclusion.reads_own_slot and each.conclusion is not attribute.default
            ]
        is_certain = self._read(scalar.certainty, instance, bound and Bound.LOWER) == 1
        if bound:
            refs = holding.refs()
            if not is_certain and instance.answers.get(attribute) is None:
                refs += [ref for each in evidence for ref in (each.contribution, each.value)]
            if any(
                self._read(ref, instance, Bound.LOWER) < self._read(ref, instance, Bound.UPPER)
                for ref in refs
            ):
                return {(): float(bound)} if is_rest else {}
        if is_rest:
            return {} if is_certain else {(): 0.0}
        if slot is self.own:
            return {
                (value,): cf for value, cf in value_certainties(state, attribute, evidence, instance).items()
            }
        return {(value,): cf for value, cf in certainties(state, attribute, instance).items()}


def _text(codec: Codec, number: float) -> Any:
    text = codec.decode(TEXT, number)
    return number if text is None else text
