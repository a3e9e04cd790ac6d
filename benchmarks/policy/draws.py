"""Seeded random columns for tables of cases."""

import numpy as np
import pyarrow as pa

DAY = np.datetime64("2026-01-04")


class Draws:
    """Seeded random columns of one length."""

    def __init__(self, count: int) -> None:
        self.count, self.random = count, np.random.default_rng(count)

    def whole(self, least: int, most: int) -> np.ndarray:
        return self.random.integers(least, most + 1, self.count)

    def among(self, *words: str) -> pa.Array:
        return pa.array(words).take(self.whole(0, len(words) - 1))

    def texts(self, pattern: str, *parts: pa.Array | np.ndarray) -> list[str]:
        return list(map(pattern.format, *(each.tolist() for each in parts)))


def lists(sizes: np.ndarray, **fields: object) -> pa.Array:
    return pa.ListArray.from_arrays(np.append(0, sizes.cumsum()), pa.record_batch(fields).to_struct_array())
