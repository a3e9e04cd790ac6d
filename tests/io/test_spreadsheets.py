"""Tables as people save them: cases, facts, decision tables and training data."""

import json
import math
import pickle
from datetime import date, timedelta
from random import Random

import pytest

import expert
from expert.cli import main
from expert.io.cells import AmbiguousCell, CsvRows, Notation
from tests.support.helpers import load_errors

NEW_YEARS_EVE = date(2026, 12, 31)
CASES = """
attribute amount: number
attribute price: number unit "€"
attribute day: date
attribute member: yes/no
attribute same_amount: number = amount
attribute same_price: number = price
attribute same_day: date = day
attribute welcome: yes/no
if member then welcome
goal same_amount, same_price, same_day, welcome
"""
FACTS = "predicate paid(person, amount: number, day: date) goal paid(?p, ?a, ?d)\n"
RULES = """
attribute body_weight: number
attribute day: date
attribute member: yes/no
attribute price: number
goal price
"""


@pytest.fixture(scope="module")
def kb():
    return expert.loads(CASES)


def read(kb, name, cell, **options):
    result = kb.run_table({name: [cell]}, **options)
    return result["error"][0] or result[f"same_{name}"][0]


def save(folder, text, name="t.csv"):
    (folder / name).write_bytes(text.encode())
    return folder / name


@pytest.mark.parametrize(
    "cell",
    [
        *"31/12/2026 12/31/2026 31.12.2026 2026/12/31 31-Dec-2026 31DEC2026 20261231 2026-12-31T00:00:00Z".split(),
        "Dec 31, 2026",
        "\xa031. 12. 2026 ",
        "Thursday, 31st December 2026",
        "12/31/2026 12:00:00 AM",
        "31/12/2026 0:00",
    ],
)
def test_a_date_with_one_reading_needs_no_option(kb, cell):
    assert read(kb, "day", cell) == NEW_YEARS_EVE


@pytest.mark.parametrize(
    ("cell", "option", "day"),
    [
        ("03/04/2026", "dmy", date(2026, 4, 3)),
        ("3-4-2026", "mdy", date(2026, 3, 4)),
        ("31-Dec-26", "dmy1950", NEW_YEARS_EVE),
        ("12/31/50", "mdy1950", date(1950, 12, 31)),
        ("46387", "serial", NEW_YEARS_EVE),
    ],
)
def test_an_ambiguous_date_names_the_option_that_settles_it(kb, cell, option, day):
    error = read(kb, "day", cell)
    assert error.startswith(f"day: {cell} could be") and f'dates="{option}"' in error
    assert read(kb, "day", cell, dates=option) == day


@pytest.mark.parametrize(
    ("name", "cell", "options", "message"),
    [
        ("day", "12/31/2026", {"dates": "dmy"}, "not a date in the order dmy"),
        ("day", "31/12/2026 12:00 PM", {}, "time of day"),
        ("day", "30/02/2026", {}, "no such day"),
        ("day", "Dec 2026", {}, "not allowed"),
        ("amount", "1,234", {}, 'could be 1234 or 1.234. Give the decimal mark: decimal="point"'),
        ("amount", "1.5", {"decimal": "comma"}, "not a number with a decimal comma"),
        ("amount", "1.234,5", {}, 'use decimal="comma"'),
        ("amount", "1,2,3", {}, "not allowed"),
        ("amount", "12%", {}, "not allowed"),
        ("price", "$5", {}, "not allowed"),
    ],
)
def test_what_cannot_be_read_is_the_rows_error(kb, name, cell, options, message):
    assert message in read(kb, name, cell, **options)


@pytest.mark.parametrize(
    "cell", ["1234,5", "1,234.50", "1.234,5", "1\u202f234,5", "1'234.5", "€1,234.50", "1.234,50 €"]
)
def test_a_number_with_one_reading_needs_no_option(tmp_path, capsys, cell):
    main(["run", str(save(tmp_path, CASES, "t.kb")), str(save(tmp_path, f'id,price\n1,"{cell}"')), "--json"])
    assert json.loads(capsys.readouterr().out)[0]["same_price"] == 1234.5


def test_a_true_number_is_not_touched_by_the_decimal_mark(kb):
    assert kb.run_table({"amount": [1.234, "1.234", "1,234"]}, decimal="comma")["same_amount"] == [
        1.234,
        1234,
        1.234,
    ]


