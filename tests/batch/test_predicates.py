"""A table with predicates, whose rows share one database, gives each row what it would get alone."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from random import Random

import pyarrow as pa
import pytest

import expert
from expert.batch.read.row_cases import RowCases
from expert.engine.predicates.case_block import CaseBlock
from expert.util import switches
from tests.engine.test_predicates_against_reference import assert_rows, on_random_programs
from tests.robustness.test_endings import interrupted_at
from tests.support.batch.random_tables import columns_of, rows_of

pytestmark = pytest.mark.slow

FIRM = """
context team
context worker in team
attribute site: text
attribute budget: number
attribute alarm: yes/no
attribute name of team: text
attribute skill of worker: text
attribute hours of worker: number
attribute is_trained of worker: yes/no
attribute is_covered of team: yes/no
attribute wage of worker: number 0..90
attribute spend: number = sum(?c where cost(_, ?c))
attribute dearest: text
attribute level: one of low, high
attribute reach: number

function bonus(rate: number): number
predicate road(from, to)
predicate leads(from, to)
predicate cost(item, amount: number)
predicate rate(skill, amount: number)
predicate grade(site, level)
predicate staffed(skill)
predicate closed(site)
predicate share(item, part: number 0..1)
fact road(depot, mill)
fact road(mill, port) cf 0.8
fact cost(rent, 10)
fact rate(weld, 30)
fact rate(paint, 20)

goal is_trained, is_covered, wage, spend, dearest, level, reach, share(?item, ?part) order by ?part top 2
goal leads(depot, ?to), staffed(?skill), road(?a, ?b)

