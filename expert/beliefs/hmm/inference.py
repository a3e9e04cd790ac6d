"""The numbers of a hidden Markov model, and the passes over a series that use them."""

from bisect import bisect
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from expert.beliefs.distributions import Array, rowwise_matmul
from expert.beliefs.hmm import kernels
from expert.beliefs.specification import ModelError
from expert.beliefs.temporal import Counts, Steps
from expert.util.kernels import run_kernel

Emission: TypeAlias = Array | tuple[Array, Array]
"""`[state, symbol]`, or the mean and sd of each state."""

_NO_RECORD = np.empty((0, 0, 0))


class Filtered(NamedTuple):
    weights: Array
    """`[case, state]` at the last step, or else at the first: wide numbers that sum to 1."""
    log_evidence: Array
    lengths: Counts
    carried: Array
    """What `kernels.sweep` goes on from."""


def _unobserved(weights: Array, cases: int, length: int = 0) -> Filtered:
    carried = np.zeros((cases, len(weights) + 1))
    carried[:, :-1] = weights
    return Filtered(weights[None].repeat(cases, 0), np.zeros(cases), np.full(cases, length, np.intp), carried)


class ExpectedCounts(NamedTuple):
    """Expected counts, given some series."""

    log_evidence: float
    starts: Array
    transitions: Array
    emissions: Array
    """`[symbol, state]`, or `[power, state]`: the distances from the mean, summed to the powers 0 to 2."""


class Hmm:
    def __init__(self, start: Array, transition: Array, emission: Emission, mode: str) -> None:
        self.start, self.transition, self.emission, self._mode = start, transition, emission, mode
        self._forward, self._backward = _kernel_transition(transition), _kernel_transition(transition.T)
        self._unroll = (0,) * min(len(start), kernels.UNROLLED + 1)
        self._log_transition = _logs(self._forward[0])
        self._is_normal = isinstance(emission, tuple)
        if isinstance(emission, tuple):
            mean, sd = emission
            self._emissions = self._log_emissions = np.array(
                [mean, 1 / sd, -np.log(sd) - np.log(2 * np.pi) / 2]
            )
            self._safe_magnitude = 1e100 * min(float(sd.min()), 1.0) - float(abs(mean).max())
        else:
            self._emissions = np.ascontiguousarray(np.vstack([emission.T, np.ones(len(start))]))
            self._log_emissions = _logs(self._emissions)
            self._safe_magnitude = np.inf if emission.all() else -np.inf

    def prior(self, cases: int) -> Filtered:
        return _unobserved(self.start, cases)

    def always_allows(self, values: Array) -> bool:
        """Whether every state gives each value some chance, with a logarithm that a float can hold."""
        if not self._is_normal:
            return self._safe_magnitude > 0
        return (
            not ((values > self._safe_magnitude).any() or (values < -self._safe_magnitude).any())
            and self._safe_magnitude > 0
        )

    def filter(self, before: Filtered, steps: Steps) -> Filtered:
        return self._run_pass(self._forward, before, steps)

    def smooth(self, steps: Steps) -> tuple[Filtered, Array]:
        """Also gives `[case, step, state]`."""
        cases, count, _ = steps.values.shape
        record = np.empty((cases, count, len(self.start)))
        filtered = self._run_pass(self._forward, self.prior(cases), steps, record)
        self._run_pass(self._backward, self._end(cases), steps, record)
        return filtered, record

    def expected_counts(self, blocks: Sequence[Steps]) -> ExpectedCounts:
        """Every move must be possible."""
        size, log_evidence = len(self.start), 0.0
        starts, seen = np.zeros(size), np.zeros(self._emissions.shape)
        pairs = np.zeros((size, kernels.padded_width(size)))
        chain = self._unroll, self._forward[0], self._backward[0], self._emissions, self._is_normal
        for steps in blocks:
            record = np.empty((*steps.values.shape[:2], size))
            log_evidence += self._run_pass(
                self._forward, self.prior(len(record)), steps, record
            ).log_evidence.sum()
            arrays = steps.values[..., 0], steps.lengths, record, starts, pairs.reshape(-1), seen
            run_kernel(self._mode, kernels.hmm_expected_counts, record.size * 3 * size, *chain, *arrays)
        moves = pairs[:, :size] * self.transition
        return ExpectedCounts(float(log_evidence), starts, moves, seen if self._is_normal else seen[:-1])

    def sample(self, count: int, random: np.random.Generator) -> tuple[Counts, Array | Counts]:
        """The states of so many steps, and what each of them shows."""
        limits, state, walk = _cdfs(np.vstack([self.transition, self.start])).tolist(), -1, []
        for draw in random.random(count).tolist():
            walk.append(state := bisect(limits[state], draw))
        states = np.array(walk, np.intp)
        if isinstance(self.emission, tuple):
            return states, random.normal(self.emission[0][states], self.emission[1][states])
        symbols, draws = np.empty(count, np.intp), random.random(count)
        for state, row in enumerate(_cdfs(self.emission)):
            own = states == state
            symbols[own] = row.searchsorted(draws[own], "right")
        return states, symbols

    def posterior_mode(self, values: Array) -> Counts:
        path, size = np.empty(len(values), np.intp), len(self.start)
        arguments = (
            self._unroll,
            _logs(self.start),
            self._log_transition,
            self._log_emissions,
            self._is_normal,
            values,
        )
        choices = np.empty(len(values) * size, np.uint16)
        run_kernel(
            self._mode, kernels.hmm_posterior_mode, len(values) * size * (size + 8), *arguments, choices, path
        )
        return path

    def predict(self, rows: Array, distance: int) -> Array:
        """Moves each row of probabilities so many steps on."""
        power = self.transition
        while distance:
            if distance & 1:
                rows = rowwise_matmul(rows, power) if rows.ndim == 2 else rows @ power
            if distance := distance >> 1:
                power = power @ power
                power /= power.sum(1, keepdims=True)  # Squaring would double the rounding error each time.
        return rows

    def conditional_transition(self, values: Array, distance: int) -> Array:
        """`[case, state, state so many steps later]`: the chance of the second, given the first and the
        values `[case, step, 1]` that follow the first."""
        (cases, count, _), size = values.shape, len(self.start)
        if count == 0:
            return self.predict(np.eye(size), distance)[None]
        if distance > count:
            return self.predict(self.conditional_transition(values, count), distance - count)
        between = Steps(np.ascontiguousarray(values[:, :distance]), np.full(cases, distance, np.intp))
        rest = Steps(values[:, distance - 1 :].copy(), np.full(cases, count - distance + 1, np.intp))
        rest.values[:, 0] = np.nan
        later = _logs(self._run_pass(self._backward, self._end(cases), rest).weights)
        known = (_unobserved(row, cases, 1) for row in np.eye(size))
        logs = np.stack([_logs(self.filter(each, between).weights) + later for each in known], 1)
        logs[logs.max(-1) == -np.inf] = 0  # The first state is impossible, so any row will do.
        weights = np.exp(logs - logs.max(-1, keepdims=True))
        bridge: Array = weights / weights.sum(-1, keepdims=True)
        return bridge

    def _end(self, cases: int) -> Filtered:
        return _unobserved(np.ones(len(self.start)), cases)

    def _run_pass(
        self, transition: tuple[Array, Counts], before: Filtered, steps: Steps, record: Array = _NO_RECORD
    ) -> Filtered:
        weights, log_evidence, size = before.weights.copy(), before.log_evidence.copy(), len(self.start)
        carried = before.carried.copy()
        run_kernel(
            self._mode,
            kernels.hmm_filter,
            steps.values.size * size * (size + 16),
            self._unroll,
            *transition,
            transition is self._backward,
            self._emissions,
            self._is_normal,
            steps.values[..., 0],
            steps.lengths,
            before.lengths,
            carried,
            weights,
            log_evidence,
            record,
        )
        return Filtered(weights, log_evidence, before.lengths + steps.lengths, carried)


