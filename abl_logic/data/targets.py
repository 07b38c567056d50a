"""What a method finds for a batch, and the model is then taught."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from abl_logic.data.rows import Arrays, Index, choose, take
from abl_logic.knowledge import Status

USABLE = Status.OPTIMAL.value  # NumPy compares with a plain int several times faster.
APPROXIMATE = Status.APPROXIMATE.value  # usable too
REJECTED = max(Status) + 1


class Targets(NamedTuple):
    """Labels are column indices; soft labels have one more axis, over the values."""

    status: np.ndarray  # a `Status`, or REJECTED
    best: Callable[[], Arrays]  # a soft method needs them only if somebody looks
    soft: Arrays | None = None
    beliefs: Mapping[Any, np.ndarray] = {}  # in each unknown: [examples, values]
    runners_up: Sequence[Arrays] = ()  # to be taught in turn, after the best
    is_revised: bool = False  # by a user, since the method found them

    @property
    def usable(self) -> np.ndarray:
        return (self.status == USABLE) | (self.status == APPROXIMATE)

    def __getitem__(self, index: Index) -> "Targets":  # type: ignore[override]
        soft, beliefs, runners_up = take([self.soft, dict(self.beliefs), list(self.runners_up)], index)
        return Targets(
            self.status[index], lambda: take(self.best(), index), soft, beliefs, runners_up, self.is_revised
        )

    def revised(self, labels: Arrays, usable: np.ndarray) -> "Targets":
        """With other labellings. One that differs from the best replaces all else for its example."""
        before = self.best()
        labels = {group: _as_wide(labels[group], rows) for group, rows in before.items()}
        differs = [
            (labels[g] != rows).reshape(len(rows), -1).any(1) for g, rows in before.items() if rows.size
        ]
        changed = np.any([~self.usable, *differs], 0)
        soft = self.soft and choose(changed, certain(labels, self.soft), self.soft)
        status = np.where(usable, USABLE, np.where(self.usable, REJECTED, self.status))
        runners_up = [choose(changed, labels, others) for others in self.runners_up]
        return Targets(status, labels.copy, soft, self.beliefs, runners_up, True)

    @classmethod
    def given(cls, labels: Arrays, usable: np.ndarray) -> "Targets":
        return cls(np.where(usable, USABLE, Status.IMPOSSIBLE), labels.copy, is_revised=True)


def certain(labels: Arrays, like: Arrays) -> Arrays:
    """The soft labels that stand for these hard ones."""
    return {g: (labels[g][..., None] == np.arange(soft.shape[-1])).astype(float) for g, soft in like.items()}


def _as_wide(labels: np.ndarray, like: np.ndarray) -> np.ndarray:
    wide = np.full(like.shape, -1)
    wide[:, : labels.shape[1]] = labels[:, : like.shape[1]]
    return wide
