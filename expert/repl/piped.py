"""Runs a consultation that reads its answers from a pipe or a file, one to a line."""

import json
from functools import partial
from pathlib import Path
from typing import TextIO

from expert.engine.cases.changes import read_changes
from expert.engine.compiled import compiled_kb
from expert.errors import Contradiction, ExpertError, RuleError
from expert.render.terminal import Terminal
from expert.repl.consultation import Consultation
from expert.util.files import LARGEST_CASE, read_text, require_size


def run_piped(consultation: Consultation, lines: TextIO, errors: Terminal) -> None:
    """Executes lines until the questions end, and after that for as long as the lines are commands."""
    consultation.may_replace = partial(_is_case_file, consultation)
    consultation.greet()
    while not consultation.has_left:
        consultation.present()
        line = lines.readline(LARGEST_CASE + 1)
        require_size("this line", len(line), LARGEST_CASE)
        command = consultation.command_in(line)
        if not consultation.question and not command:
            if line.isspace():
                continue
            return
        if not line:
            consultation.show_conclusions(
                "Conclusions so far, since the input ended before the questions did"
            )
            return
        consultation.terminal.write([[("faint", "> "), ("", line.strip())]])
        try:
            consultation.execute(line)
        except ExpertError as error:
            # Nobody is there to correct a failed save or a contradiction, and going on would hide it.
            if command.name in ("save", "test") if command else isinstance(error, Contradiction | RuleError):
                raise
            errors.say(str(error), "bad")


def _is_case_file(consultation: Consultation, path: Path) -> bool:
    try:
        read_changes(compiled_kb(consultation.kb).program, json.loads(read_text(path, LARGEST_CASE) or "{}"))
    except (ValueError, RecursionError, ExpertError):
        return False
    return True
