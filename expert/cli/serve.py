"""serve an HTTP API and a web interview"""

import argparse
import json
import sys
from functools import partial
from ipaddress import ip_address
from pathlib import Path

from expert.cli.options import add_kb_arguments, add_sampling_arguments, load_kb
from expert.errors import ExpertError
from expert.render.terminal import Terminal
from expert.util.extras import require_extra
from expert.web.settings import MAX_BODY, TIME_LIMIT, ServerSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_kb_arguments(parser)
    add_sampling_arguments(parser)
    parser.add_argument(
        "--port", type=int, default=8000, metavar="N", help="0 takes any free one (%(default)s)"
    )
    parser.add_argument(
        "--host", default="127.0.0.1", metavar="H", help="the address to listen on (%(default)s)"
    )
    parser.add_argument(
        "--allow-host",
        action="append",
        default=[],
        metavar="NAME",
        help="also answer to this name, as behind a proxy; may be repeated",
    )
    parser.add_argument("--workers", type=int, default=1, metavar="N", help="processes to run (%(default)s)")
    parser.add_argument("--reload", action="store_true", help="pick up edits to the knowledge base's files")
    parser.add_argument(
        "--max-body", type=int, default=MAX_BODY, metavar="BYTES", help="the largest request (%(default)s)"
    )
    parser.add_argument(
        "--time-limit",
        type=float,
        default=TIME_LIMIT,
        metavar="SECONDS",
        help="how long a case may take, or inf (%(default)g)",
    )
    parser.add_argument(
        "--any-goal",
        action="store_true",
        help="let requests pursue any attribute or query, and so list every fact",
    )


def main(arguments: argparse.Namespace) -> int:
    require_extra("serve", "serving", "starlette", "uvicorn", "httptools")
    from expert.web.reloading import stamps_of
    from expert.web.server import AppFactory, listen, serve

    if not 0 <= arguments.port <= 65535:
        raise ExpertError("--port takes a number from 0 to 65535.")
    if min(arguments.workers, arguments.max_body) < 1:
        raise ExpertError(f"{'--workers' if arguments.workers < 1 else '--max-body'} must be at least 1.")
    if not arguments.time_limit > 0:
        raise ExpertError("--time-limit takes a number of seconds above 0, or inf for no limit.")
    # Worker processes receive the options, and the parser cannot be pickled.
    options = argparse.Namespace(**vars(arguments) | {"parser": None})
    named = stamps_of([Path(arguments.kb)])
    kb = load_kb(options)
    watched = stamps_of(kb.files) | named if arguments.reload else None
    with listen(arguments.host, arguments.port) as listener:
        address, port = listener.getsockname()[:2]
        is_private = ip_address(address).is_loopback
        hosts = [arguments.host, *arguments.allow_host] if is_private or arguments.allow_host else None
        url = f"http://{f'[{address}]' if ':' in address else address}:{port}/"
        if arguments.json:
            print(json.dumps({"url": url}), flush=True)
        notes = Terminal(sys.stderr)
        notes.say(f"Serving {arguments.kb} at {url}")
        if not is_private:
            notes.say("Anyone who can reach this address can use it: there is no login.", "warning")
        settings = ServerSettings(hosts, arguments.max_body, arguments.any_goal, arguments.time_limit)
        serve(AppFactory(kb, settings, partial(load_kb, options), watched), listener, arguments.workers)
    return 0
