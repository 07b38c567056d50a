"""Notice, with no true labels, that a network has settled on a wrong reading, and mend it.

1. At growing intervals and at the end, measure the share of predicted labels that the knowledge base would
revise, on up to about 1,000 training inputs. A healthy run is next checked at its end.
2. If that share is over 5% and falling slowly, search for a permutation of the classes that makes the results
clearly likelier, and reorder the rows of the last linear layer.
3. Restart if the share has stopped falling and the mistakes have a pattern: a value that is called for and
never predicted, or a class that mostly stands for another. A hard task or noisy results have none. This comes
no sooner than a third of the way or 200,000 inputs, and up to three times, with a blank last layer and a new
order. `abl` and `verification` spend the first half of a restart on exact marginals. Where no result tells
examples apart, they also restart once if they end sure of their labels with over 2% revised.
4. Keep a later attempt only if it clearly beats an earlier one.
"""

import logging
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from abl_logic.data import ranks
from abl_logic.data.batch import Batch
from abl_logic.data.rows import Arrays, Index
from abl_logic.knowledge.space import numbering
from abl_logic.learning import ABLModel
from abl_logic.learning.head import reorder_rows
from abl_logic.training.probe import Method, Probe, Reading
from abl_logic.training.renaming import better_names
from abl_logic.training.schedule import Schedule

logger = logging.getLogger("abl_logic")

_GLANCE, _LOOK = 256, 1024  # inputs in the first look, and in the closer one that a bad reading earns
_FEWEST_INPUTS = 200  # with fewer, a reading is mostly noise
_HEALTHY, _POOR = 0.05, 0.12  # shares of labels revised
_TELLS_APART, _SURE = 0.2, 0.5  # confidence enough to relabel, and to call a network settled
_SLOW, _FLAT = 0.85, 0.93  # the share revised, as a part of that at the check before
_STILL = 1.1  # the confidence, likewise
_SUSPECT, _VERY_SURE = 0.02, 0.75  # a share revised that is too large, for a network so confident
_FEWEST_STEPS = 8  # between two checks, for their difference to say anything
_FEWEST_SWEEPS, _MOST_SWEEPS = 30, 120


