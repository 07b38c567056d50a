"""A sweep of circuits as a step of PyTorch's autograd."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from abl_logic.dialects.circuits import Circuit, Starts, Sweep, sweep
from abl_logic.engines.programs.forest import Forest

_TINY = np.finfo(np.float64).tiny


def log_weights(
    forest: Forest, circuits: Sequence[Circuit], weights: torch.Tensor, starts: Starts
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
        return like(context.swept.totals, weights)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, incoming: torch.Tensor) -> tuple[torch.Tensor, None]:
        found = slopes(context.swept, context.numbers, incoming)
        return narrowed(found, context.dtype, incoming.device), None


def like(totals: np.ndarray, weights: torch.Tensor) -> torch.Tensor:
    # Half precision cannot hold the log-probability of a long input.
    wide = torch.promote_types(weights.dtype, torch.float32)
    return torch.from_numpy(totals).to(wide, copy=True).to(weights.device)


def slopes(swept: Sweep, numbers: np.ndarray, incoming: torch.Tensor) -> np.ndarray:
    """The gradient by the probabilities `numbers`, from that by the totals."""
    flows = swept.shares * incoming.numpy(force=True)[:, None]
    summed = np.bincount(swept.places.ravel(), flows.ravel(), len(numbers))
    # Where a probability is 0 so is its share, and the floor makes that 0 instead of NaN.
    return summed / np.maximum(numbers, _TINY)


def narrowed(gradient: np.ndarray, dtype: torch.dtype, device: torch.device) -> torch.Tensor:
    largest = torch.finfo(dtype).max
    return torch.from_numpy(gradient.clip(-largest, largest)).to(dtype).to(device)
