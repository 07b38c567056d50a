"""Trained mapping networks, attached to the network that they read."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import nn

from abl_logic.concepts.activations import Activations
from abl_logic.concepts.batches import batches
from abl_logic.concepts.mapping import MappingNetwork, SimultaneousMapping, SingleMapping
from abl_logic.concepts.tap import Tap, fingerprint
from abl_logic.errors import InputError
from abl_logic.files import replacing
from abl_logic.knowledge.values import plain

_FORMAT = "abl_logic concept extractor 1"
_KINDS = {kind.__name__: kind for kind in (SingleMapping, SimultaneousMapping)}


class Extractor:
    """Reads the probability of each concept out of a network."""

    def __init__(
        self, tap: Tap, weights: str, networks: Sequence[MappingNetwork], concepts: Sequence[str]
    ) -> None:
        layers = sorted({layer for network in networks for layer in network.layers})
        self.tap = Tap(tap.model, layers, tap.grid, tap.channel_axis, tap.version)
        self.concepts = tuple(concepts)
        self._weights = weights
        self._networks = [network.cpu() for network in networks]
        columns = [name for network in networks for name in network.concepts]
        self._order = [columns.index(name) for name in concepts]

    def predict(self, inputs: Any, *, batch_size: int = 128) -> dict[str, torch.Tensor]:
        """P(concept) for each of a batch, array or dataset of the network's inputs."""
        self._require_same_weights()
        logits = [self.logits(self.tap.read(batch)[0]) for batch in batches(inputs, batch_size)]
        # In single precision a confident probability rounds to 1, which logic would take as certainty.
        return dict(zip(self.concepts, torch.cat(logits).double().sigmoid().T, strict=True))

    def logits(self, activations: Activations | dict[str, torch.Tensor]) -> torch.Tensor:
        """[examples, concepts] from activations that were already taken."""
        with torch.no_grad():
            return torch.cat([network(activations) for network in self._networks], 1)[:, self._order]

    def save(self, path: str | Path) -> None:
        """Write one safetensors file. It holds the mapping networks, not the network that they read."""
        description = {
            "concepts": self.concepts,
            "weights": self._weights,
            "tap": {
                "grid": self.tap.grid,
                "channel_axis": self.tap.channel_axis,
                "version": self.tap.version,
            },
            "networks": [(type(part).__name__, part.concepts, part.options) for part in self._networks],
        }
        metadata = {"format": _FORMAT, "description": json.dumps(description, default=plain)}
        try:
            with replacing(Path(path)) as scratch:
                save_file(nn.ModuleList(self._networks).state_dict(), scratch, metadata)
        except (OSError, SafetensorError) as error:
            raise InputError(f"cannot write {path}: {error}") from None

    @classmethod
    def load(cls, path: str | Path, model: nn.Module) -> "Extractor":
        """Read a saved extractor. `model` must have the weights that it was trained on."""
        try:
            with safe_open(path, "pt") as file:
                metadata = file.metadata() or {}
                if metadata.get("format") != _FORMAT:
                    raise InputError(f"{path} has the format {metadata.get('format')!r}, not {_FORMAT!r}")
                state = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not iterable)
        except (OSError, SafetensorError) as error:
            raise InputError(f"cannot read an extractor from {path}: {error}") from None
        saved = json.loads(metadata["description"])
        with torch.random.fork_rng(devices=[]):
            networks = [_KINDS[kind](concepts, **options) for kind, concepts, options in saved["networks"]]
        nn.ModuleList(networks).load_state_dict(state)
        tap = Tap(model, (), **{"version": 1} | saved["tap"])
        extractor = cls(tap, saved["weights"], networks, saved["concepts"])
        extractor._require_same_weights()
        return extractor

    def _require_same_weights(self) -> None:
        if fingerprint(self.tap.model) != self._weights:
            raise InputError("the network's weights are not those that this extractor was trained to read")
