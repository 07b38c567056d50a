"""How the command line trains a network: batch size, length, optimiser, schedule and augmentation."""

import math
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Literal

import torch
from torch import nn

from abl_logic.learning.basic_nn import BasicNN, MultiLabelBasicNN
from abl_logic.learning.distortion import DistortionOnTrial, distort
from abl_logic.learning.loss import AidedCrossEntropy
from abl_logic.learning.muon import Muon
from abl_logic.learning.networks import ImageLayers, has_fast_bfloat16
from abl_logic.learning.pretrained import Pretrained

LEARNING_RATES = {"muon": 1e-2, "adamw": 1e-3}
WARM_UP = 0.15  # The share of the steps over which the learning rate rises; it falls to zero over the rest.
# Many passes over many inputs ask for accuracy before speed, and get a wider network.
MANY_EPOCHS, MANY_INPUTS_SEEN = 4, 300_000
# Results that settle less than this share of the labels' bits need more inputs, in proportion.
AMPLE_INFORMATION, MOST_EFFORT = 0.4, 200
# A batch with both gains less from growing than the run loses in steps.
AMPLE_EXAMPLES, AMPLE_INPUTS = 10, 2_560
MARGIN, BALANCE = 3.0, 0.4  # The weights of the loss's aids.


@dataclass(frozen=True)
class Recipe:
    """Train with `bridge.train(data, loops=recipe.epochs, segment_size=recipe.batch_size, shuffle=True)`.

    This is how the command line trains. It was chosen on a validation split of MNIST's training images.

    - Networks have batch norm, and a last layer that starts near zero. With a warm-up, that keeps most runs
      from settling on a wrong reading. They are twice as wide from 4 epochs and 300,000 inputs seen.
    - Hidden weights follow Muon, and the rest AdamW. The rate rises over 15% of the steps, then falls to
      zero.
    - The loss has no label smoothing, which would drown what a long sum says. Inputs that are read surely are
      held at one wide margin.
    - A run shows about 120,000 inputs, 64 to 256 a step. Where `information` is below 0.4 it shows more, in
      inverse proportion and for up to 40 epochs, and for 70% of the run the loss keeps every label in use.
      Below 0.2 batches grow too, until they have both 10 examples and 2,560 inputs.
    """

    examples: int
    most_inputs: int
    epochs: float
    batch_size: int
    width: int
    information: float = 1.0

    @classmethod
    def suited_to(
        cls,
        examples: int,
        most_inputs: int,
        epochs: float | None = None,
        batch_size: int | None = None,
        information: float = 1.0,
    ) -> "Recipe":
        """Small sets get small batches and many epochs; a large one gets a single pass.

        The less `information` the results hold (see `information_share`), the more and the larger the steps.
        """
        inputs, effort = examples * most_inputs, _effort(information)
        epochs = epochs or min(40, max(1, round(120_000 * effort / inputs)))
        inputs_a_step = 64 if inputs < 10_000 else 128 if inputs < 500_000 else 256
        if batch_size is None:
            grown = inputs_a_step * max(1, effort / 2) / most_inputs
            least = max(1, round(min(grown, max(AMPLE_EXAMPLES, AMPLE_INPUTS / most_inputs))))
            # A nearly empty last batch would jolt both the weights and batch norm's statistics.
            batch_size = next(
                size for size in count(least) if not 0 < examples % size < min(size / 2, examples)
            )
        width = 32 if epochs >= MANY_EPOCHS and epochs * inputs >= MANY_INPUTS_SEEN * effort else 16
        return cls(examples, most_inputs, epochs, min(batch_size, examples), width, information)

    def wrap(
        self,
        network: nn.Module,
        *,
        multi_label: bool = False,
        augment: bool | Literal["if safe"] = False,
        optimizer: str = "muon",
        learning_rate: float | None = None,
        fits_a_step: int = 1,
        device: str = "cpu",
        bfloat16: bool = True,
    ) -> BasicNN:
        """`fits_a_step` is `top_k` for verification learning; `bfloat16` applies only where it is fast.

        With `augment="if safe"`, images are distorted once the network shows that this keeps their labels.
        That trial begins after a quarter of the run, on 1,000 or more images, and is repeated until 60% of
        it. The network must be sure of them, use every label, and keep each on 85% of its images. Distortion
        shifts by up to 6% of the shorter side, and turns, shears and scales a little.
        """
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
        schedule = torch.optim.lr_scheduler.LambdaLR(descent, lambda step: rise_and_fall(step, steps))
        progress = partial(_progress, schedule, steps)  # Unlike a closure, this is copied with the schedule.
        # Both aids shrink with the gradient that the results give, so that they never drown it.
        effort = _effort(self.information)
        loss = AidedCrossEntropy(MARGIN / effort**2, BALANCE / effort if effort > 1 else 0, progress)
        distortion = DistortionOnTrial(network, multi_label, progress) if augment == "if safe" else distort
        return (MultiLabelBasicNN if multi_label else BasicNN)(
            network,
            nn.BCEWithLogitsLoss() if multi_label else loss,
            descent,
            scheduler=schedule,
            device=device,
            batch_size=max(self.batch_size * self.most_inputs, 256),
            augment=distortion if augment else None,
        )


def _effort(information: float) -> float:
    return max(1, AMPLE_INFORMATION / max(information, AMPLE_INFORMATION / MOST_EFFORT))


def _progress(schedule: torch.optim.lr_scheduler.LRScheduler, steps: int) -> float:
    return schedule.last_epoch / steps


def rise_and_fall(step: int, steps: int) -> float:
    done = (step + 0.5) / steps
    return max(0, min(done / WARM_UP, (1 - done) / (1 - WARM_UP)))


def _keep_freed_memory() -> None:
    """Stop glibc from returning a step's activations to the system, only to fault them in again.

    It raises its thresholds to the size of the largest block freed so far, up to 32 MiB.
    """
    torch.empty(31 << 20, dtype=torch.uint8)
