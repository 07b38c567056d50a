"""One pass over a task, in chunks of bounded memory that run on all cores."""

from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np

from abl_logic.abx.arrays import batches, offsets, runs, spans
from abl_logic.abx.constraints import Filter
from abl_logic.abx.counting import Rows, Tally, count_by_rank, count_under_masks
from abl_logic.abx.distances import Distance
from abl_logic.abx.task import Task

_CHUNK_DISTANCES = 2_000_000
_CHUNK_MASKS = 500_000
_LEAST_WORK = 2e7  # Operations that are worth a thread.
_MOST_WORK = 5e10  # About a second, so that an interrupt is soon obeyed.
_PAIR_WORK = 30  # What a pair of frames costs beyond its dimensions.


def sweep(
    task: Task, distance_name: str, allowed: Filter, weights: np.ndarray | None = None, centre: float = 0.0
) -> Tally:
    """Count every cell. Items are numbered by their place in `task.order`."""
    x_counts = np.diff(task.group_bounds)[task.panel_x]
    x, panel = spans(task.group_bounds[task.panel_x], x_counts), np.repeat(np.arange(len(x_counts)), x_counts)
    site_bounds, site = task.group_bounds[task.site_groups], task.group_site[task.panel_a]
    distance = Distance(task.dataset, distance_name, task.order, site_bounds)

    def new_tally(slots: slice) -> Tally:
        halves, sizes = np.zeros((2, slots.stop - slots.start), np.int64)
        if weights is None:
            return Tally(halves, sizes, np.zeros(0), centre, np.zeros(0))
        return Tally(halves, sizes, weights[slots], centre, np.zeros(len(task.order)))

    def count(chunk: slice) -> tuple[slice, Tally]:
        panels = panel[chunk]
        a, sites = task.panel_a[panels], site[panels]
        slots = slice(task.panel_slots[panels[0]], task.panel_slots[panels[-1] + 1])
        rows = Rows(
            x[chunk],
            site_bounds[sites],
            site_bounds[sites + 1],
            task.group_bounds[a],
            task.group_bounds[a + 1],
            task.site_groups[sites],
            task.panel_slots[panels] - slots.start,
        )
        tally = new_tally(slots)
        _count_rows(rows, distance, allowed, task.group_bounds, tally)
        return slots, tally

    threads = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    site_frames = np.diff(offsets(distance.lengths)[site_bounds])
    work = distance.lengths[x] * site_frames[site][panel] * float(distance.frames.shape[1] + _PAIR_WORK)
    work_budget = np.clip(work.sum() / (4 * threads), _LEAST_WORK, _MOST_WORK)
    chunks = batches(np.maximum(work / work_budget, np.diff(site_bounds)[site][panel] / _CHUNK_DISTANCES), 1)
    total = new_tally(slice(0, task.panel_slots[-1]))
    with ThreadPoolExecutor(threads) as pool:
        for slots, tally in (pool.map if len(chunks) > 1 else map)(count, chunks):
            total.halves[slots] += tally.halves
            total.sizes[slots] += tally.sizes
            total.influence[:] += tally.influence
    return total


def _count_rows(
    rows: Rows, distance: Distance, allowed: Filter, group_bounds: np.ndarray, tally: Tally
) -> None:
    widths, a_counts = rows.stop - rows.first, rows.a_stop - rows.a_first
    bounds = offsets(widths)
    distances = distance.rows(rows.x, rows.first, rows.stop)
    origin = bounds[:-1] - rows.first  # A row's distance to item i is at origin + i.
    distances[(origin + rows.x)[(rows.first <= rows.x) & (rows.x < rows.stop)]] = np.nan
    if allowed.a_terms:
        a = spans(rows.a_first, a_counts)
        fits = allowed.holds(allowed.a_terms, a=a, x=np.repeat(rows.x, a_counts))
        distances[(np.repeat(origin, a_counts) + a)[~fits]] = np.nan
    if allowed.b_terms:
        fits = allowed.holds(allowed.b_terms, b=spans(rows.first, widths), x=np.repeat(rows.x, widths))
        fits[spans(origin + rows.a_first, a_counts)] = True
        distances[~fits] = np.nan
    if not allowed.linking_terms:
        count_by_rank(distances, bounds, rows, group_bounds, tally)
        return
    # A mask of Bs for each A serves all the rows of a panel, unless it depends on X too.
    pieces = np.arange(len(widths) + 1) if allowed.links_all_three else runs(rows.slot)
    for some in batches((a_counts * widths)[pieces[:-1]], _CHUNK_MASKS):
        firsts, stops = pieces[:-1][some], pieces[1:][some]
        a = spans(rows.a_first[firsts], a_counts[firsts])
        firsts, stops = np.repeat(firsts, a_counts[firsts]), np.repeat(stops, a_counts[firsts])
        for part in batches(widths[firsts], 2 * _CHUNK_MASKS):
            row, width = firsts[part], widths[firsts[part]]
            roles = {"a": np.repeat(a[part], width), "b": spans(rows.first[row], width)}
            if allowed.links_all_three:
                roles["x"] = np.repeat(rows.x[row], width)
            masks = allowed.holds(allowed.linking_terms, **roles)
            count_under_masks(distances, bounds, rows, group_bounds, tally, a[part], row, stops[part], masks)
