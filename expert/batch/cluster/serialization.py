"""Takes a knowledge base to the workers.

It travels as bytes that all the tasks depend on. So the scheduler never builds it, each worker gets it once,
and it can be sent again if its worker dies.
"""

from collections.abc import Callable
from functools import lru_cache
from importlib import import_module
from pickle import loads
from typing import Any

from expert.errors import ExpertError
from expert.util.forking import ForkSafeLock

_LOADING = ForkSafeLock()


def serialize(work: Callable[..., Any]) -> bytes:
    """Pickles `work`, which holds a knowledge base with its host's functions."""
    import cloudpickle

    try:
        payload: bytes = cloudpickle.dumps(work)
    except Exception as error:  # Pickling runs the host's own code.
        raise ExpertError(
            f"a host function or a kind of model cannot be sent to the workers: {error}"
        ) from error
    return payload


def deserialize(payload: bytes) -> Callable[..., Any]:
    """Unpickles the work, once in each worker."""
    with _LOADING:  # The other threads of a worker wait for the first one's copy.
        return _cached_loads(payload)


@lru_cache(maxsize=4)
def _cached_loads(payload: bytes) -> Callable[..., Any]:
    try:
        work: Callable[..., Any] = loads(payload)
    except ImportError as error:
        raise ExpertError(
            f"a worker lacks a module that the knowledge base needs: {error}. Install it on each worker."
        ) from error
    return work


def make_task() -> Callable[[Any, bytes], Any]:
    """Returns a function that applies the work in a payload to one part.

    It is nested so that it is pickled by value, and can report where `expert` is missing or different.
    """
    version = import_module("expert").__version__  # Each side asks the package that it has installed.

    def run_part(part: Any, payload: bytes) -> Any:
        try:
            found = import_module("expert").__version__
        except ImportError as error:
            raise ImportError(
                f"a worker cannot import expert ({error}). Install version {version} on each worker."
            ) from None
        if found != version:
            raise ImportError(f"a worker has expert {found}. Install version {version} on each worker.")
        from expert.batch.cluster.serialization import deserialize

        return deserialize(payload)(part)

    return run_part
