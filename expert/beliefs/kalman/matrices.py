"""Operations on small matrices, for the Kalman kernels.

They are loops, since BLAS would add in another order than Python does. Sizes are passed in, so that the
compiler knows them and unrolls the loops.
"""

from expert.beliefs.distributions import Array


def padded(count: int) -> int:
    """Returns the length of a row that is padded with zeros, so that a loop along it is vectorised."""
    return count if count <= 4 else (count + 3) // 4 * 4


def copy(target: Array, source: Array, rows: int, columns: int, top: int = 0, left: int = 0) -> None:
    """Copies the block of `source` that starts at `[top, left]`."""
    for i in range(rows):
        for k in range(columns):
            target[i, k] = source[top + i, left + k]


def dot(left: Array, right: Array, size: int, total: float = 0.0) -> float:
    for k in range(size):
        total += left[k] * right[k]
    return total


def multiply(product: Array, left: Array, right: Array, rows: int, inner: int, columns: int) -> None:
    """Sets `product` to `left @ right`. The rows of `product` and `right` are padded."""
    for i in range(rows):
        for k in range(padded(columns)):
            product[i, k] = 0.0
        for j in range(inner):
            factor = left[i, j]
            for k in range(padded(columns)):
                product[i, k] += factor * right[j, k]


def pack(packed: Array, upper: Array, size: int) -> None:
    """Copies the upper triangle into the flat `packed`, since fresh memory is much of a smoother's cost."""
    for k in range(size):
        for i in range(size):
            if i <= k:
                packed[k * (k + 1) // 2 + i] = upper[i, k]


def unpack(upper: Array, packed: Array, size: int) -> None:
    for k in range(size):
        for i in range(size):
            if i <= k:
                upper[i, k] = packed[k * (k + 1) // 2 + i]
