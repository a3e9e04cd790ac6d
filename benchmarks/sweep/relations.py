"""Predicates, through each interface."""

import json
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from datetime import date, timedelta
from io import StringIO
from itertools import count, islice
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from unittest.mock import patch

from starlette.testclient import TestClient

import expert
from benchmarks.relational.small import our_relatives
from benchmarks.sweep import Feature, growth
from expert.cli import main

Work = Callable[[], object]

_FOLDER = TemporaryDirectory()
_ORDERS = """
predicate ordered(customer, item, day: date, price: number)
predicate recent(customer, item, day: date)
goal recent(?customer, ?item, ?day)
if ordered(?c, ?i, ?d, ?p) and ?d >= 2021-01-01 and ?p > 5 then recent(?c, ?i, ?d)
"""
_CLOSURE = """
predicate edge(a: number, b: number)
predicate path(a: number, b: number)
if edge(?x, ?y) then path(?x, ?y)
if path(?x, ?y) and edge(?y, ?z) then path(?x, ?z)
"""


def _file(name: str, text: str) -> str:
    (path := Path(_FOLDER.name, name)).write_text(text)
    return str(path)


def _command(*words: str) -> Work:
    def work() -> None:
        with redirect_stdout(StringIO()):
            assert not main(list(words))

    return work


def _orders(size: int) -> list[tuple[str, str, str, float]]:
    random, first = Random(size), date(2020, 1, 1)
    return [
        (
            f"Müller {random.randrange(size // 5)}",
            f"item {random.randrange(500)}",
            str(first + timedelta(random.randrange(1500))),
            random.randrange(100, 9000) / 100,
        )
        for _ in range(size)
    ]


def _orders_in_csv(size: int) -> str:
    lines = ["customer,item,day,price", *(",".join(map(str, row)) for row in _orders(size))]
    _file(f"{size}.csv", "\n".join(lines))
    return _file(f"{size}.kb", f'{_ORDERS}facts ordered from "{size}.csv"')


def _requests(size: int) -> list[dict[str, object]]:
    random = Random(size)
    accounts = "dev_1 dev_2 oncall_1 clerk_1 clerk_2 controller_1 analyst_1 contractor_1"
    choices: dict[str, list] = {
        "account": accounts.split(),
        "resource": "source_code production_db customer_records payroll invoices payments wiki".split(),
        "action": ["read", "write", "approve"],
        "second_factor": [True, False],
        "managed_device": [True, False],
        "network": ["office", "vpn", "public"],
        "hour": list(range(24)),
    }
    return [{key: random.choice(each) for key, each in choices.items()} for _ in range(size)]


def requests(size: int) -> Work:
    kb, cases = expert.load("access"), _requests(size)
    return lambda: [kb.run(case).conclusions for case in cases]


def table(size: int) -> Work:
    kb, cases = expert.load("access"), _requests(size)
    columns = {key: [case[key] for case in cases] for key in cases[0]}
    return lambda: kb.run_table(columns)


def strangers(size: int) -> Work:
    kb, cases, names = expert.load("access"), _requests(size), map("account {}".format, count())
    columns = {key: [case[key] for case in cases] for key in cases[0]}
    return lambda: kb.run_table(columns | {"account": list(islice(names, size))})


def families(size: int) -> Work:
    relatives = our_relatives()
    return lambda: [relatives(f"child {each}") for each in range(size)]


def csv_facts(size: int) -> Work:
    path = _orders_in_csv(size)
    return lambda: expert.load(path).run().count("recent(?c, ?i, ?d)")


def json_facts(size: int) -> Work:
    names = ["customer", "item", "day", "price"]
    rows = [dict(zip(names, row, strict=True)) for row in _orders(size)]
    kb, text = expert.loads(_ORDERS), json.dumps({"ordered": rows})
    return lambda: kb.run(json.loads(text)).count("recent(?c, ?i, ?d)")


def listing(size: int) -> Work:
    session = expert.loads(_ORDERS).session({"ordered": _orders(size)})
    return lambda: session.query("ordered(?c, ?i, ?d, ?p)")


def saving(size: int) -> Work:
    session = expert.loads(_ORDERS).session({"ordered": _orders(size)})
    return lambda: session.save(Path(_FOLDER.name, "saved.json"))


def query_command(size: int) -> Work:
    return _command("query", _orders_in_csv(size), "recent(?c, ?i, ?d)")


def run_command(size: int) -> Work:
    case = _file(f"{size}.json", json.dumps({"ordered": _orders(size)}))
    return _command("run", _file("orders.kb", _ORDERS), case, "--json")


