"""Compiled code and its cache: whatever goes wrong with them, the work gets done."""

import os
import subprocess
import sys
from collections import defaultdict
from importlib.util import module_from_spec, spec_from_file_location
from textwrap import dedent

import numba
import numpy as np
import pytest

import expert
from expert.datalog.vm.memory import Memory
from expert.datalog.vm.script_kernel import run_schedule
from expert.util import kernels, switches
from tests.engine.test_predicates import CLOSURE

EVERY_FAMILY = f"""if True:
    import expert
    edges = dict(edge=[(node, node + 1) for node in range(20)])
    print(expert.loads({CLOSURE!r}).run(edges).count("path(?x, ?y)"))
    print(expert.load("tree_rings").run(dict(rings=["small"] * 9)).best("climate.state"))
    print(expert.loads("attribute a: number\\nattribute b: number = 2 * a\\ngoal b").run(dict(a=4)).best("b"))
"""


def python(script, folder=None, **environment):
    done = subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | environment,
        cwd=folder,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Loads a kernel with a helper in another file afresh. Gives its result, and whether it was cached."""
    (tmp_path / "helper.py").write_text("STEP = 1\ndef after(x):\n    return x + STEP\n")
    (tmp_path / "kernel.py").write_text("from helper import after\ndef twice(x):\n    return 2 * after(x)\n")
    monkeypatch.delenv("EXPERT_KERNELS", raising=False)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))

    def run():
        for name in ("helper", "kernel"):
            monkeypatch.delitem(sys.modules, name, raising=False)
        code = kernels.compiled_if_worth(__import__("kernel").twice, 60, 0)
        return code(3), bool(code.stats.cache_hits)

    assert [run(), run()] == [(8, False), (8, True)]
    return run


DAMAGE = {
    "empty": lambda content: b"",
    "truncated": lambda content: content[: len(content) // 2],
    "zeroed": lambda content: content[:200] + bytes(len(content) // 2) + content[200 + len(content) // 2 :],
    "foreign": lambda content: b"not a cache",
}


@pytest.mark.slow
@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_cache_file_is_replaced(start, tmp_path, suffix, damage):
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert [start(), start()] == [(8, False), (8, True)]


def test_a_cache_file_that_cannot_be_replaced_is_done_without(start, tmp_path):
    (path,) = tmp_path.rglob("*.nbi")
    path.unlink()
    path.mkdir()
    assert start() == (8, False)


@pytest.mark.slow
@pytest.mark.parametrize(("old", "new", "result"), [("= 1", "= 2", 10), ("+", "-", 4)])
def test_a_change_to_a_helper_in_another_file_is_noticed(start, tmp_path, old, new, result):
    helper = tmp_path / "helper.py"
    helper.write_text(helper.read_text().replace(old, new))
    assert [start(), start()] == [(result, False), (result, True)]


@pytest.mark.slow
def test_every_kernel_runs_without_the_compiler(tmp_path):
    expected = python(EVERY_FAMILY, EXPERT_KERNELS="interpreted").stdout
    assert expected.split()[::2] == ["210", "8"]
    disabled = python(EVERY_FAMILY, EXPERT_KERNELS="compiled", NUMBA_DISABLE_JIT="1")
    assert (disabled.stdout, disabled.stderr) == (expected, "")
    for fault in (
        "import sys; sys.modules['numba'] = None",
        "import numba.core.compiler; numba.core.compiler.compile_extra = None",
    ):
        broken = python(f"{fault}\n{EVERY_FAMILY}", EXPERT_KERNELS="compiled", NUMBA_CACHE_DIR=str(tmp_path))
        assert broken.stdout == expected
        assert broken.stderr.count("could not be compiled") == len(broken.stderr.splitlines()) >= 3


def refuse(counts):
    counts[0] += 1
    raise MemoryError


def test_an_error_in_a_running_kernel_is_not_taken_for_the_compilers():
    counts = np.zeros(1)
    with pytest.raises(MemoryError):
        kernels.run_kernel("compiled", refuse, 1, counts)
    assert counts[0] == 1


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks")
def test_a_child_that_is_forked_while_a_thread_compiles_goes_on():
    script = """
        import os, signal, threading, expert, numba.core.dispatcher
        began = threading.Event()
        def for_ever(*_):
            began.set()
            threading.Event().wait()
        numba.core.dispatcher.Dispatcher.compile = for_ever
        def run():
            return expert.load("tree_rings").run(dict(rings=["small"] * 9)).best("climate.state")
        threading.Thread(target=run, daemon=True).start()
        began.wait()
        if os.fork() == 0:
            signal.alarm(20)
            print(run(), flush=True)
        else:
            os.wait()
        os._exit(0)
    """
    expected = expert.load("tree_rings").run({"rings": ["small"] * 9}).best("climate.state")
    assert python(dedent(script), EXPERT_KERNELS="compiled").stdout == f"{expected}\n"


def test_joins_go_over_to_compiled_code_in_the_middle_of_a_query(monkeypatch):
    monkeypatch.delenv("EXPERT_KERNELS", raising=False)
    monkeypatch.setattr(switches, "SECONDS_BEFORE_LOADING", 0.02)
    monkeypatch.setattr(switches, "SECONDS_BEFORE_COMPILING", 0.04)
    monkeypatch.setattr(switches, "seconds_lost", defaultdict(float))
    result = expert.loads(CLOSURE).run({"edge": [(node, node + 1) for node in range(300)]})
    assert result.count("path(?x, ?y)") == 300 * 301 // 2
    assert kernels.should_compile("auto", "joins", run_schedule, 0)
    assert not kernels.should_compile("auto", "models", refuse, 0)


@pytest.fixture
def new_process(tmp_path, monkeypatch):
    """Gives a function that forgets all but numba's cache, and returns a kernel that tells if it is compiled."""
    source = "from expert.util.intrinsics import is_compiled\ndef tell(x):\n    return is_compiled()\n"
    (tmp_path / "telling.py").write_text(source)
    monkeypatch.delenv("EXPERT_KERNELS", raising=False)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(switches, "SECONDS_BEFORE_COMPILING", 3.0)

    def start():
        monkeypatch.setattr(switches, "seconds_lost", defaultdict(float))
        monkeypatch.setattr(kernels, "_has_given_notice", bytearray(1))
        spec = spec_from_file_location("telling", tmp_path / "telling.py")
        monkeypatch.setitem(sys.modules, "telling", module_from_spec(spec))
        spec.loader.exec_module(sys.modules["telling"])
        return sys.modules["telling"].tell

    return start


