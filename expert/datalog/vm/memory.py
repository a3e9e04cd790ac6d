"""The arrays that the kernels work on. Compiled code reaches them as bare pointers."""

from collections.abc import Callable
from contextlib import nullcontext
from ctypes import addressof, c_char
from functools import partial
from operator import setitem
from typing import Any
from weakref import ref

import numpy as np

from expert.datalog.vm.script_kernel import run_schedule
from expert.util.interrupts import UNINTERRUPTED
from expert.util.kernels import compiled, run_interpreted, should_compile

_FIRST_HANDLES = 256
_SECONDS_FOR_A_ROW = 3e-6
# Fuel is how many steps a kernel takes before it returns, so that Ctrl-C, limits and compiling get a turn.
_INTERPRETED_FUEL, _COMPILED_FUEL = 5_000, 200_000
_loaded: set[object] = set()


class Memory:
    """The table of the arrays (`Block`s) that the kernels work on. It also runs the kernels.

    Each block gets an integer handle, which another block can store to refer to it.
    """

    def __init__(self, mode: str) -> None:
        self.buffers: list[Any] = [None] * _FIRST_HANDLES
        self._free_handles = list(range(1, _FIRST_HANDLES))
        self._finalizers: dict[int, object] = {}
        self._addresses = np.zeros(_FIRST_HANDLES, np.int64)
        self._start = addressof(c_char.from_buffer(self._addresses.data))
        self._mode = mode
        self._compiled: dict[Callable[..., int], Callable[..., int]] = {}
        self.fuel = _INTERPRETED_FUEL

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
        if 2 * sum(type(each) is memoryview for each in buffers) > len(buffers):
            with UNINTERRUPTED:
                buffers += [None] * len(buffers)
                self._addresses = np.concatenate([self._addresses] * 2)
                self._start = addressof(c_char.from_buffer(self._addresses.data))
        self._free_handles = [at for at in range(1, len(buffers)) if type(buffers[at]) is not memoryview]

    def run(self, kernel: Callable[..., int], rows: int, *arguments: int) -> int:
        """Runs a kernel that will touch about so many rows, compiled if that pays."""
        if code := self._compiled.get(kernel):
            return code(self._start, *arguments)
        if should_compile(self._mode, "joins", kernel, rows * _SECONDS_FOR_A_ROW):
            with nullcontext() if kernel in _loaded else UNINTERRUPTED:  # It may have to import numba.
                code = compiled(kernel, self._start, *arguments)
            if code:
                _loaded.add(kernel)
                self._compiled[kernel] = code
                if kernel is run_schedule:
                    self.fuel = _COMPILED_FUEL
                return code(self._start, *arguments)
        return run_interpreted(self._mode, "joins", kernel, self.buffers, *arguments)

    def run_atomically(self, kernel: Callable[..., int], rows: int, *arguments: int) -> int:
        """Runs a kernel that Ctrl-C must not cut into. With machine code it never can."""
        if code := self._compiled.get(kernel):
            return code(self._start, *arguments)
        with UNINTERRUPTED:
            return self.run(kernel, rows, *arguments)


class Block:
    """A flat array of int32 or float64, which kernels reach by its handle. No handle is 0."""

    __slots__ = ("__weakref__", "array", "handle", "view")

    def __init__(self, memory: Memory, array: np.ndarray) -> None:
        self.array = array
        self.view: Any = array.data
        self.handle = memory.register(self)
