"""Orders a join greedily by estimated fanout, so that the order in which it was written does not matter."""

from collections.abc import Mapping, Sequence

from expert.datalog.clauses import (
    Argument,
    Comparison,
    Compute,
    Literal,
    Lookup,
    Scan,
    bound_after,
    is_bound,
    is_ready,
)
from expert.datalog.storage import Extent

# An extent that is nearly empty when a plan is made may have this many rows before the next is.
_FEW = 4
_MANY = 100
_MOST_STARTS = 8
_COST_TO_INDEX_A_ROW = 2.0


def join_order(
    body: Sequence[Literal], extents: Mapping[int, Extent], positions: list[int], bound: set[Argument] | None
) -> list[int]:
    """Returns the positions of these literals in the order in which to join them.

    With nothing bound by a driver, and many rows, it tries starting from each of the smallest extents.
    """
    is_worth_it = bound is None and any(len(extent) > _MANY for extent in extents.values())
    scans = [position for position in positions if isinstance(body[position], Scan)] if is_worth_it else []
    starts = sorted(scans, key=lambda position: len(extents[position]))[:_MOST_STARTS]
    options = [_greedy(body, extents, positions, bound or set(), start) for start in starts or [None]]  # type: ignore[list-item]
    return min(options)[1]


def _greedy(
    body: Sequence[Literal],
    extents: Mapping[int, Extent],
    positions: list[int],
    known: set[Argument],
    start: int | None,
) -> tuple[float, list[int]]:
    """Returns an estimated cost, and the order that always takes the ready literal of least fanout."""
    bound, waiting, order = set(known), list(positions), []
    size, cost = 1.0, 0.0
    # What may fail waits for all that it can, but the literals that need its result wait for it.
    awaited = {each.binds for each in body if isinstance(each, Compute) and each.may_fail}

    def rank(position: int) -> tuple[int, float]:
        literal = body[position]
        stage = 2 if (awaited - bound).intersection(literal.arguments) else getattr(literal, "may_fail", 0)
        return stage or -(position == start), _fanout(literal, extents.get(position), bound)

    while waiting:
        position = min((position for position in waiting if is_ready(body[position], bound)), key=rank)
        literal, extent = body[position], extents.get(position)
        if extent is not None:
            columns = _bound_columns(literal, bound)
            if 0 < len(columns) < extent.arity and columns not in extent.indexes:
                cost += _COST_TO_INDEX_A_ROW * len(extent)
        cost += size
        size *= _fanout(literal, extent, bound)
        bound.update(bound_after(literal))
        waiting.remove(position)
        order.append(position)
    return cost + size, order


def _bound_columns(literal: Literal, bound: set[Argument]) -> tuple[int, ...]:
    return tuple(column for column, each in enumerate(literal.arguments) if is_bound(each, bound))


def _fanout(literal: Literal, extent: Extent | None, bound: set[Argument]) -> float:
    """Estimates how many bindings come out of a literal for each that goes in."""
    columns = _bound_columns(literal, bound)
    if isinstance(literal, Comparison):
        return 0.3 if len(columns) == 2 else 0.99
    if extent is None:
        return 1.05  # Working in batches has a price, so whatever can only narrow the bindings goes first.
    if isinstance(literal, Lookup):
        return 1.0 if literal.into is not None else 0.8
    if len(columns) == extent.arity:
        return 0.5
    return extent.fanout(columns) if columns else max(len(extent), _FEW)
