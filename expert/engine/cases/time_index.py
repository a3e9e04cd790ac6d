"""Reads the time index of a pandas series, since the steps of a model are evenly spaced."""

import sys
from typing import Any

import numpy as np

_TIME_TYPES = ("datetime64", "datetime", "date", "timedelta64", "timedelta", "period")


def _time_index(raw: object) -> Any:
    """Returns the index if `raw` is a pandas series that is indexed by time, and otherwise None."""
    if not (pandas := sys.modules.get("pandas")) or not isinstance(raw, pandas.Series):
        return None
    index = raw.index.get_level_values(-1)
    if index.inferred_type not in _TIME_TYPES and index.dtype.kind not in "mM":
        return None
    if isinstance(index, pandas.PeriodIndex):
        return index
    if index.dtype.kind == "m" or index.inferred_type.startswith("timedelta"):
        return pandas.TimedeltaIndex(index)
    return pandas.DatetimeIndex(index) if index.dtype.kind == "M" else pandas.to_datetime(index, utc=True)


def time_index_problem(raw: object) -> str | None:
    """Says why the readings of a pandas series cannot be taken as consecutive steps, if they cannot."""
    if (index := _time_index(raw)) is None or len(index) < 2:
        return None
    if index.hasnans:
        return "its time index has a missing time. Give each reading its time, or leave it out."
    intervals = np.diff(index.asi8)
    for place in np.flatnonzero(intervals <= 0)[:1]:
        return (
            f"its time index does not rise: {index[place + 1]} follows {index[place]}. "
            "Put the earliest first with .sort_index(), and keep one reading for each time."
        )
    uneven = np.flatnonzero(intervals > intervals.min())
    # Months, business days and the days around a change of the clocks are regular, though unequal.
    if not len(uneven) or _has_frequency(index):
        return None
    return (
        f"its time index has no regular frequency: it jumps from {index[uneven[0]]} to "
        f"{index[uneven[0] + 1]}. Give each step a row, with NaN for a gap, as .asfreq(step) or "
        ".resample(step).last() does."
    )


def _has_frequency(index: Any) -> bool:
    if index.inferred_type == "period":  # Periods have one even if some of them are missing.
        return False
    if index.freq is not None or type(index)(index, freq="infer").freq is not None:
        return True
    return index.dtype.kind == "M" and _is_by_months(index)


def _is_by_months(index: Any) -> bool:
    """Whether the times are equally many months apart, on one day of the month and at one time of day.

    pandas only infers this for a month's first or last day. A month too short for the day has its last.
    """
    months = np.unique(np.diff(12 * index.year + index.month))
    is_on_day = index.day == np.minimum(index.day.max(), index.days_in_month)
    return len(months) == len(set(index.time)) == 1 and bool(is_on_day.all())


def first_times(raw: object) -> tuple[Any, ...]:
    """Returns the times of a pandas series' first two steps, which show its start and its frequency."""
    if (index := _time_index(raw)) is None:
        return ()
    return tuple(index[:2].to_timestamp() if index.inferred_type == "period" else index[:2])
