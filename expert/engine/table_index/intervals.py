"""Cuts each input's values, at the constants in the rules, into intervals within which no check differs."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from datetime import date
from typing import Any

import numpy as np

from expert.compiler.lowering.plan import Plan
from expert.compiler.program.declarations import Attribute
from expert.engine.cases.answers import Answer, read_answer
from expert.engine.table_index.branchless_search import BranchlessSearch
from expert.operators.base import Array, Indices
from expert.util.partition import Partition
from expert.values import TEXT, YES_NO, Codec, InvalidAnswer

MOST_UNCERTAIN = 1000
_LARGEST_NUMBER = 1e15
_NEARLY_EQUAL = 1e-13
_MOST_SPELLINGS, _LONGEST_SPELLING = 2000, 100


class Intervals(dict[Any, int]):
    """The intervals of one input. As a dict, it maps a raw answer to its mask, if that has one."""

    masks: list[int]
    """The mask of each interval. 0 is for one whose answers must be evaluated by themselves."""
    _find_masks: Callable[[Sequence[Answer]], list[int]]

    def __init__(self, plan: Plan, attribute: Attribute, constants: list[float]) -> None:
        self.attribute = attribute
        self._codec = plan.graph.codec
        inputs, rows = plan.node_map.inputs[attribute], plan.rows
        self.edges: list[float] = []
        self.samples: list[Answer] = [None]
        """A certain answer in each interval whose answers are all alike."""
        if inputs.value is not None and inputs.certainty is not None:
            self._rows = [rows[inputs.value], rows[inputs.certainty]]
            self._cut(constants)
        else:
            self._rows = [rows[node] for node in inputs.certainties.values()]
            self.samples += [{value: 1.0} for value in attribute.values.values()] or [1.0, -1.0]
        self._uncertain: dict[object, int] = {}
        self._by_certainties: dict[object, int] = {}

    def _cut(self, constants: list[float]) -> None:
        """Finds the edges. Whether a number very near a constant equals it is left to the operators."""
        low = max(self.attribute.low, self.attribute.type.limits[0], -_LARGEST_NUMBER)
        high = min(self.attribute.high, self.attribute.type.limits[1], _LARGEST_NUMBER)
        exact = {each for each in constants if abs(each) <= 2 * _LARGEST_NUMBER}
        margins = {each: abs(each) * _NEARLY_EQUAL for each in exact}
        starts = sorted(each - margin for each, margin in margins.items())
        ends = sorted(each + margin for each, margin in margins.items())
        in_range = low, math.nextafter(high, math.inf)
        self.edges = sorted({*in_range, *Partition(exact).least_floats(), *starts, *ends})
        self._search = BranchlessSearch(self.edges)
        values: dict[float, Any] = {edge: float(edge) for edge in self.edges}
        if self.attribute.type is TEXT:  # A function may be given it, so it cannot be just any code.
            named = {code: str(self._codec.decode(TEXT, code)) for code in exact}
            values = dict.fromkeys(self.edges, "?" + max(named.values(), key=len, default="")) | named
        for edge in self.edges:
            is_clear = edge in exact or bisect_right(starts, edge) == bisect_right(ends, edge)
            self.samples.append({values[edge]: 1.0} if is_clear and low <= edge <= high else None)

    def take_masks(self, find_masks: Callable[[Sequence[Answer]], list[int]]) -> None:
        """Computes each interval's mask. Those for uncertain answers are computed as they come."""
        self._find_masks = find_masks
        found = iter(find_masks([*filter(None, self.samples), None]))
        self.masks = [next(found) if sample else 0 for sample in self.samples]
        self[None] = next(found)

    def mask_for(self, answer: Answer) -> int:
        if answer is None:
            return self[None]
        key: object = tuple(answer.items()) if isinstance(answer, dict) else answer
        if isinstance(answer, dict) and self.edges:
            (value, certainty), *others = answer.items()
            interval = bisect_right(self.edges, Codec(self._codec).encode(value))
            if others or not self.masks[interval]:
                return 0
            if certainty == 1:
                return self.masks[interval]
            key = interval, certainty
        elif answer in self.samples:
            return self.masks[self.samples.index(answer)]
        if key not in self._uncertain and len(self._uncertain) < MOST_UNCERTAIN:
            self._uncertain[key] = self._find_masks([answer])[0]
        return self._uncertain.get(key, 0)

    def __missing__(self, raw: Any) -> int:
        if type(raw) not in (str, bool, date) or (type(raw) is bool and self.attribute.type is not YES_NO):
            raise KeyError(raw)
        return self._read(raw, self, raw)

    def of_certainties(self, raw: dict[Any, Any]) -> int:
        """Returns the mask for a raw answer that is a dict."""
        key = (*raw.items(), *map(type, raw), *map(type, raw.values()))  # True is not the same as 1.
        return self._by_certainties.get(key) or self._read(raw, self._by_certainties, key)

    def _read(self, raw: Any, known: dict[Any, int], key: object) -> int:
        try:
            mask = self.mask_for(read_answer(self.attribute, raw))
        except InvalidAnswer:
            mask = 0
        if not mask:
            raise KeyError(raw)
        if len(known) < _MOST_SPELLINGS and len(str(raw)) <= _LONGEST_SPELLING:
            known[key] = mask
        return mask

    def of_columns(self, input_rows: Array) -> Indices:
        """Returns the interval of each column's answer in the input rows, or 0 if it is not certain."""
        first = input_rows[self._rows[0]]
        if self.edges:
            intervals = self._search.edges_reached(first)
            intervals *= input_rows[self._rows[1]] == 1
            return intervals
        found = np.zeros(len(first), np.min_scalar_type(len(self.samples)))
        proofs = (
            (input_rows[row] == 1 for row in self._rows)
            if self.attribute.values
            else (first == 1, first == -1)
        )
        for interval, is_proved in enumerate(proofs, 1):
            found += is_proved * found.dtype.type(interval)
        return found.astype(np.intp)
