"""`expert learn`: reading tables, refusing bad ones, and writing files that take the same table."""

import json
import random
from pathlib import Path

import numpy as np
import pytest

import expert
from expert.engine.compiled import compiled_kb
from expert.language.lexer import RESERVED, STATEMENT_WORDS
from tests.support.helpers import SHARED
from tests.support.learning.commands import FRUIT, learn_and_run, quick, write

TABLES = SHARED / "tables"
KINDS = ["naive_bayes", "tree"]
HEADINGS = [
    *sorted(RESERVED | STATEMENT_WORDS),
    *["target", "Target", "until", "smoothing", "data", "given", "except", "word", "mean", "counts", "from"],
    *["yes", "No", "true", "learned", "branch_1", "ask", "cost", "of", "P", "contains", "lower", "error"],
    *[
        "2024",
        "1st try",
        "-",
        "%",
        "?",
        "a|b",
        'say "hi"',
        "{x}",
        "two\nlines",
        "C+",
        "C-",
        "c",
        "#",
        "größe",
    ],
    *["back\\", "体温", "“curly”", "a.b", "x[1]", "f(x)"],
]
VALUES = [
    *[
        "unknown",
        "known",
        "if",
        "not",
        "goal",
        "rule",
        "given",
        "-",
        "--",
        "|",
        "a|b",
        '"',
        '"q"',
        "{x}",
        "}",
    ],
    *[
        "two\nlines",
        "#1",
        "a, b",
        "a 0.5",
        "\\",
        "é",
        "mean",
        "sd",
        "yes",
        "no",
        "true",
        "false",
        "none",
        "1..2",
    ],
    *["“", "”", "*", "2nd", "target", "=1+1", "x'y", "a\tb", "a  b", "2026-03-01", "word", "branch_1", "<5"],
]


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_any_spelling_survives(command, kind):
    chance = random.Random(0)
    for place, target in enumerate(HEADINGS):
        own = HEADINGS[place - 1], HEADINGS[place - 2], HEADINGS[place - 3]
        a, b, c, d, *classes = chance.sample(VALUES, 8)
        rows = [[(a, b)[n % 2], (c, d)[n // 2 % 2], n % 3 + 0.5, classes[n % 4]] for n in range(12)]
        write([[*own, target], *rows])
        found = learn_and_run(command, "cases.csv", target, *quick(kind))
        assert found == [row[-1].replace("\n", " ") for row in rows], Path("out.kb").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("text", "flags"),
    [
        (FRUIT.replace(",", ";").replace(".", ","), []),
        (FRUIT.replace(",", "\t").replace("red", '"red'), []),
        ("\ufeffFruit stall\r\n\r\n" + FRUIT.replace("\n", "\r\n"), []),
        (FRUIT.replace("\nred,156.5", "\ncolour,weight,fruit\nred,156.5"), []),
        (FRUIT.replace("153.5", "NA").replace("112.5", "?").replace("114.5", ""), []),
        (FRUIT.replace("110.5", "999.0").replace("red,150.5", "-,150.5"), ["--missing=999", "--missing=-"]),
        (FRUIT.partition("\n")[2], ["--columns", "colour,weight,fruit"]),
        (FRUIT.replace("red", "1.0").replace("yellow", "0.0"), []),
        (FRUIT.replace("colour", ""), []),
    ],
)
def test_the_table_runs_as_it_is(command, kind, text, flags):
    Path("cases.csv").write_text(text, encoding="utf-8")
    assert learn_and_run(command, "cases.csv", "fruit", *quick(kind), *flags) == ["apple", "banana"] * 6


def test_a_marker_is_missing_in_a_table_in_memory():
    table = {"age": [20, 22, -1, 60, 64, -1, 61], "old": ["no", "no", "no", "yes", "yes", "yes", "yes"]}
    found = expert.learn(table, "old", missing=-1, until=1).kb.run_table(table)
    assert found["old_p"][2] == pytest.approx(4 / 7)


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (FRUIT, ["--target", "fruits"], "Did you mean fruit?"),
        (FRUIT.partition("\n")[2], [], "add: --columns fruit,…"),
        ("", [], "The file is empty"),
        ("colour,fruit\n", [], "no rows to learn from"),
        (FRUIT.replace("banana", "apple"), [], "fruit is apple in every row"),
        ("fruit\napple\npear\n", [], "no column to learn from"),
        (
            FRUIT.replace("156.5", "heavy"),
            [],
            "cases.csv:6:1: error: 'heavy' in the column weight is not a number",
        ),
        (FRUIT.replace("156.5", "heavy"), [], "--categories weight"),
        (FRUIT.replace("red", "NA", 1), [], "--missing NA or --categories colour"),
        (FRUIT + "red,1\n", [], "cases.csv:14:1: error: this row has 2 cells"),
        (FRUIT.replace("weight", "colour"), [], "two columns are called colour"),
        (FRUIT, ["--ignore", "color"], "--ignore: there is no column color. Did you mean colour?"),
        (FRUIT, ["--ignore", "weight", "--numbers", "colour,weight"], "in both --ignore and --numbers"),
        (FRUIT, ["--ignore", "fruit"], "the target fruit cannot be in --ignore"),
        (FRUIT, ["--max-depth", "3"], "--max-depth is not a setting of naive_bayes"),
        (FRUIT, ["--until", "95"], "--until is a number from 0 to 1"),
        (FRUIT, ["--smoothing", "nan"], "--smoothing is a number"),
        (FRUIT, ["--folds", "1"], "--folds is a whole number from 2"),
        (FRUIT, ["--kind", "hmm", "--folds", "3"], "--folds scores predictions of a class"),
        (FRUIT, ["-o", "out.bif"], "only a bayes_net"),
        (FRUIT, ["-o", "nowhere/out.kb"], "there is no folder nowhere"),
    ],
)
def test_bad_input_is_refused(command, text, flags, message):
    Path("cases.csv").write_text(text)
    done = command("learn", "cases.csv", "--target", "fruit", "-o", "out.kb", *flags)
    assert (done.status, done.out) == (2, "")
    assert message in done.err
    assert [path.name for path in Path().iterdir()] == ["cases.csv"]


