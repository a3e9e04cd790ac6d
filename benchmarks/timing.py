"""Fair timing, and the check that comes before it."""

import math
import statistics
from collections.abc import Callable, Mapping
from time import perf_counter


def race(jobs: Mapping[str, Callable[[], object]], rounds: int = 7) -> dict[str, float]:
    """The median seconds of each job. They take turns, so that a busy spell falls on all of them."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            start = perf_counter()
            kept = job()  # Freeing the result is not part of the job.
            times[name].append(perf_counter() - start)
            del kept
    return {name: statistics.median(each) for name, each in times.items()}


def require_equal(name: str, found: Mapping[str, float], expected: Mapping[str, float]) -> None:
    for goal in found.keys() | expected.keys():
        if not math.isclose(found.get(goal, 0), expected.get(goal, 0), abs_tol=1e-8):
            raise SystemExit(
                f"{name} gives {goal} {found.get(goal, 0)}, where {expected.get(goal, 0)} was expected"
            )


def shown(seconds: float) -> str:
    scale, unit = next(
        each for each in [(1, "s"), (1e3, "ms"), (1e6, "µs")] if seconds * each[0] >= 1 or each[1] == "µs"
    )
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def times(ratio: float) -> str:
    return f"{float(f'{ratio:.2g}'):,g}×"
