"""Short runs of the model, each under one program and from the same first weights."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from abl_logic.data.rows import Arrays, take
from abl_logic.knowledge import KnowledgeBase
from abl_logic.knowledge.space import numbering
from abl_logic.learning.recipe import rise_and_fall
from abl_logic.learning.storage import host_copy

if TYPE_CHECKING:
    from abl_logic.training.loop import Steps

_INPUTS_A_STEP, _FEWEST_EXAMPLES = 128, 8
_TAUGHT = 0.3  # the share of a run that follows a teacher


class Heats:
    def __init__(self, steps: "Steps", rows: np.ndarray, seed: int) -> None:
        self._steps, self._rows, self._random = steps, rows, np.random.default_rng([seed, 8])
        self._first = host_copy(steps.model.state_dict())
        self.size = min(len(rows), max(_FEWEST_EXAMPLES, round(_INPUTS_A_STEP / steps.batch.lengths.mean())))

    def run(self, kb: KnowledgeBase, count: int, teacher: tuple[np.ndarray, Arrays] | None) -> None:
        """`count` steps. A teacher is some examples and soft labels for them, which the run begins with."""
        steps, passes = self._steps, math.ceil(count * self.size / len(self._rows))
        steps.use(kb)
        self.restore()
        order = np.concatenate([self._random.permutation(self._rows) for _ in range(passes)])
        with self._own_rates() as rates:
            for step in range(count):
                for group, rate in rates:
                    group["lr"] = rate * rise_and_fall(step, count)
                if teacher and step < _TAUGHT * count:
                    some = self._random.choice(len(teacher[0]), self.size)
                    labels = steps.method.columns.shares_to_model(take(teacher[1], some))
                    steps.model.teach(steps.batch[teacher[0][some]], labels)
                else:
                    with numbering(rows := order[step * self.size : (step + 1) * self.size]):
                        steps.step(rows, steps.may_soften)

    def weights(self) -> list[dict[str, Any]]:
        return [host_copy(network.model.state_dict()) for network in self._steps.model.distinct_networks]

    def restore(self, weights: list[dict[str, Any]] | None = None) -> None:
        """Everything as it was before the first run, but for those `weights`."""
        self._steps.model.load_state_dict(host_copy(self._first))
        for network, its in zip(self._steps.model.distinct_networks, weights or (), strict=False):
            network.model.load_state_dict(its)

    @contextmanager
    def _own_rates(self) -> Iterator[list[tuple[dict[str, Any], float]]]:
        """Each group of weights with its highest rate. A long run's schedule would still be warming up."""
        networks = self._steps.model.distinct_networks
        groups = [group for network in networks for group in network.optimizer.param_groups]
        kept = [(network.scheduler, network.save_interval) for network in networks]
        for network in networks:
            network.scheduler = network.save_interval = None
        try:
            yield [(each, float(each.get("max_lr", each.get("initial_lr", each["lr"])))) for each in groups]
        finally:
            for network, its in zip(networks, kept, strict=True):
                network.scheduler, network.save_interval = its
