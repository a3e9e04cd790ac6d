"""Reads XMLBIF 0.3. A place here is the number of a line."""

import math
from dataclasses import dataclass, field
from xml.parsers import expat

import numpy as np

from expert.beliefs.bayes_net.formats.builder import NetworkBuilder, Token
from expert.beliefs.bayes_net.network import Node
from expert.beliefs.specification import SheetFile
from expert.errors import Diagnostic, LoadError


@dataclass(slots=True)
class _Element:
    tag: str
    line: int
    node_type: str = ""
    pieces: list[Token] = field(default_factory=list)
    children: list["_Element"] = field(default_factory=list)

    def all(self, *tags: str) -> list["_Element"]:
        return [child for child in self.children if child.tag in tags]

    def word(self) -> Token:
        return Token("".join(piece.text for piece in self.pieces).strip(), self.line)


def read(file: SheetFile) -> list[Node]:
    return _XmlBifParser(file).nodes()


class _XmlBifParser:
    def __init__(self, file: SheetFile) -> None:
        self._file = file
        self._builder = NetworkBuilder(self._error)

    def nodes(self) -> list[Node]:
        network = self._only(self._only(self._parse(), "BIF"), "NETWORK")
        for variable in network.all("VARIABLE"):
            if variable.node_type.lower() in ("decision", "utility"):
                raise self._error(
                    variable.line, f"only discrete chance nodes are read, not {variable.node_type}"
                )
            states = [outcome.word().text for outcome in variable.all("OUTCOME", "VALUE")]
            self._builder.declare(self._only(variable, "NAME").word(), states)
        for definition in network.all("DEFINITION", "PROBABILITY"):
            self._define(definition)
        return self._builder.nodes()

    def _error(self, line: int, message: str, suggestion: str = "") -> LoadError:
        line = max(line, 1)
        excerpt = b"".join(self._file.content.splitlines()[line - 1 : line]).decode(errors="replace")
        column = len(excerpt) - len(excerpt.lstrip()) + 1
        return LoadError([Diagnostic(self._file.name, line, column, message, excerpt, suggestion)])

    def _only(self, element: _Element, tag: str) -> _Element:
        found = element.all(tag)
        if len(found) != 1:
            line = found[1].line if found else element.line
            raise self._error(line, f"expected one <{tag}> here, and found {len(found)}")
        return found[0]

    def _define(self, definition: _Element) -> None:
        child, cpt = self._only(definition, "FOR").word(), self._only(definition, "TABLE")
        parents = [given.word() for given in definition.all("GIVEN")]
        shape = self._builder.shape(child, parents)
        # The parser may cut a line's text anywhere, even within a number.
        texts: dict[int, list[str]] = {}
        for text, line in cpt.pieces:
            texts.setdefault(line, []).append(text)
        values, lines = [], []
        for line, pieces in texts.items():
            for text in "".join(pieces).replace(",", " ").split():
                try:
                    values.append(float(text.replace("_", "?")))
                except ValueError:
                    raise self._error(line, f"expected a probability, and found {text[:40]}") from None
                lines.append(line)
        self._builder.require_count(math.prod(shape), values, cpt.line)
        rows = self._builder.distributions(
            np.reshape(values, (-1, shape[-1])), lambda row: lines[row * shape[-1]]
        )
        self._builder.define(child, parents, rows)

    def _parse(self) -> _Element:
        parser, open_elements = expat.ParserCreate(), [_Element("", 1)]

        def start(tag: str, attributes: dict[str, str]) -> None:
            node_type = attributes.get("TYPE") or attributes.get("type", "")
            element = _Element(tag.upper(), parser.CurrentLineNumber, node_type)
            open_elements[-1].children.append(element)
            open_elements.append(element)

        def text(piece: str) -> None:
            open_elements[-1].pieces.append(Token(piece, parser.CurrentLineNumber))

        def refuse(*_: object) -> None:
            raise self._error(
                parser.CurrentLineNumber, "XML entities are not read", "Write the text in full."
            )

        parser.StartElementHandler, parser.CharacterDataHandler = start, text
        parser.EndElementHandler = lambda _: open_elements.pop()
        parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse
        try:
            parser.Parse(self._file.content, True)
        except expat.ExpatError as error:
            message = f"this is not well-formed XML: {expat.ErrorString(error.code)}"
            hint = "In a name, write < as &lt; and & as &amp;." if "invalid token" in message else ""
            raise self._error(error.lineno, message, hint) from None
        except (LookupError, ValueError):
            raise self._error(1, "this encoding cannot be read", "Save the file as UTF-8.") from None
        return open_elements[0]
