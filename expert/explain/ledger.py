"""What one explanation has looked up in a state, so that a wide attribute is only read once."""

from collections import defaultdict
from typing import NamedTuple

from expert.compiler.holdings import Evidence
from expert.compiler.program import Attribute, Slot
from expert.engine.case import Instance
from expert.engine.faults import concluded_value
from expert.engine.readout import Finding, certainty_of, findings
from expert.engine.state import State
from expert.operators.certainty import neat_one
from expert.operators.codec import Value


class Claim(NamedTuple):
    evidence: Evidence
    size: float
    """The signed contribution, which is 0 if the rule did not fire."""


class Ledger:
    def __init__(self, state: State) -> None:
        self.state = state
        self._findings: dict[tuple[Attribute, Instance], dict[Value, float]] = {}
        self._claims: dict[tuple[Slot, Instance], dict[Value | None, list[Claim]]] = {}

    def _found(self, attribute: Attribute, instance: Instance) -> dict[Value, float]:
        key = attribute, instance.up(attribute.context)
        if key not in self._findings:
            self._findings[key] = dict(findings(self.state, *key))
        return self._findings[key]

    def leader(self, attribute: Attribute, instance: Instance) -> Finding | None:
        return next((Finding(*item) for item in self._found(attribute, instance).items()), None)

    def certainty(self, attribute: Attribute, value: Value, instance: Instance) -> float:
        is_weighed = not attribute.values and attribute.type != "yes/no"
        found = self._found(attribute, instance).get(value) if is_weighed else None
        return certainty_of(self.state, attribute, value, instance) if found is None else found

    def claims(self, slot: Slot, instance: Instance) -> dict[Value | None, list[Claim]]:
        """The slot's conclusions by value. Under None are those with an expression that did not fire."""
        if (slot, instance) not in self._claims:
            by_value = self._claims[slot, instance] = defaultdict(list)
            for evidence in self.state.plan.marks.evidence.get(slot, []):
                size = neat_one(self.state.read(evidence.contribution, instance))
                value = concluded_value(self.state, evidence, instance) if size else evidence.conclusion.value
                by_value[value].append(Claim(evidence, size))
        return self._claims[slot, instance]

    def fired(self, slot: Slot, value: Value, instance: Instance) -> list[Claim]:
        """The contributions to a value, largest first."""
        claims = self.claims(slot, instance).get(value, [])
        return sorted((claim for claim in claims if claim.size), key=lambda claim: -abs(claim.size))
