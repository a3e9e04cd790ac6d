"""A consultation that reads its answers from a pipe or a file, one to a line."""

import json
from pathlib import Path
from typing import TextIO

from expert.errors import Contradiction, ExpertError, RuleError
from expert.files import read_text
from expert.render.terminal import Terminal
from expert.repl.consultation import Consultation


def run_piped(consultation: Consultation, lines: TextIO, errors: Terminal) -> None:
    """After the conclusions it goes on only for as long as the lines are commands."""
    consultation.may_replace = _is_case_file
    consultation.greet()
    while not consultation.has_left:
        consultation.present()
        line = lines.readline()
        if not consultation.question and not consultation.command_in(line):
            return
        if not line:
            consultation.show_conclusions(
                "Conclusions so far, since the input ended before the questions did"
            )
            return
        consultation.terminal.write([[("faint", "> "), ("", line.strip())]])
        try:
            consultation.take(line)
        except ExpertError as error:
            # The lines that follow were written for other questions, so nobody is there to put this right.
            if isinstance(error, Contradiction | RuleError) and not consultation.command_in(line):
                raise
            errors.say(str(error), "bad")


def _is_case_file(path: Path) -> bool:
    try:
        return isinstance(json.loads(read_text(path) or "{}"), dict)
    except (ValueError, RecursionError, ExpertError):
        return False
