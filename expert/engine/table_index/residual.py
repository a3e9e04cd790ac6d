"""Partial evaluation: the part of the plan that is left to run once a case's class is known.

One evaluated case shows which formulas its class uses, and which tests of their results mattered. Another
case of the class that passes those tests alike has the same certainties, and only other values.
"""

from collections.abc import Callable, Mapping, Sequence, Set
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from expert.compiler.lowering.graph import node_of
from expert.compiler.program.declarations import Attribute
from expert.engine.cases.answers import read_value
from expert.engine.forward.readout import precision_refs
from expert.engine.forward.state import State
from expert.engine.table_index.codegen import FunctionBuilder
from expert.operators.base import Array, Operator, Ref
from expert.operators.best_value import BestPart, BestValue
from expert.operators.certainty import AND, IDENTITY, MASK_ON_ERROR, Fire
from expert.operators.scalars import DEFINED, SELECT, Arithmetic, Comparison
from expert.values import NUMBER, TEXT, Codec, plain_number

Operand = int | float
"""A node that differs between the cases of a class, or else the number that it is for them all."""

_MOST_OPERATIONS = 200
_UNUSED: Any = None


class Residual(NamedTuple):
    """The arithmetic that differs within a class, with the tests that a case must pass to use it."""

    inputs: dict[int, Attribute]
    operations: dict[int, tuple[Operator, list[Operand]]]
    """Each comes after those that it reads."""
    tests: dict[int, float]
    """What these nodes must come to."""
    values: dict[Attribute, int]
    """The goals and the quoted attributes whose values differ between cases."""
    quoted: set[Attribute]

    def for_columns(
        self, given: Mapping[Attribute, Array], count: int
    ) -> tuple[np.ndarray, dict[Attribute, Array]]:
        """Returns which of the cases pass the tests, and the values for all."""
        found = {node: given[attribute] for node, attribute in self.inputs.items()}
        self._work_out(found, partial(np.full, count))
        passes = np.ones(count, bool)
        for node, number in self.tests.items():
            passes &= found[node] == number
        return passes, {attribute: found[node] for attribute, node in self.values.items()}

    def for_one_case(self) -> Callable[[Any], dict[str, Any] | None]:
        """Returns a function from valid answers to the values by name, or to None if a test fails.

        That function raises if an answer is not a bare value.
        """
        generated, codec, found, results = FunctionBuilder(), Codec(), {}, {}
        for node, attribute in self.inputs.items():
            read = float if attribute.type is NUMBER else partial(read_value, attribute)
            found[node] = generated.assign("{}({}[{}])", read, generated.argument, attribute.name)
            if attribute.type.is_ordered and attribute.type is not NUMBER:
                found[node] = generated.assign("{}({})", codec.encode, found[node])
        self._work_out(found, np.float64)
        for node, number in self.tests.items():
            generated.require(found[node], number)
        for attribute, node in self.values.items():
            # A text is never worked on, so it has not been given a code.
            decode = str if attribute.type is TEXT else partial(codec.decode, attribute.type)
            results[attribute.name] = generated.assign(
                "{}({})", plain_number if attribute.type is NUMBER else decode, found[node]
            )
        return generated.function(results)

    @np.errstate(all="ignore")
    def _work_out(self, found: dict[int, Any], constant: Callable[[float], Any]) -> None:
        for node, (operator, operands) in self.operations.items():
            x: Any = [found[each] if isinstance(each, int) else constant(each) for each in operands]
            found[node] = operator.value(x, _UNUSED, _UNUSED)


def trace_residual(state: State, varying: Set[int], goals: Sequence[Attribute]) -> Residual | None:
    """Traces the state of one case. Returns None if it has a violation, or more than values would differ."""
    with suppress(_NoResidual):
        return _Tracer(state, varying).trace(goals)
    return None


class _NoResidual(Exception):
    pass


