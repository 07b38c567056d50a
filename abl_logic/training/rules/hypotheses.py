"""Learning one value for each hypothesis together with the model.

The examples share weights for the values, which each step moves. At growing intervals a review searches for
better values, and names for the classes, on many examples at once. Once one choice does as well as the
weights, the model is trained on it alone.
"""

import itertools
import logging
import math
from collections.abc import Callable
from dataclasses import replace
from operator import attrgetter
from statistics import fmean
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from abl_logic.data import ranks
from abl_logic.data.rows import Arrays, flattened
from abl_logic.learning.head import reorder_rows
from abl_logic.training.rules.evidence import Evidence
from abl_logic.training.rules.learned import Learned
from abl_logic.training.rules.reading import doubting, likeliest_labels, read_scores, telling_rows
from abl_logic.training.rules.search import Candidate, Search
from abl_logic.training.rules.verdict import concluded
from abl_logic.training.rules.weights import Ascent, Hypotheses
from abl_logic.training.schedule import Schedule

if TYPE_CHECKING:
    from abl_logic.training.loop import Steps

logger = logging.getLogger("abl_logic")

_SAMPLED_INPUTS, _MOST_SAMPLED, _SOLVER_SAMPLE = 1024, 4096, 64
_STARTS, _LAST_STARTS, _CLIMBS = 9, 15, 2
_SEARCH_WORK = 300_000  # starts, times examples, times values: a large table gets few starts
_LATEST = 0.6  # the share of the steps after which the model is trained on one choice, whatever its fit
_GOOD, _FAIR = 0.85, 0.6  # mean chances of the results: no search is needed; one for each choice is enough
_POOR, _LOST = 0.75, 0.4  # fits too low to settle early on, and to end on
_SLOW = 0.8  # the chance of a miss, as a part of that at the review before
_STARVED = 0.1  # a class's inputs, as a part of an equal share
_SURE = 0.6  # confidence enough to settle
_MOST_BLIND, _BLIND_EXAMPLES, _BLIND_GAP = 20_000, 200, 0.5


