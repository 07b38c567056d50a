"""Find the mixture of the classes that best explains each bag, under three losses."""

import warnings

import numpy as np
from scipy.optimize import nnls
from sklearn.exceptions import ConvergenceWarning

from abl_logic.jit import jit

# A first step can be tiny only because it starts near a corner. QuaPy takes as many.
MIN_STEPS = 12
MAX_STEPS = 1_000_000


def least_squares(components: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """For each row of `observed`, the p on the simplex that minimises |components @ p - row|, exactly.

    As p sums to 1, the residual is (components - row) @ p, so the task is to find a convex hull's nearest
    point to the origin. Non-negative least squares, with one more row that asks for a sum of 1, gives a
    multiple of that p.
    """
    n = len(components)
    # Too faint to move a unique answer. Among equally good answers, it picks the nearest to the row itself.
    tie_break = 1e-7 * (np.eye(n) - observed[:, :, None])
    ones = np.ones((len(observed), 1, n))
    systems = np.concatenate([components - observed[:, :, None], tie_break, ones], axis=1)
    target = np.eye(2 * n + 1)[-1]
    found = np.array([nnls(system, target, maxiter=100 * n)[0] for system in systems])
    return found / found.sum(axis=1, keepdims=True)


def maximum_likelihood(likelihoods: np.ndarray, start: np.ndarray, tol: float) -> np.ndarray:
    """EM, for the likelihoods [bags, items, classes] of each item under each class."""
    return _fit(likelihoods, np.ones(likelihoods.shape[:2]), start, tol, hellinger=False)


def least_hellinger(components: np.ndarray, observed: np.ndarray, tol: float) -> np.ndarray:
    """The mixture of histograms [bins, classes] that is nearest to each of `observed` [bags, bins]."""
    start = np.full(components.shape[1], 1 / components.shape[1])
    return _fit(np.tile(components, (len(observed), 1, 1)), observed, start, tol, hellinger=True)


def _fit(
    components: np.ndarray, mass: np.ndarray, start: np.ndarray, tol: float, hellinger: bool
) -> np.ndarray:
    found = np.tile(start, (len(mass), 1))
    components, mass = np.ascontiguousarray(components), np.ascontiguousarray(mass)
    if not _climb(components, mass, found, float(tol), hellinger, MAX_STEPS):
        message = f"the estimate still moves after {MAX_STEPS:,} steps: the classes are hard to tell apart"
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return found


@jit
def _climb(
    components: np.ndarray, mass: np.ndarray, found: np.ndarray, tol: float, hellinger: bool, max_steps: int
) -> bool:
    """Update `found` in place, until a step's mean change is under `tol`; say whether every bag got there.

    Both objectives are concave, sum(mass * log(mixed)) and sum(sqrt(mass * mixed)), and each step
    maximises the bound that Jensen's inequality gives, so the optimum is global.
    """
    bags, rows, classes = components.shape
    pull = np.empty(classes)
    converged = 0
    for bag in range(bags):
        p = found[bag]
        for step in range(1, max_steps + 1):
            pull[:] = 0.0
            for row in range(rows):
                mixed = 0.0
                for c in range(classes):
                    mixed += components[bag, row, c] * p[c]
                if mixed > 0:
                    ratio = np.sqrt(mass[bag, row] / mixed) if hellinger else mass[bag, row] / mixed
                    for c in range(classes):
                        pull[c] += components[bag, row, c] * ratio
            total = 0.0
            for c in range(classes):
                pull[c] *= p[c] * pull[c] if hellinger else p[c]
                total += pull[c]
            change = 0.0
            if total > 0:  # otherwise no class explains any of the bag, and the start is as good as any
                for c in range(classes):
                    change += abs(pull[c] / total - p[c]) / classes
                    p[c] = pull[c] / total
            if change < tol and step >= MIN_STEPS:
                converged += 1
                break
    return converged == bags
