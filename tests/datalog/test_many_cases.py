"""What one case leaves in a knowledge base must not change the next, nor pile up."""

import gc
import tracemalloc
from itertools import product
from random import Random

import pytest

import expert
from expert.engine.compiled import compiled_kb
from expert.util import switches

pytestmark = pytest.mark.slow

SHARES = """
attribute a: number  attribute b: number  attribute parts: number  attribute whole: number
predicate share(n: number)
if a is ?a and b is ?b then share(?a / ?b)
if share(?x) then whole = floor(?x * parts)
goal whole
"""


@pytest.mark.parametrize(("a", "b"), [(1, 3), (1000, 3), (1234, 7), (-20, 12), (4, 365)])
def test_a_number_that_an_earlier_case_had_rounded_keeps_its_digits(a, b):
    kb = expert.loads(SHARES)
    kb.run({"a": float(f"{a / b:.15g}"), "b": 1, "parts": 1})
    assert kb.run({"a": a, "b": b, "parts": b}).best("whole") == a


def test_the_noise_of_an_earlier_case_does_not_reach_a_short_decimal():
    kb = expert.loads(SHARES)
    kb.run({"a": 1.40000000000001, "b": 1.00000000000001, "parts": 1})
    assert kb.run({"a": 14, "b": 10, "parts": 5}).best("whole") == 7


@pytest.mark.parametrize("kernels", ["interpreted", "compiled"])
def test_cases_with_different_numbers_of_instances_get_their_own_results(kernels, monkeypatch):
    monkeypatch.setenv("EXPERT_KERNELS", kernels)
    kb = expert.loads(
        """
        context order
        predicate road(a, b)  predicate stock(depot, amount: number)
        attribute town of order: text  attribute size of order: number  attribute filled of order: yes/no
        fact stock(a, 1)  fact stock(b, 2)  fact stock(c, 3)
        if town is ?t and road(?t, ?depot) and stock(?depot, ?n) and ?n >= size then filled
        goal filled
        """
    )
    random, stock = Random(0), {"a": 1, "b": 2, "c": 3}
    for _ in range(150):
        roads = random.sample(list(product(stock, stock)), random.randint(0, 3))
        orders = [(random.choice("abc"), random.randint(0, 4)) for _ in range(random.randint(1, 4))]
        result = kb.run({"road": roads, "order": [{"town": town, "size": size} for town, size in orders]})
        expected = [any(a == town and stock[b] >= size for a, b in roads) for town, size in orders]
        assert [bool(result.best(key)) for key in result.keys_of("filled")] == expected


def kept_by(work):
    """The bytes that are still held afterwards."""
    tracemalloc.start()
    try:
        work()
        gc.collect()
        return tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


def test_the_keys_of_earlier_cases_do_not_pile_up(monkeypatch):
    monkeypatch.setenv("EXPERT_KERNELS", "compiled")
    monkeypatch.setattr(switches, "NEGLIGIBLE_GROWTH", 2000)
    kb = expert.loads(
        """
        predicate edge(a: number, b: number)  predicate path(a: number, b: number)
        attribute start: number  attribute arrives: yes/no
        fact edge(1, 2)  fact edge(2, 3)
        if edge(?x, ?y) then path(?x, ?y)
        if path(?x, ?y) and edge(?y, ?z) then path(?x, ?z)
        if start is ?s and path(?s, 3) then arrives
        goal arrives
        """
    )

    def run(starts):
        for start in starts:
            is_linked = start % 5 > 0
            result = kb.run({"start": start, "edge": [[start, 1 if is_linked else 4], [3, 5]]})
            assert bool(result.best("arrives")) == is_linked

    run(range(10, 20))
    assert kept_by(lambda: run(range(20, 700))) < 3_000_000


def test_the_long_texts_of_earlier_cases_do_not_pile_up(monkeypatch):
    monkeypatch.setattr(switches, "MOST_SHARED_VALUES", 5000)
    kb = expert.loads(
        """
        predicate banned(words)  attribute note: text  attribute refused: yes/no
        fact banned(spam)
        if note is ?n and banned(?n) then refused
        goal refused
        """
    )

    def run():
        for number in range(100):
            assert not kb.run({"note": f"{number}" + "x" * 100_000}).best("refused")

    assert kb.run({"note": "spam"}).best("refused")
    assert kept_by(run) < 3_000_000
    assert kb.run({"note": "spam"}).best("refused")


EVENTS = """
predicate event(name, size: number)  predicate large(name)  attribute note: text
if event(?n, ?s) and ?s > 0 then large(?n)
if note is ?n then large(?n)
goal large(?n)
"""


@pytest.mark.parametrize("way", ["add", "answer", "attribute", "query"])
def test_a_long_session_lets_go_of_what_it_no_longer_holds(way, monkeypatch):
    monkeypatch.setenv("EXPERT_KERNELS", "compiled")
    monkeypatch.setattr(switches, "USES_BETWEEN_RENEWALS", 20)
    monkeypatch.setattr(switches, "MOST_OWN_VALUES", 2000)
    monkeypatch.setattr(switches, "MOST_SHARED_VALUES", 2000)
    session = expert.loads(EVENTS + "fact event(kept, 1)  fact event(gone, 1)").session()
    if way != "answer":
        session.remove("event", "gone", 1)
    first = session.result()

    def run():
        for number in range(400):
            name = f"{number}" + "x" * 20_000
            if way == "add":
                session.add("event", name, number + 0.5)
                assert session.count("large(?n)") == 2
                session.remove("event", name, number + 0.5)
            elif way == "answer":
                session.answer("event", [[name, number + 0.5]])
            elif way == "attribute":
                session.answer("note", name)
            else:
                assert not session.query(f'event("{name}", ?s)')
        compiled_kb(session).queries.read.cache_clear()

    before = first.query("large(?n)")
    assert kept_by(run) < 4_000_000
    assert session.count("large(?n)") == {"add": 1, "answer": 3, "attribute": 2, "query": 1}[way]
    assert first.query("large(?n)") == before
