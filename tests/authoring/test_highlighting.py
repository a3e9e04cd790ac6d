import json
import re
import runpy

import pytest
from pygments import token

from expert.authoring.highlighting import ExpertLexer, highlighted_lines
from expert.language.lexer import KEYWORDS
from tests.support.helpers import ROOT

GRAMMAR = json.loads((ROOT / "editors/vscode/expert.tmLanguage.json").read_text(encoding="utf-8"))
TEXTS = [
    (ROOT / "knowledge_bases" / name).read_text(encoding="utf-8")
    for name in ("heating_grant.kb", "chest.kb", "family.kb")
]


@pytest.mark.parametrize("text", [*TEXTS, "", 'if "open\n| a | # b\n|\n|| 😀 ? \\'], ids=range(5))
def test_no_character_is_lost(text):
    assert "\n".join("".join(piece for _, piece in line) for line in highlighted_lines(text)) == text


def test_a_word_is_a_keyword_only_where_the_parser_takes_it_for_one():
    text = 'attribute cost: number cost 2 label "if # not" # then\nIF abs(cost) > 1 then advise "x"'
    found = [(kind, word) for kind, word in ExpertLexer().get_tokens(text)]
    assert [kind for kind, word in found if word == "cost"] == [token.Name, token.Keyword, token.Name]
    expected = {
        (token.String, '"if # not"'),
        (token.Comment.Single, "# then"),
        (token.Keyword, "IF"),
        (token.Name.Builtin, "abs"),
    }
    assert expected <= set(found)


def test_the_textmate_grammar_is_up_to_date():
    assert runpy.run_path(str(ROOT / "editors/generate_grammar.py"))["grammar"]() == GRAMMAR, (
        "Run editors/generate_grammar.py"
    )


def test_the_textmate_grammar_colours_each_word_that_the_parser_knows():
    patterns = [each["match"] for each in GRAMMAR["patterns"] if "match" in each]
    for word in KEYWORDS:
        assert any(re.fullmatch(pattern, word.upper()) for pattern in patterns), word
        assert not any(re.search(pattern, f"my_{word}") for pattern in patterns), word
