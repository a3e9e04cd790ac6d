"""Cells and rows that do not hold what they seem to: merged cells, percentages and totals."""

from zipfile import ZipFile

import openpyxl
import pytest

import expert
from tests.support.batch.helpers import column, workbook

POSTAGE = """attribute zone: one of local, abroad  attribute weight: number  attribute postage: number
attribute signed: yes/no  attribute insured: yes/no  goal postage
"""
SALES = "predicate sold(item, price: number) attribute takings: number = sum(?p where sold(_, ?p))\n"


def test_merged_cells_in_a_decision_table(tmp_path):
    rows = [
        [None, "Postage"],
        [None, "zone", "weight", "signed", "insured", "then postage"],
        [None, "local", "<= 2", "no", None, 4],
        [None, None, "> 2", "-", "-", 8],
        [None, "-", "-", "-", "-", 60],
    ]
    workbook(tmp_path / "t.xlsx", rows, "B1:F1", "B3:B4", "D3:E3")
    kb = expert.loads(POSTAGE + 'table rates from "t.xlsx"', folder=tmp_path)
    cases = [("local", 1, False), ("local", 1, True), ("local", 5, False), ("abroad", 5, False)]
    found = [
        kb.run({"zone": z, "weight": w, "signed": False, "insured": i}).best("postage") for z, w, i in cases
    ]
    assert found == [4, 60, 8, 60]


def test_merged_cells_among_cases(command, tmp_path):
    (tmp_path / "a.kb").write_text(POSTAGE + "if zone is local then postage is weight")
    rows = [
        ["zone", None, "weight"],
        ["local", None, 1],
        [None, None, 2],
        [None, None, 3],
        ["local", None, 4],
        [],
    ]
    workbook(tmp_path / "in.xlsx", rows, "A1:B1", "A2:B3", "A5:B6", "C5:C6")
    done = command("run", "a.kb", "in.xlsx")
    assert column(done, "postage") == ["1", "2", "", "4"]


def test_a_row_that_is_all_merged_cells(command, tmp_path):
    (tmp_path / "a.kb").write_text(POSTAGE + "if zone is local and signed and insured then postage is 9")
    rows = [["zone", "signed", "insured"], ["local", "no", "no"], [None, "yes"]]
    workbook(tmp_path / "in.xlsx", rows, "A2:A3", "B3:C3")
    done = command("run", "a.kb", "in.xlsx")
    assert column(done, "postage") == ["", "9"]


def open_document(path, *rows):
    """It has three blank rows above them, and two blank columns before."""
    margin = '<table:table-cell table:number-columns-repeated="2"/>'
    names = ("office", "table", "text")
    spaces = " ".join(f'xmlns:{each}="urn:oasis:names:tc:opendocument:xmlns:{each}:1.0"' for each in names)
    with ZipFile(path, "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr(
            "content.xml",
            f'<office:document-content {spaces}><office:body><office:spreadsheet><table:table table:name="S">'
            f'<table:table-row table:number-rows-repeated="3">{margin}</table:table-row>'
            + "".join(f"<table:table-row>{margin}{row}</table:table-row>" for row in rows)
            + "</table:table></office:spreadsheet></office:body></office:document-content>",
        )


def cell(value, more=""):
    kind = '"string"' if isinstance(value, str) else f'"float" office:value="{value}"'
    return f"<table:table-cell office:value-type={kind} {more}><text:p>{value}</text:p></table:table-cell>"


def test_merged_cells_in_an_open_document(tmp_path):
    pear = cell("pear", 'table:number-rows-spanned="2"')
    rows = cell("item") + cell("price"), pear + cell(3), "<table:covered-table-cell/>" + cell(4)
    open_document(tmp_path / "s.ods", *rows)
    kb = expert.loads(SALES + 'facts sold from "s.ods"', folder=tmp_path)
    assert [row["p"] for row in kb.run().query("sold(pear, ?p)")] == [3, 4]


