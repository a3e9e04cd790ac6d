"""Predicates among many instances, rows and candidates, and at their limits."""

import weakref
from itertools import product
from random import Random

import pytest

import expert
from expert.util.gc_pause import gc_paused
from tests.engine.test_predicates import CLOSURE

NUMBERS = "predicate n(x: number) "


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("if n(?a) and n(?b) and n(?c) then out(?a)", "tries more combinations"),
        ("if ?t = sum(?a * ?b * ?c where n(?a) and n(?b) and n(?c)) then out(?t)", "tries more combinations"),
        ("if n(?a) and n(?b) and ?a < 15 then out(?a + ?b / 1001)", "takes the derived facts past"),
    ],
)
def test_work_and_new_values_count_against_the_limit(rule, message):
    kb = expert.loads(f"{NUMBERS} predicate out(x: number) rule big: {rule}", max_facts=2000)
    session = kb.session({"n": list(range(60))})
    with pytest.raises(expert.LimitError, match=f"rule big {message}"):
        session.count("out(?x)")
    session.update({"n": [1]})
    assert session.count("out(?x)") == 1


def test_a_wide_row_counts_for_more():
    def count(width):
        places, names = (", ".join(map(form.format, range(width))) for form in ("a{}: number", "?v{}"))
        text = f"{NUMBERS} predicate w({places}) if n(?a) then w({', '.join(['?a'] * width)})"
        return expert.loads(text, max_facts=1000).run({"n": list(range(400))}).count(f"w({names})")

    assert count(2) == 400
    with pytest.raises(expert.LimitError):
        count(30)


@pytest.mark.slow
def test_how_goes_down_a_long_chain_of_predicates_within_a_linear_limit():
    lines = [f"predicate p{each}(x)" for each in range(61)]
    lines += [f"if p{each}(?x) and p0(?x) then p{each + 1}(?x)" for each in range(60)]
    result = expert.loads("\n".join(lines), max_facts=400).run({"p0": ["a", "b"]})
    assert all(f"p{each}(a)" in str(result.how("p60(a)")) for each in (0, 30, 59))


PRESCRIPTIONS = """
context ward
context dose in ward
attribute drug of dose: text
attribute load of dose: number 0..50
attribute tested of ward: yes/no
predicate weight(drug, size: number)
predicate safe(drug)
goal load
rule weighing: if drug is ?d and tested and weight(?d, ?w) and not safe(?d) then load is ?w
if drug is ?d and safe(?d) then advise "{?d} is safe"
"""


def test_each_instance_gets_its_own_rows():
    random = Random(1)
    weights = {f"d{each}": random.randrange(50) for each in range(0, 40, 2)}
    wards = [
        {"tested": ward % 3 > 0, "dose": [{"drug": f"d{random.randrange(40)}"} for _ in range(ward)]}
        for ward in range(9)
    ]
    safe = ["d1", "d2", "d4", "d6", "d8"]
    result = expert.loads(PRESCRIPTIONS).run({"weight": list(weights.items()), "safe": safe, "ward": wards})
    for number, ward in enumerate(wards, 1):
        for place, dose in enumerate(ward["dose"], 1):
            expected = weights.get(dose["drug"]) if ward["tested"] and dose["drug"] not in safe else None
            assert result.best(f"ward[{number}].dose[{place}].load") == expected
    taken = dict.fromkeys(dose["drug"] for ward in wards for dose in ward["dose"])
    assert result.advice == [f"{drug} is safe" for drug in taken if drug in safe] != []


def test_a_fault_in_one_instance_spoils_no_other():
    text = """
        context item  attribute size of item: number  attribute big of item: yes/no ask
        predicate scale(x: number)  fact scale(1)  goal big
        if size is ?s and scale(?k) then big cf (?s * ?k)
    """
    result = expert.loads(text).run({"item": [{"size": 0.5}, {"size": 7, "big": False}]})
    assert [result.certainty(f"item[{number}].big") for number in (1, 2)] == [0.5, -1]


def test_rows_that_agree_in_their_leading_value_keep_their_other_values():
    kb = expert.loads("""
        attribute drug: text  attribute dose: number  attribute risky: yes/no  attribute limit: number 0..9
        predicate banned(drug, most: number)  fact banned(b, 3)  fact banned(d, 70)
        goal risky, limit
        if drug is ?d and banned(?d, _) then risky
        if drug is ?d and banned(?d, ?most) then limit is ?most
    """)
    drugs = [{"a": 0.8, "b": 0.5}, {"a": 0.8, "c": 0.5}, "b", "d", "a", "b", "d", None]
    table = kb.run_table({"drug": drugs, "dose": list(range(8))})
    assert table["limit"] == [3, None, 3, None, None, 3, None, None]
    assert table["risky_cf"][:3] == [0.5, None, 1]
    assert [bool(each) for each in table["error"]] == [each == "d" for each in drugs]


