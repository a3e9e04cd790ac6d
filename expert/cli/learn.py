"""write a knowledge base from a table of past cases"""

import argparse
import shlex
import sys
from pathlib import Path

from expert.cli.notation import add_notation_arguments
from expert.cli.reporting import print_json, progress_on
from expert.learning.settings import CLASSIFIERS, KINDS, flag
from expert.render.terminal import Terminal
from expert.util.text import listing, printable

_SETTINGS = {
    "until": (float, "P", "end an interview at this probability (default: chosen by cross-validation)"),
    "smoothing": (float, "N", "what is added to each count"),
    "bins": (int, "N", "cut each column of numbers into so many bands"),
    "structure": (str, "HOW", "tan, hill_climbing, or a file whose network has the arrows"),
    "score": (str, "NAME", "what hill climbing raises: bdeu or bic"),
    "prior": (float, "N", "the equivalent sample size of the prior; 0 is maximum likelihood"),
    "max_parents": (int, "N", "the most parents of a node"),
    "max_depth": (int, "N", "the most tests on the way to a conclusion"),
    "states": (int, "N", "how many hidden states there are"),
    "sequence": (str, "COLUMN", "the column that tells one sequence from the next"),
    "order": (int, "N", "how many units before it each one depends on"),
    "units": (str, "NAME", "letters, words or symbols"),
}
_TYPES = {
    "ignore": "leave these columns out",
    "categories": "read these columns as categories",
    "numbers": "read these columns as numbers",
    "texts": "read these columns as free text",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", type=Path, metavar="TABLE", help="the past cases, one in each row")
    parser.add_argument("--target", metavar="COLUMN", help="the column to predict")
    parser.add_argument("--kind", choices=list(KINDS), default="naive_bayes", help="default: naive_bayes")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help="a .kb file, or .bif for a network (default: print it)",
    )
    parser.add_argument("--force", action="store_true", help="replace that file if it exists")
    parser.add_argument("--folds", type=int, metavar="K", help="also cross-validate, in so many parts")
    parser.add_argument("--seed", type=int, metavar="N", help="for whatever is left to chance (default: 0)")
    reading = parser.add_argument_group("reading the table")
    reading.add_argument("--columns", metavar="A,B", help="name the columns of a file with no headings")
    for name, meaning in _TYPES.items():
        reading.add_argument(flag(name), action="append", default=[], metavar="A,B", help=meaning)
    reading.add_argument(
        "--missing",
        action="append",
        default=[],
        metavar="CELL",
        help="this too marks a missing value; repeatable",
    )
    add_notation_arguments(reading)
    settings = parser.add_argument_group("settings of each kind")
    for name, (value_type, metavar, meaning) in _SETTINGS.items():
        users = listing([each for each, names in KINDS.items() if name in names], "and")
        settings.add_argument(flag(name), type=value_type, metavar=metavar, help=f"{users}: {meaning}")


def main(arguments: argparse.Namespace) -> int:
    from expert.learning.learned import check_output, inputs_of, learn

    output, errors = arguments.output, Terminal(sys.stderr)
    if output:  # Before the work, which may be long.
        check_output(output, arguments.kind, inputs_of(arguments.table, arguments.structure), arguments.force)
    names = [*_SETTINGS, *_TYPES, "missing", "dates", "decimal", "encoding", "sheet", "folds", "seed"]
    learned = learn(
        arguments.table,
        arguments.target,
        arguments.kind,
        columns=arguments.columns or (),
        progress=progress_on(errors),
        **{name: getattr(arguments, name) for name in names},
    )
    if output:
        learned.save(output, arguments.force)
    is_bif = bool(output) and output.suffix.lower() == ".bif"
    notes = learned.notes + learned.bif_notes if is_bif else learned.notes
    if arguments.json:
        summary = {"kind": learned.kind, "notes": notes, "left_out": learned.left_out}
        written = {"output": str(output)} if output else {"text": learned.text}
        scores = {"evaluation": learned.evaluation.to_dict()} if learned.evaluation else {}
        print_json(summary | written | scores)
        return 0
    if not output:
        sys.stdout.write(printable(learned.text) if sys.stdout.isatty() else learned.text)
    terminal = Terminal(sys.stdout) if output else errors
    terminal.say("\n".join(notes))
    if learned.evaluation:
        from expert.cli.scores import evaluation_lines

        terminal.write([[], *evaluation_lines(learned.evaluation, terminal.columns), []])
        if unseen := learned.evaluation.unseen:
            terminal.say(
                f"{unseen:,} of {learned.evaluation.rows:,} rows had a value that their fold had never seen. "
                "They are scored here, but a run refuses a new value unless it is given as unknown."
            )
    if output:
        command = f" To try it: expert consult {shlex.quote(str(output))}"
        if is_bif:  # It names no goal.
            command += f" --goal {shlex.quote(learned.target or 'NODE')}"
        terminal.say(f"Wrote {output}.{command}" if arguments.kind in CLASSIFIERS else f"Wrote {output}.")
    return 0
