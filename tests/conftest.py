import io
import sys
from types import SimpleNamespace

import pytest

from expert.cli import main
from expert.util import switches

# Tests then reach compiled code at the same point, whether numba's cache is empty or full.
switches.SECONDS_BEFORE_COMPILING = switches.SECONDS_BEFORE_LOADING


@pytest.fixture(autouse=True)
def every_kernel_compiles(caplog):
    """One that does not would go on as Python, and pass its tests."""
    yield
    assert not [each for each in caplog.get_records("call") if "could not be compiled" in each.getMessage()]


@pytest.fixture
def command(capsys, monkeypatch, tmp_path):
    """Runs the command line in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, stdin=""):
        monkeypatch.setattr(sys, "stdin", io.StringIO(stdin))
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run
