"""The arrays that the kernels work on, and reach by number. Compiled, those are bare pointers."""

from collections.abc import Callable
from ctypes import addressof, c_char
from typing import Any

import numpy as np

from expert.util.kernels import compiled, run_interpreted, should_compile

_SECONDS_FOR_A_ROW = 3e-6
# A kernel comes back after so many steps, so that Ctrl-C works and slow work can go over to compiled code.
_INTERPRETED_FUEL, _COMPILED_FUEL = 5_000, 200_000


class Memory:
    """Numbers arrays, so that one block can refer to another."""

    def __init__(self, mode: str) -> None:
        self.buffers: list[Any] = [None]
        self.free_handles: list[int] = []
        self._addresses = np.zeros(0, np.int64)
        self._start = 0
        self._mode = mode
        self._compiled: dict[Callable[..., int], Callable[..., int]] = {}
        self.fuel = _COMPILED_FUEL if mode == "compiled" else _INTERPRETED_FUEL

    def register(self, view: Any) -> int:
        if self.free_handles:
            handle = self.free_handles.pop()
            self.buffers[handle] = view
        else:
            handle = len(self.buffers)
            self.buffers.append(view)
            if handle >= len(self._addresses):
                self._addresses = np.resize(self._addresses, 2 * handle + 64)
                self._start = addressof(c_char.from_buffer(self._addresses.data))
        self._addresses[handle] = addressof(c_char.from_buffer(view)) if len(view) else 0
        return handle

    def run(self, kernel: Callable[..., int], rows: int, *arguments: int) -> int:
        """`rows` is about how many the call will touch, if that is known."""
        if code := self._compiled.get(kernel):
            return code(self._start, *arguments)
        if should_compile(self._mode, "joins", rows * _SECONDS_FOR_A_ROW):
            if code := compiled(kernel, self._start, *arguments):
                self._compiled[kernel], self.fuel = code, _COMPILED_FUEL
                return code(self._start, *arguments)
            self._mode, self.fuel = "interpreted", _INTERPRETED_FUEL
        return run_interpreted(self._mode, "joins", kernel, self.buffers, *arguments)


class Block:
    """A flat array of int32 or float64 that kernels can reach by its number for as long as this lives."""

    __slots__ = ("_memory", "array", "number", "view")

    def __init__(self, memory: Memory, array: np.ndarray) -> None:
        self.array = array
        self.view: Any = array.data
        self.number = memory.register(self.view)
        self._memory = memory

    def __del__(self) -> None:
        if hasattr(self, "_memory"):
            self._memory.buffers[self.number] = None
            self._memory.free_handles.append(self.number)
