"""Writes out the certainty arithmetic that explanations show."""

import math

from expert.operators.certainty import NEARLY_CERTAIN, combine
from expert.util.text import show_certainty, show_probability

_MOST_PARTS = 6


def format_product(size: float, cf: float) -> str:
    """Writes a rule's contribution as its premise times its cf, such as `0.8 × 0.9 = 0.72`."""
    premise = 1.0 if abs(size / cf - 1) < 1e-9 and abs(cf) < 1 else size / cf  # Both have been rounded.
    return f"{show_certainty(premise)} × {show_certainty(cf)} = {show_certainty(size)}"


def belief_measure(sizes: list[float], sign: int) -> float:
    """Returns MYCIN's measure of belief, or for a sign of -1 of disbelief (Shortliffe and Buchanan, 1975)."""
    doubts = [1 - size * sign for size in sizes if size * sign > 0]
    return min(1 - math.prod(doubts), NEARLY_CERTAIN) if all(doubts) else 1.0


def format_combination(sizes: list[float]) -> str:
    """Writes out how several contributions combine into one certainty."""
    belief, disbelief = (show_certainty(belief_measure(sizes, sign)) for sign in (1, -1))
    if min(sizes) < 0 < max(sizes):
        lesser = min(belief, disbelief, key=float)
        sum_ = f"({belief} - {disbelief}) / (1 - {lesser}) = {show_certainty(combine(sizes))}"
        return f"together, belief {belief} and disbelief {disbelief}: {sum_}"
    doubt = abbreviate([f"(1 - {show_certainty(abs(size))})" for size in sizes], " × ")
    if sizes[0] > 0:
        return f"together, belief 1 - {doubt} = {belief}"
    return f"together, disbelief 1 - {doubt} = {disbelief}"


def abbreviate(parts: list[str], sign: str) -> str:
    """Joins the terms of a sum or a product, with "…" in place of all but the first few."""
    return sign.join([*parts[:_MOST_PARTS], "…"] if len(parts) > _MOST_PARTS else parts)


def show_chance(p: float) -> str:
    """Formats a probability. Near 1 it has as many places as it takes to tell one from another."""
    if not 0.999 < p < 1:
        return show_probability(p)
    return f"{p:.{1 - math.floor(math.log10(1 - p))}f}".rstrip("0") if p < 1 - 1e-9 else "over 0.999999999"
