"""Inputs past each limit. As a program, it tries each in a process that has 2 GB and 10 s of a processor."""

import asyncio
import gzip
import io
import os
import resource
import sys
import traceback
import zipfile
from contextlib import redirect_stderr, redirect_stdout
from itertools import combinations
from pathlib import Path

import expert
from expert.cli import main

FLAGS = "attribute a: yes/no  attribute b: yes/no\n"
FORMULA = "attribute x: number  attribute y: number = "
SERIES = expert.examples()["tank"].read_text(encoding="utf-8")
DIGITS = "9" * 1_000_000


def each(form, count):
    """The form is filled with each number and the next."""
    return "".join(form.format(number, number + 1) for number in range(count))


def run(text, answers=None):
    return expert.loads(text, folder=".").run(answers).to_dict()


def command(*arguments, stdin=os.devnull):
    with (
        Path(stdin).open() as sys.stdin,
        redirect_stderr(io.StringIO()) as said,
        redirect_stdout(io.StringIO()),
    ):
        if main(arguments) == 2:
            raise expert.ExpertError(said.getvalue())


def file(name, content=b"", size=None):
    """With a size it is sparse, and takes no room."""
    Path(name).write_bytes(content)
    os.truncate(name, size or len(content))
    return name


def special(name, make):
    make(name)
    return name


def endless(name):
    return special(name, lambda name: Path(name).symlink_to("/dev/zero"))


def many_includes():
    return run("".join(f'include "{file(f"{number}.kb")}"\n' for number in range(10_001)))


