"""Groups the equal columns of an array of floats, so that work can be done once for each group."""

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.intp]

_KEYS_PER_COLUMN = 8


@np.errstate(all="ignore")
def group_equal_columns(values: NDArray[np.float64]) -> tuple[Indices, Indices]:
    """Returns the index of one column of each group, and the group of each column.

    A group's columns are all equal, but equal columns are on rare occasions in more than one group.
    """
    least = values.min(1, initial=np.inf, keepdims=True)
    steps = values - least
    spans = steps.max(1, initial=0) + 1
    if spans.prod() <= _KEYS_PER_COLUMN * values.shape[1] and (np.rint(values) == values).all():
        # Whole numbers in short ranges, such as codes, are the digits of a key into a table.
        keys = np.einsum("i,ij", spans.cumprod() / spans, steps).astype(np.intp)
        table = np.full(int(spans.prod()), -1)
        table[keys] = np.arange(len(keys))
        chosen = table[is_used := table >= 0]
        table[is_used] = np.arange(len(chosen))
        return chosen, table.take(keys)
    # Sorting by a weighted sum brings equal columns together, and is much quicker than sorting by each row.
    weights = np.sqrt(np.arange(len(values)) + np.pi)
    order = np.einsum("i,ij", weights, np.where(np.isnan(values), -np.e, values)).argsort()
    bits, is_first = values.take(order, 1).view(np.int64), np.ones(len(order), bool)
    is_first[1:] = (bits[:, 1:] != bits[:, :-1]).any(0)
    groups = np.empty_like(order)
    groups[order] = is_first.cumsum() - 1
    return order[is_first], groups
