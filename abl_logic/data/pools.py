"""Where inputs are kept: an array in memory, or image files that are read a batch at a time."""

import logging
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import psutil
import torch
from PIL import Image, ImageOps
from torch import Tensor

from abl_logic.errors import InputError

log = logging.getLogger("abl_logic")

LONGEST_SIDE = 96  # Larger images are scaled down to this, unless a size is asked for.
MEMORY_SHARE = 0.25  # Images that would take more of the free memory than this are streamed.

Shape = tuple[int, ...]


class Pool:
    """`pool[indices]` is a float32 tensor [n, *shape]. Bytes are pixels, and are scaled to [0, 1]."""

    def __init__(self, stored: "np.ndarray | ImageFiles", names: Sequence[str] | None = None) -> None:
        self.stored, self.names = stored, names
        self.shape: Shape = stored.shape[1:]
        self.holds_images = stored.dtype == np.uint8 and len(self.shape) == 3

    def __len__(self) -> int:
        return self.stored.shape[0]

    def __getitem__(self, indices: np.ndarray) -> Tensor:
        inputs = torch.from_numpy(self.stored[indices].astype(np.float32))
        return inputs.div_(255) if self.holds_images else inputs

    def picture(self, index: int) -> Image.Image | None:
        """The input as a person can see it, if it has an image's shape."""
        if len(self.shape) != 3 or self.shape[0] not in (1, 3):
            return None
        pixels = self.stored[np.array([index])][0]
        if not self.holds_images:
            pixels = np.interp(pixels, (pixels.min(), pixels.max()), (0, 255)).astype(np.uint8)
        return Image.fromarray(pixels[0] if len(pixels) == 1 else pixels.transpose(1, 2, 0))


class ImageFiles:
    """Looks like a uint8 array [files, channels, height, width], and holds none of it."""

    dtype = np.dtype(np.uint8)

    def __init__(self, paths: Sequence[str], shape: Shape) -> None:
        self.paths, self.shape = paths, (len(paths), *shape)

    def __getitem__(self, indices: np.ndarray) -> np.ndarray:
        pixels = np.empty((len(indices), *self.shape[1:]), np.uint8)
        for row, index in enumerate(indices.tolist()):
            with _opened(self.paths[index]) as image:
                pixels[row] = fit_image(image, self.shape[1:])
        return pixels


def array_pool(inputs: np.ndarray, source: str, shape: Shape | None = None) -> Pool:
    """Inputs [n, ...]. Images may be [n, height, width], or have their 1 or 3 channels first or last."""
    if inputs.dtype.kind not in "biuf":
        raise InputError(f"{source}: the inputs must be numbers, not {inputs.dtype}")
    if inputs.dtype.kind == "f" and not (finite := np.isfinite(inputs)).all():
        where = np.unravel_index(finite.argmin(), inputs.shape)
        raise InputError(f"{source}: input {where[0]} holds {inputs[where]}")
    if inputs.ndim in (1, 3):
        inputs = inputs[:, None]
    elif inputs.ndim == 4 and inputs.shape[1] not in (1, 3) and inputs.shape[3] in (1, 3):
        inputs = inputs.transpose(0, 3, 1, 2)
    if shape is not None and inputs.shape[1:] != shape:
        raise InputError(
            f"{source}: its inputs have the shape {inputs.shape[1:]}, but the network takes {shape}"
        )
    return Pool(inputs)


def image_pool(
    paths: Sequence[str], shape: Shape | None = None, size: int | None = None, stream: bool | None = None
) -> Pool:
    """Every image in `shape`; by default their most common size, or a square of `size`."""
    files = ImageFiles(paths, shape or _common_shape(paths, size))
    if stream is None:
        stream = math.prod(files.shape) > MEMORY_SHARE * psutil.virtual_memory().available
    if stream:
        log.info("Streaming %s images from disk.", f"{len(paths):,}")
    return Pool(files if stream else files[np.arange(len(paths))], paths)


def fit_image(image: Image.Image, shape: Shape) -> np.ndarray:
    """The pixels [channels, height, width] that a viewer would show: upright, and on white."""
    channels, height, width = shape
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I;16"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    elif image.mode in ("I", "F"):
        raise ValueError("its pixels have 32 bits and no fixed range; give such inputs in an .npz")
    elif image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    pixels = np.asarray(image.convert("L" if channels == 1 else "RGB").resize((width, height)))
    return pixels[None] if channels == 1 else pixels.transpose(2, 0, 1)


def _common_shape(paths: Sequence[str], size: int | None) -> Shape:
    sizes, channels = Counter[tuple[int, int]](), 1
    for path in paths:
        with _opened(path) as image:  # This reads the header only.
            sizes[image.size] += 1
            if image.mode in ("P", "PA") or Image.getmodebase(image.mode) != "L":
                channels = 3
    (width, height), count = sizes.most_common(1)[0]
    scale = min(1, LONGEST_SIDE / max(width, height))
    shape = (channels, size or max(1, round(height * scale)), size or max(1, round(width * scale)))
    if size is None and (scale < 1 or count < len(paths)):
        log.info("Resizing images to %d by %d pixels; --image-size changes that.", shape[2], shape[1])
    return shape


@contextmanager
def _opened(path: str) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            yield image
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(
            f"cannot read the image {path}: {getattr(error, 'strerror', None) or error}"
        ) from error
