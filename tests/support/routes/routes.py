"""Each way to run cases. A route gives an outcome for each: ERROR, a result as JSON, or a row of a table."""

import csv
import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from starlette.testclient import TestClient

import expert
from tests.support.batch.random_tables import columns_of, rows_of

ERROR = "error"


def as_json(data):
    return json.loads(
        json.dumps(data, default=lambda each: each.item() if isinstance(each, np.generic) else str(each))
    )


def attempt(run, *arguments):
    """The result, or ERROR. A table cannot wait for more answers, so a pending error counts as one."""
    try:
        result = run(*arguments)
        return ERROR if result.pending else result
    except expert.ExpertError:
        return ERROR


def in_full(result):
    return result if result is ERROR else as_json(result.to_dict())


def _from_json(data):
    return ERROR if "error" in data or "pending" in data else data


def step_by_step(kb, case, decoy):
    """Gives another case's answers and takes them back, and then gives this one's, one at a time."""
    session = kb.session()
    for key, answer in decoy.items():
        with suppress(expert.ExpertError):
            session.answer(key, answer)
    for key, answer in decoy.items():
        if key == "pay":  # Taken back one by one, and not forgotten as a whole.
            for row in answer:
                session.remove(key, row["who"], row["amount"])
        else:
            session.forget(key)
    for key, answer in case.items():
        session.answer(key, answer)
    return session.result()


def over_http(kb, cases):
    with TestClient(expert.asgi_app(kb)) as client:
        replies = [client.post("/run", json=case) for case in cases]
        assert {reply.status_code for reply in replies} <= {200, 422}
        batch = client.post("/batch", json=cases).json()
    return [_from_json(reply.json()) for reply in replies], list(map(_from_json, batch))


def from_case_file(command, case):
    Path("case.json").write_text(json.dumps(case), encoding="utf-8")
    ran = command("run", "rules.kb", "case.json", "--json")
    return ERROR if ran.status else _from_json(json.loads(ran.out))


def typed(cell):
    """The cell as a person would type it."""
    if isinstance(cell, list) and cell and not isinstance(cell[0], dict):
        return ", ".join("?" if step is None else str(step) for step in cell)
    return cell if cell is None or isinstance(cell, str) else json.dumps(cell)


def as_arrow(cases):
    """A column whose cells differ in kind is typed out."""
    columns = {}
    for name, cells in columns_of(cases).items():
        try:
            is_mixed = {bool, str} <= set(map(type, cells))
            columns[name] = pa.array(map(typed, cells) if is_mixed else cells)
        except pa.ArrowException:
            columns[name] = pa.array(map(typed, cells))
    return pa.table(columns)


FRAMES = {
    "dict": columns_of,
    "pandas": lambda cases: pd.DataFrame(columns_of(cases)),
    "pandas from Arrow": lambda cases: as_arrow(cases).to_pandas(),
    "polars": lambda cases: pl.DataFrame(as_arrow(cases)),
    "Arrow": as_arrow,
}


def from_frame(kb, frame):
    return [ERROR if row["error"] else row for row in rows_of(kb.run_table(frame))]


def fits_csv(case):
    """Delimited text cannot tell an empty text or series from an empty cell."""
    return all(cell != "" and (cell != [] or key != "gauge") for key, cell in case.items())


def from_table_file(command, cases, ending):
    path = Path(f"cases.{ending}")
    if ending == "parquet":
        pq.write_table(as_arrow(cases), path)
    elif ending == "jsonl":
        path.write_text("".join(f"{json.dumps(case)}\n" for case in cases), encoding="utf-8")
    else:
        with path.open("w", encoding="utf-8", newline="") as stream:
            writer = csv.DictWriter(stream, list(columns_of(cases)))
            writer.writeheader()
            writer.writerows({key: typed(cell) for key, cell in case.items()} for case in cases)
    ran = command("run", "rules.kb", path, "--json", "--jobs", 1)
    assert ran.status in (0, 1), ran.err
    return [ERROR if row["error"] else row for row in json.loads(ran.out)]
