"""Sums and numbers in facts are the same whatever came before, and in whatever order."""

import math
from fractions import Fraction
from itertools import permutations
from random import Random

import pytest
from starlette.testclient import TestClient

import expert

SUMS = """
predicate pay(who, amount: number)
fact pay(rent, 7)
attribute total: number = sum(?a where pay(_, ?a))
attribute typical: number = avg(?a where pay(_, ?a))
attribute most: number = max(?a where pay(_, ?a))
attribute many: number = count(?w where pay(?w, _))
goal total, typical, most, many
"""
HOSTILE = [
    1e308,
    -1e308,
    1.7e308,
    1e16,
    -1e16,
    1e100,
    -1e100,
    1e50,
    1e-200,
    0.1,
    0.2,
    -0.3,
    1 / 3,
    1,
    2**53 - 1,
]


@pytest.fixture(params=["interpreted", "compiled"])
def kernels(request, monkeypatch):
    monkeypatch.setenv("EXPERT_KERNELS", request.param)


def case_of(amounts):
    return {"pay": [[f"p{number}", amount] for number, amount in enumerate(amounts)]}


def values(result):
    return [result.best(goal) for goal in ("total", "typical", "most", "many")]


@pytest.mark.slow
@pytest.mark.parametrize("amounts", [[1e308, 1e308], [-1e308, -1e308], [1e308, -1e308, 1e308], [1e16, 0.1]])
def test_an_earlier_case_leaves_no_trace_in_a_sum(amounts, kernels):
    kb = expert.loads(SUMS)
    kb.run(case_of(amounts))
    assert values(kb.run(case_of([5.5]))) == [12.5, 6.25, 7, 2]
    table = kb.run_table({"pay": [case_of(amounts)["pay"], [["tea", 5.5]]]})
    assert table["total"][1] == 12.5


def test_one_client_leaves_no_trace_in_the_sum_of_another():
    with TestClient(expert.asgi_app(expert.loads(SUMS))) as client:
        before = client.post("/run", json=case_of([5.5])).json()
        client.post("/run", json=case_of([1e308, 1e308]))
        assert client.post("/run", json=case_of([5.5])).json() == before
    assert "12.5" in str(before)


def test_a_host_function_that_fails_midway_leaves_no_trace_in_a_sum():
    text = "function net(n: number): number" + SUMS.replace("sum(?a", "sum(net(?a)")
    kb = expert.loads(text, functions={"net": lambda amount: 70 / amount})
    assert kb.run(case_of([2])).best("total") == 45
    with pytest.raises(expert.ExpertError, match="division by zero"):
        kb.run(case_of(range(200, -1, -1)))
    assert kb.run(case_of([2])).best("total") == 45


def test_a_sum_is_only_undefined_if_all_of_it_is_too_large(kernels):
    kb = expert.loads(SUMS)
    assert kb.run(case_of([1e308, 1e308])).best("total") is None
    assert {kb.run(case_of(each)).best("total") for each in permutations([1e308, 1e308, -1e308])} == {1e308}


@pytest.mark.slow
def test_terms_of_very_different_sizes_cancel_in_any_order(kernels):
    kb = expert.loads(SUMS)
    orders = permutations([1e100, 1e50, -1e50, -1e100])
    assert {kb.run(case_of(each)).best("total") for each in orders} == {7}


@pytest.mark.slow
def test_a_sum_is_the_nearest_number_to_the_exact_one(kernels):
    random, session, held = Random(1), expert.loads(SUMS).session(), {}
    for _ in range(150):
        if (who := f"p{random.randrange(12)}") in held:
            session.remove("pay", who, held.pop(who))
        else:
            held[who] = float(
                random.choice([-1, 1]) * random.randrange(1, 8) * 2 ** random.randrange(54, 170)
            )
            session.add("pay", who, held[who])
        assert session.result().best("total") == float(7 + sum(Fraction(f"{x:.15g}") for x in held.values()))


@pytest.mark.slow
def test_a_used_knowledge_base_and_a_session_agree_with_a_fresh_one(kernels):
    random, kb = Random(0), expert.loads(SUMS)
    session = kb.session()
    for _ in range(40):
        case = case_of(random.choices(HOSTILE, k=random.randrange(6)))
        fresh = values(expert.loads(SUMS).run(case))
        random.shuffle(case["pay"])
        session.update(case)
        assert values(kb.run(case)) == values(session.result()) == fresh


def test_the_sums_of_many_groups_follow_their_changes(kernels):
    kb = expert.loads(
        """
        predicate pay(who: number, amount: number)  predicate owes(who: number, amount: number)
        if pay(?w, _) and ?t = sum(?a where pay(?w, ?a)) then owes(?w, ?t)
        """
    )
    session = kb.session({"pay": [[who, amount] for who in range(150) for amount in (who, 1e30, 1e60)]})
    assert session.count("owes(?w, ?t)") == 150
    session.add_all(
        "pay", [{"who": who, "amount": big, "cf": "removed"} for who in range(150) for big in (1e30, 1e60)]
    )
    assert [(row["w"], row["t"]) for row in session.query("owes(?w, ?t)")] == [
        (who, who) for who in range(150)
    ]


