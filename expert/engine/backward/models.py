"""Chooses among a model's inputs: the one that is expected to tell most for its cost comes first."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from expert.beliefs.information import information_gain
from expert.compiler.program.declarations import ModelVariable
from expert.compiler.program.terms import ModelQuery
from expert.engine.backward.goal_stack import GoalStack, ModelRequest
from expert.engine.backward.predicates import Subgoals
from expert.engine.cases.instances import Instance
from expert.engine.models.posterior import model_errors, posterior_of

if TYPE_CHECKING:
    from expert.engine.backward.next_question import BackwardChainer


def model_subgoals(
    search: BackwardChainer,
    about: ModelVariable | ModelQuery,
    instance: Instance,
    trail: GoalStack | None,
) -> Subgoals:
    model, outlook = about.model, search.bounds
    reading, subjects = (about, about.subjects) if isinstance(about, ModelQuery) else (None, [about])
    instance = instance.ancestor(model.context)
    inference, column = search.evaluator.inferences[model], slice(instance.column, instance.column + 1)
    (links,) = inference.open_links(outlook.low, outlook.high, column)
    links = inference.worth_asking(outlook.state, instance, links, subjects, reading)
    if not links:
        return
    posterior, decision = posterior_of(outlook.state, model, instance), reading and reading.decision
    targets = [(each.variable.name, each.at) for each in subjects]
    names = [link.variable.name for link in links]
    with model_errors(model):
        belief = posterior.belief if set.union(*posterior.observed).isdisjoint(names) else None
        bits = information_gain(model.implementation, posterior.evidence, targets, names, belief)
        bits |= dict.fromkeys(posterior.lacking, math.inf)
        prices = (
            inference.value_of_information.cost_benefits(outlook.state, instance, links) if decision else {}
        )
    reasons = [
        ModelRequest(model, subjects, link, bits[link.variable.name], prices.get(link)) for link in links
    ]
    for reason in sorted(reasons, key=_priority, reverse=True):
        attribute, own = reason.link.attribute, GoalStack(reason, instance, trail)
        for leads in search.subgoals_for(attribute, instance.ancestor(attribute.context)):
            yield from ((lead, own) for lead in leads)


def _priority(reason: ModelRequest) -> tuple[float, ...]:
    """What is free comes first."""
    cost = reason.link.attribute.cost
    if price := reason.price:
        return not price.cost, price.benefit.value - price.cost, float(f"{reason.bits:.9g}")
    return cost == 0, float(f"{reason.bits / (cost or 1):.9g}")
