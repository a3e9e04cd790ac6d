"""Maps a function over a stream of items in several processes, and keeps their order."""

import multiprocessing
import os
import pickle
import signal
import sys
import time
import traceback
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from queue import SimpleQueue
from socket import socket, socketpair
from typing import Any, TypeVar, cast

from expert.errors import ExpertError
from expert.util import switches

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_MOST_USUAL_JOBS = 6


def default_jobs() -> int:
    """Returns one job for each core, but few enough to stay under 1 GB."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(cores, _MOST_USUAL_JOBS)


def ordered_map(job: Callable[[Item], Outcome], items: Iterable[Item], jobs: int) -> Generator[Outcome]:
    """Yields the job's result for each item, in order.

    The first items run in this process: quick work needs no workers, and workers inherit compiled code.
    """
    items, start = iter(items), time.monotonic()
    for item in items:
        if jobs > 1 and time.monotonic() - start > switches.SECONDS_BEFORE_WORKERS:
            yield from _in_processes(job, chain([item], items), jobs)
            return
        yield job(item)


def _in_processes(job: Callable[[Item], Outcome], items: Iterable[Item], jobs: int) -> Generator[Outcome]:
    """Runs the job in processes with a socket each.

    The standard pools share a pipe, and hang if a writer dies.
    """
    context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    idle, ours = SimpleQueue[socket](), list[socket]()

    def ask(item: Item) -> Outcome:
        link = idle.get()
        try:
            _send(link, item)
            done, error = _receive(link)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise ExpertError("a worker process was killed. If memory is short, use fewer --jobs.") from None
        finally:
            idle.put(link)
        if error:
            raise error
        return cast(Outcome, done)

    with ExitStack() as links, ThreadPoolExecutor(jobs) as threads, ExitStack() as processes:
        for _ in range(jobs):
            near, far = map(links.enter_context, socketpair())
            ours.append(near)
            process = context.Process(target=_serve, args=(job, far, ours), daemon=True)
            with _signals_held():
                process.start()
                processes.callback(process.join)
                processes.callback(process.kill)
            far.close()
            idle.put(near)
        waiting: deque[Future[Outcome]] = deque()
        for item in items:
            waiting.append(threads.submit(ask, item))
            if len(waiting) > jobs + 1:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


@contextmanager
def _signals_held() -> Iterator[None]:
    """Defers Ctrl-C and SIGTERM to the end of the block: Python drops an exception raised while it forks."""
    held: list[int] = []
    stops = signal.SIGINT, signal.SIGTERM
    handlers = [signal.signal(each, lambda number, _: held.append(number)) for each in stops]
    try:
        yield
    finally:
        for each, handler in zip(stops, handlers, strict=True):
            signal.signal(each, handler)
        for number in held:
            signal.raise_signal(number)


def _serve(job: Callable[[Any], Any], link: socket, parents: list[socket]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for each in parents:  # Otherwise the worker would not notice that its parent has died.
        each.close()
    with suppress(OSError, EOFError, pickle.UnpicklingError):
        while True:
            item = _receive(link)
            try:
                reply: tuple[Any, Exception | None] = job(item), None
            except Exception as error:
                error.add_note(traceback.format_exc())
                reply = None, error
            _send(link, reply)


def _send(link: socket, message: object) -> None:
    with link.makefile("wb") as stream:
        pickle.dump(message, stream, pickle.HIGHEST_PROTOCOL)


def _receive(link: socket) -> Any:
    with link.makefile("rb") as stream:
        return pickle.load(stream)
