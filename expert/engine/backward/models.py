"""Chooses among a model's inputs: the one that is expected to tell most for its cost comes first."""

import math

from expert.beliefs.information import information_gain
from expert.compiler.program.declarations import ModelVariable
from expert.compiler.program.terms import ModelQuery
from expert.engine.backward.goal_stack import GoalStack, ModelRequest
from expert.engine.backward.subgoals import SubgoalFinder, Subgoals
from expert.engine.cases.instances import Instance
from expert.engine.models.posterior import model_errors, posterior_of


def model_subgoals(
    finder: SubgoalFinder, about: ModelVariable | ModelQuery, instance: Instance, stack: GoalStack | None
) -> Subgoals:
    """Yields the subgoals behind a model's open inputs, the most informative first."""
    model, bounds = about.model, finder.bounds
    query, subjects = (about, about.subjects) if isinstance(about, ModelQuery) else (None, [about])
    instance = instance.ancestor(model.context)
    inference, column = finder.evaluator.inferences[model], slice(instance.column, instance.column + 1)
    (links,) = inference.open_links(bounds.low, bounds.high, column)
    links = inference.worth_asking(bounds.state, instance, links, subjects, query)
    if not links:
        return
    posterior, decision = posterior_of(bounds.state, model, instance), query and query.decision
    targets = [(each.variable.name, each.at) for each in subjects]
    names = [link.variable.name for link in links]
    with model_errors(model):
        belief = posterior.belief if set.union(*posterior.observed).isdisjoint(names) else None
        bits = information_gain(model.implementation, posterior.evidence, targets, names, belief)
        bits |= dict.fromkeys(posterior.lacking, math.inf)
        weighed = (
            inference.value_of_information.cost_benefits(bounds.state, instance, links) if decision else {}
        )
    requests = [
        ModelRequest(model, subjects, link, bits[link.variable.name], weighed.get(link)) for link in links
    ]
    for request in sorted(requests, key=_priority, reverse=True):
        attribute, own = request.link.attribute, GoalStack(request, instance, stack)
        for subgoals in finder.subgoals_for(attribute, instance.ancestor(attribute.context)):
            yield from ((subgoal, own) for subgoal in subgoals)


def _priority(request: ModelRequest) -> tuple[float, ...]:
    """Returns the sort key: free inputs first, then by net value of information or by bits for the cost."""
    cost = request.link.attribute.cost
    if cost_benefit := request.price:
        return (
            not cost_benefit.cost,
            cost_benefit.benefit.value - cost_benefit.cost,
            float(f"{request.bits:.9g}"),
        )
    return cost == 0, float(f"{request.bits / (cost or 1):.9g}")
