"""Makes the graphs of a hierarchy and of a Bayesian network."""

from typing import Any

from expert.api.knowledge_base import KnowledgeBase
from expert.authoring.graphs.graph import Graph, Node
from expert.beliefs.bayes_net.network import owner_of
from expert.engine.compiled import compiled_kb
from expert.engine.network_queries import chosen_model
from expert.errors import ExpertError
from expert.util.text import fold, listing
from expert.values import HIERARCHY


def hierarchy(kb: KnowledgeBase, name: str | None = None) -> Graph:
    """Returns the tree of the hierarchy with that name, or else of the only one."""
    found = {key: each for key, each in compiled_kb(kb).program.attributes.items() if each.type is HIERARCHY}
    names = [each.name for each in found.values()]
    if not found:
        raise ExpertError("this knowledge base has no hierarchy.")
    if name is None and len(found) > 1:
        raise ExpertError(f"there is more than one hierarchy. Say which: {listing(names)}.")
    if not (attribute := found.get(fold(name or names[0]))):
        raise ExpertError(f"there is no hierarchy called {name}. Use {listing(names)}.")
    graph = Graph(f"The hierarchy {attribute.name}")
    places: dict[str | None, int] = {None: graph.add(attribute, Node("goal", attribute.name))}
    for value in attribute.values.values():
        kind = "grouping" if attribute.concluded and attribute.slot(value).is_grouping else "value"
        places[value] = graph.add(value, Node(kind, value))
    for value in attribute.values.values():
        graph.join(places[attribute.parents.get(value)], places[value])
    return graph


def network(kb: KnowledgeBase, name: str | None = None) -> Graph:
    """Returns the graph of the `bayes_net` model with that name, or else of the only one."""
    model = chosen_model(compiled_kb(kb).program, name)
    implementation: Any = model.implementation
    given = {link.variable.name for link in model.links}
    graph = Graph(f"The network {model.name}")
    places = {
        each.name: graph.add(
            each.name, Node("input" if each.name in given else "variable", each.name, ", ".join(each.states))
        )
        for each in model.variables.values()
    }
    for node in implementation.nodes:
        for parent in node.parents:
            if parent in places:  # The others are the hidden helpers of a `noisy_or`.
                graph.join(places[parent], places[owner_of(node)])
    return graph
