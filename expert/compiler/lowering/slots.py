"""Lowers a program slot by slot: its rules, then those that read it, then its default, then its answer."""

import math
from collections.abc import Iterable

from expert.compiler.lowering.evidence import EvidenceLowering
from expert.compiler.lowering.graph import Graph
from expert.compiler.lowering.models import lower_model
from expert.compiler.lowering.node_map import (
    Evidence,
    InputNodes,
    NodeMap,
    ScalarNodes,
    SlotNodes,
    ValueNodes,
    Violation,
)
from expert.compiler.lowering.rules import RuleLowering
from expert.compiler.lowering.terms import TermLowering
from expert.compiler.program.declarations import Attribute, Conclusion, Model, Predicate, Program, Slot
from expert.operators.base import Ref
from expert.operators.certainty import MASK_ON_ERROR
from expert.operators.scalars import EQUAL
from expert.values import SERIES, YES_NO, Value


def lower(program: Program, assuming: bool) -> tuple[Graph, NodeMap]:
    """With `assuming`, every attribute takes an answer in place of its rules."""
    lowering = _SlotLowering(program)
    graph, node_map, rules = lowering.graph, lowering.node_map, lowering.rules
    # The plain flags take the first rows of each context, so that they can be filled in together.
    for attribute in sorted(program.attributes.values(), key=lambda each: not each.is_plain_flag):
        if assuming or attribute.accepts_answers:
            with graph.inside(attribute.context):
                node_map.inputs[attribute] = lowering.inputs(attribute)
    for context in program.contexts[1:]:
        with graph.inside(context.parent or context):
            node_map.closed[context] = graph.add_input(0.0)

    for component in program.strata:
        slots = [each for each in component if isinstance(each, Slot)]
        predicates = [each for each in component if isinstance(each, Predicate)]
        if isinstance(component[0], Model):
            lower_model(component[0], lowering.terms)
        elif not slots:
            lowering.predicates(predicates)
        elif len(component) > 1:
            lowering.cycle(slots, predicates)
        else:
            lowering.single(slots[0])

    for attribute in node_map.inputs:
        if attribute.concluded and attribute.ask == "ask":
            all_slot_nodes = (lowering.before_default[slot] for slot in attribute.slots.values())
            node_map.known_by_rules[attribute] = lowering.terms.known(attribute, all_slot_nodes)
    for advice in program.advice:
        with graph.inside(advice.context):
            node_map.advice.append((advice, rules.advice(advice)))
    for stop, context in program.stops:
        with graph.inside(context):
            node_map.stops.append((stop, graph.holds(lowering.terms.premise(stop.premise))))
            rules.note_failures(stop, stop, [])
    if any(each.derivations for each in program.predicates.values()):
        lowering.terms.steps.step(None, node_map.violations)
    node_map.violations += rules.violations
    return graph, node_map


