"""The LeNet-5 that both sides of the headline train: `--model benchmarks.headline_lenet:lenet5`."""

from torch import nn


def lenet5(shape: tuple[int, ...], outputs: int) -> nn.Module:
    layers: list[nn.Module] = []
    for before, after in (shape[0], 6), (6, 16):
        layers += [nn.Conv2d(before, after, 5), nn.MaxPool2d(2), nn.ReLU(inplace=True)]
    layers.append(nn.Flatten())
    for before, after in (256, 120), (120, 84):
        layers += [nn.Linear(before, after), nn.ReLU()]
    return nn.Sequential(*layers, nn.Linear(84, outputs))
