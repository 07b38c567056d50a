"""Notice, with no true labels, that a network has settled on a wrong reading, and mend it."""

import logging
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import nn

from abl_logic.bridge.plan import Plan
from abl_logic.bridge.probe import Probe, Reading
from abl_logic.bridge.renaming import better_names
from abl_logic.data.list_data import ListData
from abl_logic.knowledge.space import numbering
from abl_logic.learning import ABLModel, BasicNN, MultiLabelBasicNN
from abl_logic.learning.head import reorder_rows
from abl_logic.reasoning import Reasoner, VerificationReasoner

logger = logging.getLogger("abl_logic")

_GLANCE, _LOOK = 256, 1024  # inputs in the first look, and in the closer one that a bad reading earns
_FEWEST_INPUTS = 200  # with fewer, a reading is mostly noise
_HEALTHY, _POOR = 0.05, 0.12  # shares of labels revised
_TELLS_APART, _SURE = 0.2, 0.5  # confidence enough to relabel, and to call a network settled
_SLOW, _FLAT = 0.85, 0.93  # the share revised, as a part of that at the check before
_FEWEST_SWEEPS, _MOST_SWEEPS = 30, 120
_SOFT_PART = 0.5


class Watch:
    def __init__(
        self, model: ABLModel, reasoner: Reasoner, data: ListData, plan: Plan, say: Callable[[str], None]
    ) -> None:
        self.model, self.reasoner, self.data, self.plan, self._say = model, reasoner, data, plan, say
        self._length = float(data.length.mean())
        self._sample = np.random.default_rng([plan.seed, 2]).permutation(len(data))[: self._examples(_LOOK)]
        inputs_a_step = self._length * plan.segment_size
        self._next = max(1, min(plan.steps // 8, math.ceil(8000 / inputs_a_step)))
        # Early on, a network often rests on a plateau that it then leaves by itself.
        self._first_restart = min(plan.steps // 3, 200_000 / inputs_a_step)
        self._revised, self._collapsed, self._guessing = 1.0, False, False
        self._may_soften = (
            type(reasoner) in (Reasoner, VerificationReasoner)
            and reasoner.kb.engine == "compiled"
            and not callable(reasoner.dist_func)
            and all(map(_takes_soft_labels, model.networks.values()))
        )

    @staticmethod
    def suits(model: ABLModel, reasoner: Reasoner, data: ListData) -> bool:
        """Other models start afresh at each fit, and attributes are not classes to mix up."""
        all_networks = len(model.networks) == len(model.models)
        return all_networks and bool(reasoner.kb.concepts) and data.length.sum() >= _FEWEST_INPUTS

    def is_due(self, step: int) -> bool:
        return step in (self._next, self.plan.steps)

    def check(self, step: int) -> Reading | None:
        """Relabel the classes if that helps. If the network is stuck even so, return how it stands."""
        reading, stuck = self._probe(_GLANCE).read(), False
        if reading.revised > _HEALTHY and reading.confidence > _TELLS_APART:
            reading = self.look()
            is_slow = reading.revised > _SLOW * self._revised or step == self.plan.steps
            if is_slow and reading.revised > _HEALTHY and self._relabel(step):
                reading = self.look()
            elif reading.revised > _FLAT * self._revised and reading.confidence > _SURE:
                is_poor = reading.revised > (_HEALTHY if reading.starved else _POOR)
                stuck = is_poor and step >= self._first_restart
        logger.debug("step %d: %r", step, reading)
        self._revised, self._collapsed = reading.revised, reading.collapsed
        self._guessing &= reading.confidence < _SURE
        self._next = self.plan.steps if reading.revised <= _HEALTHY else math.ceil(1.4 * step)
        return reading if stuck else None

    def look(self) -> Reading:
        return self._probe(_LOOK).read()

    def doubt(self) -> str | None:
        """What is wrong with the network at the last check, if anything is."""
        if self._collapsed:
            advice = (
                "" if self.reasoner.log_priors else " Try aligning it to a prior, such as the uniform one."
            )
            return f"The network gives nearly every input the same label.{advice}"
        if _POOR < self._revised < 1:  # it is 1 where the probe found no explanation to judge by
            return f"Training ends with {self._revised:.0%} of the labels at odds with the knowledge base."
        return None

    def forget_names(self, attempt: int) -> None:
        """For a restart: the same first weights would lean towards the same wrong names."""
        random = np.random.default_rng([self.plan.seed, attempt, 3])
        for concept in self.reasoner.kb.concepts:
            head = self.model.head(concept, self.data[self._sample])
            for weights in head.parameters() if head is not None and head.weight.requires_grad else ():
                # Not exactly zero, or two classes that the knowledge base treats alike would never part.
                weights.detach().copy_(torch.from_numpy(random.normal(0, 1e-3, weights.shape)))

    def softens(self, step: int, attempt: int) -> bool:
        """Whether to train on exact marginals: while the network is guessing, or early in a restart.

        An untrained network's best labelling is arbitrary, and being taught it leads to wrong readings.
        """
        if not self._may_soften or step >= _SOFT_PART * self.plan.steps:
            return False
        if step == 0:
            self._guessing = self._probe(_GLANCE).read().confidence < _SURE
        return self._guessing or attempt > 0

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("_next", "_revised", "_collapsed", "_guessing")}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def _examples(self, inputs: int) -> int:
        return max(math.ceil(inputs / self._length), inputs // 128)

    def _probe(self, inputs: int) -> Probe:
        rows = self._sample[: self._examples(inputs)]
        with numbering(rows):
            return Probe(self.model, self.reasoner, self.data[rows])

    def _relabel(self, step: int) -> bool:
        # The solver is slow, so there the search gets a small part of the queries that training has made.
        share = step * self.plan.segment_size // (2 * len(self._sample))
        sweeps = _MOST_SWEEPS if self.reasoner.kb.engine == "compiled" else _FEWEST_SWEEPS + share
        relabelled = False
        for concept in self.reasoner.kb.concepts:
            if (head := self.model.head(concept, self.data[self._sample])) is None:
                continue
            if (order := better_names(self._probe(_LOOK), concept, min(sweeps, _MOST_SWEEPS), step)) is None:
                continue
            reorder_rows(head, self.model.networks[concept].optimizer, order)
            names = self.reasoner.columns.labels[concept]
            moves = (f"{names[old]} as {names[new]}" for new, old in enumerate(order.tolist()) if new != old)
            self._say(f"step {step}: {concept} had the wrong names. Relabelled {', '.join(moves)}.")
            relabelled = True
        return relabelled


def _takes_soft_labels(network: BasicNN) -> bool:
    """A user's own subclass or loss may expect indices."""
    losses = nn.CrossEntropyLoss, nn.BCEWithLogitsLoss
    return type(network) in (BasicNN, MultiLabelBasicNN) and type(network.loss_fn) in losses
