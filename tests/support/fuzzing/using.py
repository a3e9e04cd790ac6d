"""Uses any knowledge base, with answers made up at random."""

from contextlib import suppress

import expert


def some_answer(question, random):
    low, high = question.range or (None, None)
    usual = {"number": [low or 0, high or 7, 1e308], "date": ["2026-03-01", "9999-12-31"], "text": ["a b"]}
    if question.type.startswith("series"):
        return [random.choice(question.choices or [1.5, 900, None]) for _ in range(3)]
    return random.choice([*(question.choices or usual.get(question.type, [])), None])


def some_facts(kb, seed):
    return {"parent": [["charles", f"n{seed}"], [f"n{seed}", "z"]]} if "parent" in kb.predicates else {}


def consulted(kb, random, most=None, answers=None):
    session = kb.session(answers)
    for _ in range(most or random.choice([0, 3, 12])):
        if question := session.next_question():
            str(question.why())
            with suppress(expert.ExpertError):
                session.answer(question.key, some_answer(question, random))
    return session
