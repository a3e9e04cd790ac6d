"""Cases for the three rule bases that the engine was tuned on, and their jobs written by hand in polars.

The code by hand checks no input, and has no place for an unknown or uncertain answer.
"""

import numpy as np
import polars as pl
import pyarrow as pa
from polars import col, lit, when

from benchmarks.policy.draws import DAY, Draws, lists
from benchmarks.policy.polars_parts import (
    advice_list,
    as_text,
    items_of,
    months_between,
    to_cents,
    with_totals,
    years_between,
)


def _timesheets(count: int) -> pa.Table:
    row = Draws(count)
    shift = Draws((sizes := row.whole(3, 6)).sum())
    return pa.table(
        {
            "week_ending": np.full(count, DAY),
            "hired": DAY - row.whole(7, 7000),
            "grade": row.among("trainee", "operator", "technician", "supervisor"),
            "cost_centre": row.texts("{}-{}", row.among("OFF", "PLT", "WHS", "LAB"), row.whole(100, 199)),
            "shift": lists(
                sizes,
                worked_on=DAY - shift.whole(0, 6),
                hours=shift.whole(12, 22) / 2,
                night=shift.whole(0, 4) == 0,
            ),
        }
    )


def _payroll(frame: pl.DataFrame) -> pl.DataFrame:
    uplift = when(col("worked_on").dt.weekday() >= 6).then(1.5).when("night").then(1.25).otherwise(1)
    shifts = items_of(frame, "shift").with_columns(paid=col("hours") * uplift)
    frame = with_totals(frame, shifts, hours=col("hours").sum(), paid=col("paid").sum())
    frame = frame.with_columns(
        service=years_between(col("hired"), col("week_ending")), overtime=(col("hours") - 38).clip(0)
    )
    grade, is_senior = col("grade"), col("service") >= 5
    rate = (
        when(grade == "trainee").then(12.4)
        .when(grade == "operator").then(when(is_senior).then(16.8).otherwise(15.2))
        .when(grade == "technician").then(when(is_senior).then(22).otherwise(19.6))
        .otherwise(26.4)
    )  # fmt: skip
    allowance = col("cost_centre").str.starts_with("OFF") * 30 * col("shift").list.len()
    frame = frame.with_columns(
        gross=to_cents((col("paid") + col("overtime") / 2) * rate + allowance),
        next_review=col("hired").dt.offset_by(pl.format("{}y", col("service") + 1)),
    )
    hours, review = as_text(col("hours")), col("next_review")
    return frame.with_columns(
        advice=advice_list(
            when(col("hours") > 48).then(pl.format("{} hours is over the weekly limit.", hours)),
            when((review - col("week_ending")).dt.total_days() <= 28).then(
                pl.format("A pay review is due on {}.", review)
            ),
        )
    )


def _proposals(count: int) -> pa.Table:
    row = Draws(count)
    driver = Draws((sizes := row.whole(1, 3)).sum())
    licensed = DAY - driver.whole(1, 9000)
    areas = row.among("EC", "nw", "SE", "IV", "TR", "LS", "bs", "CF", "NE", "OX")
    return pa.table(
        {
            "start": DAY + row.whole(0, 364),
            "postcode": row.texts(
                "{}{} {}{}", areas, row.whole(1, 30), row.whole(0, 9), row.among(*"ABDEFGHJ")
            ),
            "cover": row.among("third_party", "comprehensive"),
            "car_value": row.whole(10, 650) * 100,
            "driver": lists(
                sizes,
                born=licensed - driver.whole(6300, 20_000),
                licensed=licensed,
                claims=driver.random.poisson(0.5, driver.count),
            ),
        }
    )


