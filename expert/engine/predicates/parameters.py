"""Turns what rules with variables read of a case's attributes and instances into small relations."""

import math
from collections.abc import Mapping
from typing import Any

from expert.compiler.analysis.conditions import ParameterSource
from expert.compiler.lowering.clauses.registry import Bound
from expert.compiler.lowering.node_map import NodeMap, SlotNodes
from expert.compiler.program import terms
from expert.compiler.program.declarations import Attribute, Context, Slot
from expert.datalog.digits import is_short
from expert.engine.cases.instances import Instance
from expert.engine.forward.readout import certainties, value_certainties
from expert.engine.forward.state import State
from expert.operators.base import Ref
from expert.operators.double_double import parts_of_value
from expert.values import NUMBER, TEXT, Codec, Value

Contents = dict[tuple[Any, ...], Any]
"""Each row's certainty.

An expression has that, its value and the ends of its range, with a text as itself. A number has the
tail and the error of those three too. An attribute's value that keeps all its digits is a tuple of its parts.
"""
PLAIN = math.nan, 0.0
"""Stands for the tail and the error of a plain number."""


class Parameters:
    """Reads the rows of parameters from an evaluated plan, which `states` has for each bound in use.

    `own` is a slot that is read without its own rule.
    """

    def __init__(self, states: Mapping[Bound, State], case: Instance, own: Slot | None) -> None:
        self.states = states
        self.case = case
        self.own = own
        self._numbers: dict[Context, dict[Instance, int]] = {}

    def number(self, instance: Instance) -> int:
        """Returns the number that stands for the instance in a relation."""
        context = instance.context
        if context not in self._numbers:
            self._numbers[context] = {each: at for at, each in enumerate(self.case.descendants(context))}
        return self._numbers[context][instance]

    def _key(self, instance: Instance) -> tuple[Value, ...]:
        return (self.number(instance),) if instance.parent else ()

    def _read(self, ref: Ref, instance: Instance, bound: Bound) -> float:
        return self.states[bound if ref >= 0 else bound.signed(-1)].read(ref, instance)

    def _could_change(self, ref: Ref, instance: Instance) -> bool:
        return self._read(ref, instance, Bound.LOWER) < self._read(ref, instance, Bound.UPPER)

    def contents(self, source: ParameterSource, bound: Bound, is_partial: bool) -> Contents:
        """Returns the rows of a parameter's relation, or of its partial relation."""
        subject, context, is_exact = source
        if isinstance(subject, Context):
            return self._instances(subject, bound, is_partial)
        found: Contents = {}
        for instance in self.case.descendants(context):
            if isinstance(subject, Attribute):
                key = self._key(instance)
                for value, cf in self.values(subject, instance, bound, is_partial, is_exact).items():
                    found[key + value] = cf
            else:
                found[self._key(instance)] = self._term(subject, instance, bound)
        return found

    def _instances(self, context: Context, bound: Bound, is_partial: bool) -> Contents:
        assert context.parent
        parents = self.case.descendants(context.parent)
        if not is_partial:
            return {
                (*self._key(parent), self.number(each)): 1.0
                for parent in parents
                for each in parent.children_of(context)
            }
        ends = {self._key(parent): parent.list_end(context) for parent in parents}
        return {key: float(bound) if end is None else 0.0 for key, end in ends.items() if not end}

    def _term(self, term: terms.Term, instance: Instance, bound: Bound) -> Any:
        state = self.states[bound]
        refs = nodes_of_term(state.plan.node_map, term, instance.context, self.own)
        if isinstance(term, terms.Premise):
            return self._read(refs, instance, bound)
        value, certainty, low, high = (self._read(ref, instance, bound) for ref in refs)
        if term.type is TEXT:  # The database numbers its texts in its own way.
            value, low, high = (_text(state.eval_context.codec, each) for each in (value, low, high))
            if bound and self._could_change(refs.value, instance):
                value = low = high = bound * float("inf")
        numbers = (refs.value, refs.low, refs.high) if term.type is NUMBER else ()
        rest = (part for ref in numbers for part in self._tail_and_error(ref, instance, bound) or PLAIN)
        return certainty, value, low, high, *rest

    def _tail_and_error(self, node: Ref, instance: Instance, bound: Bound) -> tuple[float, float] | None:
        state = self.states[bound]
        return state.tail_and_error(node, instance.ancestor(state.plan.graph.contexts[node]).column)

    def values(
        self, attribute: Attribute, instance: Instance, bound: Bound, is_partial: bool, is_exact: bool = False
    ) -> Contents:
        """Returns the rows for `attribute is ?value` in one instance."""
        state, instance = self.states[bound], instance.ancestor(attribute.context)
        node_map, found = state.plan.node_map, Contents()
        for slot in attribute.slots.values():
            nodes = nodes_of_slot(node_map, slot, self.own)
            for value, ref in nodes.certainties.items():
                found[value,] = self._read(ref, instance, bound)
                if value is True:
                    found[False,] = self._read(~ref, instance, bound)
        if not nodes.scalar:
            return found
        scalar, evidence = nodes.scalar, node_map.evidence.get(slot, [])
        if slot is self.own:
            evidence = [
                each
                for each in evidence
                if not each.conclusion.reads_own_slot and each.conclusion is not attribute.default
            ]
        is_certain = self._read(scalar.certainty, instance, bound and Bound.LOWER) == 1
        if bound:
            refs = nodes.refs()
            if not is_certain and instance.answers.get(attribute) is None:
                refs += [ref for each in evidence for ref in (each.contribution, each.value)]
            if any(self._could_change(ref, instance) for ref in refs):
                return {(): float(bound)} if is_partial else {}
        if is_partial:
            return {} if is_certain else {(): 0.0}
        if slot is self.own:
            values = value_certainties(state, attribute, evidence, instance)
        else:
            values = certainties(state, attribute, instance)
        found = {(value,): cf for value, cf in values.items()}
        best = self._read(scalar.best.value, instance, bound) if is_exact else math.nan
        if (best,) in found and (attribute.concluded or not is_short(best)):
            rest = self._tail_and_error(scalar.best.value, instance, bound)
            found[(best, *rest) if rest else parts_of_value(best),] = found.pop((best,))
        return found


def nodes_of_slot(node_map: NodeMap, slot: Slot, own: Slot | None) -> SlotNodes:
    return node_map.before_self_reference[slot] if slot is own else node_map.slots[slot]


def nodes_of_term(node_map: NodeMap, term: terms.Term, context: Context, own: Slot | None) -> Any:
    """Returns the node of a premise, or the `ValueNodes` of an expression."""
    lowered: Any = node_map.premises if isinstance(term, terms.Premise) else node_map.values
    return lowered.get((term, context, own), lowered.get((term, context, None)))


def _text(codec: Codec, number: float) -> Any:
    text = codec.decode(TEXT, number)
    return number if text is None else text
