"""Goes once the api imports the frames."""

from expert.batch.frames import run_frame

__all__ = ["run_frame"]
