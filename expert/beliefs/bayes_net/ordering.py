"""Chooses the order in which to eliminate variables."""

import heapq
import math
from collections.abc import Collection, Iterable, Sequence
from random import Random
from typing import NamedTuple

_WIDEST = 40
"""No memory holds a factor over more variables."""
_ENTRIES_FOR_A_TRY = 5000
"""For each variable: about what can be summed in the time that one more try at an order takes."""
_MOST_RETRIED = 9000
"""Variables, in all the further tries together."""


class EliminationOrder(NamedTuple):
    separators: dict[int, set[int]]
    """Each variable in turn, with its neighbours when it is eliminated."""
    entries: int
    """In all the cliques."""


def elimination_order(
    scopes: Collection[Sequence[int]], sizes: Sequence[int], kept: Collection[int] = (), uses: int = 1
) -> EliminationOrder | None:
    """Returns the best of as many greedy tries as are worth their time, or None if it is far too wide."""
    best = _min_fill(scopes, sizes, kept, 0)
    if best is None:
        return None
    for attempt in range(1, min(12, _MOST_RETRIED // (len(best.separators) + 1))):
        if best.entries * uses < attempt * _ENTRIES_FOR_A_TRY * len(best.separators):
            break
        other = _min_fill(scopes, sizes, kept, attempt)
        if other and other.entries < best.entries:
            best = other
    return best


def _min_fill(
    scopes: Iterable[Sequence[int]], sizes: Sequence[int], kept: Collection[int], attempt: int
) -> EliminationOrder | None:
    """Orders greedily by min-fill. Even attempts weigh edges by states, and later ones add noise."""
    neighbours: dict[int, set[int]] = {}
    for scope in scopes:
        for variable in scope:
            neighbours.setdefault(variable, set()).update(scope)
    for variable, around in neighbours.items():
        around.remove(variable)
    random, size_of = Random(attempt), sizes.__getitem__
    noise = {variable: 1 + random.random() * 0.5 * (attempt > 1) for variable in neighbours}

    def score(variable: int) -> tuple[float, int, int]:
        around = neighbours[variable]
        if len(around) > _WIDEST:
            return math.inf, 0, variable
        if attempt % 2:
            fill = sum(len(around - neighbours[each]) - 1 for each in around)
        else:
            fill = sum(
                sizes[each] * (sum(map(size_of, around - neighbours[each])) - sizes[each]) for each in around
            )
        return fill * noise[variable], math.prod(map(size_of, around)) * sizes[variable], variable

    scores = {variable: score(variable) for variable in neighbours if variable not in kept}
    heap = sorted(scores.values())
    separators, entries = {}, 0
    while scores:
        fill, size, variable = top = heapq.heappop(heap)
        if scores.get(variable) != top:
            continue
        if fill == math.inf or entries + size > 2**_WIDEST:
            return None
        del scores[variable]
        around = separators[variable] = neighbours.pop(variable)
        entries += size
        changed = set(around)
        for each in around:
            links = neighbours[each]
            links.remove(variable)
            for other in around - links:
                if other != each:
                    if other > each:
                        changed |= links & neighbours[other]
                    links.add(other)
        for each in changed:
            if each in scores and (fresh := score(each)) != scores[each]:
                scores[each] = fresh
                heapq.heappush(heap, fresh)
    return EliminationOrder(separators, entries)
