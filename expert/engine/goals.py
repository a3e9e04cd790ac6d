"""Reads the goals and the advice out of an evaluated state."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from expert.compiler.plan import Plan
from expert.compiler.program import LISTED_TYPES, Advice, Attribute, Context, Goal, ModelVariable
from expert.deadlines import until_deadline
from expert.engine.advice_text import advice_text
from expert.engine.case import Instance
from expert.engine.estimates import all_estimates
from expert.engine.readout import Finding, findings, in_rank, tie_order
from expert.engine.rows import row_findings
from expert.engine.solver import Bindings, Solver, Sweep
from expert.engine.state import Probe, State, Watch
from expert.engine.step_work import evidence
from expert.operators.certainty import neat, neat_list, standing


class _Listed:
    """The `yes/no` and listed goals of one context, which are read together."""

    def __init__(self, plan: Plan, goals: list[Attribute]) -> None:
        holdings = plan.marks.holdings
        self._flags = [goal.name for goal in goals if goal.type == "yes/no"]
        refs = [holdings[goal.slots[None]].certainties[True] for goal in goals if goal.type == "yes/no"]
        self._listed = []
        for goal in (goal for goal in goals if goal.type in LISTED_TYPES):
            values = tie_order(goal)
            self._listed.append((goal, values, slice(len(refs), len(refs) + len(values))))
            refs += [holdings[goal.slot(value)].certainties[value] for value in values]
        self.probe = Probe(plan, refs)

    def findings(self, certainties: list[float]) -> dict[str, list[Finding]]:
        new = tuple.__new__  # Twice as fast as calling the class.
        found = {
            name: [new(Finding, (True, cf) if cf > 0.0 else (False, -cf))] if cf else []
            for name, cf in zip(self._flags, certainties)  # noqa: B905
        }
        for goal, values, span in self._listed:
            found[goal.name] = in_rank(goal, values, certainties[span])
        return found


class GoalReader:
    """Reads the findings for all the goals of a case."""

    def __init__(self, plan: Plan, goals: Sequence[Goal]) -> None:
        listed: dict[Context, list[Attribute]] = defaultdict(list)
        for goal in goals:
            if isinstance(goal, Attribute) and (goal.type == "yes/no" or goal.type in LISTED_TYPES):
                listed[goal.context].append(goal)
        own = listed.pop(plan.program.contexts[0], [])
        self._own = _Listed(plan, own) if own else None
        self._below = {context: _Listed(plan, each) for context, each in listed.items()}
        is_in_order = list(goals) == sorted(own, key=lambda goal: goal.type != "yes/no")
        self._goals = [] if is_in_order else goals

    def read(self, state: State, case: Instance) -> dict[str, list[Finding]]:
        own = self._own
        together = own.findings(neat_list(own.probe.read(state).ravel())) if own else {}
        if not self._goals:
            return together
        found: dict[str, list[Any]] = {}
        below = {
            context: [
                each.findings(column.tolist()) for column in until_deadline(neat(each.probe.read(state)).T)
            ]
            for context, each in self._below.items()
        }
        for goal in self._goals:
            if isinstance(goal, ModelVariable):
                by_column = all_estimates(state, goal)
                found |= {
                    each.key_of(goal): by_column[each.column] for each in case.below(goal.model.context)
                }
            elif not isinstance(goal, Attribute):
                found[goal.name] = row_findings(Solver.of(state, case), goal)
            elif goal.name in together:
                found[goal.name] = together[goal.name]
            else:
                for instance in until_deadline(case.below(goal.context)):
                    listed = below[goal.context][instance.column] if goal.context in below else {}
                    found[instance.key(goal)] = (
                        listed[goal.name] if goal.name in listed else findings(state, goal, instance)
                    )
        return found


def advice_given(watch: Watch[Advice], state: State) -> Iterator[tuple[Advice, Instance, Bindings, float]]:
    """Each piece of advice that applies, with where, the values of its variables and its strength.

    They come in the order written, then in that of the instances, then in that of the values.
    """
    solver = None
    for advice, instance, strength in sorted(watch.positives(state), key=lambda each: each[0].order):
        if not advice.by_binding:
            yield advice, instance, {}, strength
            continue
        if not solver or solver.parameters.case is not instance.up(state.plan.program.contexts[0]):
            solver = Sweep.of(state, instance)
        head = solver.lowering.probes.conclusion(advice)[1]
        for values, size in evidence(solver, advice, solver.about(instance)).items():
            yield advice, instance, dict(zip(head, values, strict=True)), size


def advice_texts(watch: Watch[Advice], state: State) -> list[str]:
    given = advice_given(watch, state)
    return in_order([(advice_text(state, each, at, bindings), cf) for each, at, bindings, cf in given])


def in_order(advice: list[tuple[str, float]]) -> list[str]:
    """Each text once: the strongest first, and otherwise in the order given."""
    if len(advice) < 2:
        return [advice[0][0]] if advice else []
    return [*{text: None for text, _ in sorted(advice, key=lambda each: -standing(each[1]))}]
