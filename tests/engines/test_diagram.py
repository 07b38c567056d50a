import numpy as np
import pytest

from abl_logic.engines.diagram.diagram import Diagram


def paths(diagram, node=0):
    if node == len(diagram.first) - 2:
        return [()]
    edges = range(diagram.first[node], diagram.first[node + 1])
    return [(diagram.value[edge], *rest) for edge in edges for rest in paths(diagram, diagram.child[edge])]


@pytest.mark.parametrize("seed", range(30))
def test_a_table_becomes_its_smallest_diagram(seed):
    rng = np.random.default_rng(seed)
    rows = rng.integers(rng.integers(1, 4, size=4), size=(rng.integers(0, 40), 4))
    order = rng.permutation(4)
    diagram, distinct = Diagram.from_rows(rows, order), sorted(set(map(tuple, rows[:, order])))
    assert paths(diagram) == distinct
    futures = {
        frozenset(other[depth:] for other in distinct if other[:depth] == row[:depth])
        for row in distinct
        for depth in range(5)
    }
    assert len(diagram.first) - 1 == max(len(futures), 2)
    assert diagram.assignments(np.full(4, -1), counted=2) == len(set(map(tuple, rows[:, :2])))