def _motor(frame: pl.DataFrame) -> pl.DataFrame:
    age, claims, area = col("age"), col("claims"), col("area")
    loading = (
        when(age < 25).then(when(claims >= 1).then(2.6).otherwise(1.9))
        .when(age >= 75).then(1.4)
        .when(claims >= 2).then(1.5)
        .otherwise(1)
    )  # fmt: skip
    drivers = items_of(frame, "driver", "start").with_columns(age=years_between(col("born"), col("start")))
    drivers = drivers.with_columns(loading=loading, novice=months_between(col("licensed"), col("start")) < 12)
    frame = with_totals(
        frame, drivers, claims=claims.sum(), loading=col("loading").max(), novice=col("novice").any()
    )
    frame = frame.with_columns(area=col("postcode").str.head(2).str.to_uppercase())
    factor = (
        when(area.is_in(["EC", "NW", "SE"])).then(1.3).when(area.is_in(["IV", "TR"])).then(0.85).otherwise(1)
    )
    base = 280 + (col("cover") == "comprehensive") * col("car_value") * 0.012
    frame = frame.with_columns(
        premium=to_cents(base * factor * col("loading") + col("novice") * 150),
        expiry=col("start").dt.offset_by("1y") - pl.duration(days=1),
        decision=when(claims >= 5).then(lit("decline"))
        .when(col("car_value") > 60_000).then(lit("refer"))
        .otherwise(lit("accept")),
    )  # fmt: skip
    return frame.with_columns(
        advice=advice_list(
            when("novice", decision="accept").then(lit("A driving recorder would lower the premium.")),
            when(decision="refer").then(pl.format("Ask whether the car has a garage in {}.", area)),
        )
    )


def _invoices(count: int) -> pa.Table:
    row = Draws(count)
    line, supplier = Draws((sizes := row.whole(1, 4)).sum()), row.whole(1, 20_000)
    goods = line.among("Paper", "Toner", "Textbook", "Cable", "Consulting", "Book of forms", "Freight")
    domains = np.where(supplier % 25, "supplier", "FreeMail")
    return pa.table(
        {
            "reference": row.texts("INV-{:07}", np.arange(count)),
            "sender": row.texts("Billing{}@{}.example", supplier, domains),
            "vat_number": row.texts("{}{:09}", np.where(supplier % 4, "DE", "NL"), supplier * 4001),
            "issued": DAY + row.whole(0, 364),
            "terms": row.among("days_14", "days_30", "end_of_next_month"),
            "line": lists(
                sizes,
                description=line.texts("{}, item {}", goods, line.whole(1, 500)),
                quantity=line.whole(1, 12),
                price=line.whole(100, 50_000) / 100,
            ),
        }
    )


def _invoice_checks(frame: pl.DataFrame) -> pl.DataFrame:
    amount, total, issued = col("quantity") * col("price"), col("total"), col("issued")
    rate = (
        when(col("description").str.to_lowercase().str.contains("book", literal=True))
        .then(0.07)
        .otherwise(0.19)
    )
    lines = items_of(frame, "line").with_columns(net=amount, vat=amount * rate)
    frame = with_totals(frame, lines, net=col("net").sum(), vat=col("vat").sum())
    frame = frame.with_columns(
        total=(col("net") + col("vat_number").str.starts_with("DE") * to_cents(col("vat"))).round(2),
        private=col("sender").str.to_lowercase().str.ends_with("@freemail.example"),
        due=when(terms="end_of_next_month")
        .then(issued.dt.offset_by("1mo").dt.month_end())
        .otherwise(issued + pl.duration(days=when(terms="days_14").then(14).otherwise(30))),
    )
    warning = pl.format("Check the bank details of {}, which came from {}.", "reference", "sender")
    return frame.with_columns(
        approver=when(total > 10_000).then(lit("director"))
        .when(col("private") | (total > 2500)).then(lit("manager"))
        .otherwise(lit("nobody")),
        advice=advice_list(when("private").then(warning)),
    )  # fmt: skip


RULE_BASES = {
    "payroll": (_timesheets, _payroll),
    "motor": (_proposals, _motor),
    "invoices": (_invoices, _invoice_checks),
}
"""The maker of cases and the job, by the name of the file of rules."""
