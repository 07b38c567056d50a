"""Notice, with no true labels, that a network has settled on a wrong reading, and mend it."""

import logging
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..data.list_data import ListData
from ..learning import ABLModel
from ..learning.head import reorder_rows
from ..reasoning import Reasoner
from .plan import Plan
from .probe import Probe, Reading
from .renaming import better_names

logger = logging.getLogger("abl_logic")

_GLANCE, _LOOK = 256, 1024  # inputs in the first look, and in the closer one that a bad reading earns
_FEWEST_INPUTS = 200  # with fewer, a reading is mostly noise
_HEALTHY, _POOR = 0.06, 0.2  # shares of labels revised
_SURE = 0.4
_PROGRESS = 0.85  # a share revised that has not fallen to this part of the last one is flat
_MOST_SWEEPS = 120


class Watch:
    def __init__(
        self, model: ABLModel, reasoner: Reasoner, data: ListData, plan: Plan, say: Callable[[str], None]
    ) -> None:
        self.model, self.reasoner, self.data, self.plan, self._say = model, reasoner, data, plan, say
        self._length = float(data.length.mean())
        self._sample = np.random.default_rng([plan.seed, 2]).permutation(len(data))[: self._examples(_LOOK)]
        self._next = max(1, min(plan.steps // 8, math.ceil(8000 / (self._length * plan.segment_size))))
        self._revised = 1.0

    @staticmethod
    def suits(model: ABLModel, reasoner: Reasoner, data: ListData) -> bool:
        """Other models start afresh at each fit, and attributes are not classes to mix up."""
        all_networks = len(model.networks) == len(model.models)
        return all_networks and bool(reasoner.kb.concepts) and data.length.sum() >= _FEWEST_INPUTS

    def is_due(self, step: int) -> bool:
        return step in (self._next, self.plan.steps)

    def check(self, step: int) -> Reading | None:
        """Relabel the classes if that helps. If the network is stuck even so, returns how it stands."""
        reading = self._probe(_GLANCE).read()
        before, stuck = self._revised, False
        if reading and reading.revised > _HEALTHY and reading.confidence > _SURE / 2:
            is_flat = reading.revised > _PROGRESS * before
            if is_flat or step == self.plan.steps:
                relabelled = self._relabel(step)
                reading = self._probe(_LOOK).read()
                stuck = bool(
                    reading
                    and is_flat
                    and not relabelled
                    and reading.revised > _POOR
                    and reading.confidence > _SURE
                )
        logger.debug("step %d: %r", step, reading)
        self._revised = reading.revised if reading else 1.0
        self._next = math.ceil(step * (3 if self._revised <= _HEALTHY else 1.4))
        return reading if stuck else None

    def score(self) -> float:
        reading = self._probe(_LOOK).read()
        return reading.score if reading else -math.inf

    def forget_names(self) -> None:
        """For a restart: the same first weights would lean towards the same wrong names."""
        for concept in self.reasoner.kb.concepts:
            if (head := self.model.head(concept, self.data[self._sample])) is not None:
                for parameter in head.parameters():
                    parameter.detach().zero_()

    def state_dict(self) -> dict[str, Any]:
        return {"next": self._next, "revised": self._revised}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._next, self._revised = state["next"], state["revised"]

    def _examples(self, inputs: int) -> int:
        return max(math.ceil(inputs / self._length), inputs // 128)

    def _probe(self, inputs: int) -> Probe:
        return Probe(self.model, self.reasoner, self.data[self._sample[: self._examples(inputs)]])

    def _relabel(self, step: int) -> bool:
        # The solver is slow, so there the search gets a small part of the queries that training has made.
        share = step * self.plan.segment_size // (2 * len(self._sample))
        sweeps = _MOST_SWEEPS if self.reasoner.kb.engine == "compiled" else min(_MOST_SWEEPS, share)
        relabelled = False
        for concept in self.reasoner.kb.concepts:
            head = self.model.head(concept, self.data[self._sample])
            if (
                head is not None
                and (order := better_names(self._probe(_LOOK), concept, sweeps, step)) is not None
            ):
                reorder_rows(head, self.model.networks[concept].optimizer, order)
                names = self.reasoner.columns.labels[concept]
                changes = ", ".join(
                    f"{names[old]} as {names[new]}" for new, old in enumerate(order.tolist()) if new != old
                )
                self._say(
                    f"step {step}: the network had the wrong names for {concept}. Relabelled {changes}."
                )
                relabelled = True
        return relabelled
