"""One pass of a network over a data set, kept in memory or on disk."""

import tempfile
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import nn

from abl_logic.concepts.batches import batches
from abl_logic.concepts.tap import Layers, Tap, fingerprint
from abl_logic.errors import InputError
from abl_logic.files import cache_folder


class Activations(Mapping[str, torch.Tensor]):
    """The activations of each chosen layer, [examples, *positions, channels], in running order.

    `layers` holds names (as in `model.named_modules()`) and classes. `grid` keeps only each channel's
    maxima over at most that many cells a side. Past `max_memory` bytes the activations go to a temporary
    file. `output` is the network's own output, if that is a score or a row of scores for each example.

    `inputs` is a tensor, an array, or a dataset of inputs, `(input, label)` pairs or dicts of keyword
    arguments. A module's second call in one pass is `name#2`. `channel_axis` is counted with the examples
    first. By default it is 1; or the last for linear, recurrent, attention, Transformer and time-first
    layers, and for sequences in a network with no `Conv1d`. The network runs once, in evaluation mode, and
    keeps no hook.
    """

    def __init__(
        self,
        model: nn.Module,
        inputs: Any,
        layers: Layers,
        *,
        grid: int | None = None,
        channel_axis: int | None = None,
        batch_size: int = 128,
        max_memory: int = 2**30,
    ) -> None:
        if grid is not None and grid < 1:
            raise InputError(f"grid must be at least 1, not {grid}")
        self.tap = Tap(model, layers, grid, channel_axis)
        self.fingerprint = fingerprint(model)
        self.examples = len(inputs)
        self.on_disk = False
        self._layers: dict[str, torch.Tensor] = {}
        outputs = []
        for number, batch in enumerate(batches(inputs, batch_size)):
            captured, output = self.tap.read(batch)
            if not self._layers:
                size = self.examples * sum(values[0].nbytes for values in captured.values())
                self.on_disk = size > max_memory
                self._layers = {layer: self._allocate(values) for layer, values in captured.items()}
            self._store(captured, number * batch_size)
            if isinstance(output, torch.Tensor) and output.ndim in (1, 2):
                outputs.append(output.cpu())
        self.output = torch.cat(outputs) if outputs else None

    def _allocate(self, first: torch.Tensor) -> torch.Tensor:
        shape = (self.examples, *first.shape[1:])
        if not self.on_disk:
            return torch.empty(shape)
        # Not the system's temporary folder, which is often held in memory. The file goes with its mapping.
        cache_folder().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=cache_folder()) as file:
            return torch.from_numpy(np.memmap(file, np.float32, "w+", shape=shape))

    def _store(self, captured: dict[str, torch.Tensor], start: int) -> None:
        for layer in {**self._layers, **captured}:
            values, kept = captured.get(layer), self._layers.get(layer)
            if values is None or kept is None or values.shape[1:] != kept.shape[1:]:
                raise InputError(
                    f"layer {layer!r} does not give input {start} the shape that it gives input 0: "
                    "bring the inputs to one size, or pass grid=1"
                )
            broken = ~values.reshape(len(values), -1).sum(1).isfinite()
            if broken.any():
                raise InputError(
                    f"layer {layer!r} gives NaN or infinity for input {start + broken.nonzero()[0, 0]}"
                )
            kept[start : start + len(values)] = values

    def rows(self, rows: torch.Tensor) -> dict[str, torch.Tensor]:
        return {layer: values.index_select(0, rows) for layer, values in self._layers.items()}

    def __getitem__(self, layer: str) -> torch.Tensor:
        return self._layers[layer]

    def __iter__(self) -> Iterator[str]:
        return iter(self._layers)

    def __len__(self) -> int:
        return len(self._layers)
