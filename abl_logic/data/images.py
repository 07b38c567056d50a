"""Image files as pixels: upright, at one size, and with nothing of the picture lost.

Any format that Pillow reads will do. Images are resized to their most common size, at most 96 pixels a side,
or to `--image-size`. They have one channel if all are grey, and otherwise three. A transparent image is laid
on white, or on black or grey if white would hide its ink. Images of 16 bits keep their precision and share
one scale: the fewest bits that hold the brightest pixel. `predict` uses the run's scale.

Images that would take over a quarter of the free memory are read from disk a batch at a time; `--stream` and
`--no-stream` decide that instead.
"""

import hashlib
import logging
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps

from abl_logic.data.reading import Reading, Shape
from abl_logic.errors import InputError

log = logging.getLogger("abl_logic")

BACKGROUNDS = (255, 0, 128)  # For transparent images, in order of preference.
HIDDEN_INK = 0.1  # The share of an image's ink that may be about as bright as its background.
_DEEP_COLOUR = re.compile(r"RGB[AX]?;16[BLN]|LA;16B")


class ImageFiles:
    """Looks like an array [files, channels, height, width], and holds none of it.

    It is of bytes, unless some files have 16 bits: then of floats, where 1 stands for `white`.
    """

    def __init__(self, paths: Sequence[str], reading: Reading) -> None:
        shape, self.white = (reading.shape, reading.white) if reading.shape else _survey(paths, reading)
        self.paths, self.shape, self._version = paths, (len(paths), *shape), reading.version
        self.dtype = np.dtype(np.float32 if self.white else np.uint8)

    def __getitem__(self, indices: np.ndarray) -> np.ndarray:
        pixels = np.empty((len(indices), *self.shape[1:]), self.dtype)
        for row, index in enumerate(indices.tolist()):
            with _opened(self.paths[index]) as image:
                pixels[row] = self._fit(image)
        return pixels

    def stamp(self) -> str:
        """Changes with any of the files, and with how they are read. It opens none of them."""
        stats = [(stat.st_size, stat.st_ino, stat.st_ctime_ns) for stat in map(os.stat, self.paths)]
        described = self.paths, stats, self.shape, self.white, self._version, Image.__version__
        return hashlib.sha256(repr(described).encode()).hexdigest()

    def _fit(self, image: Image.Image) -> np.ndarray:
        _, channels, height, width = self.shape
        if self._version == 1:
            image = ImageOps.exif_transpose(image)
            if image.mode[0] in "IF":
                image = Image.fromarray((_deep_pixels(image)[0][..., 0] // 256).astype(np.uint8))
        elif _is_deep(image):
            pixels = _fit_deep(image, self.shape[1:], self.white)
            return pixels if self.white else (pixels * 255).round().clip(0, 255)
        else:
            image = ImageOps.exif_transpose(image)
        if image.has_transparency_data:
            image = image.convert("RGBA")
            grey = 255 if self._version == 1 else _background(*map(np.asarray, image.convert("LA").split()))
            image = Image.alpha_composite(Image.new("RGBA", image.size, (grey,) * 3), image)
        pixels = np.asarray(image.convert("L" if channels == 1 else "RGB").resize((width, height)))
        pixels = pixels[None] if channels == 1 else pixels.transpose(2, 0, 1)
        return pixels / 255 if self.white else pixels


def _background(brightness: np.ndarray, opacity: np.ndarray) -> int:
    """The grey to lay a transparent image on: the first against which its ink shows."""
    ink = np.bincount(brightness.ravel(), opacity.ravel(), 256)
    return min(
        BACKGROUNDS, key=lambda grey: max(ink[max(0, grey - 63) : grey + 64].sum(), HIDDEN_INK * ink.sum())
    )


def _fit_deep(image: Image.Image, shape: Shape, white: int | None) -> np.ndarray:
    channels, height, width = shape
    pixels, opacity = _deep_pixels(image)
    pixels = pixels / (white or _white_for(pixels.max()))
    if opacity is not None:
        grey = _background((pixels.mean(2).clip(0, 1) * 255).astype(np.uint8), opacity) / 255
        pixels = grey + (pixels - grey) * opacity[..., None]
    if pixels.shape[2] > channels:
        pixels = pixels @ [[0.299], [0.587], [0.114]]  # As Pillow makes grey of 8 bits.
    planes = [Image.fromarray(plane.astype(np.float32)) for plane in pixels.transpose(2, 0, 1)]
    return np.stack([np.asarray(plane.resize((width, height))) for plane in planes]).clip(0, None)


def _white_for(brightest: int) -> int:
    """A sensor of 10 or 12 bits fills only that many of a file's 16."""
    return 2 ** max(1, int(brightest).bit_length()) - 1


def _raw_mode(image: Any) -> str:
    """How a file that is not loaded yet lays out its pixels."""
    arguments = image.tile[0][3] if getattr(image, "tile", None) else ""
    return str(arguments[0] if isinstance(arguments, tuple) and arguments else arguments)


def _is_deep(image: Any) -> bool:
    if image.format == "PPM" and image.mode == "RGB":
        return image.tile[0][0] == "ppm" and image.tile[0][3][-1] > 255
    return image.mode[0] in "IF" or bool(_DEEP_COLOUR.fullmatch(_raw_mode(image)))


def _deep_pixels(image: Any) -> tuple[np.ndarray, np.ndarray | None]:
    """Upright 16-bit values [height, width, channels], and the opacity from 0 to 1 if there is one."""
    if image.mode[0] in "IF":
        pixels = np.asarray(ImageOps.exif_transpose(image))[..., None]
        if image.mode == "F" or pixels.min() < 0 or pixels.max() >= 2**16:
            raise ValueError("its pixels have 32 bits and no fixed range; give such inputs in an .npz")
        return pixels.astype(np.int32), None
    if image.format == "PPM":  # Pillow would scale its colours to 8 bits.
        values = np.fromfile(image.filename, ">u2", 3 * image.width * image.height, offset=image.tile[0][2])
        return values.astype(np.int32).reshape(image.height, image.width, 3), None
    # Pillow keeps only the upper byte of 16-bit colour. Told the other byte order, it keeps the lower.
    mode = _raw_mode(image)
    swapped = "RGBA" if mode == "LA;16B" else mode[:-1] + ("L" if mode.endswith("B") else "B")
    again: Any
    with Image.open(image.filename) as again:
        for at, tile in enumerate(again.tile):
            fields = (*tile[:3], (swapped, *tile[3][1:]) if isinstance(tile[3], tuple) else swapped)
            again.tile[at] = getattr(tile, "_make", tuple)(fields)
        lower = np.asarray(ImageOps.exif_transpose(again))
    upper = np.asarray(ImageOps.exif_transpose(image)).astype(np.int32)
    pixels = upper * 256 + (lower[..., [1, 1, 1, 3]] if mode == "LA;16B" else lower)
    return pixels[..., :3], pixels[..., 3] / 65535 if image.mode == "RGBA" else None


def _survey(paths: Sequence[str], reading: Reading) -> tuple[Shape, int | None]:
    """The images' common shape, and one white for all of 16 bits, so that the brighter stay brighter."""
    sizes, channels, white = Counter[tuple[int, int]](), 1, 0
    for path in paths:
        with _opened(path) as image:  # Of most files this reads the header only.
            if image.mode in ("P", "PA") or Image.getmodebase(image.mode) != "L":
                channels = 3
            if _is_deep(image):
                pixels, _ = _deep_pixels(image)
                white = max(white, _white_for(pixels.max()))
                sizes[pixels.shape[1], pixels.shape[0]] += 1
            else:
                sizes[_upright_size(image)] += 1
    (width, height), count = sizes.most_common(1)[0]
    size, scale = reading.size, min(1, reading.longest_side / max(width, height))
    shape = (channels, size or max(1, round(height * scale)), size or max(1, round(width * scale)))
    if size is None and (scale < 1 or count < len(paths)):
        log.info("Resizing images to %d by %d pixels; --image-size changes that.", shape[2], shape[1])
    return shape, white or None


def _upright_size(image: Image.Image) -> tuple[int, int]:
    # A PNG's own `getexif` would decode the whole file.
    if Image.Image.getexif(image).get(ExifTags.Base.Orientation) not in (5, 6, 7, 8):
        return image.size
    # Pillow turns some formats by itself, such as TIFF.
    return image.size[::-1] if image.format in ("JPEG", "MPO") else ImageOps.exif_transpose(image).size


@contextmanager
def _opened(path: str) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            yield image
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(
            f"cannot read the image {path}: {getattr(error, 'strerror', None) or error}"
        ) from error
