"""The HTTP API and the web interview.

Start with `application`, which routes a request to `replies` or `interview/`. `openapi` and `schemas`
describe the API, and `server` runs it for `expert serve`.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from expert.errors import ExpertError
from expert.util.extras import require_extra
from expert.web.settings import MAX_BODY, TIME_LIMIT, ServerSettings

if TYPE_CHECKING:
    from expert.api.knowledge_base import KnowledgeBase
    from expert.web.application import Application


def asgi_app(
    kb: KnowledgeBase,
    *,
    allowed_hosts: Iterable[str] | None = None,
    max_body: int = MAX_BODY,
    any_goal: bool = False,
    time_limit: float | None = TIME_LIMIT,
) -> Application:
    """Returns the HTTP API and the web interview, to run on any ASGI server or to mount in an application.

    With `allowed_hosts`, it only answers to those names, to `localhost` and to IP addresses. `max_body` is
    the most bytes in a request. With `any_goal`, a request may pursue what is not a declared goal, and
    explanations quote every fact. `time_limit` is the seconds that a case may take, or None for no limit.

    >>> app = expert.asgi_app(expert.load("car"), allowed_hosts=["rules.example.com"])
    >>> app.kb.goals
    ['fault', 'call_garage']
    """
    require_extra("serve", "serving", "starlette")
    if time_limit is not None and not time_limit > 0:
        raise ExpertError("time_limit is a number of seconds above 0, or None for no limit.")
    from expert.web.application import Application

    return Application(kb, ServerSettings(allowed_hosts, max_body, any_goal, time_limit))