@pytest.mark.parametrize(
    "last",
    [
        "Total,7",
        '"Grand Total","7"\r\n,\r\n',
        "Subtotal,7\n\n",
        "Fruit Total,7",
        "Total for fruit:,7",
        "Total,7\n\nTotal excludes tax\n",
        "Total,7\nSource: the till, 2026\n,\nPrices are net, and may change",
    ],
)
def test_totals_are_neither_a_fact_nor_a_case_to_learn_from(tmp_path, last):
    (path := tmp_path / "s.csv").write_text(f"item,price\napple,3\npear,4\n{last}", newline="")
    for load in (
        lambda: expert.loads(SALES + 'facts sold from "s.csv"', folder=tmp_path),
        lambda: expert.loads('model m: naive_bayes from "s.csv" target = item given all', folder=tmp_path),
        lambda: expert.learn(path, "item"),
    ):
        with pytest.raises(expert.LoadError, match=r"s.csv:4:\d: error: this looks like a row of totals"):
            load()


def test_totals_in_a_workbook_under_a_merged_label(tmp_path):
    rows = [["item", "note", "price"], ["apple", "red", 3], ["pear", "ripe", 4], ["Total", None, 7]]
    workbook(tmp_path / "s.xlsx", rows, "A4:B4")
    with pytest.raises(expert.LoadError, match=r"s.xlsx:4:1: error: this looks like a row of totals"):
        expert.loads(SALES + 'facts sold from "s.xlsx"', folder=tmp_path)


def test_total_is_data_further_up_or_where_it_is_declared(tmp_path):
    (tmp_path / "s.csv").write_text("item,price\nTotal,3\nEsso,4\n")
    assert expert.loads(SALES + 'facts sold from "s.csv"', folder=tmp_path).run().best("takings") == 7
    (tmp_path / "s.csv").write_text("item,price\nPartial,3\nTotal,4\n")
    text = "attribute loss: one of partial, total " + SALES.replace("item,", "item: loss,")
    assert expert.loads(text + 'facts sold from "s.csv"', folder=tmp_path).run().best("takings") == 7


def test_a_percentage_is_what_its_cell_shows(command, tmp_path):
    (tmp_path / "a.kb").write_text(
        'attribute rate: number unit "%"  attribute share: number  attribute both: number = rate + share'
    )
    book = openpyxl.Workbook()
    book.active.append([None, "rate", "share"])
    for rate, form in (0.25, "0%"), (0.075, "#0.0%;[Red]-0.0%"), (0.5, '0.0"%"'), (30, "General"):
        book.active.append([None, rate, 0.1])
        row = book.active[book.active.max_row]
        row[1].number_format, row[2].number_format = form, "0%"
    book.save(tmp_path / "in.xlsx")
    done = command("run", "a.kb", "in.xlsx")
    assert column(done, "both") == ["25.1", "7.6", "0.6", "30.1"]
    open_document(tmp_path / "in.ods", cell("rate"), cell(30), cell(0.25))
    assert "in.ods:6:1: error: 0.25 could be 0.25% or 25%" in command("run", "a.kb", "in.ods").err


def test_percentages_in_training_data_and_in_a_decision_table(tmp_path):
    book = openpyxl.Workbook()
    for row in ["Damp", "then rate"], [0.1, 0.25], [0.3, 0.25], [0.6, 0.5], [0.8, 0.5]:
        book.active.append(row)
        book.active.cell(book.active.max_row, 1).number_format = "0%"
    book.save(tmp_path / "t.xlsx")
    model = 'model m: naive_bayes from "t.xlsx" target = then_rate given damp = wet'
    kb = expert.loads(f'attribute wet: number unit "%" {model}', folder=tmp_path)
    assert kb.run().mean("m.damp") == pytest.approx(45)
    table = 'attribute damp: number  attribute rate: number unit "%"  table rates from "t.xlsx"'
    with pytest.raises(expert.LoadError, match=r"0.25 could be a fraction or a percentage"):
        expert.loads(table, folder=tmp_path)


def test_unknown_parents_do_not_make_siblings(tmp_path):
    (tmp_path / "p.csv").write_text("elder,child\ntom,bob\n?,ann\n?,sue\n")
    with pytest.raises(expert.LoadError, match=r"p.csv:3:1: error: this row has no elder"):
        expert.loads('predicate parent(elder, child) facts parent from "p.csv"', folder=tmp_path)
