"""Finds the shortest proof that gives a fact its certainty. A shortest proof never goes in a circle.

It expands the and-or graph of firings behind the fact a level at a time, and finds its cheapest derivation by
Knuth's generalisation of Dijkstra's algorithm (Knuth, 1977).
"""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

from expert.compiler.program import terms
from expert.compiler.program.declarations import Derivation, Predicate
from expert.datalog.closure_rewrites import is_transitive
from expert.engine.cases.keys import Fact
from expert.engine.predicates.firings import Firing, firings_by_row, given_certainties, overrules
from expert.explain.arithmetic import belief_measure
from expert.explain.deciding_parts import deciding_parts
from expert.explain.scope import MOST_LISTED, Scope
from expert.operators.best_value import ties_with_best
from expert.operators.certainty import TOLERANCE

ProofCost = tuple[float, int]
"""The last round of an attribute cycle that a proof relies on, and the proof's number of fact firings."""


@dataclass(eq=False, slots=True)
class _Node:
    """A node of the and-or graph: a fact, a firing or a part of a premise."""

    parts: list[_Node]
    one_is_enough: bool = False
    own: ProofCost = (0, 0)
    fact: Fact | None = None
    is_open: bool = False
    """Whether the node has yet to be expanded."""
    best: ProofCost | None = None
    choice: _Node | None = None


@dataclass(slots=True)
class FactSupport:
    """The given certainty and the firings that count for a fact."""

    given: float | None = None
    alternatives: dict[_Node, Firing] = field(default_factory=dict)
    """Firings of which any one would be enough."""
    firings: list[Firing] = field(default_factory=list)
    """Firings that all count, the strongest first."""
    is_capped: bool = False
    """Whether other evidence does not count, because one contribution from a cycle is stronger."""


class ProofSearch:
    """The and-or graph of one explanation, which grows as facts are asked about."""

    def __init__(self, round_of: Callable[[terms.Is, Scope], float]) -> None:
        self._round_of = round_of
        self._nodes: dict[Fact, _Node] = {}
        self._supports: dict[Fact, FactSupport] = {}

    def cost(self, premise: terms.Premise, sign: float, scope: Scope) -> ProofCost:
        """Returns the cost of the shortest proof of a premise, or with a sign of -1 of its negation."""
        return self._search(self._node(premise, sign, scope), scope)

    def support(self, fact: Fact, scope: Scope) -> FactSupport:
        """Returns the fact's support, with the cheapest of its alternatives, if any, as the first firing."""
        self._search(node := self._fact(fact), scope)
        support = self._supports[fact]
        if not support.alternatives:
            return support
        best = node.parts[0].choice or node.parts[0].parts[0]
        return replace(support, firings=[support.alternatives[best], *support.firings])

    # The graph

    def _fact(self, fact: Fact) -> _Node:
        return self._nodes.get(fact) or self._nodes.setdefault(fact, _Node([], fact=fact, is_open=True))

    def _node(self, premise: terms.Premise, sign: float, scope: Scope) -> _Node:
        if isinstance(premise, terms.Atom):
            return (
                self._fact(scope.fact(premise)) if sign > 0 and premise.predicate.derivations else _Node([])
            )
        if isinstance(premise, terms.BindsValue) and scope.is_undeclared_value(premise):
            return _Node([])
        if isinstance(premise, terms.Is | terms.BindsValue):
            value = premise.value if isinstance(premise, terms.Is) else scope.value_range(premise.variable)[0]
            return _Node([], own=(self._round_of(terms.Is(premise.attribute, value or True), scope), 0))
        one_is_enough, parts = deciding_parts(premise, sign, scope)
        return _Node([self._node(*part) for part in parts], one_is_enough and bool(parts))

    def _expand(self, nodes: Sequence[_Node], scope: Scope) -> None:
        """Fetches the firings for these facts, with one query for each rule."""
        by_predicate: dict[Predicate, list[Fact]] = defaultdict(list)
        for node in nodes:
            assert node.fact
            by_predicate[node.fact.predicate].append(node.fact)
        root = scope.at_root()
        for predicate, facts in by_predicate.items():
            rows = [fact.values for fact in facts]
            given = given_certainties(root.query_engine, predicate, rows)
            fired = [
                firings_by_row(root.query_engine, each, rows, _linearized(each, root))
                for each in predicate.derivations
            ]
            for fact in facts:
                self._expand_fact(
                    fact,
                    given.get(fact.values),
                    [each for found in fired for each in found.get(fact.values, ())],
                    root,
                )

    def _expand_fact(self, fact: Fact, given: float | None, fired: list[Firing], root: Scope) -> None:
        """Decides which of a fact's firings count, and makes them the parts of its node."""

        def firing_node(firing: Firing) -> _Node:
            return _Node(
                [self._node(firing.consequent.rule.premise, 1, root.with_bindings(firing.bindings))],
                own=(0, 1),
            )

        fired = (
            sorted(fired, key=lambda each: -abs(each.size))
            if not overrules(fact, given, root.query_engine)
            else []
        )
        support = self._supports[fact] = FactSupport(given)
        direct = [each for each in fired if not getattr(each.consequent, "on_cycle", False)]
        top = max((each.size for each in fired), default=0.0)
        sizes = [given or 0.0, *(each.size for each in direct)]
        if (
            given == 1
            or top == 1
            or (len(direct) < len(fired) and top > belief_measure(sizes, 1) + TOLERANCE)
        ):
            alternatives = [each for each in fired if given != 1 and ties_with_best(each.size, top)]
            support.alternatives = {firing_node(each): each for each in alternatives}
            support.is_capped = top < 1 and max(sizes) > 0 and given != 1
            support.given = given if given and (given == 1 or given < 0) else None
            direct = [each for each in direct if each.size < 0]
        support.firings = direct
        node = self._nodes[fact]
        node.parts = [_Node(list(support.alternatives), one_is_enough=True)] if support.alternatives else []
        node.parts += map(firing_node, direct[:MOST_LISTED])
        node.is_open = False

    # The search

    def _search(self, root: _Node, scope: Scope) -> ProofCost:
        """Expands the graph breadth first, until no unexpanded fact could give a cheaper proof."""
        reached, level, weighed = {root: None}, [root], 0
        for depth in count():
            if root.best:
                return root.best
            self._expand([node for node in level if node.is_open], scope)
            waiting, level = level, []
            while waiting:
                node = waiting.pop()
                fresh = [part for part in node.parts if part not in reached] if not node.best else []
                reached |= dict.fromkeys(fresh)
                for part in fresh:
                    (level if part.fact else waiting).append(part)
            if level and len(reached) < 2 * weighed:
                continue
            weighed, (costs, choices) = len(reached), _least_costs(reached)
            # A proof through a fact that has not been expanded would take more firings than there are levels.
            if not level or costs.get(root, (1, 0)) <= (0, depth + bool(root.fact)):
                _settle(reached if not level else [root], costs, choices)
                return root.best or (0, 0)
        raise AssertionError


