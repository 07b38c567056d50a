"""Where inputs are kept: an array in memory, sentences, or image files that are read a batch at a time."""

import hashlib
import logging
import math
import unicodedata
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import psutil
import torch
from PIL import Image
from torch import Tensor

from abl_logic.data.images import ImageFiles
from abl_logic.data.reading import Reading, Shape
from abl_logic.errors import InputError
from abl_logic.files import cache_folder
from abl_logic.sealed import read_sealed, write_sealed

log = logging.getLogger("abl_logic")

MEMORY_SHARE = 0.25  # Images that would take more of the free memory than this are streamed.
_HASHED_AT_ONCE = 2**17  # numbers


class Pool:
    """`pool[indices]` is a float32 tensor [n, *shape]. Bytes are pixels, and are scaled to [0, 1]."""

    def __init__(
        self, stored: np.ndarray | ImageFiles, names: Sequence[str] | None = None, white: int | None = None
    ) -> None:
        self.stored, self.names, self.white = stored, names, white
        self.shape: Shape = stored.shape[1:]
        self._holds_bytes = stored.dtype == np.uint8 and len(self.shape) == 3
        self.holds_images = self._holds_bytes or names is not None
        self.holds_text = self.shape == ()

    @cached_property
    def contents(self) -> np.ndarray:
        """A 64-bit hash of each input as the network gets it, whatever its name or its file's format."""
        if isinstance(self.stored, np.ndarray):
            return self._hashes()
        # Decoding every file takes as long as reading an epoch, so it is done once.
        path = cache_folder() / "images" / self.stored.stamp()
        if (stored := read_sealed(path)) is None:
            write_sealed(path, stored := self._hashes().tobytes())
        return np.frombuffer(stored, np.uint64)

    def _hashes(self) -> np.ndarray:
        size = math.prod(self.shape)
        word = np.dtype("<u2" if size * self.stored.dtype.itemsize % 2 == 0 else "u1")
        # A sum of 16-bit words times random factors: two inputs collide with a chance of 2**-49 at most.
        words = size * self.stored.dtype.itemsize // word.itemsize
        factors = np.frombuffer(hashlib.shake_128(b"abl_logic").digest(8 * words), "<u8")
        hashes, step = np.empty(len(self), np.uint64), max(1, _HASHED_AT_ONCE // size)
        for start in range(0, len(self), step):
            inputs = self.stored[np.arange(start, min(start + step, len(self)))]
            inputs = np.ascontiguousarray(inputs + 0 if inputs.dtype.kind == "f" else inputs)  # -0.0 is 0.0.
            hashes[start : start + step] = np.einsum("ij,j", inputs.reshape(-1, size).view(word), factors)
        return hashes

    def __len__(self) -> int:
        return self.stored.shape[0]

    def __getitem__(self, indices: np.ndarray) -> Tensor:
        inputs = torch.from_numpy(self.stored[indices].astype(np.float32))
        return inputs.div_(255) if self._holds_bytes else inputs

    def picture(self, index: int) -> Image.Image | None:
        """The input as a person can see it, if it has an image's shape."""
        if len(self.shape) != 3 or self.shape[0] not in (1, 3):
            return None
        pixels = self.stored[np.array([index])][0]
        if not self._holds_bytes:
            pixels = np.interp(pixels, (pixels.min(), pixels.max()), (0, 255)).astype(np.uint8)
        return Image.fromarray(pixels[0] if len(pixels) == 1 else pixels.transpose(1, 2, 0))


class TextPool(Pool):
    """`pool[indices]` is a list of sentences. The shape of one is empty, as that of no array is."""

    def __init__(self, sentences: Sequence[str]) -> None:
        # Some systems store an accent as a character of its own.
        super().__init__(np.array([unicodedata.normalize("NFC", each) for each in sentences], object))

    def _hashes(self) -> np.ndarray:
        plain = (" ".join(each.split()) for each in self[np.arange(len(self))])  # Any spacing reads alike.
        digests = (hashlib.shake_128(each.encode()).digest(8) for each in plain)
        return np.frombuffer(b"".join(digests), "<u8")

    def __getitem__(self, indices: np.ndarray) -> Any:
        return self.stored[indices].tolist()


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


def image_pool(paths: Sequence[str], reading: Reading) -> Pool:
    files, stream = ImageFiles(paths, reading), reading.stream
    if stream is None:
        size = math.prod(files.shape) * files.dtype.itemsize
        stream = size > MEMORY_SHARE * psutil.virtual_memory().available
    if stream:
        log.info("Streaming %s images from disk.", f"{len(paths):,}")
    return Pool(files if stream else files[np.arange(len(paths))], paths, files.white)
