"""Reads the goals and the advice out of an evaluated state."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from expert.compiler.lowering.plan import Plan
from expert.compiler.program.declarations import Advice, Attribute, Context, Goal, ModelVariable
from expert.engine.advice_text import advice_text
from expert.engine.cases.instances import Instance
from expert.engine.forward.ranking import Finding, rank_findings, tie_order
from expert.engine.forward.readout import findings
from expert.engine.forward.state import NodeReader, State, Watchlist
from expert.engine.models.estimates import all_estimates
from expert.engine.predicates.query_engine import BatchedQueryEngine, Bindings, QueryEngine
from expert.engine.predicates.query_rows import row_findings
from expert.engine.predicates.step_outputs import rule_evidence
from expert.operators.certainty import rank_key, round_cf, round_cf_list
from expert.util.deadlines import until_deadline
from expert.values import YES_NO


class _EnumeratedGoals:
    """Reads the `yes/no` and listed goals of one context together, which is faster than one by one."""

    def __init__(self, plan: Plan, goals: list[Attribute]) -> None:
        slot_nodes = plan.node_map.slots
        self._flags = [goal.name for goal in goals if goal.type is YES_NO]
        refs = [slot_nodes[goal.slots[None]].certainties[True] for goal in goals if goal.type is YES_NO]
        self._listed = []
        for goal in (goal for goal in goals if goal.type.is_listed):
            values = tie_order(goal)
            self._listed.append((goal, values, slice(len(refs), len(refs) + len(values))))
            refs += [slot_nodes[goal.slot(value)].certainties[value] for value in values]
        self.reader = NodeReader(plan, refs)

    def findings(self, certainties: list[float]) -> dict[str, list[Finding]]:
        new = tuple.__new__  # Twice as fast as calling the class.
        found = {
            name: [new(Finding, (True, cf) if cf > 0.0 else (False, -cf))] if cf else []
            for name, cf in zip(self._flags, certainties)  # noqa: B905
        }
        for goal, values, span in self._listed:
            found[goal.name] = rank_findings(goal, values, certainties[span])
        return found


class GoalReader:
    """Reads the findings for all the goals of a case."""

    def __init__(self, plan: Plan, goals: Sequence[Goal]) -> None:
        listed: dict[Context, list[Attribute]] = defaultdict(list)
        for goal in goals:
            if isinstance(goal, Attribute) and (goal.type is YES_NO or goal.type.is_listed):
                listed[goal.context].append(goal)
        own = listed.pop(plan.program.contexts[0], [])
        self._own = _EnumeratedGoals(plan, own) if own else None
        self._below = {context: _EnumeratedGoals(plan, each) for context, each in listed.items()}
        is_in_order = list(goals) == sorted(own, key=lambda goal: goal.type is not YES_NO)
        self._goals = [] if is_in_order else goals

    def read(self, state: State, case: Instance) -> dict[str, list[Finding]]:
        """Returns the findings for each goal's key, in the order of the goals."""
        own = self._own
        together = own.findings(round_cf_list(own.reader.read(state).ravel())) if own else {}
        if not self._goals:
            return together
        found: dict[str, list[Any]] = {}
        below = {
            context: [
                each.findings(column.tolist())
                for column in until_deadline(round_cf(each.reader.read(state)).T)
            ]
            for context, each in self._below.items()
        }
        for goal in self._goals:
            if isinstance(goal, ModelVariable):
                by_column = all_estimates(state, goal)
                found |= {
                    each.key_of(goal): by_column[each.column] for each in case.descendants(goal.model.context)
                }
            elif not isinstance(goal, Attribute):
                found[goal.name] = row_findings(QueryEngine.of(state, case), goal)
            elif goal.name in together:
                found[goal.name] = together[goal.name]
            else:
                for instance in until_deadline(case.descendants(goal.context)):
                    listed = below[goal.context][instance.column] if goal.context in below else {}
                    found[instance.key(goal)] = (
                        listed[goal.name] if goal.name in listed else findings(state, goal, instance)
                    )
        return found


def applicable_advice(
    watchlist: Watchlist[Advice], state: State
) -> Iterator[tuple[Advice, Instance, Bindings, float]]:
    """Yields each piece of advice that applies, with its instance, its bindings and its strength.

    They come in the order written, then in that of the instances, then in that of the values.
    """
    query_engine = None
    for advice, instance, strength in sorted(watchlist.positives(state), key=lambda each: each[0].order):
        if not advice.by_binding:
            yield advice, instance, {}, strength
            continue
        if not query_engine or query_engine.parameters.case is not instance.ancestor(
            state.plan.program.contexts[0]
        ):
            query_engine = BatchedQueryEngine.of(state, instance)
        head = query_engine.lowering.query_terms.conclusion(advice)[1]
        for values, size in rule_evidence(
            query_engine, advice, query_engine.instance_bindings(instance)
        ).items():
            yield advice, instance, dict(zip(head, values, strict=True)), size


def advice_texts(watchlist: Watchlist[Advice], state: State) -> list[str]:
    given = applicable_advice(watchlist, state)
    return order_advice([(advice_text(state, each, at, bindings), cf) for each, at, bindings, cf in given])


def order_advice(advice: list[tuple[str, float]]) -> list[str]:
    """Returns each text once: the strongest first, and otherwise in the order given."""
    if len(advice) < 2:
        return [advice[0][0]] if advice else []
    return [*{text: None for text, _ in sorted(advice, key=lambda each: -rank_key(each[1]))}]
