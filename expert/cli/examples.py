"""list the bundled knowledge bases"""

import argparse
import sys

import expert
from expert.cli.cases import print_json
from expert.render.terminal import Terminal


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name", nargs="?", choices=list(expert.examples()), help="print this one, to read or to copy"
    )


def main(arguments: argparse.Namespace) -> int:
    paths = expert.examples()
    if arguments.name and not arguments.json:
        sys.stdout.write(paths[arguments.name].read_text(encoding="utf-8"))
        return 0
    titles = {
        name: expert.load(path).title or "" for name, path in paths.items() if arguments.name in (None, name)
    }
    if arguments.json:
        print_json(
            [{"name": name, "title": title, "path": str(paths[name])} for name, title in titles.items()],
            sys.stdout,
        )
    else:
        column = max(map(len, titles))
        Terminal(sys.stdout).write(
            [("strong", f"{name:{column}}"), ("", f"  {title}")] for name, title in titles.items()
        )
    return 0
