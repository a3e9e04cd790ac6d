from pathlib import Path

import pytest

import expert

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared" / "data"


def flags(names):
    return "".join(f"attribute {name}: yes/no\n" for name in names.split())


def interview(kb, answers, **options):
    """The keys that a consultation asks, in order, and its session. Keys with no answer here are unknown."""
    session, asked = kb.session(**options), []
    while question := session.next_question():
        asked.append(question.key)
        session.answer(question.key, answers.get(question.key))
    return asked, session


def asked(kb, answers, **options):
    return interview(kb, answers, **options)[0]


def load_errors(text, **options):
    with pytest.raises(expert.LoadError) as caught:
        expert.loads(text, **options)
    return caught.value.diagnostics
