"""The one place where logic meets PyTorch's autograd."""

from typing import Any

import numpy as np
import torch

from abl_logic.errors import InputError
from abl_logic.knowledge.probabilities import Probabilities

_CPU = torch.device("cpu")
_AS_COLUMN = (slice(None), *[None] * 32)


def with_gradient(
    values: np.ndarray | float, probabilities: Probabilities, derivatives: list[np.ndarray], factor: float = 1
) -> torch.Tensor:
    """`values`, one an example or their sum, as a tensor that depends on the caller's own.

    Its derivative by each leaf is `factor` times the one given.
    """
    leaves = probabilities.leaves
    for leaf in leaves:
        if isinstance(leaf, torch.Tensor) and (dtype := leaf.dtype).is_floating_point:
            # Half precision cannot hold the log-probability of a long input.
            result = torch.from_numpy(
                np.asarray(values, np.float64 if dtype is torch.float64 else np.float32)
            )
            result = result if leaf.is_cpu else result.to(leaf.device)
            return _Known.apply((result, probabilities.examples, derivatives, factor), *leaves)
    return torch.from_numpy(np.asarray(values))


def widened(low: np.ndarray, high: np.ndarray, probabilities: Probabilities) -> tuple[torch.Tensor, ...]:
    """Bounds as tensors like those of `with_gradient`, with no gradient, and moved apart by any rounding."""
    like = with_gradient(low, probabilities, [])
    narrow = any(getattr(getattr(leaf, "dtype", None), "itemsize", 8) < 8 for leaf in probabilities.leaves)
    slack = 1e-5 if narrow else 1e-9
    moved = (
        each + side * slack * (1 + abs(np.nan_to_num(each, neginf=0)))
        for side, each in ((-1, low), (1, high))
    )
    return tuple(torch.from_numpy(each).to(like.device, like.dtype) for each in moved)


class _Known(torch.autograd.Function):
    """A function whose value and derivatives are already worked out."""

    @staticmethod
    def forward(context: Any, known: tuple[Any, ...], *leaves: Any) -> torch.Tensor:
        context.known, context.shape, context.dtype = known[1:], known[0].shape, known[0].dtype
        context.devices = [getattr(leaf, "device", None) for leaf in leaves]
        return known[0]

    @staticmethod
    def backward(context: Any, incoming: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise InputError(
                "log_prob has a first derivative only, so it cannot be used with create_graph=True"
            )
        examples, derivatives, factor = context.known
        try:
            factors: Any = incoming.numpy(force=True) if context.shape else incoming.item()
        except RuntimeError as error:
            raise InputError("log_prob takes no batch of gradients, so pass vectorize=False") from error
        factors = factors if factor == 1 else factors * factor
        gradients: list[torch.Tensor | None] = [None]
        for at, needed in enumerate(context.needs_input_grad[1:]):
            if not needed:
                gradients.append(None)
                continue
            derivative, row, device, mine = derivatives[at], examples[at], context.devices[at], factors
            if context.shape:
                mine = factors[_AS_COLUMN[: derivative.ndim]] if row is None else factors[row]
            gradient = torch.from_numpy(derivative * mine)
            gradients.append(gradient if device == _CPU else gradient.to(device))
        return tuple(gradients)

    @staticmethod
    def jvp(context: Any, _: None, *tangents: torch.Tensor | None) -> torch.Tensor:
        (examples, derivatives, factor), changes = context.known, []
        for row, derivative, tangent in zip(examples, derivatives, tangents, strict=True):
            if tangent is not None:
                terms = tangent * torch.from_numpy(derivative).to(tangent.device)
                if not context.shape:
                    changes.append(terms.sum())
                elif row is None:
                    changes.append(terms.flatten(1).sum(1))
                else:
                    changes.append(terms.new_zeros(context.shape))
                    changes[-1][row] = terms.sum()
        return (factor * torch.stack(changes).sum(0)).to(context.dtype)
