"""Goes once the api imports the runner."""

from expert.batch.runner import batch_runner

__all__ = ["batch_runner"]