def test_a_case_is_not_taken_for_an_earlier_one_with_other_texts_or_doubts():
    kb = expert.loads("""
        attribute drug: text  attribute alias: text  attribute risky: yes/no  attribute odd: yes/no
        predicate banned(drug)  fact banned(b)  fact banned(d)
        goal risky, odd
        if drug is ?d and banned(?d) then risky
        if ?d = alias and banned(?d) then odd
    """)
    for name in "abcdab":
        result = kb.run({"drug": name, "alias": name})
        assert [result.certainty(goal) for goal in kb.goals] == [name in "bd"] * 2
    drugs = [{"a": 0.8, "b": 0.5}, {"a": 0.8, "c": 0.5}]
    assert [kb.run({"drug": each}).certainty("risky") for each in drugs] == [0.5, 0]


def test_many_candidates_are_asked_in_the_order_of_their_values():
    names = [f"p{each}" for each in Random(2).sample(range(1000), 130)]
    session = expert.loads("""
        predicate person(team, name)  predicate willing(name) ask  predicate invited(name)
        goal invited(?who)
        if person(red, ?p) and willing(?p) then invited(?p)
    """).session({"person": [("red", name) for name in names]})
    for late in ("a", "z", None):
        for _ in range(5):
            assert session.next_question().key == f"willing({min(names)})"
            session.answer(f"willing({min(names)})", "no")
            names.remove(min(names))
        if late:
            session.add("person", "red", late)
            names.append(late)
    listed = [row["p"] for row in session.query("person(red, ?p)")]
    assert listed == sorted(listed) and len(listed) == 132


@pytest.mark.parametrize("size", [1, 25, 200])
def test_few_rows_and_many_come_in_the_same_order(size):
    random = Random(size)
    rows = [
        {"name": f"n{each}", "size": random.randrange(-2, 3), "cf": random.choice([1, 1 - 1e-12, 0.5, -0.5])}
        for each in random.sample(range(1000), size)
    ]
    result = expert.loads("predicate p(name, size: number)").run({"p": rows})
    rows.sort(key=lambda row: (-row["cf"], row["name"]))
    by_size = sorted(rows, key=lambda row: -row["size"])
    for ending, expected in [("", rows), ("order by ?size desc", by_size), ("top 9", rows[:9])]:
        listed = result.query(f"p(?name, ?size) {ending}")
        assert [row["name"] for row in listed] == [row["name"] for row in expected]


def test_forgotten_tables_are_freed_without_the_collector():
    with gc_paused():
        session = expert.loads(CLOSURE).session({"edge": [(node, node + 1) for node in range(20)]})
        session.remove("edge", 3, 4)
        assert session.count("path(?x, ?y)") == 6 + 16 * 17 // 2
        database = session._facts.store.database
        tables = list(map(weakref.ref, database.storage.derived))
        database.drop_views()
        assert tables and not any(table() for table in tables)


@pytest.mark.slow
def test_a_closure_with_cycles_and_certainties_follows_many_changes(monkeypatch):
    monkeypatch.setenv("EXPERT_KERNELS", "compiled")
    random, kb, edges = Random(3), expert.loads(CLOSURE), {}
    session = kb.session()
    for _ in range(400):
        if len(edges) > 14:
            del edges[edge := random.choice(list(edges))]
            session.remove("edge", *edge)
        else:
            edges[edge := (random.randrange(9), random.randrange(9))] = cf = random.choice([1, 1, 0.8, 0.5])
            session.add("edge", *edge, cf=cf)
        best = dict(edges)
        for via, start, end in product(range(9), repeat=3):
            if cf := min(best.get((start, via), 0), best.get((via, end), 0)):
                best[start, end] = max(cf, best.get((start, end), 0))
        assert {(int(row["x"]), int(row["y"])): row["cf"] for row in session.query("path(?x, ?y)")} == best


RUNAWAY = """
function twice(x: number): number
predicate start(x: number)  predicate seen(x: number)  predicate n(x: number)  predicate pair(x: number, y: number)
if start(?x) then seen(?x)
rule pairing: if n(?x) and n(?y) and square(?x) and ?x != ?y then pair(?x, ?y)
predicate square(x: number)  if n(?x) and twice(?x) > 0 then square(?x)
"""


@pytest.mark.parametrize("earlier", ["seen(?x)", "pair(?x, ?y)"])
def test_a_session_that_has_derived_before_refuses_a_runaway_at_the_first_try(earlier):
    calls = []
    kb = expert.loads(RUNAWAY, max_facts=20_000, functions={"twice": lambda x: calls.append(x) or 2 * x})
    session = kb.session()
    session.add("start", 1)
    session.count(earlier)
    session.add_all("n", range(1, 151))
    with pytest.raises(expert.LimitError, match="rule pairing takes the derived facts past"):
        session.count("pair(?x, ?y)")
    assert sorted(calls) == list(range(1, 151))


def test_what_earlier_questions_derived_does_not_count_against_a_later_one():
    text = f"{NUMBERS} predicate p(x: number, y: number) predicate q(x: number, y: number)"
    text += " if n(?x) and n(?y) then p(?x, ?y) and q(?x, ?y)"
    session = expert.loads(text, max_facts=1000).session({"n": list(range(28))})
    assert [session.count(f"{name}(?x, ?y)") for name in "pqp"] == [28 * 28] * 3
