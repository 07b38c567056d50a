"""The semantic loss, for a training loop of your own."""

import logging
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from abl_logic.knowledge import KnowledgeBase
from abl_logic.knowledge.base import require_kb
from abl_logic.knowledge.direct import direct_log_prob

logger = logging.getLogger("abl_logic")


class SemanticLoss(nn.Module):
    """The batch's mean of -log P(result); with no results, of -log P(the constraints hold).

    An impossible example has no gradient to give. It is left out of the mean and counted in `skipped`.
    """

    def __init__(self, kb: KnowledgeBase) -> None:
        super().__init__()
        require_kb(kb)
        self.kb = kb
        self._may_be_empty = kb.has_result and not (kb.reads_inputs or kb.priors)
        self.skipped = 0

    def forward(self, probs: Any, results: Any = None, **options: Any) -> Tensor:
        """`options` are those of `kb.log_prob`: `log=True` takes log-probabilities, which is safer."""
        if options.keys() <= {"log"}:
            if results is None and self._may_be_empty:
                self._warn_if_empty(probs, options.get("log", False))
            loss = direct_log_prob(self.kb, probs, results, options.get("log", False), loss=True)
            if loss is not None:
                return loss
        log_probs = self.kb.log_prob(probs, results, **options)
        impossible = log_probs.isneginf()
        count = int(impossible.sum())
        if count and not self.skipped:
            logger.warning("SemanticLoss skipped %d impossible examples; its `skipped` keeps count", count)
        self.skipped += count
        return -torch.where(impossible, 0, log_probs).sum() / max(len(log_probs) - count, 1)

    def _warn_if_empty(self, probs: Any, log: bool) -> None:
        """Without results the loss asks only that the constraints hold, and there may be none."""
        queries = self.kb.query(np.unique(self.kb.read(probs, log).lengths), None).parts
        self._may_be_empty = False
        if queries and all(query.count() == [query.layout.labellings] for query in queries):
            logger.warning(
                "%s accepts every labelling, so without results the loss is always 0", self.kb.name
            )
