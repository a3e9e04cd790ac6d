"""Runs the relational steps of a plan, once for all the cases that agree in what a step reads."""

import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from expert.compiler.lowering.clauses.registry import Bound
from expert.compiler.lowering.graph import node_of
from expert.compiler.lowering.node_map import ValueNodes
from expert.compiler.lowering.plan import Loop, Plan
from expert.compiler.lowering.relational_steps import Job
from expert.compiler.program import terms
from expert.engine.cases.instances import Instance
from expert.engine.forward.state import State
from expert.engine.predicates.block_outputs import block_outputs
from expert.engine.predicates.block_queries import BlockQueries
from expert.engine.predicates.query_engine import BatchedQueryEngine, facts_of
from expert.engine.predicates.step_outputs import WIDEST, OutputValues, StepOutputs
from expert.errors import RuleError
from expert.operators.base import Array, EvalContext, Indices
from expert.operators.relational import Output, Relational
from expert.util.caching import cached_property
from expert.util.deadlines import check_deadline
from expert.values import TEXT

_BOUNDS = (Bound.LOWER, Bound.UPPER)
_NO_VIOLATION = np.full((1, 1), -1.0)
_UNKNOWN: dict[int, float] = {Output.VIOLATION: -1.0, Output.VALUE: math.nan}


class _Reads(NamedTuple):
    """The rows that a step reads, and the positions of some among them."""

    rows: Indices
    certainties: list[int]
    """Those of numbers, dates and texts. Unless they are 1, the rows leave out the other values."""
    texts: list[int]


