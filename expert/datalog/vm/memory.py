"""The arrays that the kernels work on. Compiled code reaches them as bare pointers."""

from collections.abc import Callable
from ctypes import addressof, c_char
from functools import partial
from operator import setitem
from typing import Any
from weakref import ref

import numpy as np

from expert.util.interrupts import UNINTERRUPTED
from expert.util.kernels import compiled, run_interpreted, should_compile

_SECONDS_FOR_A_ROW = 3e-6
# Fuel is how many steps a kernel takes before it returns, so that Ctrl-C, limits and compiling get a turn.
_INTERPRETED_FUEL, _COMPILED_FUEL = 5_000, 200_000


class Memory:
    """Gives each block an integer handle, so that one can refer to another, and runs kernels on them."""

    def __init__(self, mode: str) -> None:
        self.buffers: list[Any] = [None]
        self._free_handles: list[int] = []
        self._finalizers: dict[int, object] = {}
        self._addresses = np.zeros(0, np.int64)
        self._start = 0
        self._mode = mode
        self._compiled: dict[Callable[..., int], Callable[..., int]] = {}
        self.fuel = _COMPILED_FUEL if mode == "compiled" else _INTERPRETED_FUEL

    def register(self, block: "Block") -> int:
        """Returns a handle for the block, which is valid for as long as that lives."""
        if not self._free_handles:
            self._find_free_handles()
        handle, view = self._free_handles.pop(), block.view
        # This callback runs no Python code. In a `__del__`, a Ctrl-C would be lost.
        self._finalizers[handle] = ref(block, partial(setitem, self.buffers, handle))
        self.buffers[handle] = view
        self._addresses[handle] = addressof(c_char.from_buffer(view)) if len(view) else 0
        return handle

    def _find_free_handles(self) -> None:
        buffers = self.buffers
        if 2 * sum(type(each) is memoryview for each in buffers) + 2 > len(buffers):
            with UNINTERRUPTED:
                buffers += [None] * (len(buffers) + 128)
                self._addresses = np.resize(self._addresses, len(buffers))
                self._start = addressof(c_char.from_buffer(self._addresses.data))
        self._free_handles = [at for at in range(1, len(buffers)) if type(buffers[at]) is not memoryview]

    def run(self, kernel: Callable[..., int], rows: int, *arguments: int) -> int:
        """Runs a kernel that will touch about so many rows. Compiled or not, Ctrl-C cannot cut into it."""
        if code := self._compiled.get(kernel):
            return code(self._start, *arguments)
        with UNINTERRUPTED:
            if should_compile(self._mode, "joins", rows * _SECONDS_FOR_A_ROW):
                if code := compiled(kernel, self._start, *arguments):
                    self._compiled[kernel], self.fuel = code, _COMPILED_FUEL
                    return code(self._start, *arguments)
                self._mode, self.fuel = "interpreted", _INTERPRETED_FUEL
            return run_interpreted(self._mode, "joins", kernel, self.buffers, *arguments)


class Block:
    """A flat array of int32 or float64, which kernels reach by its handle. No handle is 0."""

    __slots__ = ("__weakref__", "array", "handle", "view")

    def __init__(self, memory: Memory, array: np.ndarray) -> None:
        self.array = array
        self.view: Any = array.data
        self.handle = memory.register(self)
