"""Explanations as trees of data, which also print and render in notebooks."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from html import escape
from typing import Any

from expert.util.deadlines import check_deadline
from expert.util.text import printable, show_certainty


@dataclass(repr=False, slots=True)
class Explanation:
    """One line of an explanation, with the lines that support it.

    `kind` is `summary`, `fact`, `rule`, `condition` or `note`. A long chain of reasoning is cut into
    sections, which are the children of the summary, so the tree is never deep.

    >>> explanation = expert.load("car").run({"gauge": "empty"}).how("gauge")
    >>> [line.text for line in explanation.walk()], explanation.to_dict()["children"][0]["detail"]
    (['gauge is empty'], 'answered')
    """

    kind: str
    text: str
    certainty: float | None = None
    detail: str = ""
    children: list[Explanation] = field(default_factory=list)
    key: str | None = None
    rule: str | None = None

    def parts(self) -> tuple[str, str, str]:
        """Returns the line's text, certainty and detail, each ready to print."""
        certainty = "" if self.certainty is None else f" (cf {show_certainty(self.certainty)})"
        text, detail = printable(self.text.replace("\n", " ")), printable(self.detail.replace("\n", " "))
        return text, certainty, detail and f": {detail}"

    def outline(self) -> Iterator[tuple[str, Explanation | None]]:
        """Yields each line with the tree drawing before it. None is the gap between two sections."""
        if self.kind == "summary":
            for place, section in enumerate(self.children):
                if place and (section.children or self.children[place - 1].children):
                    yield "", None
                yield from section.outline()
            return
        stack = [("", "", self)]
        while stack:
            guide, indent, node = stack.pop()
            yield guide, node
            for place, child in enumerate(reversed(node.children)):
                stack.append(
                    (indent + "├─ ", indent + "│  ", child)
                    if place
                    else (indent + "└─ ", indent + "   ", child)
                )

    def walk(self) -> Iterator[Explanation]:
        """Yields each line, in the order in which they print."""
        return (node for _, node in self.outline() if node)

    def to_dict(self) -> dict[str, Any]:
        """Returns the tree as JSON data."""
        check_deadline()
        fields = {"kind": self.kind, "text": self.text, "cf": self.certainty, "detail": self.detail or None}
        fields |= {"key": self.key, "rule": self.rule}
        present = {name: value for name, value in fields.items() if value is not None}
        return {**present, "children": [child.to_dict() for child in self.children]}

    def __str__(self) -> str:
        return "\n".join(guide + "".join(node.parts()) if node else "" for guide, node in self.outline())

    __repr__ = __str__

    def _repr_html_(self) -> str:
        # These classes keep notebooks from typesetting what lies between two dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{self._html()}</div>'

    def _html(self) -> str:
        text, certainty, detail = map(escape, self.parts())
        line = f"<b>{text}</b>{certainty}{detail}" if self.kind == "fact" else f"{text}{certainty}{detail}"
        inner = "".join(child._html() for child in self.children)
        if self.kind == "summary" or not inner:
            return f"<div>{line}</div>{inner}"
        return (
            f'<details open><summary>{line}</summary><div style="margin-left:1.5em">{inner}</div></details>'
        )