class RelationalSteps:
    """Runs the steps of one plan that call the database."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._reads: dict[Relational, _Reads] = {}

    def run(
        self,
        instances: list[list[Instance]],
        step: Relational,
        outputs: list[int],
        sides: list[list[Array]],
        eval_context: EvalContext,
    ) -> list[Array]:
        """Returns `[output, column]` for each side: the values, or else the lower and the upper bounds."""
        job, cases = step.job, instances[0]
        assert isinstance(job, Job)
        if eval_context.case_block:
            return [self._for_block(State(self.plan, sides[0], eval_context, instances), step, outputs)]
        if job.subject is None and not any(map(_may_contradict, cases)):
            return [_NO_VIOLATION] * len(sides)
        if len(sides) > 1 or len(instances) > 1 or job.own is not None or not cases:
            every = instances[job.context.index]
            return list(self._compute(instances, every, step, outputs, sides, eval_context).T)
        if len(cases) == 1:
            return [self._for_one(cases[0], step, outputs, sides[0][0], eval_context)]
        representatives = self._representatives(step, sides[0][0], [id(each.facts) for each in cases])
        chosen = [cases[column] for column in np.unique(representatives).tolist()]
        found = self._compute(instances, chosen, step, outputs, sides, eval_context)
        return [_spread(step, found[:, :, 0].T, representatives, eval_context)]

    def _for_block(self, state: State, step: Relational, outputs: list[int]) -> Array:
        """Returns `[output, column]` for cases that are evaluated together, except for those set apart."""
        job, eval_context, counts = step.job, state.eval_context, state.eval_context.case_block.fact_counts
        assert isinstance(job, Job)
        cases, representatives = np.arange(len(counts)), None
        if len(state.arrays) == 1 and job.own is None and not counts.all():
            representatives = self._representatives(step, state.arrays[0], np.where(counts, cases, -1))
            cases = np.flatnonzero(representatives == cases)
        for key in [key for key in eval_context.failures if key[0] is step]:  # From a loop's earlier round.
            del eval_context.failures[key]
        queries = BlockQueries(state, cases, job.own)
        found = block_outputs(queries, step, outputs)
        if queries.is_apart.any():
            owners = queries.cases_of(job.context, np.arange(found.shape[1]))
            columns = np.flatnonzero(queries.is_apart.take(owners))
            chosen = [state.instances[job.context.index][column] for column in columns.tolist()]
            alone = self._compute(state.instances, chosen, step, outputs, [state.arrays], eval_context)
            found[:, columns] = alone[columns, :, 0].T
        return found if representatives is None else _spread(step, found, representatives, eval_context)

    def _for_one(
        self, case: Instance, step: Relational, outputs: list[int], rows: Array, eval_context: EvalContext
    ) -> Array:
        assert case.facts
        cache_key = self._cache_key(step, outputs, rows, eval_context)
        known: Array | None = case.facts.cache.get(cache_key)
        if known is not None:
            eval_context.failures.pop((step, 0), None)
            return known
        found: Array = self._compute([[case]], [case], step, outputs, [[rows]], eval_context).T[0]
        if cache_key and (step, 0) not in eval_context.failures:
            case.facts.remember(cache_key, found)
        return found

    def _compute(
        self,
        instances: list[list[Instance]],
        chosen: list[Instance],
        step: Relational,
        outputs: list[int],
        sides: list[list[Array]],
        eval_context: EvalContext,
    ) -> Array:
        """Returns `[column, output, side]`, worked out for the chosen columns."""
        plan, job, query_engine, is_actual = self.plan, step.job, None, len(sides) == 1
        assert isinstance(job, Job)
        bounds = (Bound.ACTUAL,) if is_actual else _BOUNDS
        states = {bound: State(plan, sides[at], eval_context, instances) for at, bound in enumerate(bounds)}
        found = np.empty((sides[0][job.context.index].shape[1], len(outputs), len(sides)))
        if len(chosen) < len(found):
            found[:] = _unknown_outputs(job, outputs, is_actual)
        for instance in chosen:
            check_deadline()
            case, key = instance.ancestor(plan.program.contexts[0]), (step, instance.column)
            if not query_engine or query_engine.parameters.case is not case:
                if is_actual and step not in self._repeated:
                    query_engine = BatchedQueryEngine.of(states[Bound.ACTUAL], case, job.own)
                else:
                    query_engine = BatchedQueryEngine(facts_of(case, eval_context), case, states, job.own)
            if is_actual:
                eval_context.failures.pop(key, None)
            try:
                given = query_engine.instance_bindings(instance)
                read = StepOutputs(query_engine, step, job, bounds, given, eval_context, key).reader()
                found[instance.column] = [read(each) for each in outputs]
            except RuleError as error:
                found[instance.column] = _unknown_outputs(job, outputs, is_actual)
                if is_actual:
                    eval_context.failures[key] = "", error
            _, failure = eval_context.failures.get(key, ("", None))
            if isinstance(failure, RuleError) and Output.VIOLATION in outputs:
                found[instance.column, outputs.index(Output.VIOLATION)] = 1.0
        return found

    @cached_property
    def _repeated(self) -> set[Relational]:
        """The steps inside loops, whose inputs can change from one round to the next."""
        looped = (step.operator for loop in self.plan.steps if isinstance(loop, Loop) for step in loop.steps)
        return {each for each in looped if isinstance(each, Relational)}

    # Cases that are alike

    def _representatives(self, step: Relational, rows: Array, facts: Sequence[int] | Indices) -> np.ndarray:
        """Returns for each case the index of the first case for which the step must give the same result.

        Such cases have the same number in `facts`, and agree in every row that the step reads. A case in
        which one of those is a number, date or text that is not certain represents only itself.
        """
        reads = self._reads_of(step)
        read = rows[reads.rows]
        apart = np.where((read[reads.certainties] != 1).any(0), np.arange(1, len(facts) + 1), 0)
        keys = np.vstack([read, apart, facts])
        records = np.ascontiguousarray(keys.T).view(f"V{keys.itemsize * len(keys)}").ravel().tolist()
        firsts: dict[bytes, int] = {}
        return np.array(list(map(firsts.setdefault, records, range(len(facts)))))

    def _cache_key(
        self, step: Relational, outputs: list[int], rows: Array, eval_context: EvalContext
    ) -> Hashable:
        """Returns all that the outputs depend on besides the facts, or None if they cannot be reused."""
        if Output.VALUE in outputs:  # It is only a code for something in this case's `EvalContext`.
            return None
        reads = self._reads_of(step)
        read = rows.take(reads.rows)
        if any(read.item(at) != 1 for at in reads.certainties):
            return None
        texts = [eval_context.codec.decode(TEXT, read.item(at)) for at in reads.texts]
        return step, read.tobytes(), *outputs, *texts

    def _reads_of(self, step: Relational) -> _Reads:
        if step not in self._reads:
            certainties, texts = self._scalar_nodes
            tails = [row for node in step.reads for row in self.plan.tail_rows.get(node, ())]
            self._reads[step] = _Reads(
                np.array([self.plan.rows[node] for node in step.reads] + tails, np.intp),
                [at for at, node in enumerate(step.reads) if node in certainties],
                [at for at, node in enumerate(step.reads) if node in texts],
            )
        return self._reads[step]

    @cached_property
    def _scalar_nodes(self) -> tuple[set[int], set[int]]:
        """The nodes that hold the certainty of a number, a date or a text, and those that hold a text."""
        node_map = self.plan.node_map
        scalars = {slot: each.scalar for slot, each in node_map.slots.items() if each.scalar}
        texts = [each.best for slot, each in scalars.items() if slot.attribute.type is TEXT]
        values: dict[Any, ValueNodes] = node_map.values
        texts += [each for (term, _, _), each in values.items() if term.type is TEXT]
        return (
            {node_of(each.certainty) for each in scalars.values()},
            {node_of(ref) for each in texts for ref in (each.value, each.low, each.high)},
        )


def _spread(step: Relational, found: Array, representatives: Indices, eval_context: EvalContext) -> Array:
    """Gives each case the outputs and the error of its representative."""
    for column, representative in enumerate(representatives.tolist()) if eval_context.failures else ():
        if (step, representative) in eval_context.failures:
            eval_context.failures[step, column] = eval_context.failures[step, representative]
    return found.take(representatives, 1)


def _may_contradict(case: Instance) -> bool:
    assert case.facts
    return bool(case.facts.lowering.predicates.may_contradict)


def _unknown_outputs(job: Job, outputs: list[int], is_actual: bool) -> list[OutputValues]:
    """Returns the outputs for where nothing has been worked out."""
    if is_actual:
        return [[_UNKNOWN.get(each, 0.0)] for each in outputs]
    least = -1.0 if isinstance(job.subject, terms.Premise) else 0.0
    return [WIDEST.get(each, (least, 1.0)) for each in outputs]
