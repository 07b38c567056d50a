"""Which examples each step of a run takes."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from abl_logic.data.packed import Index
from abl_logic.errors import InputError


@dataclass
class Plan:
    """A step is one segment. Its examples follow from the seed, the attempt and the step alone."""

    examples: int
    segment_size: int
    steps: int
    shuffle: bool
    seed: int

    @classmethod
    def of(cls, examples: int, loops: float, segment_size: int | float, shuffle: bool, seed: int) -> "Plan":
        is_share = isinstance(segment_size, float)
        if not 0 < segment_size <= (1 if is_share else math.inf):
            raise InputError(f"segment_size is a positive count, or a share up to 1.0, not {segment_size}")
        if not 0 < loops < math.inf or seed < 0:
            raise InputError(
                f"loops must be positive and the seed not negative, but they are {loops} and {seed}"
            )
        # Rounding first keeps 0.29 * 100, which is 28.999999999999996, at 29.
        size = (
            max(1, int(round(segment_size * examples, 9))) if is_share else min(int(segment_size), examples)
        )
        return cls(
            examples, size, max(1, math.ceil(round(loops * math.ceil(examples / size), 9))), shuffle, seed
        )

    @property
    def steps_a_loop(self) -> int:
        return math.ceil(self.examples / self.segment_size)

    def segment(self, step: int, attempt: int) -> Index:
        loop, position = divmod(step, self.steps_a_loop)
        span = slice(position * self.segment_size, (position + 1) * self.segment_size)
        # A restart in the same order would retrace the same steps.
        return _order(self.examples, self.seed, attempt, loop)[span] if self.shuffle or attempt else span


@lru_cache(maxsize=1)
def _order(examples: int, seed: int, attempt: int, loop: int) -> np.ndarray:
    return np.random.default_rng([seed, attempt, loop, 1]).permutation(examples)
