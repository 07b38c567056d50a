"""The one place where logic meets PyTorch's autograd."""

from typing import Any

import numpy as np
import torch
from torch.autograd.function import once_differentiable

Derivative = tuple[int | None, np.ndarray]
"""For one leaf: its example, or None if it holds the whole batch; and the derivative, in its shape."""


def with_gradient(
    totals: np.ndarray, leaves: list[Any], derivatives: list[Derivative] | None
) -> torch.Tensor:
    """`totals` [batch] as a tensor that depends on `leaves`."""
    tensors = [leaf for leaf in leaves if isinstance(leaf, torch.Tensor) and leaf.is_floating_point()]
    if not tensors:
        return torch.from_numpy(totals)
    # Half precision cannot hold the log-probability of a long input.
    result = torch.from_numpy(totals).to(
        tensors[0].device, torch.promote_types(tensors[0].dtype, torch.float32)
    )
    return result if derivatives is None else _LogTotal.apply([result], derivatives, *leaves)


class _LogTotal(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, result: list[torch.Tensor], derivatives: list[Derivative], *leaves: Any
    ) -> torch.Tensor:
        context.derivatives = [
            (row, _tensor_like(leaf, derivative)) if needed else None
            for leaf, (row, derivative), needed in zip(
                leaves, derivatives, context.needs_input_grad[2:], strict=True
            )
        ]
        return result[0]

    @staticmethod
    @once_differentiable
    def backward(context: Any, incoming: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        def scaled(row: int | None, derivative: torch.Tensor) -> torch.Tensor:
            factor = incoming.view(-1, *[1] * (derivative.ndim - 1)) if row is None else incoming[row]
            return derivative * factor.to(derivative.device, derivative.dtype)

        return None, None, *(each and scaled(*each) for each in context.derivatives)


def _tensor_like(leaf: torch.Tensor, derivative: np.ndarray) -> torch.Tensor:
    # One over a tiny probability may not fit the leaf's type, and infinity would turn into NaN further down.
    largest = torch.finfo(leaf.dtype).max
    return torch.from_numpy(derivative).to(leaf.device, leaf.dtype).clamp_(-largest, largest)
