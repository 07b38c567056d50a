"""Learning the priors of a knowledge base's unknowns along with the model, by incremental EM."""

import math
from typing import Any

import numpy as np
import torch

from abl_logic.knowledge import KnowledgeBase
from abl_logic.training.schedule import Schedule

_WINDOW = 4096  # examples; older beliefs came from a worse model
_LEAST_SHARE = 1e-9  # a value that fell to zero could never come back


class PriorLearner:
    """Each prior is the mean belief of the latest examples; those yet to be seen believe the first prior."""

    def __init__(self, kb: KnowledgeBase, schedule: Schedule) -> None:
        self._kb = kb
        slots = min(schedule.steps_a_loop, math.ceil(_WINDOW / schedule.segment_size))
        first = {
            name: np.array(list(prior.values()))
            for name, prior in kb.priors.items()
            if name not in kb.declarations.hypotheses
        }
        self._floors = {name: _LEAST_SHARE * (prior > 0) for name, prior in first.items()}
        self._beliefs = {
            name: np.tile(prior * schedule.segment_size, (slots, 1)) for name, prior in first.items()
        }

    def observe(self, step: int, found: dict[Any, np.ndarray]) -> None:
        for name, window in self._beliefs.items():
            if (beliefs := found.get(name)) is None:
                continue  # a subclass abduced in its own way
            window[step % len(window)] = beliefs.sum(0)
            if (total := window.sum(0)).any():
                self._set(name, np.maximum(total / total.sum(), self._floors[name]))

    def state_dict(self) -> dict[Any, Any]:
        return {
            name: {"beliefs": torch.tensor(window), "prior": list(self._kb.priors[name].values())}
            for name, window in self._beliefs.items()
        }

    def load_state_dict(self, state: dict[Any, Any]) -> None:
        for name, saved in state.items():
            self._beliefs[name] = saved["beliefs"].numpy().copy()
            self._set(name, np.array(saved["prior"]))

    def _set(self, name: Any, shares: np.ndarray) -> None:
        self._kb.set_prior(name, dict(zip(self._kb.priors[name], shares.tolist(), strict=True)), learned=True)
