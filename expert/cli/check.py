"""find the errors in knowledge bases, and rules that cannot do what they seem to"""

import argparse
import sys
from dataclasses import asdict

from expert.cli.load_warnings import load_warnings_to
from expert.cli.options import KB_HELP, add_limit_arguments, load_limited
from expert.cli.reporting import error_text, print_json
from expert.errors import Diagnostic, ExpertError, LoadError, LoadWarning


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kbs", nargs="+", metavar="KB", help=KB_HELP)
    add_limit_arguments(parser)


def main(arguments: argparse.Namespace) -> int:
    from expert.authoring.checks import warnings_in

    # A file that several of them include is only reported once.
    found: dict[Diagnostic, str | None] = {}
    for path in arguments.kbs:
        of_loading: list[LoadWarning] = []
        try:
            with load_warnings_to(of_loading.append):
                warnings = warnings_in(load_limited(path, arguments))
            problems = [(each.diagnostic, each.name, str(each)) for each in warnings]
        except LoadError as error:
            problems = [(each, "", str(each)) for each in error.diagnostics]
        except ExpertError as error:
            problems = [(Diagnostic(path, 1, 1, str(error)), "", error_text(error))]
        problems += [(each.diagnostic, each.name, str(each.diagnostic)) for each in of_loading]
        for diagnostic, name, text in problems:
            if diagnostic not in found and not arguments.json:
                print(text, file=sys.stderr)
            found[diagnostic] = name or None
    errors = sum(name is None for name in found.values())
    if arguments.json:
        print_json([{"name": name, **asdict(each)} for each, name in found.items()])
    else:
        counts = {"error": errors, "warning": len(found) - errors}
        summary = [f"{count} {noun}{'s' if count > 1 else ''}" for noun, count in counts.items() if count]
        print(f"{' and '.join(summary) or 'No errors or warnings'}.")
    return 2 if errors else 1 if found else 0
