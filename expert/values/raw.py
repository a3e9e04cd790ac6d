"""Turns the scalars of numpy, pandas and polars into the built-in objects that a type parses."""

from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

import numpy as np

from expert.values.base import HUGE

UNKNOWN_WORDS = ("unknown", "?")
_SIMPLE = frozenset([bool, int, str, date, list, dict])


def is_empty(cell: Any) -> bool:
    """Returns whether the cell is None, NaN, NaT or `pd.NA`."""
    if isinstance(cell, float | np.floating | np.datetime64):
        return bool(cell != cell)
    return cell is None or type(cell).__name__ in ("NAType", "NaTType")


def to_builtin(raw: Any) -> Any:
    """Converts a numpy, pandas or polars value to a built-in one. NaN, NaT and `pd.NA` give None."""
    if type(raw) in _SIMPLE or (type(raw) is float and raw == raw):
        return raw
    if is_empty(raw):
        return None
    if isinstance(raw, Decimal):
        is_whole = raw.is_finite() and raw.adjusted() < 60 and raw == raw.to_integral_value()
        return int(raw) if is_whole else None if raw.is_nan() else float(raw)
    if isinstance(raw, np.datetime64 | np.timedelta64):  # In nanoseconds, its item would be an int.
        return raw.astype("datetime64[us]" if raw.dtype.kind == "M" else "timedelta64[us]").item()
    if isinstance(raw, np.floating):
        return float(str(raw))  # As it prints: a float32 of 0.1 is not above 0.1.
    if isinstance(raw, np.generic | np.ndarray):
        return to_builtin(raw.tolist()) if raw.ndim == 0 and isinstance(raw, np.ndarray) else raw.tolist()
    return raw.to_list() if hasattr(raw, "to_list") else raw  # polars gives a cell's list as a series.


def day_if_midnight(raw: Any) -> Any:
    return raw.date() if isinstance(raw, datetime) and raw.time() == time() else raw


def is_modest_number(raw: Any) -> bool:
    return isinstance(raw, int | float) and abs(raw) < HUGE
