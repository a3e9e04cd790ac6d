"""Learns a hidden Markov model from a column of symbols or of numbers."""

from collections.abc import Iterator

import numpy as np

from expert.beliefs.distributions import Array
from expert.beliefs.hmm.inference import Hmm
from expert.beliefs.training_data.columns import Labels, Texts
from expert.errors import ExpertError
from expert.learning import sequences
from expert.learning.baum_welch import RESTARTS, BaumWelch
from expert.learning.dataset import Dataset
from expert.learning.draft import Draft
from expert.learning.settings import Settings
from expert.learning.writing import INDENT, format_array, format_names, model_name
from expert.util.text import listing

MOST_STATES = 100
_LEVELS = {2: ["low", "high"], 3: ["low", "middle", "high"]}


def learn(dataset: Dataset, settings: Settings) -> Draft:
    name, column = sequences.target_of(dataset)
    if isinstance(column, Texts):
        raise ExpertError(f"{name} holds texts. For an hmm add --categories {name}, or try --kind markov.")
    values, size = sequences.observations(name, column), 2 if settings.states is None else settings.states
    if not 1 <= size <= MOST_STATES:
        raise ExpertError(f"an hmm is learned with 1 to {MOST_STATES} states, not {size}")
    if size > (known := np.count_nonzero(~np.isnan(values))):
        raise ExpertError(f"{name} has {known} values, which is too few for {size} states")
    series = sequences.split(dataset, values, settings.sequence)
    symbols = len(column.states) if isinstance(column, Labels) else None
    trainer = BaumWelch(sequences.padded_blocks(series), symbols)
    fit = trainer.best(size, settings.seed, settings.progress)
    chain = trainer.estimate(fit.chain, fit.counts, pseudocount=1.0)
    visits = fit.counts.transitions.sum(0) + fit.counts.starts
    is_normal = isinstance(chain.emission, tuple)
    order = np.argsort(chain.emission[0] if is_normal else -visits, kind="stable")
    states = (is_normal and _LEVELS.get(size)) or [f"state_{n + 1}" for n in range(size)]
    lines = _options(chain, order, states, column)
    ending = "" if fit.has_converged else " It was still improving slowly, which suggests too many states."
    notes = [
        f"Baum-Welch on {sequences.extent(series)}: the best of {RESTARTS} starts has a log likelihood of "
        f"{fit.counts.log_evidence:.2f} after {fit.iterations} iterations.{ending}",
        "Each row of probabilities has one imagined step added, so that nothing is impossible.",
    ]
    if idle := [state for state, count in zip(states, visits[order], strict=True) if count < 2]:
        notes.append(f"The data hardly visits {listing(idle, 'and')}, so fewer states may do.")
    model = model_name(dataset, "hidden")
    body = "".join(f"{INDENT}{line}\n" for line in [*lines, f"given observations = {name}"])
    return Draft(
        f"{sequences.series_attribute(dataset, name, column)}\n\n"
        f"goal {model}.state, {model}.observations[+1]\n\nmodel {model}: hmm\n{body}",
        notes,
    )


def _options(chain: Hmm, order: np.ndarray, states: list[str], column: object) -> Iterator[str]:
    yield f"states = {format_names(states)}"
    yield f"start = {format_array(chain.start[order])}"
    yield from _matrix("transition", chain.transition[np.ix_(order, order)], states)
    if isinstance(chain.emission, tuple):
        mean, sd = (each[order] for each in chain.emission)
        yield f"mean = [{', '.join(map(sequences.format_location, mean, sd))}]"
        yield f"sd = {format_array(sd)}"
    else:
        assert isinstance(column, Labels)
        yield f"symbols = {format_names(column.states)}"
        yield from _matrix("emission", chain.emission[order], states)


def _matrix(option: str, rows: Array, states: list[str]) -> list[str]:
    written = [*(f"{format_array(row)}," for row in rows[:-1]), format_array(rows[-1])]
    room = max(map(len, written))
    labelled = (f"{INDENT}{row:{room}}  # {state}" for row, state in zip(written, states, strict=True))
    return [f"{option} = [", *labelled, "]"]
