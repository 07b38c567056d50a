"""What the sweeps in lanes compute for themselves."""

import numpy as np

from abl_logic.engines.diagram.lanes import exp


def test_the_exponential_is_the_c_librarys():
    powers = -np.append(0, np.geomspace(1e-20, 708, 500))
    found = np.array([exp(power) for power in powers])
    np.testing.assert_allclose(found, np.exp(powers), rtol=5e-16)
    assert found.max() == 1
    with np.errstate(all="ignore"):
        assert exp(-709.0) == exp(-1e300) == exp(-np.inf) == 0 and np.isnan(exp(np.nan))
