"""Slight distortions of images, and a trial of whether they change labels."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from abl_logic.data import ranks

SCALE, SLANT, SHIFT = 0.1, 0.17, 0.12  # The shift is in halves of the shorter side.
TRIAL_STARTS = 0.25  # As a share of the run.
LAST_TRIAL = 0.6
LEAST_INPUTS, INPUTS_A_LABEL = 1_000, 50
MOST_CHANGED = 0.15  # Of the inputs of any one label. A network that never saw a distortion misreads a few.
SURE = 0.9


def distort(images: Tensor) -> Tensor:
    """Shift, turn, shear and scale each image a little, by the same pixels and angles along both sides."""
    rows, columns = images.shape[-2:]
    # The grid measures each side as 2. A long image turns less, or its ends would leave the frame.
    across, down = min(rows / columns, 1), min(columns / rows, 1)
    reach = images.new_tensor(
        [[SCALE, SLANT * across**2, SHIFT * across], [SLANT * down**2, SCALE, SHIFT * down]]
    )
    warps = images.new_empty(len(images), 2, 3).uniform_(-1, 1) * reach + torch.eye(2, 3).to(images)
    grid = nn.functional.affine_grid(warps, list(images.shape), align_corners=False)
    return nn.functional.grid_sample(images, grid, padding_mode="border", align_corners=False)


class DistortionOnTrial:
    """An `augment` that leaves images alone until the network shows that distorting them keeps their labels.

    Each label is judged by itself, since two among many may differ only in place, size or slant. A network
    that is unsure, or that leaves a label unused, may have yet to find such a difference, and proves nothing.
    """

    def __init__(self, network: nn.Module, multi_label: bool, progress: Callable[[], float]) -> None:
        self._network, self._multi_label, self._progress = network, multi_label, progress
        self.is_safe = False
        self._start = TRIAL_STARTS
        self._inputs = 0
        self._tally = torch.zeros(())  # By label: its inputs, their confidence, and those that changed.

    def __call__(self, images: Tensor) -> Tensor:
        if self.is_safe:
            return distort(images)
        if self._start <= min(self._progress(), LAST_TRIAL):
            self._try(images)
        return images

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("is_safe", "_start", "_inputs", "_tally")}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def _try(self, images: Tensor) -> None:
        (labels, probs), (distorted, _) = self._read(images), self._read(distort(images))
        mine = torch.stack([labels, labels * probs, labels * (1 - distorted)]).sum(1).cpu()
        for inputs, tally in ranks.gather((len(images), mine)):
            self._inputs, self._tally = self._inputs + inputs, self._tally + tally
        uses, confidence, changed = self._tally
        if self._inputs >= max(LEAST_INPUTS, INPUTS_A_LABEL * len(uses)):
            is_sure = uses.all() and confidence.sum() >= SURE * uses.sum()
            self.is_safe = bool(is_sure and (changed <= MOST_CHANGED * uses).all())
            self._start, self._inputs, self._tally = 1.5 * self._progress(), 0, torch.zeros(())

    @torch.no_grad()
    def _read(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Ones for the chosen labels, and probabilities. An attribute is two labels: true and false."""
        modes = {layer: layer.training for layer in self._network.modules()}
        logits = self._network.eval()(images).float()
        for layer, mode in modes.items():
            layer.training = mode
        if self._multi_label:
            probs = torch.cat([logits, -logits], 1).sigmoid()
            return probs.round(), probs
        return nn.functional.one_hot(logits.argmax(1), logits.shape[1]).float(), logits.softmax(1)


def distorts(augment: object) -> bool:
    return augment.is_safe if isinstance(augment, DistortionOnTrial) else augment is distort
