"""The peers. Each writes its files beforehand, and then times itself in a fresh process for each run.

`run` gives None past the time limit. With `listing`, it then writes out its facts for `derived` to read.
"""

import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import clingo
import clips
import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.relational.facts import Facts
from benchmarks.relational.measuring import LIMIT, Run, in_child, spelt, time_limit, timed
from benchmarks.relational.workloads import Workload


def _as_clauses(facts: Facts) -> str:
    return "".join(f"{spelt(name, row)}.\n" for name, rows in facts.items() for row in rows)


class Peer:
    def __init__(self, workload: Workload, facts: Facts, folder: Path) -> None:
        self.workload = workload
        self.given = sum(map(len, facts.values()))
        self.rules, self.facts, self.listing = (
            folder / f"{type(self).__name__}-{part}" for part in ("rules", "facts", "listing")
        )
        self.prepare(facts)

    def prepare(self, facts: Facts) -> None:
        raise NotImplementedError

    def derive(self) -> tuple[object, int]:
        raise NotImplementedError

    def write_listing(self, engine: Any) -> None:
        raise NotImplementedError

    def run(self, listing: bool) -> Run | None:
        return in_child(self._run_here, listing)

    def _run_here(self, listing: bool) -> Run:
        with time_limit():
            self.engine, run = timed(self.derive)  # Kept, so that the answer does not wait for its freeing.
        if listing:
            self.write_listing(self.engine)
        return run

    def derived(self) -> Iterator[str]:
        with self.listing.open() as lines:
            yield from map(str.rstrip, lines)


class Clingo(Peer):
    """Grounding alone gives these facts. A file of text loads in half the backend's time."""

    def prepare(self, facts: Facts) -> None:
        # Showing nothing saves a quarter of the time.
        self.rules.write_text(f"#show. {self.workload.programs['clingo']}")
        self.facts.write_text(_as_clauses(facts))

    def derive(self) -> tuple[clingo.Control, int]:
        control = clingo.Control()
        control.load(str(self.facts))
        control.load(str(self.rules))
        control.ground([("base", [])])
        return control, len(control.symbolic_atoms) - self.given

    def write_listing(self, engine: clingo.Control) -> None:
        with self.listing.open("w") as file:
            for name, names in self.workload.derived.items():
                atoms = engine.symbolic_atoms.by_signature(name, len(names.split()))
                file.writelines(f"{atom.symbol}\n" for atom in atoms)


class Clips(Peer):
    """`bload-facts` takes a quarter of the time of `load-facts`."""

    def prepare(self, facts: Facts) -> None:
        predicates = self.workload.given | self.workload.derived | {"last": ""}
        templates = [
            f"(deftemplate {name} {' '.join(f'(slot {slot})' for slot in slots.split())})"
            for name, slots in predicates.items()
        ]
        self.rules.write_text("\n".join([*templates, self.workload.programs["CLIPS"]]))
        with self.facts.open("w") as file:
            for name, rows in facts.items():
                form = f"({name} {' '.join(f'({slot} %s)' for slot in predicates[name].split())})\n"
                file.writelines(form % row for row in rows)
        environment = clips.Environment()
        for template in templates:
            environment.build(template)
        environment.call("load-facts", str(self.facts))
        environment.call("bsave-facts", str(self.facts))

    def derive(self) -> tuple[clips.Environment, int]:
        environment = clips.Environment()
        environment.load(str(self.rules))
        environment.call("bload-facts", str(self.facts))
        environment.run()
        # Facts are numbered from 1, so the number of one more counts them without a scan.
        return environment, environment.eval("(fact-index (assert (last)))") - 1 - self.given

    def write_listing(self, engine: clips.Environment) -> None:
        engine.call("open", str(self.listing), clips.Symbol("listing"), "w")
        for name, slots in self.workload.derived.items():
            values = ' "," '.join(f"?f:{slot}" for slot in slots.split())
            engine.eval(
                f'(do-for-all-facts ((?f {name})) TRUE (printout listing "{name}(" {values} ")" crlf))'
            )
        engine.eval("(close listing)")


class Prolog(Peer):
    """Facts load quickest from a file that `qcompile` has made."""

    def prepare(self, facts: Facts) -> None:
        program, extra = self.workload.programs["Prolog"], self.workload.uncertain
        signatures = [f"{name}/{len(names.split()) + extra}" for name, names in self.workload.derived.items()]
        self.rules.write_text(f"{program}\nderived([{', '.join(signatures)}]).\n")
        self.facts.with_suffix(".pl").write_text(_as_clauses(facts))
        self._call("prepare", self.facts)

    def run(self, listing: bool) -> Run | None:
        words = self._call("run", self.facts, self.rules, LIMIT, *[self.listing] * listing).split()
        return Run(float(words[0]), int(words[1])) if words else None

    def _call(self, goal: str, *arguments: object) -> str:
        driver = Path(__file__).with_name("driver.pl")
        options = ["-O", "--stack-limit=8g", "--table-space=8g", "-g", goal, "-t", "halt"]
        command = ["swipl", *options, str(driver), "--", *map(str, arguments)]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


class DuckDB(Peer):
    """A recursive query on one thread, over Arrow tables of 32-bit numbers.

    Its program defines the one derived predicate. It connects and runs once before it is timed.
    """

    def prepare(self, facts: Facts) -> None:
        for name, rows in facts.items():
            columns = [pa.array(column, pa.int32()) for column in zip(*rows, strict=True)]
            pq.write_table(pa.table(columns, self.workload.given[name].split()), f"{self.facts}-{name}")

    def _run_here(self, listing: bool) -> Run:
        self.connection = duckdb.connect(config={"threads": 1})
        self.connection.execute("SET enable_progress_bar = false")
        for name in self.workload.given:
            self.connection.register(f"given_{name}", pq.read_table(f"{self.facts}-{name}"))
        with time_limit():
            self.derive()
        return super()._run_here(listing)

    def _select(self, columns: str) -> list[tuple]:
        (name,) = self.workload.derived
        query = f"{self.workload.programs['DuckDB']} SELECT {columns} FROM {name}"
        return self.connection.execute(query).fetchall()

    def derive(self) -> tuple[None, int]:
        for name in self.workload.given:
            self.connection.execute(f"CREATE OR REPLACE TABLE {name} AS FROM given_{name}")
        return None, self._select("count(*)")[0][0]

    def write_listing(self, engine: None) -> None:
        (name,) = self.workload.derived
        self.listing.write_text("".join(f"{spelt(name, row)}\n" for row in self._select("*")))


PEERS = {"clingo": Clingo, "CLIPS": Clips, "Prolog": Prolog, "DuckDB": DuckDB}
