"""For many programs at once, what a network's classes would have to mean for that program to be right."""

import math
from typing import NamedTuple

import numpy as np
import torch

from abl_logic.data.batch import Batch
from abl_logic.data.rows import Arrays
from abl_logic.knowledge import KnowledgeBase
from abl_logic.knowledge.declarations import ATTRIBUTES
from abl_logic.knowledge.values import frozen
from abl_logic.training.rules.evidence import WRONG
from abl_logic.training.rules.modes.shortlist import Grid

_CELLS, _FEWEST_PROGRAMS = 1 << 20, 16  # of the tables whose meanings are fitted
_ROUNDS = 12

Meanings = dict[str, np.ndarray]
"""By concept or attribute, [class, value]: the chance that an input in the class has the value."""


class Naming(NamedTuple):
    """For each program of a grid, the log-likelihood of the results as the classes are `named` now, and with
    the `meanings` that suit it best. The latter are `fitted` only for the more promising programs.
    Both include the priors.
    """

    named: np.ndarray
    fitted: np.ndarray
    meanings: dict[int, Meanings]


def naming(
    kb: KnowledgeBase, grid: Grid, priors: np.ndarray, batch: Batch, scores: Arrays, seed: int
) -> Naming:
    """`scores` are the network's for `batch`; `priors` what speaks for each program besides them."""
    layout, rows = kb.layout(grid.length), np.flatnonzero(batch.lengths == grid.length)
    mine = {group: each[rows, : layout.rows[group]] for group, each in scores.items()}
    # Squared probabilities stay near the model's choice, but keep the classes that it cannot tell apart.
    weights = np.exp(2 * layout.join_scores(mine, {}, len(rows)))
    shares = np.ones((len(rows), 1))
    for each in np.split(weights, layout.offsets[1:], 1):
        shares = (shares[:, :, None] * (each / each.sum(1, keepdims=True))[:, None]).reshape(len(rows), -1)
    places = {result: at for at, result in enumerate(grid.results)}
    results = [places[frozen(result)] for result in batch.results[rows].tolist()]
    counts = (shares.T @ np.eye(len(places))[results]).reshape(*layout.sizes, -1).astype(np.float32)
    guesses = WRONG * (np.bincount(results, minlength=len(places)) + 1) / (len(rows) + len(places))

    flat, tables = counts.reshape(-1, len(places)), grid.tables.reshape(len(grid.tables), -1)
    gains = np.pad(flat * np.log1p((1 - WRONG) / guesses), [(0, 0), (0, 1)])
    named = gains[np.arange(len(flat)), tables].sum(1) + flat.sum(0) @ np.log(guesses)

    most = max(_FEWEST_PROGRAMS, _CELLS // counts.size)
    chosen = np.union1d(
        np.argsort(-named - priors)[: most // 4], np.arange(min(len(named), most - most // 4))
    )
    owners = [
        name
        for group, count in layout.rows.items()
        for name in (kb.attributes if group == ATTRIBUTES else (group,)) * count
    ]
    fit = _Fit(grid.tables[chosen], counts, guesses, owners)
    random = np.random.default_rng(seed)
    sizes = dict(zip(owners, layout.sizes.tolist(), strict=True))
    starts = [
        {name: 1 + 0.3 * random.random((size, size)) + lean * np.eye(size) for name, size in sizes.items()}
        for lean in (0, 3)
    ]
    fitted, meanings = np.full(len(named), -np.inf), {}
    for likelihoods, found in map(fit.climbed, starts):
        for at in np.flatnonzero(likelihoods > fitted[chosen]).tolist():
            meanings[int(chosen[at])] = {name: each[at] for name, each in found.items()}
        fitted[chosen] = np.maximum(fitted[chosen], likelihoods)
    return Naming(named + priors, fitted + priors, meanings)


def one_to_one(meanings: Meanings) -> Meanings:
    """The closest renaming."""
    from scipy.optimize import linear_sum_assignment

    return {
        name: np.eye(len(each))[linear_sum_assignment(each, maximize=True)[1]]
        for name, each in meanings.items()
    }


def is_identity(meanings: Meanings) -> bool:
    return all(each.diagonal().all() for each in meanings.values())


def meant(kb: KnowledgeBase, scores: Arrays, meanings: Meanings) -> Arrays:
    """The log-probabilities of the values, from those of the classes."""
    if not meanings:
        return scores
    probs = {concept: np.exp(scores[concept]) @ meanings[concept] for concept in kb.concepts}
    if kb.attributes:
        each = np.stack([meanings[name] for name in kb.attributes])
        probs[ATTRIBUTES] = np.einsum("erac,acv->erav", np.exp(scores[ATTRIBUTES]), each)
    return {group: np.log(rows.clip(1e-9)) for group, rows in probs.items()}


class _Fit:
    """EM on the counts of classes and results. `owners` names the concept of each label."""

    def __init__(
        self, tables: np.ndarray, counts: np.ndarray, guesses: np.ndarray, owners: list[str]
    ) -> None:
        self._gives = torch.from_numpy(tables[..., None] == np.arange(len(guesses))).float()
        self._counts, self._guesses = torch.from_numpy(counts), torch.from_numpy(guesses).float()
        self._owners = owners

    @torch.enable_grad()
    def climbed(self, start: Meanings) -> tuple[np.ndarray, Meanings]:
        programs, *sizes, _ = self._gives.shape
        meanings = {
            name: torch.from_numpy(each).float().repeat(programs, 1, 1) for name, each in start.items()
        }
        for _ in range(_ROUNDS):
            now = {
                name: (each / each.sum(2, keepdim=True)).requires_grad_() for name, each in meanings.items()
            }
            chances = self._gives
            for axis, name in enumerate(self._owners):
                chances = now[name][:, None] @ chances.reshape(
                    programs, math.prod(sizes[:axis]), sizes[axis], -1
                )
            chances = (1 - WRONG) * chances.reshape(self._gives.shape) + self._guesses
            likelihoods = (self._counts * chances.log()).flatten(1).sum(1)
            slopes = torch.autograd.grad(likelihoods.sum(), list(now.values()))
            # Squaring EM's factor takes two of its steps at once.
            meanings = {
                name: now[name].detach() * slope**2 + 1e-6 for name, slope in zip(now, slopes, strict=True)
            }
        return likelihoods.detach().numpy(), {name: each.detach().numpy() for name, each in now.items()}
