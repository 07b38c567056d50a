"""In how many ways the stages reach each total, in integers of any size."""

import time
from collections import Counter

import numpy as np

Ways = tuple[tuple[int, int], ...]
"""A stage as a polynomial: each of its shifts, from 0 up, with the number of options that have it."""

_OFTEN = 8


def ways_to_totals(stages: Counter[Ways], deadline: float) -> np.ndarray | None:
    """The product of the polynomials, each as often as it is counted; None if the time runs out."""
    product = _powers({ways: times for ways, times in stages.items() if times >= _OFTEN}, deadline)
    for ways in stages.elements():
        if time.monotonic() > deadline:
            return None
        product = _times(product, ways) if stages[ways] < _OFTEN else product
    return product


def _powers(stages: dict[Ways, int], deadline: float) -> np.ndarray:
    """For F, the product of each P to its power n, F'/F is the sum of n P'/P: say, R/Q.

    So F'Q = FR, which gives each coefficient of F from a few before it, however great the powers.
    """
    below, above, start, degree = np.ones(1, object), np.zeros(1, object), 1, 0  # Q, and R times x
    for ways, power in stages.items():
        slope = tuple((shift, power * shift * count) for shift, count in ways)
        below, above = _times(below, ways), _times(above, ways) + _times(below, slope)
        start, degree = start * ways[0][1] ** power, degree + power * ways[-1][0]
    terms = [(back, q, r) for back, (q, r) in enumerate(zip(below, above, strict=True)) if back and (q or r)]
    found = [start]
    while (at := len(found)) <= degree and time.monotonic() <= deadline:
        known = sum((r - (at - back) * q) * found[at - back] for back, q, r in terms if back <= at)
        found.append(known // (at * below[0]))
    return np.array(found, object)


def _times(coefficients: np.ndarray, ways: Ways) -> np.ndarray:
    product = np.zeros(len(coefficients) + ways[-1][0], object)
    for shift, count in ways:
        product[shift : shift + len(coefficients)] += coefficients if count == 1 else count * coefficients
    return product
