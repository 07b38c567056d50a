"""The built-in networks. Like a user's own, each comes from a factory `(shape, outputs) -> nn.Module`."""

import importlib
import math
import sys
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

from abl_logic.errors import InputError

Factory = Callable[[tuple[int, ...], int], nn.Module]


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


class ImageLayers(nn.Sequential):
    """Layers that run channels-last, and can train in bfloat16."""

    autocast = False

    def prepare(self, steps: int, bfloat16: bool) -> None:
        self.autocast = bfloat16
        for layer in self:
            if isinstance(layer, nn.BatchNorm2d):
                # Even a very short run must end with statistics of its last weights, not of its first.
                layer.momentum = min(1, max(0.1, 20 / steps))

    def forward(self, images: Tensor) -> Tensor:
        with torch.autocast(images.device.type, torch.bfloat16, enabled=self.autocast and self.training):
            features = super().forward(images.to(memory_format=torch.channels_last))
        return features.float()


class Standardise(nn.Module):
    """Centres and scales each feature by figures that `measure` takes once from training inputs."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.mean = nn.Buffer(torch.zeros(shape))
        self.spread = nn.Buffer(torch.ones(shape))

    def measure(self, inputs: Tensor) -> None:
        self.mean.copy_(inputs.mean(0))
        spread = inputs.std(0, correction=0)
        self.spread.copy_(spread.where(spread > 0, 1))

    def forward(self, inputs: Tensor) -> Tensor:
        # A feature that hardly varies in the sample, like a corner pixel, must not drown the others.
        return ((inputs - self.mean) / self.spread).clamp(-5, 5)


def cnn(shape: tuple[int, ...], outputs: int, width: int = 16) -> nn.Sequential:
    """Convolutions with batch norm for images [channels, rows, columns], as many as their size calls for.

    The first has `width` channels. From a width of 32, two convolutions come before each pooling, not one.
    """
    if len(shape) != 3 or min(shape[1:]) < 4:
        raise InputError(f"the cnn needs images of 4 by 4 pixels or more, not inputs of shape {shape}")
    channels, rows, columns = shape
    layers: list[nn.Module] = []

    def convolve(after: int, kernel: int, pool: bool) -> None:
        nonlocal channels, rows, columns
        lost = kernel - 1 if min(rows, columns) - kernel >= (7 if pool else 1) else 0
        layers.append(nn.Conv2d(channels, after, kernel, padding=0 if lost else kernel // 2, bias=False))
        channels, rows, columns = after, rows - lost, columns - lost
        if pool:  # Pooling first leaves batch norm a quarter of the work.
            layers.append(nn.MaxPool2d(2))
            rows, columns = rows // 2, columns // 2
        layers.extend([nn.BatchNorm2d(after), nn.ReLU(inplace=True)])

    large, deep = min(rows, columns) >= 16, width >= 32
    if deep:
        convolve(width, 3, pool=False)
    convolve(width, 5 if large and not deep else 3, pool=large)
    while min(rows, columns) > 7:
        after = min(2 * channels, 8 * width)
        if deep:
            convolve(after, 3, pool=False)
        convolve(after, 3, pool=True)
    convolve(2 * channels, 3, pool=False)
    return nn.Sequential(ImageLayers(*layers, nn.Flatten()), new_head(channels * rows * columns, outputs))


def lenet5(shape: tuple[int, ...], outputs: int, width: int = 16) -> nn.Sequential:
    """The network of most papers on MNIST addition. It has one size, whatever the `width`."""
    if len(shape) != 3 or min(shape[1:]) < 16:
        raise InputError(f"lenet5 needs images of 16 by 16 pixels or more, not inputs of shape {shape}")
    features = 16 * math.prod(((side - 4) // 2 - 4) // 2 for side in shape[1:])
    body = ImageLayers(
        *(nn.Conv2d(shape[0], 6, 5), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(6, 16, 5), nn.MaxPool2d(2), nn.ReLU(), nn.Flatten()),
        *(nn.Linear(features, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU()),
    )
    return nn.Sequential(body, new_head(84, outputs))


def mlp(shape: tuple[int, ...], outputs: int, width: int = 16) -> nn.Sequential:
    """Two hidden layers, for inputs of any shape."""
    hidden = 8 * width
    layers: list[nn.Module] = [Standardise(shape), nn.Flatten()]
    for before in math.prod(shape), hidden:
        layers += [nn.Linear(before, hidden), nn.LayerNorm(hidden), nn.ReLU()]
    return nn.Sequential(*layers, new_head(hidden, outputs))


def new_head(features: int, outputs: int) -> nn.Linear:
    """Starts near zero: a network with no first opinion is less likely to settle on a wrong reading.

    Not at zero, or two symbols that the knowledge base treats alike would get equal gradients for ever.
    """
    head = nn.Linear(features, outputs)
    nn.init.normal_(head.weight, std=1e-3)
    nn.init.zeros_(head.bias)
    return head


BUILT_IN = {"cnn": cnn, "lenet5": lenet5, "mlp": mlp}


def import_factory(name: str) -> Factory:
    """The user's `package.module:factory`, installed or under the current folder."""
    module, _, function = name.partition(":")
    if not module or not function:
        raise InputError(
            f"the model {name!r} is not {', '.join(BUILT_IN)} or package.module:factory, "
            "nor a pretrained one's owner/name or folder"
        )
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return getattr(importlib.import_module(module), function)
    except Exception as error:  # Importing runs the user's code, which may raise anything.
        raise InputError(f"cannot load the model {name}: {type(error).__name__}: {error}") from error
