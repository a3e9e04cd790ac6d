"""Weighs what an input of a model is worth to its decisions against what it costs to ask."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from expert.beliefs.decisions import InformationValue
from expert.compiler.analysis.stratify import conclusion_reads
from expert.compiler.program.declarations import Attribute, Decision, Link, Model, Program, Slot
from expert.engine.cases.instances import Instance
from expert.engine.forward.state import State
from expert.engine.models.posterior import cache_of, posterior_of


class CostBenefit(NamedTuple):
    """The value of one answer to some decisions, and the cost of asking."""

    decisions: Sequence[Decision]
    benefit: InformationValue
    cost: float

    @property
    def repays_cost(self) -> bool:
        return not self.cost or self.benefit.value > self.cost


class ValueOfInformation:
    """Computes the value of information and the cost of asking, for the inputs of one model."""

    def __init__(self, program: Program, model: Model) -> None:
        self.model = model
        self.decisions = [each for each in program.decisions.values() if each.model is model]
        self._questions = cache(_questions_behind)

    def cost_benefits(
        self, state: State, instance: Instance, links: Sequence[Link]
    ) -> dict[Link, CostBenefit]:
        return {
            link: CostBenefit(
                self.decisions, self._total_value(state, instance, link, links), self.cost(link, instance)
            )
            for link in links
        }

    def cost(self, link: Link, instance: Instance) -> float:
        """Returns an input's cost. If rules conclude it and it has none, that of their cheapest question."""
        if link.attribute.cost is not None or not link.attribute.concluded:
            return link.attribute.cost or 0.0
        costs = (
            each.cost or 0.0
            for each in self._questions(link.attribute)
            if not (instance.context.sees(each.context) and each in instance.ancestor(each.context).answers)
        )
        return min(costs, default=0.0)

    def _total_value(
        self, state: State, instance: Instance, link: Link, links: Sequence[Link]
    ) -> InformationValue:
        """Returns an answer's value summed over every decision, in every instance that shares it."""
        top = instance.ancestor(link.attribute.context)
        known = cache_of(state, self.model).information_values
        if (link, top) not in known:
            together = links if top is instance else [link]
            found = [
                posterior_of(state, self.model, sharer).information_values(each, together)[link]
                for sharer in top.descendants(self.model.context)
                for each in self.decisions
            ]
            total = float(f"{sum(each.value for each in found):.12g}")
            known[link, top] = InformationValue(total, any(each.is_bound for each in found))
        return known[link, top]


def _questions_behind(attribute: Attribute) -> list[Attribute]:
    reached, waiting = {attribute: None}, [attribute]
    while waiting:
        conclusions = (each for slot in waiting.pop().slots.values() for each in slot.conclusions)
        for read in (read for each in conclusions for read in conclusion_reads(each)):
            if isinstance(read, Slot) and read.attribute not in reached:
                reached[read.attribute] = None
                waiting.append(read.attribute)
    return [each for each in reached if each.ask or not each.concluded]