def packed_workbook():
    with zipfile.ZipFile("packed.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        book.writestr("xl/sharedStrings.xml", bytes(70 << 20))
    return run('predicate p(a)  facts p from "packed.xlsx"')


def packed_parquet():
    import pyarrow as pa
    import pyarrow.parquet as pq

    pq.write_table(pa.table({"a": pa.nulls(51_000_000)}), "packed.parquet")
    return run('predicate p(a)  facts p from "packed.parquet"')


def too_wide_a_network():
    """Each pair of 8 nodes with 20 states has an observed child, so they make one clique."""
    pairs = list(combinations(range(8), 2))
    lines = ["model m: bayes_net method = exact", each("n{0} = [STATES] ", 8)]
    lines += [f"c{a}{b} =\n|n{a}|n{b}|yes|\n|s0|s0|0.9|\n|-|-|0.5|" for a, b in pairs]
    text = "\n".join([*lines, "given all  goal m.n0"]).replace("STATES", each("s{0}: 0.05, ", 20))
    return run(text, {f"c{a}{b}": "yes" for a, b in pairs})


def many_facts():
    facts = each("fact n({0})\n", 1000)
    types = "predicate n(a: number)  predicate t(a: number, b: number, c: number)\n"
    return run(f"{types}{facts}if n(?x) and n(?y) and n(?z) then t(?x, ?y, ?z)  goal t(?x, ?y, ?z)")


def endless_request():
    async def receive():
        return {"type": "http.request", "body": b" " * 65_536, "more_body": True}

    async def send(message):
        if body := message.get("body"):
            replies.append(body.decode())

    scope = {"type": "http", "method": "POST", "path": "/run", "query_string": b"", "headers": []}
    replies = []
    asyncio.run(expert.asgi_app(expert.load("car"))(scope, receive, send))
    raise expert.ExpertError(*replies)


# For each, some words of the refusal.
REFUSALS = {
    "a knowledge base": ("limit of 64 MB", lambda: expert.load(file("big.kb", size=65 << 20))),
    "a text": ("limit of 64 MB", lambda: expert.loads(" " * (65 << 20))),
    "an endless knowledge base": ("limit of 64 MB", lambda: expert.load(endless("endless.kb"))),
    "an included file": ("limit of 64 MB", lambda: run(f'include "{file("part.kb", size=65 << 20)}"')),
    "an included device": ("a pipe or a device", lambda: expert.load(file("d.kb", b'include "/dev/zero"'))),
    "an included pipe": ("a pipe or a device", lambda: run(f'include "{special("pipe", os.mkfifo)}"')),
    "includes": ("at most 10,000 files", many_includes),
    "a case": ("limit of 256 MB", lambda: command("run", "car", file("big.json", size=257 << 20))),
    "an endless case": ("limit of 256 MB", lambda: command("run", "car", "-", stdin="/dev/zero")),
    "an endless line": ("limit of 256 MB", lambda: command("consult", "car", stdin="/dev/zero")),
    "an endless row": ("longer than 16 MB", lambda: command("run", "car", endless("endless.csv"))),
    "a network": ("limit of 64 MB", lambda: expert.load(file("big.bif", size=65 << 20))),
    "a packed network": (
        "than 64 MB",
        lambda: expert.load(file("n.bif.gz", gzip.compress(bytes(1 << 20)) * 3000)),
    ),
    "facts": (
        "limit of 1,000 MB",
        lambda: run(f'predicate p(a) facts p from "{file("f.csv", size=1 << 30)}"'),
    ),
    "data to learn from": ("limit of 1,000 MB", lambda: expert.learn(file("l.csv", size=1 << 30), "y")),
    "a packed workbook": ("100 times its size", packed_workbook),
    "a packed Parquet file": ("50,000,000 cells", packed_parquet),
    "an expression": ("more than 100 deep", lambda: run(FORMULA + "abs(" * 5000 + "x" + ")" * 5000)),
    "a premise": ("more than 100 deep", lambda: run(FLAGS + "if " + "not " * 5000 + "a then b")),
    "a hierarchy": (
        "more than 100 deep",
        lambda: run("attribute h: hierarchy of " + each("a{0}(", 5000) + "z" + ")" * 5000),
    ),
    "a model's option": (
        "more than 100 deep",
        lambda: run("model m: hmm states = " + "[" * 5000 + "]" * 5000),
    ),
    "contexts": ("20", lambda: run("context c0\n" + each("context c{1} in c{0}\n", 2000))),
    "JSON": ("64 levels", lambda: command("run", "car", file("deep.json", b'{"a":' + b"[" * 100_000))),
    "a formula to prove": ("100 deep", lambda: command("prove", "not " * 5000 + "p")),
    "a number": ("too large", lambda: run(FORMULA + DIGITS)),
    "a number in a case": (
        "too large",
        lambda: command("run", "car", file("n.json", b'{"a": %s}' % DIGITS.encode())),
    ),
    "a doubling text": (
        "1,000,000 characters",
        lambda: run('attribute t0: text = "ab"' + each(" attribute t{1}: text = t{0} + t{0}", 60)),
    ),
    "an instance": ("1 to 100,000", lambda: expert.load("mycin").run({"culture[999999999].site": None})),
    "instances": (
        "at most 100,000",
        lambda: expert.load("mycin").run({"culture[99999].organism[99999].gram": None}),
    ),
    "an instance in a heading": (
        "1 to 100,000",
        lambda: expert.load("mycin").run_table({"culture_999999999_site": []}),
    ),
    "gaps in headings": (
        "skip more than 100",
        lambda: expert.load("mycin").run_table({"culture[99999].site": []}),
    ),
    "large instances": (
        "100,000,000 numbers",
        lambda: run("context c goal a1" + each(" attribute a{0} of c: yes/no", 3000), {"c[99999].a1": True}),
    ),
    "a forecast": ("1,000,000,000,000", lambda: run(f"{SERIES}\ngoal tank.level[+{DIGITS}]")),
    "samples": ("100,000,000", lambda: expert.load("chest").using("gibbs", samples=10**12)),
    "drawn cases": ("100,000,000 values", lambda: expert.load("chest").sample(10**12)),
    "a request": ("4,000,000 bytes", endless_request),
    "a clique": ("1,500 megabytes", too_wide_a_network),
    "faults": ("more faults", lambda: run(FLAGS + "if a" + each(" and q{0}", 20_000) + " then b")),
    "derived facts": ("limit of 20,000,000", many_facts),
    "rounds": (
        "20,000 rounds",
        lambda: run("predicate n(a: number)  fact n(0)  if n(?x) then n(?x + 1)  goal n(?x)"),
    ),
}
# Each must first do all that the limit allows.
SLOW = {"includes", "an endless case", "an endless line", "derived facts", "rounds"}


def try_capped(name, words, attempt):
    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
    try:
        attempt()
    except expert.ExpertError as error:
        if words in " ".join(str(error).split()):
            print(name, flush=True)
        else:
            print(f"{name}: {error!s:.500}", file=sys.stderr, flush=True)
    except Exception:
        traceback.print_exc()


if __name__ == "__main__":
    run(FLAGS + "if a then b")
    for name in sys.argv[1:]:
        if not os.fork():
            try_capped(name, *REFUSALS[name])
            os._exit(0)
        os.wait()