@pytest.mark.parametrize("options", [{"dates": "british"}, {"dates": 3}, {"decimal": ";"}])
def test_a_bad_option_is_refused(kb, options):
    with pytest.raises(expert.ExpertError, match="Use "):
        kb.run_table({"amount": [1]}, **options)


def test_no_case_settles_another(kb):
    result = kb.run_table({"day": ["31/12/2026", "03/04/2026"], "amount": ["1,234", "1.5"]})
    assert all("could be" in error for error in result["error"])


def test_any_day_is_read_rightly_or_refused():
    random = Random(1)
    forms = {
        "%d/%m/%Y": "dmy",
        "%m/%d/%Y": "mdy",
        "%d.%m.%Y": "dmy",
        "%b %d, %Y": "dmy",
        "%d-%b-%y": "mdy1950",
        "%y/%m/%d": "ymd1950",
    }
    for _ in range(300):
        day = date(1950, 1, 1) + timedelta(random.randrange(36500))
        for form, option in forms.items():
            assert Notation(option).date(day.strftime(form)) == day
            try:
                assert Notation().date(day.strftime(form)) == day
            except AmbiguousCell:
                assert "%y" in form or ("/" in form and day.day <= 12)


@pytest.mark.slow
@pytest.mark.parametrize(
    "notation",
    [
        Notation(),
        Notation(decimal="point"),
        Notation(decimal="comma"),
        Notation().in_file(","),
        Notation().in_file(";"),
        Notation().in_file(";", ["1.5"]),
    ],
)
def test_a_column_of_numbers_is_read_as_its_cells_are(notation):
    import pyarrow as pa

    from expert.io.cells.number_columns import numbers_in

    random, pieces = (
        Random(2),
        ["1", "0", "23", "456", "000", ",", ",", ".", ".", " ", "\xa0", "-", "−", "e2"],
    )
    cells = ["".join(random.choices(pieces, k=random.randrange(6))) for _ in range(5000)]
    numbers, left = numbers_in(pa.array(cells), notation)
    for row, cell in enumerate(cells):
        try:
            number = float(notation.number(cell) or "nan")
        except AmbiguousCell:
            number = math.nan
        assert numbers[row] == number if math.isfinite(number) else (row in left) == bool(cell.strip()), cell


@pytest.mark.parametrize(
    ("text", "separator"),
    [
        ("sep=;\na,b;c\n", ";"),
        ("March, 2026\na;b\n1,5;2,5\n", ";"),
        ("a,b\n1,x;y\n", ","),
        ("a\tb\n1,5\t2,5\n", "\t"),
        ("a\n1\n", ","),
    ],
)
def test_the_separator(text, separator):
    assert CsvRows.detecting(text.splitlines(keepends=True)).separator == separator


# Facts


def facts(folder, clause='"t.csv"'):
    kb = pickle.loads(pickle.dumps(expert.loads(f"{FACTS}facts paid from {clause}", folder=folder)))
    return sorted(
        (row["p"], row["a"], str(row["d"]), row["cf"]) for row in kb.session().query("paid(?p, ?a, ?d)")
    )


PAID = [("ann", 1234.5, "2026-12-31", 1), ("bob", 2000, "2026-04-03", 0.5)]


@pytest.mark.parametrize(
    ("text", "clause"),
    [
        (
            "\ufeffsep=;\r\nPaid, 2026\r\n\r\n PERSON\xa0;Amount;Day;cf\r\nann;1.234,50;31.12.2026;\r\n;;;\r\nbob;2.000;03.04.2026;0,5\r\n",
            "",
        ),
        (
            'person,amount,day,cf\nann,"1,234.50",12/31/2026\nPerson,Amount,Day,CF\nbob,"2,000",4/3/2026,.5',
            "",
        ),
        (
            "person\tamount\tday\tcf\nann\t1234,5\t31/12/26\nbob\t2.000\t3/4/26\t0,5",
            "with dates dmy1950, decimal comma",
        ),
    ],
)
def test_facts_as_people_save_them(tmp_path, text, clause):
    save(tmp_path, text)
    assert facts(tmp_path, f'"t.csv" {clause}') == PAID


