"""One case in the form that the plan runs on. Its instances are made only if something asks for them."""

from collections.abc import Callable
from typing import Any

from expert.engine.cases.instances import Instance, instances_by_context
from expert.engine.forward.inputs import Cells
from expert.values import Codec


class EncodedCase:
    """The input cells of a case. `case[context.index]` lists that context's instances, by column."""

    __slots__ = ("_make_tree", "_source", "_trees", "cells", "codec", "parents")

    def __init__(
        self,
        cells: list[Cells],
        parents: list[Any],
        codec: Codec,
        make_tree: Callable[[Any], Instance],
        source: object,
    ) -> None:
        """`make_tree(source)` returns the case as a tree. Nothing may change `source` afterwards."""
        self.cells = cells
        self.parents = parents
        """For each context but the root, the column of each instance's parent."""
        self.codec = codec
        self._make_tree, self._source = make_tree, source
        self._trees: list[list[list[Instance]]] = []

    def __getitem__(self, context_index: int) -> list[Instance]:
        if not self._trees:  # Of two threads that both get here, the first to finish wins.
            self._trees.append(instances_by_context(self._make_tree(self._source), len(self.cells)))
        return self._trees[0][context_index]

    def __len__(self) -> int:
        return len(self.cells)
