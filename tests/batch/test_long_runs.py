"""A table's run in several processes, on a terminal, and when it is cut short."""

import io
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pexpect
import psutil
import pytest

from expert.render import progress
from expert.util import process_pool, switches

KB = "attribute age: number attribute old: yes/no goal old if age > 4 then old"
RUN = [sys.executable, "-m", "expert", "run", "a.kb", "in.csv"]


@pytest.fixture(autouse=True)
def files(command):
    Path("a.kb").write_text(KB)
    Path("out.csv").write_text("old")


def names():
    return sorted(path.name for path in Path().iterdir())


@pytest.mark.slow
@pytest.mark.parametrize("platform", ["linux", "darwin"])
def test_several_processes_give_what_one_gives(command, monkeypatch, platform):
    monkeypatch.setattr(switches, "SECONDS_BEFORE_WORKERS", -1)
    monkeypatch.setattr(process_pool, "sys", type("Elsewhere", (), {"platform": platform}))
    Path("in.csv").write_text(
        "id,age\n" + "".join(f"{n},{'x' if n % 7000 == 6999 else n % 9}\n" for n in range(20_000))
    )
    alone, together = (command("run", "a.kb", "in.csv", "--jobs", jobs) for jobs in (1, 2))
    assert alone == together
    assert "in.csv:14001:1: error: age" in together.err and together.out.count("\n") == 20_001


def test_a_fault_that_a_worker_finds_names_its_line(command, monkeypatch):
    monkeypatch.setattr(switches, "SECONDS_BEFORE_WORKERS", -1)
    Path("in.csv").write_text("age\n" + "1\n" * 9000 + '"2"x\n1\n')
    done = command("run", "a.kb", "in.csv", "--jobs", 2, "-o", "out.csv")
    assert (done.status, Path("out.csv").read_text()) == (2, "old") and "in.csv:9002:1" in done.err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("whom", "how", "status"),
    [
        ("all", signal.SIGINT, 130),
        ("parent", signal.SIGTERM, 143),
        ("all", signal.SIGHUP, 129),
        ("worker", signal.SIGKILL, 2),
    ],
)
def test_a_run_that_is_stopped_leaves_nothing_behind(whom, how, status):
    Path("in.csv").write_text("age\n" + "1\n" * 20_000_000)
    command = [*RUN, "-o", "out.csv", "--jobs", "2"]
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as run:
        while len(children := run.children()) < 2 and run.poll() is None:
            time.sleep(0.01)
        os.kill({"all": -run.pid, "parent": run.pid, "worker": children[0].pid}[whom], how)
        said = run.stderr.read()
        assert run.wait() == status
    assert "worker process was killed" in said if whom == "worker" else not said
    assert (names(), Path("out.csv").read_text()) == (["a.kb", "in.csv", "out.csv"], "old")
    assert not any(child.is_running() for child in children)


@pytest.mark.parametrize("form", ["csv", "parquet", "xlsx"])
def test_a_disk_that_fills_up(command, form):
    Path("in.csv").write_text("age\n" + "".join(f"{n}.5\n" for n in range(20_000)))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        done = command("run", "a.kb", "in.csv", "-o", f"out.{form}", "--jobs", 1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (done.status, done.err) == (2, f"expert: error: cannot write out.{form}: File too large\n")
    assert (names(), Path("out.csv").read_text()) == (["a.kb", "in.csv", "out.csv"], "old")


@pytest.mark.slow
def test_a_terminal_gets_no_control_codes():
    Path("in.csv").write_text("age,\x1b[31mnote\n5,\x1b[2J\x9b\u202e\n", encoding="utf-8")
    shown = pexpect.run(" ".join(RUN), encoding="utf-8")
    assert r"5,\x1b[2J\x9b\u202e,yes" in shown and not {"\x1b", "\x9b", "\u202e"} & set(shown)


@pytest.mark.parametrize("is_screen", [True, False])
def test_the_bar_is_for_terminals_and_is_wiped(command, monkeypatch, is_screen):
    stream = type("Stream", (io.StringIO,), {"isatty": lambda self: is_screen})()
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "_FIRST_AFTER", 0)
    monkeypatch.setenv("TERM", "xterm")
    Path("in.csv").write_text("age\n" + "1\n" * 8000)
    command("run", "a.kb", "in.csv", "-o", "out.csv")
    drawn = stream.getvalue().split("\r")
    assert (" 25% " in drawn[1] and not "".join(drawn[-2:]).strip()) if is_screen else drawn == [""]
