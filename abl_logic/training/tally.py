"""What became of the examples of a segment or a loop."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from abl_logic.knowledge import Status


@dataclass
class Tally:
    trained: int = 0
    impossible: int = 0
    budget: int = 0
    rejected: int = 0
    loss_sum: float = 0.0
    loss_weight: int = 0
    approximate: int = 0  # examples whose marginals were estimates

    @classmethod
    def of(cls, size: int, status: np.ndarray, trained: int) -> "Tally":
        """`status` is that of abduction. What a filter drops besides is rejected."""
        if trained == size and not np.count_nonzero(status):
            return cls(trained)
        kinds = Status.IMPOSSIBLE, Status.BUDGET, Status.APPROXIMATE
        impossible, budget, estimates = (int((status == kind).sum()) for kind in kinds)
        impossible, budget = (0, 0) if trained == size else (impossible, budget)
        return cls(trained, impossible, budget, size - trained - impossible - budget, approximate=estimates)

    @property
    def loss(self) -> float | None:
        return self.loss_sum / self.loss_weight if self.loss_weight else None

    @property
    def skipped(self) -> dict[str, int]:
        return {"impossible": self.impossible, "budget": self.budget, "rejected": self.rejected}

    def add_loss(self, loss: Any, weight: int) -> None:
        if isinstance(loss, float):  # a subclass's `train` may return anything
            self.loss_sum += loss * weight
            self.loss_weight += weight

    def __iadd__(self, other: "Tally") -> "Tally":
        self.trained += other.trained
        self.impossible += other.impossible
        self.budget += other.budget
        self.rejected += other.rejected
        self.approximate += other.approximate
        self.loss_sum += other.loss_sum
        self.loss_weight += other.loss_weight
        return self


@dataclass
class Progress:
    """What `train` tells its callback after each segment."""

    step: int  # of this attempt; a restart takes it back to the start
    steps: int
    loop: int
    attempt: int
    loss: float | None  # of this segment
    skipped: dict[str, int] = field(default_factory=dict)  # in this loop
    record: dict[str, Any] | None = None  # the loop's entry in the history, once it has ended
