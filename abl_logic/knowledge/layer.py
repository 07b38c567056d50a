"""Constraints as a network's last layer."""

from bisect import bisect_left
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from abl_logic.errors import BudgetError
from abl_logic.knowledge.answers import Status
from abl_logic.knowledge.autograd import shaped_like_leaves, with_gradient
from abl_logic.knowledge.base import KnowledgeBase, require_kb
from abl_logic.knowledge.declarations import ATTRIBUTES
from abl_logic.knowledge.layout import Arrays
from abl_logic.knowledge.logits import Logits, by_column
from abl_logic.knowledge.space import ExampleError
from abl_logic.knowledge.unknowns import Derivatives
from abl_logic.wording import listed

_MOST_NAMED = 8  # labels, in an error


class ConstraintLayer(nn.Module):
    """Conditions a network's logits on a knowledge base's constraints. It has no parameters.

    Logits are a tensor `[..., inputs, columns]`, or `[..., columns]` where there is always one input; for
    several concepts, a dict of them. An attribute's logit means what it does to a sigmoid, and a concept's
    what they do to a softmax. An infinite one is a certainty.

    With `approximate=True`, probabilities and losses are estimates where exact ones are not cheap. They are
    found by iterating, which stops sooner unless the logits are `float64`.

    Every method also takes `results=` and the options of a query, such as `facts=` and `priors=`, with an
    entry for each example of the flattened batch.
    """

    def __init__(self, kb: KnowledgeBase, approximate: bool = False) -> None:
        super().__init__()
        require_kb(kb)
        self.kb, self.approximate = kb, approximate

    def extra_repr(self) -> str:
        return self.kb.name + ", approximate=True" * bool(self.approximate)

    def forward(self, logits: Any, **options: Any) -> Any:
        """P(label | the constraints hold), shaped like the logits and differentiable by them."""
        batch = self._read(logits, options)
        leaves = batch.leaves

        def pull(directions: list[np.ndarray]) -> list[np.ndarray]:
            direction = leaves.like_values(directions)
            if (true := direction.get(ATTRIBUTES)) is not None:
                direction[ATTRIBUTES] = true[..., None] * (0, 1)
            return batch.by_leaf(
                batch.query.covariances(batch.scores, leaves.priors, batch.is_rough, direction)
            )

        marginals = {key: each.clip(max=1) for key, each in by_column(self._summed(batch)[1]).items()}
        return batch.shaped(
            shaped_like_leaves("ConstraintLayer", leaves.like_leaves(marginals), leaves, pull)
        )

    def loss(self, logits: Any, labels: Any, **options: Any) -> Tensor:
        """The mean, over examples, of -log P(labels | the constraints hold).

        `labels` are as `decode` gives them. One that is -1, -100 or NaN is missing, and is summed over.
        Labels that break the constraints are an error.
        """
        batch = self._read(logits, options)
        (totals, marginals), (kept, targets) = self._summed(batch), self._labelled(batch, labels)
        slopes = {key: each - targets[key] for key, each in marginals.items()}
        share = 1 / max(len(totals), 1)
        return with_gradient(float((totals - kept).sum()) * share, batch.leaves, batch.by_leaf(slopes), share)

    def decode(self, logits: Any, **options: Any) -> Any:
        """The likeliest labelling that meets the constraints: 0 or 1 by attribute, a column's index by input.

        Unknowns take their best values along with it. If a solver's budget ends, it is the best one found.
        """
        batch = self._read(logits, options)
        best = batch.query.best(batch.scores)
        for row in np.flatnonzero(best.found == 0)[:1].tolist():
            if best.status[row] == Status.BUDGET:
                raise BudgetError(f"{self.kb.name}: example {row} got no labelling in time; raise budget=")
            raise self._impossible(row)
        tensors = (torch.from_numpy(best.labels[key]).to(like.device) for key, like in batch.tensors.items())
        return batch.shaped(tensors, are_labels=True)

    def _read(self, logits: Any, options: dict[str, Any]) -> Logits:
        return Logits(self.kb, logits, {"approximate": self.approximate, **options})

    def _summed(self, batch: Logits) -> tuple[np.ndarray, Derivatives]:
        totals, marginals = batch.query.slopes(batch.scores, batch.leaves.priors, batch.is_rough)
        if totals.min(initial=0) == -np.inf:
            raise self._impossible(int(totals.argmin()))
        return totals, marginals

    def _labelled(self, batch: Logits, labels: Any) -> tuple[np.ndarray, Derivatives]:
        """The log of the weight of all that agrees with the labels, and its derivatives."""
        known = batch.columns(labels)
        query, layouts = batch.query_with(known), [part.layout for part in batch.query.parts]
        is_whole = all(each.labels == each.scored and not len(each.hidden) for each in layouts)
        if is_whole := is_whole and all(each.min(initial=0) >= 0 for each in known.values()):
            kept, targets = np.zeros(query.size), {}
            for group, scores in batch.scores.items():
                places = np.arange(0, scores.size, scores.shape[-1]).reshape(scores.shape[:-1]) + known[group]
                kept += scores.take(places).sum(axis=tuple(range(1, places.ndim)))
                targets[group] = np.zeros(scores.shape)
                targets[group].ravel()[places] = 1
        else:
            kept, targets = query.slopes(batch.scores, batch.leaves.priors, batch.is_rough)
        if is_whole or kept.min(initial=0) == -np.inf:
            for row in np.flatnonzero(query.consistency() == Status.IMPOSSIBLE.value)[:1].tolist():
                clash = _clash(batch, known, row)
                raise ExampleError(
                    row, f"its labels break the constraints of {self.kb.name}, which forbid {clash}"
                )
        return kept, targets

    def _impossible(self, row: int) -> ExampleError:
        return ExampleError(row, f"{self.kb.name} accepts no labelling, or none that infinite logits leave")


def _clash(batch: Logits, known: Arrays, row: int) -> str:
    """Some of an example's labels that cannot stand together, though any fewer of them could."""
    kb, lengths = batch.kb, np.broadcast_to(batch.leaves.lengths, batch.leaves.size)[row : row + 1]
    options = {
        name: given[row : row + 1]
        for name in ("results", "facts", "inputs", "unknowns")
        if (given := batch.options.get(name)) is not None and not isinstance(given, Mapping)
    }
    options = batch.options | options | {"priors": None}
    labels = [
        (group, tuple(at)) for group, each in known.items() for at in np.argwhere(each[row] >= 0).tolist()
    ]

    def clashes(some: list[tuple[str, tuple[int, ...]]]) -> bool:
        kept = {group: np.full_like(each[:1], -1) for group, each in known.items()}
        for group, at in some:
            kept[group][0][at] = known[group][row][at]
        return kb.query(lengths, known=kept, **options).consistency()[0] == Status.IMPOSSIBLE

    needed: list[tuple[str, tuple[int, ...]]] = []
    while count := bisect_left(range(len(labels)), True, key=lambda count: clashes(needed + labels[:count])):
        if len(needed) == _MOST_NAMED:
            break
        *labels, last = labels[:count]
        needed.insert(0, last)
    words = []
    for group, at in needed:
        column, where = known[group][row][at], f"[{at[0]}]" * (kb.lengths != (1,))
        name, value = (
            (kb.attributes[at[1]], column) if group == ATTRIBUTES else (group, kb.groups[group][column])
        )
        words.append(f"{name}{where}={value}")
    return listed(words + ["others"] * bool(count))
