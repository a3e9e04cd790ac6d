"""Accuracy beside scikit-learn, and interviews, on the tables in the folder that TABLES names."""

import os
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from time import perf_counter

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import CategoricalNB, GaussianNB, MultinomialNB
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import expert
from benchmarks.timing import shown
from expert.beliefs.training_data.columns import Labels, Numbers
from expert.engine.compiled import compiled_kb
from expert.learning.dataset import Dataset
from expert.learning.reading.datasets import read_dataset
from expert.learning.scoring.cross_validation import as_batch, cross_validate, stratified_folds
from expert.learning.settings import Settings

FOLDER = Path(os.environ.get("TABLES") or Path(__file__).parents[3] / "shared" / "data" / "tables")
FILES = {
    "soybean": "soybean-large.csv",
    "mushroom": "mushroom.csv",
    "house votes": "house-votes-84.csv",
    "iris": "iris.csv",
    "SMS": "sms.tsv",
}
FOLDS, SEED = 10, 0
SMOOTHINGS = (1, 0.1, 0.01)


def dataset_of(name: str) -> Dataset:
    path = FOLDER / FILES[name]
    if not path.exists():
        raise SystemExit(f"{path} is missing. Set TABLES to a folder of the UCI tables.")
    if name == "SMS":
        return read_dataset(path, "label", ["label", "message"])
    return read_dataset(path, path.read_text(encoding="utf-8").partition("\n")[0].split(",")[-1])


def _encoded(dataset: Dataset, kind: str, rest: np.ndarray):
    """A missing category is one more value, as CategoricalNB cannot leave it out."""
    features = list(dataset.features.values())
    if isinstance(features[0], Numbers):
        return np.array([each.values for each in features]).T
    if isinstance(features[0], Labels):
        codes = np.array([each.codes for each in features]).T
        return OneHotEncoder(sparse_output=False).fit_transform(codes) if kind == "tree" else codes
    texts = features[0].texts
    return CountVectorizer().fit([texts[row] for row in rest]).transform(texts)


def _peers(dataset: Dataset, kind: str) -> list[BaseEstimator]:
    """The one with scikit-learn's defaults comes first."""
    features = list(dataset.features.values())
    if kind == "tree":
        return [
            DecisionTreeClassifier(criterion=criterion, ccp_alpha=pruning, random_state=SEED)
            for criterion, pruning in [("gini", 0), ("entropy", 0), ("entropy", 0.01)]
        ]
    if isinstance(features[0], Numbers):
        return [GaussianNB()]
    if isinstance(features[0], Labels):
        sizes = [len(each.states) + 1 for each in features]
        return [CategoricalNB(alpha=alpha, min_categories=sizes) for alpha in SMOOTHINGS]
    return [MultinomialNB(alpha=alpha) for alpha in SMOOTHINGS]


def _peer_accuracies(dataset: Dataset, kind: str) -> np.ndarray:
    classes, right = dataset.columns[dataset.target].codes, []
    for held in stratified_folds(dataset, FOLDS, SEED):
        rest = np.delete(np.arange(dataset.size), held)
        x = _encoded(dataset, kind, rest)
        guesses = [peer.fit(x[rest], classes[rest]).predict(x[held]) for peer in _peers(dataset, kind)]
        right.append((np.array(guesses) == classes[held]).sum(1))
    return np.sum(right, 0) / dataset.size


def accuracy() -> Iterator[list[str]]:
    """Accuracy in 10 stratified folds, the same for both"""
    yield [
        "Table",
        "Kind",
        "expert",
        "scikit-learn's defaults",
        "Its best of three settings",
        "Lead in points",
    ]
    for name in FILES:
        dataset = dataset_of(name)
        for kind in ["naive_bayes", "tree"] + ["bayes_net"] * (name != "SMS"):  # A network takes no texts.
            learner = import_module(f"expert.learning.{kind}").learn
            ours = cross_validate(dataset, learner, Settings(seed=SEED), FOLDS).accuracy
            if kind == "bayes_net":
                yield [name, kind, f"{ours:.1%}", "", "", ""]
                continue
            theirs = _peer_accuracies(dataset, kind)
            shares = [f"{each:.1%}" for each in (ours, theirs[0], theirs.max())]
            yield [name, kind, *shares, f"{100 * (ours - theirs.max()):+z.1f}"]


def _interviewed(dataset: Dataset, kind: str, folds: int, seed: int) -> list[str]:
    """`learn` gets the other folds alone, so it chooses `until` without the rows that are interviewed."""
    levels, seconds, sums = [], 0.0, np.zeros(3)
    for held in stratified_folds(dataset, folds, seed):
        rest = as_batch(dataset.rows(np.delete(np.arange(dataset.size), held)))
        start = perf_counter()
        kb = expert.learn(rest, dataset.target, kind).kb
        seconds += perf_counter() - start
        levels += [model.until for model in compiled_kb(kb).program.models.values()]
        found = expert.evaluate(kb, as_batch(dataset.rows(held)), dataset.target, consult=True)
        sums += found.rows * np.array(
            [found.interviews.questions, found.accuracy, found.interviews.accuracy_with_all]
        )
    questions, right, in_full = sums / dataset.size
    return [
        ", ".join(
            f"{each or 'none'} ({levels.count(each)})"
            for each in sorted(set(levels), key=lambda each: each or 1)
        ),
        f"{questions:.1f} of {len(dataset.features)}",
        f"{right:.2%}",
        f"{in_full:.2%}",
        shown(seconds / folds),
    ]


def interview() -> Iterator[list[str]]:
    """Interviews on rows that neither the model nor the choice of `until` has seen"""
    yield [
        "Table",
        "Kind",
        "Folds",
        "`until` (in how many folds)",
        "Questions",
        "Accuracy",
        "With all answers",
        "Time to learn",
    ]
    for name, kind, folds, seed in [
        *(("soybean", "naive_bayes", FOLDS, seed) for seed in range(3)),
        ("soybean", "tree", FOLDS, SEED),
        ("mushroom", "naive_bayes", 5, SEED),
        ("house votes", "naive_bayes", FOLDS, SEED),
    ]:
        yield [name, kind, f"{folds}, seed {seed}", *_interviewed(dataset_of(name), kind, folds, seed)]


JOBS = {"accuracy": accuracy, "interview": interview}
