"""Words the advice of a rule with variables, for each binding in each column of an evaluated block."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from expert.compiler.lowering.precision import Precision
from expert.compiler.program.declarations import Advice, Attribute
from expert.engine.advice_text import advice_text
from expert.engine.forward.state import State
from expert.engine.predicates.block_outputs import block_evidence
from expert.engine.predicates.block_parameters import ancestor_columns
from expert.engine.predicates.block_queries import BlockQueries
from expert.engine.predicates.query_engine import BatchedQueryEngine
from expert.engine.predicates.step_outputs import rule_evidence
from expert.operators.base import Array, Indices


class WordedAdvice(NamedTuple):
    """Pieces of advice. Each has a column, the index of its wording in `texts`, and a strength."""

    columns: Indices
    texts: list[str]
    text_indices: Indices
    strengths: Array


def worded_bindings(state: State, advice: Advice, columns: Indices) -> Iterator[WordedAdvice]:
    """Yields the advice for the instances in these columns. A case's pieces come together, and in order."""
    if state.eval_context.case_block:
        cases = ancestor_columns(state, advice.context, columns, state.plan.program.contexts[0])
        queries = BlockQueries(state, np.unique(cases))
        yield _together(queries, advice, columns)
        columns = columns[queries.is_apart.take(cases)]
    if len(columns):
        yield _one_by_one(state, advice, columns)


def _together(queries: BlockQueries, advice: Advice, columns: Indices) -> WordedAdvice:
    """Words the advice once for each distinct binding, unless its text also depends on the instance."""
    state, rows = queries.state, block_evidence(queries, advice, advice.context)
    rows = rows.take(np.isin(rows.columns, columns))
    quotes_attribute = any(isinstance(part, Attribute) for part in advice.text)
    depends_on_instance, groups = np.full(len(rows.columns), quotes_attribute), np.zeros_like(rows.columns)
    for each in rows.values.values():
        groups = np.unique(groups * len(each.distinct) + each.codes, return_inverse=True)[1]
        # How such a number is rounded depends on what the rule compares it with.
        is_long = [type(value) is float and not Precision().is_short(value) for value in each.distinct]
        depends_on_instance |= np.array(is_long, bool).take(each.codes)
    groups = np.where(depends_on_instance, ~np.arange(len(groups)), groups)
    _, firsts, indices = np.unique(groups, return_index=True, return_inverse=True)
    distinct, instances = rows.take(firsts), state.instances[advice.context.index]
    places = np.where(depends_on_instance[firsts], distinct.columns, columns[0]).tolist()
    texts = [
        advice_text(state, advice, instances[column], dict(zip(distinct.values, values, strict=True)))
        for column, *values in zip(places, *distinct.values.values(), strict=True)
    ]
    return WordedAdvice(rows.columns, texts, indices, rows.certainties)


def _one_by_one(state: State, advice: Advice, columns: Indices) -> WordedAdvice:
    instances, root = state.instances[advice.context.index], state.plan.program.contexts[0]
    found, texts, strengths = [], [], list[float]()
    for case, own in groupby(map(instances.__getitem__, columns.tolist()), lambda each: each.ancestor(root)):
        query_engine = BatchedQueryEngine.of(state, case)
        _, head = query_engine.lowering.query_terms.conclusion(advice)
        for instance in own:
            sizes = rule_evidence(query_engine, advice, query_engine.instance_bindings(instance))
            texts += [
                advice_text(state, advice, instance, dict(zip(head, each, strict=True))) for each in sizes
            ]
            found += [instance.column] * len(sizes)
            strengths += sizes.values()
    return WordedAdvice(np.array(found, np.intp), texts, np.arange(len(texts)), np.array(strengths))