@pytest.mark.parametrize(
    ("rows", "line", "column", "option"),
    [
        ("a,1,03/04/2026", 2, 5, "with dates dmy"),
        ("a,1,31/12/2026\na,1,12/31/2026\na,1,03/04/2026", 4, 5, "with dates mdy"),
        ('a,"1,234",2026-01-01', 2, 4, "with decimal point"),
        ('a,"1,5",2026-01-01\na,1.250,2026-01-01\na,1.375,2026-01-01', 3, 3, "with decimal comma"),
    ],
)
def test_an_ambiguous_fact_names_its_place_and_the_option(tmp_path, rows, line, column, option):
    save(tmp_path, f"person,amount,day\n{rows}")
    (fault,) = load_errors(f'{FACTS}facts paid from "t.csv"', folder=tmp_path)
    assert (fault.line, fault.column) == (line, column) and option in fault.suggestion


@pytest.mark.parametrize(
    ("clause", "words"),
    [
        ("date dmy", "Did you mean dates?"),
        ("dates uk", "Use dmy"),
        ("sheet a", "only a workbook"),
        ("dates dmy with dates mdy", "twice"),
    ],
)
def test_a_bad_option_of_a_file(tmp_path, clause, words):
    save(tmp_path, "person,amount,day\n")
    (fault,) = load_errors(f'{FACTS}facts paid from "t.csv" with {clause}', folder=tmp_path)
    assert words in str(fault)


# Decision tables


def prices(folder, clause='"t.csv"'):
    kb = expert.loads(f"{RULES}table t from {clause}", folder=folder)
    cases = [
        (1.5, "2026-04-03", True),
        (1.4, "2026-12-31", True),
        (1.5, "2026-04-02", False),
        (1000.5, "2020-01-01", True),
    ]
    return [
        kb.run(dict(zip(["body_weight", "day", "member"], case, strict=True))).best("price") for case in cases
    ]


PRICES = [1200.5, 0.25, 2000, 2000]


@pytest.mark.parametrize(
    "text",
    [
        "body_weight,day,member,then price\n>= 1.5,2026-04-03..2026-12-31,yes,1200.5\n1.4,-,-,0.25\n-,-,-,2000",
        "Then and now\n;Body Weight;DAY;Member?;Then Price\n;>= 1,5;03.04.2026..31.12.2026;WAHR;1.200,50\n;1,4;;;0,25\n;-;-;-;2.000",
        'body_weight,day,member,then price\n>= 1.5,"4/3/2026, Dec 31, 2026, 12/30/2026",TRUE,"1,200.50"\n"1.4, 7",-,-,.25\n-,-,-,"2,000"',
    ],
)
def test_a_decision_table_as_people_save_it(tmp_path, text):
    save(tmp_path, text)
    assert prices(tmp_path) == PRICES


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ('"100,200",-,1', "one number or a list"),
        ('"1,5",-,1', "one number or a list"),
        ("-,< 03/04/2026,1", "with dates dmy"),
        ('-,-,"1,200"', "with decimal point"),
    ],
)
def test_an_ambiguous_cell_of_a_decision_table(tmp_path, row, words):
    save(tmp_path, f"body_weight,day,then price\n> 0.5,-,1\n{row}")
    (fault,) = load_errors(f'{RULES}table t from "t.csv"', folder=tmp_path)
    assert fault.line == 3 and words in str(fault)


# Training data

PAST = {
    "income": [1200.5, 2000.0, 1.125, 950.25, 3100.0, 12.5],
    "joined": [date(2026, 12, 31), date(2026, 4, 3)] * 3,
    "member": [True, False, True, True, False, False],
    "left": ["a", "b", "a", "b", "b", "a"],
}
PAST_CSV = "income,joined,member,left\n" + "".join(
    ",".join(map(str, row)) + "\n" for row in zip(*PAST.values(), strict=True)
)
GERMAN = """sep=;
Income;Joined;Member;Left
1.200,5;31.12.2026;TRUE;a
2.000;03.04.2026;FALSE;b
1,125;31.12.2026;TRUE;a
950,25;03.04.2026;TRUE;b
3.100;31.12.2026;FALSE;b
12,5;03.04.2026;FALSE;a
""".lower()


def learned(table, **options):
    text = expert.learn(table, "left", categories="joined", until=0.9, **options).text
    return text[text.index("\n", text.index("\ntitle") + 1) :]


