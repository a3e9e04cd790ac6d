"""Writes a table, learns from it on the command line, and runs what was learned."""

import csv
import json
from pathlib import Path

import expert
from expert.engine.compiled import compiled_kb

FRUIT = "colour,weight,fruit\n" + "".join(
    f"red,{150.5 + 3 * (n % 4)},apple\nyellow,{110.5 + 2 * (n % 3)},banana\n" for n in range(6)
)


def write(rows, name="cases.csv"):
    with Path(name).open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerows(rows)


def learn_and_run(command, table, target, *flags):
    """What the knowledge base makes of each row of its own table."""
    learned = command("learn", table, f"--target={target}", "-o", "out.kb", "--force", *flags)
    assert learned.status == 0, learned.err
    run = command("run", "out.kb", table, "--json")
    assert run.status == 0, run.err
    goal = compiled_kb(expert.load("out.kb")).program.goals[0].name
    rows = json.loads(run.out)
    column = [name for name in rows[0] if name.startswith(goal) and name.endswith(("_cf", "_p"))][-1]
    return [row[column.rpartition("_")[0]] for row in rows]


def quick(kind):
    return ["--kind", kind, *["--until", "0.9"] * (kind != "tree")]
