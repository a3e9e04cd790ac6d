"""The arrays that the kernels work on, and reach by number. Compiled, those are bare pointers."""

from collections.abc import Callable
from ctypes import addressof, c_char
from typing import Any

import numpy as np

from expert.kernels import compiled, run_interpreted, should_compile

_SECONDS_FOR_A_ROW = 3e-6
# A kernel comes back after so many steps, so that Ctrl-C works and slow work can go over to compiled code.
_INTERPRETED_PATIENCE, _COMPILED_PATIENCE = 5_000, 200_000


class Memory:
    """Numbers arrays, so that one block can refer to another."""

    def __init__(self, mode: str) -> None:
        self.views: list[Any] = [None]
        self.unused: list[int] = []
        self._addresses = np.zeros(0, np.int64)
        self._start = 0
        self._mode = mode
        self._compiled: dict[Callable[..., int], Callable[..., int]] = {}
        self.patience = _COMPILED_PATIENCE if mode == "compiled" else _INTERPRETED_PATIENCE

    def enrol(self, view: Any) -> int:
        if self.unused:
            number = self.unused.pop()
            self.views[number] = view
        else:
            number = len(self.views)
            self.views.append(view)
            if number >= len(self._addresses):
                self._addresses = np.resize(self._addresses, 2 * number + 64)
                self._start = addressof(c_char.from_buffer(self._addresses.data))
        self._addresses[number] = addressof(c_char.from_buffer(view)) if len(view) else 0
        return number

    def run(self, kernel: Callable[..., int], rows: int, *arguments: int) -> int:
        """`rows` is about how many the call will touch, if that is known."""
        if code := self._compiled.get(kernel):
            return code(self._start, *arguments)
        if should_compile(self._mode, "joins", rows * _SECONDS_FOR_A_ROW):
            if code := compiled(kernel, self._start, *arguments):
                self._compiled[kernel], self.patience = code, _COMPILED_PATIENCE
                return code(self._start, *arguments)
            self._mode, self.patience = "interpreted", _INTERPRETED_PATIENCE
        return run_interpreted(self._mode, "joins", kernel, self.views, *arguments)


class Block:
    """A flat array of int32 or float64 that kernels can reach by its number for as long as this lives."""

    __slots__ = ("_memory", "array", "number", "view")

    def __init__(self, memory: Memory, array: np.ndarray) -> None:
        self.array = array
        self.view: Any = array.data
        self.number = memory.enrol(self.view)
        self._memory = memory

    def __del__(self) -> None:
        if hasattr(self, "_memory"):
            self._memory.views[self.number] = None
            self._memory.unused.append(self.number)
