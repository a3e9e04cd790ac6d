"""Exact running sums, so that neither the order of the terms nor a term that has gone leaves any trace.

A sum is an expansion: floats whose bits do not overlap, and whose exact sum it is (Shewchuk 1997, "Adaptive
precision floating-point arithmetic", as in `math.fsum`). Most have one or two such partials. They are the
nodes of a linked list, smallest first. Node 0 ends a list, and its link starts the list of free nodes.
"""

from typing import Any

# A term is scaled down, so that no partial overflows even if the whole sum does.
_SCALE = 2.0**32


def has_two_free_nodes(links: Any) -> bool:
    found: bool = links[0] != 0 and links[links[0]] != 0
    return found


def add_exactly(partials: Any, links: Any, node: int, term: float) -> tuple[int, float]:
    """Adds to the list that starts at a node. Returns its new start, and the float nearest to its sum.

    It takes at most one free node.
    """
    carried, largest = term / _SCALE, 0
    while node:
        following, partial = links[node] + 0, partials[node]
        total = carried + partial
        taken = total - carried
        error = (carried - (total - taken)) + (partial - taken)  # Knuth's two-sum.
        if error != 0:
            partials[node], links[node], largest = error, largest, node
        else:
            links[node], links[0] = links[0], node
        node, carried = following, total
    if carried != 0:
        node = links[0] + 0
        links[0] = links[node]
        partials[node], links[node], largest = carried, largest, node
    return _reverse_and_round(partials, links, largest)


def _reverse_and_round(partials: Any, links: Any, node: int) -> tuple[int, float]:
    """Takes a list that is largest first."""
    smallest, total, error, is_rounded = 0, 0.0, 0.0, False
    while node:
        following, partial = links[node] + 0, partials[node]
        if error == 0:
            error = partial - ((total + partial) - total)
            total += partial
        elif not is_rounded:
            is_rounded = True
            if (error < 0) == (partial < 0) and (total + 2 * error) - total == 2 * error:
                total += 2 * error  # It seemed to lie halfway between two floats, but is past that.
        links[node], smallest = smallest, node
        node = following
    return smallest, total * _SCALE
