"""A bootstrap interval from each unit's influence on a score."""

import numpy as np
from scipy.special import ndtri, stdtrit


def interval_around(
    strata: list[np.ndarray], confidence: float, count: int, random: np.random.Generator
) -> np.ndarray:
    """How far below and above the score the interval reaches.

    A resample moves the score, to first order, by the summed influence of the units that it draws.
    """
    strata = [units - units.mean() for units in strata if np.ptp(units) > 1e-12]
    if not strata:
        return np.zeros(2)
    shifts = np.zeros(count)
    for units in strata:
        for some in np.array_split(shifts, 1 + count * len(units) // 2_000_000):
            # Drawing one unit fewer gives a small stratum its full variance.
            some += random.choice(units, (len(some), len(units) - 1)).mean(axis=1) * len(units)
    # With few units the spread is itself uncertain: widen by Student's t, at Welch's degrees of freedom.
    variances, sizes = np.transpose([(units @ units, len(units)) for units in strata])
    freedom, upper = variances.sum() ** 2 / (variances**2 / (sizes - 1)).sum(), (1 + confidence) / 2
    return np.quantile(shifts, [1 - upper, upper]) * stdtrit(freedom, upper) / ndtri(upper)
