"""Learns a Bayesian network: `structure` finds its arrows, `cpts` fits it, and `statements` writes it."""

import math
from pathlib import Path

from expert.beliefs.bayes_net.network import MOST_ENTRIES, MOST_PARENTS
from expert.errors import ExpertError
from expert.learning.bayes_net.cpts import fit
from expert.learning.bayes_net.given import nodes_of
from expert.learning.bayes_net.limits import MOST_BINS
from expert.learning.bayes_net.statements import MODEL, statements
from expert.learning.bayes_net.structure import SEARCHES, found_structure, given_structure
from expert.learning.dataset import Dataset
from expert.learning.draft import Draft
from expert.learning.settings import Settings
from expert.util.text import meant

__all__ = ["learn", "nodes_of"]

_PRIOR = 10.0


def learn(dataset: Dataset, settings: Settings) -> Draft:
    _check(settings)
    prior = _PRIOR if settings.prior is None else settings.prior
    method = settings.structure or ("hill_climbing" if dataset.target is None else "tan")
    if method != "hill_climbing" and (settings.score, settings.max_parents) != (None, None):
        raise ExpertError("score and max_parents only apply when the structure is hill_climbing.")
    if method in SEARCHES:
        structure = found_structure(dataset, method, prior, settings)
    elif Path(method).exists():
        structure = given_structure(dataset, Path(method), settings)
    else:
        hint = f" Did you mean {near}?" if (near := meant(method, SEARCHES)) else ""
        raise ExpertError(
            f"the structure is tan, hill_climbing or a file, and there is no file {method}.{hint}"
        )
    variables, parents, notes, initial_cpts = structure
    families = ([variables[each].size for each in (*own, child)] for child, own in enumerate(parents))
    if sum(map(math.prod, families)) > MOST_ENTRIES:
        raise ExpertError(
            f"the tables would have over {MOST_ENTRIES:,} probabilities. Use fewer values or bins."
        )
    cpts, rounds, has_converged = fit(variables, parents, prior, settings.progress, initial_cpts)
    notes.append(
        f"The tables have a Dirichlet prior with an equivalent sample size of {prior:g}."
        if prior
        else "The tables are by maximum likelihood, so what the rows never show may be held impossible."
    )
    if rounds:
        ending = "settled" if has_converged else "was still improving slowly"
        notes.append(f"Missing values were dealt with by EM, which {ending} after {rounds} rounds.")
    text = statements(dataset, variables, parents, cpts)
    return Draft(text, notes, None if dataset.target is None else MODEL)


def _check(settings: Settings) -> None:
    if settings.prior is not None and not (settings.prior == 0 or 1e-9 <= settings.prior <= 1e9):
        raise ExpertError(
            f"the prior is a number of imagined rows: 0, or 1e-9 to 1e9, not {settings.prior:g}."
        )
    for name, least, most in ("bins", 2, MOST_BINS), ("max_parents", 0, MOST_PARENTS):
        if (value := getattr(settings, name)) is not None and value not in range(least, most + 1):
            raise ExpertError(f"{name} is a whole number from {least} to {most}, not {value}.")
    if settings.score not in (None, "bdeu", "bic"):
        raise ExpertError(f"the score is bdeu or bic, not {settings.score}.")
    if settings.score == "bdeu" and settings.prior == 0:
        raise ExpertError("the score bdeu needs a prior above 0. Raise it, or use bic.")
