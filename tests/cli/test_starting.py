"""What is imported at the start, which is most of its time."""

import subprocess
import sys
from importlib import import_module

import pytest

import expert

PROBE = """
import atexit, sys
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
from expert.cli import main
main(sys.argv[1:])
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "unneeded"),
    [
        ("--version", "numpy"),
        ("--help", "numpy"),
        ("run car", "numba pyarrow prompt_toolkit expert.authoring"),
    ],
)
def test_a_command_does_without_what_it_does_not_need(arguments, unneeded):
    done = subprocess.run([sys.executable, "-c", PROBE, *arguments.split()], capture_output=True, text=True)
    assert done.returncode == 0
    assert "expert.cli" in done.stderr.split()
    assert not set(unneeded.split()) & set(done.stderr.split())


def test_the_help_describes_each_command_as_its_own_help_does(capsys):
    cli = import_module("expert.cli")
    with pytest.raises(SystemExit):
        cli.main(["--help"])
    shown = "".join(capsys.readouterr().out.split())
    for name in cli._COMMANDS:
        assert name + "".join(import_module(f"expert.cli.{name}").__doc__.split()) in shown


def test_every_public_name_can_be_had():
    assert [getattr(expert, name).__name__ for name in expert.__all__] == expert.__all__
