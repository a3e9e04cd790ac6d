"""Writes the TextMate grammar from the language's own word lists. Run it after a change to a keyword."""

import json
from collections.abc import Iterable
from pathlib import Path

from expert.authoring.vocabulary import BUILT_INS
from expert.language.lexer import KEYWORDS, RESERVED, STATEMENT_WORDS
from expert.values.yes_no import TRUTH_LITERALS

TARGET = Path(__file__).parent / "vscode" / "expert.tmLanguage.json"


def _any_of(words: Iterable[str]) -> str:
    return rf"\b(?i:{'|'.join(sorted(words))})\b"


def _match(scope: str, pattern: str) -> dict[str, object]:
    return {"name": f"{scope}.expert", "match": pattern}


def grammar() -> dict[str, object]:
    inside = [
        _match("constant.character.escape", r'\\["\\]|\{\{|\}\}'),
        _match("variable.other.placeholder", r'\{\s*[^\s{}"]+\s*\}'),
    ]
    patterns = [
        _match("comment.line.number-sign", "#.*"),
        {"name": "string.quoted.double.expert", "begin": '"', "end": '"|$', "patterns": inside},
        {"name": "string.quoted.other.expert", "begin": "“", "end": "”|$", "patterns": inside},
        _match("variable.parameter", r"\?\w+"),
        _match("constant.numeric", r"\b(?:\d{4}-\d\d?-\d\d?|\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)\b"),
        _match("keyword.control", _any_of(RESERVED)),
        _match("storage.type", r"^\s*" + _any_of(STATEMENT_WORDS - RESERVED)),
        _match("support.function", _any_of(BUILT_INS) + r"(?=\()"),
        _match("constant.language", _any_of(TRUTH_LITERALS)),
        _match("keyword.other", _any_of(KEYWORDS - RESERVED - STATEMENT_WORDS - TRUTH_LITERALS.keys())),
        _match("keyword.operator", r"\.\.|[-+*/^=<>!|¬∧∨⊕→↔∀∃≤≥≠−×]"),
    ]
    return {"name": "Expert", "scopeName": "source.expert", "fileTypes": ["kb"], "patterns": patterns}


if __name__ == "__main__":
    TARGET.write_text(json.dumps(grammar(), indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
