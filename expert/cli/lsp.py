"""serve an editor with the Language Server Protocol, on standard input and output"""

import argparse
import sys

import expert
from expert.util.extras import require_extra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--stdio", action="store_true", help="changes nothing; some editors always pass it")


def main(arguments: argparse.Namespace) -> int:
    require_extra("lsp", "the language server", "pygls")
    from expert.authoring.lsp.server import server

    server.protocol.server_info.version = expert.__version__
    # pygls closes the stream that it is given, and the command line still has to flush its own.
    with open(sys.stdout.fileno(), "wb", closefd=False) as output:
        server.start_io(stdout=output)
    return server.exit_status
