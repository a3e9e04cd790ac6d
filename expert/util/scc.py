"""Finds the strongly connected components of a graph, which are its cycles."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import TypeVar

T = TypeVar("T", bound=Hashable)


def strongly_connected_components(needs: Mapping[T, Iterable[T]]) -> Iterator[list[T]]:
    """Yields each component after those that it needs: Tarjan's algorithm (1972), without recursion."""
    lowest: dict[T, int] = {}
    finished = len(needs)
    waiting: list[T] = []
    for root in needs:
        if root in lowest:
            continue
        lowest[root] = 0
        waiting.append(root)
        path = [(root, 0, iter(needs[root]))]
        while path:
            node, place, remaining = path[-1]
            for other in remaining:
                if other not in lowest:
                    lowest[other] = len(waiting)
                    path.append((other, len(waiting), iter(needs[other])))
                    waiting.append(other)
                    break
                if lowest[other] < lowest[node]:
                    lowest[node] = lowest[other]
            else:
                path.pop()
                if lowest[node] == place:
                    component = waiting[place:]
                    del waiting[place:]
                    lowest.update(dict.fromkeys(component, finished))
                    yield component
                else:
                    lowest[path[-1][0]] = min(lowest[path[-1][0]], lowest[node])
