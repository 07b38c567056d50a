"""How the command line trains a network: batch size, length, optimiser, schedule and augmentation."""

import math
from dataclasses import dataclass
from itertools import count

import torch
from torch import Tensor, nn

from abl_logic.learning.basic_nn import BasicNN, MultiLabelBasicNN
from abl_logic.learning.muon import Muon
from abl_logic.learning.networks import ImageLayers, has_fast_bfloat16
from abl_logic.learning.pretrained import Pretrained

LEARNING_RATES = {"muon": 1e-2, "adamw": 1e-3}
WARM_UP = 0.15  # The share of the steps over which the learning rate rises; it falls to zero over the rest.
# Many passes over many inputs ask for accuracy before speed, and get a wider network.
MANY_EPOCHS, MANY_INPUTS_SEEN = 4, 300_000


@dataclass(frozen=True)
class Recipe:
    """Train with `bridge.train(data, loops=recipe.epochs, segment_size=recipe.batch_size, shuffle=True)`."""

    examples: int
    most_inputs: int
    epochs: float
    batch_size: int
    width: int

    @classmethod
    def suited_to(
        cls, examples: int, most_inputs: int, epochs: float | None = None, batch_size: int | None = None
    ) -> "Recipe":
        """Small sets get small batches and many epochs; a large one gets a single pass."""
        inputs = examples * most_inputs
        epochs = epochs or min(40, max(1, round(120_000 / inputs)))
        inputs_a_step = 64 if inputs < 10_000 else 128 if inputs < 500_000 else 256
        if batch_size is None:
            least = max(1, round(inputs_a_step / most_inputs))
            # A nearly empty last batch would jolt both the weights and batch norm's statistics.
            batch_size = next(
                size for size in count(least) if not 0 < examples % size < min(size / 2, examples)
            )
        width = 32 if epochs >= MANY_EPOCHS and epochs * inputs >= MANY_INPUTS_SEEN else 16
        return cls(examples, most_inputs, epochs, min(batch_size, examples), width)

    def wrap(
        self,
        network: nn.Module,
        *,
        multi_label: bool = False,
        augment: bool = False,
        optimizer: str = "muon",
        learning_rate: float | None = None,
        fits_a_step: int = 1,
        device: str = "cpu",
        bfloat16: bool = True,
    ) -> BasicNN:
        """`fits_a_step` is `top_k` for verification learning; `bfloat16` applies only where it is fast."""
        _keep_freed_memory()
        network.to(device)
        bfloat16 = bfloat16 and has_fast_bfloat16(torch.device(device))
        steps = math.ceil(self.epochs * math.ceil(self.examples / self.batch_size)) * fits_a_step
        for layers in network.modules():
            if isinstance(layers, ImageLayers):
                layers.prepare(steps, bfloat16)
        rate = learning_rate or LEARNING_RATES[optimizer]
        if optimizer == "muon":
            # Muon's steps have a fixed length, so the more of them there are, the shorter they should be.
            matrix_rate = 10 * rate * min(1, (300 / steps) ** 0.3)
            descent: torch.optim.Optimizer = Muon(network, rate, matrix_rate, 0.02, bfloat16)
        elif isinstance(network, Pretrained):
            network.autocast = bfloat16
            descent = torch.optim.AdamW(network.parameter_groups(rate), fused=True)
        else:
            descent = torch.optim.AdamW(network.parameters(), rate, fused=True)
        schedule = torch.optim.lr_scheduler.LambdaLR(descent, lambda step: _rise_and_fall(step, steps))
        return (MultiLabelBasicNN if multi_label else BasicNN)(
            network,
            nn.BCEWithLogitsLoss() if multi_label else nn.CrossEntropyLoss(label_smoothing=0.1),
            descent,
            scheduler=schedule,
            device=device,
            batch_size=max(self.batch_size * self.most_inputs, 256),
            augment=distort if augment else None,
        )


def _rise_and_fall(step: int, steps: int) -> float:
    done = (step + 0.5) / steps
    return max(0, min(done / WARM_UP, (1 - done) / (1 - WARM_UP)))


def _keep_freed_memory() -> None:
    """Stop glibc from returning a step's activations to the system, only to fault them in again.

    It raises its thresholds to the size of the largest block freed so far, up to 32 MiB.
    """
    torch.empty(31 << 20, dtype=torch.uint8)


def distort(images: Tensor) -> Tensor:
    """Shift, turn, shear and scale each image a little."""
    reach = images.new_tensor([[0.1, 0.17, 0.12], [0.17, 0.1, 0.12]])
    warps = images.new_empty(len(images), 2, 3).uniform_(-1, 1) * reach + torch.eye(2, 3).to(images)
    grid = nn.functional.affine_grid(warps, list(images.shape), align_corners=False)
    return nn.functional.grid_sample(images, grid, padding_mode="border", align_corners=False)
