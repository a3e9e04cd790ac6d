"""Caches what one explanation looks up in a state, so that an attribute with many values is read once."""

from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from expert.compiler.lowering.node_map import Evidence
from expert.compiler.program.declarations import Attribute, Conclusion, Predicate, Slot
from expert.engine.cases.fact_rows import Row
from expert.engine.cases.instances import Instance
from expert.engine.error_messages import contributions_by_value
from expert.engine.forward.ranking import Finding
from expert.engine.forward.readout import certainty_of, findings
from expert.engine.forward.state import State
from expert.engine.predicates.query_engine import QueryEngine
from expert.explain.privacy import hidden_predicates
from expert.operators.certainty import round_one_cf
from expert.values import YES_NO, Value


class Contribution(NamedTuple):
    """What one conclusion of a rule gives to one value."""

    evidence: Evidence
    size: float
    """The signed contribution, which is 0 if the rule did not fire."""
    value: Value | None

    @property
    def conclusion(self) -> Conclusion:
        return self.evidence.conclusion


class LookupCache:
    """The findings, contributions and query engines of one state, each made on first use."""

    def __init__(self, state: State) -> None:
        self.state = state
        self.hidden_predicates = hidden_predicates(state.plan)
        self._findings: dict[tuple[Attribute, Instance], dict[Value, float]] = {}
        self._query_engines: dict[Slot | None, QueryEngine] = {}
        self._contributions: dict[tuple[Slot, Instance], dict[Value | None, list[Contribution]]] = {}
        self._fired: dict[tuple[Slot, Instance], dict[Value | None, list[Contribution]]] = {}

    def query_engine(self, own: Slot | None) -> QueryEngine:
        if own not in self._query_engines:
            self._query_engines[own] = QueryEngine.of(
                self.state, self.state.instances[0][0], own, factoring=False
            )
        return self._query_engines[own]

    @cached_property
    def case_facts(self) -> dict[Predicate, dict[Row, float]]:
        return self.query_engine(None).facts.of_case()

    def _found(self, attribute: Attribute, instance: Instance) -> dict[Value, float]:
        key = attribute, instance.ancestor(attribute.context)
        if key not in self._findings:
            self._findings[key] = dict(findings(self.state, *key))
        return self._findings[key]

    def top_finding(self, attribute: Attribute, instance: Instance) -> Finding | None:
        """Returns the attribute's most certain finding, whether or not it holds."""
        return next((Finding(*item) for item in self._found(attribute, instance).items()), None)

    def certainty(self, attribute: Attribute, value: Value, instance: Instance) -> float:
        is_weighed = not attribute.values and attribute.type is not YES_NO
        found = self._found(attribute, instance).get(value) if is_weighed else None
        return certainty_of(self.state, attribute, value, instance) if found is None else found

    def contributions(self, slot: Slot, instance: Instance) -> dict[Value | None, list[Contribution]]:
        """Returns the slot's contributions by value. Under None are expressions that did not fire."""
        if (slot, instance) not in self._contributions:
            by_value = self._contributions[slot, instance] = defaultdict(list)
            contributing = set(map(id, self.state.contributing(slot, instance)))
            for evidence in self.state.plan.node_map.evidence.get(slot, []):
                found = self._contributions_of(evidence, instance) if id(evidence) in contributing else []
                if not found or evidence.conclusion.is_bag:
                    found.append(Contribution(evidence, 0.0, evidence.conclusion.value))
                for contribution in found:
                    by_value[contribution.value].append(contribution)
        return self._contributions[slot, instance]

    def fired(self, slot: Slot, value: Value, instance: Instance) -> list[Contribution]:
        """Returns the contributions to a value that are not 0, largest first."""
        if (slot, instance) not in self._fired:
            by_value = self._fired[slot, instance] = defaultdict(list)
            for evidence in self.state.contributing(slot, instance):
                for contribution in self._contributions_of(evidence, instance):
                    by_value[contribution.value].append(contribution)
        return sorted(
            self._fired[slot, instance].get(value, []), key=lambda contribution: -abs(contribution.size)
        )

    def _contributions_of(self, evidence: Evidence, instance: Instance) -> list[Contribution]:
        claimed = contributions_by_value(self.state, evidence, instance)
        return [Contribution(evidence, size, value) for value, raw in claimed if (size := round_one_cf(raw))]
