import os
import shutil
import threading

import cloudpickle
import dask.dataframe as dd
import pandas as pd
import pyarrow as pa
import pytest

import expert
from tests.support.batch.workers import Doubler, set_version

CAR = expert.load("car")
TWICE = "function twice(n: number): number\nattribute n: number\nattribute m: number = twice(n)\ngoal m\n"


def cars():
    return pd.DataFrame(
        {"symptom": ["clicks", "cranks", None, "cranks", "hums", "silent"], "gauge": ["empty", "low"] * 3},
        index=pd.Index([3, 5, 8, 13, 21, 34], name="job"),
    )


def rows(frame):
    return pa.Table.from_pandas(frame).to_pylist()


def test_nothing_is_computed_until_it_is_asked_for():
    def refuse(part):
        raise ZeroDivisionError

    frame = dd.from_pandas(cars(), 3)
    result = CAR.run_table(frame.map_partitions(refuse, meta=frame._meta))
    assert "fault_cf" in result.columns
    with pytest.raises(ZeroDivisionError):
        result.compute(scheduler="sync")


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"goals": "low_power", "next": True, "explain": True}])
def test_the_result_is_that_of_pandas_with_the_same_divisions_and_a_true_meta(options):
    frame = dd.from_pandas(cars(), 3)
    result = CAR.run_table(frame, **options)
    assert result.divisions == frame.divisions == (3, 8, 21, 34)
    assert rows(result.compute()) == rows(CAR.run_table(cars(), **options))
    for part in [*result.partitions, CAR.run_table(frame[frame.gauge == "none"], **options)]:
        pd.testing.assert_series_equal(part.compute().dtypes, result.dtypes)
    assert list(result.loc[8:13].compute().index) == [8, 13]


def test_a_result_can_be_written_to_parquet(tmp_path):
    CAR.run_table(dd.from_pandas(cars(), 3)).to_parquet(tmp_path)
    assert rows(pd.read_parquet(tmp_path, dtype_backend="pyarrow")) == rows(CAR.run_table(cars()))


def test_the_notation_reaches_the_partitions():
    kb = expert.loads(
        "attribute n: number\nattribute day: date\nattribute m: number = n\nattribute d: date = day\ngoal m, d"
    )
    frame = dd.from_pandas(pd.DataFrame({"n": ["1,234"], "day": ["03/04/2026"]}), 1)
    result = kb.run_table(frame, decimal="comma", dates="dmy").compute()
    assert (result.m[0], result.d[0]) == (1.234, pd.Timestamp(2026, 4, 3))


def test_faults_that_need_no_rows_are_raised_at_once():
    frame, lock = dd.from_pandas(cars(), 2), threading.Lock()
    with pytest.raises(expert.AnswerError, match="Did you mean symptom"):
        CAR.run_table(frame.rename(columns={"symptom": "symptm"}))
    with pytest.raises(expert.ExpertError, match="fualt"):
        CAR.run_table(frame, goals="fualt")
    with pytest.raises(expert.ExpertError, match="not a Series"):
        CAR.run_table(frame.gauge)
    with pytest.raises(expert.ExpertError, match=r"cannot be sent to the workers: .*lock"):
        expert.loads(TWICE, functions={"twice": lambda n: lock and n}).run_table(frame)


@pytest.mark.slow
def test_a_knowledge_base_travels_with_its_files_and_its_functions(client, tmp_path):
    folder = tmp_path / "kb"
    folder.mkdir()
    for name, text in {
        "main.kb": """include "twice.kb"
            attribute query: text
            model search: naive_bayes from "topics.csv"
                target = topic
                texts = [query]
                given query
            predicate price(n: number, cost: number)
            facts price from "prices.csv"
            attribute cost: number
            if n is ?n and price(?n, ?c) then cost = ?c
            goal cost, search.topic""",
        "twice.kb": TWICE,
        "topics.csv": "query,topic\nprint a page,printing\nsave a file,saving\n",
        "prices.csv": "n,cost\n1,10\n2,25\n",
    }.items():
        (folder / name).write_text(text)
    kb = expert.load(folder / "main.kb", functions={"twice": lambda n: 2 * n})
    shutil.rmtree(folder)
    frame = dd.from_pandas(pd.DataFrame({"n": [1, 2], "query": ["save it", "print it"]}), 2)
    result = client.compute(kb.run_table(frame)).result()
    assert result[["m", "cost", "search.topic"]].to_numpy().tolist() == [
        [2, 10, "saving"],
        [4, 25, "printing"],
    ]


@pytest.mark.slow
def test_it_is_in_one_task_and_is_built_once_in_each_worker(client, tmp_path):
    kb = expert.loads(TWICE + "# a telling remark", functions={"twice": Doubler(tmp_path / "log")})
    result = kb.run_table(dd.from_pandas(pd.DataFrame({"n": range(40)}), 20))
    tasks = result.optimize().__dask_graph__().values()
    assert sum(b"a telling remark" in cloudpickle.dumps(each) for each in tasks) == 1
    assert list(client.compute(result).result().m) == list(range(0, 80, 2))
    builders = list(map(int, (tmp_path / "log").read_text().split()))
    assert len(builders) == len(set(builders)) > 0
    assert set(builders) <= set(client.run(os.getpid).values())


@pytest.mark.slow
def test_workers_with_another_version_are_refused(client):
    client.run(set_version, "0.0.1")
    try:
        with pytest.raises(ImportError, match=r"a worker has expert 0\.0\.1"):
            client.compute(CAR.run_table(dd.from_pandas(cars(), 2))).result()
    finally:
        client.run(set_version, expert.__version__)
