"""The cheapest minimal sets of observations that entail a conclusion, by implicit hitting sets."""

import time
from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

from abl_logic.diagnosis.minimal import minimal
from abl_logic.errors import BudgetError

Holds = Callable[[Sequence[int]], bool]

# The solver stops within an absolute gap of 1e-6; scaling the costs makes that negligible.
_COST_SCALE = 1e4


def cheapest_justifications(
    costs: np.ndarray, entails: Holds, consistent: Holds, k: int, deadline: float
) -> list[list[int]]:
    """Up to k minimal sets of observations, by index, that are consistent and entail the conclusion.

    Where a set falls short, it is grown as far as it still does. Every justification then holds one of the
    observations left out, and the next candidate is the cheapest set that meets all such demands.
    """
    if not len(costs):
        return [[]] if entails([]) else []
    everything = range(len(costs))
    demands: list[LinearConstraint] = []
    found: list[list[int]] = []
    while len(found) < k and (candidate := _cheapest(costs, demands, deadline)) is not None:
        if entails(candidate):
            candidate = minimal(candidate, entails)
            demands.append(LinearConstraint(np.isin(everything, candidate), ub=len(candidate) - 1))
            if consistent(candidate):
                found.append(candidate)
        else:
            for index in np.argsort(costs, kind="stable").tolist():
                if index not in candidate and not entails([*candidate, index]):
                    candidate.append(index)
            demands.append(LinearConstraint(~np.isin(everything, candidate), lb=1))
    return found


def _cheapest(costs: np.ndarray, demands: list[LinearConstraint], deadline: float) -> list[int] | None:
    if (seconds := deadline - time.monotonic()) > 0:
        options = {"mip_rel_gap": 0, "time_limit": seconds}
        best = milp(
            _COST_SCALE * costs, constraints=demands, integrality=1, bounds=Bounds(0, 1), options=options
        )
        if best.status == 0:
            return np.flatnonzero(best.x > 0.5).tolist()
        if best.status == 2:  # infeasible
            return None
    raise BudgetError("ranking the justifications ran out of time: lower k or raise budget")
