"""Turns explanations into a graph, in which a fact has one node however often it is used."""

import re

from expert.authoring.graphs.graph import Graph, Node
from expert.explain.explanation import Explanation

_POINTER = re.compile(r"(?:^|; )see (?:above|below)$")


def proof(*explanations: Explanation) -> Graph:
    """Returns a graph with an arrow from each reason to what it supports."""
    graph = Graph("Proof")
    explained: set[int] = set()

    def draw(line: Explanation, supported: int | None) -> None:
        text, certainty, _ = line.parts()
        is_fact = line.kind == "fact"
        detail = _POINTER.sub("" if is_fact else "drawn elsewhere", line.detail)
        label = "\n".join(filter(None, [text + certainty, detail]))
        kind = "input" if is_fact and detail in ("answered", "assumed") else line.kind
        place = graph.add((line.key, label) if is_fact else id(line), Node(kind, label, label))
        if supported is not None:
            graph.join(place, supported)
        if line.children and place not in explained:
            explained.add(place)
            for child in line.children:
                draw(child, place)

    for explanation in explanations:
        for section in explanation.children if explanation.kind == "summary" else [explanation]:
            draw(section, None)
    return graph
