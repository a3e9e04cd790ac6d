"""A graph to be drawn, whatever the format."""

import textwrap
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

from expert.util.text import printable

_LINE_LENGTH, _MOST_LINES = 32, 8

COLOURS = {
    "input": "#dcecfb",
    "attribute": "#ffffff",
    "goal": "#cdeecf",
    "predicate": "#d5f1ee",
    "context": "#e6e2d8",
    "rule": "#fff1c2",
    "table": "#ffdfb8",
    "model": "#e6dcf7",
    "decision": "#f9d9e6",
    "advice": "#e9f5d0",
    "value": "#ffffff",
    "grouping": "#eeeeee",
    "variable": "#e6dcf7",
    "fact": "#ffffff",
    "condition": "#d5f1ee",
    "note": "#eeeeee",
}


class Node(NamedTuple):
    """A box. Its `kind` is a key of `COLOURS`."""

    kind: str
    label: str
    detail: str = ""
    """The tooltip."""

    @property
    def is_rounded(self) -> bool:
        return self.kind not in ("rule", "table", "model", "decision", "note")

    def lines(self) -> list[str]:
        """Returns the label, wrapped to fit a box."""
        parts = printable(self.label).split("\n")
        lines = [line for part in parts for line in textwrap.wrap(part, _LINE_LENGTH)] or [" "]
        return lines if len(lines) <= _MOST_LINES else [*lines[: _MOST_LINES - 1], "…"]


class Edge(NamedTuple):
    """An arrow. Its ends are positions in the list of nodes."""

    source: int
    target: int
    kind: str = "feeds"
    """`feeds`, `against`, `overrides` or `gates`. All but `feeds` are drawn dashed, with a caption."""

    @property
    def caption(self) -> str:
        return "" if self.kind == "feeds" else self.kind


class Graph:
    """A directed graph with a title."""

    def __init__(self, title: str) -> None:
        self.title = title
        self.nodes: list[Node] = []
        self._edges: dict[Edge, None] = {}
        self._places: dict[Hashable, int] = {}

    @property
    def edges(self) -> list[Edge]:
        return list(self._edges)

    def add(self, identity: Hashable, node: Node) -> int:
        """Adds the node, unless one has this identity already, and returns its position."""
        if identity not in self._places:
            self._places[identity] = len(self.nodes)
            self.nodes.append(node)
        return self._places[identity]

    def join(self, source: int, target: int, kind: str = "feeds") -> None:
        self._edges[Edge(source, target, kind)] = None

    def leading_to(self, ends: Iterable[int]) -> "Graph":
        """Returns the part of the graph from which these nodes can be reached."""
        sources: list[list[int]] = [[] for _ in self.nodes]
        for edge in self._edges:
            sources[edge.target].append(edge.source)
        kept, waiting = set(), list(ends)
        while waiting:
            if (place := waiting.pop()) not in kept:
                kept.add(place)
                waiting += sources[place]
        part = Graph(self.title)
        places = {place: part.add(place, self.nodes[place]) for place in sorted(kept)}
        for source, target, kind in self._edges:
            if target in kept:
                part.join(places[source], places[target], kind)
        return part

    def to_dict(self) -> dict[str, Any]:
        return {
            "title": self.title,
            "nodes": [{"id": place, **node._asdict()} for place, node in enumerate(self.nodes)],
            "edges": [edge._asdict() for edge in self._edges],
        }
