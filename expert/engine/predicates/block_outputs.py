"""Works out the outputs of a relational step for a block of cases, as `StepOutputs` does for one."""

import math
from collections.abc import Callable

import numpy as np

from expert.compiler.lowering.clauses.registry import Bound
from expert.compiler.lowering.relational_steps import Job
from expert.compiler.program import terms
from expert.compiler.program.declarations import Advice, Conclusion, Context
from expert.engine.cases.columns import DictionaryColumn
from expert.engine.predicates.block_queries import BlockQueries, BlockRows
from expert.engine.predicates.step_outputs import (
    NUMBER_OUTPUTS,
    declared_value,
    head_columns,
    is_out_of_range,
    nearest_float,
)
from expert.operators.base import Array
from expert.operators.relational import Output, Relational

_Reader = Callable[[int], Array | float]


def block_outputs(queries: BlockQueries, step: Relational, outputs: list[int]) -> Array:
    """Returns `[output, column]`. It sets apart the cases with an error, and their columns mean nothing."""
    assert isinstance(step.job, Job)
    subject, context, _ = step.job
    lowering, names = queries.lowering, context.lineage()[1:]
    found = np.full((len(outputs), queries.state.arrays[context.index].shape[1]), -1.0)
    if subject is None:
        for each in lowering.predicates.may_contradict:
            rows = queries.read(lowering.contradictions(each, Bound.ACTUAL), each.parameters)
            queries.is_apart[rows.columns] = True
        return found
    if isinstance(subject, Conclusion | Advice):
        read = _evidence(queries, step, subject, context)
    elif isinstance(subject, terms.Premise):
        certainty = np.full(found.shape[1], -math.inf)
        for relation, key, default in lowering.lookups_of(subject, context, names, Bound.ACTUAL):
            rows = queries.read(relation, key)
            certainty = np.maximum(certainty, queries.by_instance(rows, rows.certainties, default, context))
        read = lambda _: certainty  # noqa: E731
    else:
        read = _value(queries, subject, context)
    for row, output in zip(found, outputs, strict=True):
        if output != Output.VIOLATION:
            row[:] = read(output)
    return found


def _value(queries: BlockQueries, expression: terms.Expression, context: Context) -> _Reader:
    lowering, names = queries.lowering, context.lineage()[1:]
    variable, equation = lowering.query_terms.equation(expression)
    rows = queries.read(*lowering.bindings_of(equation, context, names, Bound.ACTUAL))
    parts = {
        output: queries.by_instance(rows, part, math.nan if output == Output.VALUE else 0.0, context)
        for output, part in zip(map(int, NUMBER_OUTPUTS), queries.encoded(rows.values[variable]), strict=True)
    }
    value = parts[Output.VALUE]
    certainty = queries.by_instance(rows, rows.certainties, 1.0, context)
    if np.isnan(value).any() and (source := lowering.partial_of(equation, context, names, Bound.ACTUAL)):
        partial = queries.read(*source)
        certainty[
            np.isnan(value) & (queries.by_instance(partial, partial.certainties * 0, 1.0, context) == 0)
        ] = 0
    return lambda output: parts.get(output, certainty)


def block_evidence(queries: BlockQueries, consequent: Conclusion | Advice, context: Context) -> BlockRows:
    """Returns what a rule contributes, in the order of the instances and then of the values."""
    relation = queries.lowering.evidence(consequent, Bound.ACTUAL)
    head = head_columns(queries.lowering, consequent)
    assert relation
    rows = queries.read(relation, [*context.lineage()[1:], *head])
    order = np.lexsort([*(rows.values[each].codes for each in reversed(head)), rows.columns])
    return rows.take(order[rows.certainties[order] > 0])


def _evidence(
    queries: BlockQueries, step: Relational, rule: Conclusion | Advice, context: Context
) -> _Reader:
    rows, count = block_evidence(queries, rule, context), queries.state.arrays[context.index].shape[1]
    values = _declared(queries, rule, rows) if isinstance(rule, Conclusion) and rule.expression else None

    def read(output: int) -> Array:
        if output == Output.VALUE:
            assert values is not None
            return _bags(queries, rows, values, count)
        sizes, strongest = rows.certainties, np.zeros(count)
        if output >= 0 and values is not None:
            is_wanted = np.array([each == step.values[output] for each in values.distinct], bool)
            sizes = sizes * is_wanted.take(values.codes)
        np.maximum.at(strongest, rows.columns, sizes)
        return strongest

    return read


def _declared(queries: BlockQueries, conclusion: Conclusion, rows: BlockRows) -> DictionaryColumn:
    """Returns the values as declared. It sets apart a case with a wrong value, or two spellings of one."""
    (values,) = rows.values.values()
    distinct = list(map(nearest_float, values.distinct))
    declared = [declared_value(conclusion.attribute, each) for each in distinct]
    is_wrong = [
        each is None or is_out_of_range(conclusion, value)
        for each, value in zip(declared, distinct, strict=True)
    ]
    odd = [rows.columns[np.array(is_wrong, bool).take(values.codes)]]
    if len(firsts := {each: at for at, each in enumerate(declared)}) < len(declared):
        pairs = np.sort(rows.columns * len(declared) + np.take([*map(firsts.get, declared)], values.codes))
        odd.append(pairs[1:][pairs[1:] == pairs[:-1]] // len(declared))
    queries.is_apart[queries.cases_of(rows.context, np.concatenate(odd))] = True
    return DictionaryColumn([0 if each is None else each for each in declared], values.codes)


def _bags(queries: BlockQueries, rows: BlockRows, values: DictionaryColumn, count: int) -> Array:
    """Stores each instance's values with their evidence, and returns the codes of these bags."""
    bags, starts = queries.state.eval_context.bags, rows.columns.searchsorted(np.arange(count + 1))
    codes, sizes = np.full(count, float(len(bags))), np.diff(starts)
    parts = queries.encoded(values)
    bags.append((parts[:, :0], rows.certainties[:0]))
    single = starts[:-1][sizes == 1]
    pairs = values.codes[single] + 1j * rows.certainties[single]
    _, firsts, places = np.unique(pairs, return_index=True, return_inverse=True)
    codes[sizes == 1] = len(bags) + places
    bags += zip(parts.T[single[firsts], :, None], rows.certainties[single[firsts], None], strict=True)
    for column in np.flatnonzero(sizes > 1).tolist():
        own, codes[column] = slice(starts[column], starts[column + 1]), len(bags)
        bags.append((parts[:, own], rows.certainties[own]))
    return codes
