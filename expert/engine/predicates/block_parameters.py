"""Makes the rows of parameters for a block of cases, as `Parameters` does for one case."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from expert.compiler.lowering.clauses.registry import Bound
from expert.compiler.lowering.graph import node_of
from expert.compiler.program import terms
from expert.compiler.program.declarations import Attribute, Context, Slot
from expert.datalog.clauses import Relation
from expert.datalog.storage import Codes, Storage
from expert.engine.forward.state import State
from expert.engine.predicates.parameters import PLAIN, Parameters, nodes_of_slot, nodes_of_term
from expert.operators.base import Array, Indices, Ref
from expert.operators.double_double import DoubleDouble
from expert.values import NUMBER, TEXT, Value

_Part = tuple[Indices, list[Codes], Array]
"""The column of each row's instance, the cells that follow that instance in its key, and its value."""


def ancestor_columns(state: State, context: Context, columns: Indices, above: Context) -> Indices:
    """Returns the column of each instance's ancestor in the context `above`, or else that of its case."""
    while context is not above and context.parent:
        columns, context = state.eval_context.columns[context.index].parents.take(columns), context.parent
    return columns


class BlockParameters:
    """Reads the parameters of the chosen cases. An instance's column is the number that stands for it."""

    def __init__(self, state: State, storage: Storage, own: Slot | None, is_chosen: np.ndarray) -> None:
        self._state, self._storage, self._own, self._is_chosen = state, storage, own, is_chosen
        self._node_map, self._root = state.plan.node_map, state.plan.program.contexts[0]

    def instances(self, context: Context) -> Indices:
        """Returns the columns of the chosen cases' instances."""
        columns = np.arange(self._state.arrays[context.index].shape[1])
        return self._is_chosen.take(ancestor_columns(self._state, context, columns, self._root)).nonzero()[0]

    def rows(self, parameter: Relation) -> Iterator[tuple[Codes, Array]]:
        """Yields the keys of a parameter's rows, each of which starts with its case, and their values."""
        (subject, context, is_exact), _, is_partial = parameter.origin
        if isinstance(subject, Context):
            assert subject.parent
            context, parts = subject.parent, [self._list(subject, subject.parent, is_partial)]
        elif isinstance(subject, Attribute):
            parts = list(self._values(subject, context, is_partial, is_exact))
        else:
            parts = [self._term(subject, context)]
        for columns, cells, values in parts:
            cases = ancestor_columns(self._state, context, columns, self._root)
            key: list[np.ndarray] = [cases, columns, *cells] if context.parent else [cases, *cells]
            yield np.column_stack(key).astype(np.int32), values

    def _read(self, ref: Ref, context: Context, columns: Indices) -> Array:
        plan = self._state.plan
        home = plan.graph.contexts[node_of(ref)]
        row = self._state.arrays[home.index][plan.rows[node_of(ref)]]
        values: Array = row.take(ancestor_columns(self._state, context, columns, home))
        return values if ref >= 0 else -values

    def _tail_and_error(self, node: Ref, context: Context, columns: Indices) -> list[Array]:
        own = ancestor_columns(self._state, context, columns, self._state.plan.graph.contexts[node])
        return [np.broadcast_to(each, len(own)) for each in self._state.tail_and_error(node, own) or PLAIN]

    def _recoded(self, numbers: Array) -> Array:
        """Returns the database's numbers for texts, given those of the evaluation."""
        is_text, eval_context = np.isfinite(numbers), self._state.eval_context
        numbers[is_text] = eval_context.case_block.recoded(
            numbers[is_text].astype(np.intp), eval_context.codec
        )
        return numbers

    def _code(self, value: Any) -> int:
        if type(value) is tuple:
            return self._storage.exact_code(value)
        return self._storage.code(self._storage.codec.encode(value))

    def _list(self, context: Context, parent: Context, is_partial: bool) -> _Part:
        if is_partial:
            parents = self.instances(parent)
            parents = parents[self._read(self._node_map.closed[context], parent, parents) != 1]
            return parents, [], np.zeros(len(parents))
        columns = self.instances(context)
        parents = ancestor_columns(self._state, context, columns, parent)
        return parents, [columns.astype(np.int32)], np.ones(len(columns))

    def _term(self, term: terms.Term, context: Context) -> _Part:
        columns, refs = self.instances(context), nodes_of_term(self._node_map, term, context, self._own)
        if isinstance(term, terms.Premise):
            return columns, [], self._read(refs, context, columns)
        value, certainty, low, high = (self._read(ref, context, columns) for ref in refs)
        values = np.array([value, low, high])
        numbers = (refs.value, refs.low, refs.high) if term.type is NUMBER else ()
        rest = [part for ref in numbers for part in self._tail_and_error(ref, context, columns)]
        return (
            columns,
            [],
            np.column_stack([certainty, *(self._recoded(values) if term.type is TEXT else values), *rest]),
        )

    def _values(
        self, attribute: Attribute, context: Context, is_partial: bool, is_exact: bool
    ) -> Iterator[_Part]:
        columns, listed = self.instances(context), dict[Value, Ref]()
        for slot in attribute.slots.values():
            nodes = nodes_of_slot(self._node_map, slot, self._own)
            listed |= nodes.certainties
        if not nodes.scalar:
            listed |= {False: ~listed[True]} if True in listed else {}
            codes = np.array(list(map(self._code, listed)), np.int32).repeat(len(columns))
            certainties = [self._read(ref, context, columns) for ref in listed.values()]
            yield np.tile(columns, len(listed)), [codes], np.concatenate(certainties)
            return
        is_certain = self._read(nodes.scalar.certainty, context, columns) == 1
        if is_partial:
            yield columns[~is_certain], [], np.zeros(np.count_nonzero(~is_certain))
            return
        best = self._read(nodes.scalar.best.value, context, columns)
        is_plain = is_certain & np.isfinite(best) & (slot is not self._own)
        best = self._recoded(best[is_plain]) if attribute.type is TEXT else best[is_plain]
        if is_exact:
            tail, error = self._tail_and_error(nodes.scalar.best.value, context, columns[is_plain])
            exact = (
                DoubleDouble.from_decimals(best) if np.isnan(tail).any() else DoubleDouble(best, tail, error)
            )
        codes = self._storage.exact_codes(exact) if is_exact else self._storage.codes(best)
        yield columns[is_plain], [codes], np.ones(len(best))
        if len(best) < len(columns):
            yield self._uncertain_values(attribute, context, columns[~is_plain], is_exact)

    def _uncertain_values(
        self, attribute: Attribute, context: Context, columns: Indices, is_exact: bool
    ) -> _Part:
        """Reads a number, date or text one instance at a time, since the arrays only hold its best value."""
        instances, found = self._state.instances[context.index], []
        for column in columns.tolist():
            instance = instances[column]
            parameters = Parameters({Bound.ACTUAL: self._state}, instance.ancestor(self._root), self._own)
            values = parameters.values(attribute, instance, Bound.ACTUAL, False, is_exact)
            found += [(column, self._code(value), cf) for (value,), cf in values.items()]
        own, codes, certainties = np.array(found).reshape(-1, 3).T
        return own.astype(np.intp), [codes.astype(np.int32)], certainties
