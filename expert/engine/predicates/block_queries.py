"""Asks one query of all the cases in a block of a table at once."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from expert.compiler.program import terms
from expert.compiler.program.declarations import Context, Slot
from expert.datalog.case_rewrite import EACH_CASE
from expert.datalog.clauses import Const, Relation
from expert.datalog.storage import Codes
from expert.engine.cases.columns import DictionaryColumn
from expert.engine.forward.state import State
from expert.engine.predicates.block_parameters import BlockParameters, ancestor_columns
from expert.engine.predicates.case_block import CaseBlock, TooCostlyTogether
from expert.engine.predicates.step_outputs import encoded_parts
from expert.errors import LimitError, RuleError
from expert.operators.base import Array, Indices
from expert.util import switches
from expert.util.deadlines import check_deadline
from expert.util.gc_pause import gc_paused
from expert.util.interrupts import UNINTERRUPTED
from expert.values import Value

# Beyond these, following each case's changes to the stated facts is quicker than deriving it afresh.
_FACTS_FOR_A_CASE, _FACTS_FOR_AN_OWN_FACT, _FACTS_FOR_ANY_BLOCK = 1000, 50, 100_000


class BlockRows(NamedTuple):
    """The rows of a relation for many instances."""

    context: Context
    """The innermost context that the relation has a column for, or else the root."""
    columns: Indices
    """The column of each row's instance in that context."""
    values: dict[Any, DictionaryColumn]
    """The values of each variable and constant. The distinct ones are in order, so their codes are ranks."""
    certainties: Array

    def take(self, rows: np.ndarray) -> "BlockRows":
        values = {
            name: DictionaryColumn(each.distinct, each.codes[rows], each.value_type)
            for name, each in self.values.items()
        }
        return BlockRows(self.context, self.columns[rows], values, self.certainties[rows])


def _is_read_in_full(operand: terms.Variable | terms.Constant) -> bool:
    """Whether its numbers go on into the plan's arrays. An author's variables are only shown."""
    return isinstance(operand, terms.Variable) and operand.is_exact and operand.name == "_"


class BlockQueries:
    """Answers queries about some cases of an evaluated block. `own` is as for `Parameters`."""

    def __init__(self, state: State, cases: Indices, own: Slot | None = None) -> None:
        self.state, self._own = state, own
        self._block: CaseBlock = state.eval_context.case_block
        self.lowering = self._block.stated.lowering
        self.root = state.plan.program.contexts[0]
        self._cases = cases
        self.is_apart = np.zeros(len(self._block.is_apart), bool)
        """The cases that the caller has to evaluate alone. They include those for which a rule may fail."""
        self.is_apart[cases] = self._block.is_apart[cases]

    def cases_of(self, context: Context, columns: Indices) -> Indices:
        return ancestor_columns(self.state, context, columns, self.root)

    def read(
        self, relation: Relation, operands: Sequence[Any], constants: Mapping[Any, Value] | None = None
    ) -> BlockRows:
        """Returns the relation's rows for every instance of the cases that are not apart."""
        fixed = {each: each.value for each in operands if isinstance(each, terms.Constant | Const)}
        fixed |= constants or {}
        contexts = [each for each in operands if isinstance(each, Context)]
        home = max(contexts, key=lambda each: len(each.lineage()), default=self.root)
        cases, most = self._cases[~self.is_apart[self._cases]], switches.MOST_CASES_TOGETHER
        waiting = [cases[start : start + most] for start in range(0, len(cases), most)]
        parts = [(np.zeros((0, len(operands) + 1), np.int32), np.zeros(0))]
        while waiting:
            check_deadline()
            try:
                parts.append(self._derive(relation, operands, fixed, home, cases := waiting.pop()))
            except LimitError:
                raise TooCostlyTogether from None
            except RuleError:
                if len(cases) <= switches.FEWEST_CASES_TOGETHER:
                    self.is_apart[cases] = True
                else:
                    waiting += np.array_split(cases, 2)
        cells, certainties = map(np.concatenate, zip(*parts, strict=True))
        columns = cells[:, operands.index(home) + 1 if home.parent else 0].astype(np.intp)
        values = {
            each: self._block.stated.store.in_order(each.type, cells[:, at], _is_read_in_full(each))
            for at, each in enumerate(operands, 1)
            if isinstance(each, terms.Variable | terms.Constant)
        }
        return BlockRows(home, columns, values, certainties)

    def _derive(
        self,
        relation: Relation,
        operands: Sequence[Hashable],
        fixed: Mapping[Any, Value],
        home: Context,
        cases: Indices,
    ) -> tuple[Codes, Array]:
        block, rewriter = self._block, self._block.rewriter
        relation = rewriter.for_each_case(relation)
        is_chosen = np.zeros(len(self.is_apart), bool)
        is_chosen[cases] = True
        with block.stated.store.lock, gc_paused():
            store, inputs = block.stated.check_out(), rewriter.inputs(relation)
            parameters = BlockParameters(self.state, store.database.storage, self._own, is_chosen)
            given = [(EACH_CASE, cases.astype(np.int32)[:, None], np.ones(len(cases)))]
            with UNINTERRUPTED:  # These give codes to new texts.
                given += block.given_rows(inputs, is_chosen)
                for each in self.lowering.parameters_of(relation):
                    given += [(each, *rows) for rows in parameters.rows(each)]
            bound = {
                at: each for at, each in enumerate(operands) if isinstance(each, Context) or each in fixed
            }
            instances = parameters.instances(home)
            keys = np.empty((len(instances), len(bound) + 1), np.int32)
            for at, each in enumerate([self.root, *bound.values()]):
                if isinstance(each, Context):
                    keys[:, at] = ancestor_columns(self.state, home, instances, each)
                else:
                    keys[:, at] = store.code(fixed[each])
            size = _FACTS_FOR_AN_OWN_FACT * (int(block.fact_counts[cases].sum()) + len(instances))
            most = size + _FACTS_FOR_A_CASE * len(cases) + _FACTS_FOR_ANY_BLOCK
            return store.database.rows_of_cases(rewriter, relation, tuple(bound), keys, given, most)

    def by_instance(self, rows: BlockRows, values: Array, default: float, context: Context) -> Array:
        """Returns for each instance of a context the value of its row, of which there is at most one."""
        arrays = self.state.arrays
        found = np.full(arrays[rows.context.index].shape[1], default)
        found[rows.columns] = values
        columns = np.arange(arrays[context.index].shape[1])
        return found.take(ancestor_columns(self.state, context, columns, rows.context))

    def encoded(self, values: DictionaryColumn) -> Array:
        """Returns the values as the numbers that stand for them in the plan's arrays, as `[part, value]`."""
        parts = [encoded_parts(each, self.state.eval_context.codec) for each in values.distinct]
        return np.array(parts, float).reshape(-1, 3).T.take(values.codes, 1)