class Watch:
    def __init__(
        self,
        model: ABLModel,
        method: Method,
        read: Callable[[Index], tuple[Batch, Arrays]],
        batch: Batch,
        schedule: Schedule,
        say: Callable[[str], None],
    ) -> None:
        self.model, self.method, self._read, self.schedule, self._say = model, method, read, schedule, say
        self._length, self._results = float(batch.lengths.mean()), batch.results
        rows = np.random.default_rng([schedule.seed, 2]).permutation(schedule.rows())
        # Searching long examples under a poor network is slow, and short ones show the same faults.
        lengths = batch.lengths[rows]
        is_quick = np.isin(lengths, [each for each in np.unique(lengths) if method.kb.is_compiled([each])])
        enough = lengths[is_quick].sum() >= _FEWEST_INPUTS
        self._sample = (rows[is_quick] if enough else rows)[: self._examples(_LOOK)]
        inputs_a_step = self._length * schedule.segment_size
        self._next = max(1, min(schedule.steps // 8, math.ceil(8000 / inputs_a_step)))
        # Early on, a network often rests on a plateau that it then leaves by itself.
        self._first_restart = min(schedule.steps // 3, 200_000 / inputs_a_step)
        self._revised, self._collapsed = 1.0, False
        self._earlier: list[tuple[int, float, float]] = []  # each check's step, share revised and confidence

    @staticmethod
    def suits(model: ABLModel, batch: Batch) -> bool:
        """Other models start afresh at each fit, and attributes are not classes to mix up."""
        all_networks = len(model.networks) == len(model.models)
        return all_networks and bool(model.kb and model.kb.concepts) and batch.lengths.sum() >= _FEWEST_INPUTS

    def is_due(self, step: int) -> bool:
        return step in (self._next, self.schedule.steps)

    def check(self, step: int) -> Reading | None:
        """Relabel the classes if that helps. If the network is stuck even so, return how it stands."""
        reading, stuck = self._probe(_GLANCE).read(), False
        if reading.revised > _HEALTHY and reading.confidence > _TELLS_APART:
            reading = (probe := self._probe(_LOOK)).read()
            is_slow = reading.revised > _SLOW * self._revised or step == self.schedule.steps
            if is_slow and reading.revised > _HEALTHY and self._relabel(step):
                reading, self._earlier = self.look(), []
            elif step >= self._first_restart and reading.revised > _HEALTHY and self._is_flat(step, reading):
                # A hard task and noisy results are flat too, but their mistakes have no pattern.
                stuck = reading.starved or probe.misreads() or self._is_misnamed(step)
        logger.debug("step %d: %r", step, reading)
        self._revised, self._collapsed = reading.revised, reading.collapsed
        self._earlier.append((step, reading.revised, reading.confidence))
        self._next = self.schedule.steps if reading.revised <= _HEALTHY else math.ceil(1.4 * step)
        return reading if stuck else None

    def fails_its_check(self) -> Reading | None:
        """How it stands, if no result tells the examples apart and it is sure of labels that often fail.

        A mere check lets many wrong readings through, so a settled one shows few faults and no pattern.
        """
        if len(set(map(repr, self._results[self._sample]))) != 1:
            return None
        reading = self.look()
        return reading if reading.revised > _SUSPECT and reading.confidence > _VERY_SURE else None

    def look(self) -> Reading:
        return self._probe(_LOOK).read()

    def doubt(self) -> str | None:
        """What is wrong with the network at the last check, if anything is."""
        if self._collapsed:
            advice = "" if self.method.log_priors else " Try aligning it to a prior, such as the uniform one."
            return f"The network gives nearly every input the same label.{advice}"
        if _POOR < self._revised < 1:  # it is 1 where the probe found no explanation to judge by
            return f"Training ends with {self._revised:.0%} of the labels at odds with the knowledge base."
        return None

    def forget_names(self, attempt: int) -> None:
        """For a restart: the same first weights would lean towards the same wrong names."""
        random = np.random.default_rng([self.schedule.seed, attempt, 3])
        for head in [self._head(concept) for concept in self.method.kb.concepts]:
            for weights in head.parameters() if head is not None else ():
                # Not exactly zero, or two classes that the knowledge base treats alike would never part.
                weights.detach().copy_(torch.from_numpy(random.normal(0, 1e-3, weights.shape)))

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("_next", "_revised", "_collapsed", "_earlier")}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._next, self._revised, self._collapsed = state["_next"], state["_revised"], state["_collapsed"]
        self._earlier = state.get("_earlier", [])

    def _is_flat(self, step: int, reading: Reading) -> bool:
        """Whether it has stopped getting better, and is not still making up its mind."""
        for when, revised, confidence in reversed(self._earlier):
            if when <= min(step - _FEWEST_STEPS, step / 1.3):
                is_settled = reading.confidence > _SURE or reading.confidence < _STILL * confidence
                return is_settled and reading.revised > _FLAT * revised
        return False

    def _examples(self, inputs: int) -> int:
        return max(math.ceil(inputs / self._length), inputs // 128)

    def _probe(self, inputs: int) -> Probe:
        rows = self._sample[: self._examples(inputs)]
        with numbering(rows):
            return Probe(self.method, *self._read(rows))

    def _head(self, concept: str) -> torch.nn.Linear | None:
        """The last layer, unless the user has frozen it."""
        with ranks.working(together=False):
            head = self.model.head(concept, *self._read(self._sample[: self._examples(8)]))
        return head if head is not None and head.weight.requires_grad else None

    def _better_names(self, concept: str, step: int) -> np.ndarray | None:
        # The solver is slow, so there the search gets a small part of the queries that training has made.
        share = step * self.schedule.segment_size // (2 * len(self._sample))
        sweeps = _MOST_SWEEPS if self.method.kb.is_compiled() else min(_FEWEST_SWEEPS + share, _MOST_SWEEPS)
        return better_names(self._probe(_LOOK), concept, sweeps, step)

    def _is_misnamed(self, step: int) -> bool:
        """Whether a concept has the wrong names, and no last layer in which to mend them."""
        concepts = (concept for concept in self.method.kb.concepts if self._head(concept) is None)
        return any(self._better_names(concept, step) is not None for concept in concepts)

    def _relabel(self, step: int) -> bool:
        relabelled = False
        for concept in self.method.kb.concepts:
            if (head := self._head(concept)) is None or (order := self._better_names(concept, step)) is None:
                continue
            reorder_rows(head, self.model.networks[concept].optimizer, order)
            names = self.method.columns.labels[concept]
            moves = (f"{names[old]} as {names[new]}" for new, old in enumerate(order.tolist()) if new != old)
            self._say(f"step {step}: {concept} had the wrong names. Relabelled {', '.join(moves)}.")
            relabelled = True
        return relabelled
