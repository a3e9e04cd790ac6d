"""Running sums of terms and of evidence, which depend neither on their order nor on terms since removed.

An exact sum is an expansion: floats whose bits do not overlap, and which add up to it (Shewchuk 1997,
"Adaptive precision floating-point arithmetic", as in `math.fsum`). Most have one or two such partials. They
are the nodes of a linked list, smallest first. Node 0 ends a list, and its link starts that of free nodes.
"""

import math
from typing import Any

from expert.operators.double_double_kernel import two_product, two_sum

# A term is scaled down, so that no partial overflows even if the whole sum does.
_SCALE = 2.0**32
_NEARLY_CERTAIN = math.nextafter(1.0, 0.0)


def add_evidence(old: float, residue: float, new: float, is_logarithm: bool) -> tuple[float, float]:
    """Gives `old + new - old * new` for certainties, or the sum for logarithms of doubts, and its residue.

    The residue is what rounding has left out. With it there are about 32 digits, so the order of the evidence
    does not reach the 16 that are read.
    """
    total, error = two_sum(old, new)
    if is_logarithm:
        return (total, 0.0) if math.isinf(total) else two_sum(total, error + residue)
    product, product_error = two_product(old, new)
    total, last_error = two_sum(total, -product)
    total, residue = two_sum(total, error + last_error - product_error + residue * (1 - new))
    return (total, residue) if total < 1 else (_NEARLY_CERTAIN, 0.0)


def has_free_nodes(links: Any) -> bool:
    """Whether there are nodes for the head, the tail and the error of one more term."""
    found: bool = links[0] != 0 and links[links[0]] != 0 and links[links[links[0]]] != 0
    return found


def tail_of_sum(partials: Any, links: Any, node: int, head: float) -> float:
    """Returns what the list that starts at a node has beyond the float nearest to its sum."""
    total, lost = 0.0, 0.0
    while node:
        total, error = two_sum(total, partials[node])
        node, lost = links[node] + 0, lost + error
    return ((total - head / _SCALE) + lost) * _SCALE


def add_exactly(partials: Any, links: Any, node: int, term: float) -> tuple[int, float]:
    """Adds to the list that starts at a node. Returns its new start, and the float nearest to its sum.

    It takes at most one free node.
    """
    carried, largest = term / _SCALE, 0
    while node:
        following, partial = links[node] + 0, partials[node]
        total, error = two_sum(carried, partial)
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
    """Reverses a list that is largest first. Returns its start, and its correctly rounded sum."""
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
