"""Which examples each step of a run takes."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from abl_logic.data.rows import Index
from abl_logic.errors import InputError

Draw = Callable[[int], list[np.ndarray]]  # from a seed to the batches of one pass of a user's loader


@dataclass
class Schedule:
    """A step is one segment. Its examples follow from the seed, the attempt and the step alone."""

    examples: int
    segment_size: int
    steps_a_loop: int
    steps: int
    shuffle: bool
    seed: int
    draw: Draw | None
    keeps_batches: bool  # those of the loader are the segments
    _loop: tuple[int, int] | None = None
    _segments: list[Index] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        examples: int,
        loops: float,
        segment_size: int | float | None,
        shuffle: bool,
        seed: int,
        draw: Draw | None = None,
    ) -> "Schedule":
        if not 0 < loops < math.inf or seed < 0:
            raise InputError(
                f"loops must be positive and the seed not negative, but they are {loops} and {seed}"
            )
        batches = draw(0) if draw else []
        examples = sum(map(len, batches)) if draw else examples
        if not examples:
            raise InputError("there are no examples: the loader gives no batch")
        if keeps_batches := bool(batches) and segment_size is None:
            size, steps_a_loop = len(batches[0]), len(batches)
        else:
            size = _count(1.0 if segment_size is None else segment_size, examples)
            steps_a_loop = math.ceil(examples / size)
        steps = max(1, math.ceil(round(loops * steps_a_loop, 9)))
        return cls(examples, size, steps_a_loop, steps, shuffle, seed, draw, keeps_batches)

    def segment(self, step: int, attempt: int) -> Index:
        loop, position = divmod(step, self.steps_a_loop)
        if self._loop != (attempt, loop):
            self._loop, self._segments = (attempt, loop), self._segments_of(attempt, loop)
        return self._segments[position % len(self._segments)]

    def rows(self) -> np.ndarray:
        """The examples that training may look at."""
        return np.unique(np.concatenate(self.draw(0))) if self.draw else np.arange(self.examples)

    def _segments_of(self, attempt: int, loop: int) -> list[Index]:
        random = np.random.default_rng([self.seed, attempt, loop, 1])
        spans = [
            slice(start, start + self.segment_size) for start in range(0, self.examples, self.segment_size)
        ]
        reorders = self.shuffle or attempt  # A restart in the same order would retrace the same steps.
        if not self.draw:
            order = random.permutation(self.examples) if reorders else None
            return [span if order is None else order[span] for span in spans]
        batches = self.draw(int(random.integers(2**31)))
        if self.keeps_batches:
            return [
                batches[at] for at in (random.permutation(len(batches)) if reorders else range(len(batches)))
            ]
        order = random.permutation(np.concatenate(batches)) if reorders else np.concatenate(batches)
        return [order[span] for span in spans]


def _count(segment_size: int | float, examples: int) -> int:
    is_share = isinstance(segment_size, float)
    if not 0 < segment_size <= (1 if is_share else math.inf):
        raise InputError(f"segment_size is a positive count, or a share up to 1.0, not {segment_size}")
    # Rounding first keeps 0.29 * 100, which is 28.999999999999996, at 29.
    return max(1, int(round(segment_size * examples, 9))) if is_share else min(int(segment_size), examples)
