"""Models that keep their whole distribution, so that the right answer is plain to see."""

import numpy as np

from expert.beliefs import Categorical, Evidence, Layout, Normal, Variable


class Table:
    """Variables v0, v1, … with one probability for each combination of their states."""

    def __init__(self, table, belief=None):
        self.table, self.belief = table / table.sum(), belief or TableBelief
        self.variables = {
            f"v{axis}": Variable(f"v{axis}", tuple("abcdefgh"[:size]))
            for axis, size in enumerate(table.shape)
        }

    def prior(self, cases):
        return self.belief(self.table[..., None].repeat(cases, -1))


class TableBelief:
    def __init__(self, table):
        self.table = table

    @property
    def total(self):
        return self.table.reshape(-1, self.table.shape[-1]).sum(0)

    @property
    def log_evidence(self):
        with np.errstate(divide="ignore"):
            return np.log(self.total)

    def observe(self, evidence):
        table, axes = self.table, self.table.ndim - 1
        for axis in range(axes):
            others = [each for each in range(axes) if each != axis]
            table = table * np.expand_dims(evidence.likelihood(f"v{axis}"), others)
        return type(self)(table)

    def summed(self, names):
        axes = list(range(self.table.ndim))
        kept = np.einsum(self.table, axes, [*(int(name[1:]) for name in names), axes[-1]])
        return kept / np.where(self.total > 0, self.total, 1)

    def marginal(self, name, at=None):
        return Categorical(self.summed([name]))


class AbleBelief(TableBelief):
    def joint(self, wanted):
        return self.summed([name for name, _ in wanted])

    def marginals(self):
        return np.concatenate([self.summed([f"v{axis}"]) for axis in range(self.table.ndim - 1)])


class Gaussian:
    """Jointly normal x0, x1, …. It is its own belief, in one case, and takes no evidence."""

    log_evidence = np.zeros(1)

    def __init__(self, means, covariance):
        self.means, self.covariance = np.array(means, float), np.array(covariance, float)
        self.variables = {f"x{i}": Variable(f"x{i}", takes_evidence=False) for i in range(len(means))}

    def prior(self, cases):
        return self

    def observe(self, evidence):
        return self

    def marginal(self, name, at=None):
        means, covariance = self.joint([(name, at)])
        return Normal(means[0], np.sqrt(covariance[0, 0]))

    def joint(self, wanted):
        places = [int(name[1:]) for name, _ in wanted]
        return self.means[places, None], self.covariance[np.ix_(places, places)][..., None]


def case(model, **findings):
    """One case, from a state's name, a list of likelihoods, a number or a text for each variable."""
    layout = Layout(model.variables.values())
    evidence = Evidence(1, layout, np.ones((layout.height, 1)), {}, {})
    for name, value in findings.items():
        variable = model.variables[name]
        if variable.states:
            row = np.eye(len(variable.states))[variable.states.index(value)] if type(value) is str else value
            evidence.likelihoods[layout.spans[name], 0] = row
        elif variable.is_text:
            evidence.texts[name] = [value]
        else:
            evidence.numbers[name] = np.array([value], float)
    return evidence
