"""Learning a program from mode declarations, together with the model.

Before the first step, a race of short runs picks a program. Training goes on from the winner's weights, with
the winner as an ordinary knowledge base. At the end the programs are judged again, on what is then read.
"""

import logging
import math
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from abl_logic.data import ranks
from abl_logic.errors import InputError
from abl_logic.languages import AspKB
from abl_logic.training.rules.learned import Learned
from abl_logic.training.rules.modes.judge import Judge
from abl_logic.training.rules.modes.race import Race
from abl_logic.training.rules.modes.verdict import FINALISTS, JUDGED_INPUTS, concluded
from abl_logic.training.rules.reading import doubting, read_scores, telling_rows
from abl_logic.training.schedule import Schedule
from abl_logic.wording import counted

if TYPE_CHECKING:
    from abl_logic.training.loop import Steps

logger = logging.getLogger("abl_logic")

_FEWEST_EXAMPLES, _MOST_LABELLED = 8, 100


class ModeLearner:
    def __init__(self, steps: "Steps", schedule: Schedule, say: Callable[[str], None]) -> None:
        kb = steps.method.kb
        assert isinstance(kb, AspKB)
        if len(steps.model.networks) < len(steps.model.models):
            raise InputError("modes are searched by short runs of a network, so the model must be a BasicNN")
        self._steps, self._kb, self._seed, self._say = steps, kb, schedule.seed, say
        self._rows = self._some_labelled_first(telling_rows(steps, schedule))
        if len(self._rows) < _FEWEST_EXAMPLES:
            raise InputError(f"rules cannot be learned from {counted(len(self._rows), 'result')}")
        self._place, self._program = 0, ""

    def begin(self, attempt: int) -> None:
        if not attempt:
            candidates = self._judge.shortlist.candidates
            if candidates.is_cut:
                self._say(f"{candidates.summary()} Narrow the modes if the rule may be longer.")
            elif ranks.rank() == 0:
                logger.info(candidates.summary())
            self._adopt(Race(self._steps, self._judge, self._rows, self._seed).winner())

    def observe(self, step: int, beliefs: dict[Any, Any]) -> None:
        """The program stays as it is until the end."""

    def is_lost(self) -> bool:
        return False

    def conclude(self) -> Learned:
        steps = self._steps
        rows = self._rows[: math.ceil(JUDGED_INPUTS / max(1, steps.batch.lengths.mean()))]
        batch, scores = steps.batch[rows], doubting(read_scores(steps, rows))
        # Labelled data in every segment already names the classes.
        review = self._judge.review(batch, scores, self._place, FINALISTS, renames=not steps.has_label_data)
        review = ranks.agreed(review)
        self._adopt(review.best.place)
        return concluded(self._judge, review, batch, scores)

    def state_dict(self) -> dict[str, Any]:
        return {"place": self._place, "program": self._program}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if self._program != state["program"]:
            self._place, self._program = state["place"], state["program"]
            self._steps.use(self._kb.rewritten(self._program))

    @cached_property
    def _judge(self) -> Judge:
        return Judge(self._kb, self._steps.batch[self._rows], self._steps.method.limits)

    def _adopt(self, place: int) -> None:
        self._place, self._program = place, self._judge.program(place)
        self._steps.use(self._judge.loaded(place))

    def _some_labelled_first(self, rows: np.ndarray) -> np.ndarray:
        """Programs are judged on the first rows, and only true labels tell a rule from its mirror image."""
        is_labelled = np.zeros(len(rows), bool)
        for known in (self._steps.batch.known or {}).values():
            is_labelled |= (known[rows] >= 0).reshape(len(rows), -1).any(1)
        first = np.flatnonzero(is_labelled)[::2][:_MOST_LABELLED]
        return np.concatenate([rows[first], np.delete(rows, first)])
