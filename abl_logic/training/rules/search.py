"""The best values for the hypotheses, and the best names for a network's classes to go with them."""

from collections.abc import Iterator
from itertools import chain, combinations, islice
from typing import NamedTuple

import numpy as np

from abl_logic.data.rows import Arrays, flattened
from abl_logic.training.renaming import balanced
from abl_logic.training.rules.evidence import Evidence
from abl_logic.training.rules.weights import Ascent

_ROUNDS, _NAMING_ROUNDS, _RATE = 25, 10, 0.7
_MOST_CLIMBS = 60
_FEW_CLASSES = 4


class Candidate(NamedTuple):
    choice: np.ndarray
    orders: Arrays  # by concept that is renamed: `new[..., i] = old[..., order[i]]`
    likelihoods: np.ndarray
    score: float  # their sum, and the log-prior


class Search:
    """`concepts` are those whose classes may be renamed."""

    def __init__(self, evidence: Evidence, concepts: list[str], seed: list[int]) -> None:
        self._evidence, self._space, self._concepts = evidence, evidence.space, concepts
        self._random = np.random.default_rng(seed)
        self._probs = {concept: np.exp(evidence.scores[concept]) for concept in concepts}
        self._counts = evidence.batch.rows(evidence.kb)

    def judged(self, choice: np.ndarray, orders: Arrays) -> Candidate:
        evidence, space = self._evidence, self._space
        likelihoods = evidence.sweep(space.certain(choice, 0.0), self.renamed(orders)).likelihoods
        return Candidate(
            choice, orders, likelihoods, evidence.total(likelihoods) + space.log_prior[choice].sum()
        )

    def renamed(self, orders: Arrays) -> Arrays:
        scores = self._evidence.scores
        return scores | {concept: scores[concept][..., order] for concept, order in orders.items()}

    def climbed(self, choice: np.ndarray, orders: Arrays, rounds: int = _MOST_CLIMBS) -> Candidate:
        """Change values while that helps: all at once if they get along, and otherwise the best few."""
        space, best = self._space, self.judged(choice, orders)
        for _ in range(rounds):
            gains = self._evidence.changes(best.choice, self.renamed(orders)).gain + space.log_prior
            wanted = space.best(gains)
            gains = gains[wanted] - gains[best.choice]
            moves = np.argsort(-gains)[: np.count_nonzero(gains > 0.01)]
            while len(moves):
                choice = best.choice.copy()
                choice[moves] = wanted[moves]
                if (found := self.judged(choice, orders)).score > best.score:
                    best = found
                    break
                moves = moves[: len(moves) // 2]
            else:
                break
        return best

    def fitted(self, weights: np.ndarray, orders: Arrays) -> Candidate:
        """The values that suit these names, from a start at those weights."""
        ascent, scores = Ascent.at(weights), self.renamed(orders)
        for _ in range(_ROUNDS if len(self._space.sizes) > 1 else 0):
            weights = ascent.climb(self._space, self._evidence.sweep(weights, scores).gradient, _RATE)
        return self.climbed(self._space.best(weights), orders, 2 if self._concepts else _MOST_CLIMBS)

    def others(self, around: np.ndarray, starts: int) -> Iterator[Candidate]:
        """Where so many starts of several kinds lead."""
        kinds = self._with_other_values(around), self._afresh(), self._with_exchanges()
        turns = (each for _ in range(starts) for kind in kinds for each in islice(kind, 1))
        return islice(turns, starts)

    def _with_other_values(self, around: np.ndarray) -> Iterator[Candidate]:
        """The names that suit the present values, and then each single change, the likeliest first."""
        space = self._space
        if not self._concepts:
            return
        gains = self._evidence.changes(around).gain + space.log_prior
        places = [at for at in np.argsort(-gains).tolist() if at not in around and space.prior[at]]
        for place in chain(around[:1], places):
            choice = around.copy()
            choice[space.owner[place]] = place
            yield self.judged(choice, self._names_for(space.certain(choice), is_open=False)[1])

    def _afresh(self) -> Iterator[Candidate]:
        yield self.fitted(self._space.prior, {})
        while True:
            weights = self._space.normalised(
                self._space.prior * self._random.exponential(size=len(self._space.prior))
            )
            yield (
                self.fitted(*self._names_for(weights, is_open=True))
                if self._concepts
                else self.fitted(weights, {})
            )

    def _with_exchanges(self) -> Iterator[Candidate]:
        """Two classes change names, and the values follow."""
        for concept, probs in self._probs.items():
            classes = probs.shape[-1]
            pairs = [list(pair) for pair in combinations(range(classes), 2)]
            for pair in pairs if classes <= _FEW_CLASSES else pairs[:1]:
                order = np.arange(classes)
                order[pair] = pair[::-1]
                yield self.fitted(self._space.prior, {concept: order})

    def _names_for(self, weights: np.ndarray, *, is_open: bool) -> tuple[np.ndarray, Arrays]:
        """EM for the chance that an input of each class has each value. Open weights are fitted with it."""
        from scipy.optimize import linear_sum_assignment

        ascent, meanings = Ascent.at(weights), {}
        for concept, probs in self._probs.items():
            meanings[concept] = 1 + self._random.random((probs.shape[-1],) * 2) * (1 if is_open else 0.1)
        for _ in range(_ROUNDS if is_open else _NAMING_ROUNDS):
            meanings = {concept: balanced(its) for concept, its in meanings.items()}
            meant = {concept: self._probs[concept] @ its + 1e-30 for concept, its in meanings.items()}
            scores = self._evidence.scores | {concept: np.log(rows) for concept, rows in meant.items()}
            found = self._evidence.sweep(weights, scores)
            for concept, rows in meant.items():
                counts = self._counts[concept]
                pull = (found.marginals[concept] / rows).T * self._evidence.counts
                wanted = flattened(self._probs[concept], counts).T @ flattened(pull.T, counts)
                meanings[concept] = meanings[concept] * (wanted / (wanted.max() + 1e-30)) ** 3 + 1e-12
            if is_open:
                weights = ascent.climb(self._space, found.gradient, _RATE)
        orders = {c: linear_sum_assignment(balanced(its).T, maximize=True)[1] for c, its in meanings.items()}
        return weights, {c: order for c, order in orders.items() if (order != np.arange(len(order))).any()}
