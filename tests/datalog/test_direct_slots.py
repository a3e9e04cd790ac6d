"""Keys of small codes have slots to themselves, and the others are hashed. The results are the same."""

from random import Random

import pytest

import expert
from expert.util import switches

CLOSURE = """
predicate edge(a: number, b: number)
predicate path(a: number, b: number)
if edge(?x, ?y) then path(?x, ?y)
if path(?x, ?y) and edge(?y, ?z) then path(?x, ?z)
"""


def best_paths(edges):
    """The certainty of each path is that of the weakest edge on its best route, by Floyd and Warshall."""
    best, nodes = dict(edges), {node for edge in edges for node in edge}
    for middle in nodes:
        for start in (each for each in nodes if (each, middle) in best):
            for end in (each for each in nodes if (middle, each) in best):
                best[start, end] = max(best.get((start, end), 0), min(best[start, middle], best[middle, end]))
    return best


@pytest.mark.slow
@pytest.mark.parametrize("certainties", [[1], [1, 1, 0.5, 0.75]])
@pytest.mark.parametrize("mode", ["interpreted", "compiled"])
@pytest.mark.parametrize("seed", range(4))
def test_a_closure_stays_right_as_its_codes_outgrow_their_bits(seed, mode, certainties, monkeypatch):
    monkeypatch.setenv("EXPERT_KERNELS", mode)
    monkeypatch.setattr(switches, "SMALLEST_DIRECT_INDEX", 1)
    monkeypatch.setattr(switches, "DELETIONS_BETWEEN_VACUUMS", 50)
    random, session, edges, nodes = Random(seed), expert.loads(CLOSURE).session(), {}, []
    for newcomers in (range(16), range(16, 32), [32, 1000, -1, 0.5, 2**31 - 1]):
        nodes += newcomers
        for _ in range(4):
            for edge in random.sample(sorted(edges), min(len(edges), 2)):
                session.remove("edge", *edge)
                del edges[edge]
            for edge in {(random.choice(nodes), random.choice(nodes)) for _ in range(12)} - edges.keys():
                edges[edge] = random.choice(certainties)
                session.add("edge", *edge, cf=edges[edge])
            found = {(row["x"], row["y"]): row["cf"] for row in session.query("path(?x, ?y)")}
            assert found == best_paths(edges)
