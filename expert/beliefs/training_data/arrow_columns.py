"""Turns the Arrow columns of a large CSV file into numbers or coded cells."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from expert.beliefs.distributions import Array
from expert.beliefs.training_data.columns import Cells, Raw

_SAMPLE = 200


def raw_columns(table: pa.Table, stated: Sequence[str | None], mark: str | None) -> list[Raw | None]:
    """Returns each column as coded cells, or as numbers if it has only those and is not stated otherwise."""

    def read(texts: pa.ChunkedArray, option: str | None) -> Raw | None:
        if option == "ignore":
            return None
        # Arrow is slow to fail on a whole column, so its start is tried first.
        if mark and option in (None, "numbers") and _numbers(texts[:_SAMPLE], mark) is not None:
            numbers = _numbers(texts, mark)
            if numbers is not None and not np.isnan(numbers).all():
                return numbers
        coded = texts.dictionary_encode().combine_chunks()
        return Cells(coded.dictionary.to_pylist(), coded.indices.to_numpy().astype(np.intp))

    with ThreadPoolExecutor(pa.cpu_count()) as threads:
        return list(threads.map(read, table.columns, stated))


def _numbers(texts: pa.ChunkedArray, mark: str) -> Array | None:
    """Returns numbers with NaN for a gap, or None if some cell needs the general parser."""
    if mark != ".":
        if pc.any(pc.match_substring(texts, ".")).as_py():
            return None
        texts = pc.replace_substring(texts, mark, ".")
    if pc.min(pc.binary_length(texts)).as_py() < 2:
        texts = pc.if_else(pc.is_in(texts, pa.array(["", "?"])), None, texts)
    try:
        numbers: Array = texts.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None
    # Arrow also takes words such as inf and nan.
    return numbers if np.count_nonzero(np.isfinite(numbers)) + texts.null_count == len(numbers) else None
