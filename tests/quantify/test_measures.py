import math

import numpy as np
import pytest

from abl_logic import InputError
from abl_logic.quantify import ae, kld, nae, nkld, nrae, rae, se

MEASURES = [ae, nae, se, rae, nrae, kld, nkld]


def test_kld_is_one_number_and_takes_the_truth_first():
    assert kld([0.5, 0.5], [0.25, 0.75]) == pytest.approx(0.143841, abs=1e-6)
    assert np.ndim(kld([0.5, 0.5], [0.25, 0.75])) == 0


@pytest.mark.parametrize("measure", [ae, nae, se, rae, kld, nkld])
def test_a_perfect_estimate_with_an_absent_class_has_no_error(measure):
    assert measure([1, 0], [1, 0]) == 0


def test_values_worked_out_by_hand():
    true, estimate = [0.5, 0.3, 0.2], [0.4, 0.2, 0.4]
    divergence = 0.5 * math.log(1.25) + 0.3 * math.log(1.5) + 0.2 * math.log(0.5)
    relative = 0.2 + 1 / 3 + 1
    expected = [
        0.4 / 3,
        0.25,
        0.02,
        relative / 3,
        relative / 6,
        divergence,
        2 / (1 + math.exp(-divergence)) - 1,
    ]
    assert [measure(true, estimate) for measure in MEASURES] == pytest.approx(expected)
    assert [measure([true, true], [estimate, true])[0] for measure in MEASURES] == pytest.approx(expected)


def test_smoothing_keeps_an_absent_class_finite():
    assert kld([0.5, 0.5], [1, 0]) == rae([1, 0], [0.5, 0.5]) == math.inf
    assert kld([0.5, 0.5], [1, 0], eps=0.5) == pytest.approx(kld([0.5, 0.5], [0.75, 0.25]))
    with pytest.raises(InputError, match="pass eps"):
        nrae([1, 0], [0.5, 0.5])


@pytest.mark.parametrize("estimate", [[3, 7], [1.5, -0.5], [math.nan, 1], [0.2, 0.3, 0.5], 1.0, []])
def test_what_is_no_prevalence_is_refused(estimate):
    with pytest.raises(InputError, match="estimate"):
        ae([0.5, 0.5], estimate)
