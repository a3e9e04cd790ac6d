"""What must work for the toy type `version`. test_new_type.py runs this in a package that has the type.

As texts, 1.10.0 would come before 1.9.0, and `str` of a value gives `Version(major=…)`, so neither can pass.
"""

import pickle
import subprocess
import sys
from functools import partial

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from expert.values.version import VERSION, Version
from starlette.testclient import TestClient

import expert

RULES = """\
attribute installed: version ask "Which version is installed?"
attribute old: yes/no = installed < "1.10.0"
attribute target: version
attribute newest: version = max(installed, target)
goal old, target, newest

table upgrade
    | installed          | then target |
    | < "1.9.0"          | 1.9.0       |
    | "1.9.0".."1.10.0"  | 2.0.0       |
    | 3.0.0, 3.0.1       | 3.0.2       |
    | -                  | "2.10.0"    |

if "1.9.0" <= installed and old then advise "Leave {installed} for {target}."

test "an old one":
    given installed is "1.9.5"
    expect old, target is "2.0.0"
"""
FACTS = """\
predicate release(name, v: version)
predicate later(a: version, b: version)
attribute latest: version = max(?v where release(_, ?v))
fact release(first, "1.9.0")
if release(_, ?a) and release(_, ?b) and ?a > ?b then later(?a, ?b)
goal latest, release(?name, ?v) order by ?v desc
"""
KB = expert.loads(RULES)
INSTALLED = ["1.2.3", "1.9.5", "1.10.0", "3.0.1", "10.0.0"]
TARGETS = ["1.9.0", "2.0.0", "2.0.0", "3.0.2", "2.10.0"]


def command(*words, typed=""):
    run = subprocess.run(
        [sys.executable, "-m", "expert", *map(str, words)], input=typed, capture_output=True, text=True
    )
    assert "Traceback" not in run.stderr and "major=" not in run.stdout
    return run.stdout + run.stderr


def saved(path, text):
    path.write_text(text)
    return path


def test_answers_formulas_and_decision_tables():
    for _ in range(100):  # Often enough for the fast paths to come on.
        results = [KB.run({"installed": each}).to_dict()["conclusions"] for each in INSTALLED]
        assert [each["target"][0]["value"] for each in results] == TARGETS
        assert [each["old"][0]["value"] for each in results] == [True, True, False, False, False]
    result = pickle.loads(pickle.dumps(KB)).run({"installed": Version(1, 9, 5)})
    assert (result.best("newest"), result.advice) == (Version(2, 0, 0), ["Leave 1.9.5 for 2.0.0."])
    weighed = KB.run({"installed": "1.9.5 0.8, 1.10.0 0.3"})
    assert weighed.values("installed") == [(Version(1, 9, 5), 0.8), (Version(1, 10, 0), 0.3)]
    assert pickle.loads(pickle.dumps(VERSION)) is VERSION


def test_a_lone_decision_table_with_a_formula():
    kb = expert.loads(
        'attribute a: version\nattribute b: version\ngoal b\ntable t\n| a | then b |\n| < "1.10.0" | 1.10.0 |\n| - | (a) |'
    )
    given = [Version(1, minor, 1) for minor in range(20)] * 200
    expected = [max(each, Version(1, 10, 0)) for each in given]
    assert [kb.run({"a": VERSION.show(each)}).best("b") for each in given] == expected
    assert kb.run_table({"a": given})["b"] == expected


def test_errors_name_the_type():
    for raw in ("1.2", 5, True):
        with pytest.raises(expert.AnswerError, match=r"Give a version like 1\.10\.0"):
            KB.run({"installed": raw})
    for premise, message in [
        ('installed < "1.x"', "is not a version"),
        ("installed < 2", 'written "1.10.0"'),
    ]:
        with pytest.raises(expert.LoadError, match=message):
            expert.loads(f'{RULES}\nif {premise} then advise "x"')


def test_defaults_and_host_functions():
    kb = expert.loads(
        'attribute a: version default "1.2.3"\nfunction bump(v: version): version\nattribute b: version = bump(a)',
        functions={"bump": lambda v: Version(v.major + 1, 0, 0)},
    )
    assert kb.run({"a": None}).best("b") == Version(2, 0, 0)


