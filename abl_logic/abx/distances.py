"""Distances between items: a distance between frames, and dynamic time warping over it."""

import math

import numpy as np
from numba import njit

from abl_logic.errors import BudgetError, InputError

from .arrays import offsets
from .dataset import Dataset
from .tiles import LANES, ROWS, divergence_tile, dot_tile, square_tile

_NAMES = ("angular", "euclidean", "kl_symmetric", "identical")
_ANGULAR, _EUCLIDEAN, _KL, _IDENTICAL = range(4)
_KL_SMOOTHING = 1e-6
_MOST_FRAMES = 5_000  # Warping two such items takes 300 MB.
_ROW_FRAMES, _COLUMN_FRAMES = 128, 256  # A table of this size stays in the processor's cache.

# arccos(c) / pi = sqrt(1 - c) * P(2c - 1) on [0, 1], to 1e-14. Unlike the C library's, this form vectorises.
_ARCCOS = tuple(
    np.polynomial.chebyshev.cheb2poly(
        np.polynomial.chebyshev.chebinterpolate(
            lambda t: 2 * np.arcsin(np.sqrt((1 - t) / 4)) / np.sqrt((1 - t) / 2) / np.pi, 16
        )
    )[::-1].tolist()
)


class Distance:
    """A dataset's frames, prepared for one distance. The dataset itself is left as it is."""

    def __init__(self, dataset: Dataset, name: str, order: np.ndarray) -> None:
        """Items are numbered by their place in `order`."""
        if name not in _NAMES:
            raise InputError(f"unknown distance {name!r}: choose from {', '.join(_NAMES)}")
        self.kind, self.unit = _NAMES.index(name), 1.0
        self.starts, self.lengths = dataset.starts[order], dataset.lengths[order]
        self.longest = int(self.lengths.max())
        if self.longest > _MOST_FRAMES:
            raise BudgetError(
                f"item {order[self.lengths.argmax()]} has {self.longest} frames, and time warping takes at "
                f"most {_MOST_FRAMES}: cut it, or use pool_dataset"
            )
        frames = dataset.frames
        # Single frames are cheap enough to compare in double precision whatever their type.
        dtype = frames.dtype if self.longest > 1 else np.dtype(np.float64)
        if self.kind == _ANGULAR:
            self.frames = _directions(frames, dtype)
        elif self.kind == _EUCLIDEAN:
            # A power of two rounds nothing, and keeps the squares from overflowing or vanishing.
            exponent = math.frexp(max(dataset.highest, -dataset.lowest))[1] - 1
            self.frames, self.unit = np.ldexp(frames, -exponent, dtype=dtype), 2.0**exponent
        elif self.kind == _KL:
            if dataset.lowest < 0:
                raise InputError(
                    f"kl_symmetric compares probabilities, but {dataset.describe_first(frames < 0)}"
                )
            self.frames = np.hstack([frames, np.log(np.add(frames, _KL_SMOOTHING, dtype=dtype))])
        else:
            codes = np.unique(frames, axis=0 if frames.shape[1] > 1 else None, return_inverse=True)[1]
            self.frames = codes.reshape(-1, 1).astype(np.float64)

    def rows(self, items: np.ndarray, firsts: np.ndarray, stops: np.ndarray) -> np.ndarray:
        """The distances from each of `items` to the items `first:stop`, end to end, in `self.unit`."""
        bounds = offsets(stops - firsts)
        out = np.empty(bounds[-1])
        height, width = max(_ROW_FRAMES, self.longest) + ROWS, max(_COLUMN_FRAMES, self.longest) // LANES + 1
        scratch = (
            np.zeros(height, np.int64),
            _aligned_zeros((width, self.frames.shape[1], LANES), self.frames.dtype),
            _aligned_zeros((height, width * LANES), self.frames.dtype),
            _aligned_zeros((height, width * LANES), np.dtype(np.float64)),
        )
        _fill_rows(
            self.frames, self.kind, self.starts, self.lengths, items, firsts, stops, bounds, *scratch, out
        )
        return out


def pairwise_distances(dataset: Dataset, distance_name: str) -> np.ndarray:
    """The matrix of distances from each item, as X, to each item."""
    items = np.arange(len(dataset))
    distance = Distance(dataset, distance_name, items)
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


@njit(cache=True, nogil=True, error_model="numpy")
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


@njit(cache=True, fastmath=True)
def _largest(frame: np.ndarray) -> float:
    largest = abs(frame[0])
    for k in range(len(frame)):
        largest = abs(frame[k]) if abs(frame[k]) > largest else largest
    return largest


@njit(cache=True, fastmath=True)
def _norm(frame: np.ndarray) -> float:
    total = 0.0
    for k in range(len(frame)):
        total += np.float64(frame[k]) * frame[k]
    return math.sqrt(total)


