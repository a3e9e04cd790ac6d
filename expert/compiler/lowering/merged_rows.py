"""Replaces each large decision table with a few rows, for an indexed plan.

Rows whose conclusions differ only in their constants are merged into one. Its premise is that the table's
index found one of them, and it reads its constants from arrays, by the number of the row that was found.
The merged rows are then lowered like any others.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, TypeVar

import numpy as np

from expert.compiler.lowering.graph import is_plain
from expert.compiler.lowering.node_map import ScalarNodes, SlotNodes, ValueNodes
from expert.compiler.lowering.row_lookup import LookupLowering
from expert.compiler.lowering.terms import TermLowering
from expert.compiler.program import terms
from expert.compiler.program.declarations import Advice, Attribute, Conclusion, DecisionTable, Program, Slot
from expert.operators.base import Ref
from expert.operators.hit_policies import Disjoint, FirstHit
from expert.operators.lookup import StepFunction
from expert.operators.scalars import EQUAL
from expert.util import switches
from expert.values import NUMBER, TEXT

T = TypeVar("T", Conclusion, Advice)


def large_tables(program: Program) -> set[DecisionTable]:
    """Returns the tables that an indexed plan searches with an index."""
    return {
        table
        for rule in program.rules
        if (table := rule.decision_table) and not rule.row
        if type(table.policy) is FirstHit and len(table.rows) >= switches.ROWS_WORTH_AN_INDEX
    }


class RowMerger:
    """Gives the conclusions and the advice to lower, with the rows of these `tables` merged."""

    def __init__(self, program: Program, lowering: TermLowering, tables: set[DecisionTable]) -> None:
        self.program = program
        self.terms = lowering
        self.graph = lowering.graph
        self._tables = tables
        self._lookups: dict[object, tuple[Ref, Ref]] = {}
        self._conclusions: dict[Slot, list[Conclusion]] = {}
        parts = (part for each in program.advice for part in each.text if isinstance(part, Attribute))
        self._quoted = {each for each in parts if each.type is NUMBER and each.concluded}

    def conclusions(self, slot: Slot) -> list[Conclusion]:
        if not self._tables or any(each.on_cycle for each in slot.conclusions):
            return slot.conclusions
        if slot not in self._conclusions:
            with self.graph.inside(slot.attribute.context):
                self._conclusions[slot] = [*self._merged(slot.conclusions)]
        return self._conclusions[slot]

    def advice(self) -> Iterator[Advice]:
        for context, advice in groupby(self.program.advice, lambda each: each.context):
            with self.graph.inside(context):
                merged = [*self._merged([*advice])]
            yield from merged

    def _merged(self, outcomes: list[T]) -> Iterator[T]:
        for table, group in groupby(outcomes, lambda each: each.rule.decision_table):
            own: list[T] = list(group)
            if (
                table
                and table in self._tables
                and not any(getattr(each, "reads_own_slot", 0) for each in own)
            ):
                yield from self._merged_table(table, own)
            else:
                yield from own

    def _merged_table(self, table: DecisionTable, outcomes: list[T]) -> Iterator[T]:
        graph, key = self.graph, (table, self.graph.context)
        if key not in self._lookups:
            self._lookups[key] = LookupLowering(table, self.terms, self._quoted).lookup()
        found, certainty = self._lookups[key]
        by_shape: dict[Hashable, dict[int, list[T]]] = defaultdict(dict)
        for row, group in groupby(outcomes, lambda each: each.rule.row):
            own: list[T] = list(group)
            by_shape[tuple(map(_shape, own))][row] = own
        merged = DecisionTable(Disjoint([*range(len(by_shape))]), [], table.overridden_by)
        numbers = {row: number for number, rows in enumerate(by_shape.values()) for row in rows}
        found_number = self._by_row(found, numbers, -1.0)
        for number, rows in enumerate(by_shape.values()):
            premise = terms.Truth(True)  # It stands for the node below.
            is_found = graph.add(EQUAL, found_number, graph.constant(float(number)))
            self.terms.node_map.premises[premise, graph.context, None] = graph.and_([is_found, certainty])
            merged.rows.append(
                replace(table.rows[min(rows)], premise=premise, decision_table=merged, row=number)
            )
            for alike in zip(*rows.values(), strict=True):
                constants = [
                    self._constant(found, rows, each) for each in zip(*map(_constants, alike), strict=True)
                ]
                yield replace(self._with_constants(alike[0], constants), rule=merged.rows[-1])

    def _constant(self, found: Ref, rows: Any, constants: Sequence[terms.Constant]) -> ValueNodes | None:
        """Returns the nodes of a constant that differs between the rows, or None if it does not."""
        numbers = [self.graph.codec.encode(each.value) for each in constants]
        if len(set(numbers)) == 1:
            return None
        value = self._by_row(found, dict(zip(rows, numbers, strict=True)), np.nan)
        return ValueNodes.exact(value, self.graph.constant(1.0))

    def _by_row(self, found: Ref, numbers: dict[int, Any], otherwise: float) -> Ref:
        """Returns a node for `numbers[row]`, or `otherwise`, of the row that was found. With no row, NaN."""
        edges = sorted({0, *numbers, *(row + 1 for row in numbers)})
        values = np.array([np.nan, *(numbers.get(row, otherwise) for row in edges)], float)
        changes = values[1:] != values[:-1]
        function = StepFunction(np.array(edges, float)[changes], values[np.append(True, changes)])
        return self.graph.add(function, found)

    def _with_constants(self, outcome: T, constants: list[ValueNodes | None]) -> T:
        """Returns the conclusion or advice, with nodes in the place of the constants that vary."""
        node_map, context, waiting = self.terms.node_map, self.graph.context, iter(constants)

        def varied_term(term: terms.Term) -> terms.Term:
            if isinstance(term, terms.Constant) and (nodes := next(waiting)):
                node_map.values[(term := replace(term)), context, None] = nodes
            return term

        def varied_words(part: Any) -> Any:
            if isinstance(part, str) and (nodes := next(waiting)):
                part = Attribute("", TEXT, context, 0)
                part.slots[None] = Slot(part, None)
                scalar = ScalarNodes(nodes, nodes.certainty, lambda _: nodes.certainty)
                node_map.slots[part.slots[None]] = SlotNodes(scalar=scalar)
            return part

        if not any(constants):
            return outcome
        if isinstance(outcome, Advice):
            return replace(outcome, text=tuple(map(varied_words, outcome.text)))
        return replace(outcome, value=None, expression=terms.rewritten(_expression(outcome), varied_term))


def _expression(conclusion: Conclusion) -> terms.Expression:
    return conclusion.expression or terms.Constant(conclusion.attribute.type, conclusion.value)  # type: ignore[arg-type]


def _constants(outcome: Conclusion | Advice) -> list[terms.Constant]:
    """Returns the constants in which it may differ from another of the same shape, from left to right."""
    if isinstance(outcome, Advice):
        return [terms.Constant(TEXT, part) for part in outcome.text if isinstance(part, str)]
    parts = terms.walk(_expression(outcome)) if outcome.attribute.type.is_scalar else ()
    return [part for part in parts if isinstance(part, terms.Constant)]


def _shape(outcome: Conclusion | Advice) -> Hashable:
    """Returns a key that is equal for conclusions, or pieces of advice, that can be merged."""
    if isinstance(outcome, Advice):
        if outcome.context.parent:  # The advice of instances comes in the order of its rows.
            return outcome
        return outcome.cf, *(None if isinstance(part, str) else part for part in outcome.text)
    if outcome.condition or outcome.strength:
        return outcome
    if not outcome.attribute.type.is_scalar:
        return outcome.cf, outcome.value
    return outcome.cf, *map(_term_shape, terms.walk(_expression(outcome)))


def _term_shape(term: terms.Term) -> Hashable:
    match term:
        case terms.Constant(_, value) if not isinstance(value, float) or is_plain(value):
            return term.type
        case terms.Read():
            return term.attribute
        case terms.Apply():
            return id(term.signature), len(term.operands)
    return term