def test_facts(tmp_path):
    saved(tmp_path / "releases.csv", "name,v\nthird,1.2.0\n")
    kb = expert.load(saved(tmp_path / "facts.kb", FACTS + 'facts release from "releases.csv"'))
    result = kb.run({"release": [("second", "1.10.0")]})
    assert result.best("latest") == Version(1, 10, 0)
    assert [row["a"] for row in result.query('later(?a, "1.9.0")')] == [Version(1, 10, 0)]
    rows = result.to_dict()["conclusions"]["release(?name, ?v)"]
    assert [row["v"] for row in rows] == ["1.10.0", "1.9.0", "1.2.0"]
    assert 'release(second, "1.10.0")' in str(result.how('later("1.10.0", "1.9.0")'))


def test_questions_and_the_prompt(tmp_path):
    session = KB.session()
    question = session.next_question()
    assert (question.key, question.type) == ("installed", "version")
    shown = command("consult", saved(tmp_path / "a.kb", RULES), typed="1.9\n1.9.5\n")
    assert (
        "a version, like 1.10.0" in shown and "is not allowed" in shown and "Leave 1.9.5 for 2.0.0." in shown
    )


def test_explanations():
    result = KB.run({"installed": "1.9.5"})
    texts = [str(result.how(key)) for key in ("old", "target", "newest")] + [
        str(result.why_not("target", "1.9.0"))
    ]
    assert all("1.9.5" in text and "major=" not in text for text in texts)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table, dict])
def test_tables_of_cases(frame):
    column = KB.run_table(frame({"installed": INSTALLED * 500}))["target"]
    cells = column.to_pylist() if frame is pa.table else list(column)
    assert [each if isinstance(each, str) else VERSION.show(each) for each in cells] == TARGETS * 500


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet", "xlsx"])
def test_table_files(tmp_path, ending):
    cases, output = (
        saved(tmp_path / "in.csv", "\n".join(["installed", *INSTALLED])),
        tmp_path / f"out.{ending}",
    )
    command("run", saved(tmp_path / "a.kb", RULES), cases, "-o", output)
    readers = {"csv": pd.read_csv, "parquet": pd.read_parquet, "jsonl": pl.read_ndjson}
    readers["xlsx"] = partial(pd.read_excel, engine="calamine")
    assert list(readers[ending](output)["target"]) == TARGETS


def test_http_and_the_web_page():
    client = TestClient(expert.asgi_app(KB), base_url="http://localhost")
    schemas = client.get("/openapi.json").json()["components"]["schemas"]
    assert schemas["Case"]["properties"]["installed"]["anyOf"][0] == {"type": "string"}
    assert "version" in schemas["Question"]["properties"]["type"]["enum"]
    assert (
        client.post("/run", json={"installed": "1.9.5"}).json()["conclusions"]["target"][0]["value"]
        == "2.0.0"
    )
    step = client.post("/interview", json={}).json()
    assert (step["question"]["choices"], step["question"]["allowed"]) == ([], "A version like 1.10.0.")
    page = client.post("/interview", json={"reply": {"key": "installed", "value": "1.9.5"}}).text
    assert "Leave 1.9.5 for 2.0.0." in page and "major=" not in page


def test_check_fmt_and_test(tmp_path):
    path = saved(tmp_path / "a.kb", RULES.replace(": version ask", ":version   ask"))
    command("fmt", path)
    assert "attribute installed: version" in path.read_text()
    assert "1 passed" in command("test", path)
    assert "never" not in command("check", path)
    never = 'if installed > "1.9.0" and installed < "1.9.1" then advise "Between two neighbours."'
    assert "never" in command("check", saved(path, RULES + never))


def test_verify(tmp_path):
    old = saved(tmp_path / "old.kb", RULES)
    same = saved(tmp_path / "same.kb", RULES.replace('installed < "1.10.0"', 'installed <= "1.9.999"'))
    other = saved(tmp_path / "other.kb", RULES.replace('installed < "1.10.0"', 'installed <= "1.10.0"'))
    assert command("verify", same, "--against", old).startswith("proved")
    assert 'case: {"installed": "1.10.0"}' in command("verify", other, "--against", old)
