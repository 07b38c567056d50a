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
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from abl_logic.data import ranks
from abl_logic.data.evaluation import is_observed
from abl_logic.data.rows import Arrays, flattened, padded
from abl_logic.errors import InputError
from abl_logic.knowledge.space import numbering
from abl_logic.learning.head import reorder_rows
from abl_logic.training.probe import doubted
from abl_logic.training.rules.evidence import Evidence
from abl_logic.training.rules.learned import Learned
from abl_logic.training.rules.search import Candidate, Search
from abl_logic.training.rules.verdict import concluded
from abl_logic.training.rules.weights import Ascent, Hypotheses
from abl_logic.training.schedule import Schedule

if TYPE_CHECKING:
    from abl_logic.training.loop import Steps

logger = logging.getLogger("abl_logic")

_SAMPLED_INPUTS, _MOST_SAMPLED, _SOLVER_SAMPLE = 1024, 4096, 64
_INPUTS_AT_ONCE = 4096
_STARTS, _LAST_STARTS = 9, 15
_LATEST = 0.6  # the share of the steps after which the model is trained on one choice, whatever its fit
_GOOD, _SURE = 0.93, 0.6  # a mean chance of the results that needs no search; a model's confidence to settle
_MOST_BLIND, _BLIND_EXAMPLES, _BLIND_GAP = 20_000, 200, 0.5