def as_model(kernel, seconds, argument=0):
    return kernels.run_kernel("auto", kernel, seconds * 5e6, argument)


def as_tape(kernel, seconds):
    return bool(kernels.compiled_if_worth(kernel, seconds, 0))


def as_join(kernel, seconds):
    return Memory("auto").run(kernel, int(seconds / 3e-6))


@pytest.mark.parametrize("run", [as_model, as_tape, as_join])
def test_a_job_of_a_second_uses_the_cache_but_never_waits_for_the_compiler(new_process, run):
    kernel = new_process()
    assert [run(kernel, seconds) for seconds in (0.1, 1, 1, 10, 0.1)] == [False, False, False, True, True]
    kernel = new_process()
    assert [run(kernel, seconds) for seconds in (0.1, 1, 0.1)] == [False, True, True]


def test_nor_does_it_wait_where_the_cache_has_the_kernel_for_other_types(new_process):
    assert as_model(new_process(), 10)
    kernel = new_process()
    assert [as_model(kernel, seconds, 0.5) for seconds in (1, 1, 10)] == [False, False, True]


@pytest.mark.parametrize("is_terminal", [True, False])
def test_only_a_terminal_is_told_of_compiling_and_only_once(new_process, capsys, monkeypatch, is_terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    kernel = new_process()
    assert not as_model(kernel, 1) and capsys.readouterr() == ("", "")
    assert as_model(kernel, 10) and as_model(kernel, 10, 0.5)
    out, err = capsys.readouterr()
    assert (out, err.count("expert: compiling"), err.count("\n")) == ("", is_terminal, is_terminal)
    assert as_model(new_process(), 10) and capsys.readouterr() == ("", "")
