"""One batch through one network on several ranks, with the outcome that one process would have."""

from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from abl_logic.data import ranks
from abl_logic.data.inputs import Picked
from abl_logic.data.rows import take
from abl_logic.learning.calls import Outputs, each


def shared_forward(forward: Callable[[Picked], Outputs], inputs: Picked) -> Outputs:
    """The outputs for all `inputs`, of which this rank computes, and can differentiate, its own share."""
    mine = ranks.share(len(inputs))
    with _WholeBatchNorm():
        # Few networks take an empty batch, so every rank runs the whole of one that is too small to share.
        outputs = take(forward(inputs), mine) if len(inputs) < ranks.count() else forward(inputs.take(mine))

    def gathered(_: str, own: Tensor) -> Tensor:
        whole = own.new_zeros(len(inputs), *own.shape[1:])
        whole[mine] = own.detach()
        dist.all_reduce(whole)
        return torch.cat([whole[: mine.start], own, whole[mine.stop :]])

    return each(gathered, outputs)


def sum_gradients(network: nn.Module) -> None:
    gradients = [parameter.grad for parameter in network.parameters() if parameter.grad is not None]
    flat = torch.cat([gradient.flatten() for gradient in gradients])
    dist.all_reduce(flat)
    for gradient, total in zip(gradients, flat.split([g.numel() for g in gradients]), strict=True):
        gradient.copy_(total.view(gradient.shape))


def broadcast_weights(network: nn.Module) -> None:
    for tensor in (*network.parameters(), *network.buffers()):
        received = tensor.detach().contiguous()
        dist.broadcast(received, 0)
        tensor.detach().copy_(received)


class _SumOverRanks(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, own: Tensor) -> Tensor:
        total = own.clone(memory_format=torch.contiguous_format)
        dist.all_reduce(total)
        return total

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Tensor:
        return _SumOverRanks.apply(*gradients)


class _WholeBatchNorm(TorchFunctionMode):
    """Batch norm over every rank's share. torch's SyncBatchNorm needs a GPU and replaces the modules."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is nn.functional.batch_norm and kwargs["training"]:
            return _batch_norm(*args, **kwargs)
        return func(*args, **(kwargs or {}))


def _batch_norm(
    x: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
) -> Tensor:
    others, by_channel = [0, *range(2, x.ndim)], (-1, *[1] * (x.ndim - 2))
    wide = x.double()  # the variance is a difference of two large sums
    count = wide.new_full((x.shape[1],), x.numel() // x.shape[1])
    count, total, squares = _SumOverRanks.apply(torch.stack([count, wide.sum(others), (wide**2).sum(others)]))
    mean = total / count
    variance = squares / count - mean**2
    if running_mean is not None and running_var is not None:
        with torch.no_grad():
            running_mean.lerp_(mean.to(running_mean.dtype), momentum)
            running_var.lerp_((variance * count / (count - 1)).to(running_var.dtype), momentum)
    scale = (variance + eps).rsqrt() * (1 if weight is None else weight)
    shift = (0 if bias is None else bias) - mean * scale
    return (wide * scale.view(by_channel) + shift.view(by_channel)).to(x.dtype)
