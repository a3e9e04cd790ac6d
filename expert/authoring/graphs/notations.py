"""Writes a graph as text for Mermaid and for Graphviz."""

import re

from expert.authoring.graphs.graph import COLOURS, Graph
from expert.util.text import printable

# Mermaid reads HTML, Markdown, icons, formulas and `direction` even inside quotes.
_MERMAID_SYNTAX = re.compile(r"[^\w ,.()?'=/+-]|(?<![^\W_])_|_(?![^\W_])|^[ +=-]|[.)](?= )|(?<=direction) ")


def mermaid(graph: Graph) -> str:
    """Returns the graph as a Mermaid flowchart."""
    lines = ["flowchart LR"]
    kinds: dict[str, list[str]] = {}
    for place, node in enumerate(graph.nodes):
        label = "<br>".join(
            _MERMAID_SYNTAX.sub(lambda sign: f"#{ord(sign[0])};", each) for each in node.lines()
        )
        lines.append(f'    n{place}("{label}")' if node.is_rounded else f'    n{place}["{label}"]')
        kinds.setdefault(node.kind, []).append(f"n{place}")
    for edge in graph.edges:
        arrow = f"-.->|{edge.caption}|" if edge.caption else "-->"
        lines.append(f"    n{edge.source} {arrow} n{edge.target}")
    for kind, members in kinds.items():
        lines.append(f"    classDef {kind}_ fill:{COLOURS[kind]},stroke:#555,color:#111")
        lines.append(f"    class {','.join(members)} {kind}_")
    return "\n".join(lines) + "\n"


def dot(graph: Graph) -> str:
    """Returns the graph in Graphviz's DOT language."""
    lines = [
        "digraph {",
        f"    graph [rankdir=LR, labelloc=t, fontname=Helvetica, label={_quoted(graph.title)}]",
        "    node [shape=box, fontname=Helvetica]",
    ]
    for place, node in enumerate(graph.nodes):
        label, style = _quoted("\n".join(node.lines())), "rounded,filled" if node.is_rounded else "filled"
        lines.append(f'    n{place} [label={label}, style="{style}", fillcolor="{COLOURS[node.kind]}"]')
    for edge in graph.edges:
        style = f" [style=dashed, label={edge.caption}]" if edge.caption else ""
        lines.append(f"    n{edge.source} -> n{edge.target}{style}")
    return "\n".join([*lines, "}\n"])


def _quoted(text: str) -> str:
    """Quotes a label for Graphviz, which reads both backslash escapes and HTML entities."""
    escapes = {ord("\\"): "\\\\", ord('"'): '\\"', ord("&"): "&amp;", ord("\n"): "\\n"}
    return f'"{printable(text).translate(escapes)}"'
