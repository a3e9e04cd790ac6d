"""Traces an operator's numpy code into a Python function of single numbers.

A few operations then take a fraction of one numpy call, with no need of numba. The text of the function holds
only names made here: its constants, and whatever came from a knowledge base, are passed as objects.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

_IN_PYTHON: dict[Any, str] = {
    np.add: "{} + {}",
    np.subtract: "{} - {}",
    np.multiply: "{} * {}",
    np.divide: "{} / {}",
    np.negative: "-{}",
    np.absolute: "abs({})",
    np.less: "{} < {}",
    np.less_equal: "{} <= {}",
    np.greater: "{} > {}",
    np.greater_equal: "{} >= {}",
    np.bitwise_and: "{} and {}",
    np.isfinite: "{0} - {0} == 0.0",
    np.minimum: "{0} if {0} <= {1} or {0} != {0} else {1}",
    np.maximum: "{0} if {0} >= {1} or {0} != {0} else {1}",
    np.where: "{1} if {0} else {2}",
}


class FunctionBuilder:
    """Builds a function of one argument, a line at a time. Unlike numpy, that raises on a division by 0."""

    def __init__(self) -> None:
        self.argument = Local(self, "argument")
        self._lines: list[str] = []
        self._globals: dict[str, Any] = {}
        self._calls_numpy = False

    def assign(self, template: str, *operands: Any) -> Local:
        local = Local(self, f"local{len(self._lines)}")
        self._lines.append(f"{local.name} = {template.format(*map(self._name, operands))}")
        return local

    def apply(self, function: Any, *operands: Any) -> Local:
        if function in _IN_PYTHON:
            return self.assign(_IN_PYTHON[function], *operands)
        self._calls_numpy = True
        # In lists, since numpy rounds some powers otherwise when it is given bare numbers.
        return self.assign(f"float({{}}({'[{}], ' * len(operands)})[0])", function, *operands)

    def require(self, local: Local, number: float) -> None:
        """Makes the function return None unless these are equal."""
        self._lines.append(f"if {local.name} != {self._name(number)}: return None")

    def function(self, results: dict[str, Local]) -> Callable[[Any], dict[str, Any] | None]:
        items = ", ".join(f"{self._name(key)}: {local.name}" for key, local in results.items())
        exec("\n ".join(["def generated(argument):", *self._lines, f"return {{{items}}}"]), self._globals)
        function: Callable[[Any], dict[str, Any] | None] = self._globals["generated"]
        return np.errstate(all="ignore")(function) if self._calls_numpy else function

    def _name(self, operand: Any) -> str:
        if isinstance(operand, Local):
            return operand.name
        name = f"given{len(self._globals)}"
        self._globals[name] = operand.item() if isinstance(operand, np.generic | np.ndarray) else operand
        return name


class Local(NDArrayOperatorsMixin):
    """A variable of the function that is being built. It stands in for an array while tracing."""

    def __init__(self, builder: FunctionBuilder, name: str) -> None:
        self.builder = builder
        self.name = name

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, dtype: Any = None) -> Any:
        return self.builder.apply(ufunc, *operands) if method == "__call__" else NotImplemented

    def __array_function__(self, function: Any, types: Any, operands: Any, options: Any) -> Any:
        return self.builder.apply(function, *operands) if function in _IN_PYTHON else NotImplemented
