"""Times tables of cases with predicates: the bundled `access`, and the small cases of `family`."""

from random import Random

import pyarrow as pa

import expert
from benchmarks.jobs import Rows
from benchmarks.policy.jobs import _first_call, _warm
from benchmarks.relational.small import clips_relatives, new_child
from benchmarks.timing import race, shown, times

_ROWS, _CASES = 10_000, 1000
_REQUESTS = {
    "account": ["dev_1", "dev_2", "oncall_1", "clerk_1", "clerk_2", "controller_1", "analyst_1", "nobody"],
    "resource": ["source_code", "production_db", "customer_records", "payroll", "invoices", "wiki"],
    "action": ["read", "write", "approve"],
    "second_factor": [True, False],
    "managed_device": [True, False],
    "network": ["office", "vpn", "public"],
    "hour": range(24),
}


def _row(work: str, name: str, table: pa.Table, peer: str, one_by_one) -> list[str]:
    kb = expert.load(name)
    seconds = race({"table": _warm(lambda: kb.run_table(table)), peer: _warm(one_by_one)})
    ours, theirs = seconds["table"] / _ROWS, seconds[peer] / _CASES
    return [work, shown(ours), f"{peer} {shown(theirs)} ({times(theirs / ours)})", _first_call(name, table)]


def _access() -> list[str]:
    kb, random = expert.load("access"), Random(0)
    table = pa.table({name: random.choices(cells, k=_ROWS) for name, cells in _REQUESTS.items()})
    cases = table[:_CASES].to_pylist()

    def one_by_one() -> list[tuple]:
        return [(result.best("decision"), result.advice) for result in map(kb.run, cases)]

    if [(row["decision"], row["advice"]) for row in kb.run_table(table)[:_CASES].to_pylist()] != one_by_one():
        raise SystemExit("the table and its cases disagree on access")
    return _row("Requests to `access`", "access", table, "`kb.run`", one_by_one)


def _family() -> list[str]:
    kb, relatives = expert.load("family"), clips_relatives()
    names = [f"child {each}" for each in range(_ROWS)]
    cases = [new_child(name) | {"born": [{"person": name, "year": 1850}]} for name in names]
    table = pa.Table.from_pylist(cases)  # An Arrow list cannot mix texts and numbers, so `born` has structs.
    found = kb.run_table(table)[kb.goals[0]].to_pylist()
    for name, rows in zip(names, found, strict=True):
        if {f"{row['person']} {row['relation']}" for row in rows} != relatives(name):
            raise SystemExit(f"CLIPS and expert disagree on the relatives of {name}")
    return _row(
        "New children in `family`", "family", table, "CLIPS", lambda: [*map(relatives, names[:_CASES])]
    )


def predicate_table() -> Rows:
    """Tables of 10,000 cases with predicates, for each row"""
    yield ["Work", "expert", "One case at a time", "expert's first call, for the whole table"]
    yield _access()
    yield _family()


JOBS = {"predicate_table": predicate_table}
