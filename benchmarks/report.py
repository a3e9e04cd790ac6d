"""Writes a job's figures into docs/benchmarks.md, in place of those that stand there."""

import os
import platform
import re
from datetime import date
from pathlib import Path

import numpy as np

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"


def write_figures(job: str, table: str) -> None:
    """Replaces what stands between the job's two comments with the table and a line on where it was taken."""
    start, end = f"<!-- {job} -->", f"<!-- /{job} -->"
    before, found, rest = PAGE.read_text(encoding="utf-8").partition(start)
    if not found:
        raise SystemExit(f"{PAGE.name} has no place for {job}. Add its method, and then {start} and {end}.")
    figures = f"{start}\n{table}\n\n`{job}`, {date.today()}: {_machine()}.\n{end}"
    PAGE.write_text(before + figures + rest.partition(end)[2], encoding="utf-8")


def _machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    processor = named[1] if named else platform.processor()
    return (
        f"{os.cpu_count()} cores of {processor}, Python {platform.python_version()}, numpy {np.__version__}"
    )