class _Tracer:
    def __init__(self, state: State, varying: Set[int]) -> None:
        self.plan = state.plan
        self.graph = state.plan.graph
        self._varying = varying
        self._numbers = state.arrays[0].ravel().data
        self._residual = Residual({}, {}, {}, {}, set())
        self._followed: dict[int, Operand] = {}

    def trace(self, goals: Sequence[Attribute]) -> Residual:
        node_map, residual = self.plan.node_map, self._residual
        if any(self._fixed(violation.ref) > 0 for violation in node_map.violations):
            raise _NoResidual
        for advice, ref in node_map.advice:
            if self._fixed(ref) > 0:
                residual.quoted.update(part for part in advice.text if isinstance(part, Attribute))
        for attribute in residual.quoted:  # How a number is rounded depends on its limits.
            for ref in precision_refs(self.plan, attribute, attribute.context):
                self._fixed(ref)
        for attribute in {*goals, *residual.quoted}:
            if isinstance(value := self._value_of(attribute), int):
                residual.values[attribute] = value
        return residual

    def _value_of(self, attribute: Attribute) -> Operand | None:
        """Returns the operand for the attribute's value, and requires its certainties to be constant."""
        node_map = self.plan.node_map
        for slot in attribute.slots.values():
            slot_nodes = node_map.slots[slot]
            for ref in slot_nodes.certainties.values():
                self._fixed(ref)
            if slot_nodes.scalar:
                self._fixed(slot_nodes.scalar.certainty)
                if attribute.accepts_answers:
                    return self._operand(slot_nodes.scalar.best.value)
                return self._only([(each.value, each.contribution) for each in node_map.evidence[slot]])
        return None

    def _only(self, offers: Sequence[tuple[Ref, Ref]]) -> Operand | None:
        """Of values with their contributions, returns the one that has any, if there is just one."""
        offered = [self._operand(value) for value, contribution in offers if self._fixed(contribution)]
        if len(offered) == 1:
            return offered[0]
        if any(isinstance(each, int) for each in offered):
            raise _NoResidual  # They would add up where they happened to be equal.
        return None

    def _read(self, ref: Ref) -> float:
        rows = self.plan.rows
        number: float = self._numbers[rows[ref]] if ref >= 0 else -self._numbers[rows[~ref]]
        return number

    def _fixed(self, ref: Ref) -> float:
        if isinstance(operand := self._operand(ref), int):
            raise _NoResidual
        return operand

    def _operand(self, ref: Ref) -> Operand:
        if (node := node_of(ref)) in self._varying:
            if node not in self._followed:
                found = self._follow(node)
                self._followed[node] = self._read(node) if found is None else found
            if isinstance(self._followed[node], int):
                return self._followed[node]
        return self._read(ref)

    def _follow(self, node: int) -> Operand | None:
        """Traces a node to its operand. Returns None if the tests make it the same for the whole class."""
        operator, args, residual = self.graph.operators[node], self.graph.args[node], self._residual
        if not args:
            if np.isnan(self._read(node)):
                return None  # What is unknown is part of the class.
            subject = self.plan.subjects[node]
            assert isinstance(subject, Attribute)
            residual.inputs[node] = subject
            return node
        if operator is AND or isinstance(operator, Fire):
            floor = -1.0 if operator is AND else self.graph.cutoff
            if any(node_of(arg) not in self._varying and self._read(arg) <= floor for arg in args):
                return None
        elif operator is SELECT:
            return self._operand(args[1] if self._fixed(args[0]) > 0 else args[2])
        elif operator is IDENTITY or operator is MASK_ON_ERROR:
            return None if operator is MASK_ON_ERROR and self._fixed(args[1]) > 0 else self._operand(args[0])
        elif isinstance(operator, BestValue):
            value = self._only(list(zip(args[0::2], args[1::2], strict=True)))
            is_value = self.graph.params[node] == BestPart.VALUE and not np.isnan(self._read(node))
            return value if is_value else None
        elif operator is DEFINED or isinstance(operator, Arithmetic | Comparison):
            return self._keep(node, operator, [*map(self._operand, args)])
        for arg in args:
            self._fixed(arg)
        return None

    def _keep(self, node: int, operator: Operator, operands: list[Operand]) -> int | None:
        if not any(isinstance(each, int) for each in operands):
            return None
        residual = self._residual
        if len(residual.operations) == _MOST_OPERATIONS:
            raise _NoResidual
        residual.operations[node] = operator, operands
        if isinstance(operator, Arithmetic):
            return node
        residual.tests[node] = self._read(node)
        return None
