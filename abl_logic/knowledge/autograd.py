"""The one place where logic meets PyTorch's autograd."""

from typing import Any

import numpy as np
import torch

from abl_logic.errors import InputError

Derivative = tuple[int | None, np.ndarray]
"""For one leaf: its example, or None if it holds the whole batch; and the derivative, in its shape."""


def with_gradient(
    totals: np.ndarray, leaves: list[Any], derivatives: list[Derivative], factor: float = 1
) -> torch.Tensor:
    """`totals` as a tensor whose derivatives by `leaves` are `factor` times those given."""
    tensor = next(
        (leaf for leaf in leaves if isinstance(leaf, torch.Tensor) and leaf.is_floating_point()), None
    )
    if tensor is None:
        return torch.from_numpy(totals)
    # Half precision cannot hold the log-probability of a long input.
    totals = totals.astype(np.float64 if tensor.dtype is torch.float64 else np.float32)
    result = torch.from_numpy(totals) if tensor.is_cpu else torch.from_numpy(totals).to(tensor.device)
    return _Known.apply((result, derivatives, factor), *leaves) if derivatives else result


class _Known(torch.autograd.Function):
    """A function whose value and derivatives are already worked out."""

    @staticmethod
    def forward(
        context: Any, known: tuple[torch.Tensor, list[Derivative], float], *leaves: Any
    ) -> torch.Tensor:
        result, context.derivatives, context.factor = known
        context.devices = [getattr(leaf, "device", None) for leaf in leaves]
        return result

    @staticmethod
    def backward(context: Any, incoming: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise InputError(
                "log_prob has a first derivative only, so it cannot be used with create_graph=True"
            )
        factors = incoming.numpy(force=True)
        if context.factor != 1:
            factors = factors * context.factor
        gradients: list[torch.Tensor | None] = [None]
        for (row, derivative), device, needed in zip(
            context.derivatives, context.devices, context.needs_input_grad[1:], strict=True
        ):
            if not needed:
                gradients.append(None)
                continue
            factor = factors.reshape(-1, *[1] * (derivative.ndim - 1)) if row is None else factors[row]
            gradient = torch.from_numpy(derivative * factor)
            gradients.append(gradient if device.type == "cpu" else gradient.to(device))
        return tuple(gradients)
