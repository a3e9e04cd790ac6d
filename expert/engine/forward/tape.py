"""Traces an operator's numpy code into a tape of scalar instructions, which a kernel can replay.

With one case, nearly all the time of a numpy call goes on starting it. A tape has no such cost, and since it
is recorded from the operators themselves, their logic is still written once.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from expert.engine.forward import tape_kernel as kernel
from expert.operators.base import Array, Indices
from expert.util.kernels import compiled_if_worth

# Each gives the same bits in the kernel as in numpy, which a logarithm or a power would not.
_OPCODES: dict[Any, int] = {
    np.add: kernel.ADD,
    np.subtract: kernel.SUBTRACT,
    np.multiply: kernel.MULTIPLY,
    np.divide: kernel.DIVIDE,
    np.fmin: kernel.FMIN,
    np.fmax: kernel.FMAX,
    np.minimum: kernel.MINIMUM,
    np.maximum: kernel.MAXIMUM,
    np.less: kernel.LESS,
    np.less_equal: kernel.AT_MOST,
    np.equal: kernel.EQUAL,
    np.negative: kernel.NEGATIVE,
    np.absolute: kernel.ABSOLUTE,
    np.rint: kernel.RINT,
    np.floor: kernel.FLOOR,
    np.copysign: kernel.COPYSIGN,
    np.bitwise_and: kernel.MULTIPLY,
    np.bitwise_or: kernel.FMAX,
}
_REWRITTEN: dict[Any, Callable[..., Any]] = {
    np.greater: lambda a, b: np.less(b, a),
    np.greater_equal: lambda a, b: np.less_equal(b, a),
    np.not_equal: lambda a, b: ~np.equal(a, b),
    np.invert: lambda a: a == 0,
    np.isnan: lambda a: a != a,
    np.isfinite: lambda a: abs(a) < np.inf,
    np.positive: lambda a: a.copy(),
    np.clip: lambda a, low, high: np.minimum(np.maximum(a, low), high),
    np.empty_like: lambda a, dtype=None: TracedArray(a.tape, np.zeros_like(a.addresses)),
    np.putmask: lambda a, mask, values: a.__setitem__(..., np.where(mask, values, a)),
}
_EMPTY_TAPE = np.zeros(0), np.zeros((0, 3), np.uint32), np.zeros((0, 3), np.uint32)


class Unrecordable(Exception):
    """The traced code branches on its numbers, or uses an operation that the kernel lacks."""


def tape_kernel_if_worth(seconds: float) -> Callable[..., None] | None:
    """Returns the compiled kernel that plays tapes, if it would have saved enough seconds by now."""
    return compiled_if_worth(kernel.play, seconds, *_EMPTY_TAPE)


def _reduce_pairwise(ufunc: np.ufunc, x: Any) -> Any:
    """Reduces along the first axis. Where order cannot matter, halving it needs fewer instructions."""
    while len(x) > 2 and ufunc in (np.maximum, np.minimum, np.fmax, np.fmin):
        half = (len(x) + 1) // 2
        x = ufunc(x[:half], x[-half:])
    return reduce(ufunc, x)


class Tape:
    """A straight-line program over one flat array of floats, its memory."""

    def __init__(self) -> None:
        self.size = 0
        self.instructions: list[tuple[int, Indices]] = []
        """Each opcode, with the addresses of its two operands and its result as `[3, element]`."""
        self._constants: list[tuple[Indices, Any]] = []

    def allocate(self, shape: tuple[int, ...]) -> TracedArray:
        """Reserves memory for an array of this shape."""
        addresses = np.arange(self.size, self.size + np.prod(shape, dtype=int)).reshape(shape)
        self.size += addresses.size
        return TracedArray(self, addresses)

    def addresses_of(self, values: Any) -> Indices:
        """Returns the address of each number. Constants are first given memory of their own."""
        if isinstance(values, TracedArray):
            return values.addresses
        addresses = self.allocate(np.shape(values)).addresses
        self._constants.append((addresses, np.array(values, float)))
        return addresses

    def record(self, opcode: int, *operands: Any, into: TracedArray | None = None) -> TracedArray:
        """Appends an elementwise instruction, and returns its result."""
        addresses = [self.addresses_of(each) for each in operands]
        result = self.allocate(np.broadcast(*addresses).shape) if into is None else into
        spread = np.broadcast_arrays(addresses[0], addresses[-1], result.addresses)
        self.instructions.append((opcode, np.reshape(spread, (3, -1))))
        return result

    def store(self, rows: TracedArray, values: Any) -> None:
        """Appends a copy of the values to the addresses of `rows`, where other code will read them."""
        self.record(kernel.COPY, values, into=rows)

    def where(self, condition: Any, then: Any, otherwise: Any) -> TracedArray:
        result = self.allocate(np.broadcast_shapes(*map(np.shape, (condition, then, otherwise))))
        self.store(result, otherwise)
        return self.record(kernel.PUT, condition, then, into=result)

    def memory(self) -> Array:
        """Returns a new memory for the tape, with its constants in place."""
        memory = np.zeros(self.size)
        for addresses, values in self._constants:
            memory[addresses] = values
        return memory

    def bind(self, play: Callable[..., None], memory: Array, span: slice) -> Callable[[], None]:
        """Returns a call that plays this span of instructions on the memory."""
        opcodes, addresses = zip(*self.instructions[span], strict=True)
        ends = np.cumsum([0, *(each.shape[1] for each in addresses)])
        instructions = np.array([opcodes, ends[:-1], ends[1:]], np.uint32)
        return partial(
            play, memory, instructions.T.copy(), np.hstack(addresses).T.astype(np.uint32, order="C")
        )


class TracedArray(NDArrayOperatorsMixin):
    """Stands in for an array while tracing. It holds addresses, so indexing it records nothing."""

    def __init__(self, tape: Tape, addresses: Indices) -> None:
        self.tape = tape
        self.addresses = addresses
        self.shape = addresses.shape
        self.size = addresses.size

    def view_in(self, memory: Array) -> Array:
        """Returns its view of the memory. It must be contiguous, as `Tape.allocate` made it."""
        start = self.addresses.item(0) if self.size else 0
        return memory[start : start + self.size].reshape(self.shape)

    def __len__(self) -> int:
        return len(self.addresses)

    def __getitem__(self, index: Any) -> TracedArray:
        return TracedArray(self.tape, self.addresses[index])

    def __setitem__(self, index: Any, values: Any) -> None:
        self.addresses[index] = self.tape.addresses_of(values)

    def copy(self) -> TracedArray:
        return TracedArray(self.tape, self.addresses.copy())

    def reshape(self, *shape: int) -> TracedArray:
        return TracedArray(self.tape, self.addresses.reshape(*shape))

    def max(self, axis: int) -> Any:
        return np.maximum.reduce(self, axis)

    any = max

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: Any, out: Any = None, where: Any = None, **options: Any
    ) -> Any:
        if method == "reduce" and not options.get("axis") and "initial" not in options:
            result = _reduce_pairwise(ufunc, inputs[0])
        elif method == "__call__" and ufunc in _REWRITTEN:
            result = _REWRITTEN[ufunc](*inputs)
        elif method == "__call__" and ufunc in _OPCODES:
            result = self.tape.record(_OPCODES[ufunc], *inputs)
        else:
            raise Unrecordable
        if out is None:
            return result
        out[0][...] = result if where is None else np.where(where, result, out[0])
        return out[0]

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if function is np.shape:
            return self.shape
        if function is np.where:
            return self.tape.where(*arguments)
        return _REWRITTEN.get(function, self._refuse)(*arguments, **options)

    def _refuse(self, *_: Any, **__: Any) -> Any:
        raise Unrecordable

    __array__ = __bool__ = __float__ = __getattr__ = _refuse
