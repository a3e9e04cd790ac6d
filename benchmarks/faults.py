"""Plants seeded faults in the bundled knowledge bases, and sees which of the authoring tools catches each."""

import re
from collections import Counter
from collections.abc import Iterator
from random import Random

import expert
from expert.authoring.checks import warnings_in
from expert.authoring.testing import run_tests
from expert.authoring.verifying import verify
from expert.compiler.program.declarations import Rule
from expert.engine.compiled import compiled_kb

FAULTS, SECONDS, INTERVIEWS = 100, 3, 40
_FLIPS = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_CONDITION = r"(?:not )?\w+(?: (?:is|[<>]=?) [\w.]+)?"
_CHANGES = {
    "A misspelling": (r"(?<![\w?])[a-z_]{5,}(?= is | [<>]| and |\()", lambda word: word[:2] + word[3:]),
    "A flipped sign": (r"(?<=\bcf )-?[\d.]+", lambda cf: cf[1:] if cf[0] == "-" else f"-{cf}"),
    "A flipped comparison": (r"(?<= )[<>]=?(?= )", _FLIPS.get),
    "A dropped condition": (rf"(?<=\bif ){_CONDITION} and | and {_CONDITION}(?=\s+then\b)", lambda _: ""),
    "A duplicated rule": (r"(?s)\bif .*", lambda rule: f"{rule}\n{rule}"),
}


def _plantings(kb: expert.KnowledgeBase, text: str, kind: str) -> Iterator[str]:
    pattern, change = _CHANGES[kind]
    rules: list[Rule] = [each for each in compiled_kb(kb).program.rules if each.origin == "rule"]
    for start, end in dict.fromkeys((each.at, each.end) for each in rules):
        bare = re.sub(r'"[^"]*"|#.*', lambda match: " " * len(match[0]), text[start:end])
        for match in re.finditer(pattern, bare):
            first, last = start + match.start(), start + match.end()
            yield text[:first] + change(text[first:last]) + text[last:]


def _outcome(kb: expert.KnowledgeBase, case: dict[str, object]) -> object:
    try:
        result = kb.run(case)
    except expert.ExpertError as error:
        return type(error)
    return result.conclusions, result.advice


def _differs(old: expert.KnowledgeBase, new: expert.KnowledgeBase, random: Random) -> bool:
    """On the answers of some random interviews."""
    for _ in range(INTERVIEWS):
        session = old.session()
        for _ in range(60):
            if not (question := session.next_question()):
                break
            low, high = question.range or (None, None)
            answer = random.choice(question.choices or [random.uniform(low or 0, high or 2000)])
            try:
                session.answer(question.key, answer)
            except expert.ExpertError:
                session.answer(question.key, None)
        if _outcome(old, session.answers) != _outcome(new, session.answers):
            return True
    return False


def _verdict(old: expert.KnowledgeBase, text: str, random: Random) -> str:
    try:
        new = expert.loads(text, folder=old.files[0].parent)
    except expert.LoadError:
        return "check"
    if warnings_in(new):
        return "check"
    if not run_tests(new).passed:
        return "test"
    if any(each.status == "refuted" for each in verify(new, against=old, seconds=SECONDS)):
        return "verify"
    return "Missed" if _differs(old, new, random) else "No change found"


def faults() -> Iterator[list[str]]:
    """100 planted faults, by the first tool that catches each"""
    random, verdicts = Random(0), ["check", "test", "verify", "No change found", "Missed"]
    originals = [(kb, kb.files[0].read_text(encoding="utf-8")) for kb in map(expert.load, expert.examples())]
    yield ["Fault", *verdicts]
    for kind in _CHANGES:
        planted = [(kb, each) for kb, text in originals for each in _plantings(kb, text, kind)]
        found = Counter(_verdict(*each, random) for each in random.sample(planted, FAULTS // len(_CHANGES)))
        yield [kind, *(str(found[each]) for each in verdicts)]


JOBS = {"faults": faults}
