"""Constraints over variables with a few states each, and a backtracking solver with a budget of steps."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from operator import or_
from typing import Any

Constraint = tuple[int, Any]
"""`(variable, mask of its allowed states)`, or `(ALL or ANY, constraints)`."""

Box = dict[int, int]
"""A mask of allowed states for each variable. A variable that is absent may have any state."""

ALL, ANY = -1, -2
ALWAYS: Constraint = (ALL, ())
NEVER: Constraint = (ANY, ())

_STEPS = 2000
_FEW_MASKS = 32


def combine(connective: int, constraints: Iterable[Constraint]) -> Constraint:
    """Returns the ALL or ANY of the constraints, flattened and with one mask for each variable."""
    masks: Box = {}
    others: list[Constraint] = []
    for constraint in constraints:
        for head, body in constraint[1] if constraint[0] == connective else (constraint,):
            if head >= 0:
                if head in masks:
                    body = masks[head] & body if connective == ALL else masks[head] | body
                if not body:
                    return NEVER
                masks[head] = body
            elif body:
                others.append((head, body))
            else:
                return head, body
    parts = (*masks.items(), *others)
    return parts[0] if len(parts) == 1 else (connective, parts)


def conjuncts(constraint: Constraint) -> Sequence[Constraint]:
    return constraint[1] if constraint[0] == ALL else (constraint,)


def box_of(constraint: Constraint) -> Box:
    """Returns the masks that the constraint requires outright, ignoring its disjunctions."""
    return {head: body for head, body in conjuncts(constraint) if head >= 0}


class _OutOfSteps(Exception):
    pass


class _Backtracker:
    def __init__(self, steps: int) -> None:
        self._steps = steps

    def run(self, constraint: Constraint) -> Box | None:
        """Returns a box of solutions, or None. Propagates masks, then branches on the shortest ANY."""
        stack: list[tuple[Box, Constraint, list[Constraint]]] = [({}, constraint, [])]
        while stack:
            box, chosen, rest = stack.pop()
            constraint = combine(ALL, (self._simplify(box, each) for each in (chosen, *rest)))
            if constraint == NEVER:
                continue
            demands, choices = box_of(constraint), [each for each in conjuncts(constraint) if each[0] < 0]
            box = box | demands
            if not choices:
                return box
            if demands:
                stack.append((box, ALWAYS, choices))
            else:
                choices.sort(key=lambda each: len(each[1]))
                stack += [(box, option, choices[1:]) for option in reversed(choices[0][1])]
        return None

    def _simplify(self, box: Box, constraint: Constraint) -> Constraint:
        self._steps -= 1
        if self._steps < 0:
            raise _OutOfSteps
        head, body = constraint
        if head < 0:
            return combine(head, (self._simplify(box, each) for each in body))
        if (left := box.get(head)) is None:
            return constraint
        both = left & body
        return ALWAYS if both == left else (head, both) if both else NEVER


def is_unsatisfiable(constraint: Constraint, steps: int = _STEPS) -> bool:
    """Whether the solver shows, within its budget of `steps`, that the constraint has no solution."""
    if all(head >= 0 for head, _ in conjuncts(constraint)):
        return False
    try:
        return _Backtracker(steps).run(constraint) is None
    except _OutOfSteps:
        return False


def find_example(constraint: Constraint, steps: int = _STEPS) -> Box | None:
    """Returns a box whose every point meets the constraint, or None if none is found within `steps`."""
    try:
        return _Backtracker(steps).run(constraint)
    except _OutOfSteps:
        return None


def set_bits(number: int) -> Iterator[int]:
    """Yields the positions of the bits that are set, lowest first."""
    while number:
        lowest = number & -number
        yield lowest.bit_length() - 1
        number ^= lowest


class OverlapIndex:
    """Finds the boxes that may overlap a given one, without comparing each pair."""

    def __init__(self, boxes: Sequence[Box]) -> None:
        self._boxes = boxes
        users: dict[int, dict[int, int]] = defaultdict(lambda: defaultdict(int))
        for place, box in enumerate(boxes):
            for variable, mask in box.items():
                users[variable][mask] |= 1 << place
        self._disjoint = {variable: _disjoint_boxes(masks) for variable, masks in users.items()}

    def before(self, place: int) -> int:
        """Returns a bit set of the earlier boxes that may overlap the box at `place`."""
        apart = 0
        for variable, mask in self._boxes[place].items():
            apart |= self._disjoint[variable][mask]
        return ((1 << place) - 1) & ~apart


def _disjoint_boxes(users: dict[int, int]) -> dict[int, int]:
    """Maps each mask of one variable to a bit set of the boxes whose masks are disjoint from it.

    `users` maps each mask to the boxes that have it. With many masks, only their lowest and highest bits are
    compared, so some disjoint pairs are missed.
    """
    if len(users) <= _FEW_MASKS:
        return {mask: sum(each for other, each in users.items() if not mask & other) for mask in users}
    spans = [((mask & -mask).bit_length(), mask.bit_length(), mask) for mask in users]
    by_start, by_end = sorted(spans), sorted(spans, key=lambda span: span[1])
    starts, ends = [span[0] for span in by_start], [span[1] for span in by_end]
    below = [0, *accumulate((users[span[2]] for span in by_end), or_)]
    above = [0, *accumulate((users[span[2]] for span in reversed(by_start)), or_)]
    return {
        mask: below[bisect_left(ends, start)] | above[len(starts) - bisect_right(starts, end)]
        for start, end, mask in spans
    }
