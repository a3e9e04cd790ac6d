"""Households for OpenFisca's template country, and OpenFisca's own run of them."""

from collections.abc import Callable
from datetime import date
from functools import cache

import numpy as np
import pyarrow as pa

GOALS = ["disposable_income", "total_taxes", "total_benefits", "parenting_allowance"]
_MONTH = date(2017, 1, 1)
_ROLES, _OCCUPANCIES = ["adult", "child"], ["owner", "tenant", "free_lodger", "homeless"]


def households(count: int) -> pa.Table:
    """Households of one to four people, of whom the first is an adult."""
    random = np.random.default_rng(0)
    offsets = np.append(0, random.integers(1, 5, count).cumsum())
    people = offsets[-1]
    is_child = random.random(people) < 0.6
    is_child[offsets[:-1]] = False
    days_old = np.where(is_child, random.integers(1, 6500, people), random.integers(6600, 32_000, people))
    person = {
        "role": pa.array(_ROLES).take(is_child.view(np.uint8)),
        "birth": np.datetime64(_MONTH) - days_old,
        "salary": random.lognormal(8, 0.8, people).round(2) * (~is_child & (random.random(people) < 0.7)),
        "capital_returns": random.exponential(300, people).round(2) * (random.random(people) < 0.2),
    }
    return pa.table(
        {
            "period": np.full(count, np.datetime64(_MONTH)),
            "accommodation_size": random.integers(10, 200, count) * 1.0,
            "rent": random.uniform(0, 2000, count).round(2),
            "occupancy": pa.array(_OCCUPANCIES).take(random.integers(0, 4, count)),
            "person": pa.ListArray.from_arrays(offsets, pa.record_batch(person).to_struct_array()),
        }
    )


@cache
def _system():
    from openfisca_country_template import CountryTaxBenefitSystem

    return CountryTaxBenefitSystem()


def openfisca(table: pa.Table) -> Callable[[], dict[str, np.ndarray]]:
    """Returns a call that builds a simulation of the households and calculates the goals.

    It starts from arrays in OpenFisca's own types and codes. It fills in the populations directly, which is
    quicker than each way that `SimulationBuilder` has.
    """
    from openfisca_core.periods import period
    from openfisca_core.simulations import Simulation

    system, month, lists = _system(), period(f"{_MONTH:%Y-%m}"), table["person"].combine_chunks()
    people, homes = pa.Table.from_struct_array(lists.flatten()), lists.value_parent_indices().to_numpy()
    roles = np.array(system.group_entities[0].flattened_roles).take(_codes(people["role"], _ROLES))
    inputs = {name: people[name].to_numpy().astype(np.float32) for name in ("salary", "capital_returns")}
    inputs |= {name: table[name].to_numpy().astype(np.float32) for name in ("accommodation_size", "rent")}
    inputs["birth"] = people["birth"].to_numpy()
    statuses = system.variables["housing_occupancy_status"].possible_values
    inputs["housing_occupancy_status"] = statuses.encode(_codes(table["occupancy"], _OCCUPANCIES))

    def run() -> dict[str, np.ndarray]:
        populations = system.instantiate_entities()
        person, household = populations["person"], populations["household"]
        person.count, household.count = len(people), len(table)
        household.members_entity_id, household.members_role = homes, roles
        simulation = Simulation(system, populations)
        for name, values in inputs.items():
            simulation.set_input(name, month, values)
        return {goal: simulation.calculate(goal, month) for goal in GOALS}

    return run


def _codes(words: pa.ChunkedArray, vocabulary: list[str]) -> np.ndarray:
    return np.array([vocabulary.index(word) for word in words.to_pylist()])