class HypothesisLearner:
    def __init__(self, steps: "Steps", schedule: Schedule, say: Callable[[str], None]) -> None:
        self._steps, self._schedule, self._say, self._kb = steps, schedule, say, steps.method.kb
        self._space = space = Hypotheses(self._kb)
        batch, rows = steps.batch, schedule.rows()
        if self._kb.has_result:
            rows = rows[[*map(is_observed, batch.results[rows].tolist())]]
        if not len(rows):
            raise InputError("hypotheses are learned from results, and no example has one")
        self._rows, length = (
            np.random.default_rng([schedule.seed, 4]).permutation(rows),
            max(1, batch.lengths.mean()),
        )
        wanted = np.clip(max(_SAMPLED_INPUTS / length, 2 * len(space.prior)), 128, _MOST_SAMPLED)
        self._sample = self._rows[: int(wanted) if self._kb.is_compiled() else _SOLVER_SAMPLE]
        self._chunk = math.ceil(_INPUTS_AT_ONCE / length)
        self._first = max(1, min(schedule.steps // 8, math.ceil(4000 / length / schedule.segment_size)))
        self._rate = float(np.clip(30 / schedule.steps, 0.05, 0.5))
        self._ascent, self._next = Ascent.at(space.prior), self._first
        self._choice: np.ndarray | None = None  # once it is settled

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

    def conclude(self) -> Learned:
        search = self._search(self._sampled(), 0)
        choice = self._space.best(self._weights())
        others = search.others(search.judged(choice, {}), self._starts(_LAST_STARTS))
        rows = self._rows if self._kb.is_compiled() else self._rows[: 4 * _SOLVER_SAMPLE]
        everything = self._as_read(rows)
        exact = Search(everything, [], [0])
        best = exact.climbed(choice, {})
        if everything.is_clear(best.likelihoods - exact.judged(choice, {}).likelihoods):
            choice = best.choice
        self._choice, others = ranks.agreed((choice, others))
        self._publish()
        return concluded(everything, self._choice, others)

    def state_dict(self) -> dict[str, Any]:
        ascent = {name: torch.tensor(each) for name, each in vars(self._ascent).items()}
        return {
            "ascent": ascent,
            "next": self._next,
            "choice": None if self._choice is None else self._choice.tolist(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        logits, mean, square, steps = (each.numpy().copy() for each in state["ascent"].values())
        self._ascent, self._next = Ascent(logits, mean, square, int(steps)), state["next"]
        self._choice = None if state["choice"] is None else np.array(state["choice"])
        self._publish()

    def _weights(self) -> np.ndarray:
        space = self._space
        return (
            space.softmax(self._ascent.logits) if self._choice is None else space.certain(self._choice, 0.0)
        )

    def _publish(self) -> None:
        for name, weights in self._space.by_name(self._weights()).items():
            self._kb.set_prior(
                name, dict(zip(self._space.values[name], weights.tolist(), strict=True)), learned=True
            )

    def _review(self, step: int, *, is_late: bool) -> None:
        self._next, space, evidence = math.ceil(1.5 * step), self._space, self._sampled()
        search, weights = self._search(evidence, step), self._weights()
        now = evidence.sweep(weights).likelihoods
        best = mine = search.climbed(space.best(weights), {})
        sure = np.mean(
            [
                np.exp(flattened(rows, evidence.batch.rows(self._kb)[g])).max(-1).mean()
                for g, rows in evidence.scores.items()
                if rows.size
            ]
            or [1]
        )
        if np.exp(mine.likelihoods).mean() < _GOOD * sure ** evidence.batch.lengths.mean() or sure < _SURE:
            other = max(search.others(mine, self._starts(_STARTS)), key=lambda each: each.score, default=mine)
            best = other if evidence.is_clear(other.likelihoods - mine.likelihoods, 3) else mine
        is_better = evidence.is_clear(best.likelihoods - now, 3)
        is_as_good = self._choice is None and (
            is_late or (sure > _SURE and not evidence.is_clear(now - best.likelihoods))
        )
        logger.debug(
            "step %d: sure %.2f now %.3f mine %.3f %s best %.3f %s %s",
            step,
            sure,
            now.mean(),
            mine.likelihoods.mean(),
            space.text(mine.choice),
            best.likelihoods.mean(),
            space.text(best.choice),
            best.orders,
        )
        best, is_better, is_as_good = ranks.agreed((best, is_better, is_as_good))
        if not (is_better or is_as_good):
            return
        self._rename(best, step)
        if self._choice is None and not is_as_good:
            self._ascent = Ascent.at(space.normalised(space.certain(best.choice) + 0.5 * space.prior))
        else:
            self._choice = best.choice

    def _starts(self, most: int) -> int:
        return most if self._kb.is_compiled() else 1

    def _search(self, evidence: Evidence, step: int) -> Search:
        # True labels already name the classes.
        is_named = self._steps.has_label_data or self._steps.batch.known
        concepts = [] if is_named else [each for each in self._kb.concepts if self._head(each) is not None]
        return Search(evidence, concepts, [self._schedule.seed, step, 6])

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

    def _read(self, rows: np.ndarray) -> Arrays:
        """The model's log-probabilities, in the knowledge base's order."""
        pieces = []
        for start in range(0, len(rows), self._chunk):
            with numbering(some := rows[start : start + self._chunk]):
                batch, log_probs = self._steps.read(some)
            counts = batch.rows(self._kb)
            scores = self._steps.method.columns.scores_to_kb(log_probs)
            pieces.append({group: flattened(each, counts[group]) for group, each in scores.items()})
        counts = self._steps.batch[rows].rows(self._kb)
        return {
            group: padded(np.concatenate([each[group] for each in pieces]), counts[group]) for group in counts
        }

    def _sampled(self) -> Evidence:
        scores = {group: np.log(doubted(np.exp(rows))) for group, rows in self._read(self._sample).items()}
        batch = self._steps.batch[self._sample]
        return Evidence(self._kb, self._space, batch, scores, np.ones(len(batch)), self._steps.method.limits)

    def _as_read(self, rows: np.ndarray) -> Evidence:
        batch = self._steps.batch[rows]
        labels = {group: scores.argmax(-1) for group, scores in self._read(rows).items()}
        for group, known in (batch.known or {}).items():
            known = known[:, : labels[group].shape[1]]
            labels[group] = np.where(known >= 0, known, labels[group])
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
