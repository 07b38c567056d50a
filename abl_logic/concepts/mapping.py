"""Mapping networks: from a network's activations to one logit for each concept."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import nn

LayerValues = Mapping[str, torch.Tensor]


class Standardise(nn.Module):
    """Fixed centring and scaling of the last axis, so that one learning rate suits every layer."""

    mean: torch.Tensor
    scale: torch.Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))

    def fit(self, sample: torch.Tensor) -> None:
        spread, self.mean[:] = torch.std_mean(sample.flatten(0, -2), 0, correction=0)
        # A unit that is nearly dead in the sample must not drown the others when it does fire.
        self.scale[:] = 1 / spread.clamp(min=0.1 * spread.mean() + 1e-12) if spread.any() else 1.0

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        return (values - self.mean) * self.scale


class Heads(nn.Module):
    """`count` separate MLPs on one input, run as one. Every parameter's first axis is the MLP.

    All start from the same weights, so none depends on which others it is trained with.
    """

    def __init__(self, count: int, width: int, hidden: Sequence[int]) -> None:
        super().__init__()
        layers = [nn.Linear(*sizes) for sizes in itertools.pairwise([width, *hidden, 1])]
        self.weights = nn.ParameterList(layer.weight.detach().repeat(count, 1, 1) for layer in layers)
        self.biases = nn.ParameterList(layer.bias.detach()[:, None].repeat(count, 1, 1) for layer in layers)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        values = features.T
        for depth, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            values = weight @ (values.relu() if depth else values) + bias
        return values[:, 0].T


def summarise(values: torch.Tensor, flatten: bool) -> torch.Tensor:
    """A probe's input: all of a layer's activations, or each channel's maximum and mean."""
    if flatten or values.ndim == 2:
        return values.flatten(1)
    return torch.cat([values.flatten(1, -2).amax(1), values.flatten(1, -2).mean(1)], 1)


class SingleMapping(nn.Module):
    """Single mapping networks, or probes: for each concept, an MLP of its own on one layer."""

    def __init__(
        self, concepts: Sequence[str], layer: str, width: int, hidden: Sequence[int], flatten: bool
    ) -> None:
        super().__init__()
        self.concepts, self.layer, self.flatten = list(concepts), layer, flatten
        self.layers = [layer]
        self.options: dict[str, Any] = {
            "layer": layer,
            "width": width,
            "hidden": list(hidden),
            "flatten": flatten,
        }
        self.standardise = Standardise(width)
        self.heads = Heads(len(concepts), width, hidden)

    def select(self, concepts: Sequence[str]) -> "SingleMapping":
        """A copy that holds only these concepts' probes."""
        with torch.random.fork_rng(devices=[]):
            chosen = SingleMapping(concepts, **self.options)
        rows = [self.concepts.index(name) for name in concepts]
        chosen.standardise.load_state_dict(self.standardise.state_dict())
        chosen.heads.load_state_dict({name: values[rows] for name, values in self.heads.state_dict().items()})
        return chosen

    def forward(self, activations: LayerValues) -> torch.Tensor:
        return self.heads(self.standardise(summarise(activations[self.layer], self.flatten)))


class SimultaneousMapping(nn.Module):
    """Each layer through a 1x1 convolution, ReLU and global pooling; then a shared MLP and the heads."""

    def __init__(
        self,
        concepts: Sequence[str],
        channels: Mapping[str, int],
        decoder: int,
        shared: Sequence[int],
        hidden: Sequence[int],
    ) -> None:
        super().__init__()
        self.concepts, self.layers = list(concepts), list(channels)
        self.options: dict[str, Any] = {
            "channels": dict(channels),
            "decoder": decoder,
            "shared": list(shared),
            "hidden": list(hidden),
        }
        self.standardisers = [Standardise(width) for width in channels.values()]
        self.decoders = nn.ModuleList(
            nn.Sequential(standardise, nn.Linear(width, decoder))
            for standardise, width in zip(self.standardisers, channels.values(), strict=True)
        )
        widths = [decoder * len(channels), *shared]
        self.shared = nn.Sequential(
            *(nn.Sequential(nn.Linear(*sizes), nn.ReLU()) for sizes in itertools.pairwise(widths))
        )
        self.heads = Heads(len(concepts), widths[-1], hidden)

    def forward(self, activations: LayerValues) -> torch.Tensor:
        pooled = []
        for layer, decode in zip(self.layers, self.decoders, strict=True):
            decoded = decode(activations[layer])
            pooled.append(decoded.flatten(1, -2).max(1).values if decoded.ndim > 2 else decoded)
        return self.heads(self.shared(torch.cat(pooled, 1).relu()))


MappingNetwork = SingleMapping | SimultaneousMapping
