"""Lowers the terms and conclusions that have variables or predicates to relational steps of the graph."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from expert.compiler.analysis.conditions import attribute_parts
from expert.compiler.analysis.rule_bodies import terms_of
from expert.compiler.lowering.graph import Graph, node_of
from expert.compiler.lowering.node_map import NodeMap, Violation
from expert.compiler.program import terms
from expert.compiler.program.declarations import Advice, Conclusion, Context, Predicate, Slot
from expert.operators.base import Ref
from expert.operators.relational import Output, Relational
from expert.values import Value


class Job(NamedTuple):
    """What a step computes: a closed term, a rule's conclusion, or with None the facts' contradictions."""

    subject: terms.Term | Conclusion | Advice | None
    context: Context
    own: Slot | None


class StepLowering:
    def __init__(
        self, graph: Graph, node_map: NodeMap, nodes_of: Callable[[terms.Term], Sequence[Ref]]
    ) -> None:
        self.graph = graph
        self.node_map = node_map
        self._nodes_of = nodes_of
        self._reads: dict[Predicate, dict[int, None]] = {}
        self._steps: dict[object, Relational] = {}
        self._nodes: dict[tuple[Relational, float], Ref] = {}

    def predicates(self, predicates: Sequence[Predicate]) -> None:
        """Lowers what the rules for these predicates read of attributes. Several are one cycle."""
        self._reads |= {each: {} for each in predicates}
        read = [
            term for each in predicates for derivation in each.derivations for term in terms_of(derivation)
        ]
        self._reads |= dict.fromkeys(predicates, self._nodes_read(read))

    def _nodes_read(self, read: Iterable[terms.Term]) -> dict[int, None]:
        nodes: dict[int, None] = {}
        for term in read:
            for part, context in attribute_parts(term, self.graph.context):
                with self.graph.inside(context):
                    nodes |= dict.fromkeys(
                        node_of(ref) for ref in self._nodes_of(part) if ref not in self.graph.constants
                    )
            for atom in terms.walk(term):
                nodes |= self._reads[atom.predicate] if isinstance(atom, terms.Atom) else {}
        return nodes

    def step(
        self, subject: terms.Term | Conclusion | Advice | None, violations: list[Violation]
    ) -> Relational:
        """Returns the subject's step in the current context. A new one adds its violation to the list."""
        key: object = subject
        if isinstance(subject, Conclusion | Advice):
            reads = self._nodes_read(terms_of(subject))
            # The conclusions for the values of one expression share a step.
            variant = (subject.condition, subject.on_cycle) if isinstance(subject, Conclusion) else None
            key = subject.rule, subject.order, subject.cf, variant
        elif subject:
            reads = self._nodes_read([subject])
        else:
            reads = {node: None for each in self._reads.values() for node in each}
        job = Job(subject, self.graph.context, self.graph.own_slot)
        key = key, job.context, job.own
        if key not in self._steps:
            step = self._steps[key] = Relational(job, list(reads))
            self.node_map.steps.append(step)
            violations.append(Violation(ref := self.node(step, Output.VIOLATION), "relational", None, (ref,)))
        return self._steps[key]

    def node(self, step: Relational, output: int) -> Ref:
        if (step, output) not in self._nodes:
            assert isinstance(step.job, Job)
            graph, after = self.graph, max((self.graph.levels[node] for node in step.reads), default=0)
            with graph.inside(step.job.context):
                self._nodes[step, output] = graph.add_unshared(step, [graph.constant(0.0)], output, after)
        return self._nodes[step, output]

    def share(self, step: Relational, value: Value) -> Ref:
        """Returns the size of what a rule contributes to one value."""
        step.values.append(value)
        return self.node(step, len(step.values) - 1)
