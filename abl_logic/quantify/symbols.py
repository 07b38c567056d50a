"""How common each symbol is, from results alone: EM over the exact posterior of a knowledge base."""

import logging
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from abl_logic.checks import check_count
from abl_logic.errors import BudgetError, InputError
from abl_logic.knowledge import KnowledgeBase, Posterior, Query, Status
from abl_logic.knowledge.base import require_kb
from abl_logic.knowledge.declarations import ATTRIBUTES
from abl_logic.knowledge.space import numbering
from abl_logic.knowledge.values import plain
from abl_logic.quantify.protocols import Seed

logger = logging.getLogger("abl_logic")

MAX_ROUNDS = 2000
SETTLED = 1e-6  # a round's gain in the log-likelihood of all the results, at which EM stops
AS_LIKELY = 1.0  # two fits whose log-likelihoods are this close explain the results equally well
AMBIGUOUS = 0.05  # the spread from which the log warns


@dataclass(frozen=True)
class SymbolPrevalence:
    """prior: by concept, each value's share in column order; under "attributes", each one's P(true).
    log_likelihood: of the possible results, in all.
    impossible: how many results were left out because the knowledge base cannot derive them.
    spread: the most that a share differs between fits that explain the results equally well.
    """

    prior: dict[str, np.ndarray]
    log_likelihood: float
    impossible: int
    spread: float


def estimate_prevalence(
    kb: KnowledgeBase,
    results: Any,
    lengths: int | Sequence[int] | None = None,
    *,
    facts: Sequence[Iterable[str] | None] | None = None,
    inputs: Sequence[Any] | None = None,
    budget: float | None = None,
    restarts: int = 4,
    random_state: Seed = 0,
) -> SymbolPrevalence:
    """The shares under which independent labels best explain `results`. It needs no network.

    lengths: the number of inputs of all examples, or of each, where the knowledge base takes several.
    facts, inputs, budget: as in any query.
    restarts: random starts beside the uniform one. They escape local optima, and reveal ambiguity.

    Results need not settle the shares: the XOR of two bits is the same whether 20% or 80% of them are ones. A
    `spread` over 0.05 is logged as a warning. Each symbol is counted once more than expected, so no share is
    0. Unknowns keep their current priors.
    """
    require_kb(kb)
    if not kb.groups:
        raise InputError(f"{kb.name} has no concepts, so there are no prevalences to estimate")
    check_count("restarts", restarts, least=0)
    model, rng = _Model(kb, results, lengths, facts, inputs, budget), check_random_state(random_state)
    starts = [np.ones(len(model.blocks)), *rng.exponential(size=(restarts, len(model.blocks)))]
    fits = [model.fit(model.normalised(start), extra=0) for start in starts]
    best = max(fits, key=lambda fit: fit.score)
    spread = float(np.ptp([fit.shares for fit in fits if fit.score > best.score - AS_LIKELY], axis=0).max())
    if spread > AMBIGUOUS:
        logger.warning("the results do not settle the prevalences: shares %.2f apart fit as well", spread)
    # One more sighting of each symbol keeps its share from 0, which would bar a learner from using it.
    shares = model.fit(best.shares, extra=1).shares
    prior = {
        group: part[:, 1] if group == ATTRIBUTES else part for group, part in model.split(shares).items()
    }
    return SymbolPrevalence(prior, model.expect(shares)[1], model.impossible, spread)


class _Fit(NamedTuple):
    shares: np.ndarray
    score: float


