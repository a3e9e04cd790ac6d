"""Files as spreadsheets, scripts and data lakes leave them."""

import json
import os
from datetime import date, datetime
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import expert
from expert.util import process_pool, switches
from tests.support.batch.helpers import column, workbook

KB = """attribute age: number attribute loss: one of partial, total attribute home_town: text
attribute old: yes/no attribute where_from: text = home_town goal old if age > 4 then old"""


@pytest.fixture
def run(command):
    Path("a.kb").write_text(KB)
    return lambda *arguments: command("run", "a.kb", *arguments)


def save(form, rows):
    if form == "csv":
        Path("in.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    else:
        workbook("in.xlsx", rows)
    return f"in.{form}"


@pytest.mark.parametrize(("form", "size"), [("csv", 16), ("csv", 23), ("csv", 4096), ("xlsx", 4096)])
def test_closing_totals_are_not_a_case(run, monkeypatch, form, size):
    monkeypatch.setattr(switches, "BYTES_AT_ONCE", size)
    rows = [["firm", "age"], *[["Total", 5], ["Esso", 6]] * 4, ["Grand Total", 44], *[["", ""]] * 20]
    done = run(save(form, rows))
    assert (done.status, column(done, "old")) == (1, ["yes"] * 8 + [""])
    assert ":10:1: error: this looks like a row of totals" in done.err


@pytest.mark.parametrize(("form", "size"), [("csv", 16), ("csv", 23), ("csv", 4096), ("xlsx", 4096)])
def test_totals_above_footnotes_are_not_a_case(run, monkeypatch, form, size):
    monkeypatch.setattr(switches, "BYTES_AT_ONCE", size)
    notes = [["", ""], ["* Provisional", ""], ["Source: our own books", ""]]
    done = run(save(form, [["firm", "age"], *[["Total", 5], ["Esso", 6]] * 4, ["Total", 44], *notes]))
    assert (done.status, column(done, "old")[:9]) == (1, ["yes"] * 8 + [""])
    assert ":10:1: error: this looks like a row of totals" in done.err


def test_closing_totals_are_not_scored(command):
    Path("a.kb").write_text(
        "attribute age: number attribute loss: one of partial, total attribute size: one of big, small\n"
        "if age > 4 then size is big and loss is total"
    )
    rows = [["size", "age"], ["big", 5], ["big", 6], ["Total", 11], ["", ""], ["* Provisional", ""]]
    done = command("evaluate", "a.kb", save("csv", rows), "--target", "size")
    assert done.status == 1 and "looks like a row of totals" in done.out
    done = command(
        "evaluate", "a.kb", save("csv", [["loss", "age"], ["Total", 5]]), "--target", "loss", "--json"
    )
    assert (done.status, json.loads(done.out)["accuracy"]) == (0, 1)


def test_a_declared_value_is_not_taken_for_totals(run):
    assert column(run(save("csv", [["loss", "age"], ["Partial", 5], ["Total", 5]])), "old") == ["yes", "yes"]


@pytest.mark.parametrize(("form", "cell"), [("csv", 1), ("csv", '1"'), ("xlsx", 1)])
def test_joined_tables_whose_columns_differ_in_order(run, form, cell):
    done = run(save(form, [["id", "age"], [cell, 9], ["Age", "ID"], [2, 7]]), "-o", "out.csv")
    assert done.status == 2 and ":3:1: error: this row has the headings again, in another order" in done.err


def test_full_rows_above_the_headings_are_not_skipped_silently(run):
    done = run(save("csv", [["age", "note"], [1, "x"], ["age", "loss"], [7, "total"]]))
    assert "line 3, and the 2 rows above it are skipped" in done.err


@pytest.mark.parametrize("note", ["x" * 200_000, "a, b\nc, d\ne, f", 'a, ""b"", c\n' * 50], ids=len)
def test_long_notes(run, note):
    Path("in.csv").write_text(f'id;age;note\n1;5;"{note}"\n')
    assert json.loads(run("in.csv", "--json").out)[0]["note"] == note.replace('""', '"')


def test_a_negative_number_in_groups_is_no_formula(run):
    Path("in.csv").write_text("id;age\n-1 234+A1;-1 234,5\n")
    done = run("in.csv")
    assert column(done, "id") + column(done, "age") == ["'-1 234+A1", "-1 234,5"]


@pytest.mark.parametrize(
    ("text", "options", "name", "row"),
    [
        ("id;age\na,b;4,5\n", [], "out.csv", "a,b;4,5;2,25;1;;"),
        ("id;age\na;4.5\n", [], "out.csv", "a;4.5;2.25;1;;"),
        ("id;age\na;-4,5\n", [], "out.tsv", "a\t-4,5\t-2,25\t1\t\t"),
        ('id,age\na;b,"4,5"\n', ["--decimal", "comma"], "out.csv", 'a;b,"4,5","2,25",1,,'),
        ("id\tage\na\t4.5\n", [], "out.csv", "a,4.5,2.25,1,,"),
    ],
)
def test_a_file_is_written_for_the_spreadsheet_that_saved_the_cases(command, text, options, name, row):
    Path("a.kb").write_text("attribute age: number attribute half: number = age / 2 goal half")
    Path("in.csv").write_text(text)
    assert command("run", "a.kb", "in.csv", "-o", name, *options).status == 0
    assert Path(name).read_text().splitlines()[1] == row
    again = command("run", "a.kb", name, *options)
    assert column(again, "half") == column(command("run", "a.kb", "in.csv", *options), "half")


def test_a_formula_that_was_never_worked_out(run):
    done = run(save("xlsx", [["id", "age"], [1, 2], [2, "=2+3"]]))
    assert done.status == 2 and "the formula in B3 was saved without its value" in done.err


def test_dates_among_texts_stay_dates(run):
    cells = [datetime(2026, 3, 1), "@n/a", datetime(2026, 3, 1, 9, 30), None]
    run(save("xlsx", [["age", "paid"], *([1, cell] for cell in cells)]), "-o", "out.xlsx")
    assert [row[1] for row in openpyxl.load_workbook("out.xlsx").active.values][1:] == cells
    paid = [row["paid"] for row in json.loads(run("in.xlsx", "--json").out)]
    assert paid == ["2026-03-01", "@n/a", "2026-03-01T09:30:00", None]


def test_odd_parquet_columns_are_carried(run):
    table = pa.table(
        {
            "age": [1, 9],
            " raw ": pa.array(['{"a":\n1}', "oops"], pa.json_()),
            "scores": [[float("inf"), 1.0], []],
            "until": pa.array([3_000_000, (date(2026, 3, 1) - date(1970, 1, 1)).days], pa.date32()),
        }
    )
    pq.write_table(table, "in.parquet")
    assert [run("in.parquet", "-o", f"out.{form}").status for form in ("parquet", "jsonl", "xlsx")] == [0] * 3
    assert pq.read_table("out.parquet").select(range(4)).equals(table)
    rows = list(map(json.loads, Path("out.jsonl").read_text().splitlines()))
    assert [(row[" raw "], row["scores"]) for row in rows] == [({"a": 1}, [None, 1]), ("oops", [])]
    until = [row[3] for row in openpyxl.load_workbook("out.xlsx").active.values]
    assert until == ["until", "10183-09-21", datetime(2026, 3, 1)]


def test_other_libraries_read_their_own_columns_and_the_results(run):
    cases = pd.DataFrame(
        {"age": [1, 9], "old": pd.array([3, None], "Int64")}, pd.Index(["a", "b"], name="id")
    )
    table = pa.table(cases)
    spark = b"org.apache.spark.sql.parquet.row.metadata"
    pq.write_table(table.replace_schema_metadata(table.schema.metadata | {spark: b"{}"}), "in.parquet")
    assert run("in.parquet", "-o", "out.parquet").status == 0
    assert spark not in pq.read_schema("out.parquet").metadata
    for found in pd.read_parquet("out.parquet"), expert.load("a.kb").run_table(table).to_pandas():
        assert found["old_input"].equals(cases["old"]) and found.loc["b", "old"] is True


@pytest.mark.parametrize("pattern", ["lake.parquet", "lake.parquet/**/*.parquet"])
def test_a_partitioned_table_is_read_as_arrow_reads_it(run, pattern):
    table = pa.table({"age": [1, 9, 5], "Home Town": ["St Ives/x", None, "Köln"], "batch": [1, 2, 2]})
    pq.write_to_dataset(table, "lake.parquet", ["Home Town", "batch"])
    pq.write_to_dataset(table, "lake.parquet/_temporary")
    assert run(pattern, "--goal", "where_from", "-o", "out").status == 0
    rows = [
        row for path in Path("out").rglob("*-0.parquet") for row in pq.ParquetFile(path).read().to_pylist()
    ]
    assert sorted((row["age"], row["where_from"]) for row in rows) == [
        (1, "St Ives/x"),
        (5, "Köln"),
        (9, None),
    ]


def test_a_column_wins_over_its_folder(run):
    Path("age=1").mkdir()
    Path("age=1/a.csv").write_text("Age\n9\n")
    assert run("age=*/*.csv", "-o", "out").status == 0
    assert "9,yes" in Path("out/age=1/a.csv").read_text()


@pytest.mark.parametrize(
    ("inputs", "advice"),
    [(["a.csv", "b.csv"], "a pattern in quotes"), (["."], "'*.parquet'"), (["a.csv.gz"], "Unpack it")],
)
def test_what_is_not_one_table(run, inputs, advice):
    done = run(*inputs, "-o", "out")
    assert done.status == 2 and advice in done.err


def test_many_cores_do_not_mean_as_many_processes(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    assert process_pool.default_jobs() == 6