def _kernel_transition(moves: Array) -> tuple[Array, Counts]:
    """The moves as the kernels take them, and for each state the count of its sources, followed by those."""
    size = len(moves)
    padded = np.zeros((size + -size % kernels.BAND, kernels.padded_width(size)))
    padded[:size, :size] = moves
    sources = np.column_stack([(moves.T > 0).sum(1), np.argsort(moves.T == 0, 1, kind="stable")])
    return padded.flatten(), np.ascontiguousarray(sources, np.intp)


def _cdfs(rows: Array) -> Array:
    """Running totals that end at exactly 1, so that no draw falls past them."""
    totals = rows.cumsum(1)
    limits: Array = totals / totals[:, -1:]
    return limits


@np.errstate(divide="ignore")
def _logs(hybrid: Array) -> Array:
    return np.where(hybrid < 0, hybrid, np.log(np.abs(hybrid)))


def stationary(transition: Array, option: str) -> Array:
    reaches = (transition > 0) | np.eye(len(transition), dtype=bool)
    for _ in range(len(transition).bit_length()):
        reaches = reaches.astype(np.float32) @ reaches > 0
    lasting = np.flatnonzero(reaches.all(0))
    if not len(lasting):
        raise ModelError(
            "this chain has more than one stationary distribution: no state is reached from all the others",
            "Give start a probability for each state.",
            option,
        )
    # Grassmann, Taksar and Heyman's elimination never subtracts, so the rarest moves keep their weight.
    moves = transition[np.ix_(lasting, lasting)]
    leaving, shares = np.ones(len(lasting)), np.zeros(len(lasting))
    for last in range(len(lasting) - 1, 0, -1):
        leaving[last] = max(moves[last, :last].sum(), np.finfo(float).smallest_subnormal)
        moves[:last, :last] += np.outer(moves[:last, last], moves[last, :last] / leaving[last])
    shares[0] = 1
    for last in range(1, len(lasting)):
        arriving = shares[:last] @ moves[:last, last]
        shares *= leaving[last] / (leaving[last] + arriving)
        shares[last] = arriving / (leaving[last] + arriving)
    found = np.zeros(len(transition))
    found[lasting] = shares
    return found
