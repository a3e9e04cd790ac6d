"""One step of the web interview.

The page holds the case as the text of a case file, and never looks inside it. It sends that as `case`, with
at most one of these, and gets back the new text and all that it shows:

- `reply`: a filled-in form, with the question's `key`;
- `back`: true, to take back the last answer;
- `change` or `remove`: the key of an answer, to open its question again or to drop it;
- `strict`: true, if `case` has just been read from a file, so that an answer that does not fit is refused.

With `explain`, the explanation comes before the last question too.
"""

from collections import defaultdict
from contextlib import suppress
from itertools import takewhile
from typing import Any

from expert.api.internals import session_entries
from expert.api.knowledge_base import KnowledgeBase
from expert.api.session import Session, case_text
from expert.compiler.program.declarations import Predicate
from expert.engine.cases.changes import migrated_answers, write_entries
from expert.engine.cases.fact_rows import Row, write_rows
from expert.engine.cases.keys import EXISTENCE, read_entries, read_entry, read_key
from expert.engine.compiled import compiled_kb
from expert.errors import AnswerError, Contradiction, ExpertError
from expert.util.strict_json import EXAMPLE, JsonError, read_case
from expert.util.text import fold, listing
from expert.web.gaps import refuse_gaps
from expert.web.interview.conclusions import conclusions, tree
from expert.web.interview.forms import answer_from, reply_from
from expert.web.interview.questions import answered, form
from expert.web.interview.words import capitalised, reworded

_FIELDS = {
    "case": str,
    "reply": dict,
    "back": bool,
    "change": str,
    "remove": str,
    "strict": bool,
    "explain": bool,
}
_JSON_NAMES = {str: "a text", dict: "an object", bool: "true or false"}
_MOST_INVALID_ANSWERS = 100


def step(kb: KnowledgeBase, body: dict[str, Any]) -> dict[str, Any]:
    """Returns all that the page shows next, or a `problem` for a refused answer or file.

    Other errors raise.
    """
    for name, value in body.items():
        if name not in _FIELDS:
            raise AnswerError(name[:200], f"there is no such field. Use {listing(list(_FIELDS))}.")
        if not isinstance(value, _FIELDS[name]):
            raise AnswerError(name, f"give {_JSON_NAMES[_FIELDS[name]]}.")
    try:
        return _view(kb, body)
    except JsonError as error:
        line = body["case"].count("\n", 0, error.at) + 1
        problem = f"Line {line}: {error}. {EXAMPLE}"
    except AnswerError as error:
        problem = capitalised(error.problem) if "reply" in body else str(error)
    except Contradiction as error:
        problem = f"These answers contradict each other: {reworded(compiled_kb(kb).program, str(error))}."
    return {"problem": problem}


def _view(kb: KnowledgeBase, body: dict[str, Any]) -> dict[str, Any]:
    answers = read_case(text := body.get("case", "{}"))
    answers |= migrated_answers(compiled_kb(kb).program, text, answers)
    misfits = [] if body.get("strict") else _drop_invalid_answers(kb, answers)
    earlier, reopened = dict(answers), body.get("change", "")
    if body.get("back") and answers:
        reopened, _ = answers.popitem()
    refuse_gaps(compiled_kb(kb).program, answers)
    session = kb.session(answers)
    before, key = _case_of(session, answers), body.get("remove")
    if key is not None:
        session.forget(key)
    elif "reply" in body:
        key = str(body["reply"].get("key"))
        if _drop_invalid_answers(kb, {key: None}):
            misfits.append(key)
        else:
            refuse_gaps(compiled_kb(kb).program, before | {key: None})
            session.answer(key, answer_from(read_key(compiled_kb(kb).program, key), body["reply"]))
    after, result = before if key is None else _case_of(session, answers, key), session.result()
    after = {each: after[each] for each in before if each in after} | after  # A change keeps its place.
    ends = {each for each in before if each.endswith("]") and before[each] is False}
    question = _reopened(session, reopened, earlier) if reopened in earlier else None
    if not question and result.next:
        question = form(session, result.next, True)
    is_explained = body.get("explain") or not result.next
    return {
        "title": kb.title or "Consultation",
        "case": case_text(after),
        "question": question,
        "answers": answered(session, after),
        **conclusions(result),
        "explanation": tree(compiled_kb(kb).program, result.how()) if is_explained else None,
        "dropped": len(before.keys() - after.keys() - ends - {key}),
        "misfits": misfits,
    }


def _case_of(session: Session, sent: dict[str, Any], changed: str = "") -> dict[str, Any]:
    """Returns the session's answers, with each predicate's rows as `sent`, except for the key `changed`.

    `Session.answers` omits a row that the knowledge base already states, so a client could use it to test
    guesses at private facts.
    """
    program = compiled_kb(session).program
    names = program.predicates.keys() - {fold(changed.strip())}
    facts: dict[Predicate, dict[Row, float]] = defaultdict(dict)
    for _, rows in read_entries(program, {key: sent[key] for key in sent if fold(key.strip()) in names}):
        facts[rows.predicate].update(zip(rows.values(), rows.certainties.tolist(), strict=True))
    written = {each.name: write_rows(each, rows) for each, rows in facts.items() if rows}
    return written | write_entries(session_entries(session))


def _drop_invalid_answers(kb: KnowledgeBase, answers: dict[str, Any]) -> list[str]:
    """Removes the answers that no longer fit, as after an edit of the rules, and returns their keys."""
    with suppress(AnswerError):
        list(read_entries(compiled_kb(kb).program, answers))  # Reading them together is twice as fast.
        return []
    misfits = []
    for key, answer in list(answers.items()):
        try:
            list(read_entries(compiled_kb(kb).program, {key: answer}))
        except AnswerError:
            misfits.append(key)
            del answers[key]
            if len(misfits) > _MOST_INVALID_ANSWERS:
                raise
    return misfits


def _reopened(session: Session, key: str, earlier: dict[str, Any]) -> dict[str, Any] | None:
    """Returns the form for an earlier answer, filled in, with the reasons why it was first asked."""
    kb = KnowledgeBase(compiled_kb(session))
    try:
        question = session.result().question(key)
    except AnswerError:  # The key names a predicate's rows, or an instance that is gone.
        return None
    try:
        asked = kb.session(dict(takewhile(lambda pair: pair[0] != key, earlier.items()))).next_question()
    except ExpertError:
        asked = None
    found = read_key(compiled_kb(kb).program, key)
    if asked and asked.key == key and asked.prompt == question.prompt:
        question = asked
    return form(session, question, question is asked) | {
        "reply": reply_from(found.attribute or EXISTENCE, read_entry(found, earlier[key])),
        "is_change": key in session.answers,
    }