class _SlotLowering:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.graph = Graph(program.contexts[0], program.cutoff)
        self.node_map = NodeMap()
        self.terms = TermLowering(self.graph, self.node_map, watches_joins=True)
        self.rules = RuleLowering(program, self.terms)
        self.before_default: dict[Slot, SlotNodes] = {}
        self.combiner = EvidenceLowering(program, self.rules)

    def inputs(self, attribute: Attribute) -> InputNodes:
        graph, inputs = self.graph, InputNodes()
        if attribute.type.is_scalar or attribute.type is SERIES:
            inputs.value, inputs.certainty = graph.add_input(math.nan), graph.add_input(0.0)
        else:
            values: Iterable[Value] = attribute.values.values() or [True]
            inputs.certainties = {value: graph.add_input(0.0) for value in values}
        if attribute.concluded or attribute.default:
            inputs.answered = graph.add_input(-1.0)
        return inputs

    # The stages of a slot

    def single(self, slot: Slot) -> None:
        attribute, graph, node_map = slot.attribute, self.graph, self.node_map
        with graph.inside(attribute.context, attribute):
            if not attribute.concluded and not attribute.default:
                node_map.slots[slot] = self._answer_nodes(slot)
                return
            evidence = self._evidence([each for each in slot.conclusions if not each.reads_own_slot])
            held = self.combiner.combine(slot, evidence)
            if len(evidence) < len(slot.conclusions):
                node_map.before_self_reference[slot] = held
                evidence = evidence + self._evidence(
                    [each for each in slot.conclusions if each.reads_own_slot], slot
                )
                held = self.combiner.combine(slot, evidence)
            self.before_default[slot] = held
            if attribute.default and attribute.slot(attribute.default.value) is slot:
                evidence = [*evidence, self._default(attribute.default)]
                held = self.combiner.combine(slot, evidence, held)
            self._finish(slot, held, evidence)

    def predicates(self, predicates: list[Predicate]) -> None:
        self.terms.steps.predicates(predicates)
        for derivation in (derivation for each in predicates for derivation in each.derivations):
            rule = derivation.rule
            self.rules.note_failures(rule, rule, self.rules.guards(rule), *derivation.results())
        self.node_map.violations += self.rules.violations
        self.rules.violations = []

    def cycle(self, slots: list[Slot], predicates: list[Predicate]) -> None:
        graph, node_map = self.graph, self.node_map
        first = len(graph.levels)
        for slot in slots:
            with graph.inside(slot.attribute.context, slot.attribute):
                node_map.carried[slot] = graph.add_input(0.0)
        self._cycle_values(slots)
        self.predicates(predicates)
        carried = {}
        for slot in slots:
            with graph.inside(slot.attribute.context, slot.attribute):
                found = self._evidence([each for each in slot.conclusions if each.on_cycle], slot)
                node_map.evidence[slot] += found
                carried[node_map.carried[slot]] = graph.or_([each.contribution for each in found])
                self._keep_violations(slot)
        graph.close_loop(first, carried)

    def _cycle_values(self, slots: list[Slot]) -> None:
        graph, node_map = self.graph, self.node_map
        for slot in slots:
            with graph.inside(slot.attribute.context, slot.attribute):
                off_cycle = [each for each in slot.conclusions if not each.on_cycle]
                evidence = self._evidence([each for each in off_cycle if not each.reads_own_slot])
                # Rules that read their own slot see its other rules, which may all be off the cycle.
                if all(each.reads_own_slot for each in slot.conclusions if each.on_cycle):
                    node_map.before_self_reference[slot] = self.combiner.combine(slot, evidence)
                    evidence = evidence + self._evidence(
                        [each for each in off_cycle if each.reads_own_slot], slot
                    )
                held = self.before_default[slot] = self.combiner.on_cycle(slot, evidence)
                node_map.before_self_reference.setdefault(slot, held)
                self._finish(slot, held, evidence)

    def _evidence(self, conclusions: list[Conclusion], own: Slot | None = None) -> list[Evidence]:
        graph, found = self.graph, []
        owner, graph.owner = graph.owner, None
        for conclusion in conclusions:
            self.terms.own = own if conclusion.reads_own_slot else None
            found.append(self.rules.evidence(conclusion))
        graph.owner, self.terms.own = owner, None
        return found

    def _default(self, default: Conclusion) -> Evidence:
        graph, attribute = self.graph, default.attribute
        known = self.terms.known(attribute, (self.before_default[slot] for slot in attribute.slots.values()))
        valueless = self.node_map.valueless[attribute] = []
        for conclusion, ref in self.rules.valueless_firings(attribute):
            if gate := attribute.slot(conclusion.value).gate():
                ref = graph.and_([self.combiner.established(gate), ref])
            valueless.append(Evidence(conclusion, graph.holds(ref)))
        conditions = [~known, *self.rules.decided(attribute), *(~each.contribution for each in valueless)]
        contribution = self.rules.fire(conditions, default.cf)
        if attribute.type.is_scalar and default.value is not None:
            return Evidence(default, contribution, graph.constant(graph.codec.encode(default.value)))
        return Evidence(default, contribution)

    def _finish(self, slot: Slot, held: SlotNodes, evidence: list[Evidence]) -> None:
        graph, node_map = self.graph, self.node_map
        node_map.evidence[slot] = evidence
        if conflicts := self.combiner.take_conflicts():
            self.rules.violations.append(Violation(graph.or_(conflicts), "contradiction", slot))
        if self.rules.violations and slot.value is None and slot.attribute.type is not YES_NO:
            node_map.masked[slot] = graph.or_([violation.ref for violation in self.rules.violations])
            held = self._masked(held, node_map.masked[slot])
        self._keep_violations(slot)
        node_map.before_answer[slot] = node_map.slots[slot] = held
        inputs = node_map.inputs.get(slot.attribute)
        if inputs and inputs.answered is not None:
            node_map.slots[slot] = self._either(inputs.answered, self._answer_nodes(slot), held)

    def _keep_violations(self, slot: Slot) -> None:
        """Rules that are not applied, because of an answer or the hierarchy, have no faults."""
        inputs = self.node_map.inputs.get(slot.attribute)
        for violation in self.rules.violations:
            applied = [~inputs.answered] if inputs and inputs.answered is not None else []
            if gate := slot.gate():
                applied.append(self.combiner.established(gate))
            ref = self.graph.and_([*applied, violation.ref])
            if self.graph.constants.get(ref, 1) > 0:
                self.node_map.violations.append(violation._replace(ref=ref))
        self.rules.violations = []

    # Answers and faults

    def _answer_nodes(self, slot: Slot) -> SlotNodes:
        graph, inputs = self.graph, self.node_map.inputs[slot.attribute]
        best_value, certainty = inputs.value, inputs.certainty
        if best_value is None or certainty is None:
            return SlotNodes(
                {slot.value: inputs.certainties[slot.value]} if slot.value else dict(inputs.certainties)
            )

        def certainty_of(value: Value) -> Ref:
            if value not in inputs.certainties:
                inputs.certainties[value] = graph.add_input(0.0)
            code = graph.constant(graph.codec.encode(value))
            own = graph.select(graph.add(EQUAL, best_value, code), certainty, inputs.certainties[value])
            return self.combiner.exclusive(best_value, certainty, code, own)

        return SlotNodes(scalar=ScalarNodes(ValueNodes.exact(best_value, certainty), certainty, certainty_of))

    def _either(self, condition: Ref, first: SlotNodes, second: SlotNodes) -> SlotNodes:
        select, a, b = self.graph.select, first.scalar, second.scalar
        if not a or not b:
            return SlotNodes(
                {v: select(condition, ref, second.certainties[v]) for v, ref in first.certainties.items()}
            )
        return SlotNodes(
            scalar=ScalarNodes(
                ValueNodes(*map(select, [condition] * 4, a.best, b.best)),
                select(condition, a.certainty, b.certainty),
                lambda value: select(condition, a.certainty_of(value), b.certainty_of(value)),
            )
        )

    def _masked(self, held: SlotNodes, violation: Ref) -> SlotNodes:
        """What is held, or nothing while there is a fault."""

        def mask(ref: Ref, unknown: float = 0.0) -> Ref:
            return self.graph.add(MASK_ON_ERROR, ref, violation, param=unknown)

        if not (scalar := held.scalar):
            return SlotNodes({value: mask(ref) for value, ref in held.certainties.items()})
        best = ValueNodes(*map(mask, scalar.best, (math.nan, 0.0, math.nan, math.nan)))
        return SlotNodes(
            scalar=ScalarNodes(best, mask(scalar.certainty), lambda value: mask(scalar.certainty_of(value)))
        )
