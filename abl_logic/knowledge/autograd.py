"""The one place where logic meets PyTorch's autograd."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.autograd.forward_ad import unpack_dual

from abl_logic.errors import InputError
from abl_logic.knowledge.probabilities import Probabilities, is_tensor
from abl_logic.knowledge.values import as_array

_CPU = torch.device("cpu")
_AS_COLUMN = (slice(None), *[None] * 32)

Pull = Callable[[list[np.ndarray]], list[np.ndarray]]
"""From the derivative by each of a query's answers, to that by each leaf."""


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


def shaped_like_leaves(name: str, arrays: list[np.ndarray], probabilities: Probabilities, pull: Pull) -> Any:
    """A tensor for each leaf of `probs`, on its device and of its type if it is a tensor itself."""
    leaves = probabilities.leaves
    first = next(filter(is_tensor, leaves))
    likes = (leaf if is_tensor(leaf) else first for leaf in leaves)
    tensors = [_like(array, like, like.dtype) for array, like in zip(arrays, likes, strict=False)]
    return _Pulled.apply((name, tensors, pull), *leaves) if any(map(_is_traced, leaves)) else tensors


def as_tensor(name: str, values: np.ndarray, probabilities: Probabilities, pull: Pull) -> torch.Tensor:
    """A tensor like that of `with_gradient`, whose derivatives `pull` gives when they are needed."""
    leaves = probabilities.leaves
    if (like := next(filter(is_tensor, leaves), None)) is None:
        return torch.from_numpy(values.copy())
    tensor = _like(values.astype(np.float64 if like.dtype is torch.float64 else np.float32), like, None)
    return _Pulled.apply((name, [tensor], pull), *leaves)[0] if any(map(_is_traced, leaves)) else tensor


def _is_traced(leaf: Any) -> bool:
    return is_tensor(leaf) and (leaf.requires_grad or unpack_dual(leaf).tangent is not None)


def _like(array: np.ndarray, like: torch.Tensor, dtype: torch.dtype | None) -> torch.Tensor:
    tensor = torch.from_numpy(array)
    tensor = tensor if dtype is None or tensor.dtype is dtype else tensor.to(dtype)
    return tensor if like.is_cpu else tensor.to(like.device)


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
        _refuse_a_second_derivative("log_prob")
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


class _Pulled(torch.autograd.Function):
    """A function whose values are worked out, and whose derivatives take another sweep."""

    @staticmethod
    def forward(context: Any, known: tuple[Any, ...], *leaves: Any) -> tuple[torch.Tensor, ...]:
        context.query, tensors, context.pull = known
        # The sweep reads their memory again, so PyTorch must notice if they have changed by then.
        context.save_for_backward(*(leaf if isinstance(leaf, torch.Tensor) else None for leaf in leaves))
        return tuple(tensors)

    @staticmethod
    def backward(context: Any, *incoming: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        _refuse_a_second_derivative(context.query)
        leaves = context.saved_tensors
        try:
            directions = list(map(as_array, incoming))
        except RuntimeError as error:
            raise InputError(
                f"{context.query} takes no batch of gradients, so pass vectorize=False"
            ) from error
        found = zip(context.pull(directions), leaves, context.needs_input_grad[1:], strict=True)
        return None, *(_like(array, leaf, leaf.dtype) if needed else None for array, leaf, needed in found)

    @staticmethod
    def jvp(context: Any, *_: Any) -> Any:
        raise InputError(f"{context.query} has no forward-mode derivative; use backward() or autograd.grad")


def _refuse_a_second_derivative(query: str) -> None:
    if torch.is_grad_enabled():
        raise InputError(f"{query} has a first derivative only, so it cannot be used with create_graph=True")
