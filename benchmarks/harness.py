"""What a comparison is written with. `sums.py` is one to copy.

A comparison is a generator of `Row`s, marked `@comparison`, in any file of this folder. Each file runs in a
process of its own, in an empty folder, with no cached diagram. A peer's side is a function of the same file,
and runs in the peer's own process: so it imports the peer itself, and its arguments and result are pickled.
"""

import os
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import psutil

from benchmarks.sides import Missing, Peer, Side, settings

__all__ = ["Missing", "Peer", "Row", "Timing", "agree", "apart", "comparison", "data", "empty_cache"]
__all__ += ["fastest", "once", "peak_megabytes", "race", "sized"]

T = TypeVar("T")
Workload = Callable[..., Callable[[], Any]]  # It prepares off the clock, and returns the call to time.
REPEAT_FOR_SECONDS = 0.3
ONCE_ABOVE_SECONDS = 15  # Beside such a call, warming up counts for nothing.


class Row(NamedTuple):
    """A line of the table. Only "s" and "MB" get a ratio; "%" takes a share, from 0 to 1."""

    what: str
    size: str
    ours: float | str
    unit: str = "s"
    peer: str = ""  # or a published figure's source, or a baseline
    theirs: float | str | None = None


class Timing(NamedTuple):
    seconds: float
    answer: Any


def comparison(function: Any = None, *, slow: bool = False) -> Any:
    """Marks a generator of rows. A `slow` one runs under --full, or when asked for as FILE.FUNCTION."""
    return function or (lambda function: function)  # The command finds the mark without importing the file.


def sized(quick: T, full: T) -> T:
    """The first by default, and the second under --full."""
    return full if settings().full else quick


def data(name: str) -> Path:
    """A folder or file under --data. Without it, the rest of the comparison is reported as skipped."""
    if not settings().data or not (path := Path(settings().data, name)).exists():
        raise Missing(f"needs {name} under --data")
    return path


def empty_cache() -> None:
    """From now on no diagram is found on disk."""
    os.environ["ABL_LOGIC_CACHE"] = tempfile.mkdtemp(dir=Path.cwd())


def _descendants_seconds() -> float:
    if not settings().cpu:
        return 0
    seconds = sum(psutil.Process().cpu_times()[2:4])  # of those that have ended
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            seconds += sum(child.cpu_times()[:4])
    return seconds


def _repeat(call: Callable[[], Any], seconds: float) -> Timing:
    """Other processes' times come in coarse ticks, so they are averaged over the calls."""
    clock = time.process_time if settings().cpu else time.perf_counter
    times, before, end = [], _descendants_seconds(), time.perf_counter() + seconds
    while not times or time.perf_counter() < end:
        start = clock()
        answer = call()
        times.append(clock() - start)
    return Timing(min(times) + (_descendants_seconds() - before) / len(times), answer)


def once(call: Callable[[], Any]) -> Timing:
    """One call, by the clock or, under --cpu, by the CPU time of this process and all that it started."""
    return _repeat(call, 0)


def fastest(call: Callable[[], Any]) -> Timing:
    """The fastest of several calls, after one to warm up."""
    first = once(call)
    return first if first.seconds > ONCE_ABOVE_SECONDS else _repeat(call, REPEAT_FOR_SECONDS)


def peak_megabytes(call: Callable[[], T]) -> tuple[float, T]:
    """The most memory seen in this process and its children, with the call's result. Use it `apart`."""
    peaks, done = [0], threading.Event()

    def watch() -> None:
        while not done.is_set():
            with suppress(psutil.Error):
                family = psutil.Process(), *psutil.Process().children(recursive=True)
                peaks.append(sum(each.memory_info().rss for each in family))
            done.wait(0.25)

    threading.Thread(target=watch, daemon=True).start()
    try:
        answer = call()
    finally:
        done.set()
    return max(peaks) / 1e6, answer


def apart(function: Callable[..., T], *arguments: Any, peer: Peer | None = None) -> T:
    """Call a function of a comparison's file in a new process, ours or a peer's, which then ends."""
    with closing(Side(peer)) as side:
        return side.call(function, *arguments)


def agree(ours: Any, theirs: Any, *, atol: float = 0, rtol: float = 0) -> None:
    """Fail the comparison unless two numbers, arrays or tensors, or tuples of those, are that close."""
    if isinstance(ours, tuple):
        for pair in zip(ours, theirs, strict=True):
            agree(*pair, atol=atol, rtol=rtol)
    else:
        arrays = (each.detach() if hasattr(each, "detach") else each for each in (ours, theirs))
        np.testing.assert_allclose(*arrays, atol=atol, rtol=rtol, equal_nan=False, err_msg="the sides differ")


def _timed(workload: Workload, timer: Callable[..., Timing], keep: bool, *arguments: Any) -> Timing:
    seconds, answer = timer(workload(*arguments))
    return Timing(seconds, answer if keep else None)


def race(
    what: str,
    size: str,
    ours: Workload,
    peers: dict[Peer, Workload],
    *arguments: Any,
    per: int = 1,
    timer: Callable[..., Timing] = fastest,
    check: bool = True,
    atol: float = 0,
    rtol: float = 0,
) -> list[Row]:
    """Time each side's workload on the same `arguments`, and give a row for each peer, or one if none.

    Times are divided by `per`. What the calls return must `agree`, unless `check` is off. A peer that is
    missing is reported in its row.
    """
    seconds, answer = _timed(ours, timer, check, *arguments)
    row, rows = Row(what, size, seconds / per), []
    for peer, workload in peers.items():
        try:
            theirs = peer.call(_timed, workload, timer, check, *arguments)
        except Missing as reason:
            rows.append(row._replace(peer=peer.name, theirs=f"skipped: {reason}"))
            continue
        if check:
            agree(answer, theirs.answer, atol=atol, rtol=rtol)
        rows.append(row._replace(peer=peer.name, theirs=theirs.seconds / per))
    return rows or [row]
