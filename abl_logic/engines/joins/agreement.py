"""Weighted mini-buckets (Liu and Ihler): moving weight between a variable's copies until they agree.

However the weight is divided, Hölder's inequality makes the sweep's total an upper bound, and the least bound
is where the copies' marginals are equal. That bound is convex in the weights, as the true total is, so a
network can be trained on it. Belief propagation's estimate is not, and training finds where it is too low.
"""

from typing import NamedTuple

import numpy as np

from abl_logic.engines.joins.sweeps import Lanes


class Patience(NamedTuple):
    gap: float  # the most that a copy's probability may differ from their mean
    rounds: int


ROUGH, CLOSE, FINE = Patience(1e-2, 100), Patience(1e-4, 200), Patience(1e-7, 500)

_LEAST = 1e-280  # probability
_LONGEST_STEP = 4.0
_MOMENTUM, _MOST_GAIN, _SLOWER, _FASTER = 0.8, 0.8, 0.6, 1.2


class Agreement:
    def __init__(self, copies: np.ndarray) -> None:
        from scipy import sparse  # It is slow to import.

        self._slots, self._lines = copies.T
        _, slot, counts = np.unique(self._slots, return_inverse=True, return_counts=True)
        self._shares = 1 / counts[slot, None]
        member = sparse.csr_array((np.ones(len(slot)), (np.arange(len(slot)), slot)))
        # It takes from each copy the mean of its slot's copies.
        self._centre = sparse.csr_array(sparse.identity(len(slot)) - member @ member.T * self._shares)

    def totals(self, lanes: Lanes, patience: Patience) -> np.ndarray:
        """In place of `collect`. Each example stops by itself, so the rest of its batch does not matter.

        All copies move at once, which can overshoot: so one that turns back loses its momentum and slows.
        """
        lines, looped, centre = self._lines, lanes.joins.looped, self._centre
        lanes.messages[lines] = lanes.messages[self._slots] * self._shares
        totals = lanes.collect(lanes.clusters)
        step, before, gain = (np.full((len(lines), len(totals)), each) for each in (0.0, 0.0, _MOST_GAIN))
        for _ in range(patience.rounds):
            lanes.distribute(looped)
            marginals = lanes.marginals[lines]
            is_open = (abs(centre @ marginals).max(axis=0) > patience.gap) & (totals > -np.inf)
            if not is_open.any():
                break
            excess = centre @ np.log(marginals + _LEAST)
            gain = np.minimum(gain * np.where(excess * before < 0, _SLOWER, _FASTER), _MOST_GAIN)
            push = gain * self._shares * excess / (1 + abs(excess) / _LONGEST_STEP)
            step, before = centre @ (_MOMENTUM * step * (step * excess < 0) - push) * is_open, excess
            lanes.messages[lines] += step
            totals = lanes.collect(looped)
        return totals