def test_training_data_as_people_save_it(tmp_path):
    assert learned(save(tmp_path, GERMAN)) == learned(save(tmp_path, PAST_CSV))


def test_learning_from_frames_and_parquet(tmp_path):
    import pyarrow as pa
    import pyarrow.parquet as pq

    polars = pytest.importorskip("polars")
    pq.write_table(pa.table(PAST), tmp_path / "t.parquet")
    for table in pa.table(PAST), polars.DataFrame(PAST), polars.LazyFrame(PAST), tmp_path / "t.parquet":
        assert learned(table, decimal="comma") == learned(save(tmp_path, PAST_CSV))


def test_evaluating_frames(tmp_path):
    import pyarrow as pa

    polars, pandas = pytest.importorskip("polars"), pytest.importorskip("pandas")
    kb = expert.learn(PAST, "member", categories="joined").kb
    clean = expert.evaluate(kb, save(tmp_path, PAST_CSV), "member").to_dict()
    assert clean["accuracy"] > 0.5
    for table in pa.table(PAST), polars.DataFrame(PAST), pandas.DataFrame(PAST):
        assert expert.evaluate(kb, table, "member").accuracy == clean["accuracy"]
    german = save(tmp_path, GERMAN.replace("true", "WAHR").replace("false", "FALSCH"))
    assert expert.evaluate(kb, german, "member", decimal="comma", consult=True).accuracy == clean["accuracy"]


def test_a_decimal_comma_in_one_column_casts_doubt_on_another(tmp_path):
    with pytest.raises(expert.LoadError, match=r"20\.000 could be 20000"):
        expert.learn(save(tmp_path, 'x,z,y\n"1.234,5",20.000,a\n"2.234,5",30.000,b\n'), "y")


def test_one_column_with_decimal_commas(tmp_path):
    levels = [1.5, 2.25, 1.75, 3.5, 2.5, 3.25]
    path = save(tmp_path, "level\n" + "\n".join(map(str, levels)).replace(".", ","))
    with pytest.raises(expert.LoadError, match="--decimal comma"):
        expert.learn(path, "level", "kalman")
    found, clean = (
        expert.learn(each, "level", "kalman", decimal="comma").text for each in (path, {"level": levels})
    )
    assert found.partition("\nmodel")[2] == clean.partition("\nmodel")[2] != ""


@pytest.mark.parametrize("mode", ["interpreted", "compiled"])
@pytest.mark.parametrize(
    ("text", "clause"),
    [
        ("x;y\n1.500;a\n2.500;a\n7.000;b\n9.000;b", "with decimal point"),
        ('x,y\n"1,5",a\n"2,5",a\n7,b\n9,b', "with decimal comma"),
        ("x;y\n1.5;a\n2.500;a\n7.0;b\n9;b", ""),
    ],
)
def test_a_models_file_has_its_own_decimal_mark(tmp_path, monkeypatch, mode, text, clause):
    monkeypatch.setenv("EXPERT_KERNELS", mode)
    save(tmp_path, text), save(tmp_path, "x,y\n1.5,a\n2.5,a\n7,b\n9,b", "clean.csv")
    found, clean = (
        expert.loads(f"model m: naive_bayes from {each}\n target = y\n given x", folder=tmp_path)
        .run({"x": 4})
        .probability("m.y", "a")
        for each in (f'"t.csv" {clause}', '"clean.csv"')
    )
    assert found == pytest.approx(clean) and 0.1 < clean < 0.99


# Workbooks and other files with types

TYPED_FACTS = [
    ["Person", "Amount", "Day", "cf"],
    ["Ann\xa0Lee", 1.234, NEW_YEARS_EVE, 0.5],
    [7, "1 234", "31.12.2026", None],
]
TYPED_RULES = [
    ["Body Weight", "day", "member", "then price"],
    [1.5, date(2026, 4, 3), True, 1200.5],
    ["< 3/2", None, None, 0.25],
    ["-", "-", "-", 2000],
]


