"""A sweep of circuits as a step of PyTorch's autograd."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from abl_logic.dialects.circuits import Circuit, sweep
from abl_logic.engines.programs.forest import Forest


def log_weights(
    forest: Forest, circuits: Sequence[Circuit], weights: torch.Tensor, starts: Sequence[Sequence[int]]
) -> torch.Tensor:
    """The log of each circuit's weight, `[examples]`, on the device of `weights`.

    `weights` is one flat tensor of probabilities. `starts[example][choice]` is where that choice's begin.
    """
    return _Swept.apply(weights, (forest, circuits, starts))


class _Swept(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, weights: torch.Tensor, batch: tuple[Any, ...]) -> torch.Tensor:
        forest, circuits, starts = batch
        context.numbers = weights.to("cpu", torch.float64, copy=True).numpy(force=True)
        with np.errstate(divide="ignore"):
            context.swept = sweep(forest, circuits, np.log(context.numbers), starts)
        context.dtype = weights.dtype
        # Half precision cannot hold the log-probability of a long input.
        wide = torch.promote_types(weights.dtype, torch.float32)
        return torch.from_numpy(context.swept.totals).to(wide, copy=True).to(weights.device)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, incoming: torch.Tensor) -> tuple[torch.Tensor, None]:
        _, places, shares = context.swept
        flows = shares * incoming.numpy(force=True)[:, None]
        summed = np.bincount(places.ravel(), flows.ravel(), len(context.numbers))
        # Where a probability is 0 so is its share, and the floor makes that 0 instead of NaN.
        slopes = summed / np.maximum(context.numbers, np.finfo(np.float64).tiny)
        largest = torch.finfo(context.dtype).max
        return torch.from_numpy(slopes.clip(-largest, largest)).to(context.dtype).to(incoming.device), None
