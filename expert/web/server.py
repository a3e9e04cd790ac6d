"""Runs the application on uvicorn."""

import errno
import os
import socket
import sys
from collections.abc import Callable
from dataclasses import dataclass
from inspect import signature
from threading import Thread

from uvicorn import Config, Server
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.supervisors import Multiprocess

from expert.api.knowledge_base import KnowledgeBase
from expert.errors import ExpertError
from expert.web.application import Application
from expert.web.reloading import Stamps, versions
from expert.web.settings import ServerSettings

_LONGEST_HEAD = 64_000


@dataclass
class AppFactory:
    """Makes the application in each worker process. They all start from the same knowledge base."""

    kb: KnowledgeBase
    settings: ServerSettings
    load: Callable[[], KnowledgeBase]
    watched: Stamps | None

    def __call__(self) -> Application:
        # The event loop waits this long for a busy thread to give way, several times in each request.
        sys.setswitchinterval(0.001)
        app = Application(self.kb, self.settings)
        if self.watched:
            Thread(target=self._follow, args=(app, self.watched), daemon=True).start()
        return app

    def _follow(self, app: Application, watched: Stamps) -> None:
        for found in versions(self.load, watched):
            if isinstance(found, ExpertError):
                print(f"{found}\nStill serving the last version that loaded.", file=sys.stderr)
            else:
                app.kb = found
                print("Reloaded.", file=sys.stderr)


class _Connection(HttpToolsProtocol):
    """Limits the size of a request's address and headers, which httptools would buffer without end."""

    _held = 0

    def data_received(self, data: bytes) -> None:
        self._held += len(data)
        super().data_received(data)
        if self._held > _LONGEST_HEAD and not self.transport.is_closing():
            self.send_400_response(f"The address and headers can have at most {_LONGEST_HEAD:,} bytes.")

    def on_body(self, body: bytes) -> None:
        self._held = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._held = 0
        super().on_message_complete()


def listen(host: str, port: int) -> socket.socket:
    """Returns a listening socket, or raises an `ExpertError` that says why there is none."""
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, address = min(found, key=lambda each: each[0] != socket.AF_INET)
        listener = socket.create_server(address, family=family)
    except (socket.gaierror, UnicodeError):
        raise ExpertError(f"there is no host {host!r}. Give an address of this machine to --host.") from None
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise ExpertError(
                f"port {port} is in use. Stop what has it, or choose another with --port."
            ) from None
        raise ExpertError(f"cannot listen on {host}, port {port}: {os.strerror(error.errno or 0)}") from None
    # Connections inherit this. Without it, the body of a reply waits for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(make_app: Callable[[], object], listener: socket.socket, workers: int) -> None:
    config = Config(
        make_app,
        factory=True,
        workers=workers,
        http=_Connection,
        ws="none",
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=5,
        timeout_worker_healthcheck=60,
    )
    if workers == 1:
        Server(config).run([listener])
    else:
        # Before 0.51, uvicorn has to be told what its workers run.
        wants_target = "target" in signature(Multiprocess).parameters
        target = {"target": Server(config).run} if wants_target else {}
        Multiprocess(config, sockets=[listener], **target).run()
