"""Parses a text statement by statement, so that one fault does not hide the next."""

from functools import cache
from importlib import resources
from typing import Any

from lark import Lark, UnexpectedToken

from expert.language import syntax
from expert.language.builder import Builder
from expert.language.lexer import RESERVED, STATEMENT_WORDS, TokenStream
from expert.language.sources import Sources
from expert.language.syntax import Token
from expert.text import closest, listing

_KINDS = {
    "NAME": "a name",
    "NUMERAL": "a number",
    "STRING": "a text in quotes",
    "ISO_DATE": "a date",
    "ROW": "a row that starts with |",
}
# What may continue any expression; listing these would bury the word that is missing.
_INFIX = {*"+-*/^(=", "is", "in", "not", "or", "xor", "implies", "iff", "unless"}
_HINTS = {
    "'": 'Text goes in double quotes: "like this".',
    "‘": 'Text goes in double quotes: "like this".',
    "%": "Write a certainty as a fraction (cf 0.8) and a remainder as mod(a, b).",
    "&": "Write: and.",
    "!": "Write: not.",
    ";": "Nothing is needed between statements. A comment starts with #.",
}


@cache
def _lark() -> Lark:
    grammar = resources.files(__package__).joinpath("grammar.lark").read_text(encoding="utf-8")
    starts = ["statement", "heading", "cell"]
    return Lark(grammar, parser="lalr", lexer="basic", start=starts, transformer=Builder())


@cache
def _terminals() -> dict[str, str]:
    return {terminal.pattern.value: terminal.name for terminal in _lark().terminals}


def _parse(stream: TokenStream, start: str) -> Any:
    parser: Any = _lark().parse_interactive("", start)
    feed = parser.parser_state.feed_token
    for token in stream.tokens(_terminals(), parser.choices):
        feed(token)
    return parser.feed_eof()


def parse(text: str, base: int, sources: Sources) -> list[syntax.Statement]:
    """The statements of a file. Faults are reported to `sources`."""
    stream = TokenStream(text, base)
    statements: list[syntax.Statement] = []
    while (first := stream.index) < len(stream.matches):
        try:
            statement = _parse(stream, "statement")
        except UnexpectedToken as error:
            statements += _recover(stream, first, error, sources)
        else:
            statement.at, statement.end = stream.start_of(first), stream.end_of(stream.index - 1)
            statements.append(statement)
    return statements


def parse_cell(cell: Token, start: str, sources: Sources | None) -> Any:
    """A table's `heading` or `cell`, or None after a fault, which is reported if there are `sources`."""
    stream = TokenStream(cell.text, cell.at)
    try:
        parsed = _parse(stream, start)
        if stream.index == len(stream.matches):
            return parsed
        expected: set[str] = set()
    except UnexpectedToken as error:
        expected = error.expected
    if sources and stream.matches:
        _report(stream, stream.index, expected, sources, "cell")
    elif sources:
        sources.report(cell.at, "this column has no heading", "Name an attribute here, or remove the column.")
    return None


def _opens_statement(stream: TokenStream, index: int) -> bool:
    return stream.starts_line(index) and stream.word(index).lower() in STATEMENT_WORDS


def _recover(
    stream: TokenStream, first: int, error: UnexpectedToken, sources: Sources
) -> list[syntax.Broken]:
    """Reports a syntax fault and moves the stream to the next line that starts a statement."""
    index, count = stream.index, len(stream.matches)
    if (
        first < index - 1 < count - 1
        and _opens_statement(stream, index - 1)
        and stream.word(index - 1) != "if"
    ):
        # The next statement's keyword was taken for the name that this one lacks.
        sources.report(stream.end_of(index - 2), "this statement is unfinished", "Add what should follow.")
        resume = index - 1
    else:
        _report(stream, index, error.expected, sources, "statement")
        resume = max(index, first + 1)
        while resume < count and not _opens_statement(stream, resume):
            resume += 1
    stream.index = resume
    # A misspelt keyword is only noticed within the statement before it, so that line's name is lost too.
    lost = {first + 1, index + 1 if index < count and stream.starts_line(index) else first + 1}
    return [syntax.Broken(Token("NAME", stream.word(at), stream.start_of(at))) for at in lost if at < resume]


def _report(stream: TokenStream, index: int, expected: set[str], sources: Sources, whole: str) -> None:
    words = [word for word, terminal in _terminals().items() if terminal in expected]
    wanted = [kind for terminal, kind in _KINDS.items() if terminal in expected]
    if "LPAR" in expected and "NAME" in expected:
        wanted = ["a name", "a value", "an expression"]
    else:
        wanted += [f"`{word}`" for word in words if "PLUS" not in expected or word not in _INFIX]
    if "$END" in expected or not wanted:
        wanted.append(f"the end of the {whole}")
    expectation = f"Expected {listing(wanted)}."

    if index == len(stream.matches) or (index and _opens_statement(stream, index) and "RULE" not in expected):
        sources.report(stream.end_of(index - 1), f"this {whole} is unfinished", expectation)
        return
    word, at = stream.word(index), stream.start_of(index)
    if word[0] in '"“' and stream.matches[index].lastgroup == "SIGN":
        sources.report(at, "this text has no closing quote", "Close it on the same line.")
    elif word.lower() in RESERVED and "NAME" in expected and "LPAR" not in expected:
        sources.report(
            at, f"`{word}` is a reserved word", f'Choose another name, or quote a value: "{word}".'
        )
    else:
        if "$END" in expected and stream.starts_line(index):
            words += STATEMENT_WORDS
        sources.report(at, f"unexpected `{word[:40]}`", _hint(stream, index, words) or expectation)


def _hint(stream: TokenStream, index: int, expected_words: list[str]) -> str | None:
    word = stream.word(index)
    touches_last = index > 0 and stream.end_of(index - 1) == stream.start_of(index)
    if word == "-" and touches_last:
        return 'A value with a hyphen is quoted ("head-gasket"), and a range is written 1..5.'
    if word[0].isdigit() and stream.matches[index].lastgroup == "NAME":
        return f'A name cannot start with a digit. A value that does is quoted: "{word}".'
    if word[0] in "<>" and index > 1 and stream.word(index - 2)[0] in "<>":
        return "Comparisons do not chain. Write: x in 1..5, or join two of them with `and`."
    near = closest(word, filter(str.isalpha, expected_words), 0.7)
    return f"Did you mean `{near}`?" if near else _HINTS.get(word[0])