class HypothesisLearner:
    def __init__(self, steps: "Steps", schedule: Schedule, say: Callable[[str], None]) -> None:
        self._steps, self._schedule, self._say, self._kb = steps, schedule, say, steps.method.kb
        self._space = space = Hypotheses(self._kb)
        self._rows, length = telling_rows(steps, schedule), max(1, steps.batch.lengths.mean())
        wanted = np.clip(max(_SAMPLED_INPUTS / length, 10 * len(space.sizes)), 128, _MOST_SAMPLED)
        self._sample = self._rows[: int(wanted) if self._kb.is_compiled() else _SOLVER_SAMPLE]
        self._first = max(1, min(schedule.steps // 8, math.ceil(4000 / length / schedule.segment_size)))
        self._affordable = max(128, _SEARCH_WORK // len(space.prior))  # examples, for one start
        self._rate = float(np.clip(30 / schedule.steps, 0.05, 0.5))
        self._ascent, self._next = Ascent.at(space.prior), self._first
        self._choice: np.ndarray | None = None  # once it is settled
        self._fit, self._searched = 0.0, list[int]()  # at the last review; the choice at the last search
        self._balances = False

    def begin(self, attempt: int) -> None:
        space, random = self._space, np.random.default_rng([self._schedule.seed, attempt, 5])
        weights = space.prior if attempt % 2 else ranks.agreed(self._blind_weights())
        # Weights that are all alike would treat all classes alike, and never tell them apart.
        self._ascent = Ascent.at(weights * np.exp(random.normal(0, 0.3, len(weights))))
        self._publish()

    def observe(self, step: int, beliefs: dict[Any, Any]) -> None:
        space = self._space
        if (
            self._choice is None
            and beliefs.keys() >= space.values.keys()
            and len(shares := space.joined(beliefs))
        ):
            gradient = shares.sum(0) - shares[:, : space.sizes[0]].sum() * self._weights()
            self._ascent.climb(space, gradient / len(shares), self._rate)
        latest = math.ceil(_LATEST * self._schedule.steps)
        if step in (self._next, self._schedule.steps) or (step == latest and self._choice is None):
            self._review(step, is_late=step >= latest)
        self._publish()

    def is_lost(self) -> bool:
        return self._fit < _LOST

    def conclude(self) -> Learned:
        rows = self._rows if self._kb.is_compiled() else self._rows[: 4 * _SOLVER_SAMPLE]
        everything = self._as_read(rows, read_scores(self._steps, rows))
        exact, choice = Search(everything, [], [0]), self._space.best(self._weights())
        best = exact.climbed(choice, {})
        if everything.is_clear(best.likelihoods - exact.judged(choice, {}).likelihoods):
            choice = best.choice
        others = self._others(everything, choice, 0, _LAST_STARTS)
        self._choice, others = ranks.agreed((choice, others))
        self._publish()
        return concluded(everything, self._choice, others)

    def state_dict(self) -> dict[str, Any]:
        ascent = {name: torch.tensor(each) for name, each in vars(self._ascent).items()}
        return {
            "ascent": ascent,
            "reviews": [self._next, self._fit, self._searched, self._balances],
            "choice": None if self._choice is None else self._choice.tolist(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        logits, mean, square, steps = (each.numpy().copy() for each in state["ascent"].values())
        self._ascent = Ascent(logits, mean, square, int(steps))
        self._next, self._fit, self._searched, self._balances = state["reviews"]
        self._choice = None if state["choice"] is None else np.array(state["choice"])
        self._publish()

    def _weights(self) -> np.ndarray:
        space = self._space
        return (
            space.softmax(self._ascent.logits) if self._choice is None else space.certain(self._choice, 0.0)
        )

    def _publish(self) -> None:
        self._space.publish(self._kb, self._weights())
        self._steps.balances = self._balances and self._choice is None

    def _review(self, step: int, *, is_late: bool) -> None:
        space, weights, scores = self._space, self._weights(), read_scores(self._steps, self._sample)
        batch, limits = self._steps.batch[self._sample], self._steps.method.limits
        evidence = Evidence(self._kb, space, batch, doubting(scores), np.ones(len(batch)), limits)
        search, now = Search(evidence, [], [0]), evidence.sweep(weights).likelihoods
        best = mine = search.climbed(space.best(weights), {}, _CLIMBS)
        fit, sure = float(np.exp(mine.likelihoods).mean()), _confidence(scores, batch.rows(self._kb))
        if ranks.agreed(
            not (is_late or self._balances) and sure > _SURE and fit < _POOR and _starves(evidence)
        ):
            # Open rules let the model merge classes, and neither can then leave that state alone.
            self._say(f"step {step}: some classes are hardly read. Aligning to equal shares for now.")
            self._balances, self._choice, self._next = True, None, 2 * step
            self._ascent = Ascent.at(space.normalised(weights + space.prior))
            return
        is_slow = 1 - fit > _SLOW * (1 - self._fit) or step == self._schedule.steps
        if fit < _GOOD and is_slow and (mine.choice.tolist() != self._searched or fit < _FAIR):
            read = self._as_read(self._sample, scores)
            found = (
                self._others(read, mine.choice, step, _STARTS) if len(read.batch) <= self._affordable else []
            )
            other = max((search.judged(*each[:2]) for each in found), key=attrgetter("score"), default=mine)
            best = other if evidence.is_clear(other.likelihoods - mine.likelihoods, 3) else mine
            self._searched = mine.choice.tolist()
        is_better = evidence.is_clear(best.likelihoods - now, 3)
        is_as_good = sure > _SURE and fit > _POOR and not evidence.is_clear(now - best.likelihoods)
        settles = self._choice is None and (is_late or is_as_good)
        logger.debug("step %d: confidence %.2f, fit %.2f with %s", step, sure, fit, space.text(best.choice))
        best, is_better, settles, self._fit, self._searched = ranks.agreed(
            (best, is_better, settles, fit, self._searched)
        )
        self._next = math.ceil(1.5 * step)
        if is_better or settles:
            self._rename(best, step)
            if settles or self._choice is not None:
                self._choice = best.choice
            else:
                self._ascent = Ascent.at(space.normalised(space.certain(best.choice) + 0.5 * space.prior))

    def _others(self, read: Evidence, choice: np.ndarray, step: int, most: int) -> list[Candidate]:
        """Rivals of a choice, each with the names that suit it."""
        is_named = self._steps.has_label_data or self._steps.batch.known  # by true labels
        concepts = [] if is_named else [each for each in self._kb.concepts if self._head(each) is not None]
        evidence = read.loosened(min(len(self._sample), self._affordable)) if concepts else read
        starts = np.clip(self._affordable // len(evidence.batch), 3, most)
        search = Search(evidence, concepts, [self._schedule.seed, step, 6])
        return [*search.others(choice, int(starts) if self._kb.is_compiled() else 1)]

    def _head(self, concept: str) -> torch.nn.Linear | None:
        model, values = self._steps.model, self._kb.concepts[concept]
        if concept not in model.networks or len(self._steps.method.columns.labels[concept]) != len(values):
            return None
        with ranks.working(together=False):
            head = model.head(concept, *self._steps.read(self._sample[:4]))
        return head if head is not None and head.weight.requires_grad else None

    def _rename(self, best: Candidate, step: int) -> None:
        columns = self._steps.method.columns
        for concept, order in best.orders.items():
            if (head := self._head(concept)) is not None:
                reorder_rows(
                    head,
                    self._steps.model.networks[concept].optimizer,
                    columns.order_to_model(concept, order),
                )
                self._say(f"step {step}: {concept} was relabelled to suit {self._space.text(best.choice)}.")

    def _as_read(self, rows: np.ndarray, scores: Arrays) -> Evidence:
        labels = likeliest_labels(batch := self._steps.batch[rows], scores)
        return Evidence.of_labels(self._kb, self._space, batch, labels, self._steps.method.limits)

    def _blind_weights(self) -> np.ndarray:
        """Before any input is read, how often each result occurs may already speak for some values.

        It does if one choice, with all labels equally likely, gives the results about their true shares.
        """
        kb, space, batch = self._kb, self._space, self._steps.batch[self._rows[:_MOST_SAMPLED]]
        shapes = kb.declarations.row_shapes
        free = {
            g: np.full((len(batch), rows.max(), *shapes[g][:-1]), -1) for g, rows in batch.rows(kb).items()
        }
        blind = Evidence.of_labels(kb, space, batch, free, self._steps.method.limits)
        blind = replace(blind, scores={g: rows - np.log(rows.shape[-1]) for g, rows in blind.scores.items()})
        if not kb.is_compiled() or space.choices > min(1000, _MOST_BLIND / len(blind.batch)):
            return space.prior
        choices = np.array([*itertools.product(*map(range, space.sizes))]) + space.starts
        means = (
            np.array([blind.total(blind.sweep(space.certain(each)).likelihoods) for each in choices])
            / blind.size
        )
        if means.max() < blind.total(np.log(blind.guesses)) / blind.size - _BLIND_GAP:
            return space.prior
        scores = min(blind.size, _BLIND_EXAMPLES) * means + space.log_prior[choices].sum(1)
        shares = np.repeat(np.exp(scores - scores.max()), choices.shape[1])
        return space.normalised(np.bincount(choices.ravel(), shares)) * 0.98 + 0.02 * space.prior


def _starves(evidence: Evidence) -> bool:
    """Whether some class is read for a small part of its equal share of the inputs."""
    counts = evidence.batch.rows(evidence.kb)
    read = (flattened(evidence.scores[concept], counts[concept]) for concept in evidence.kb.concepts)
    return any(
        np.bincount(rows.argmax(1), minlength=rows.shape[1]).min() < _STARVED * len(rows) / rows.shape[1]
        for rows in read
    )


def _confidence(scores: Arrays, counts: Arrays) -> float:
    """The mean probability of the labels that are read, from 0 for a guess to 1."""
    read = [(np.exp(flattened(rows, counts[group])), rows.shape[-1]) for group, rows in scores.items()]
    return fmean(
        [(rows.max(-1).mean() * size - 1) / (size - 1) for rows, size in read if len(rows) and size > 1]
        or [1]
    )
