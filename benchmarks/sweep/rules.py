"""Rules on attributes: shapes of knowledge base, each put to several uses."""

import io
import json
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from datetime import date, timedelta
from functools import cache, partial
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document

import expert
from benchmarks.decision_tables import LOAN, OFFER, scattered
from benchmarks.sweep import Feature, growth
from benchmarks.workloads import chain, layered
from expert.api.session import case_text
from expert.cli import main
from expert.engine.compiled import compiled_kb
from expert.render.terminal import Terminal
from expert.repl.completer import ConsultationCompleter
from expert.repl.consultation import Consultation
from expert.repl.piped import run_piped
from expert.repl.toolbar import toolbar_text
from expert.web.interview import step
from expert.web.openapi import document
from expert.web.settings import ServerSettings

Work = Callable[[], object]

FIRM = """
context team
context member in team
attribute income of member: number
attribute born of member: date
attribute name of member: text
attribute today: date
attribute senior of member: yes/no = years_between(born, today) >= 50
attribute badge of member: text = upper(name)
attribute payroll of team: number = sum(income for member)
attribute costly of team: yes/no
attribute total: number = sum(payroll for team)
attribute review: yes/no
goal total, review, costly, badge
if payroll > 150000 and count(member where senior) >= 1 then costly cf 0.8
if exists team (costly) then review
if senior and income < 20000 then advise "{name} is underpaid."
"""


class Subject(NamedTuple):
    text: str
    kb: expert.KnowledgeBase
    case: dict[str, Any]
    """With flat keys. Without its last answer, it leaves a question."""
    goal: str


def _subject(lines: list[str], case: dict[str, Any], goal: str) -> Subject:
    return Subject(text := "\n".join(lines), expert.loads(text), case, goal)