def _least_costs(nodes: dict[_Node, None]) -> tuple[dict[_Node, ProofCost], dict[_Node, _Node]]:
    """Returns each provable node's least cost, and the part that completed it, by Knuth's algorithm."""
    parents: dict[_Node, list[_Node]] = defaultdict(list)
    lacking, order = {}, count()
    ready: list[tuple[ProofCost, int, _Node]] = []
    for node in nodes:
        if node.best or not (node.parts or node.is_open):
            ready.append((node.best or node.own, next(order), node))
            continue
        lacking[node] = 1 if node.one_is_enough else len(node.parts)
        for part in node.parts:
            parents[part].append(node)
    heapq.heapify(ready)
    costs: dict[_Node, ProofCost] = {}
    choices: dict[_Node, _Node] = {}
    while ready:
        cost, _, node = heapq.heappop(ready)
        costs[node] = cost
        for parent in parents[node]:
            lacking[parent] -= 1
            if lacking[parent] == 0:
                choices[parent] = node
                taken = [
                    parent.own,
                    *(costs[part] for part in ([node] if parent.one_is_enough else parent.parts)),
                ]
                heapq.heappush(ready, ((max(taken)[0], sum(size for _, size in taken)), next(order), parent))
    return costs, choices


def _settle(
    first: Sequence[_Node] | dict[_Node, None], costs: dict[_Node, ProofCost], choices: dict[_Node, _Node]
) -> None:
    """Records the final cost and choice of the `first` nodes, and of the nodes in their proofs."""
    waiting = list(first)
    while waiting:
        if not (node := waiting.pop()).best and node in costs:
            node.best, node.choice = costs[node], choices.get(node)
            waiting += [choices[node]] if node.one_is_enough else node.parts


def _linearized(derivation: Derivation, scope: Scope) -> terms.Premise | None:
    """Returns a transitive rule's premise in a form that adds one link at a time, or None for other rules.

    The result proves the same facts as joining two paths does, with no more firings.
    """
    predicate, lowering = derivation.predicate, scope.query_engine.lowering
    if (
        derivation.cf != 1
        or derivation.strength
        or lowering.predicates.is_two_sided(predicate)
        or predicate.ask
        or predicate in lowering.assumed
    ):
        return None
    match derivation.rule.conditions(), [each for each in predicate.derivations if each.on_cycle]:
        case [terms.Atom() as first, terms.Atom() as second], [_] if (
            first.predicate is second.predicate is predicate
        ):
            for left, right in ((first, second), (second, first)):
                columns = tuple(derivation.arguments), tuple(left.arguments), tuple(right.arguments)
                if all(isinstance(each, terms.Variable) for row in columns for each in row) and is_transitive(
                    *columns
                ):
                    linear = terms.all_of([left, replace(right, is_direct=True)])
                    return lowering.query_terms.memo(derivation, "linear", lambda: linear)  # noqa: B023
    return None
