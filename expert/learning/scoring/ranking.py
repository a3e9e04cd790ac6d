"""Reads a goal's leading conclusions from evaluated cases."""

from typing import NamedTuple, cast

import numpy as np

from expert.batch.write.goal_columns import best_values, goal_refs, rank_keys
from expert.batch.write.results import object_array
from expert.beliefs import Categorical
from expert.compiler.lowering.plan import Plan
from expert.compiler.program.declarations import ModelVariable
from expert.engine.cases.columns import as_list
from expert.engine.forward.readout import tie_order
from expert.engine.forward.state import NodeReader, State
from expert.engine.models.posterior import model_errors, posteriors
from expert.learning.scoring.targets import ScoredGoal
from expert.operators.base import Array
from expert.values import show_value


class Prediction(NamedTuple):
    """What is concluded of one case."""

    ranked: list[str | None]
    """The best first, with None where no more hold."""
    confidence: float
    """The probability or the certainty of the best."""
    error: str | None = None


def failed_prediction(error: object) -> Prediction:
    return Prediction([None], 0.0, str(error))


class Ranker:
    def __init__(self, plan: Plan, goal: ScoredGoal, top: int) -> None:
        self._plan, self._goal, self._top = plan, goal, top
        if isinstance(goal, ModelVariable):
            self._names = object_array([*goal.variable.states, None])
        else:
            self._names = object_array([*tie_order(goal), None])
            self._probe = NodeReader(plan, goal_refs(plan, goal))

    def predict(self, state: State) -> list[Prediction]:
        goal = self._goal
        if isinstance(goal, ModelVariable):
            chances = np.zeros((len(goal.variable.states), state.arrays[0].shape[1]))
            for posterior in posteriors(state, goal.model):
                with model_errors(goal.model):
                    chances[:, posterior.columns] = cast(Categorical, posterior.marginal(goal)).probabilities
            return self._ranked(np.where(chances > 0, np.round(chances, 12), -1.0), chances)
        rows = self._probe.read(state)
        if goal.values:
            return self._ranked(rank_keys(self._plan, goal, rows), rows)
        values, certainties = best_values(self._plan, goal, rows, state.eval_context.codec)
        return [
            Prediction([show_value(value) if certainty == certainty else None], certainty)
            for value, certainty in zip(as_list(values), certainties.tolist(), strict=True)
        ]

    def _ranked(self, ranks: Array, confidences: Array) -> list[Prediction]:
        keys, top = np.negative(ranks.T, order="C"), min(self._top, len(ranks))
        keys[keys > np.partition(keys, top - 1)[:, top - 1 : top]] = np.inf  # What is level sorts quickly.
        order, cases = np.argsort(keys, kind="stable")[:, :top].T, np.arange(len(keys))
        ranked = self._names[np.where(ranks[order, cases] >= 0, order, -1)]
        return list(map(Prediction, ranked.T.tolist(), confidences[order[0], cases].tolist()))
