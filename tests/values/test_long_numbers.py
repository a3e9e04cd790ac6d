"""A whole number never loses its last digits without a word."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import expert

TEXT = "attribute payer: number attribute payee: number attribute same: yes/no = payer = payee goal same"
KB = expert.loads(TEXT)
LONG = 10**18 + 1
REFUSAL = "too many digits to tell from its neighbours"


@pytest.mark.parametrize("answer", [LONG, -LONG, str(LONG), np.int64(LONG), {LONG: 0.5}, 2**53 + 1])
def test_in_a_case(answer):
    with pytest.raises(expert.AnswerError, match=REFUSAL):
        KB.run({"payer": answer})


@pytest.mark.parametrize(
    "answer", [2**53 - 1, 2**64, 10**23, "602214076000000000000000", 1.2345678912345678e30]
)
def test_what_a_float_gives_back_is_taken(answer):
    assert KB.run({"payer": answer, "payee": float(answer)}).best("same") is True
    assert KB.run_table({"payer": [answer], "payee": [float(answer)]})["same"] == [True]


@pytest.mark.parametrize(
    "frame", [dict, pa.table, pl.DataFrame, lambda each: pd.DataFrame(each, dtype=object)]
)
@pytest.mark.parametrize("payers", [[LONG, 1], [LONG, None], [str(LONG), "1"], np.array([LONG, 1])])
def test_in_a_frame(frame, payers):
    errors = KB.run_table(frame({"payer": payers, "payee": [1, 1]}))["error"]
    assert [REFUSAL in str(each) for each in errors] == [True, False]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("in.csv", f"payer,payee\n{LONG},1\n1,1\n"),
        ("in.csv", f"payer;payee\n{LONG};1\n1,5;1\n"),
        ("in.jsonl", f'{{"payer": {LONG}}}\n{{"payer": 1.5}}\n'),
    ],
)
def test_in_a_file(command, tmp_path, name, text):
    (tmp_path / "a.kb").write_text(TEXT)
    (tmp_path / name).write_text(text)
    done = command("run", "a.kb", name)
    assert (done.status, done.out.count(REFUSAL)) == (1, 1)


def test_in_a_rule():
    with pytest.raises(expert.LoadError, match=REFUSAL):
        expert.loads(f'{TEXT} if payer = {LONG} then advise "Stop."')


@pytest.mark.parametrize("name", ["ids.parquet", "ids.jsonl", "ids.xlsx"])
def test_a_float_that_may_have_lost_digits_is_no_text_in_a_file_of_facts(tmp_path, name):
    def loaded(ids):
        frame, path = pl.DataFrame({"id": ids}), tmp_path / name
        {".parquet": frame.write_parquet, ".jsonl": frame.write_ndjson, ".xlsx": frame.write_excel}[
            path.suffix
        ](path)
        (tmp_path / "ids.kb").write_text(f'predicate known_id(id)\nfacts known_id from "{name}"')
        return [row["id"] for row in expert.load(tmp_path / "ids.kb").run({}).query("known_id(?id)")]

    assert loaded(["1e+18"]) == ["1e+18"]
    with pytest.raises(expert.LoadError, match="may have lost its last digits"):
        loaded([1.0, 2.0**60])
