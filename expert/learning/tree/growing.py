"""Grows a decision tree and prunes it, much as C4.5 does (Quinlan, 1993)."""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from expert.beliefs.distributions import Array
from expert.beliefs.training_data.columns import Codes
from expert.learning.settings import Progress
from expert.learning.tree.splits import BOTH, LEFT, RIGHT, Split, Splitter

MOST_LEAVES = 2000
_LEAST_SHARE = 0.05
"""A row with missing values is shared between branches. Below this weight it is dropped, to save work."""
_CONFIDENCE_FACTOR, _DEVIATIONS = 0.25, 0.6745
"""C4.5's confidence factor for a leaf's error rate, and the same in standard deviations."""


@dataclass
class TreeNode:
    counts: Array
    """The weighted count of rows in each class. A row with a missing value is shared between branches."""
    depth: int
    split: Split | None = None
    children: tuple[TreeNode, ...] = ()
    left_share: float = 0.0
    """The share of the rows that went left, among those with a value for the split."""

    def walk(self) -> Iterator[TreeNode]:
        """Yields the nodes in preorder."""
        stack = [self]
        while stack:
            yield (node := stack.pop())
            stack += reversed(node.children)


def grow(splitter: Splitter, max_depth: int, progress: Progress) -> tuple[TreeNode, bool]:
    """Returns a tree that is grown best split first, and whether the limit on leaves stopped it."""
    waiting: list[tuple[float, int, TreeNode, Split, Codes, Array]] = []
    serial = count()

    def node_of(rows: Codes, weights: Array, depth: int) -> TreeNode:
        node = TreeNode(np.bincount(splitter.classes[rows], weights, splitter.size).astype(float), depth)
        is_mixed = node.counts.sum() - node.counts.max() > 0.5
        if is_mixed and depth < max_depth and (split := splitter.best(rows, weights)):
            heapq.heappush(waiting, (-split.gain, next(serial), node, split, rows, weights))
        return node

    root = node_of(np.arange(len(splitter.classes)), np.ones(len(splitter.classes)), 0)
    for leaves in range(1, MOST_LEAVES):
        if not waiting:
            break
        progress(f"Growing the tree: {leaves:,} leaves")
        _, _, node, split, rows, weights = heapq.heappop(waiting)
        sides = splitter.sides(split, rows)
        left, right, _ = np.bincount(sides, weights, 3).tolist()
        node.split, node.left_share = split, left / (left + right)
        for side, share in (LEFT, node.left_share), (RIGHT, 1 - node.left_share):
            own = weights * np.where(sides == BOTH, share, sides == side)
            kept = own >= _LEAST_SHARE
            node.children += (node_of(rows[kept], own[kept], node.depth + 1),)
    return root, bool(waiting)


def prune(root: TreeNode) -> None:
    """Makes a leaf of each node whose splits are not expected to save errors on new cases."""
    errors: dict[int, float] = {}
    for node in reversed(list(root.walk())):
        as_leaf = _expected_errors(node.counts.sum(), node.counts.sum() - node.counts.max())
        below = sum(errors[id(child)] for child in node.children) if node.children else math.inf
        errors[id(node)] = min(as_leaf, below)
        if as_leaf <= below:
            node.split, node.children = None, ()


def _expected_errors(rows: float, wrong: float) -> float:
    if wrong < 1:  # The normal approximation is poor here.
        with_none = rows * (1 - math.pow(_CONFIDENCE_FACTOR, 1 / rows))
        return with_none + wrong * (_expected_errors(rows, 1) - with_none)
    rate, spread = min((wrong + 0.5) / rows, 1), _DEVIATIONS**2 / rows
    return rows * (rate + spread / 2 + math.sqrt(spread * (rate * (1 - rate) + spread / 4))) / (1 + spread)
