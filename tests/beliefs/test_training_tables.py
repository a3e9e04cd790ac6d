"""The files that naive Bayes is trained on, read row by row and through Arrow."""

from dataclasses import astuple
from random import Random

import numpy as np
import pytest

from expert import LoadError
from expert.beliefs import SheetFile, Specification, Variable
from expert.beliefs.naive_bayes import parameters_of
from expert.beliefs.training_data import dataset
from expert.beliefs.words import words_in
from expert.util import switches
from tests.support.helpers import SHARED

TABLES = SHARED / "tables"
CLEAN = "petal size,colour,y\n1.5,red,a\n-2.25,red,a\n?,blue,b\n4.5,,b\n7,blue,b\n"


def read(content, declared=(), **options):
    file = SheetFile("t.csv", content if isinstance(content, bytes) else content.encode())
    return parameters_of(
        Specification({"target": "y", **options}, file, {each.name: each for each in declared}.get)
    )


@pytest.fixture(params=["rows", "arrow"])
def route(request, monkeypatch):
    monkeypatch.setattr(switches, "BYTES_BEFORE_ARROW", 0 if request.param == "arrow" else 10**9)


def types(parameters):
    return {name: type(each).__name__ for name, each in parameters.features.items()}


def column(name, cells):
    return f"{name},y\n" + "".join(f"{cell},{'ab'[row % 2]}\n" for row, cell in enumerate(cells))


SAVED = {
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line ending": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "quotes and tabs": "".join('"' + line.replace(",", '"\t"') + '"\n' for line in CLEAN.splitlines()),
    "title": "Flowers,,\ny\n\n" + CLEAN,
    "blank rows": CLEAN.replace("a\n", "a\n\n,,\n"),
    "an empty last column": CLEAN.replace("\n", ",\n"),
    "headings again": CLEAN.replace("?", "petal size,colour,y\n?"),
    "a row with no label": CLEAN + "10.75,Total,\n",
    "letter case": CLEAN.replace("7,blue,b", "7,Blue,B"),
    "other spellings": CLEAN.replace("?", "NA").replace("4.5", "+.45E1").replace("-", "−"),
}


@pytest.mark.slow
@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_gives_the_same_model(form, route):
    np.testing.assert_equal(astuple(read(SAVED[form])), astuple(read(CLEAN)))
    assert read(SAVED[form]).features["petal_size"].means == pytest.approx([-0.375, 5.75])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("content", "line", "message"),
    [
        (CLEAN.replace("4.5", "4.5x"), 5, "'4.5x' in the column petal_size is not a number"),
        (CLEAN.replace("4.5", "1e999"), 5, "not a number"),
        (CLEAN.replace("4.5,,", "4.5,"), 5, "2 cells for 3 headings"),
        (CLEAN.replace("4.5", "4,5"), 5, "4 cells for 3 headings"),
        (CLEAN.replace("4.5,,", '4.5,"red,'), 5, "not valid CSV"),
        (CLEAN.replace("4.5,,", "\n4.5,NA,"), 6, "NA could be a value of colour"),
        ("x;y\n1;a\n4.500;b\n", 3, "could be 4500"),
        (CLEAN.replace("blue", "blé").encode("latin-1"), 4, "not UTF-8"),
        (CLEAN.replace("colour", "Petal-Size"), 1, "two columns"),
        (CLEAN.replace(",y", ",z"), 1, "no column is headed y"),
        (CLEAN + "10.75,,Total\n", 7, "row of totals"),
        (CLEAN.replace("7,blue,b", "7,blue,b."), 6, "both 'b' and 'b.'"),
        ("x,y\n", 1, "no rows"),
        ("", 1, "empty"),
        (column("x", ["$5", "$7", "$5"]), 2, "not a number"),
        (column("x", [f"{n % 15}kg" for n in range(99)]), 2, "not a number"),
        (column("x", ["?"] * 4), 1, "has no values"),
        (column("x", [f"D{n}" for n in range(14)]), 1, r"ignore = \[x\]"),
        (column("x", [3, 1, 2, 6, 5, 4]), 1, "only identifies"),
        (column("", range(8)), 1, r"ignore = \[column_1\]"),
        (column("patientId", [812, 77, 812]), 1, "only identifies"),
    ],
)
def test_a_fault_names_its_line(content, line, message, route):
    with pytest.raises(LoadError, match=message) as caught:
        read(content)
    assert [(each.file, each.line) for each in caught.value.diagnostics] == [("t.csv", line)]


