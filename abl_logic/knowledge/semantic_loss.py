"""The semantic loss, for a training loop of your own."""

import logging
from typing import Any

import numpy as np
from torch import Tensor, nn

from abl_logic.errors import InputError
from abl_logic.knowledge.autograd import with_gradient
from abl_logic.knowledge.base import KnowledgeBase, require_kb

logger = logging.getLogger("abl_logic")

_REDUCTIONS = ("mean", "sum", "none")


class SemanticLoss(nn.Module):
    """-log P(result); with no results, -log P(the constraints hold).

    reduction: the batch's "mean" or "sum", or "none" for one loss an example.
    An impossible example has no gradient to give. Its loss is 0, it is left out of the mean, and `skipped`
    counts it.
    """

    def __init__(self, kb: KnowledgeBase, reduction: str = "mean") -> None:
        super().__init__()
        require_kb(kb)
        if reduction not in _REDUCTIONS:
            raise InputError(f"reduction must be one of {', '.join(_REDUCTIONS)}, not {reduction!r}")
        self.kb, self.reduction = kb, reduction
        self._may_be_empty = kb.has_result and not (kb.reads_inputs or kb.priors)
        self.skipped = 0

    def forward(
        self, probs: Any, results: Any = None, *, k: int | None = None, log: bool = False, **options: Any
    ) -> Tensor:
        """The options are those of `kb.log_prob`: `log=True` takes log-probabilities, which is safer."""
        probabilities, totals, derivatives = self.kb.differentiate(probs, results, k, log, options)
        if self._may_be_empty and results is None and k is None and not options:
            self._warn_if_empty(probabilities.lengths)
        total, possible = float(np.add.reduce(totals)), len(totals)
        if total == -np.inf:
            possible -= self._skip(totals)
            total = totals.sum()
        if self.reduction == "none":
            return with_gradient(-totals, probabilities, derivatives, -1)
        factor = -1 / max(possible, 1) if self.reduction == "mean" else -1
        return with_gradient(total * factor, probabilities, derivatives, factor)

    def _skip(self, totals: np.ndarray) -> int:
        impossible = np.isneginf(totals)
        totals[impossible], count = 0, int(impossible.sum())
        if not self.skipped:
            logger.warning("SemanticLoss skipped %d impossible examples; its `skipped` keeps count", count)
        self.skipped += count
        return count

    def _warn_if_empty(self, lengths: int | np.ndarray) -> None:
        """Without results the loss asks only that the constraints hold, and there may be none."""
        self._may_be_empty, query = False, self.kb.query(np.unique(lengths), None)
        if query.parts and query.count() == [part.layout.labellings for part in query.parts]:
            logger.warning(
                "%s accepts every labelling, so without results the loss is always 0", self.kb.name
            )