@pytest.fixture
def workbook(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    past = [list(PAST), *zip(*PAST.values(), strict=True)]
    for name, rows in {"Past": past, "Paid": TYPED_FACTS, "Rules 2026": TYPED_RULES}.items():
        sheet = book.create_sheet(name)
        for row in [name], [], *rows:
            sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    return tmp_path / "t.xlsx"


@pytest.mark.parametrize("clause", ["", ", decimal comma"])
def test_each_kind_of_table_from_a_workbook(workbook, clause):
    assert facts(workbook.parent, f'"t.xlsx" with sheet paid{clause}') == [
        ("7", 1234, "2026-12-31", 1),
        ("Ann Lee", 1.234, "2026-12-31", 0.5),
    ]
    assert prices(workbook.parent, f'"t.xlsx" with sheet "Rules 2026"{clause}') == PRICES
    assert learned(workbook, sheet="Past", decimal="comma" if clause else None) == learned(PAST)


def test_headings_on_another_sheet(workbook):
    (fault,) = load_errors(f'{FACTS}facts paid from "t.xlsx"', folder=workbook.parent)
    assert "`with sheet NAME`" in fault.suggestion


def test_a_pickle_needs_no_workbook(workbook):
    text = f'{FACTS}facts paid from "t.xlsx" with sheet paid\nmodel m: naive_bayes from "t.xlsx" with sheet past\n target = left\n given member'
    kb = expert.loads(text, folder=workbook.parent)
    stored = pickle.dumps(kb)
    workbook.unlink()
    copy = pickle.loads(stored)
    assert copy.session().count("paid(?p, ?a, ?d)") == 2
    assert copy.run({"member": True}).probability("m.left", "a") == pytest.approx(0.6)


@pytest.mark.parametrize("statement", ["facts paid from", "table t from", "model m: naive_bayes from"])
def test_a_missing_sheet_or_a_damaged_workbook_is_a_load_error(workbook, statement):
    options = "\n target = left" * statement.startswith("model")
    (fault,) = load_errors(f'{FACTS}{statement} "t.xlsx" with sheet Other{options}', folder=workbook.parent)
    assert "no sheet Other" in str(fault) and "failed to build" not in str(fault)
    workbook.write_bytes(workbook.read_bytes()[:500])
    assert "t.xlsx" in str(load_errors(f'{FACTS}{statement} "t.xlsx"{options}', folder=workbook.parent)[0])


def test_facts_from_json_lines_and_parquet(tmp_path):
    import pyarrow as pa
    import pyarrow.parquet as pq

    rows = [dict(zip(["person", "amount", "day", "cf"], row, strict=True)) for row in PAID]
    save(tmp_path, "\n".join(map(json.dumps, rows)), "t.jsonl")
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "t.parquet")
    assert facts(tmp_path, '"t.jsonl"') == facts(tmp_path, '"t.parquet"') == PAID


# The command line


def test_the_options_are_spelt_alike_in_each_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    save(
        tmp_path,
        "income;day;left\n"
        + "1.200;03/04/2026;a\n1.300;03/04/2026;a\n9.000;05/04/2026;b\n9.100;05/04/2026;b\n",
    )
    learn, options = (
        ["learn", "t.csv", "--target", "left", "--categories", "day", "-o", "t.kb"],
        ["--decimal", "comma", "--dates", "dmy"],
    )
    for command in learn, ["evaluate", "t.kb", "t.csv", "--target", "left"], ["run", "t.kb", "t.csv"]:
        assert main(command) != 0
        assert "--decimal comma" in "".join(capsys.readouterr())
        assert main([*command, *options]) == 0
    assert expert.load("t.kb").run({"income": 9000, "day": "2026-04-05"}).best("left") == "b"


@pytest.mark.parametrize(
    ("text", "amounts"),
    [
        ("sep=;\nid;amount\n1;1,234\n2;1.234,5\n", [1.234, 1234.5]),
        ("id,amount\n1,1.234\n2,2.5\n", [1.234, 2.5]),
        ("id\tamount\n1\t1.234\n2\t2,5\n", [None, 2.5]),
        ("id;amount\n1;1,234\n2;2.5\n", [None, 2.5]),
    ],
)
def test_a_files_separator_suggests_its_decimal_mark_unless_its_numbers_disagree(
    tmp_path, capsys, text, amounts
):
    main(["run", str(save(tmp_path, CASES, "t.kb")), str(save(tmp_path, text)), "--json"])
    assert [row["same_amount"] for row in json.loads(capsys.readouterr().out)] == amounts
