"""Time one workload in this process, and write measured.json. The arguments of `main` come as JSON."""

import json
import pkgutil
import resource
import sys
import time
from pathlib import Path

import numpy as np

ENOUGH_SECONDS = 0.5
ONCE_ABOVE_SECONDS = 15  # Beside such a call, warming up counts for nothing.


def fastest(call) -> tuple[float, object]:
    times = []
    while not times or (sum(times[1:]) < ENOUGH_SECONDS and times[0] < ONCE_ABOVE_SECONDS):
        start = time.perf_counter()
        answer = call()
        times.append(time.perf_counter() - start)
    return min(times), answer


def megabytes() -> float:
    """Its own peak, and that of each solver that is still running. For Linux."""
    children = " ".join(file.read_text() for file in Path("/proc/self/task").glob("*/children")).split()
    peaks = [Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0] for pid in children]
    return (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss + sum(map(int, peaks))) * 1024 / 1e6


def main(workload: str, size: int, arguments: list, with_answer: bool) -> None:
    make, measured = pkgutil.resolve_name(workload), {"seconds": [], "answers": []}
    for count in size, 10 * size:
        call = make(count, *arguments)
        seconds, answer = fastest(call)
        measured["seconds"].append(seconds)
        measured["answers"] += [np.asarray(answer).tolist()] if with_answer else []
    Path("measured.json").write_text(json.dumps(measured | {"megabytes": megabytes()}))


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
