"""Distances between items: a distance between frames, and dynamic time warping over it."""

import math

import numpy as np
from numba.extending import register_jitable

from abl_logic.abx.arrays import offsets, runs
from abl_logic.abx.dataset import Dataset
from abl_logic.abx.tiles import LANES
from abl_logic.abx.warping import ANGULAR, BATCH, EUCLIDEAN, KL, NAMES, Items, fill_rows
from abl_logic.errors import InputError
from abl_logic.jit import jit

_KL_SMOOTHING = 1e-6


class Distance:
    """A dataset's frames, prepared for one distance. The dataset itself is left as it is."""

    def __init__(self, dataset: Dataset, name: str, order: np.ndarray, site_bounds: np.ndarray) -> None:
        """Items are numbered by their place in `order`, which `site_bounds` cuts into sets of targets."""
        if name not in NAMES:
            raise InputError(f"unknown distance {name!r}: choose from {', '.join(NAMES)}")
        self.kind, self.unit = NAMES.index(name), 1.0
        self.starts, self.lengths = dataset.starts[order], dataset.lengths[order]
        frames = dataset.frames
        # Single frames are cheap enough to compare in double precision whatever their type.
        dtype = frames.dtype if dataset.lengths.max() > 1 else np.dtype(np.float64)
        if self.kind == ANGULAR:
            self.frames = _directions(frames, dtype)
        elif self.kind == EUCLIDEAN:
            # A power of two rounds nothing, and keeps the squares from overflowing or vanishing.
            exponent = math.frexp(max(dataset.highest, -dataset.lowest))[1] - 1
            self.frames, self.unit = np.ldexp(frames, -exponent, dtype=dtype), 2.0**exponent
        elif self.kind == KL:
            if dataset.lowest < 0:
                raise InputError(
                    f"kl_symmetric compares probabilities, but {dataset.describe_first(frames < 0)}"
                )
            self.frames = np.hstack([frames, np.log(np.add(frames, _KL_SMOOTHING, dtype=dtype))])
        else:
            codes = np.unique(frames, axis=0 if frames.shape[1] > 1 else None, return_inverse=True)[1]
            self.frames = codes.reshape(-1, 1).astype(np.float64)

        # Items of like length share a vector, so that few of its lanes idle.
        site = np.repeat(np.arange(len(site_bounds) - 1), np.diff(site_bounds))
        self.by_length = np.lexsort([self.lengths, site])

    def rows(self, xs: np.ndarray, firsts: np.ndarray, stops: np.ndarray) -> np.ndarray:
        """The distances from each of `xs` to the items `first:stop` of a site, end to end, in `self.unit`."""
        bounds = offsets(stops - firsts)
        out = np.empty(bounds[-1])
        longest, dtype = int(self.lengths[self.by_length[stops - 1]].max()), self.frames.dtype
        packed = _aligned_zeros((longest, self.frames.shape[1], LANES), dtype)
        costs = _aligned_zeros((BATCH * longest * LANES,), dtype)
        paths = _aligned_zeros((5, (longest + 1) * LANES), dtype)
        items = Items(self.frames, self.starts, self.lengths, self.by_length)
        fill_rows(items, self.kind, xs, runs(firsts), firsts, stops, bounds, packed, costs, paths, out)
        return out


def pairwise_distances(dataset: Dataset, distance_name: str) -> np.ndarray:
    """The matrix of distances from each item, as X, to each item."""
    items = np.arange(len(dataset))
    distance = Distance(dataset, distance_name, items, np.array([0, len(items)]))
    rows = distance.rows(items, np.zeros_like(items), np.full_like(items, len(items)))
    return rows.reshape(len(items), -1) * distance.unit


def _aligned_zeros(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Zeros that start on a cache line: a vector that straddles two takes twice as long to load."""
    size = math.prod(shape) * dtype.itemsize
    raw = np.zeros(size + 64, np.uint8)
    return raw[-raw.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


def _directions(frames: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Unit vectors. Zero frames point along an added axis, at a right angle to all others."""
    out = np.empty((len(frames), frames.shape[1] + 1), dtype)
    out[:, :-1] = frames
    _normalise(out)
    return out


@jit
def _normalise(frames: np.ndarray) -> None:
    for i in range(len(frames)):
        frame = frames[i]
        frame[-1] = 0
        # Dividing by the largest entry first gives all multiples of a vector the very same direction.
        largest = _largest(frame)
        if largest == 0:
            frame[-1] = 1
            continue
        for k in range(len(frame)):
            frame[k] /= largest
        scale = 1 / _norm(frame)
        for k in range(len(frame)):
            frame[k] *= scale


@register_jitable(fastmath=True)
def _largest(frame: np.ndarray) -> float:
    largest = abs(frame[0])
    for k in range(len(frame)):
        largest = abs(frame[k]) if abs(frame[k]) > largest else largest
    return largest


@register_jitable(fastmath=True)
def _norm(frame: np.ndarray) -> float:
    total = 0.0
    for k in range(len(frame)):
        total += np.float64(frame[k]) * frame[k]
    return math.sqrt(total)
