"""The server's default limits, and its settings."""

from collections.abc import Iterable
from typing import NamedTuple

MAX_BODY = 4_000_000
MAX_BATCH = 10_000
TIME_LIMIT = 5.0


class ServerSettings(NamedTuple):
    """The server's settings. `asgi_app` describes each."""

    allowed_hosts: Iterable[str] | None
    max_body: int
    any_goal: bool
    time_limit: float | None
