"""The kernel that plays a tape of scalar instructions. True is 1 and false is 0."""

import math

import numpy as np

ADD, SUBTRACT, MULTIPLY, DIVIDE, FMIN, FMAX, MINIMUM, MAXIMUM = range(8)
LESS, AT_MOST, EQUAL, NEGATIVE, ABSOLUTE, RINT, FLOOR, COPYSIGN, COPY, PUT = range(8, 18)


def play(memory: np.ndarray, instructions: np.ndarray, addresses: np.ndarray) -> None:
    """Runs each instruction `(opcode, start, stop)` on its `(operand, operand, result)` addresses."""
    for instruction in range(len(instructions)):
        opcode, span = (
            instructions[instruction, 0],
            range(instructions[instruction, 1], instructions[instruction, 2]),
        )
        # The commonest get loops of their own, which have no choice to make for each number.
        if opcode == MULTIPLY:
            for at in span:
                memory[addresses[at, 2]] = memory[addresses[at, 0]] * memory[addresses[at, 1]]
        elif opcode == FMIN:
            for at in span:
                memory[addresses[at, 2]] = np.fmin(memory[addresses[at, 0]], memory[addresses[at, 1]])
        elif opcode == SUBTRACT:
            for at in span:
                memory[addresses[at, 2]] = memory[addresses[at, 0]] - memory[addresses[at, 1]]
        elif opcode == COPY:
            for at in span:
                memory[addresses[at, 2]] = memory[addresses[at, 0]]
        elif opcode == PUT:
            for at in span:
                new, old = memory[addresses[at, 1]], memory[addresses[at, 2]]
                memory[addresses[at, 2]] = new if memory[addresses[at, 0]] else old
        else:
            for at in span:
                memory[addresses[at, 2]] = _apply(opcode, memory[addresses[at, 0]], memory[addresses[at, 1]])


def _apply(opcode: int, a: float, b: float) -> float:
    if opcode == ADD:
        return a + b
    if opcode == DIVIDE:
        return a / b
    if opcode == FMAX:
        return float(np.fmax(a, b))
    if opcode == MINIMUM:
        return float(np.minimum(a, b))
    if opcode == MAXIMUM:
        return float(np.maximum(a, b))
    if opcode == LESS:
        return 1.0 * (a < b)
    if opcode == AT_MOST:
        return 1.0 * (a <= b)
    if opcode == EQUAL:
        return 1.0 * (a == b)
    if opcode == NEGATIVE:
        return -a
    if opcode == ABSOLUTE:
        return abs(a)
    if opcode == RINT:
        return float(np.rint(a))
    if opcode == FLOOR:
        return float(np.floor(a))
    return math.copysign(a, b)
