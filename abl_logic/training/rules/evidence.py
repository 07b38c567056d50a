"""How likely many examples' results are under given weights of the hypotheses, if a few may be wrong."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from abl_logic.data.batch import Batch
from abl_logic.data.rows import Arrays, take
from abl_logic.knowledge import KnowledgeBase, Status
from abl_logic.training.probe import doubted
from abl_logic.training.rules.reading import questions
from abl_logic.training.rules.weights import Hypotheses

WRONG = 0.1  # the share of results that is allowed for as drawn at random from the others
_RARE = 0.2  # a prior, as a part of the likeliest value's
_BELIEFS_AT_ONCE = 1 << 22
_SUMMED = Status.OPTIMAL.value, Status.APPROXIMATE.value


class Sweep(NamedTuple):
    likelihoods: np.ndarray  # for each example, as a logarithm
    gradient: np.ndarray  # of their sum, by the logarithm of each weight
    marginals: Arrays  # of the labels, scaled by the chance that the example's result is right


class Changes(NamedTuple):
    """For each value, what becomes of a choice with that value put in."""

    gain: np.ndarray  # in log-likelihood
    spread: np.ndarray  # the standard error of that
    right: np.ndarray  # the number of results that then come out right


@dataclass
class Evidence:
    """Examples, each standing for `counts` alike, and the log-probabilities of their labels."""

    kb: KnowledgeBase
    space: Hypotheses
    batch: Batch
    scores: Arrays
    counts: np.ndarray
    limits: dict[str, Any]

    def __post_init__(self) -> None:
        kinds, seen = [*map(repr, self.batch.results.tolist())], Counter[str]()
        for kind, count in zip(kinds, self.counts.tolist(), strict=True):
            seen[kind] += count
        self.size = int(self.counts.sum())
        self.guesses = np.array([seen[kind] for kind in kinds]) / self.size  # each result's share of all
        # A result is right if it needs no rare value of an unknown, such as one that stands for a mistake.
        priors = (
            [*self.kb.priors[name].values()] for name in self.kb.priors if name not in self.space.values
        )
        self._sure = 0.5 * np.prod([min(p for p in each if p >= _RARE * max(each)) for each in priors])

    @classmethod
    def of_labels(
        cls, kb: KnowledgeBase, space: Hypotheses, batch: Batch, labels: Arrays, limits: dict[str, Any]
    ) -> "Evidence":
        """The labels are taken as certain, and each distinct example is asked about once."""
        labels = batch.shown(kb, labels)
        examples = [*map(repr, zip(questions(batch, labels), batch.results.tolist(), strict=True))]
        _, firsts, counts = np.unique(examples, return_index=True, return_counts=True)
        known = take(labels, firsts)
        shapes = kb.declarations.row_shapes
        even = {group: np.zeros((*rows.shape, shapes[group][-1])) for group, rows in known.items()}
        return cls(kb, space, replace(batch[firsts], known=known), even, counts, limits)

    def loosened(self, most: int) -> "Evidence":
        """So many of the commonest examples, with their certain labels as scores, which can be renamed."""
        rows = np.lexsort((np.random.default_rng(0).random(len(self.counts)), -self.counts))[:most]
        batch = self.batch[rows]
        scores = {
            group: np.log(doubted(np.eye(self.scores[group].shape[-1])[labels]))
            for group, labels in (batch.known or {}).items()
        }
        return replace(self, batch=replace(batch, known=None), scores=scores, counts=self.counts[rows])

    def total(self, likelihoods: np.ndarray) -> float:
        return float(self.counts @ likelihoods)

    def is_clear(self, gains: np.ndarray, errors: float = 2) -> bool:
        """Whether these gains in the examples' log-likelihoods are more than chance."""
        return self.total(gains) > errors * np.sqrt(self.total(gains**2)) + 1

    def are_right(self, likelihoods: np.ndarray) -> np.ndarray:
        """Which results come out right, under the choice that gave these likelihoods."""
        return likelihoods > self._allowing(self._sure, slice(None))

    def sweep(self, weights: np.ndarray, scores: Arrays | None = None) -> Sweep:
        """With other `scores` than its own, if they are given."""
        likelihoods, gradient, marginals = [], np.zeros(len(weights)), []
        for rows, chances, beliefs, shares in self._ask(weights, scores or self.scores):
            likelihoods.append(self._allowing(chances, rows))
            right = (1 - WRONG) * chances / np.exp(likelihoods[-1])
            gradient += (self.counts[rows] * right) @ (beliefs - weights)
            marginals.append({group: (each.T * right).T for group, each in shares.items()})
        joined = {group: np.concatenate([each[group] for each in marginals]) for group in self.scores}
        return Sweep(np.concatenate(likelihoods), gradient, joined)

    def changes(self, choice: np.ndarray, scores: Arrays | None = None) -> Changes:
        """Every change of one value, from one sweep."""
        weights = self.space.certain(choice)
        gain, square, right = np.zeros((3, len(weights)))
        for rows, chances, beliefs, _ in self._ask(weights, scores or self.scores):
            instead = chances[:, None] * beliefs / np.where(weights > 0, weights, 1)
            gains = (self._allowing(instead.T, rows) - self._allowing(chances, rows)).T
            counts = self.counts[rows]
            gain, square, right = (
                gain + counts @ gains,
                square + counts @ gains**2,
                right + counts @ (instead > self._sure),
            )
        return Changes(gain, np.sqrt(square), right)

    def _allowing(self, chances: np.ndarray, rows: slice) -> np.ndarray:
        return np.log((1 - WRONG) * chances + WRONG * self.guesses[rows])

    def _ask(
        self, weights: np.ndarray, scores: Arrays
    ) -> Iterator[tuple[slice, np.ndarray, np.ndarray, Arrays]]:
        """Some examples, their chances, their beliefs in the values, and the marginals of their labels."""
        size, priors = max(1, _BELIEFS_AT_ONCE // len(weights)), self.space.by_name(weights)
        limits = self.limits | {"approximate": not self.kb.is_compiled()}
        for start in range(0, len(self.batch), size):
            batch = replace(self.batch[rows := slice(start, start + size)], has_strays=True)
            found = batch.query(self.kb, known=batch.known, priors=priors, **limits).posterior(
                take(scores, rows)
            )
            chances = np.where(np.isin(found.status, _SUMMED), np.exp(found.log_total), 0)
            yield rows, chances, self.space.joined(found.unknowns), found.marginals
