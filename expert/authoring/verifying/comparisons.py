"""Finds the comparisons of numbers and dates in a graph, and those that two versions do not share."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from expert.api.knowledge_base import KnowledgeBase
from expert.compiler.lowering.graph import node_of
from expert.compiler.program.declarations import Attribute
from expert.engine.compiled import compiled_kb
from expert.operators.base import Operator
from expert.operators.hit_policies import Eligibility
from expert.operators.scalars import Comparison


class Boundary(NamedTuple):
    """The cases in which the two sides of a comparison are equal."""

    kb: KnowledgeBase
    node: int
    inputs: frozenset[Attribute]
    """Those that either side depends on."""


def boundaries_in(kb: KnowledgeBase) -> list[Boundary]:
    """Returns one for each comparison that depends on an input, in the order of evaluation."""
    plan = compiled_kb(kb).evaluator.plan
    graph, found = plan.graph, []
    owners = _input_nodes(kb)
    sources: list[frozenset[Attribute]] = []
    distinct: dict[frozenset[Attribute], frozenset[Attribute]] = {}
    for node, operator in enumerate(graph.operators):
        above = [sources[each] for each in map(node_of, graph.args[node]) if each < node]
        if isinstance(operator, Eligibility) and graph.params[node]:  # A row waits for the one before it.
            above.append(sources[node - 1])
        inputs = frozenset([owners[node][0]] if node in owners else []).union(*above)
        sources.append(distinct.setdefault(inputs, inputs))
        if isinstance(operator, Comparison) and inputs:
            found.append(Boundary(kb, node, sources[node]))
    return found


def _input_nodes(kb: KnowledgeBase) -> dict[int, tuple[Attribute, Hashable]]:
    """For each node that an answer fills in, the attribute and which part of the answer it is."""
    return {
        node: (attribute, part)
        for attribute, nodes in compiled_kb(kb).evaluator.plan.node_map.inputs.items()
        for part, node in [
            *enumerate([nodes.value, nodes.certainty, nodes.answered], 2),
            *nodes.certainties.items(),
        ]
        if node is not None
    }


def differing(boundaries: Sequence[Boundary], new: KnowledgeBase, old: KnowledgeBase) -> list[Boundary]:
    """Returns those that the other version lacks, or uses a different number of times.

    That includes each comparison whose sides are worked out from something that has changed.
    """
    graphs = [compiled_kb(kb).evaluator.plan.graph for kb in (new, old)]
    shared = set(graphs[0].operators).intersection(graphs[1].operators)
    numbering: dict[object, int] = defaultdict(lambda: len(numbering))
    value_numbers = {kb: _value_numbers(kb, shared, numbering) for kb in (new, old)}
    new_uses, old_uses = (
        Counter(
            value_numbers[kb][node_of(ref)]
            for args in compiled_kb(kb).evaluator.plan.graph.args
            for ref in args
        )
        for kb in (new, old)
    )
    # A comparison is read through a node that scales it by its operands' certainty.
    changed = {
        (kb, node_of(ref))
        for kb in (new, old)
        for node, value_number in enumerate(value_numbers[kb])
        if new_uses[value_number] != old_uses[value_number]
        for ref in (node, *compiled_kb(kb).evaluator.plan.graph.args[node])
    }
    return [each for each in boundaries if (each.kb, each.node) in changed]


def _value_numbers(kb: KnowledgeBase, shared: set[Operator], numbering: dict[object, int]) -> list[int]:
    """Numbers the nodes so that those which work out the same thing, in either version, are equal."""
    graph, owners = compiled_kb(kb).evaluator.plan.graph, _input_nodes(kb)
    value_numbers: list[int] = []
    for node, operator in enumerate(graph.operators):
        args = [(value_numbers[node_of(ref)], ref < 0) for ref in graph.args[node] if node_of(ref) < node]
        answer = (owners[node][0].name, owners[node][1]) if node in owners else None
        operation = operator if operator in shared else type(operator)
        ordered = args if isinstance(operator, Comparison) else sorted(args)
        value_numbers.append(numbering[operation, repr(graph.params[node]), answer, *ordered])
    return value_numbers
