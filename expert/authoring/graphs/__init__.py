"""`expert graph`: `rules`, `structures` and `proofs` make a `Graph`, and `notations` and `page` draw it."""

from expert.authoring.graphs.graph import Edge, Graph, Node
from expert.authoring.graphs.notations import dot, mermaid
from expert.authoring.graphs.page import page, svg
from expert.authoring.graphs.proofs import proof
from expert.authoring.graphs.rules import dependencies
from expert.authoring.graphs.structures import hierarchy, network

__all__ = [
    "Edge",
    "Graph",
    "Node",
    "dependencies",
    "dot",
    "hierarchy",
    "mermaid",
    "network",
    "page",
    "proof",
    "svg",
]