def instances(count: int) -> Subject:
    random, case = Random(0), dict[str, Any](today="2026-03-01")
    for team in range(1, count // 5 + 1):
        for member in (f"team[{team}].member[{number}]" for number in range(1, 6)):
            case[f"{member}.income"] = random.randrange(10_000, 60_000)
            case[f"{member}.born"] = str(date(1960, 1, 1) + timedelta(random.randrange(15_000)))
            case[f"{member}.name"] = f"name {random.random()}"
        case[f"team[{team}].member[6]"] = False
    return _subject([FIRM], case | {f"team[{count // 5 + 1}]": False}, "review")


def wide(kind: str, count: int) -> Subject:
    ins, outs = ([f"{letter}{number}" for number in range(count)] for letter in "vw")
    lines = [f"attribute seen: {kind} of {', '.join(ins)}", f"attribute found: {kind} of {', '.join(outs)}"]
    lines += [f"if seen is {a} and sure then found is {b} cf 0.8" for a, b in zip(ins, outs, strict=True)]
    seen = ins[-1] if kind == "one" else ins[::3]
    return _subject([*lines, "attribute sure: yes/no"], {"sure": True, "seen": seen}, "found")


def long_table(rows: int) -> Subject:
    table = scattered(rows, LOAN, OFFER, 0)
    return _subject([table.text()], table.cases(1)[0], "verdict")


def lookup_table(rows: int) -> Subject:
    lines = ["attribute code: text", "attribute weight: number", "attribute price: number", "table prices"]
    lines += ["| code | weight | then price |", *(f'| "k{row}" | > 0 | {row} |' for row in range(rows))]
    return _subject(lines, {"weight": 2, "code": f"k{rows - 1}"}, "price")


def hierarchy(branches: int, count: int) -> Subject:
    def below(node: int) -> str:
        kinds = range(node * branches + 1, min(node * branches + branches, count) + 1)
        return ", ".join(f"n{kind} ({inner})" if (inner := below(kind)) else f"n{kind}" for kind in kinds)

    lines = [f"attribute kind: hierarchy of {below(0)}", *(f"attribute in{n}: yes/no" for n in range(50))]
    lines += [f"if in{node % 50} then kind is n{node} cf 0.9" for node in range(1, count + 1)]
    return _subject(lines, {f"in{number}": True for number in range(50)}, "kind")


def ring(count: int) -> Subject:
    lines = [f"attribute at{n}: yes/no\nif at{n} and open then at{(n + 1) % count}" for n in range(count)]
    lines += ["attribute open: yes/no", "attribute lit: yes/no", "if lit then at0", f"goal at{count - 1}"]
    return _subject(lines, {"open": True, "lit": True}, f"at{count - 1}")


def self_reference(count: int) -> Subject:
    lines = [f"attribute in{n}: yes/no\nif in{n} then risk is v{n} cf 0.5" for n in range(count)]
    lines += [f"if risk is v{n} then risk is v{(n + 1) % count} cf 0.4" for n in range(count)]
    lines.append(f"attribute risk: one of {', '.join(f'v{n}' for n in range(count))}")
    return _subject(lines, {f"in{n}": n % 2 == 0 for n in range(count)}, "risk")


def layers(count: int) -> Subject:
    workload = layered(count, count // 5, 5)
    return _subject([workload.text()], workload.cases(1, True)[0], workload.goals[0])


def one_chain(count: int) -> Subject:
    workload = chain(count)
    return _subject([workload.text()], dict.fromkeys(workload.inputs, True), workload.goals[0])


def _unfinished(subject: Subject) -> dict[str, Any]:
    return dict(list(subject.case.items())[:-1])


def _consultation(subject: Subject) -> Consultation:
    consultation = Consultation(lambda: subject.kb, None, Terminal(io.StringIO()))
    consultation.session.update(_unfinished(subject))
    return consultation


def run(subject: Subject) -> Work:
    return lambda: subject.kb.run(subject.case).to_dict()


def answer(subject: Subject) -> Work:
    session, (key, given) = subject.kb.session(_unfinished(subject)), list(subject.case.items())[-2]
    return lambda: (session.answer(key, given), session.next_question())


def consult(subject: Subject) -> Work:
    def work() -> None:
        session = subject.kb.session()
        while question := session.next_question():
            session.answer(question.key, subject.case.get(question.key, True))

    return work


def command_line(subject: Subject) -> Work:
    def work() -> None:
        with TemporaryDirectory() as folder, redirect_stdout(io.StringIO()):
            (rules := Path(folder, "rules.kb")).write_text(subject.text)
            (case := Path(folder, "case.json")).write_text(json.dumps(subject.case))
            if main(["run", str(rules), str(case)]):
                raise SystemExit("expert run failed")

    return work


def why(subject: Subject) -> Work:
    return subject.kb.run(_unfinished(subject)).next.why


def how(subject: Subject) -> Work:
    result = subject.kb.run(subject.case)
    return lambda: str(result.how())


def why_not(subject: Subject) -> Work:
    result = subject.kb.run(_unfinished(subject))
    return lambda: str(result.why_not(subject.goal))


def what_if(subject: Subject) -> Work:
    return partial(subject.kb.run(subject.case).what_if, {next(iter(subject.case)): None})


def save(subject: Subject) -> Work:
    session = subject.kb.session(subject.case)
    return lambda: subject.kb.session(json.loads(case_text(session.answers)))


def prompt(subject: Subject) -> Work:
    consultation, terminal = _consultation(subject), Terminal(io.StringIO())
    lines = f":change {next(iter(subject.case))} unknown\n:back\n:status\n"
    return lambda: run_piped(consultation, io.StringIO(lines), terminal)


def keystroke(subject: Subject) -> Work:
    completer = ConsultationCompleter(consultation := _consultation(subject))
    return lambda: [
        (toolbar_text(consultation.result), list(completer.get_completions(Document(text), CompleteEvent())))
        for text in ("z", "how z", "change z")
    ]


def interview(subject: Subject) -> Work:
    body = {"case": json.dumps(_unfinished(subject))}
    return lambda: json.dumps(step(subject.kb, body))


def openapi(subject: Subject) -> Work:
    settings = ServerSettings(allowed_hosts=None, max_body=1000, any_goal=False, time_limit=None)
    return lambda: json.dumps(document(subject.kb, settings))


def look_up(subject: Subject) -> Work:
    codes = [f"k{row % len(compiled_kb(subject.kb).program.rules)}" for row in range(10_000)]
    return partial(subject.kb.run_table, {"code": codes, "weight": list(range(10_000))})


SHAPES = {
    "{} instances in two contexts": (500, instances),
    "{} instances added one by one": (20, instances),
    "`one of` {} values": (500, partial(wide, "one")),
    "`any of` {} values": (500, partial(wide, "any")),
    "a table of {} rows": (1000, long_table),
    "a table of {} texts": (500, lookup_table),
    "a hierarchy of {} nodes": (500, partial(hierarchy, 8)),
    "a hierarchy {} deep": (9, partial(hierarchy, 1)),
    "a cycle of {} rules": (100, ring),
    "{} rules that read their own attribute": (100, self_reference),
    "{} rules in five layers": (500, layers),
    "a chain of {} rules": (500, one_chain),
}
USES = {
    "`kb.run`": run,
    "`expert run`, with loading": command_line,
    "An answer and the next question": answer,
    "A whole consultation": consult,
    "`why`": why,
    "`how`": how,
    "`whynot`": why_not,
    "`whatif`": what_if,
    "Saving and resuming": save,
    "`change`, `back` and `status` at the prompt": prompt,
    "Completions and the toolbar": keystroke,
    "A step of the web interview": interview,
    "The OpenAPI document": openapi,
    "A table of 10,000 cases": look_up,
}
# The pairs of a shape and a use that strain something.
CHOSEN = {
    "{} instances in two contexts": [
        run,
        command_line,
        answer,
        how,
        what_if,
        save,
        prompt,
        keystroke,
        interview,
    ],
    "{} instances added one by one": [consult],
    "`one of` {} values": [run, why_not, keystroke, interview],
    "`any of` {} values": [run, how, openapi],
    "a table of {} rows": [run, consult, how, why_not],
    "a table of {} texts": [look_up],
    "a hierarchy of {} nodes": [run, how, prompt],
    "a hierarchy {} deep": [answer],
    "a cycle of {} rules": [run, how],
    "{} rules that read their own attribute": [answer, how],
    "{} rules in five layers": [how, why_not, interview],
    "a chain of {} rules": [answer, why],
}


def _prepare(use: Callable[[Subject], Work], make: Callable[[int], Subject], size: int) -> Work:
    return use(make(size))


def features() -> Iterator[Feature]:
    for shape, uses in CHOSEN.items():
        size, make = SHAPES[shape][0], cache(SHAPES[shape][1])
        for name, use in USES.items():
            if use in uses:
                yield Feature(f"{name}: {shape}", size, partial(_prepare, use, make))


def sweep_rules() -> Iterator[list[str]]:
    """Rules, questions and explanations"""
    yield from growth(features())


JOBS = {"sweep_rules": sweep_rules}
