"""Colours the text of a knowledge base, for Pygments and for the terminal."""

import re
from collections.abc import Iterator
from typing import Any

from pygments import token as style
from pygments.lexer import Lexer

from expert.authoring.vocabulary import BUILT_INS, walk_syntax
from expert.language.lexer import KEYWORDS, TokenStream, split_row, token_class
from expert.language.parser import parse
from expert.language.sources import Sources
from expert.language.syntax import Token
from expert.render.terminal import Line
from expert.values.yes_no import TRUTH_LITERALS

StyledToken = tuple[int, Any, str]

_STYLES = {
    "ISO_DATE": style.Literal.Date,
    "NUMERAL": style.Number,
    "VARIABLE": style.Name.Variable,
    "STRING": style.String,
    "SIGN": style.Operator,
}
_ON_TERMINAL = {style.Keyword: "accent", style.String: "good", style.Comment.Single: "faint"}
_HEADING_WORD = re.compile(r"then\b|advise$|cf$", re.IGNORECASE).match


class ExpertLexer(Lexer):
    """A Pygments lexer that asks the parser which words are names, so an attribute `cost` is no keyword.

    >>> [str(token) for token, text in ExpertLexer().get_tokens("goal cost") if text.strip()]
    ['Token.Keyword', 'Token.Name']
    """

    name = "Expert"
    aliases = ["kb", "expert"]  # noqa: RUF012
    filenames = ["*.kb"]  # noqa: RUF012

    def get_tokens_unprocessed(self, text: str) -> Iterator[StyledToken]:
        position = 0
        for at, token_type, word in [*_tokens(text), (len(text), style.Text, "")]:
            for gap in re.compile(r"(#.*)|(\s+)|.").finditer(text, position, at):
                between = (
                    style.Comment.Single if gap[1] else style.Whitespace if gap[2] else style.Punctuation
                )
                yield gap.start(), between, gap[0]
            if word:
                yield at, token_type, word
            position = at + len(word)


def _tokens(text: str) -> Iterator[StyledToken]:
    sources, stream = Sources(), TokenStream(text, 0)
    statements = parse(text, sources.add("", text), sources)
    names = {each.at for each in walk_syntax(statements) if isinstance(each, Token) and each.type == "NAME"}
    for at, word in zip(stream.starts, stream.words, strict=False):
        if (token_type := token_class(word)) == "ROW":
            yield from _cells(Token("ROW", word, at))
        elif token_type != "NAME":
            yield at, _STYLES[token_type], word
        elif word.lower() in KEYWORDS and at not in names:
            yield at, style.Keyword, word
        elif (word in BUILT_INS or word.lower() in BUILT_INS) and text.startswith("(", at + len(word)):
            yield at, style.Name.Builtin, word
        else:
            yield at, style.Keyword.Constant if word.lower() in TRUTH_LITERALS else style.Name, word


def _cells(row: Token) -> Iterator[StyledToken]:
    for cell in split_row(row):
        keyword = match[0] if (match := _HEADING_WORD(cell.text)) else ""
        yield cell.at, style.Keyword, keyword
        yield cell.at + len(keyword), style.Text, cell.text[len(keyword) :]


def highlighted_lines(text: str) -> list[Line]:
    """Returns the text as coloured lines for `Terminal.write`."""
    lines: list[Line] = [[]]
    for _, token_type, piece in ExpertLexer().get_tokens_unprocessed(text):
        first, *others = ((_ON_TERMINAL.get(token_type, ""), part) for part in piece.split("\n"))
        lines[-1].append(first)
        lines += [[each] for each in others]
    return lines
