"""Runs a consultation in a terminal, with completion, history, validation and a toolbar."""

from itertools import count
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.application import create_app_session
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.output import create_output
from prompt_toolkit.styles import Style
from prompt_toolkit.utils import is_dumb_terminal
from prompt_toolkit.validation import ValidationError, Validator

from expert.errors import AnswerError, Contradiction, ExpertError
from expert.repl.completer import ConsultationCompleter
from expert.repl.consultation import Consultation
from expert.repl.toolbar import toolbar_text
from expert.util.text import printable

_STYLE = Style.from_dict({"prompt": "ansicyan bold"})


class AnswerValidator(Validator):
    def __init__(self, consultation: Consultation) -> None:
        self.consultation = consultation

    def validate(self, document: Document) -> None:
        line = document.text
        if "\n" in line.strip():  # Several lines were pasted, and each is checked in its turn.
            return
        try:
            if (line.strip() or self.consultation.question) and not self.consultation.command_in(line):
                self.consultation.parse_answer(line)
        except ExpertError as error:
            problem = error.problem if isinstance(error, AnswerError) else str(error)
            raise ValidationError(len(line), printable(problem)) from None


def run_interactively(consultation: Consultation) -> None:
    # If standard output is redirected, the prompt is drawn on standard error.
    with create_app_session(output=create_output(always_prefer_tty=True)):
        _converse(consultation)


def _converse(consultation: Consultation) -> None:
    keys = KeyBindings()

    @keys.add("c-c", filter=Condition(lambda: bool(prompt.default_buffer.text)))
    def clear_line(event: KeyPressEvent) -> None:
        event.current_buffer.reset()

    # Answers can be private, so the history lasts only as long as the consultation.
    prompt: PromptSession[str] = PromptSession(
        [("class:prompt", "> ")],
        completer=ConsultationCompleter(consultation),
        validator=None if is_dumb_terminal() else AnswerValidator(consultation),
        validate_while_typing=False,
        key_bindings=keys,
        reserve_space_for_menu=5,
        style=_STYLE,
    )
    consultation.may_replace = lambda path: _confirm(f"{path} exists. Replace it?")
    consultation.greet()
    while not consultation.has_left:
        try:
            consultation.present()
            for line in prompt.prompt(bottom_toolbar=toolbar_text(consultation.result)).split("\n"):
                if line.strip() and not _is_carried_out(consultation, line):
                    break
        except Contradiction as error:
            consultation.terminal.say(f"That would be a contradiction: {error}.", "bad")
            consultation.terminal.say(
                "Nothing has changed. Give another answer, or `change` an earlier one.", "faint"
            )
        except ExpertError as error:
            consultation.terminal.say(str(error), "bad")
        except (KeyboardInterrupt, EOFError):
            _offer_to_save(consultation)
            return


def _is_carried_out(consultation: Consultation, line: str) -> bool:
    try:
        consultation.execute(line)
    except (KeyboardInterrupt, MemoryError) as error:
        cause = "There is not enough memory for that" if isinstance(error, MemoryError) else "\nInterrupted"
        consultation.terminal.say(f"{cause}. Your answers are kept.", "warning")
        return False
    return True


def _ask(text: str) -> str:
    return PromptSession[str](printable(text)).prompt().strip()


def _confirm(question: str) -> bool:
    while (reply := _ask(f"{question} [y/n] ").lower()) not in ("y", "yes", "n", "no"):
        pass
    return reply.startswith("y")


def _offer_to_save(consultation: Consultation) -> None:
    """Asks whether to save the answers before leaving. A second Ctrl-C or Ctrl-D declines."""
    names = (Path(f"case-{number}.json" if number > 1 else "case.json") for number in count(1))
    usual = consultation.case_file or next(name for name in names if not name.exists())
    try:
        while consultation.has_unsaved_answers and _confirm("Save your answers before leaving?"):
            try:
                consultation.save(_ask(f"File name [{usual}]: ") or str(usual))
            except ExpertError as error:
                consultation.terminal.say(str(error), "bad")
    except (KeyboardInterrupt, EOFError):
        pass
