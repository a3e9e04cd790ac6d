"""Cases for three rule bases written after the engine was tuned, and their jobs written by hand in polars.

The code by hand checks no input, and has no place for an uncertain answer.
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
    to_cents,
    with_totals,
    years_between,
)


def _claims(count: int) -> pa.Table:
    row = Draws(count)
    expense = Draws((sizes := row.whole(0, 3)).sum())
    airports = "FRA", "MUC", "CDG", "AMS", "MAD", "dub", "JFK", "LHR", "IST", "DXB", "OSL", "ZRH"
    flown, event = (
        DAY - row.whole(1, 1400),
        row.among(*["delay"] * 6, *["cancellation"] * 3, "denied_boarding"),
    )
    causes = row.among(
        "Late inbound aircraft", "Crew out of hours", "Hydraulic fault", "Severe Weather at destination",
        "Air traffic control slot", "Bird strike on approach", "Baggage system failure", "Overbooked",
    )  # fmt: skip
    return pa.table(
        {
            "booking": row.texts("{:06X}", row.random.choice(16**6, count, replace=False)),
            "flight": row.texts("{}{}", row.among("LH", "AF", "KL", "IB", "BA", "TK"), row.whole(100, 999)),
            "route": row.texts("{}-{}", row.among(*airports), row.among("BCN", "ATH", "SIN", "ORD", "LIS")),
            "distance": row.whole(250, 7000),
            "flown": flown,
            "claimed": DAY + row.whole(0, 60),
            "event": event,
            "notified": pa.array(flown - row.whole(0, 20), mask=np.array(event) != "cancellation"),
            "minutes_late": row.whole(30, 700),
            "cause": row.texts("{}, stand {}", causes, row.whole(1, 120)),
            "passengers": 1 + row.random.binomial(5, 0.2, count),
            "expense": lists(
                sizes,
                kind=expense.among("meal", "meal", "hotel", "taxi", "other"),
                amount=expense.whole(400, 22_000) / 100,
                currency=expense.among("EUR", "EUR", "EUR", "GBP", "USD"),
                receipt=expense.whole(0, 9) > 0,
            ),
        }
    )


def _flights(frame: pl.DataFrame) -> pl.DataFrame:
    late, distance, passengers = col("minutes_late"), col("distance"), col("passengers")
    euros = to_cents(
        col("amount") / when(currency="GBP").then(0.8547).when(currency="USD").then(1.085).otherwise(1)
    )
    cap = (
        when(~col("receipt")).then(0)
        .when(kind="meal").then(25 * passengers)
        .when(late >= 480, kind="hotel").then(140 * ((passengers + 1) // 2))
        .when(kind="taxi").then(80)
        .otherwise(0)
    )  # fmt: skip
    expenses = items_of(frame, "expense", "minutes_late", "passengers").select(
        "index", "receipt", allowed=pl.min_horizontal(euros, cap)
    )
    frame = with_totals(frame, expenses, allowed=col("allowed").sum(), receipts=col("receipt").all())

    airports = ["FRA", "MUC", "CDG", "AMS", "MAD", "FCO", "VIE", "DUB"]
    departs_inside = col("route").str.head(3).str.to_uppercase().is_in(airports)
    carrier_inside = col("flight").str.head(2).str.to_uppercase().is_in(["LH", "AF", "KL", "IB"])
    extraordinary = col("cause").str.contains_any(
        ["weather", "bird strike", "air traffic"], ascii_case_insensitive=True
    )
    notice, outcomes = (
        (col("flown") - col("notified")).dt.total_days(),
        pl.Enum(["out_of_scope", "too_late", "care_only", "compensate", "nothing_due"]),
    )
    outside, too_late, care, compensate, nothing = (lit(each, outcomes) for each in outcomes.categories)
    outcome = (
        when(~(departs_inside | carrier_inside)).then(outside)
        .when(col("claimed").dt.year() > col("flown").dt.year() + 3).then(too_late)
        .when(event="denied_boarding").then(compensate)
        .when(notice >= 14, event="cancellation").then(nothing)
        .when(late < 120, event="delay").then(nothing)
        .when("extraordinary").then(care)
        .when(late < 180, event="delay").then(care)
        .when(notice >= 7, late < 240, event="cancellation").then(care)
        .otherwise(compensate)
    )  # fmt: skip
    per_passenger = (
        when(col("outcome") != compensate).then(0)
        .when(distance <= 1500).then(when(late <= 120).then(125).otherwise(250))
        .when(distance <= 3500).then(when(late <= 180).then(200).otherwise(400))
        .otherwise(when(late <= 240).then(300).otherwise(600))
    )  # fmt: skip
    is_owed = col("outcome").is_in(["care_only", "compensate"])
    advice = advice_list(
        when(is_owed, ~col("receipts")).then(
            pl.format("Ask for the missing receipts of booking {}.", "booking")
        ),
        when("extraordinary", outcome=care).then(
            pl.format("Keep the log of {} on {} as evidence.", "flight", "flown")
        ),
        when(col("payout") > 2000).then(lit("A second signature is needed for a payout over 2,000 euros.")),
    )
    return (
        frame.lazy()
        .with_columns(extraordinary=extraordinary, pay_by=col("claimed") + pl.duration(days=30))
        .with_columns(outcome=outcome)
        .with_columns(refund=(is_owed * col("allowed")).round(2))
        .with_columns(payout=(per_passenger * passengers + col("refund")).round(2))
        .with_columns(advice=advice)
        .collect()
    )


def _shipments(count: int) -> pa.Table:
    row = Draws(count)
    item = Draws((sizes := row.whole(1, 4)).sum())
    areas = row.among("EC", "nw", "SE", "IV", "LS", "BS", "CF", "NE", "OX", "ze", "EH", "LE", "RG", "SO")
    headings = item.among("6109", "6203", "6403", "4901", "8517", "8507", "9503", "3304", "4202", "7113")
    countries = np.array(
        row.among(*["GB"] * 6, "DE", "DE", "FR", "AT", "NL", "ES", "BE", "CH", "AU", "JP", "US")
    )
    at_home = row.texts(
        "{}{} {}{}", areas, row.whole(1, 30), row.whole(0, 9), row.among("AB", "DX", "HJ", "LT")
    )
    return pa.table(
        {
            "shipped": DAY + row.whole(0, 364),
            "country": countries,
            "postcode": np.where(countries == "GB", at_home, row.texts("{:05}", row.whole(1000, 99_999))),
            "service": row.among("economy", "economy", "express"),
            "long_side": row.whole(30, 80),
            "width": row.whole(15, 50),
            "height": row.whole(5, 30),
            "gift": row.whole(0, 7) == 0,
            "item": lists(
                sizes,
                tariff_code=item.texts("{}{:04}", headings, item.whole(10, 99) * 100),
                made_in=item.among("GB", "CN", "CN", "VN", "BD", "IN"),
                quantity=item.whole(1, 3),
                price=item.whole(199, 9999) / 100,
                grams=item.whole(40, 1500),
            ),
        }
    )


def _parcels(frame: pl.DataFrame) -> pl.DataFrame:
    items = items_of(frame, "item").with_columns(
        worth=col("quantity") * col("price"),
        grams=col("quantity") * col("grams"),
        chapter=col("tariff_code").str.head(2),
        battery=col("tariff_code").str.starts_with("8507"),
    )
    frame = with_totals(
        frame, items, goods=col("worth").sum(), grams=col("grams").sum(), battery=col("battery").any()
    )

    vat_rates = {"DE": 0.19, "FR": 0.2, "AT": 0.2, "NL": 0.21, "ES": 0.21, "BE": 0.21, "CH": 0.081}
    home, europe, economy = (
        col("country") == "GB",
        col("country").is_in(list(vat_rates)),
        col("service") == "economy",
    )
    billed, shipped, goods, freight = col("billed"), col("shipped"), col("goods"), col("freight")
    over_two = (billed - 2).clip(0)
    carriage = (
        when(home).then(when(economy).then(3.95 + 0.6 * over_two).otherwise(7.5 + 0.85 * billed))
        .when(europe).then(when(economy).then(9.8 + 1.45 * over_two).otherwise(19 + 2.9 * billed))
        .otherwise(when(economy).then(14.5 + 4.2 * billed).otherwise(29 + 7.35 * billed))
    )  # fmt: skip
    days = when(home).then(1).when(europe).then(2).otherwise(4) * when(economy).then(3).otherwise(1)
    area = col("postcode").str.strip_chars().str.head(2).str.to_uppercase()
    peak = shipped.dt.month().cast(pl.Int16) * 100 + shipped.dt.day() >= 1115
    oversize = col("long_side") + 2 * (col("width") + col("height")) > 220
    volume = col("long_side") * col("width") * col("height")
    frame = (
        frame.lazy()
        .with_columns(
            goods=goods.round(2),
            billed=(pl.max_horizontal((col("grams") + 200) * 5, volume) + 2499) // 2500 / 2,
            remote=home & area.is_in(["HS", "ZE", "KW", "IV"]),
        )
        .with_columns(
            freight=(to_cents(carriage * 1.135) + col("remote") * 4.5 + peak * 1.25 + oversize * 18).round(2),
            arrival=shipped + pl.duration(days=days + col("remote") * 2),
        )
        .collect()
    )

    duty_rate = (
        when(made_in="GB").then(0)
        .when(col("chapter").is_in(["61", "62"])).then(0.12)
        .when(chapter="64").then(0.169)
        .when(col("chapter").is_in(["49", "85"])).then(0)
        .otherwise(0.047)
    )  # fmt: skip
    uplift = (1 + frame["freight"] / frame["goods"]).gather(items["index"])
    duties = items.select("index", duty=to_cents(col("worth") * uplift * duty_rate))
    vat_rate = col("country").replace_strict(vat_rates | {"AU": 0.1, "JP": 0.1}, default=0.0)
    is_small_gift, weekday = col("gift") & (goods <= 45), col("arrival").dt.weekday()
    boxing = pl.format("A smaller box would cost less: it is billed as {} kg.", as_text(billed))
    return (
        with_totals(frame, duties, duty=col("duty").sum())
        .lazy()
        .with_columns(duty=((~home & (goods > 150)) * col("duty")).round(2))
        .with_columns(vat=~is_small_gift * to_cents((goods + freight + col("duty")) * vat_rate))
        .with_columns(
            landed=(goods + freight + col("duty") + col("vat")).round(2),
            delivery=col("arrival") + pl.duration(days=when(weekday >= 6).then(8 - weekday).otherwise(0)),
            advice=advice_list(
                when("battery", ~home).then(lit("Attach a lithium battery label.")),
                when(billed * 100 > col("grams") + 200).then(boxing),
            ),
        )
        .collect()
    )


def _inspections(count: int) -> pa.Table:
    row = Draws(count)
    part = Draws((sizes := row.whole(2, 5)).sum())
    today, days_old, daily_hours = DAY + row.whole(0, 89), row.whole(300, 8000), row.whole(4, 24)
    meter, days_since = days_old * daily_hours * 5 // 7, part.whole(1, 240)
    remarks = row.among(
        *["Nothing to report"] * 4, "Runs hot after lunch", "Oil leak under the housing",
        "Checked, no leak found", "Squeals on start", "Guard is loose",
    )  # fmt: skip
    return pa.table(
        {
            "today": today,
            "asset": row.texts(
                "{}-{:06}-{}", row.among("PMP", "FAN", "CNV"), np.arange(count), row.among(*"ABBCC")
            ),
            "commissioned": today - days_old,
            "meter": meter,
            "daily_hours": daily_hours,
            "setting": row.among("clean", "clean", "dusty", "corrosive"),
            "remarks": row.texts("{} (shift {})", remarks, row.whole(1, 3)),
            "part": lists(
                sizes,
                kind=part.among("bearing", "belt", "filter", "gearbox", "seal"),
                serviced=today.repeat(sizes) - days_since,
                meter_then=meter.repeat(sizes) - days_since * daily_hours.repeat(sizes) * 5 // 7,
                vibration=part.random.gamma(3, 0.9, part.count).round(1),
                price=part.whole(800, 90_000) / 100,
            ),
        }
    )


def _maintenance(frame: pl.DataFrame) -> pl.DataFrame:
    today, age = col("today"), years_between(col("commissioned"), col("today"))
    frame = frame.with_columns(age=age).with_columns(
        percent=when(col("age") >= 15).then(70).when(col("age") >= 8).then(85).otherwise(100)
    )
    intervals = pl.DataFrame(
        [
            ("bearing", 8000, 24, 2.5), ("bearing", 5000, 18, 2.5), ("belt", 4000, 12, 0.75),
            ("filter", 1000, 3, 0.25), ("filter", 2000, 6, 0.25), ("gearbox", 12_000, 36, 6.0),
            ("seal", 3000, 9, 1.5), ("seal", 6000, 24, 1.5),
        ],
        ["kind", "hours", "months", "labour"],
        orient="row",
    ).with_columns(months=pl.format("{}mo", "months"))  # fmt: skip
    interval = (
        when(kind="bearing").then(when(setting="clean").then(0).otherwise(1))
        .when(kind="belt").then(2)
        .when(kind="filter").then(when(setting="dusty").then(3).otherwise(4))
        .when(kind="gearbox").then(5)
        .otherwise(when(setting="corrosive").then(6).otherwise(7))
    )  # fmt: skip
    parts = items_of(frame, "part", "today", "asset", "meter", "daily_hours", "setting", "percent")
    parts = parts.hstack(intervals.drop("kind")[parts.select(interval).to_series()])
    hours_left = col("hours") * col("percent") // 100 - col("meter") + col("meter_then")
    by_hours = today + pl.duration(days=hours_left // col("daily_hours"))
    states = pl.Enum(["good", "plan", "overdue", "failing"])
    good, plan, overdue, failing = (lit(each, states) for each in states.categories)
    turns, days_left = col("kind").is_in(["bearing", "gearbox"]), (col("due") - today).dt.total_days()
    state = (
        when(turns, col("vibration") > 7.1).then(failing)
        .when(days_left < 0).then(overdue)
        .when((turns & (col("vibration") > 4.5)) | (days_left <= 30)).then(plan)
        .otherwise(good)
    )  # fmt: skip
    parts = (
        parts.lazy()
        .with_columns(due=pl.min_horizontal(col("serviced").dt.offset_by(col("months")), by_hours))
        .with_columns(state=state)
        .with_columns(
            job=col("state") != good, failing=col("state") == failing, overdue=col("state") == overdue
        )
        .with_columns(col("price", "labour") * col("job"))
        .collect()
    )
    frame = with_totals(
        frame,
        parts,
        due=col("due").min(),
        state=col("state"),
        **{name: col(name).any() for name in ("job", "failing", "overdue")},
        **{name: col(name).sum() for name in ("price", "labour")},
    )
    replace = pl.format(
        "Replace the {} of {}, which vibrates at {} mm/s.", "kind", "asset", as_text(col("vibration"))
    )
    replacements = parts.lazy().filter("failing").select("index", replace=replace).unique(maintain_order=True)

    leaking = col("remarks").str.contains("(?i)leak") & ~col("remarks").str.contains("(?i)no leak")
    critical = col("asset").str.ends_with("-A") | col("asset").str.ends_with("-a")
    risk, warranty = col("risk"), col("warranty")
    priority = (
        when(risk >= 6).then(lit("stop_now"))
        .when(risk >= 3).then(lit("this_week"))
        .when("job").then(lit("next_visit"))
        .otherwise(lit("routine"))
    )  # fmt: skip
    hourly_rate = when(risk >= 6).then(68.5 * 1.5).otherwise(68.5)
    general = advice_list(
        when("leaking").then(lit("Find the leak before the next shift.")),
        when(warranty, "job").then(lit("Claim the kits from the maker.")),
    )
    return (
        frame.lazy()
        .with_row_index()
        .join(replacements.group_by("index").agg("replace"), "index", "left", maintain_order="left")
        .with_columns(leaking=leaking, warranty=col("age") < 2)
        .with_columns(risk=col("failing") * 5 + col("overdue") * 2 + col("leaking") * 2 + critical)
        .with_columns(
            priority=priority,
            next_service=pl.max_horizontal(today, "due"),
            estimate=to_cents(~warranty * col("price") * 1.125 + hourly_rate * col("labour")),
            advice=col("replace").fill_null([]).list.concat(general),
        )
        .collect()
    )


RULE_BASES = {
    "flights": (_claims, _flights),
    "parcels": (_shipments, _parcels),
    "maintenance": (_inspections, _maintenance),
}
"""The maker of cases and the job, by the name of the file of rules."""
