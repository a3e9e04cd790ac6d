"""The functions of dates, against Python's own calendar."""

import calendar
from datetime import date, timedelta
from itertools import product
from operator import attrgetter

import numpy as np
import pyarrow as pa
import pytest

import expert

YEARS = [1, 2, 1899, 1900, 2000, 2023, 2024, 9999]
NEAR_MONTH_ENDS = [
    date(year, month, day)
    for year, month, day in product(YEARS, range(1, 13), [1, 15, 28, 29, 30, 31])
    if day <= calendar.monthrange(year, month)[1]
]


def results(kind, expression, **columns):
    inputs = (f'attribute {name}: {"date" if name in "ab" else "number"} ask "?"' for name in columns)
    kb = expert.loads(f"{' '.join(inputs)} attribute x: {kind} = {expression} goal x")
    return kb.run_table(pa.table(columns))["x"]


def months_later(day, months):
    year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
    if not 1 <= year <= 9999:
        return None
    return date(year, month + 1, min(day.day, calendar.monthrange(year, month + 1)[1]))


def whole_months(start, end):
    if end < start:
        return -whole_months(end, start)
    months = (end.year - start.year) * 12 + end.month - start.month
    return months - (months_later(start, months) > end)


@pytest.mark.slow
def test_the_parts_of_every_day():
    days = np.arange("0001-01-01", "10000-01-01", dtype="datetime64[D]")
    parts = [attrgetter("year"), attrgetter("month"), attrgetter("day"), date.isoweekday]
    each_day = days.tolist()
    year, month, day, weekday = (np.fromiter(map(part, each_day), int) for part in parts)
    digits = results("number", "year(a) * 100000 + month(a) * 1000 + day(a) * 10 + weekday(a)", a=days)
    assert np.array_equal(digits, year * 100_000 + month * 1000 + day * 10 + weekday)
    assert np.array_equal(results("date", "date(y, m, d)", y=year, m=month, d=day), days)


def test_a_date_is_made_only_of_a_day_that_exists():
    def made(*parts):
        try:
            return date(*parts)
        except (TypeError, ValueError):
            return None

    parts = list(product([-1, 0, *YEARS, 2024.5, 10_000], [*range(-1, 15), 1.5], [*range(-1, 34), 1.5, 366]))
    year, month, day = zip(*parts, strict=True)
    assert results("date", "date(y, m, d)", y=year, m=month, d=day).to_pylist() == [
        made(*each) for each in parts
    ]


@pytest.mark.parametrize(("function", "months"), [("add_months", 1), ("add_years", 12)])
def test_adding_keeps_within_the_month_and_the_calendar(function, months):
    pairs = list(product(NEAR_MONTH_ENDS, [*range(-14, 15), 100, -1200, 9998, 10**15, 0.5, None]))
    days, counts = zip(*pairs, strict=True)
    expected = [months_later(day, count * months) if type(count) is int else None for day, count in pairs]
    assert results("date", f"{function}(a, n)", a=days, n=counts).to_pylist() == expected


@pytest.mark.slow
def test_whole_months_and_years_between_two_dates():
    leap = [date(2024, 1, 1) + timedelta(days) for days in range(0, 92)]
    pairs = [*product(NEAR_MONTH_ENDS[::2], NEAR_MONTH_ENDS), *product(leap, leap)]
    starts, ends = zip(*pairs, strict=True)
    months = [whole_months(*pair) for pair in pairs]
    assert results("number", "months_between(a, b)", a=starts, b=ends).to_pylist() == months
    assert results("number", "years_between(a, b)", a=starts, b=ends).to_pylist() == [
        int(each / 12) for each in months
    ]


@pytest.mark.parametrize("count", ["n", "n * 10 / 3 * 0.3", "sqrt(n) ^ 2", "exp(ln(n))"])
def test_a_count_is_whole_whatever_noise_its_float_has(count):
    found = results("date", f"add_months(a, {count})", a=[date(2024, 1, 31)] * 2, n=[3, 3.0000000000000004])
    assert found.to_pylist() == [date(2024, 4, 30)] * 2