@njit(cache=True, nogil=True, error_model="numpy")
def _fill_rows(
    frames: np.ndarray,
    kind: int,
    starts: np.ndarray,
    lengths: np.ndarray,
    items: np.ndarray,
    firsts: np.ndarray,
    stops: np.ndarray,
    bounds: np.ndarray,
    sources: np.ndarray,
    packed: np.ndarray,
    sums: np.ndarray,
    costs: np.ndarray,
    out: np.ndarray,
) -> None:
    """Rows with the same targets go together: a batch of targets is packed once for all of them."""
    run = 0
    while run < len(items):
        run_stop = run + 1
        while run_stop < len(items) and firsts[run_stop] == firsts[run]:
            run_stop += 1
        target = firsts[run]
        while target < stops[run]:
            target_stop, width = target, 0
            while target_stop < stops[run] and width + lengths[target_stop] < costs.shape[1]:
                for frame in range(starts[target_stop], starts[target_stop] + lengths[target_stop]):
                    for k in range(frames.shape[1]):
                        packed[width // LANES, k, width % LANES] = frames[frame, k]
                    width += 1
                target_stop += 1
            row = run
            while row < run_stop:
                row_stop, height = row, 0
                while row_stop < run_stop and height + lengths[items[row_stop]] <= len(sources) - ROWS:
                    for frame in range(lengths[items[row_stop]]):
                        sources[height] = starts[items[row_stop]] + frame
                        height += 1
                    row_stop += 1
                _compare_frames(frames, kind, sources, height, packed, width, sums, costs)
                top = 0
                for each in range(row, row_stop):
                    place, length = bounds[each] + target - firsts[run], lengths[items[each]]
                    _warp(costs, top, length, lengths[target:target_stop], width, out[place:])
                    top += length
                row = row_stop
            target = target_stop
        run = run_stop


@njit(cache=True, error_model="numpy", fastmath={"contract"})
def _compare_frames(
    frames: np.ndarray,
    kind: int,
    sources: np.ndarray,
    height: int,
    packed: np.ndarray,
    width: int,
    sums: np.ndarray,
    costs: np.ndarray,
) -> None:
    """Set `costs[:height, :width]` to the distances from the frames `sources` to the packed frames."""
    tiles = (width + LANES - 1) // LANES
    for tile in range(tiles):
        for row in range(0, height, ROWS):
            if kind == _ANGULAR:
                dot_tile(frames, sources, row, packed, tile, sums)
            elif kind == _KL:
                divergence_tile(frames, sources, row, packed, tile, sums)
            else:
                square_tile(frames, sources, row, packed, tile, sums)
    for i in range(height):
        if kind == _ANGULAR:
            for j in range(tiles * LANES):
                cosine = min(abs(np.float64(sums[i, j])), 1.0)
                angle = 0.0
                for coefficient in _ARCCOS:
                    angle = angle * (2 * cosine - 1) + coefficient
                angle *= math.sqrt(1 - cosine)
                costs[i, j] = angle if sums[i, j] >= 0 else 1 - angle
        elif kind == _EUCLIDEAN:
            for j in range(tiles * LANES):
                costs[i, j] = math.sqrt(sums[i, j])
        else:
            for j in range(tiles * LANES):
                costs[i, j] = sums[i, j] / 2 if kind == _KL else min(sums[i, j], 1.0)


@njit(cache=True, error_model="numpy")
def _warp(costs: np.ndarray, top: int, height: int, lengths: np.ndarray, width: int, out: np.ndarray) -> None:
    """The mean cost on the cheapest path from one item, the rows from `top`, to each item of the columns."""
    if height == 1 and width == len(lengths):
        for j in range(width):
            out[j] = costs[top, j]
        return
    left = 0
    for target in range(len(lengths)):
        table = costs[top : top + height, left : left + lengths[target]]
        left += lengths[target]
        for j in range(1, table.shape[1]):
            table[0, j] += table[0, j - 1]
        for i in range(1, height):
            diagonal = table[i - 1, 0]
            total = table[i, 0] = table[i, 0] + diagonal
            for j in range(1, table.shape[1]):
                above = table[i - 1, j]
                total = table[i, j] = table[i, j] + min(total, min(above, diagonal))
                diagonal = above
        i, j, points = height - 1, table.shape[1] - 1, 1
        total = table[i, j]
        while i > 0 and j > 0:
            diagonal, before, above = table[i - 1, j - 1], table[i, j - 1], table[i - 1, j]
            straight = diagonal > min(before, above)
            i -= 1 - (straight & (before <= above))
            j -= 1 - (straight & (before > above))
            points += 1
        out[target] = total / (points + i + j)
