"""What the jobs written by hand in polars have in common."""

import polars as pl


def items_of(frame: pl.DataFrame, name: str, *inherited: str) -> pl.DataFrame:
    """Returns a row for each item of a column of lists, and a row of nulls for each empty list."""
    rows = frame.select(name, *inherited).with_row_index()
    return rows.explode(name, empty_as_null=True).unnest(name).set_sorted("index")


def with_totals(frame: pl.DataFrame, items: pl.DataFrame, **totals: pl.Expr) -> pl.DataFrame:
    return frame.hstack(items.group_by("index", maintain_order=True).agg(**totals).drop("index"))


def years_between(start: pl.Expr, end: pl.Expr) -> pl.Expr:
    return months_between(start, end) // 12


def months_between(start: pl.Expr, end: pl.Expr) -> pl.Expr:
    months = (end.dt.year() - start.dt.year()) * 12 + end.dt.month() - start.dt.month()
    return months - (end.dt.day() < pl.min_horizontal(start.dt.day(), end.dt.days_in_month()))


def advice_list(*texts: pl.Expr) -> pl.Expr:
    return pl.concat_list(texts).list.drop_nulls()


def to_cents(amount: pl.Expr) -> pl.Expr:
    """Rounds a positive amount, with halves going up even if the float is a little short of the half."""
    return (amount + 1e-9).round(2)


def as_text(number: pl.Expr) -> pl.Expr:
    return number.cast(pl.String).str.strip_suffix(".0")
