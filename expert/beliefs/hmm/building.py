"""Reads the options of an `hmm`."""

from collections.abc import Mapping

import numpy as np

from expert.beliefs.distributions import Array
from expert.beliefs.hmm.belief import OBSERVATIONS, STATE, HiddenMarkov
from expert.beliefs.hmm.inference import Emission, Hmm, stationary
from expert.beliefs.interface import Variable
from expert.beliefs.options import known_options, names, numbers, probabilities, refuse_file
from expert.beliefs.specification import Literal, ModelError, Specification
from expert.util.kernels import kernel_mode
from expert.util.text import fold, listing

_OPTIONS = ("states", "start", "transition", "emission", "symbols", "mean", "sd")
_EACH = "one for each state"


def build(specification: Specification) -> HiddenMarkov:
    refuse_file(specification, "an hmm")
    options = known_options(specification, _OPTIONS, ("states", "transition"))
    states = names(options, "states")
    size = len(states)
    transition = probabilities(
        options, "transition", (size, size), "a row for each state, and a column for each next state"
    )
    observations, emission = _emission(options, size, specification.declared(OBSERVATIONS))
    is_plain = observations is None
    state = Variable(STATE, states, over_time=True, is_input=is_plain, takes_evidence=is_plain)
    hmm = Hmm(_start(options, states, transition), transition, emission, kernel_mode())
    return HiddenMarkov([state] if observations is None else [state, observations], hmm)


def _start(options: Mapping[str, Literal], states: tuple[str, ...], transition: Array) -> Array:
    start = options.get("start", "stationary")
    if not isinstance(start, str) or fold(start) != "stationary":
        return probabilities(options, "start", (len(transition),), f"{_EACH}, or is the word stationary")
    shares = stationary(transition, "start" if "start" in options else "transition")
    # A state that starts at 0 and is unreachable stays impossible, so the author must choose such a start.
    if "start" not in options and (ruled_out := [states[place] for place in np.flatnonzero(shares == 0)]):
        example = ", ".join("1" if state == ruled_out[0] else "0" for state in states)
        raise ModelError(
            f"this model needs a start: its stationary distribution rules out {listing(ruled_out, 'and')}",
            f"Give start a probability for each state, as in: start = [{example}]",
            "transition",
        )
    return shares


def _emission(
    options: Mapping[str, Literal], size: int, declared: Variable | None
) -> tuple[Variable | None, Emission]:
    normal = [name for name in ("mean", "sd") if name in options]
    if "emission" in options:
        if normal:
            raise ModelError("an hmm has either emission, or mean and sd", "Remove one.", normal[0])
        symbols = _symbols(options, declared)
        meaning = f"a row for each state, and a column for each of {', '.join(symbols)}"
        emission = probabilities(options, "emission", (size, len(symbols)), meaning)
        return Variable(OBSERVATIONS, symbols, over_time=True), emission
    if "symbols" in options:
        raise ModelError("symbols needs emission", "Add emission, with a row for each state.", "symbols")
    if not normal:
        return None, np.eye(size)
    if len(normal) == 1:
        raise ModelError("mean and sd go together", f"Give both, with {_EACH}.", normal[0])
    mean, sd = (numbers(options, name, (size,), _EACH) for name in normal)
    for place in np.flatnonzero(sd < np.finfo(float).tiny):
        raise ModelError("an sd is more than 0", "Correct it.", "sd", int(place))
    return Variable(OBSERVATIONS, over_time=True), (mean, sd)


def _symbols(options: Mapping[str, Literal], declared: Variable | None) -> tuple[str, ...]:
    if "symbols" in options:
        return names(options, "symbols")
    if declared is None or not declared.states:
        raise ModelError(
            "the columns of emission have no names",
            "Add symbols = [a, b], or give observations an attribute that is a series of a, b.",
            "emission",
        )
    return declared.states