def test_types_come_from_attributes_then_options_then_cells(route):
    text = "n,flag,code,note,y\n1,0,7,one two three,a\n5,1,7.0,four five six,b\n2,1,10,seven eight nine,b\n"
    assert types(read(text)) == {"n": "Gaussian", "flag": "Categories", "code": "Gaussian", "note": "Words"}
    stated = read(
        text,
        [Variable("flag", ("yes", "no")), Variable("n", is_text=True)],
        categories=["Code"],
        ignore=["note"],
    )
    assert types(stated) == {"n": "Words", "flag": "Categories", "code": "Categories"}
    assert stated.features["code"].states == ("7", "10")
    assert stated.features["flag"].probabilities[:, 0] == pytest.approx([1 / 3, 3 / 4])
    with pytest.raises(LoadError, match=r"t.csv:4:1: error: 'blue' is not a value of colour"):
        read(CLEAN, [Variable("colour", ("red", "green"))])


def test_other_marks_of_a_missing_value(route):
    marked = read(CLEAN.replace("?", "-999.0").replace(",,", ",n/a,"), missing=[-999.0, "N/A"])
    np.testing.assert_equal(astuple(marked), astuple(read(CLEAN)))


def test_tabs_with_no_headings_and_no_quoting(route):
    found = read(
        'a\t"Oh, no, she said\nb\tit is 5"\nb\t"yes" or, no\n', columns=["y", "note"], texts=["note"]
    )
    assert found.prior == pytest.approx([1 / 3, 2 / 3])
    assert found.features["note"].vocabulary == ("5", "is", "it", "no", "oh", "or", "said", "she", "yes")


def test_how_text_is_split():
    assert words_in("Don't PAY £5.50, Straße! 免费ok") == [
        "don",
        "t",
        "pay",
        "5",
        "50",
        "strasse",
        "免",
        "费",
        "ok",
    ]


def test_arrow_reads_exactly_the_numbers_that_python_reads(monkeypatch):
    monkeypatch.setattr(switches, "BYTES_BEFORE_ARROW", 0)
    random = Random(0)
    numbers = [
        format(
            random.uniform(-1, 1) * 10 ** random.randint(-12, 12),
            random.choice(["", ".3f", ".2e", "+.25f", ".0f"]),
        )
        for _ in range(1500)
    ]
    labels = [f"é{random.randrange(900)}" for _ in numbers]
    text = "".join(f'{number},"a,b",{label}\n' for number, label in zip(numbers, labels, strict=True))
    values, _, cells = dataset.Dataset(SheetFile("t.csv", text.encode()), None, ["x", "w", "y"]).columns(
        {"w": "ignore"}
    )
    assert values.tolist() == list(map(float, numbers))
    assert [cells.distinct[code] for code in cells.codes] == labels


@pytest.mark.slow
def test_a_large_file_is_read_in_pieces():
    rows = [(row / 8, f"v{row // 1000 % 170}") for row in range(300_000)]
    content = "".join(f"{x},{label}\r\n" for x, label in rows).encode()
    values, cells = dataset.Dataset(SheetFile("t.csv", content), None, ["x", "y"]).columns({})
    assert list(zip(values.tolist(), np.take(cells.distinct, cells.codes).tolist(), strict=True)) == rows
    assert len(cells.distinct) == 170


@pytest.mark.slow
def test_the_two_readers_agree_on_damaged_files(monkeypatch):
    def outcome(text, large):
        monkeypatch.setattr(switches, "BYTES_BEFORE_ARROW", large)
        try:
            return astuple(read(text))
        except LoadError as error:
            return str(error)

    random = Random(0)
    for _ in range(500):
        letters = list(random.choice([CLEAN, *SAVED.values()]))
        for _ in range(random.randint(1, 2)):
            at = random.randrange(len(letters))
            letters[at : at + random.randrange(2)] = random.choice(["", *',;\t"\r\n .-e?0'])
        text = "".join(letters)
        np.testing.assert_equal(outcome(text, 0), outcome(text, 10**9), repr(text))


@pytest.mark.slow
@pytest.mark.skipif(not TABLES.exists(), reason="the reference tables are absent")
@pytest.mark.parametrize(
    ("name", "classes", "features", "kind"),
    [
        ("iris.csv", 3, 4, "Gaussian"),
        ("house-votes-84.csv", 2, 16, "Categories"),
        ("mushroom.csv", 2, 22, "Categories"),
        ("soybean-large.csv", 19, 35, "Categories"),
        ("sms.tsv", 2, 1, "Words"),
    ],
)
def test_public_tables_need_no_options(name, classes, features, kind):
    found = read(
        (TABLES / name).read_bytes(),
        target="class",
        **({"columns": ["class", "text"]} if "tsv" in name else {}),
    )
    assert (len(found.classes), list(types(found).values())) == (classes, [kind] * features)
    assert "tsv" not in name or found.prior == pytest.approx([4827 / 5574, 747 / 5574])