def prompt(size: int) -> Work:
    consult = _command("consult", _orders_in_csv(size), "--goal", "recent(?c, ?i, 2022-02-02)")

    def work() -> None:
        with patch("sys.stdin", StringIO("query ordered(?c, ?i, ?d, ?p) and ?p > 89\n")):
            consult()

    return work


def http(size: int) -> Work:
    client, body = (
        TestClient(expert.asgi_app(expert.loads(_ORDERS), time_limit=None), "http://127.0.0.1"),
        json.dumps({"ordered": _orders(size)}),
    )
    return lambda: client.post("/run", content=body).raise_for_status()


def _chain(size: int) -> dict[str, object]:
    return {"edge": [(node, node + 1) for node in range(size)]}


def how_along_facts(size: int) -> Work:
    kb, case = expert.loads(_CLOSURE), _chain(size)
    return lambda: str(kb.run(case).how(f"path(0, {size})"))


def why_not(size: int) -> Work:
    kb, case = expert.loads(_CLOSURE), _chain(size)
    return lambda: str(kb.run(case).why_not(f"path(0, {size + 5})"))


def how_along_predicates(size: int) -> Work:
    lines = [f"predicate p{each}(x)" for each in range(size + 1)]
    lines += [f"if p{each}(?x) then p{each + 1}(?x)" for each in range(size)]
    return lambda: str(expert.loads("\n".join(lines)).run({"p0": ["a"]}).how(f"p{size}(a)"))


def questions(size: int) -> Work:
    kb = expert.loads("""
        predicate person(name)
        predicate willing(name) ask "Is {name} willing?"
        predicate invited(name)
        goal invited(?who)
        if person(?p) and willing(?p) then invited(?p)
    """)
    session = kb.session({"person": [f"person {each}" for each in range(size)]})
    session.next_question()
    return lambda: [session.answer(session.next_question().key, True) for _ in range(10)]


def instances(size: int) -> Work:
    kb = expert.loads("""
        predicate interacts(first, second)
        context prescription
        attribute drug of prescription: text
        attribute risky of prescription: yes/no
        predicate taken(drug)
        goal risky
        if exists prescription (drug is ?d) then taken(?d)
        if drug is ?d and interacts(?d, ?other) and taken(?other) then risky
    """)
    random = Random(size)
    case = {
        "interacts": [(f"d{each}", f"d{random.randrange(2 * size)}") for each in range(size)],
        "prescription": [{"drug": f"d{each}"} for each in range(size)],
    }
    return lambda: kb.run(case).conclusions


def middle_edge(size: int) -> Work:
    nodes = round((2 * size) ** 0.5)
    session = expert.loads(_CLOSURE).session(_chain(nodes))

    def work() -> Iterator[int]:
        for change in (session.remove, session.add):
            change("edge", nodes // 2, nodes // 2 + 1)
            yield session.count("path(?x, ?y)")

    deque(work())
    return lambda: list(work())


FEATURES = [
    Feature("{} requests to `access`, one by one", 100, requests),
    Feature("A table of {} requests to `access`", 1000, table),
    Feature("The same with {} accounts that all differ", 200, strangers),
    Feature("{} cases of `family`, each with three new facts", 100, families),
    Feature("Loading {} facts with texts, dates and prices from CSV", 10_000, csv_facts),
    Feature("The same from JSON objects", 10_000, json_facts),
    Feature("Listing {} such facts", 10_000, listing),
    Feature("Saving a session with {} such facts", 10_000, saving),
    Feature("`expert query` on {} such facts", 10_000, query_command),
    Feature("`expert run --json` on {} such facts", 10_000, run_command),
    Feature("A query at the prompt on {} such facts", 10_000, prompt),
    Feature("`POST /run` with {} such facts", 1000, http),
    Feature("`how` along a chain of {} facts", 100, how_along_facts),
    Feature("`whynot` at the end of a chain of {} facts", 1000, why_not),
    Feature("Loading a chain of {} predicates, and `how` along it", 10, how_along_predicates),
    Feature("Ten questions among {} candidate facts", 10_000, questions),
    Feature("Rules with variables on {} instances", 200, instances),
    Feature("Cutting and mending a chain whose closure has {} facts", 50_000, middle_edge),
]


def sweep_relations() -> Iterator[list[str]]:
    """Predicates at the usual size and at ten times that"""
    return growth(FEATURES)


JOBS = {"sweep_relations": sweep_relations}
