"""Draws a series of numbers as a line of block characters."""

import numpy as np

_LEVELS = "▁▂▃▄▅▆▇█"
_LONGEST_SPARKLINE = 48


def sparkline(numbers: np.ndarray, span: tuple[float, float] | None = None) -> str:
    """Returns the numbers as blocks, with a dot for a gap. A long series is averaged into fewer steps."""
    starts = np.unique(np.linspace(0, len(numbers), _LONGEST_SPARKLINE, endpoint=False).astype(int))
    known = ~np.isnan(numbers)
    if not known.any():
        return "·" * min(len(numbers), len(starts))
    counts = np.add.reduceat(known, starts, dtype=float)
    means = (
        np.add.reduceat(np.where(known, numbers, 0.0) / len(numbers), starts)
        / np.maximum(counts, 1)
        * len(numbers)
    )
    low, high = span or (means[counts > 0].min(), means[counts > 0].max())
    heights = ((means / 2 - low / 2) / ((high / 2 - low / 2) or 1) * len(_LEVELS)).clip(0, len(_LEVELS) - 1)
    return "".join(
        _LEVELS[int(height)] if count else "·" for height, count in zip(heights, counts, strict=True)
    )
