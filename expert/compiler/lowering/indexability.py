"""Decides whether the table index can serve a knowledge base, and lists the tests that it must make."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from expert.compiler.lowering.graph import node_of
from expert.compiler.lowering.plan import Plan
from expert.compiler.program import terms
from expert.compiler.program.declarations import Advice, Attribute, Conclusion, DecisionTable
from expert.operators.base import Ref
from expert.operators.hit_policies import Eligibility, FirstHit
from expert.values import TEXT

_DEEPEST_VARYING = 60


class InputTest(NamedTuple):
    """A premise about one input and constants alone."""

    attribute: Attribute
    ref: Ref
    constants: list[float]


class IndexedRows(NamedTuple):
    """Rows of tests, of which none matters after the first to pass. A test outside a table is one row."""

    rows: list[list[InputTest]]
    output_ids: list[int]
    """Rows that conclude the same have the same number."""


class IndexSpec(NamedTuple):
    """What the index needs. Cases with certain answers that hit the same rows differ only in `varying`."""

    row_groups: list[IndexedRows]
    varying: set[int]
    """The nodes that an input's value reaches other than through a test."""


class _NotIndexable(Exception):
    pass


def index_spec_for(plan: Plan) -> IndexSpec | None:
    """Returns None unless there are decision tables, on plain inputs, in a knowledge base of rules alone."""
    program = plan.program
    if (
        plan.node_map.eligible_rows
        and len(program.contexts) == 1
        and not (program.is_relational or program.models or program.functions)
        and all(isinstance(goal, Attribute) and not goal.accepts_answers for goal in program.goals)
        and all(not each.concluded and each.has_one_value for each in program.inputs)
    ):
        with suppress(_NotIndexable):
            return _IndexAnalysis(plan).index_spec()
    return None


class _IndexAnalysis:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        premises: dict[tuple[terms.Term, ...], Ref] = plan.node_map.premises  # type: ignore[assignment]
        self._refs = {key[0]: ref for key, ref in premises.items()}
        self._tests: dict[terms.Term, InputTest | None] = {}
        # Two premises that read differently may share a node, and it is then a test for both.
        self._by_node = {node_of(test.ref): test for test in map(self._test, self._refs) if test}
        self._read: set[Attribute] = set()
        """The numbers, dates and texts that are used outside tests."""

    def index_spec(self) -> IndexSpec:
        program = self.plan.program
        slots = [slot for each in program.attributes.values() for slot in each.slots.values()]
        consequents: list[Conclusion | Advice] = [each for slot in slots for each in slot.conclusions]
        tables: dict[DecisionTable, None] = {}
        others: list[terms.Term] = []
        for consequent in consequents + program.advice:
            rule = consequent.rule
            others += [*consequent.results(), *(each.premise for each in rule.overridden_by)]
            if rule.decision_table:
                tables[rule.decision_table] = None
            else:
                others.append(rule.premise)
        row_groups = []
        for table in tables:
            rows = [[*map(self._test, terms.conjuncts(row.premise))] for row in table.rows]
            # The index skips the rows after the first hit. Under another policy, it makes every test.
            if type(table.policy) is FirstHit and all(map(all, rows)):
                row_groups.append(
                    IndexedRows([[*filter(None, row)] for row in rows], table.policy.output_ids)
                )
            else:
                others += [row.premise for row in table.rows]
        loose = {test.ref: test for term in dict.fromkeys(others) for test in self._tests_in(term)}
        for part in (part for advice in program.advice for part in advice.text):
            if isinstance(part, Attribute) and part.accepts_answers:
                loose |= {test.ref: test for test in self._use(part)}
        return IndexSpec(
            row_groups + [IndexedRows([[test]], [0]) for test in loose.values()], self._varying()
        )

    def _tests_in(self, term: terms.Term) -> Iterator[InputTest]:
        pending = [term]
        while pending:
            part = pending.pop()
            if part in self._refs and node_of(self._refs[part]) in self._by_node:
                yield self._test(part) or self._by_node[node_of(self._refs[part])]
            elif (attribute := getattr(part, "attribute", None)) and attribute.accepts_answers:
                if attribute.type is TEXT:
                    raise _NotIndexable  # Its code only holds for one evaluation.
                yield from self._use(attribute)
            else:
                pending += terms.parts(part)

    def _use(self, attribute: Attribute) -> list[InputTest]:
        """Records an input whose value is used as it is. A listed one gets a test for each value."""
        if attribute.type.is_scalar:
            self._read.add(attribute)
            return []
        return [
            InputTest(attribute, node, [])
            for node in self.plan.node_map.inputs[attribute].certainties.values()
        ]

    def _varying(self) -> set[int]:
        graph, inputs = self.plan.graph, self.plan.node_map.inputs
        varying = {node for each in self._read if (node := inputs[each].value) is not None}
        for node, args in enumerate(graph.args) if varying else ():
            if node not in self._by_node and not varying.isdisjoint(map(node_of, args)):
                varying.add(node)
        # The rows of a table and the nodes of a loop read more than their arguments.
        if any(
            node in graph.loop_levels or isinstance(graph.operators[node], Eligibility) for node in varying
        ):
            raise _NotIndexable
        if len({graph.levels[node] for node in varying}) > _DEEPEST_VARYING:
            raise _NotIndexable
        return varying

    def _test(self, term: terms.Term) -> InputTest | None:
        if term not in self._tests:
            self._tests[term] = self._as_test(term) if term in self._refs else None
        return self._tests[term]

    def _as_test(self, term: terms.Term) -> InputTest | None:
        attributes, constants, encode = set(), [], self.plan.graph.codec.encode
        for part in terms.walk(term):
            match part:
                case terms.Is(attribute, value):
                    attributes.add(attribute)
                    constants += [] if attribute.values else [encode(value)]
                case terms.Known(attribute) | terms.Read(attribute=attribute):
                    attributes.add(attribute)
                case terms.Constant(value=value):
                    constants.append(encode(value))
                case terms.Compare(operator, operands):
                    if operands[0].type is TEXT and operator not in ("=", "!="):
                        return None  # The codes of texts are not in their order.
                case terms.Logic():
                    pass
                case _:
                    return None
        if len(attributes) != 1 or not (attribute := attributes.pop()).accepts_answers:
            return None
        return InputTest(attribute, self._refs[term], constants)
