"""The columns that a batch has gained, as lists, numpy arrays or Arrow."""

from functools import partial
from typing import Any

import numpy as np

from expert.batch.columns import ListColumn, sparse_texts, take
from expert.batch.read.cells import RowErrors
from expert.engine.cases.columns import Column, DictionaryColumn, as_list
from expert.util.caching import cached_property

LAST_COLUMNS = ("advice", "error", "next", "approximate", "explanation")


class BatchResults:
    """The added columns of one batch."""

    def __init__(self, found: dict[str, Column], errors: RowErrors) -> None:
        """Takes the columns, and `errors` from reading the file, which override those that were found."""
        self._found = found
        self._given_errors = errors

    @cached_property
    def errors(self) -> RowErrors:
        column = self._found["error"]
        assert isinstance(column, DictionaryColumn)
        rows = np.flatnonzero(column.codes)
        texts = map(column.distinct.__getitem__, column.codes.take(rows).tolist())
        return dict(zip(rows.tolist(), texts, strict=True)) | self._given_errors

    @cached_property
    def columns(self) -> dict[str, Column]:
        """The added columns in their final order, with no conclusions in a row that has an error."""
        found = {name: cells for name, cells in self._found.items() if name not in LAST_COLUMNS}
        found |= {name: self._found[name] for name in LAST_COLUMNS if name in self._found}
        if not self.errors:
            return found
        places = np.arange(len(found["error"]))
        places[list(self.errors)] = -1
        found = {name: take(cells, places) for name, cells in found.items()}
        advice = found["advice"]
        assert isinstance(advice, ListColumn)
        advice.is_given[:] = True
        return found | {"error": sparse_texts(self.errors, len(places))}

    def as_lists(self) -> dict[str, list[Any]]:
        return {name: self.as_list(name) for name in self.columns}

    def as_list(self, name: str) -> list[Any]:
        """Returns a column with None for what is missing. A whole number that rules conclude is an int."""
        return _as_list(self.columns[name], f"{name}_cf" in self.columns)

    def as_arrays(self) -> dict[str, np.ndarray]:
        """Returns numpy arrays: floats with NaN for numbers, and objects with None for the rest."""
        arrays = {}
        for name, cells in self.columns.items():
            if isinstance(cells, DictionaryColumn):
                cells = object_array(cells.distinct).take(cells.codes)
            arrays[name] = cells if isinstance(cells, np.ndarray) else object_array(self.as_list(name))
        return arrays

    def as_arrow(self, is_large: bool = False) -> Any:
        from expert.batch.adapters.to_arrow import to_batch

        return to_batch(self.columns, is_large)


def object_array(items: Any) -> np.ndarray:
    return np.fromiter(items, object, len(items))


def _as_list(cells: Column, with_ints: bool) -> list[Any]:
    if isinstance(cells, ListColumn):
        return cells.tolist(partial(_as_list, with_ints=with_ints))
    if not isinstance(cells, np.ndarray):
        return list(as_list(cells))
    items = cells.astype(object)
    if with_ints:
        is_whole = (cells == np.rint(cells)) & (np.abs(cells) < 2**53)
        items[is_whole] = cells[is_whole].astype(np.int64)
    items[np.isnan(cells)] = None
    return items.tolist()  # type: ignore[no-any-return]
