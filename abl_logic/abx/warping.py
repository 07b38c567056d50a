"""Dynamic time warping of one item against 16 others at once, one in each lane of a vector."""

import math
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from abl_logic.abx.tiles import LANES, ROWS, divergence_tile, dot_tile, square_tile
from abl_logic.jit import inner, jit

NAMES = ("angular", "euclidean", "kl_symmetric", "identical")
ANGULAR, EUCLIDEAN, KL, IDENTICAL = range(4)
BATCH = 4 * ROWS  # Frames of X whose costs are held at a time.

# arccos(c) / pi = sqrt(1 - c) * P(2c - 1) on [0, 1], to 1e-14. Unlike the C library's, this form vectorises.
_DEGREE = 16
_ARCCOS = np.polynomial.chebyshev.cheb2poly(
    np.polynomial.chebyshev.chebinterpolate(
        lambda t: 2 * np.arcsin(np.sqrt((1 - t) / 4)) / np.sqrt((1 - t) / 2) / np.pi, _DEGREE
    )
)


class Items(NamedTuple):
    frames: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray
    by_length: np.ndarray  # Each site's items, shortest first.


@jit
def fill_rows(
    items: Items,
    kind: int,
    xs: np.ndarray,
    site_runs: np.ndarray,
    firsts: np.ndarray,
    stops: np.ndarray,
    bounds: np.ndarray,
    packed: np.ndarray,
    scratch: np.ndarray,
    paths: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write the distance from `xs[row]` to each item i of its site at `out[bounds[row] + i - firsts[row]]`.

    Targets are packed 16 at a time, and the frames of every X that meets their site stream past them.
    """
    frames, starts, lengths, by_length = items
    sources, columns = np.zeros(BATCH, np.int64), np.zeros(paths.shape[1], np.uint32)
    for run in range(len(site_runs) - 1):
        first, stop, row_stop = firsts[site_runs[run]], stops[site_runs[run]], site_runs[run + 1]
        for lane_zero in range(first, stop, LANES):
            targets = by_length[lane_zero : min(lane_zero + LANES, stop)]
            longest, tiles = lengths[targets[-1]], _pack(items, targets, packed, columns)
            costs = scratch[: BATCH * tiles * LANES].reshape(BATCH, tiles * LANES)
            row, frame = site_runs[run], 0
            while row < row_stop:
                height, next_row, next_frame = 0, row, frame
                while height < BATCH and next_row < row_stop:
                    sources[height] = starts[xs[next_row]] + next_frame
                    height, next_frame = height + 1, next_frame + 1
                    if next_frame == lengths[xs[next_row]]:
                        next_row, next_frame = next_row + 1, 0
                for tile in range(tiles):
                    for i in range(0, height, ROWS):
                        if kind == ANGULAR:
                            dot_tile(frames, sources, i, packed, tile, costs)
                        elif kind == KL:
                            divergence_tile(frames, sources, i, packed, tile, costs)
                        else:
                            square_tile(frames, sources, i, packed, tile, costs)
                _finish_costs(scratch, height * tiles * LANES, kind)
                for i in range(height):
                    origin = bounds[row] - first
                    if longest == 1 and lengths[xs[row]] == 1:
                        for lane in range(len(targets)):
                            out[origin + targets[lane]] = costs[i, lane]
                    else:
                        now = _extend_paths(paths, frame, costs, i, columns, longest * LANES)
                        if frame + 1 == lengths[xs[row]]:
                            for lane in range(len(targets)):
                                end = lengths[targets[lane]] * LANES + lane
                                out[origin + targets[lane]] = (
                                    np.float64(paths[now, end]) / paths[now + 1, end]
                                )
                    frame += 1
                    if frame == lengths[xs[row]]:
                        row, frame = row + 1, 0


@inner
def _pack(items: Items, targets: np.ndarray, packed: np.ndarray, columns: np.ndarray) -> int:
    """Lay the targets' frames side by side, note the column of each frame and lane, and count the tiles."""
    frames, width = items.frames, 0
    for j in range(items.lengths[targets[-1]]):
        for lane in range(LANES):
            columns[j * LANES + lane] = 0  # An idle lane may read any cost.
            if lane < len(targets) and j < items.lengths[targets[lane]]:
                source, tile, column = items.starts[targets[lane]] + j, width // LANES, width % LANES
                for k in range(frames.shape[1]):
                    packed[tile, k, column] = frames[source, k]
                columns[j * LANES + lane] = width
                width += 1
    return (width + LANES - 1) // LANES


@register_jitable(error_model="numpy", fastmath={"contract"})
def _finish_costs(sums: np.ndarray, count: int, kind: int) -> None:
    """Turn the tiles' sums into distances between frames."""
    real = sums.dtype.type
    one = real(1)
    if kind == ANGULAR:
        for i in range(count):
            cosine, angle = min(abs(sums[i]), one), real(0)
            for k in range(_DEGREE + 1):
                angle = angle * (cosine + cosine - one) + real(_ARCCOS[_DEGREE - k])
            angle *= math.sqrt(one - cosine)
            sums[i] = angle if sums[i] >= 0 else one - angle
    elif kind == EUCLIDEAN:
        for i in range(count):
            sums[i] = math.sqrt(sums[i])
    else:
        for i in range(count):
            sums[i] = sums[i] * real(0.5) if kind == KL else min(sums[i], one)


@inner
def _extend_paths(
    paths: np.ndarray, frame: int, costs: np.ndarray, i: int, columns: np.ndarray, size: int
) -> int:
    """Advance by one frame of X. `paths[now]` and `paths[now + 1]` get each best path's cost and points.

    Entry `(j + 1) * LANES + lane` is the path that ends at a target's frame j. Returns `now`.
    """
    now, last, one = 2 * (frame & 1), 2 - 2 * (frame & 1), paths.dtype.type(1)
    if frame == 0:
        for q in range(size + LANES):
            paths[last, q] = 0 if q < LANES else np.inf
            paths[last + 1, q] = 0
    for q in range(LANES):
        paths[now, q] = np.inf
    for q in range(size):
        paths[4, q] = costs[i, columns[q]]
    for q in range(size):
        # On ties the diagonal wins, and then the step along the target.
        best, points = paths[last, q], paths[last + 1, q]
        before, before_points = paths[now, q], paths[now + 1, q]
        above, above_points = paths[last, q + LANES], paths[last + 1, q + LANES]
        points, best = before_points if before < best else points, min(best, before)
        points, best = above_points if above < best else points, min(best, above)
        paths[now, q + LANES], paths[now + 1, q + LANES] = best + paths[4, q], points + one
    return now
