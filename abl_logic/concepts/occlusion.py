"""Which parts of an image each concept is read from."""

import itertools
from typing import TYPE_CHECKING, Any

import torch

from abl_logic.concepts.extraction import new_figure
from abl_logic.concepts.extractor import Extractor
from abl_logic.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def occlusion_maps(
    extractor: Extractor,
    images: Any,
    *,
    window: int | None = None,
    stride: int | None = None,
    fill: float = 0.0,
    batch_size: int = 128,
) -> dict[str, torch.Tensor]:
    """For each concept, [images, height, width]: the mean fall in its probability when a pixel is covered.

    `images` is [images, channels, height, width]. The cover is a square of `window` pixels (a quarter of the
    shorter side) set to `fill`, moved by `stride` (a third of the window). One pass serves every concept.
    """
    images = torch.as_tensor(images)
    if images.ndim != 4:
        raise InputError(f"images must be [images, channels, height, width], not {list(images.shape)}")
    height, width = images.shape[2:]
    window = max(1, min(height, width) // 4) if window is None else window
    stride = max(1, window // 3) if stride is None else stride
    if not 1 <= stride <= window <= min(height, width):
        raise InputError(f"need 1 <= stride ({stride}) <= window ({window}) <= side ({min(height, width)})")
    rows, columns = _covers(height, window, stride), _covers(width, window, stride)
    covered = extractor.predict(_Covered(images, rows, columns, fill), batch_size=batch_size)
    maps = {}
    for name, whole in extractor.predict(images, batch_size=batch_size).items():
        fall = whole[:, None, None] - covered[name].view(len(images), len(rows), len(columns))
        maps[name] = (rows / rows.sum(0)).T @ fall.float() @ (columns / columns.sum(0))
    return maps


def plot_occlusion(image: Any, maps: dict[str, torch.Tensor]) -> "Figure":
    """One panel a concept: its map [height, width] over `image` [channels, height, width]."""
    figure = new_figure(1 + 1.8 * len(maps), 2.1)
    panels = figure.subplots(1, len(maps), squeeze=False)[0]
    for axes, (name, fall) in zip(panels, maps.items(), strict=True):
        axes.imshow(torch.as_tensor(image).detach().cpu().float().mean(0).numpy(), cmap="gray_r")
        shown = axes.imshow(fall.numpy(), cmap="bwr", vmin=-1, vmax=1, alpha=0.7)
        axes.set_title(name, parse_math=False)
        axes.set_axis_off()
    figure.colorbar(shown, ax=panels, label="fall in probability")
    return figure


def _covers(side: int, window: int, stride: int) -> torch.Tensor:
    """[positions, side]: the pixels that each position of the window covers. The last touches the edge."""
    offsets = torch.arange(side) - torch.tensor([*range(0, side - window, stride), side - window])[:, None]
    return (offsets >= 0) & (offsets < window)


class _Covered:
    """The dataset of every image under every cover, made a batch at a time."""

    def __init__(self, images: torch.Tensor, rows: torch.Tensor, columns: torch.Tensor, fill: float) -> None:
        self._items, self._fill = (
            list(itertools.product(images, rows.to(images.device), columns.to(images.device))),
            fill,
        )

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, number: int) -> torch.Tensor:
        image, row, column = self._items[number]
        return image.masked_fill(row[:, None] & column, self._fill)
