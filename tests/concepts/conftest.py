import pytest
import torch
from torch import nn

from abl_logic.concepts import Activations, ConceptData

SHAPES = ("hexagon", "star", "ellipse", "triangle", "starmarker")


class Keep(nn.Module):
    """Passes on only some of its input's columns."""

    def __init__(self, columns):
        super().__init__()
        self.register_buffer("columns", torch.tensor(columns))

    def forward(self, values):
        return values[:, self.columns]


@pytest.fixture(scope="session")
def planted():
    """A network whose layers are known to hold certain concepts, with its inputs and their SCDB labels.

    An input is 5 shapes, 3 combinations and 2 columns of noise. Layers 0 to 2 hold them all, layer 3 loses
    the shapes, and layer 4 keeps noise alone.
    """
    random = torch.Generator().manual_seed(0)
    labels = dict(zip(SHAPES, (torch.rand(5, 600, generator=random) < 0.6).long(), strict=True))
    labels["hex_star"] = labels["hexagon"] & labels["star"]
    labels["ell_star"] = labels["ellipse"] & labels["star"]
    labels["te_starmarker"] = labels["triangle"] & labels["ellipse"] & labels["starmarker"]
    inputs = 0.1 * torch.randn(600, 10, generator=random)
    inputs[:, :8] += torch.stack(list(labels.values()), 1)
    model = nn.Sequential(*(Keep(range(10)) for _ in range(3)), Keep(range(5, 10)), Keep([3, 4]))
    return model, inputs, labels


@pytest.fixture(scope="session")
def planted_activations(planted):
    return Activations(planted[0], planted[1], Keep)


@pytest.fixture(scope="session")
def planted_data(planted, planted_activations):
    return ConceptData(planted_activations, planted[2])
