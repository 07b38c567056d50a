"""Early stopping: end a run that no longer improves on held-out examples, and keep its best weights."""

import math
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

from abl_logic.errors import InputError

_SMALLER_IS_BETTER = ("loss", "error")


def score_of(scores: dict[str, Any], monitor: str | None) -> tuple[str, float] | None:
    """The metric named; by default one that needs no true labels, or else the first."""
    numbers = {name: float(value) for name, value in scores.items() if isinstance(value, Real)}
    if monitor is not None and monitor not in numbers:
        raise InputError(f"monitor is {monitor!r}, but the metrics are: {', '.join(numbers) or 'none'}")
    name = monitor or next((name for name in ("reasoning_accuracy", *numbers) if name in numbers), None)
    return None if name is None else (name, numbers[name])


@dataclass
class Stopping:
    patience: int
    waited: int = 0  # evaluations since the best, or since training was restarted
    best: float = -math.inf
    kept: dict[str, Any] = field(default_factory=dict)  # training as it stood at the best evaluation

    def improves(self, score: tuple[str, float] | None) -> bool:
        if score is None:
            raise InputError("patience needs a metric, but val_data has neither results nor true labels")
        value = -score[1] if score[0].endswith(_SMALLER_IS_BETTER) else score[1]
        self.waited = 0 if value > self.best else self.waited + 1
        self.best = max(self.best, value)
        return not self.waited

    @property
    def is_over(self) -> bool:
        return self.waited >= self.patience
