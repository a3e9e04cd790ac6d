"""Makes the column of advice: for each row the strongest first, and then in the order written."""

from collections import defaultdict
from itertools import count

import numpy as np

from expert.batch.columns import ListColumn
from expert.batch.write.advice_bindings import worded_bindings
from expert.batch.write.templates import TemplateFiller
from expert.compiler.program.declarations import Advice, Context
from expert.engine.cases.columns import DictionaryColumn
from expert.engine.evaluator import Evaluator
from expert.engine.forward.state import State


class AdviceColumn:
    """Gathers the advice of each block, with a code for each distinct text."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        self._codes: dict[str, int] = defaultdict(count().__next__)
        self._found: list[tuple[np.ndarray, ...]] = [(*[np.zeros(0, np.intp)] * 3, np.zeros(0))]
        """Rows, with the code of a text for each, its place in the knowledge base and its strength."""
        self._templates: dict[Advice, TemplateFiller] = {}
        self._groups = [
            (context, items, reader, np.array(list(map(self._fixed_code, items)), np.intp))
            for context, items, reader in evaluator.advice.groups
        ]

    def _fixed_code(self, advice: Advice) -> int:
        words = [part for part in advice.text if isinstance(part, str)]
        return self._codes["".join(words)] if len(words) == len(advice.text) else -1

    def add_block(self, state: State, owners: list[np.ndarray]) -> None:
        """Adds a block's advice. `owners` has the row of the batch for each column of each context."""
        for context, items, reader, fixed in self._groups:
            strengths = reader.read(state)
            for advice, row in zip(items, strengths, strict=True):
                if advice.by_binding and (row > 0).any():
                    self._add_bindings(state, advice, np.flatnonzero(row > 0), owners[context.index])
                    row[:] = 0
            places, columns = np.divmod(np.flatnonzero(strengths > 0), strengths.shape[1])
            codes = fixed.take(places)
            for place in np.unique(places[codes < 0]).tolist():
                own = slice(*places.searchsorted([place, place + 1]))
                codes[own] = self._template_codes(state, items[place], context, columns[own])
            written = np.array([each.order for each in items], np.intp).take(places)
            self._found.append(
                (owners[context.index].take(columns), codes, written, strengths[places, columns])
            )

    def _template_codes(
        self, state: State, advice: Advice, context: Context, columns: np.ndarray
    ) -> np.ndarray:
        """Returns the code of a template's text in each of these columns of the context."""
        if advice not in self._templates:
            self._templates[advice] = TemplateFiller(state.plan, advice, context)
        texts, groups = self._templates[advice].fill(state, columns)
        return np.fromiter(map(self._codes.__getitem__, texts), np.intp).take(groups)

    def _add_bindings(self, state: State, advice: Advice, columns: np.ndarray, owners: np.ndarray) -> None:
        for found, texts, indices, strengths in worded_bindings(state, advice, columns):
            codes = np.array([self._codes[text] for text in texts], np.intp).take(indices)
            self._found.append((owners.take(found), codes, np.full(len(found), advice.order), strengths))

    def column(self, size: int) -> ListColumn:
        """Returns each row's advice, in the order of a single case.

        The stable sort keeps instances in order.
        """
        rows, codes, written, strengths = map(np.concatenate, zip(*self._found, strict=True))
        order = (rows * (written.max(initial=0) + 1) + written).argsort(kind="stable")
        if (strengths != 1).any():
            weakness = (rows * 2**30 - np.round(strengths * 1e9)).take(order)  # As `rank_key` rounds.
            order = order.take(weakness.argsort(kind="stable"))
        firsts = np.unique((rows * len(self._codes) + codes).take(order), return_index=True)[1]
        order = order.take(np.sort(firsts))
        items = DictionaryColumn([None, *self._codes], codes.take(order) + 1)
        return ListColumn.of_sizes(items, np.bincount(rows.take(order), minlength=size))
