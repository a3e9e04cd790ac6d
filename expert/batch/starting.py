"""Sets up the run of a batch from the headings and the options that a caller gives."""

from collections.abc import Mapping, Sequence

from expert.batch.read.headings import HeadingMatch, distinct_names, match_headings
from expert.batch.runner import BatchRunner
from expert.engine.compiled import CompiledKB, Goals
from expert.io.cells.notation import Notation


def batch_runner(
    compiled: CompiledKB,
    headings: HeadingMatch | Mapping[str, str] | Sequence[str],
    goals: Goals = None,
    next: bool = False,
    explain: bool = False,
    notation: Notation | None = None,
) -> BatchRunner:
    """Returns a runner for any number of batches under these headings. The options are `run_table`'s."""
    if not isinstance(headings, HeadingMatch):
        names = headings if isinstance(headings, Mapping) else distinct_names(headings)
        headings = match_headings(compiled.program, names)
    return BatchRunner(compiled.evaluator, headings, compiled.find_goals(goals), next, explain, notation)
