"""The installed command in a real terminal, read through a terminal emulator."""

import json
import os
import sysconfig
import time
from pathlib import Path

import pytest

from tests.engine.test_contexts import MYCIN

pytestmark = pytest.mark.skipif(os.name != "posix", reason="it needs a pty")
pexpect = pytest.importorskip("pexpect")
pyte = pytest.importorskip("pyte")


class Console:
    def __init__(self, folder, *arguments, **environment):
        program = Path(sysconfig.get_path("scripts"), "expert")
        environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **environment}
        self.child = pexpect.spawn(
            str(program), ["consult", *arguments], cwd=folder, env=environment, dimensions=(200, 110)
        )
        self.child.delaybeforesend = None
        self.screen = pyte.Screen(110, 200)
        self.screen.write_process_input = self.child.send  # It answers when asked where the cursor is.
        self.stream = pyte.ByteStream(self.screen)
        self.wait_for_prompt()

    def wait_until(self, condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline, "\n".join(map(str.rstrip, self.screen.display)).rstrip()
            try:
                self.stream.feed(self.child.read_nonblocking(100_000, 0.05))
            except pexpect.TIMEOUT:
                continue

    def wait_for(self, text):
        self.wait_until(lambda: any(text in line for line in self.screen.display))

    def wait_for_prompt(self, below=-1):
        self.wait_until(
            lambda: self.screen.cursor.y > below and self.screen.cursor.x == 2 and self.line() == ">"
        )

    def line(self):
        return self.screen.display[self.screen.cursor.y].rstrip()

    def enter(self, *lines):
        for line in lines:
            row = self.screen.cursor.y
            self.child.send(f"{line}\r")
            self.wait_for_prompt(row)

    def status(self):
        self.child.expect(pexpect.EOF)
        self.child.close()
        return self.child.exitstatus

    def colours(self):
        return {cell.fg for row in self.screen.buffer.values() for cell in row.values()}


@pytest.fixture
def console(tmp_path):
    opened = []
    yield (
        lambda *arguments, **environment: (
            opened.append(Console(tmp_path, *arguments, **environment)) or opened[-1]
        )
    )
    for each in opened:
        each.child.close(force=True)


@pytest.mark.slow
def test_car_runs_to_its_conclusions_and_the_prompt_stays_open(console):
    terminal = console("car")
    terminal.enter("cranks", "none", "empty", "how fault")
    terminal.wait_for("fault: out_of_fuel 0.95")
    terminal.wait_for("out_of_fuel  ███████████████████   0.95")
    terminal.wait_for('rule empty_tank "The gauge says so": 1 × 0.95 = 0.95')
    assert "green" in terminal.colours()
    terminal.child.send("quit\r")
    assert terminal.status() == 0


@pytest.mark.slow
def test_mycin_runs_to_its_conclusions_without_colour(console):
    terminal = console("mycin", NO_COLOR="1")
    terminal.enter(*({True: "y", False: "n"}.get(answer, answer) for answer in MYCIN.values()))
    terminal.wait_for("0.6464")
    terminal.wait_for("Conclusions")
    assert terminal.colours() == {"default"}


@pytest.mark.slow
def test_completion_history_and_inline_validation(console):
    terminal = console("car")
    terminal.child.send("blue\r")
    terminal.wait_for("'blue' is not allowed")
    assert terminal.line() == "> blue"
    terminal.child.send("\x03cra")
    terminal.wait_until(lambda: terminal.screen.display[terminal.screen.cursor.y + 1].strip() == "cranks")
    terminal.child.send("\t")
    terminal.wait_until(lambda: terminal.line() == "> cranks")
    terminal.enter("")
    terminal.child.send("\x1b[A")
    terminal.wait_until(lambda: terminal.line() == "> cranks")


@pytest.mark.slow
@pytest.mark.parametrize("key", ["\x03", "\x04"], ids=["ctrl-c", "ctrl-d"])
def test_leaving_by_a_control_key_offers_to_save(console, tmp_path, key):
    terminal = console("car")
    terminal.enter("cranks")
    terminal.child.send(key)
    terminal.wait_for("Save your answers before leaving?")
    terminal.child.send("y\r")
    terminal.wait_for("File name [case.json]")
    terminal.child.send("\r")
    assert terminal.status() == 0
    assert json.loads((tmp_path / "case.json").read_text()) == {"symptom": "cranks"}


@pytest.mark.slow
def test_long_lines_break_between_words_under_their_guides(console):
    terminal = console("car", COLUMNS="50")
    terminal.enter("cranks", "none", "empty", "how out_of_fuel")
    terminal.wait_for('└─ rule empty_tank "The gauge says so": 1 × 0.95')
    terminal.wait_for("   = 0.95")
    assert max(len(line.rstrip()) for line in terminal.screen.display[:-1]) < 50


@pytest.mark.slow
def test_saving_over_another_file_asks_first(console, tmp_path):
    (tmp_path / "notes.json").write_text("mine")
    terminal = console("car")
    terminal.child.send("save notes.json\r")
    terminal.wait_for("Replace it?")
    terminal.enter("n")
    terminal.child.send("\x04")
    assert (terminal.status(), (tmp_path / "notes.json").read_text()) == (0, "mine")