if road(?a, ?b) and not closed(?b) then leads(?a, ?b)
if leads(?a, ?b) and leads(?b, ?c) then leads(?a, ?c)
if alarm and site is ?s then closed(?s)
if exists worker (skill is ?s and hours > 10) then staffed(?s)
if cost(?i, ?c) and ?p = ?c / budget then share(?i, ?p)
if skill is ?s and rate(?s, _) then is_trained
if skill is ?s and rate(?s, ?r) and ?w = bonus(?r) + hours then wage is ?w
if forall ?s (rate(?s, _) implies exists worker (skill is ?s)) then is_covered
if cost(?i, ?c) and ?c = max(?d where cost(_, ?d)) then dearest is ?i cf 0.9
if site is ?s and grade(?s, ?l) then level is ?l cf 0.7
if site is ?s and ?n = count(?t where leads(?s, ?t)) then reach is ?n
if skill is ?s and not rate(?s, _) then advise "{name} has no rate for {?s}."
if share(?i, ?p) and ?p > 1 / 3 then advise "{?i} takes {?p}." cf 0.6
if site is ?s and leads(?s, ?t) then advise "Go to {?t}." cf 0.4
if leads(depot, port) then advise "The port is open."
if spend > 30 then advise "{spend} is a lot."
"""
SITES = ["depot", "mill", "port", "yard"]


def bonus(rate):
    if rate == 13:
        raise ValueError("unlucky")
    return rate * 1.5


def firm_case(random, risk):
    """With a chance of `risk`, each value is one that a rule or the reader refuses."""

    def pick(usual, *wrong):
        return random.choice(wrong if wrong and random.random() < risk else usual)

    def some(make, most=3):
        return [make() for _ in range(random.randint(0, most))]

    def worker():
        return {"skill": pick(["weld", "paint", "cook", None]), "hours": pick([5, 12.5, 40, None], 80)}

    items = random.sample(["rent", "fuel", "food"], random.randint(0, 3))
    case = {
        "site": pick([*SITES, {"mill": 0.7, "port": 0.4}, {"yard": 0.1}]),
        "budget": pick([70, 90, 100.5], 4, "much"),
        "alarm": pick([True, False, False, {"yes": 0.5}]),
        "team": some(lambda: {"name": pick(["red", "blue"]), "worker": some(worker)}, 2),
        "road": [
            {"from": a, "to": b, "cf": pick([1, 1, 0.6, -1, "removed"], 7)}
            for a, b in {tuple(random.sample(SITES, 2)): None for _ in range(3)}
        ],
        "cost": [[item, pick([21, 22.5, 33], "dear", 10)] for item in items] * pick([1], 2),
        "rate": pick(["cook, 15", '[["cook", 16]]', "?", []], "cook, 13", "cook"),
        "grade": [[site, pick(["low", "high", "High"], "medium")] for site in random.choices(SITES, k=3)],
        "closed(mill)": pick([True, None, None, "?", {"yes": 0.3}], False, "perhaps"),
    }
    return {key: each for key, each in case.items() if random.random() < 0.9}


def alone(kb, columns):
    """A table of one row is evaluated as `kb.run` evaluates a case."""
    count = len(next(iter(columns.values())))
    tables = ({name: cells[row : row + 1] for name, cells in columns.items()} for row in range(count))
    return [row for table in tables for row in rows_of(kb.run_table(table))]


def rounded(cell):
    if isinstance(cell, dict):
        return {name: rounded(each) for name, each in cell.items()}
    if isinstance(cell, list):
        return list(map(rounded, cell))
    return pytest.approx(cell, abs=1e-12) if isinstance(cell, float) else cell


def assert_as_alone(kb, columns):
    rows = rows_of(kb.run_table(columns))
    for number, (row, expected) in enumerate(zip(rows, alone(kb, columns), strict=True)):
        assert row == rounded(expected), number
    return rows


@pytest.fixture(autouse=True)
def short_tables_share_a_database(monkeypatch):
    monkeypatch.setattr(switches, "FEWEST_CASES_TOGETHER", 6)


@pytest.fixture
def evaluated_alone(monkeypatch):
    """The rows that a shared database has given up, in order to evaluate them alone."""
    found, facts_of = [], CaseBlock.facts_of
    monkeypatch.setattr(CaseBlock, "facts_of", lambda block, row: found.append(row) or facts_of(block, row))
    return found


@on_random_programs(0.08)
def test_random_programs_give_each_row_its_own_results(trial, _):
    goals = [*trial.program.goals, *((each, ()) for each in trial.program.derived() if each.is_attribute)]
    kb = expert.loads(trial.written(replace(trial.program, goals=list(dict.fromkeys(goals)))))
    for share in (0.3, 0):
        facts = [trial.facts(share) for _ in range(switches.FEWEST_CASES_TOGETHER)]
        if trial.chance(0.7):
            facts = [{fact: cf for fact, cf in each.items() if cf > 0} for each in facts]
        answers = [trial.answers(trial.pick([1, 0.7, 0.2])) for _ in facts]
        cases = [
            {key: "?" if cell is None else cell for key, cell in trial.case(*each).items()}
            for each in zip(facts, answers, strict=True)
        ]
        rows = assert_as_alone(kb, columns_of(cases)) if any(cases) else []
        for row, own, given in zip(rows[:2], facts, answers, strict=False):
            expected = trial.reference(trial.program.facts | own, given)
            for relation, pattern in trial.program.goals if expected else ():
                if relation in expected.exact and not relation.is_attribute:
                    assert_rows(row[relation.key(pattern)], expected, relation, pattern)


@pytest.mark.parametrize("kernels", ["interpreted", "compiled"])
@pytest.mark.parametrize("risk", [0, 0.04])
def test_instances_advice_and_failing_rows(kernels, risk, monkeypatch):
    monkeypatch.setenv("EXPERT_KERNELS", kernels)
    monkeypatch.setattr(switches, "MOST_CASES_TOGETHER", 25)
    kb, random = expert.loads(FIRM, functions={"bonus": bonus}), Random(risk)
    rows = assert_as_alone(kb, columns_of([firm_case(random, risk) for _ in range(60)]))
    assert sum(row["error"] is None and len(row["advice"]) > 1 for row in rows) > 20
    assert len({row["error"] for row in rows}) > 200 * risk


def test_requests_for_access_share_one_database(evaluated_alone):
    kb, random = expert.load("access"), Random(0)
    choices = {
        "account": ["dev_1", "dev_2", "oncall_1", "clerk_2", "controller_1", "nobody", None],
        "resource": ["source_code", "customer_records", "invoices", "wiki", "nothing"],
        "action": ["read", "write", "approve"],
        "second_factor": [True, False],
        "hour": [3, 12],
        "signed_off(insight, oncall_1, customer_records)": [True, False, None],
    }
    rows = assert_as_alone(kb, {name: random.choices(each, k=200) for name, each in choices.items()})
    assert {"grant", "refuse"} <= {row["decision"] for row in rows}
    assert not evaluated_alone


@pytest.mark.parametrize("form", [lambda *row: row, lambda *row: dict(zip(["child", "elder"], row[::-1]))])  # noqa: B905
def test_facts_in_nested_arrow_columns(form, evaluated_alone):
    kb, names = expert.load("family"), [f"child {number}" for number in range(20)]
    parents = [[form("charles", name), form("emma", name)][: number % 3] for number, name in enumerate(names)]
    rows = assert_as_alone(kb, {"person": pa.array(names), "parent": pa.array(parents)})
    assert [len(row[kb.goals[0]]) for row in rows[:3]] == [0, 5, 6]
    assert not evaluated_alone


COUNTING = """
attribute end: number
attribute top: number = max(?n where counted(?n))
predicate counted(n: number)
predicate start(n: number)
goal top
if start(?n) then counted(?n)
if counted(?n) and ?n < end and ?m = ?n + 1 then counted(?m)
"""


@pytest.mark.parametrize("limit", [{"max_rounds": 50}, {"max_facts": 400}])
@pytest.mark.parametrize("longest", [20, 1000])
def test_a_limit_holds_for_each_row_and_not_for_all(limit, longest):
    ends = [20] * 39 + [longest]
    table = expert.loads(COUNTING, **limit).run_table({"end": ends, "start": [[n % 20] for n in range(40)]})
    assert table["top"] == [20] * 39 + [20 if longest == 20 else None]
    assert table["error"][:39] == [None] * 39
    assert longest == 20 or f"raise {next(iter(limit))}" in table["error"][39]


def test_a_row_does_not_derive_again_what_follows_from_the_stated_facts(monkeypatch):
    """Copying the 3,000 stated facts, or their 6,000 siblings, for each row would give up the database."""
    monkeypatch.setattr(RowCases, "__init__", None)
    kb = expert.loads(
        """
        predicate parent(elder, child)
        predicate sibling(a, b)
        predicate married(a, b)
        predicate odd(a, b)
        goal odd(?a, ?b)
        if parent(?p, ?a) and parent(?p, ?b) and ?a != ?b then sibling(?a, ?b)
        if sibling(?a, ?b) and married(?a, ?b) then odd(?a, ?b)
        fact married(c0, c1)
        fact married(c0, c9)
        """
        + "".join(f"fact parent(p{number // 3}, c{number})\n" for number in range(3000))
    )
    changes = [[["p0", "c9"]], [{"elder": "p0", "child": "c1", "cf": "removed"}], [["p5", "new"]]]
    found = kb.run_table({"parent": changes * 50})["odd(?a, ?b)"]
    assert [[row["b"] for row in rows] for rows in found] == [["c1", "c9"], [], ["c1"]] * 50


def test_threads_and_single_cases_share_the_database_with_tables():
    kb = expert.loads(COUNTING)

    def work(end):
        table = kb.run_table({"end": list(range(end, end + 10)), "start": [[0]] * 10})
        return table["top"], kb.run({"end": end, "start": [1]}).best("top")

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(1, 13))) == [(list(range(n, n + 10)), n) for n in range(1, 13)]


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_an_interrupted_table_leaves_nothing_behind():
    kb = expert.loads(COUNTING + "fact start(1)")

    def is_counted(code, _):
        return "datalog" in code.co_filename and not code.co_filename.endswith("_kernel.py")

    def attempt(step):
        work = partial(kb.run_table, {"end": [9] * 6, "start": [[20 + row] for row in range(6)]})
        steps = interrupted_at(work, step, is_counted)
        assert kb.run_table({"end": [3] * 6, "start": [[row] for row in range(6)]})["top"] == [
            3,
            3,
            3,
            3,
            4,
            5,
        ]
        assert kb.run({"end": 2}).best("top") == 2
        return steps

    attempt(0)
    for step in Random(0).sample(range(1, attempt(0)), 40):
        attempt(step)
