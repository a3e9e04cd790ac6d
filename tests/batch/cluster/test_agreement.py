"""Python, the command line, HTTP and a cluster draw the same conclusions from the same cases."""

import random
from functools import cache
from pathlib import Path

import dask.dataframe as dd
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from starlette.testclient import TestClient

import expert
from tests.support.batch.workers import one_killed_midway

pytestmark = pytest.mark.slow

CASES, PARTS = 72, 6
FLAG = [True, False]
ORGANISM = {
    "gram": ["pos", "neg"],
    "morphology": ["rod", "coccus"],
    "aerobicity": ["aerobic", "anaerobic"],
    "growth": ["chains", "pairs", "clumps"],
}
# Plain rules, contexts, predicates and a model. Each has one answer that is refused.
ANSWERS = {
    "car": {
        "symptom": ["silent", "clicks", "slow_crank", "cranks", "stalls"],
        "dashboard": ["bright", "dim", "dark"],
        "gauge": ["empty", "low", "enough"],
        "battery_voltage": [9.5, 11.0, 11.9, 12.4, 12.7, 13.0, 99.0],
        "history": [[], ["misfiring"], ["overheating", "losing_coolant"]],
        **dict.fromkeys(["rapid_clicks", "left_on", "smell_of_petrol", "pump_hums", "milky_oil"], FLAG),
    },
    "mycin": {
        "burn": ["none", "mild", "serious", "serious", "none", "severe"],
        "compromised": FLAG,
        "culture[1].site": ["blood", "urine", "csf"],
        **{f"culture[1].organism[{n}].{name}": values for n in (1, 2) for name, values in ORGANISM.items()},
    },
    "access": {
        "account": ["dev_1", "dev_2", "oncall_1", "clerk_1", "clerk_2", "contractor_1"],
        "resource": ["wiki", "source_code", "production_db", "invoices", "payments"],
        "action": ["read", "write", "approve"],
        "network": ["office", "vpn", "public"],
        "hour": [0, 3, 9, 12, 17, 22, 24],
        **dict.fromkeys(["second_factor", "managed_device"], FLAG),
    },
    "chest": {
        "smoker": ["yes", "no", "yes", "no", "yes 0.6", "cigars"],
        **dict.fromkeys(["breathless", "visited_asia", "abnormal_xray"], FLAG),
    },
}
load = cache(expert.load)


@cache
def table(name):
    draw = random.Random(name)

    def cell(key, values):
        # An instance with no answers at all would not exist.
        return draw.choice(values) if key.endswith("gram") or draw.random() < 0.85 else None

    return pa.table({key: [cell(key, values) for _ in range(CASES)] for key, values in ANSWERS[name].items()})


def cases(name):
    """A table's headings close its lists of instances, where a case has to say so."""
    ends = {"culture[1].organism[3]": False, "culture[2]": False} if name == "mycin" else {}
    return [
        {key: cell for key, cell in row.items() if cell is not None} | ends for row in table(name).to_pylist()
    ]


def row_for(name, result):
    """The columns that a table should gain, worked out from the result of one case."""
    row = {"advice": result["advice"], "error": None}
    for goal, values in result["conclusions"].items():
        if values and "p" in values[0]:
            row |= {goal: values[0]["value"], f"{goal}_p": pytest.approx(values[0]["p"], abs=1e-12)}
            continue
        holding = [each for each in values if each["cf"] > 0.2]
        best = [each["value"] for each in holding]
        row[goal] = best if (name, goal) == ("car", "fault") else best[0] if best else None
        row[f"{goal}_cf"] = pytest.approx(holding[0]["cf"], abs=1e-12) if holding else None
    return row


@cache
def results(name):
    """Those of `kb.run`, with the message where it raises."""

    def run(case):
        try:
            return load(name).run(case).to_dict()
        except expert.AnswerError as error:
            return str(error)

    return list(map(run, cases(name)))


def check(name, output):
    rows = output.to_pylist()
    assert [{key: row[key] for key in ANSWERS[name]} for row in rows] == table(name).to_pylist()
    for row, result in zip(rows, results(name), strict=True):
        expected = {"error": result} if isinstance(result, str) else row_for(name, result)
        assert {key: row[key] for key in expected} == expected


def write_parts(name):
    Path("parts").mkdir()
    for part in range(PARTS):
        pq.write_table(table(name).slice(part * CASES // PARTS, CASES // PARTS), f"parts/{part}.parquet")
    return "parts/*.parquet"


def read_parts(folder):
    assert sorted(path.name for path in Path(folder).iterdir()) == [f"{n}.parquet" for n in range(PARTS)]
    return pa.concat_tables(pq.read_table(f"{folder}/{part}.parquet") for part in range(PARTS))


def lazy(name):
    return load(name).run_table(dd.from_pandas(table(name).to_pandas(types_mapper=pd.ArrowDtype), PARTS))


@pytest.mark.parametrize("name", ANSWERS)
def test_the_cases_lead_to_many_conclusions_and_some_errors(name):
    assert len({str(each["conclusions"]) for each in results(name) if not isinstance(each, str)}) >= 4
    assert 0 < sum(isinstance(each, str) for each in results(name)) < CASES / 3


@pytest.mark.parametrize("name", ANSWERS)
def test_http_agrees(name):
    with TestClient(expert.asgi_app(load(name), any_goal=True)) as server:
        replies = [server.post("/run", json=case).json() for case in cases(name)]
        assert server.post("/batch", json=cases(name)).json() == replies
    assert [each["error"]["message"] if "error" in each else each for each in replies] == results(name)


@pytest.mark.parametrize("name", ANSWERS)
def test_tables_agree_in_python_on_the_command_line_and_on_a_cluster(name, command, address):
    check(name, load(name).run_table(table(name)))

    pq.write_table(table(name), "cases.parquet")
    whole = command("run", name, "cases.parquet", "-o", "whole.parquet")
    check(name, pq.read_table("whole.parquet"))

    pattern = write_parts(name)
    here, there = (
        command("run", name, pattern, *more)
        for more in (["-o", "here"], ["-o", "there", "--cluster", address])
    )
    check(name, read_parts("here"))
    check(name, read_parts("there"))
    assert here == there
    assert (there.status, there.err.splitlines()[-1]) == (whole.status, whole.err.splitlines()[-1])


def test_dask_frames_agree_when_a_worker_is_killed_midway(client, tmp_path):
    with one_killed_midway(client, tmp_path):
        frames = client.gather(client.compute([lazy(name) for name in ANSWERS]))
    for name, frame in zip(ANSWERS, frames, strict=True):
        check(name, pa.Table.from_pandas(frame))


def test_files_agree_when_a_worker_is_killed_midway(command, client, address, tmp_path):
    with one_killed_midway(client, tmp_path) as seen:
        ran = command("run", "mycin", write_parts("mycin"), "--cluster", address, "-o", "out")
    assert seen["drafts"] > 0
    check("mycin", read_parts("out"))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "parts"]
    assert ran == command("run", "mycin", "parts/*.parquet", "-o", "undisturbed")
