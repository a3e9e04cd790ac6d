"""Runs one step of a plan with numpy, and passes the results of a cycle of rules on to its next round."""

import numpy as np

from expert.compiler.lowering.plan import Loop, Step
from expert.operators.base import Array, EvalContext, External
from expert.operators.certainty import TOLERANCE
from expert.util.deadlines import check_deadline

Side = list[Array]
"""One array for each context. Values have one side, and bounds have two: the low and the high."""


def run_step(step: Step, sides: list[Side], eval_context: EvalContext) -> None:
    """Gathers the step's arguments, applies its operator and stores the result.

    Call it under `np.errstate(all="ignore")`, since operators compute with NaN and infinity.
    """
    operator, source, args, params, target, own, negated = step
    if isinstance(operator, External):
        assert eval_context.external
        check_deadline()
        found = eval_context.external(operator, params[:, 0].astype(int).tolist(), sides, eval_context)
    elif len(sides) == 1:
        found = [operator.value(sides[0][source].take(args, 0), params, eval_context)]
    else:
        low, high = (side[source].take(args, 0) for side in sides)
        found = [*operator.bounds(low, high, params, eval_context)]
    for values, side, opposite in zip(found, sides, sides[::-1], strict=True):
        side[target][own] = values
        if negated:
            np.negative(values, opposite[target][negated])


def feed_back(loop: Loop, sides: list[Side], round_number: int) -> bool:
    """Copies the certainties that grew in this round to the cycle's inputs, and returns whether any did.

    A cycle starts from no evidence and repeats until none grows, which gives the least fixpoint. So no belief
    on a cycle can rest on itself.
    """
    check_deadline()
    growing = False
    for carry in loop.carries:
        for side in sides:
            rows = side[carry.context]
            old, new = rows.take(carry.rows, 0), rows.take(carry.sources, 0)
            if len(grown := np.flatnonzero(new > old)):
                places, columns = np.divmod(grown, rows.shape[1])
                rows[carry.rows[places], columns] = raised = new.take(grown)
                is_clear = raised > old.take(grown) + TOLERANCE
                rows[carry.rounds[places[is_clear]], columns[is_clear]] = round_number
                growing = True
    return growing
