import numpy as np
import pytest

from abl_logic import InputError
from abl_logic.abx import Dataset, pairwise_distances
from tests.abx import oracle

NAMES = ["angular", "euclidean", "kl_symmetric", "identical"]


def distances(items, name):
    return pairwise_distances(Dataset.from_numpy(items, {"id": range(len(items))}), name)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-4), (np.float64, 1e-9)])
@pytest.mark.parametrize("lengths", [[1] * 35, [1, 2, 5, 3] * 4 + [1, 41, 7]])
@pytest.mark.parametrize("name", NAMES)
def test_distances_match_brute_force(name, lengths, dtype, tolerance):
    random = np.random.default_rng(0)
    draw = {"kl_symmetric": random.random, "identical": lambda shape: random.integers(2, size=shape)}
    items = [draw.get(name, random.standard_normal)((n, 3)).astype(dtype) for n in lengths]
    expected = np.array([[oracle.item_distance(name, x.tolist(), y.tolist()) for y in items] for x in items])
    apart = ~np.eye(len(items), dtype=bool)
    np.testing.assert_allclose(distances(items, name)[apart], expected[apart], atol=tolerance, rtol=0)


@pytest.mark.parametrize("frames", [1, 3])
@pytest.mark.parametrize("name", NAMES)
def test_equal_items_tie_exactly_wherever_they_stand(name, frames):
    items = np.random.default_rng(0).random((7, frames, 101), np.float32)
    copies = np.arange(45) % 7
    assert (distances(items[copies], name) == distances(items, name)[np.ix_(copies, copies)]).all()


def test_angles_of_zero_opposite_and_parallel_frames():
    found = distances([[0, 0], [1, 3], [7e-200, 21e-200], [-1e200, -3e200]], "angular")
    expected = [[0, 0.5, 0.5, 0.5], [0.5, 0, 0, 1], [0.5, 0, 0, 1], [0.5, 1, 1, 0]]
    np.testing.assert_allclose(found, expected, atol=1e-7)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_euclidean_distance_neither_overflows_nor_vanishes(scale):
    items = np.array([[[3, 0]] * 2, [[0, 4]] * 2], np.float32) * np.float32(scale)
    assert distances(items, "euclidean")[0, 1] / scale == pytest.approx(5)


def test_kl_refuses_what_is_not_a_probability():
    with pytest.raises(InputError, match="item 1 holds -1"):
        distances([[0.5, 0.5], [-1, 2]], "kl_symmetric")


def test_unknown_distance_lists_the_choices():
    with pytest.raises(InputError, match="'manhattan': choose from angular"):
        distances([[1], [2]], "manhattan")
