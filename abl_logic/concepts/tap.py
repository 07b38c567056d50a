"""Reading a network's layers during a forward pass, and leaving the network as it was."""

import difflib
import hashlib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.nn.utils.rnn import PackedSequence, pad_packed_sequence

from abl_logic.errors import InputError

Layers = str | type[nn.Module] | Sequence[str | type[nn.Module]]

_CHANNELS_LAST = (nn.Linear, nn.LayerNorm, nn.Embedding, nn.RNNBase, nn.MultiheadAttention)
_TRANSFORMERS = (
    *(nn.Transformer, nn.TransformerEncoder, nn.TransformerDecoder),
    *(nn.TransformerEncoderLayer, nn.TransformerDecoderLayer),
)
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
    version: int = 2  # In 1, a Transformer's channels were taken from axis 1 if the network had a Conv1d.
    _batch_axes: dict[str, int] = field(default_factory=dict, init=False, compare=False, repr=False)

    def read(self, batch: Any) -> tuple[dict[str, torch.Tensor], Any]:
        """Each layer's activations as [batch, *positions, channels], in running order; and the output."""
        size = len(next(iter(batch.values())) if isinstance(batch, Mapping) else batch)
        unsure: dict[str, tuple[nn.Module, torch.Tensor]] = {}

        def capture(layer: str, module: nn.Module, values: torch.Tensor) -> torch.Tensor:
            if values.shape[:1] == (size,) and size not in values.shape[1:]:
                self._batch_axes[layer] = 0
            if layer in self._batch_axes:
                return self._copy(layer, module, values, size)
            unsure[layer] = module, values.clone()
            return values

        captured, output = self._run(batch, capture)
        if unsure:
            self._find_batch_axes(batch, size, {layer: values.shape for layer, (_, values) in unsure.items()})
        return captured | {layer: self._copy(layer, *unsure[layer], size) for layer in unsure}, output

    def _find_batch_axes(self, batch: Any, size: int, shapes: dict[str, torch.Size]) -> None:
        """A layer may put time first, and as many steps as examples: see which axis follows the batch."""
        rows, others = [0] * (3 if size == 2 else 2), {}
        few = (
            {key: value[rows] for key, value in batch.items()} if isinstance(batch, Mapping) else batch[rows]
        )
        with suppress(RuntimeError):  # A network may be built for one size of batch.
            others = self._run(few, lambda _layer, _module, values: values.shape)[0]
        for layer, shape in shapes.items():
            other = others.get(layer, (len(rows),))
            sides = enumerate(zip(shape, other, strict=False))
            self._batch_axes[layer] = next((axis for axis, pair in sides if pair == (size, len(rows))), 0)

    def _run(
        self, batch: Any, keep: Callable[[str, nn.Module, torch.Tensor], Any]
    ) -> tuple[dict[str, Any], Any]:
        names, types = self._wanted()
        hooked = {name.partition("#")[0] for name in names}
        calls: Counter[str] = Counter()
        captured = {}

        def capture(name: str, module: nn.Module, _inputs: Any, output: Any) -> None:
            calls[name] += 1
            layer = name if calls[name] == 1 else f"{name}#{calls[name]}"
            if layer in names or isinstance(module, types):
                captured[layer] = keep(layer, module, _first_tensor(layer, output))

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

    def _copy(self, layer: str, module: nn.Module, values: torch.Tensor, size: int) -> torch.Tensor:
        axis = self._batch_axes[layer]
        if values.shape[axis : axis + 1] != (size,):
            raise InputError(
                f"layer {layer!r} gives shape {list(values.shape)}, "
                f"not a tensor with a row for each of {size} inputs"
            )
        values = values[:, None] if values.ndim == 1 else values.movedim(axis, 0)
        values = values.movedim(self._channel_axis(module, values.ndim, time_first=axis > 0), 1).float()
        if self.grid is not None and values.ndim - 2 in _MAX_POOL:
            cells = [min(self.grid, side) for side in values.shape[2:]]
            values = _MAX_POOL[values.ndim - 2](values, cells)
        # Copied now: a later in-place operation would overwrite the layer's own tensor.
        return values.movedim(1, -1).to("cpu", copy=True, memory_format=torch.contiguous_format).contiguous()

    def _channel_axis(self, module: nn.Module, dimensions: int, time_first: bool) -> int:
        if dimensions == 2 or self.channel_axis is not None:
            return 1 if dimensions == 2 else self.channel_axis or 1
        if time_first or (self.version > 1 and isinstance(module, _TRANSFORMERS)):
            return -1
        is_sequence = dimensions == 3 and not any(isinstance(m, nn.Conv1d) for m in self.model.modules())
        return -1 if is_sequence or isinstance(module, _CHANNELS_LAST) else 1


def _first_tensor(layer: str, output: Any) -> torch.Tensor:
    """Sequences of several lengths are padded with zeros."""
    while isinstance(output, tuple | list) and output:
        output = pad_packed_sequence(output, True)[0] if isinstance(output, PackedSequence) else output[0]
    if not isinstance(output, torch.Tensor):
        raise InputError(f"layer {layer!r} gives {type(output).__name__}, not a tensor")
    return output.to_padded_tensor(0.0) if output.is_nested else output


def fingerprint(model: nn.Module) -> str:
    """A hash of the weights: mapping networks mean nothing on any others."""
    digest = hashlib.sha256()
    for values in model.state_dict().values():
        if isinstance(values, torch.Tensor):
            digest.update(values.cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()
