"""Learns a decision tree, with `splits` and `growing`, and writes it as rules.

Each branch is a yes/no attribute. After an unknown answer a case takes both branches, each with a certainty
that is its share of the past cases, and so the conclusions are less certain.
"""

from collections.abc import Iterator
from itertools import count

import numpy as np

from expert.beliefs.training_data.columns import Labels
from expert.language.lexer import quote
from expert.learning.dataset import Dataset
from expert.learning.draft import Draft
from expert.learning.settings import Settings
from expert.learning.tree.growing import MOST_LEAVES, TreeNode, grow, prune
from expert.learning.tree.splits import BOTH, LEFT, RIGHT, Split, Splitter
from expert.learning.writing import INDENT, counted, declare_attribute, format_exact, format_name
from expert.util.text import fold

_MAX_DEPTH = 100
_MOST_INDENTS = 12
_LEAST_SHARE, _MOST_CLASSES = 0.05, 4
_MOST_LISTED = 6


def learn(dataset: Dataset, settings: Settings) -> Draft:
    target, labels = dataset.target or "", dataset.labels("a tree")
    dataset = dataset.rows(np.flatnonzero(labels.codes < len(labels.states)))
    depth = settings.max_depth or _MAX_DEPTH
    root, was_stopped = grow(Splitter(dataset.labels("a tree"), dataset.features), depth, settings.progress)
    prune(root)
    leaves = [node for node in root.walk() if not node.split]
    tested = {node.split.name for node in root.walk() if node.split}
    notes = [
        f"The tree has {len(leaves):,} leaves, is {max(leaf.depth for leaf in leaves)} deep,"
        f" and tests {len(tested)} of the {len(dataset.features)} columns."
        if tested
        else f"No column tells enough about {target}, so the tree only names its commonest values."
    ]
    if was_stopped:
        notes.append(f"It stopped growing at {MOST_LEAVES:,} leaves, before it was pruned.")
    return Draft("\n".join(_RuleWriter(dataset, target, labels.states, root).lines(tested)) + "\n", notes)


class _RuleWriter:
    def __init__(self, dataset: Dataset, target: str, classes: tuple[str, ...], root: TreeNode) -> None:
        self.dataset, self.target, self.classes, self.root = dataset, target, classes, root
        self.taken = dataset.names
        inner = [node for node in root.walk() if node.split and node is not root]
        names = (name for number in count(1) if (name := f"branch_{number}") not in self.taken)
        self.branches = {id(node): name for node, name in zip(inner, names, strict=False)}
        self.leaves = count(1)

    def lines(self, tested: set[str]) -> Iterator[str]:
        dataset, columns = self.dataset, self.dataset.features
        yield from (declare_attribute(dataset, name, columns[name]) for name in columns if name in tested)
        if untested := [name for name in columns if name not in tested]:
            yield "\n# No rule reads these, so they are not asked."
            for name in untested:
                yield f"{declare_attribute(dataset, name, columns[name])}  # allow unread-input"
        yield "\n# A rare value may have no leaf.\n# allow unconcluded-value"
        yield f"attribute {self.target}: one of {', '.join(map(format_name, self.classes))}"
        yield f"goal {self.target}"
        yield "\n# After an unknown answer both branches are taken, each in part, and every part counts."
        yield "threshold 0\n"
        yield from self._rules()
        yield ""
        yield from (f"attribute {name}: yes/no" for name in self.branches.values())

    def _rules(self) -> Iterator[str]:
        if not self.root.split:
            conclusion = self._conclusion((self.root, 1))
            yield f"rule commonest {self._reason(self.root)}: if 1 = 1 then {conclusion}"
        stack = [(self.root, side) for side in (BOTH, RIGHT, LEFT) if self.root.split]
        while stack:
            node, side = stack.pop()
            if node.split:
                yield self._rule(node, node.split, side)
            if side != BOTH and node.children[side].split:
                stack += [(node.children[side], each) for each in (BOTH, RIGHT, LEFT)]

    def _rule(self, node: TreeNode, split: Split, side: int) -> str:
        branch, premise = self.branches.get(id(node)), self._premise(split, side)
        if side == BOTH:
            name, reason = f"{branch or 'start'}_unknown", '"Both ways, in proportion to the past cases"'
            shares = node.left_share, 1 - node.left_share
            conclusion = self._conclusion(*zip(node.children, shares, strict=True))
        else:
            child = node.children[side]
            name = f"to_{self.branches[id(child)]}" if child.split else f"leaf_{next(self.leaves)}"
            reason, conclusion = self._reason(child), self._conclusion((child, 1))
        margin = "  " * min(node.depth, _MOST_INDENTS)
        premise = f"{branch} and {premise}" if branch else premise
        return f"{margin}rule {name} {reason}:\n{margin}{INDENT}if {premise} then {conclusion}"

    def _premise(self, split: Split, side: int) -> str:
        name, left, column = split.name, split.left, self.dataset.columns[split.name]
        if side == BOTH:
            return f"{name} is unknown"
        if isinstance(left, str):
            contains = f"contains(lower({name}), {quote(left)})"
            return contains if side == LEFT else f"not {contains}"
        if not isinstance(left, tuple):
            return f"{name} {'<=' if side == LEFT else '>'} {format_exact(left)}"
        assert isinstance(column, Labels)
        own, others = list[str](), list[str]()
        for place, state in enumerate(column.states):
            (own if (place in left) == (side == LEFT) else others).append(self._value(state))
        is_negated = len(own) > max(_MOST_LISTED, 2 * len(others))
        listed, negation = (others, "not ") if is_negated else (own, "")
        if len(listed) == 1:
            return f"{name} is {negation}{listed[0]}"
        return f"{name} {negation}in ({', '.join(listed)})"

    def _value(self, state: str) -> str:
        return quote(state) if fold(state) in self.taken else format_name(state)

    def _reason(self, node: TreeNode) -> str:
        rows, best = round(node.counts.sum()), round(node.counts.max())
        cases = counted(rows, "past case")
        return quote(cases if node.split else f"{best:,} of {cases}")

    def _conclusion(self, *reached: tuple[TreeNode, float]) -> str:
        """Returns a rule's `then` part for the nodes reached, each with its share of the cases.

        The leaves' probabilities are summed here, since certainty factors do not combine by addition.
        """
        parts, chances = [], np.zeros(len(self.classes))
        for node, share in reached:
            if node.split:
                branch = self.branches[id(node)]
                parts.append(f"{branch} cf {_certainty(share)}" if share < 1 else branch)
                continue
            # A pseudocount of one, spread over the classes, keeps a small leaf from being sure.
            is_named = node.counts >= min(_LEAST_SHARE * node.counts.sum(), node.counts.max())
            chances += share * is_named * (node.counts + 1 / len(chances)) / (node.counts.sum() + 1)
        likeliest = (-chances).argsort(kind="stable")[: min(_MOST_CLASSES, np.count_nonzero(chances))]
        parts += [
            f"{self.target} is {self._value(self.classes[each])} cf {_certainty(chances[each])}"
            for each in likeliest
        ]
        return " and ".join(parts)


def _certainty(share: float) -> str:
    return f"{min(share, 0.999):.3g}"
