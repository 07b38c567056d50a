"""A network's last linear layer: its input is the embedding, and its rows name the classes."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from abl_logic.errors import InputError
from abl_logic.learning.calls import called


@contextmanager
def _hooked(network: nn.Module, note: Callable[[Any, tuple[Tensor, ...], Tensor], None]) -> Iterator[None]:
    with ExitStack() as hooks:
        for layer in network.modules():
            if isinstance(layer, nn.Linear):
                hooks.enter_context(layer.register_forward_hook(note))
        yield


@contextmanager
def watching_layers(network: nn.Module, classes: int) -> Iterator[dict[nn.Linear, list[Tensor]]]:
    """Yield a dict that gathers the outputs, as rows, of each linear layer that has so many."""
    outputs: dict[nn.Linear, list[Tensor]] = {}

    def note(layer: nn.Linear, _: Any, output: Tensor) -> None:
        if layer.out_features == classes:
            outputs.setdefault(layer, []).append(
                output.detach().flatten(0, -2).to("cpu", torch.float32, copy=True)
            )

    with _hooked(network, note):
        yield outputs


def features_of(network: nn.Module, batch: Any) -> Tensor:
    if callable(own := getattr(network, "extract_features", None)):
        return called(own, batch)
    last: dict[str, Tensor] = {}
    with _hooked(network, lambda _, inputs, __: last.update(features=inputs[0])):
        called(network, batch)
    if not last:
        raise InputError(f"for embeddings, give {type(network).__name__} a method extract_features(x)")
    return last["features"]


def reorder_rows(head: nn.Linear, optimizer: torch.optim.Optimizer, order: np.ndarray) -> None:
    """Make output i what output `order[i]` was, and move the optimiser's moments along with it."""
    with torch.no_grad():
        for parameter in head.parameters():
            for tensor in (parameter, *optimizer.state.get(parameter, {}).values()):
                if isinstance(tensor, Tensor) and tensor.shape == parameter.shape:
                    tensor.copy_(tensor[order])
