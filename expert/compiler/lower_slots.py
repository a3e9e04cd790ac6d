"""Lowers a program slot by slot: its rules, then those that read it, then its default, then its answer."""

import math
from collections.abc import Iterable

from expert.compiler.graph import Graph
from expert.compiler.holdings import Evidence, Fault, Holding, Inputs, Landmarks, Scalar, Valued
from expert.compiler.lower_evidence import Weighing
from expert.compiler.lower_models import lower_model
from expert.compiler.lower_rules import RuleLowering
from expert.compiler.lower_terms import TermLowering
from expert.compiler.program import SCALAR_TYPES, Attribute, Conclusion, Model, Predicate, Program, Slot
from expert.operators.base import Ref
from expert.operators.certainty import BLANK
from expert.operators.codec import Value
from expert.operators.values import EQUAL


def lower(program: Program, assuming: bool) -> tuple[Graph, Landmarks]:
    """With `assuming`, every attribute takes an answer in place of its rules."""
    lowering = _SlotLowering(program)
    graph, marks, rules = lowering.graph, lowering.marks, lowering.rules
    # The plain flags take the first rows of each context, so that they can be filled in together.
    for attribute in sorted(program.attributes.values(), key=lambda each: not each.is_plain_flag):
        if assuming or attribute.accepts_answers:
            with graph.inside(attribute.context):
                marks.inputs[attribute] = lowering.inputs(attribute)
    for context in program.contexts[1:]:
        with graph.inside(context.parent or context):
            marks.closed[context] = graph.given(0.0)

    for component in program.order:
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

    for attribute in marks.inputs:
        if attribute.concluded and attribute.ask == "ask":
            holdings = (lowering.before_default[slot] for slot in attribute.slots.values())
            marks.known_by_rules[attribute] = lowering.terms.known(attribute, holdings)
    for advice in program.advice:
        with graph.inside(advice.context):
            marks.advice.append((advice, rules.advice(advice)))
    for stop, context in program.stops:
        with graph.inside(context):
            marks.stops.append((stop, graph.holds(lowering.terms.premise(stop.premise))))
            rules.note_failures(stop, stop, [])
    if any(each.derivations for each in program.predicates.values()):
        lowering.terms.steps.step(None, marks.faults)
    marks.faults += rules.faults
    return graph, marks


