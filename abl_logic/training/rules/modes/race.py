"""Which program to train with, and from which weights.

The programs that suit the results' frequencies best get a short run each. Even under a wrong program a model
learns to tell some classes apart, so what it reads points to better programs, and to other names for the
classes. Those get a run too, which begins by learning what the last model read.
"""

import logging
import math
from collections.abc import Iterator
from itertools import chain, repeat
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from abl_logic.data import ranks
from abl_logic.data.rows import Arrays
from abl_logic.training.rules.modes.heats import Heats
from abl_logic.training.rules.modes.judge import Entry, Judge, Review, result_shares
from abl_logic.training.rules.modes.naming import Meanings, meant
from abl_logic.training.rules.reading import doubting, read_scores

if TYPE_CHECKING:
    from abl_logic.training.loop import Steps

logger = logging.getLogger("abl_logic")

_HELD_SHARE, _HELD_INPUTS, _TEACHING_INPUTS = 0.25, 3_000, 4_000
_RUNS, _STEPS, _GROWTH = 10, 100, 1.15
_CONVINCING = 0.7  # Of the results that a guess would miss, a program that gets this share ends the race.
_AS_GOOD = 0.95  # A shorter program takes the lead with this part of the leader's fit.
_FINALISTS = 2


class _Leader(NamedTuple):
    entry: Entry
    weights: list[dict[str, Any]]


class _Entrant(NamedTuple):
    """With `meanings`, its run begins from what the last run's model reads, taken to mean that."""

    place: int
    meanings: Meanings | None = None


class Race:
    """Programs are judged on the first of the `rows`, which no run trains on."""

    def __init__(self, steps: "Steps", judge: Judge, rows: np.ndarray, seed: int) -> None:
        self._steps, self._judge, length = steps, judge, max(1, steps.batch.lengths.mean())
        count = math.ceil(min(_HELD_INPUTS / length, _HELD_SHARE * len(rows)))
        self._held, self._lesson = rows[:count], rows[count:][: math.ceil(_TEACHING_INPUTS / length)]
        self._heats = Heats(steps, rows[count:], seed)
        baseline = result_shares(steps.batch[self._held]).max()
        self._enough = baseline + _CONVINCING * (1 - baseline)
        self._tried, self._taught = set[int](), set[int]()

    def winner(self) -> int:
        """Its place in the shortlist. The model is left with the weights that suit it."""
        waiting, leader = self._waiting(), None
        entrant = _Entrant(next(waiting))
        for run in range(_RUNS):
            review = self._run(entrant, run)
            if leader is None or _overtakes(review.best, leader.entry, entrant):
                leader = _Leader(review.best, self._heats.weights())
            renamed, lead = review.entries[0], leader.entry
            if renamed.names and renamed.place not in self._taught and renamed.score > lead.score + 1:
                entrant = _Entrant(renamed.place, renamed.names)
            elif lead.fit >= self._enough and lead.place in self._tried:
                break
            elif lead is review.best and lead.place not in {*self._taught, entrant.place}:
                entrant = _Entrant(lead.place, {})
            # Following hopes alone could pass over the programs that the frequencies speak for.
            elif (lead is review.best or run % 2) and (hope := self._hope(review)):
                entrant = hope
            else:
                entrant = _Entrant(next(waiting))
        assert leader is not None
        self._heats.restore(leader.weights)
        return leader.entry.place

    def _waiting(self) -> Iterator[int]:
        """In the shortlist's order; if all have had a run, the first gets longer ones."""
        first = next(places := self._judge.usable())
        return chain([first], (place for place in places if place not in self._tried), repeat(first))

    def _run(self, entrant: _Entrant, run: int) -> Review:
        judge, (place, meanings), teacher = self._judge, entrant, None
        if meanings is not None:
            taught = meant(judge.kb, self._read(self._lesson), meanings)
            teacher = self._lesson, {group: np.exp(each) for group, each in taught.items()}
            self._taught.add(place)
        self._tried.add(place)
        self._heats.run(judge.loaded(place), round(_STEPS * _GROWTH**run), teacher)
        review = judge.review(self._steps.batch[self._held], self._read(self._held), place, _FINALISTS, run)
        logger.debug(
            "run %d, under %s: %.0f%% right with %s",
            *(run, judge.rules(place), 100 * review.best.fit, judge.rules(review.best.place)),
        )
        return ranks.agreed(review)

    def _hope(self, review: Review) -> _Entrant | None:
        fresh = (place for place in review.hopes if place not in self._taught)
        place = next(self._judge.usable(fresh, needed=False), None)
        return None if place is None else _Entrant(place, review.hopes[place])

    def _read(self, rows: np.ndarray) -> Arrays:
        return doubting(read_scores(self._steps, rows))


def _overtakes(entry: Entry, leader: Entry, entrant: _Entrant) -> bool:
    is_shorter = entrant.meanings is not None and entry.cost < leader.cost
    return entry.score > leader.score or (is_shorter and entry.fit > _AS_GOOD * leader.fit)
