"""Writes the files that a user could store with the installed release, and the results that they give.

Run it once for each new format version, with that release installed: `python record.py version_N`.
"""

import json
import random
import shutil
import sys
from datetime import date, timedelta
from pathlib import Path

import expert

CASES_FOR_EACH = 2
MOST_ANSWERS = 25
LEARNED = {
    "naive_bayes.kb": ("fault", "naive_bayes", {}),
    "tree.kb": ("fault", "tree", {}),
    "bayes_net.kb": ("fault", "bayes_net", {"ignore": ["report"]}),
    "bayes_net.bif": (None, "bayes_net", {"ignore": ["report", "load"]}),
    "hmm_of_numbers.kb": ("load", "hmm", {}),
    "hmm_of_symbols.kb": ("noise", "hmm", {}),
    "kalman.kb": ("load", "kalman", {"states": 2}),
    "markov.kb": ("report", "markov", {}),
}
# No bundled knowledge base reads a decision table or facts from a file.
WITH_TABLE_FILES = {
    "parcels.kb": """\
attribute weight: number 0..30
attribute note: text
attribute postage: number
attribute surcharges: number = sum(?price where surcharge(_, ?price))
predicate surcharge(name, price: number)
facts surcharge from "surcharges.csv"
table rates from "rates.csv" with decimal comma
goal postage, surcharges

test "a light parcel":
    given weight = 2, note = "Bed and breakfast"
    expect postage = 1.5 and surcharges = 5
""",
    "rates.csv": """\
weight;note;then postage;advise
<= 2,5;Bed and breakfast;1,5;
-;O'Brien;0;Free
-;-;2 * weight;Weigh it again.
""",
    "surcharges.csv": "name,price\nfuel,2.5\nislands,2.5\n",
}


def past_cases(rng):
    """Made-up repairs of a pump, with gaps and with values that need quotes."""
    faults = [rng.choice(["none", "worn seal", "bearing"]) for _ in range(120)]
    noises = {
        "none": ["quiet", "quiet", "null"],
        "worn seal": ["hiss or drip", "quiet"],
        "bearing": ["grind"],
    }
    words = {"none": "runs well", "worn seal": "wet floor", "bearing": "hot casing"}
    return {
        "noise": [rng.choice([*noises[fault], None]) for fault in faults],
        "Leaks (seen)": [
            "yes" if rng.random() < 0.1 + 0.7 * (fault == "worn seal") else "no" for fault in faults
        ],
        "load": [round(rng.gauss(9 if fault == "bearing" else 4, 1), 1) for fault in faults],
        "report": [
            f"{words[fault]} at {rng.choice(['dawn', 'noon', 'night'])} {rng.randrange(99)}"
            for fault in faults
        ],
        "fault": faults,
    }


def random_answer(question, rng):
    low, high = question.range or (0, 100)
    choices = question.choices or []
    if rng.random() < 0.1:
        return None
    if question.type in ("yes/no", "one of"):
        return rng.choice([rng.choice(choices), rng.choice(choices), {rng.choice(choices): 0.8}])
    if question.type in ("any of", "hierarchy"):
        return rng.sample(choices, 1)
    if question.type == "series":
        return [rng.choice(choices) if choices else rng.randrange(3, 10) for _ in range(4)] + [None]
    if question.type == "date":
        return date(1950, 1, 1) + timedelta(rng.randrange(27_000))
    if question.type == "text":
        return rng.choice(["wet floor at noon", "I am", "Café £5", "007"])
    return rng.randint(int(low or 0), int(high or (low or 0) + 100))


def interview(kb, rng):
    session = kb.session()
    for _ in range(MOST_ANSWERS):
        if not (question := session.next_question()):
            break
        try:
            session.answer(question.key, random_answer(question, rng))
        except expert.ExpertError:
            session.answer(question.key, None)
    return session


def record(folder):
    rng = random.Random(1)
    shutil.copytree(Path(expert.examples()["car"]).parent, folder / "knowledge_bases")
    for name, text in WITH_TABLE_FILES.items():
        (folder / "knowledge_bases" / name).write_text(text, encoding="utf-8")
    (folder / "learned").mkdir()
    (folder / "cases").mkdir()
    for name, (target, kind, settings) in LEARNED.items():
        learned = expert.learn(past_cases(rng), target, kind, categories=["noise"], **settings)
        learned.save(folder / "learned" / name)
    with (folder / "results.jsonl").open("w", encoding="utf-8") as results:
        for path in sorted([*folder.glob("knowledge_bases/*.kb"), *folder.glob("learned/*")]):
            for number in range(1, CASES_FOR_EACH + 1):
                session = interview(expert.load(path), rng)
                case = f"cases/{path.name}.{number}.json"
                session.save(folder / case)
                result = session.result().to_dict()
                row = {"kb": path.relative_to(folder).as_posix(), "case": case}
                row |= {"conclusions": result["conclusions"], "advice": result["advice"]}
                print(json.dumps(row, ensure_ascii=False), file=results)


if __name__ == "__main__":
    record(Path(sys.argv[1]))
