"""What the tests do inside the workers."""

import itertools
import json
import os
import signal
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import expert
from expert.batch.runner import BatchRunner

_RUN = BatchRunner.run


def _arm(note, folder):
    calls = itertools.count(1)

    def run(*arguments, **options):
        results = _RUN(*arguments, **options)
        if next(calls) == 3:
            with suppress(FileExistsError):
                note.symlink_to(json.dumps([os.getpid(), sum(map(Path.is_file, folder.glob(".*/.*")))]))
                os.kill(os.getpid(), signal.SIGKILL)
        return results

    BatchRunner.run = run


def _disarm():
    BatchRunner.run = _RUN


@contextmanager
def one_killed_midway(client, folder):
    """The first worker to run a third block of rows is killed before it can hand that block on.

    The dict gets `drafts`: how many half-written files there were below the folder at that moment.
    """
    note, before, seen = folder / "killed", client.run(os.getpid), {}
    client.run(_arm, note, folder)
    try:
        yield seen
    finally:
        client.run(_disarm, on_error="ignore")
    pid, seen["drafts"] = json.loads(os.readlink(note))  # noqa: PTH115
    note.unlink()
    (victim,) = [worker for worker in before if before[worker] == pid]
    assert victim not in client.nthreads()


def set_version(version):
    expert.__version__ = version


def hide_expert(is_hidden):
    sys.modules["expert"] = None if is_hidden else expert


def _arrive(log):
    with log.open("a") as stream:
        print(os.getpid(), file=stream)
    return Doubler(log)


class Doubler:
    """A host function that notes each process that it is unpickled in."""

    def __init__(self, log):
        self.log = log

    def __call__(self, number):
        return 2 * number

    def __reduce__(self):
        return _arrive, (self.log,)
