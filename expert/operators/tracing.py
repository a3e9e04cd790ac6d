"""Helpers that let an operator branch, reduce or cross contexts, and still be recorded on a tape.

Each function takes arrays, or the stand-ins with which `engine/forward/tracer` traces an operator.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from expert.operators.base import EvalContext

_MOST_SCALARS = 4  # Up to this many, arithmetic on single floats is quicker than starting numpy.


def is_traced(x: object) -> bool:
    return hasattr(x, "tracer")


def elementwise(function: Callable[..., Any], *operands: Any) -> Any:
    """Applies a function that works on floats and arrays alike. On a tape it is one instruction."""
    for traced in filter(is_traced, operands):
        return traced.tracer.apply(function, *operands)
    cells = np.broadcast(*operands)
    if not 0 < cells.size <= _MOST_SCALARS:
        return function(*np.broadcast_arrays(*operands))
    results = np.array([function(*each) for each in cells]).T
    return results.reshape(results.shape[:-1] + cells.shape)


def reduce_by_halves(ufunc: Callable[..., Any], x: Any) -> Any:
    """Reduces along the first axis in few calls, and in an order that does not depend on the other axes."""
    while (half := len(x) // 2) > 0:
        paired = ufunc(x[:half], x[half : 2 * half])
        x = np.concatenate([paired, x[-1:]]) if len(x) % 2 else paired
    return x[0]


def may_be_any(truths: Any) -> bool:
    """Returns whether any is true, to skip needless work. While tracing it is True, to serve every case."""
    return is_traced(truths) or bool(np.count_nonzero(truths))


def any_rare(truths: Any) -> bool:
    """Returns whether any is true, where that is rare and what follows cannot be recorded.

    While tracing, it returns False and records a *side exit*: if one is true when the tape is played, numpy
    runs the whole step instead.
    """
    if is_traced(truths):
        truths.tracer.exit_if(truths)
        return False
    return bool(np.count_nonzero(truths))


def to_instances(x: Any, context: int, eval_context: EvalContext) -> Any:
    """Gives each instance of a context its parent's column of `x`."""
    if is_traced(x):
        return x.tracer.to_instances(x, context)
    return x.take(eval_context.columns[context].parents, -1)


def to_parents(
    ufunc: np.ufunc, identity: float, x: Any, context: int, parent: int, eval_context: EvalContext
) -> Any:
    """Reduces `x[node, instance]` over the existing instances of each parent, in their order."""
    if is_traced(x):
        return x.tracer.to_parents(ufunc, identity, x, parent)
    columns = eval_context.columns[context]
    result = np.full((len(x), len(eval_context.columns[parent].parents)), identity)
    for totals, row in zip(result, x, strict=True):
        ufunc.at(totals, columns.parents[: columns.real], row[: columns.real])
    return result
