"""A workbook's number means what its column needs, and a formula's error is never a value."""

from pathlib import Path

import openpyxl
import pytest

import expert
from expert.io.formats import excel_reading
from tests.batch.test_misleading_cells import cell, open_document
from tests.support.batch.helpers import column

DECLARED = (
    'attribute size: number  attribute code: text  attribute rate: number unit "%"  attribute fee: number '
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def unknown_formats(monkeypatch):
    """As in an .xls or .xlsb file, which no library of the tests can write."""
    monkeypatch.setattr(excel_reading, "number_formats", lambda *_: None)


def save(rows, code="General", merged=None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
        for each in book.active[book.active.max_row]:
            each.number_format = code
    if merged:
        book.active.merge_cells(merged)
    book.save("in.xlsx")


def facts(argument, name="in.xlsx"):
    kb = expert.loads(
        f'{DECLARED} predicate listed({argument}: {argument}) facts listed from "{name}"', folder="."
    )
    return [row["x"] for row in kb.run().query("listed(?x)")]


def decision_table(name="in.xlsx"):
    return expert.loads(f'{DECLARED} table t from "{name}"', folder=".")


def run(command, name, more=""):
    Path("a.kb").write_text(f'{DECLARED} attribute local: yes/no = code = "02134" goal local {more}')
    return command("run", "a.kb", name)


@pytest.mark.parametrize("code", ["000-00", "000/00", "000+00", "-00000", '000"E"00', '00000"0"', "0000000"])
def test_a_number_is_the_stored_one_whatever_code_its_format_shows(code):
    save([["size"], [12345]], code)
    assert facts("size") == [12345]
    save([["size", "then fee"], [12345, 67801], ["-", 0]], code)
    assert [decision_table().run({"size": each}).best("fee") for each in (12345, 78)] == [67801, 0]


def test_one_format_gives_a_text_its_code_and_a_merged_number_its_value():
    save([["code", "then fee"], [12345, 67801], [7, None]], "000-00", merged="B2:B3")
    found = [decision_table().run({"code": each}).best("fee") for each in ("123-45", "000-07", "12345")]
    assert found == [67801, 67801, None]
    assert facts("code") == ["000-07", "123-45"]


@pytest.mark.parametrize(("stored", "shown"), [(1.5, 150), (0.25, 25), (0.005, 0.5), (1, 100)])
def test_a_percentage_is_its_per_cents_only_for_an_attribute_in_them(stored, shown):
    save([["rate", "then fee"], [stored, stored]], "0.0%")
    assert facts("rate") == [shown]
    assert decision_table().run({"rate": shown}).best("fee") == stored


def test_a_percentage_in_an_open_document(command):
    open_document("in.ods", cell("rate"), cell(1.5).replace('"float"', '"percentage"'))
    assert column(run(command, "in.ods"), "rate") == ["150"]
    assert facts("rate", "in.ods") == [150]


@pytest.mark.parametrize(
    ("name", "number", "problem"),
    [("code", 2134, "2134 is stored as a number"), ("rate", 1.5, "1.5 could be 1.5% or 150%")],
)
def test_a_number_whose_format_matters_and_is_unknown_is_refused(
    command, unknown_formats, name, number, problem
):
    save([[name, "then fee"], [number, 1]])
    for read in (lambda: facts(name), decision_table):
        with pytest.raises(expert.LoadError, match=rf"(?s)in.xlsx:2:1: error: {problem}.*Save the workbook"):
            read()
    save([[name], [number]])
    done = run(command, "in.xlsx")
    assert done.status == 2 and f"in.xlsx:2:1: error: {problem}" in done.err


def test_an_unknown_format_does_not_matter_for_other_cells(command, unknown_formats):
    save([["code", "size"], ["02134", 1.5]])
    assert column(run(command, "in.xlsx"), "local") == ["yes"]
    assert (facts("code"), facts("size")) == (["02134"], [1.5])


@pytest.mark.parametrize("name", ["in.csv", "in.xlsx"])
def test_the_error_of_a_formula_is_no_text(command, name):
    rows = [["code", "note"], ["02134", "#REF!"], ["#N/A", "a"], [" #REF!", "b"], ["#7", "c"], [5, "d"]]
    save(rows)
    Path("in.csv").write_text("".join(f"{code},{note}\n" for code, note in rows))
    done = run(command, name)
    assert column(done, "local") == ["yes", "", "", "no", "no"]
    assert [bool(each) for each in column(done, "error")] == [False, True, True, False, False]
    assert f"{name}:3:1: error: code: #N/A is the error of a spreadsheet's formula" in done.err
    done = run(command, name, 'table with missing "#N/A"')
    assert [bool(each) for each in column(done, "error")] == [False, False, True, False, False]
    with pytest.raises(expert.LoadError, match=rf"{name}:3:1: error: #N/A is the error of a spreadsheet's"):
        facts("code", name)
