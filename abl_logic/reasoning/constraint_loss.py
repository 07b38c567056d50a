"""The semantic loss in its commonest case, yes/no labels and no results, as one call into Numba."""

import math
from typing import Any

import numpy as np
import torch

from abl_logic.diagram.diagram import Diagram
from abl_logic.diagram.engine import DiagramEngine
from abl_logic.diagram.lockstep import mean_loss
from abl_logic.knowledge import AspKB, KnowledgeBase

_MOST_EDGES = 1 << 19  # The sweep holds 512 bytes for each node.


class ConstraintLoss:
    """Gives what the general query would, or None: whatever is unusual or wrong is left to that query."""

    def __init__(self, kb: KnowledgeBase) -> None:
        self._diagram: Diagram | None = None
        self._shapes: set[tuple[int, ...] | None] = set()
        declared = kb.declarations
        if not isinstance(kb, AspKB) or kb.concepts or kb.priors or declared.shows or len(kb.lengths) > 1:
            return
        engine = kb.space(kb.lengths[0])._engine  # type: ignore[attr-defined]
        if isinstance(engine, DiagramEngine) and 0 < len(engine.diagram.child) < _MOST_EDGES:
            self._diagram, shape = engine.diagram, (kb.lengths[0], len(kb.attributes))
            self._shapes = {shape, kb.probs_shape, shape[1:] if shape[0] == 1 else None}

    def __call__(self, probs: Any, log: bool = False) -> torch.Tensor | None:
        if (
            self._diagram is None
            or not isinstance(probs, torch.Tensor)
            or probs.shape[1:] not in self._shapes
        ):
            return None
        if probs.dtype not in (torch.float32, torch.float64) or not probs.shape[0]:
            return None
        values = np.ascontiguousarray(probs.numpy(force=True))
        gradient, rows = np.empty_like(values), (len(values), -1)
        loss = mean_loss(*self._diagram, values.reshape(rows), bool(log), gradient.reshape(rows))
        return None if math.isnan(loss) else _Known.apply(probs, np.array(loss, values.dtype), gradient)


class _Known(torch.autograd.Function):
    """A loss whose value and derivative are already worked out."""

    @staticmethod
    def forward(context: Any, probs: torch.Tensor, loss: np.ndarray, gradient: np.ndarray) -> torch.Tensor:
        context.gradient = torch.from_numpy(gradient).to(probs.device)
        return torch.from_numpy(loss).to(probs.device)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, incoming: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        return incoming * context.gradient, None, None
