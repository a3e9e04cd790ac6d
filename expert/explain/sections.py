"""Keeps an explanation readable: explains each fact once, and moves deep ones to separate sections."""

from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import replace

from expert.explain.explanation import Explanation
from expert.explain.scope import Scope

FACT_DEPTH = 8
_MOST_DEPTH = 3 * FACT_DEPTH

Reasons = Callable[[Scope], list[Explanation]]


class Sections:
    """Remembers what one explanation has covered, and what it has put off to a later section."""

    def __init__(self) -> None:
        self._deferred: deque[tuple[Hashable, Explanation, Scope, Reasons]] = deque()
        self._cross_references: dict[Hashable, str] = {}

    def expand(self, identity: Hashable, line: Explanation, scope: Scope, reasons: Reasons) -> Explanation:
        """Returns the line with its reasons under it, or with "see above" or "see below" in their place."""
        if identity not in self._cross_references and scope.depth >= _MOST_DEPTH:
            self._cross_references[identity] = "see below"
            self._deferred.append((identity, replace(line), replace(scope, depth=0), reasons))
        if identity in self._cross_references:
            line.detail = "; ".join(filter(None, [line.detail, self._cross_references[identity]]))
        else:
            self._cross_references[identity] = "see above"
            line.children = reasons(scope.deeper(FACT_DEPTH))
        return line

    def condition(self, identity: Hashable, line: Explanation, scope: Scope, reasons: Reasons) -> Explanation:
        """Like `expand`, but never defers to a later section. It is for a condition over many instances."""
        if identity in self._cross_references:
            line.detail = "see above"
        else:
            self._cross_references[identity] = "see above"
            line.children = reasons(scope)
        return line

    def finish(self, first: list[Explanation]) -> Explanation:
        """Returns the whole explanation: these sections, and then those that were put off."""
        sections = list(first)
        while self._deferred:
            identity, line, scope, reasons = self._deferred.popleft()
            del self._cross_references[identity]
            sections.append(self.expand(identity, line, scope, reasons))
        return Explanation("summary", "", children=sections)