class _SlotLowering:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.graph = Graph(program.contexts[0], program.level)
        self.marks = Landmarks()
        self.terms = TermLowering(self.graph, self.marks, watches_joins=True)
        self.rules = RuleLowering(program, self.terms)
        self.before_default: dict[Slot, Holding] = {}
        self.weighing = Weighing(program, self.rules)

    def inputs(self, attribute: Attribute) -> Inputs:
        graph, inputs = self.graph, Inputs()
        if attribute.type in SCALAR_TYPES or attribute.type == "series":
            inputs.value, inputs.certainty = graph.given(math.nan), graph.given(0.0)
        else:
            values: Iterable[Value] = attribute.values.values() or [True]
            inputs.certainties = {value: graph.given(0.0) for value in values}
        if attribute.concluded or attribute.default:
            inputs.answered = graph.given(-1.0)
        return inputs

    # The stages of a slot

    def single(self, slot: Slot) -> None:
        attribute, graph, marks = slot.attribute, self.graph, self.marks
        with graph.inside(attribute.context, attribute):
            if not attribute.concluded and not attribute.default:
                marks.holdings[slot] = self._given(slot)
                return
            evidence = self._evidence([each for each in slot.conclusions if not each.reads_own_slot])
            held = self.weighing.settle(slot, evidence)
            if len(evidence) < len(slot.conclusions):
                marks.bases[slot] = held
                evidence = evidence + self._evidence(
                    [each for each in slot.conclusions if each.reads_own_slot], slot
                )
                held = self.weighing.settle(slot, evidence)
            self.before_default[slot] = held
            if attribute.default and attribute.slot(attribute.default.value) is slot:
                evidence = [*evidence, self._default(attribute.default)]
                held = self.weighing.settle(slot, evidence, held)
            self._finish(slot, held, evidence)

    def predicates(self, predicates: list[Predicate]) -> None:
        self.terms.steps.predicates(predicates)
        for derivation in (derivation for each in predicates for derivation in each.derivations):
            rule = derivation.rule
            self.rules.note_failures(rule, rule, self.rules.guards(rule), *derivation.results())
        self.marks.faults += self.rules.faults
        self.rules.faults = []

    def cycle(self, slots: list[Slot], predicates: list[Predicate]) -> None:
        graph, marks = self.graph, self.marks
        first = len(graph.times)
        for slot in slots:
            with graph.inside(slot.attribute.context, slot.attribute):
                marks.carried[slot] = graph.given(0.0)
        self._cycle_values(slots)
        self.predicates(predicates)
        carried = {}
        for slot in slots:
            with graph.inside(slot.attribute.context, slot.attribute):
                found = self._evidence([each for each in slot.conclusions if each.on_cycle], slot)
                marks.evidence[slot] += found
                carried[marks.carried[slot]] = graph.most([each.contribution for each in found])
                self._keep_faults(slot)
        graph.close_loop(first, carried)

    def _cycle_values(self, slots: list[Slot]) -> None:
        graph, marks = self.graph, self.marks
        for slot in slots:
            with graph.inside(slot.attribute.context, slot.attribute):
                off_cycle = [each for each in slot.conclusions if not each.on_cycle]
                evidence = self._evidence([each for each in off_cycle if not each.reads_own_slot])
                # Rules that read their own slot see its other rules, which may all be off the cycle.
                if all(each.reads_own_slot for each in slot.conclusions if each.on_cycle):
                    marks.bases[slot] = self.weighing.settle(slot, evidence)
                    evidence = evidence + self._evidence(
                        [each for each in off_cycle if each.reads_own_slot], slot
                    )
                held = self.before_default[slot] = self.weighing.on_cycle(slot, evidence)
                marks.bases.setdefault(slot, held)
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
        valueless = self.marks.valueless[attribute] = []
        for conclusion, ref in self.rules.valueless_firings(attribute):
            if gate := attribute.slot(conclusion.value).gate():
                ref = graph.least([self.weighing.established(gate), ref])
            valueless.append(Evidence(conclusion, graph.holds(ref)))
        conditions = [~known, *self.rules.decided(attribute), *(~each.contribution for each in valueless)]
        contribution = self.rules.fire(conditions, default.cf)
        if attribute.type in SCALAR_TYPES and default.value is not None:
            return Evidence(default, contribution, graph.constant(graph.codec.encode(default.value)))
        return Evidence(default, contribution)

    def _finish(self, slot: Slot, held: Holding, evidence: list[Evidence]) -> None:
        graph, marks = self.graph, self.marks
        marks.evidence[slot] = evidence
        if clashes := self.weighing.take_clashes():
            self.rules.faults.append(Fault(graph.most(clashes), "contradiction", slot))
        if self.rules.faults and slot.value is None and slot.attribute.type != "yes/no":
            marks.blanked[slot] = graph.most([fault.ref for fault in self.rules.faults])
            held = self._blanked(held, marks.blanked[slot])
        self._keep_faults(slot)
        marks.ruled[slot] = marks.holdings[slot] = held
        inputs = marks.inputs.get(slot.attribute)
        if inputs and inputs.answered is not None:
            marks.holdings[slot] = self._either(inputs.answered, self._given(slot), held)

    def _keep_faults(self, slot: Slot) -> None:
        """Rules that are not applied, because of an answer or the hierarchy, have no faults."""
        inputs = self.marks.inputs.get(slot.attribute)
        for fault in self.rules.faults:
            applied = [~inputs.answered] if inputs and inputs.answered is not None else []
            if gate := slot.gate():
                applied.append(self.weighing.established(gate))
            ref = self.graph.least([*applied, fault.ref])
            if self.graph.constants.get(ref, 1) > 0:
                self.marks.faults.append(fault._replace(ref=ref))
        self.rules.faults = []

    # Answers and faults

    def _given(self, slot: Slot) -> Holding:
        graph, inputs = self.graph, self.marks.inputs[slot.attribute]
        leader, certainty = inputs.value, inputs.certainty
        if leader is None or certainty is None:
            return Holding(
                {slot.value: inputs.certainties[slot.value]} if slot.value else dict(inputs.certainties)
            )

        def stored(value: Value) -> Ref:
            if value not in inputs.certainties:
                inputs.certainties[value] = graph.given(0.0)
            code = graph.constant(graph.codec.encode(value))
            own = graph.select(graph.add(EQUAL, leader, code), certainty, inputs.certainties[value])
            return self.weighing.unless_outdone(leader, certainty, code, own)

        return Holding(scalar=Scalar(Valued.exact(leader, certainty), certainty, stored))

    def _either(self, condition: Ref, first: Holding, second: Holding) -> Holding:
        select, a, b = self.graph.select, first.scalar, second.scalar
        if not a or not b:
            return Holding(
                {v: select(condition, ref, second.certainties[v]) for v, ref in first.certainties.items()}
            )
        return Holding(
            scalar=Scalar(
                Valued(*map(select, [condition] * 4, a.reading, b.reading)),
                select(condition, a.certainty, b.certainty),
                lambda value: select(condition, a.stored(value), b.stored(value)),
            )
        )

    def _blanked(self, held: Holding, fault: Ref) -> Holding:
        """What is held, or nothing while there is a fault."""

        def blank(ref: Ref, unknown: float = 0.0) -> Ref:
            return self.graph.add(BLANK, ref, fault, param=unknown)

        if not (scalar := held.scalar):
            return Holding({value: blank(ref) for value, ref in held.certainties.items()})
        reading = Valued(*map(blank, scalar.reading, (math.nan, 0.0, math.nan, math.nan)))
        return Holding(
            scalar=Scalar(reading, blank(scalar.certainty), lambda value: blank(scalar.stored(value)))
        )
