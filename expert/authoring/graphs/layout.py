"""Layered graph drawing (Sugiyama, Tagawa and Toda, 1981): arrows run left to right, and seldom cross."""

from collections.abc import Sequence
from itertools import groupby, pairwise
from statistics import fmean
from typing import NamedTuple

from expert.errors import LimitError

Point = tuple[float, float]
Pair = tuple[int, int]

MOST_PIECES = 50_000
_COLUMN_GAP, _ROW_GAP, MARGIN = 80, 12, 30
_SWEEPS = 8


class Layout(NamedTuple):
    size: Point
    centres: list[Point]
    routes: dict[Pair, list[Point]]
    """The points that each arrow goes through, from its source to its target. A loop has none."""


def lay_out(sizes: Sequence[Point], arrows: Sequence[Pair]) -> Layout:
    """Places boxes of these sizes, and routes the arrows between them."""
    _check_size(len(sizes) + len(arrows))
    pairs = [pair for pair in dict.fromkeys(arrows) if pair[0] != pair[1]]
    column_of = _columns(len(sizes), pairs)
    chains = _chains(pairs, column_of)
    boxes = [*sizes, *[(0.0, 0.0)] * (len(column_of) - len(sizes))]
    left: list[list[int]] = [[] for _ in boxes]
    right: list[list[int]] = [[] for _ in boxes]
    for first, second in dict.fromkeys(step for chain in chains.values() for step in pairwise(chain)):
        right[first].append(second)
        left[second].append(first)
    columns: list[list[int]] = [[] for _ in range(max(column_of, default=-1) + 1)]
    for box, column in enumerate(column_of):
        columns[column].append(box)
    ys = _heights(columns, left, right, [height for _, height in boxes])

    spans, edge = [], float(MARGIN)
    for members in columns:
        spans.append((edge, edge + max((boxes[box][0] for box in members), default=0)))
        edge = spans[-1][1] + _COLUMN_GAP
    centres = [(fmean(spans[column]), y) for column, y in zip(column_of, ys, strict=True)]
    routes = {}
    for pair, chain in chains.items():
        # An arrow only bends between columns, so it cannot run through a box.
        points = [(x, ys[box]) for box in chain for x in spans[column_of[box]]]
        points[0] = centres[chain[0]][0] + boxes[chain[0]][0] / 2, ys[chain[0]]
        points[-1] = centres[chain[-1]][0] - boxes[chain[-1]][0] / 2, ys[chain[-1]]
        points = [point for point, _ in groupby(points)]
        routes[pair] = points if chain[0] == pair[0] else points[::-1]
    bottom = max((y + height / 2 for y, (_, height) in zip(ys, boxes, strict=True)), default=0)
    return Layout((max(edge - _COLUMN_GAP, 0) + MARGIN, bottom + MARGIN), centres[: len(sizes)], routes)


def _check_size(pieces: int) -> None:
    if pieces > MOST_PIECES:
        raise LimitError(
            f"this picture has more than {MOST_PIECES:,} boxes and stretches of arrow. "
            "Narrow it to a goal, or write it as DOT."
        )


def _columns(count: int, pairs: list[Pair]) -> list[int]:
    """Returns each box's column: after its sources, except round a cycle, and near its targets."""
    targets: list[list[int]] = [[] for _ in range(count)]
    for source, target in pairs:
        targets[source].append(target)
    finished: dict[int, int] = {}
    seen = set()
    for root in range(count):
        path = [] if root in seen else [(root, iter(targets[root]))]
        seen.add(root)
        while path:
            if (fresh := next((each for each in path[-1][1] if each not in seen), None)) is None:
                finished[path.pop()[0]] = len(finished)
            else:
                seen.add(fresh)
                path.append((fresh, iter(targets[fresh])))
    later: list[list[int]] = [[] for _ in range(count)]
    for pair in pairs:
        last, first = sorted(pair, key=finished.__getitem__)
        later[first].append(last)
    columns = [0] * count
    for box in reversed(finished):
        for other in later[box]:
            columns[other] = max(columns[other], columns[box] + 1)
    for box in finished:
        columns[box] = min((columns[other] - 1 for other in later[box]), default=columns[box])
    return columns


def _chains(pairs: list[Pair], column_of: list[int]) -> dict[Pair, list[int]]:
    """Returns the boxes along each arrow, one for each column, adding dummy boxes to `column_of`."""
    _check_size(len(column_of) + sum(abs(column_of[a] - column_of[b]) for a, b in pairs))
    shared: dict[Pair, int] = {}  # Arrows from one source travel together.
    chains = {}
    for pair in pairs:
        first, last = sorted(pair, key=column_of.__getitem__)
        between = []
        for column in range(column_of[first] + 1, column_of[last]):
            between.append(shared.setdefault((pair[0], column), len(column_of)))
            if between[-1] == len(column_of):
                column_of.append(column)
        chains[pair] = [first, *between, last]
    return chains


def _heights(
    columns: list[list[int]], left: list[list[int]], right: list[list[int]], heights: list[float]
) -> list[float]:
    """Returns each box's y, by sweeping to and fro and moving it to the barycentre of its neighbours."""
    ys = [0.0] * len(heights)

    def settle(members: list[int], neighbours: list[list[int]]) -> None:
        wanted = {box: fmean([ys[each] for each in neighbours[box]] or [ys[box]]) for box in members}
        members.sort(key=wanted.__getitem__)
        placed = _without_overlap([wanted[box] for box in members], [heights[box] for box in members])
        for box, y in zip(members, placed, strict=True):
            ys[box] = y

    for _ in range(_SWEEPS):
        for members in columns:
            settle(members, left)
        for members in reversed(columns):
            settle(members, right)
    both = [before + after for before, after in zip(left, right, strict=True)]
    for members in columns * 2:
        settle(members, both)
    top = min((y - height / 2 for y, height in zip(ys, heights, strict=True)), default=0)
    return [y - top + MARGIN for y in ys]


def _without_overlap(wanted: list[float], heights: list[float]) -> list[float]:
    """Returns the nearest centres that keep the order and do not overlap (pool adjacent violators)."""
    offsets, edge = [], 0.0
    for height in heights:
        offsets.append(edge + height / 2)
        edge += height + _ROW_GAP
    pools: list[tuple[float, int]] = []
    for y, offset in zip(wanted, offsets, strict=True):
        total, count = y - offset, 1
        while pools and pools[-1][0] / pools[-1][1] > total / count:
            above = pools.pop()
            total, count = total + above[0], count + above[1]
        pools.append((total, count))
    shifts = [total / count for total, count in pools for _ in range(count)]
    return [shift + offset for shift, offset in zip(shifts, offsets, strict=True)]
