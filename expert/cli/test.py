"""run the tests inside a knowledge base"""

import argparse
from pathlib import Path

from expert.cli.options import add_kb_arguments, load_kb
from expert.cli.reporting import print_json
from expert.engine.compiled import compiled_kb
from expert.errors import ExpertError
from expert.util.text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_kb_arguments(parser)
    parser.add_argument("--coverage", action="store_true", help="list the rules that no test fires")
    parser.add_argument("--only", default="", metavar="WORDS", help="run the tests with this in their names")


def main(arguments: argparse.Namespace) -> int:
    from expert.authoring.testing import run_tests

    kb = load_kb(arguments)
    if not compiled_kb(kb).program.tests:
        raise ExpertError(f'{arguments.kb} has no tests. One is like: test "a name": given … expect …')
    if not (
        tests := [
            each for each in compiled_kb(kb).program.tests if arguments.only.lower() in each.name.lower()
        ]
    ):
        raise ExpertError(f"no test in {arguments.kb} has {arguments.only!r} in its name")
    report = run_tests(kb, coverage=arguments.coverage, tests=tests)
    failed = [each for each in report.outcomes if not each.passed]
    passed, rules = len(tests) - len(failed), len(compiled_kb(kb).program.rules)
    if arguments.json:
        data = {"passed": passed, "failed": len(failed), "tests": [x.to_dict() for x in report.outcomes]}
        if report.unfired is not None:
            data["coverage"] = {"rules": rules, "unfired": list(map(vars, report.unfired))}
        print_json(data)
        return int(not report.passed)
    for outcome in failed:
        print(outcome, end="\n\n")
    if report.unfired is not None:
        for each in report.unfired:
            rule = each.rule.replace(f"the rule at {Path(each.file).name}:{each.line}", "this rule")
            print(printable(f"{each.file}:{each.line}: no test fires {rule}"))
        print(f"Rules fired: {rules - len(report.unfired):,} of {rules:,}")
    print(f"{passed:,} passed, {len(failed):,} failed")
    return int(not report.passed)
