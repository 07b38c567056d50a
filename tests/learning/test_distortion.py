import pytest
import torch
from torch import nn

from abl_logic.learning.distortion import DistortionOnTrial, distort


def ramps(rows, columns):
    """Two channels that hold each pixel's own row and column."""
    return torch.stack(torch.meshgrid(torch.arange(rows), torch.arange(columns), indexing="ij")).float()


@pytest.mark.parametrize(("rows", "columns"), [(32, 32), (16, 96), (96, 16)])
def test_shifts_and_slants_are_alike_along_both_sides(rows, columns):
    torch.manual_seed(0)
    source = distort(ramps(rows, columns).expand(300, -1, -1, -1))
    middle = source[:, :, rows // 2 - 1 : rows // 2 + 1, columns // 2 - 1 : columns // 2 + 1]
    shifts = (middle.mean((2, 3)) - torch.tensor([rows - 1, columns - 1]) / 2).abs().amax(0)
    assert shifts.tolist() == pytest.approx([0.06 * min(rows, columns)] * 2, rel=0.05)
    slants = middle[:, 0].diff(dim=2).abs().max(), middle[:, 1].diff(dim=1).abs().max()
    assert slants == pytest.approx([0.17 * min(rows, columns) / max(rows, columns)] * 2, rel=0.05)


class Reader(nn.Module):
    """Reads a label from each image's brightness, or from the height of its edge."""

    def __init__(self, cue, classes, sureness=20.0):
        super().__init__()
        self.cue, self.classes, self.sureness = cue, classes, sureness

    def forward(self, images):
        bright = images[:, 0, -1, 16].round().long() - 1
        height = (images[:, 0, :, 16] < 0.5).sum(1) - 15
        labels = {
            "brightness": bright,
            "height": height.clamp(0, 3),
            "both": bright + (bright == 3) * height.clamp(0, 1),
        }
        return self.sureness * (nn.functional.one_hot(labels[self.cue], self.classes) - 0.5)


def bars():
    images = torch.zeros(200, 1, 32, 32)
    for at, image in enumerate(images):
        image[:, 15 + at // 4 % 4 :] = 1 + at % 4
    return images


@pytest.mark.parametrize("multi_label", [False, True])
@pytest.mark.parametrize(
    ("reader", "is_safe"),
    [
        (("brightness", 4), True),
        (("height", 4), False),
        (("both", 5), False),  # Only the last two labels differ in place.
        (("brightness", 5), False),  # One label is never given.
        (("brightness", 4, 1.0), False),  # It is unsure.
    ],
)
def test_images_are_distorted_only_once_every_label_is_seen_to_survive(reader, is_safe, multi_label):
    torch.manual_seed(0)
    network, images, touched = Reader(*reader), bars(), []
    trial = DistortionOnTrial(network, multi_label, lambda: len(touched) / 40)
    for _ in range(40):
        touched.append(not torch.equal(trial(images), images))
    assert touched == [False] * 15 + [is_safe] * 25
    assert network.training