def test_columns_that_teach_nothing_are_left_out_and_named(command):
    rows = [[n + 1, f"P{n}", f"V{n // 2}", "x", "", "ab"[n % 2], "cd"[n % 2]] for n in range(24)]
    write(
        [["no", "name", "visit_id", "same", "blank", "sign", "class"], *rows, [25, "", "", "", "", "a", "?"]]
    )
    done = json.loads(command("learn", "cases.csv", "--target", "class", "--until", "1", "--json").out)
    assert list(done["left_out"]) == ["no_", "name", "visit_id", "same", "blank"]
    assert "Left out 1 row with no class." in done["notes"]
    assert [each.name for each in compiled_kb(expert.loads(done["text"])).program.inputs] == ["sign"]
    printed = command("learn", "cases.csv", "--target", "class", "--until", "1", "--numbers", "no")
    assert "Left out the column name: it has 24 different values in 24 rows" in printed.err
    assert [each.name for each in compiled_kb(expert.loads(printed.out)).program.inputs] == ["no_", "sign"]


def test_nothing_is_overwritten_unasked_and_the_table_never(command):
    Path("cases.txt").write_text(FRUIT)
    Path("mine.kb").write_text("mine")
    Path("link.kb").symlink_to("cases.txt")
    start = "learn", "cases.txt", "--target", "fruit", "--kind", "tree", "-o"
    assert "--force" in command(*start, "mine.kb").err
    learned = expert.learn("cases.txt", "fruit", "tree")
    with pytest.raises(expert.ExpertError, match="exists"):
        learned.save("mine.kb")
    for name in "cases.txt", "link.kb":
        assert "would be lost" in command(*start, name, "--force").err
        with pytest.raises(expert.ExpertError, match="would be lost"):
            learned.save(name, force=True)
    assert (Path("mine.kb").read_text(), Path("cases.txt").read_text()) == ("mine", FRUIT)
    assert command(*start, "mine.kb", "--force").status == 0
    assert Path("mine.kb").read_text() == learned.text


def test_a_dict_and_a_frame_give_what_a_file_does(tmp_path):
    pandas = pytest.importorskip("pandas")
    path = tmp_path / "cases.csv"
    path.write_text(FRUIT.replace("153.5", "").replace("yellow,112.5", ",112.5"))
    frame = pandas.read_csv(path)
    tables = [
        path,
        frame,
        frame.convert_dtypes(),
        frame.astype({"colour": "category"}),
        frame.to_dict("list"),
    ]
    texts = {expert.learn(each, "fruit", until=1).text.replace("cases.csv", "a table") for each in tables}
    assert len(texts) == 1


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"x": [1.5, 2, "tall", 4], "y": list("abab")}, "row 3: 'tall' in the column x is not a number"),
        ({"x": np.array([1.5, np.inf, 3, 4]), "y": list("abab")}, "row 2: 'inf'"),
        ({"x": [1], "y": list("ab")}, "has 1 cells, and another has 2"),
        ({"x": [[1], [2]], "y": list("ab")}, "a list or the like"),
        ({"x": "ab", "y": list("ab")}, "not a list or an array"),
        ({}, "no rows"),
        ([{"y": "a"}], "not a list"),
    ],
)
def test_bad_tables_in_memory_are_refused(table, message):
    with pytest.raises(expert.ExpertError, match=message):
        expert.learn(table, "y")


def test_a_blank_line_in_one_column_is_a_gap(command):
    Path("level.csv").write_text("level\n" + "\n".join(["1.5", "2.5", "", "2", "4", "3.5", "5", "4.5"] * 3))
    assert (
        "24 steps, with 3 missing"
        in command("learn", "level.csv", "--target", "level", "--kind", "kalman").out
    )


@pytest.mark.slow
def test_a_network_is_saved_as_bif(command):
    Path("cases.csv").write_text(FRUIT)
    assert (
        command("learn", "cases.csv", "--kind", "bayes_net", "--ignore", "weight", "-o", "net.bif").status
        == 0
    )
    assert expert.load("net.bif").run({"colour": "red"}).best("fruit") == "apple"


def test_folds_and_progress_are_reported(command, monkeypatch):
    monkeypatch.setattr("expert.cli.reporting._QUIET_SECONDS", 0)
    Path("cases.csv").write_text(FRUIT)
    done = command("learn", "cases.csv", "--target", "fruit", "--folds", "3", "--json")
    assert json.loads(done.out)["evaluation"]["accuracy"] == 1
    assert "Learning from 12 rows" in done.err


@pytest.mark.slow
@pytest.mark.skipif(not TABLES.exists(), reason="needs the shared tables")
def test_messages_with_no_headings_run_as_they_are(command):
    table = TABLES / "sms.tsv"
    found = learn_and_run(command, table, "label", "--columns", "label,message", "--until", "1")
    labels = [line.partition(b"\t")[0].decode() for line in table.read_bytes().splitlines()]
    assert np.mean(np.array(found) == labels) > 0.99
