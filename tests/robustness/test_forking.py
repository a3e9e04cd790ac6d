"""A child that is forked while other threads are at work can use everything that it inherits."""

import gc
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

import expert

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork"),
    pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning"),
]

TEXT = """
function toll(n: number): number
predicate edge(a: number, b: number)  predicate path(a: number, b: number)
attribute total: number = sum(%s where path(0, ?n))
if edge(?x, ?y) then path(?x, ?y)
if path(?x, ?y) and edge(?y, ?z) then path(?x, ?z)
goal total
"""


def chain(length):
    return {"edge": [[node, node + 1] for node in range(length)]}


def holds_in_child(check):
    if not (child := os.fork()):
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(60)
            os._exit(0 if check() else 1)
        finally:
            os._exit(2)
    return os.waitpid(child, 0)[1] == 0


@pytest.fixture(autouse=True)
def interpreted(monkeypatch):
    monkeypatch.setenv("EXPERT_KERNELS", "interpreted")


def test_while_another_thread_is_inside_a_host_function():
    entered, released = Event(), Event()

    def toll(number):
        if number == 9 and not entered.is_set():
            entered.set()
            assert released.wait(90)
        return number

    kb = expert.loads(TEXT % "toll(?n)", functions={"toll": toll})
    session = kb.session(chain(3))

    def check():
        earlier = session.count("path(?x, ?y)")
        return (earlier, kb.run(chain(4)).best("total"), kb.run(chain(9)).best("total")) == (6, 10, 45)

    with ThreadPoolExecutor(1) as threads:
        running = threads.submit(kb.run, chain(9))
        assert entered.wait(60)
        try:
            assert holds_in_child(check)
        finally:
            released.set()
        assert running.result().best("total") == 45


def test_from_inside_a_host_function():
    def toll(number):
        return number * holds_in_child(lambda: other.run(chain(3)).best("total") == 6)

    other = expert.loads(TEXT % "?n", functions={"toll": abs})
    assert expert.loads(TEXT % "toll(?n)", functions={"toll": toll}).run(chain(2)).best("total") == 3


@pytest.mark.slow
@pytest.mark.parametrize("term", ["?n", "toll(?n)"])
def test_at_any_moment(term):
    def load():
        return expert.loads(TEXT % term, functions={"toll": abs})

    latest, done = [load()], Event()
    session = latest[0].session(chain(3))

    def work(reloads):
        while not done.is_set():
            if reloads:
                latest.append(load())
            for length in (12, 5):
                assert latest[-1 if reloads else 0].run(chain(length)).best("total") == sum(range(length + 1))

    def check():
        totals = [kb.run(chain(4)).best("total") for kb in (latest[0], latest[-1])]
        return totals == [10, 10] and session.count("path(?x, ?y)") == 6 and gc.isenabled()

    with ThreadPoolExecutor(2) as threads:
        working = [threads.submit(work, reloads) for reloads in (False, True)]
        try:
            assert all(holds_in_child(check) for _ in range(12))
        finally:
            done.set()
        for each in working:
            each.result()