READINGS = """
predicate reading(value: number)  attribute alarm: yes/no = exists ?v (reading(?v))  goal alarm
"""
# Some are one in the last place away from a shorter decimal.
AWKWARD = [
    8584 / 917,
    9.99999999999999,
    -9.360959651035993,
    0.1 + 0.2,
    999999999999.999,
    2 / 3,
    math.pi,
    1e-300 / 3,
]


@pytest.mark.slow
@pytest.mark.parametrize("others", [0, 9, 200])
@pytest.mark.parametrize("way", ["remove", "forget", "answer", "as shown", "replace"])
def test_any_number_can_be_taken_back(way, others):
    kb, random = expert.loads(READINGS), Random(others)
    for number in AWKWARD:
        rest = [
            random.randrange(8000, 9999) / random.randrange(900, 999) + 10 * each for each in range(others)
        ]
        session = kb.session({"reading": [number, *rest]})
        if way == "forget":
            session.forget("reading")
        elif way == "answer":
            session.answer("reading", [])
        elif way == "as shown":
            for row in session.query("reading(?v)"):
                session.remove("reading", row["v"])
        elif way == "replace":
            for each in (number, *rest):
                session.replace("reading", each, 1)
            session.remove("reading", 1)
        else:
            for each in (number, *rest):
                session.remove("reading", each)
        assert (session.answers, session.result().best("alarm")) == ({}, False)


ROOTS = """
predicate area(a: number)  predicate other(x: number)  predicate exact(a: number)  predicate rest(r: number)
if area(?a) and ?s = sqrt(?a) and ?s * ?s = ?a then exact(?a)
if area(?a) and ?l = ln(?a) then rest((?l - round(?l, 6)) * 10^9)
goal exact(?a), rest(?r)
"""


def test_a_number_does_not_depend_on_one_that_was_shown_alike_before():
    areas, used = list(range(2, 400)), expert.loads(ROOTS)
    used.run({"other": [float(f"{work(area):.15g}") for area in areas for work in (math.sqrt, math.log)]})
    warm, cold = used.run({"area": areas}), expert.loads(ROOTS).run({"area": areas})
    assert [row["a"] for row in warm.query("exact(?a)")] == areas
    assert warm.query("rest(?r)") == cold.query("rest(?r)")


def test_a_quotient_that_a_fact_holds_multiplies_back():
    kb = expert.loads(
        """
        predicate pay(amount: number)  predicate daily(amount: number, rate: number)  predicate off(amount: number)
        if pay(?a) then daily(?a, ?a / 365)
        if daily(?a, ?r) and ?b = ?r * 365 and ?b != ?a then off(?a)
        """
    )
    random = Random(0)
    assert kb.run({"pay": [random.randrange(10**7) / 100 for _ in range(2000)]}).query("off(?a)") == []


EVIDENCE = """
predicate sign(name)  predicate relief(name)  predicate ill(who)  predicate worn(who)
attribute alarm: yes/no
if sign(?s) then ill(ann) cf 0.35
if sign(?s) then alarm cf 0.25
if sign(?s) then worn(ann) cf 0.15
if relief(?r) then not worn(ann) cf 0.45
goal alarm
"""


@pytest.mark.slow
def test_certainties_agree_to_the_last_digit_whatever_came_before(kernels):
    def certainties(result):
        return [result.certainty(key) for key in ("ill(ann)", "worn(ann)", "alarm")]

    random, kb = Random(0), expert.loads(EVIDENCE)
    session = kb.session()
    for _ in range(60):
        session.add("ill", "bob", cf=-0.5)
        kb.run({"ill": [{"who": "bob", "cf": -0.5}]})
        session.remove("ill", "bob")
        case = {
            name: [{"name": f"n{each}", "cf": random.choice([1, 0.5, 0.9, 0.7])} for each in range(size)]
            for name, size in (("sign", random.randrange(4, 9)), ("relief", random.randrange(4)))
        }
        fresh = certainties(expert.loads(EVIDENCE).run(case))
        for rows in case.values():
            random.shuffle(rows)
        session.update(case)
        assert certainties(kb.run(case)) == certainties(session.result()) == fresh


def test_a_quotient_that_is_multiplied_back_equals_its_amount():
    kb = expert.loads("""
        predicate amount(a: number)
        predicate exact(a: number)
        if amount(?a) and ?daily = ?a / 365 and ?daily * 365 = ?a then exact(?a)
    """)
    amounts = [pence / 100 for pence in range(1, 10**9, 999_983)]
    assert kb.session({"amount": amounts}).count("exact(?a)") == len(amounts)
