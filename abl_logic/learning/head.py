"""A network's last linear layer: its input is the embedding, and its rows name the classes."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from abl_logic.errors import InputError


@contextmanager
def watching_layers(network: nn.Module) -> Iterator[list[tuple[nn.Linear, Tensor]]]:
    """Yield a list that holds the linear layer that ran last, with its input."""
    last: list[tuple[nn.Linear, Tensor]] = []

    def note(layer: nn.Linear, inputs: tuple[Tensor, ...]) -> None:
        last[:] = [(layer, inputs[0])]

    hooks = [m.register_forward_pre_hook(note) for m in network.modules() if isinstance(m, nn.Linear)]
    try:
        yield last
    finally:
        for hook in hooks:
            hook.remove()


def features_of(network: nn.Module, batch: Tensor) -> Tensor:
    if callable(own := getattr(network, "extract_features", None)):
        return own(batch)
    with watching_layers(network) as last:
        network(batch)
    if not last:
        raise InputError(f"for embeddings, give {type(network).__name__} a method extract_features(x)")
    return last[0][1]


def reorder_rows(head: nn.Linear, optimizer: torch.optim.Optimizer, order: np.ndarray) -> None:
    """Make output i what output `order[i]` was, and move the optimiser's moments along with it."""
    with torch.no_grad():
        for parameter in head.parameters():
            for tensor in (parameter, *optimizer.state.get(parameter, {}).values()):
                if isinstance(tensor, Tensor) and tensor.shape == parameter.shape:
                    tensor.copy_(tensor[order])
