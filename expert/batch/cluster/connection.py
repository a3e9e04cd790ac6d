"""Connects to a Dask cluster, or starts one on this machine, and runs tasks on it."""

import asyncio
import logging
import signal
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from functools import partial
from multiprocessing import resource_tracker
from pickle import dumps, loads
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

import dask
import distributed

from expert.batch.cluster.serialization import make_task, serialize
from expert.errors import ExpertError
from expert.util.extras import require_extra

_TOPIC = "expert"
_SECONDS_TO_ANSWER = 9
_SECONDS_BETWEEN_LOOKS = 0.05
_SECONDS_BETWEEN_COUNTS = 3
_LOCAL = {
    # Dask always opens HTTP ports. This leaves nothing behind them.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    # Otherwise each block's arrays are given back to the system and fetched again.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
    "logging.distributed": "critical",
}


@contextmanager
def connected(address: str, workers: int) -> Iterator[Any]:
    """Gives a client of the scheduler at the address, or for `local` of a new one with so many workers."""
    with ExitStack() as stack:
        # What goes wrong is raised, and Dask would log it as well, with tracebacks.
        logging.disable(logging.CRITICAL)
        stack.callback(logging.disable, logging.NOTSET)
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", module="distributed")
        if address == "local":
            scheduler = _start_local(stack, workers)
        else:
            _check_scheduler(scheduler := address)
        yield stack.enter_context(distributed.Client(scheduler, set_as_default=False))


def _start_local(stack: ExitStack, workers: int) -> Any:
    require_extra("cluster", "a local cluster", "cryptography")
    scratch = stack.enter_context(TemporaryDirectory(prefix="expert-", ignore_cleanup_errors=True))
    stack.enter_context(dask.config.set(_LOCAL | {"temporary-directory": scratch}))
    with _interrupts_blocked():
        cluster = distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            security=True,  # Otherwise any user of this machine could have the workers run code.
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            memory_limit=0,
            silence_logs=logging.CRITICAL,
        )
        return stack.enter_context(cluster)


@contextmanager
def _interrupts_blocked() -> Iterator[None]:
    """Blocks Ctrl-C, so that the processes started meanwhile leave it to this one."""
    if not hasattr(signal, "pthread_sigmask"):  # Windows has no masks.
        yield
        return
    resource_tracker.ensure_running()  # Starting it would clear the mask.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _check_scheduler(address: str) -> None:
    """Raises unless a scheduler answers. A client would wait for ever where something else listens."""

    async def peer_type() -> Any:
        async with distributed.rpc(address, timeout=_SECONDS_TO_ANSWER / 3, connection_args=security) as peer:
            return (await peer.identity())["type"]

    advice = "Give the address of a running one, such as tcp://127.0.0.1:8786, or `local`."
    try:
        distributed.comm.get_address_host_port(address)
    except ValueError:
        raise ExpertError(f"{address!r} is not the address of a Dask scheduler. {advice}") from None
    try:
        security = distributed.Security().get_connection_args("client")
        if asyncio.run(asyncio.wait_for(peer_type(), _SECONDS_TO_ANSWER)) == "Scheduler":
            return
        cause = "it is a worker"
    except TimeoutError:
        cause = "there was no reply"
    except (OSError, TypeError, RuntimeError) as error:  # The last two are errors in the settings for TLS.
        cause = str(error.__cause__ or error).rpartition(">: ")[2].rpartition("] ")[2]
    except Exception:  # Its reply can fail Dask's handshake in any way.
        cause = "it is another kind of server"
    raise ExpertError(f"no Dask scheduler answers at {address} ({cause}). {advice}")


def map_parts(
    client: Any,
    work: Callable[[Any], Any],
    parts: Sequence[Any],
    on_progress: Callable[[Any], None],
    on_wait: Callable[[bool], None],
) -> Iterator[tuple[int, Any]]:
    """Yields the number and the result of each part, as it is finished.

    `on_progress` gets what workers pass to `send_progress`. `on_wait` is told often if there are any workers.
    """
    name, updates = f"expert-{uuid4().hex}", deque[Any]()
    client.subscribe_topic(_TOPIC, lambda event: updates.append(event[1]))
    payload = client.submit(bytes, serialize(partial(_apply, work)), key=f"knowledge-base-{uuid4().hex}")
    # The parts are bytes too, so that the scheduler needs nothing of this package.
    keys = [f"{name}-{number}" for number in range(len(parts))]
    futures = client.map(make_task(), list(map(dumps, parts)), [payload] * len(parts), key=keys)
    numbers = {key: number for number, key in enumerate(keys)}
    finished = distributed.as_completed(futures, loop=client.loop)
    has_workers, counted = True, 0.0
    try:
        while not finished.is_empty():
            for future in finished.next_batch(block=False):
                yield numbers[future.key], future.result()
            if time.monotonic() > counted + _SECONDS_BETWEEN_COUNTS and client.status == "running":
                has_workers, counted = bool(client.nthreads()), time.monotonic()
            while updates:
                on_progress(updates.popleft())
            on_wait(has_workers)
            time.sleep(_SECONDS_BETWEEN_LOOKS)
    except distributed.KilledWorker as error:
        raise ExpertError(
            f"{parts[numbers[error.task]] if error.task in numbers else 'the knowledge base'}: "
            "each worker that ran this died. They may be short of memory."
        ) from None
    except ImportError as error:
        raise ExpertError(str(error)) from None
    except (CancelledError, OSError):
        raise ExpertError("the scheduler went away or cancelled the work, so nothing is written.") from None


def _apply(work: Callable[[Any], Any], part: bytes) -> Any:
    return work(loads(part))


def send_progress(update: Any) -> None:
    """Sends a message from a task to the `on_progress` of `map_parts`."""
    distributed.get_worker().log_event(_TOPIC, update)
