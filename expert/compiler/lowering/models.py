"""Lowers a model to a step of the graph, which reads its attributes and has a node for each query."""

from __future__ import annotations

from typing import TYPE_CHECKING

from expert.compiler.lowering.graph import node_of
from expert.compiler.lowering.node_map import LinkNodes, ModelStep, Violation
from expert.compiler.program import terms
from expert.compiler.program.declarations import Link, Model
from expert.operators.base import Ref
from expert.operators.certainty import COUNT_CERTAIN, EXCLUSIVE

if TYPE_CHECKING:
    from expert.compiler.lowering.terms import TermLowering


def lower_model(model: Model, lowering: TermLowering) -> None:
    graph = lowering.graph
    with graph.inside(model.context):
        links = [LinkNodes(link, _refs(link, lowering)) for link in model.links]
        step = lowering.node_map.models[model] = ModelStep(model, links, graph.constant(0.0))
        violation = _node(step, None, [], lowering)
    lowering.node_map.violations.append(Violation(violation, "model", None, (violation,)))


def _refs(link: Link, lowering: TermLowering) -> list[Ref]:
    graph, slot_nodes = lowering.graph, lowering.slot_nodes(link.attribute.slots[None])
    if slot_nodes.scalar:
        return [graph.broadcast(slot_nodes.scalar.certainty), graph.broadcast(slot_nodes.scalar.best.value)]
    found = {link.states[value]: graph.broadcast(ref) for value, ref in slot_nodes.certainties.items()}
    if True in link.states:
        found[link.states[False]] = ~found[link.states[True]]
    if len(found) == len(link.variable.states):
        return [found[place] for place in range(len(found))]
    # A state that the attribute lacks is still the rival of a certain value.
    lacking = graph.add(EXCLUSIVE, graph.constant(0.0), graph.add(COUNT_CERTAIN, *found.values()))
    return [found.get(place, lacking) for place in range(len(link.variable.states))]


def lower_model_query(query: terms.ModelQuery, lowering: TermLowering) -> Ref:
    with lowering.graph.inside(query.model.context):
        limits = [lowering.value(each).value for each in query.limits]
        node = _node(lowering.node_map.models[query.model], query, limits, lowering)
    return lowering.graph.broadcast(node)


def _node(step: ModelStep, query: terms.ModelQuery | None, limits: list[Ref], lowering: TermLowering) -> Ref:
    graph, key = lowering.graph, (query and query.text, *limits)
    if key not in step.nodes:
        if query and query.like:  # Its states become texts of the knowledge base.
            for state in query.like.values.values():
                graph.codec.encode(state)
        after = max((graph.levels[node_of(ref)] for ref in (*step.reads, *limits)), default=0)
        step.nodes[key] = graph.add_unshared(step, [step.nothing], len(step.outputs), after)
        step.outputs.append((query, limits))
    return step.nodes[key]