class _Model:
    """All shares lie in one vector. `blocks` numbers the runs that sum to 1: a concept, or an attribute."""

    def __init__(
        self, kb: KnowledgeBase, results: Any, lengths: Any, facts: Any, inputs: Any, budget: float | None
    ) -> None:
        self._kb = kb
        self._shapes = kb.declarations.row_shapes
        sizes = np.concatenate([np.full(shape[:-1], shape[-1]) for shape in self._shapes.values()], axis=None)
        self.blocks = np.repeat(np.arange(len(sizes)), sizes)
        self._query, self._rows, self._copies = _distinct(
            kb, plain(results), plain(lengths), facts, inputs, budget
        )
        self._widths = {group: rows.max() for group, rows in kb.row_counts(self._query.lengths).items()}
        impossible = self._posterior(self.normalised(np.ones(len(self.blocks)))).status == Status.IMPOSSIBLE
        total, self.impossible = int(self._copies.sum()), int(self._copies[impossible].sum())
        self._copies[impossible] = 0
        if self.impossible == total:
            raise InputError(
                f"{kb.name} can derive none of the {total} results, such as {plain(results[0])!r}"
            )
        if self.impossible:
            logger.warning("%d of %d results are impossible, and are left out", self.impossible, total)

    def normalised(self, weights: np.ndarray) -> np.ndarray:
        weights = np.maximum(weights, 1e-100)  # a possible result stays possible
        return weights / np.bincount(self.blocks, weights)[self.blocks]

    def split(self, shares: np.ndarray) -> dict[str, np.ndarray]:
        parts = np.split(shares, np.cumsum([np.prod(shape) for shape in self._shapes.values()])[:-1])
        return {g: part.reshape(shape) for (g, shape), part in zip(self._shapes.items(), parts, strict=True)}

    def expect(self, shares: np.ndarray) -> tuple[np.ndarray, float]:
        """How often each symbol is expected to occur given the results, and their log-likelihood."""
        posterior, copies = self._posterior(shares), self._copies
        sums = [np.tensordot(copies, posterior.marginals[group], 1).sum(axis=0) for group in self._shapes]
        return np.concatenate(sums, axis=None), float(copies @ np.where(copies, posterior.log_total, 0))

    def fit(self, shares: np.ndarray, extra: int) -> _Fit:
        """EM, with `extra` added to every count.

        Results say little of each label, so plain EM crawls. Each round takes two steps and jumps ahead
        along their curve (SQUAREM; Varadhan and Roland, 2008), by less until the likelihood has risen.
        """

        def step(shares: np.ndarray) -> tuple[np.ndarray, float]:
            counts, log_likelihood = self.expect(shares)
            return self.normalised(counts + extra), log_likelihood + extra * np.log(shares).sum()

        last = -np.inf
        for _ in range(MAX_ROUNDS):
            first, score = step(shares)
            if score - last < SETTLED:
                return _Fit(first, score)
            second, last = step(first)[0], score
            # Jumping among square roots leaves no share negative.
            origin = np.sqrt(shares)
            slope, bend = np.sqrt(first) - origin, np.sqrt(second) - 2 * np.sqrt(first) + origin
            reach, shares = np.linalg.norm(slope) / (np.linalg.norm(bend) + 1e-15), second
            while reach > 1:
                landed, jumped = step(self.normalised((origin + 2 * reach * slope + reach**2 * bend) ** 2))
                if jumped >= score:
                    shares = landed
                    break
                reach /= 3
        logger.warning("the estimate of the prevalences still moves after %d rounds of EM", MAX_ROUNDS)
        return _Fit(shares, last)

    def _posterior(self, shares: np.ndarray) -> Posterior:
        scores = {
            group: np.broadcast_to(part, (len(self._rows), self._widths[group], *part.shape))
            for group, part in self.split(np.log(shares)).items()
        }
        posterior = self._query.posterior(scores)
        for row in self._rows[posterior.status == Status.BUDGET]:
            raise BudgetError(f"{self._kb.name}: the exact posterior of example {row} is over the budget")
        return posterior


def _distinct(
    kb: KnowledgeBase, results: Any, lengths: Any, facts: Any, inputs: Any, budget: float | None
) -> tuple[Query, np.ndarray, np.ndarray]:
    """With no network, examples that look alike to the knowledge base have one posterior.

    The query of one of each kind, its place among the caller's examples, and how many it stands for.
    """
    if not isinstance(results, list | tuple) or all(result is None for result in results):
        raise InputError("estimating prevalences needs a list of results, one an example, and not all None")
    if lengths is None and len(kb.lengths) != 1:
        raise InputError(f"{kb.name} takes several numbers of inputs, so pass lengths=")
    lengths = kb.lengths[0] if lengths is None else lengths
    lengths = [lengths] * len(results) if isinstance(lengths, int) else lengths
    for name, values in {"lengths": lengths, "facts": facts, "inputs": inputs}.items():
        if values is not None and len(values) != len(results):
            raise InputError(f"there are {len(results)} results, but {name} has {len(values)} entries")
    alike: dict[Hashable, list[int]] = defaultdict(list)
    for row, (result, length) in enumerate(zip(results, lengths, strict=True)):
        alike[row if kb.reads_inputs else _key([length, result, facts and facts[row]])].append(row)
    rows = [same[0] for same in alike.values()]
    lengths, results, facts, inputs = (
        None if each is None else [each[row] for row in rows] for each in (lengths, results, facts, inputs)
    )
    with numbering(rows):
        query = kb.query(lengths, results, facts, inputs=inputs, budget=budget)
    return query, np.array(rows), np.array([len(same) for same in alike.values()])


def _key(value: Any) -> Hashable:
    if isinstance(value, Mapping):
        return frozenset((key, _key(part)) for key, part in value.items())
    if isinstance(value, list | tuple):
        return tuple(map(_key, value))
    return value if isinstance(value, Hashable) else object()
