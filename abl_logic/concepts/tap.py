"""Reading a network's layers during a forward pass, and leaving the network as it was."""

import difflib
import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import nn

from abl_logic.errors import InputError

Layers = str | type[nn.Module] | Sequence[str | type[nn.Module]]

_CHANNELS_LAST = (nn.Linear, nn.LayerNorm, nn.Embedding, nn.RNNBase, nn.MultiheadAttention)
_MAX_POOL = {
    1: nn.functional.adaptive_max_pool1d,
    2: nn.functional.adaptive_max_pool2d,
    3: nn.functional.adaptive_max_pool3d,
}


@dataclass(frozen=True)
class Tap:
    """Which layers to read, and how. A module's second call in one pass is the layer `name#2`."""

    model: nn.Module
    layers: Layers
    grid: int | None = None
    channel_axis: int | None = None

    def read(self, batch: Any) -> tuple[dict[str, torch.Tensor], Any]:
        """Each layer's activations as [batch, *positions, channels], in running order; and the output."""
        names, types = self._wanted()
        hooked = {name.partition("#")[0] for name in names}
        size = len(next(iter(batch.values())) if isinstance(batch, Mapping) else batch)
        calls: Counter[str] = Counter()
        captured = {}

        def capture(name: str, module: nn.Module, _inputs: Any, output: Any) -> None:
            calls[name] += 1
            layer = name if calls[name] == 1 else f"{name}#{calls[name]}"
            if layer in names or isinstance(module, types):
                captured[layer] = self._copy(layer, module, output, size)

        with ExitStack() as undo, torch.no_grad():
            for name, module in self.model.named_modules():
                undo.callback(setattr, module, "training", module.training)
                if name in hooked or isinstance(module, types):
                    undo.enter_context(module.register_forward_hook(partial(capture, name)))
            self.model.eval()
            if isinstance(batch, Mapping):
                output = self.model(**{key: self._as_input(value) for key, value in batch.items()})
            else:
                output = self.model(self._as_input(batch))
        if not captured or names - captured.keys():
            raise InputError(self._not_found(sorted(names - captured.keys()), types))
        return captured, output

    def _wanted(self) -> tuple[set[str], tuple[type, ...]]:
        wanted = [self.layers] if isinstance(self.layers, str | type | nn.Module) else self.layers
        for layer in wanted:
            if not isinstance(layer, str | type):
                raise InputError(f"a layer is chosen by its name or its class, not by {layer!r}")
        names = {layer for layer in wanted if isinstance(layer, str)}
        return names, tuple(layer for layer in wanted if isinstance(layer, type))

    def _not_found(self, names: list[str], types: tuple[type, ...]) -> str:
        modules = {name: type(module).__name__ for name, module in self.model.named_modules() if name}
        if names:
            close = difflib.get_close_matches(names[0], modules, n=5, cutoff=0)
            return f"the network ran no layer named {names[0]!r}; the closest names are {close}"
        return (
            f"the network ran no layer of the types {[kind.__name__ for kind in types]}; "
            f"it has {sorted(set(modules.values()))}"
        )

    def _as_input(self, values: torch.Tensor) -> torch.Tensor:
        """A copy, since the first layer may work in place, on the network's device and in its precision."""
        weight = next(self.model.parameters(), values)
        return values.to(weight.device, weight.dtype if values.is_floating_point() else None, copy=True)

    def _copy(self, layer: str, module: nn.Module, output: Any, size: int) -> torch.Tensor:
        values = output[0] if isinstance(output, tuple | list) else output
        if not isinstance(values, torch.Tensor) or values.shape[:1] != (size,):
            gives = (
                f"shape {list(values.shape)}" if isinstance(values, torch.Tensor) else type(values).__name__
            )
            raise InputError(
                f"layer {layer!r} gives {gives}, not a tensor with a row for each of {size} inputs"
            )
        if values.ndim == 1:
            values = values[:, None]
        values = values.movedim(self._channel_axis(module, values.ndim), 1).float()
        if self.grid is not None and values.ndim - 2 in _MAX_POOL:
            cells = [min(self.grid, side) for side in values.shape[2:]]
            values = _MAX_POOL[values.ndim - 2](values, cells)
        # Copied now: a later in-place operation would overwrite the layer's own tensor.
        return values.movedim(1, -1).to("cpu", copy=True, memory_format=torch.contiguous_format).contiguous()

    def _channel_axis(self, module: nn.Module, dimensions: int) -> int:
        if dimensions == 2 or self.channel_axis is not None:
            return 1 if dimensions == 2 else self.channel_axis or 1
        is_sequence = dimensions == 3 and not any(isinstance(m, nn.Conv1d) for m in self.model.modules())
        return -1 if is_sequence or isinstance(module, _CHANNELS_LAST) else 1


def fingerprint(model: nn.Module) -> str:
    """A hash of the weights: mapping networks mean nothing on any others."""
    digest = hashlib.sha256()
    for values in model.state_dict().values():
        if isinstance(values, torch.Tensor):
            digest.update(values.cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()
