from collections import Counter
from itertools import product

import numpy as np
import pytest
from scipy import stats

from abl_logic import InputError
from abl_logic.quantify import APP, UPP

LABELS = np.array(list("cab" * 3 + "aaaaab"))


def test_app_visits_each_grid_point_as_often_as_asked():
    bags = LABELS[APP(bag_size=8, n_prevalences=5, repeats=3).indices(LABELS)]
    counts = Counter(tuple(bag.tolist().count(label) for label in "abc") for bag in bags)
    assert counts == {point: 3 for point in product(range(0, 9, 2), repeat=3) if sum(point) == 8}


def test_upp_is_uniform_on_the_simplex():
    bags = LABELS[UPP(bag_size=301, repeats=1000).indices(LABELS)]
    for label in "abc":
        assert stats.kstest((bags == label).mean(axis=1), stats.beta(1, 2).cdf).pvalue > 0.01
    assert abs((bags[:, 0] == "a").mean() - 1 / 3) < 0.05  # a place in the bag says nothing


def test_bags_come_with_their_true_prevalence():
    for items, prevalence in UPP(bag_size=7, repeats=20).bags(LABELS.tolist(), LABELS):
        assert prevalence == pytest.approx([items.count(label) / 7 for label in "abc"])


def test_the_seed_fixes_the_bags():
    assert np.array_equal(UPP().indices(LABELS), UPP().indices(LABELS))
    assert not np.array_equal(UPP().indices(LABELS), UPP(random_state=1).indices(LABELS))


@pytest.mark.parametrize(
    ("protocol", "message"),
    [
        (APP(), "100,150,050 bags.*UPP"),
        (UPP(bag_size=0), "bag_size"),
        (APP(n_prevalences=1), "n_prevalences"),
    ],
)
def test_refusals(protocol, message):
    with pytest.raises(InputError, match=message):
        protocol.indices(range(10))
