"""prove that no answers cause a contradiction, leave a goal open, break a property or tell versions apart"""

from __future__ import annotations

import argparse
import json
import sys
from dataclasses import asdict
from typing import TYPE_CHECKING

from expert.cli.options import add_kb_arguments, load_kb, load_limited
from expert.cli.reporting import print_json
from expert.errors import ExpertError
from expert.render.terminal import Terminal
from expert.util.extras import require_extra
from expert.util.text import listing

if TYPE_CHECKING:
    from expert.authoring.verifying.verifier import Verdict


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_kb_arguments(parser)
    parser.add_argument(
        "--that",
        action="append",
        metavar="PROPERTY",
        help="a premise that should always hold; may be repeated",
    )
    parser.add_argument("--against", metavar="OLD.kb", help="find a case on which this version disagrees")
    parser.add_argument(
        "--seconds",
        type=float,
        default=7.0,
        metavar="S",
        help="the time limit for all the claims (%(default)s)",
    )


def main(arguments: argparse.Namespace) -> int:
    if not arguments.seconds > 0:
        raise ExpertError("--seconds must be more than 0.")
    require_extra("prove", "verify", "z3")
    from expert.authoring.verifying import verify

    kb, old = load_kb(arguments), None
    if arguments.against is not None:
        old = load_limited(arguments.against, arguments)
    verdicts = verify(kb, that=arguments.that, against=old, seconds=arguments.seconds)
    if arguments.json:
        print_json({"verdicts": [asdict(each) for each in verdicts]})
    else:
        for verdict in verdicts:
            _show(verdict, Terminal(sys.stdout))
    return 0 if all(each.status == "proved" for each in verdicts) else 1


def _show(verdict: Verdict, terminal: Terminal) -> None:
    terminal.say(f"{verdict.status}: {verdict.claim}", "strong")
    terminal.say(f"    {verdict.detail}")
    if verdict.not_encoded:
        terminal.say(f"    not encoded: {listing(verdict.not_encoded, 'and')}")
    if verdict.case is not None:
        print(f"    case: {json.dumps(verdict.case)}")  # Not wrapped, so that it can be copied.
