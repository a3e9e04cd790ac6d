"""Copies the value of a workbook's merged cells to each cell that they cover."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

MergedRange = tuple[tuple[int, int], tuple[int, int]]
"""The row and the column of a merged range's first cell and of its last, counted from 0."""


def is_filled(cell: Any) -> bool:
    return bool(cell.strip()) if type(cell) is str else cell is not None


def unmerged(
    rows: Iterable[tuple[int, list[Any]]], spans: Iterable[MergedRange], margin: int
) -> Iterator[tuple[int, list[Any]]]:
    """Yields the rows with merged values filled in. Rows count from 1, and omit the first `margin` columns.

    A value is copied sideways only if its row has other filled cells and the target column has a value higher
    up. So a title, or a column that is merged only to widen it, is not spread.
    """
    starting = defaultdict(list)
    for (top, left), (bottom, right) in spans:
        if left >= margin:
            starting[top + 1].append((left - margin, right - margin, bottom + 1))
    above: dict[int, tuple[Any, int]] = {}  # Each column's latest merged value, and the last row to show it.
    headed: set[int] = set()
    for number, cells in rows:
        for place, (value, last) in above.items():
            if number <= last:
                cells[place] = value
        if len(headed) < len(cells) or number in starting:
            filled = [place for place, cell in enumerate(cells) if is_filled(cell)]
            for left, right, last in starting.get(number, ()):
                for place in range(left, min(right + 1, len(cells))):
                    if place == left or (place in headed and len(filled) > 1):
                        cells[place] = cells[left]
                        above[place] = cells[left], last
            headed.update(filled)
        yield number, cells
