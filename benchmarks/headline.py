"""Time to learn MNIST addition, beside ABLkit 1.0: python -m benchmarks.headline MNIST_FOLDER PAIRS_FOLDER.

PAIRS_FOLDER holds ABLkit's train_data.txt.gz and test_data.txt.gz. Every run is a new process, and ours
start with no cached diagram.
"""

import argparse
import itertools
import json
import os
import statistics
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.common import ROOT, peer_python, print_table

OURS = ("--epochs 0.6", "--epochs 0.4", "--model lenet5 --epochs 1.4")


def measure(python: object, module: str, *arguments: object) -> dict:
    """The metrics that the module writes, its wall time, and the peak memory of its processes on Linux."""
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w+") as log:
        out, start = Path(folder, "metrics.json"), time.perf_counter()
        environment = os.environ | {"PYTHONPATH": str(ROOT), "ABL_LOGIC_CACHE": folder}
        command = list(map(str, [python, "-m", module, *arguments, out]))
        process = psutil.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
        solvers = 0
        for tick in itertools.count():
            ended, _, usage = os.wait4(process.pid, os.WNOHANG)
            if ended:
                break
            if tick % 40 == 0:  # Listing processes takes time from the run, so it is seldom done.
                with suppress(psutil.Error):
                    solvers = max(solvers, sum(child.memory_info().rss for child in process.children()))
            time.sleep(0.05)
        if not out.exists():
            sys.exit(Path(log.name).read_text())
        megabytes = (usage.ru_maxrss * 1024 + solvers) / 1e6
        return json.loads(out.read_text()) | {
            "wall_seconds": time.perf_counter() - start,
            "megabytes": megabytes,
        }


def train(*arguments: object) -> dict:
    return measure(sys.executable, "benchmarks.headline_ours", *arguments)


def spread(runs: list[dict], metric: str) -> str:
    values = [100 * run["test"][metric] for run in runs]
    return f"{statistics.mean(values):.2f} ({min(values):.2f} to {max(values):.2f})"


def mean(runs: list[dict], key: str) -> float:
    return statistics.mean(run[key] for run in runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mnist", type=Path)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    mnist, pairs, ablkit = (
        options.mnist.resolve(),
        options.pairs.resolve(),
        peer_python("ablkit"),
    )

    small = [train("addition") for _ in range(2)][1]  # The first fills Numba's cache.
    runs: dict[str, list[dict]] = {name: [] for name in ("ABLkit", *OURS)}
    for seed in range(options.seeds):
        runs["ABLkit"].append(measure(ablkit, "benchmarks.headline_ablkit", mnist, pairs, seed))
        for flags in OURS:
            runs[flags].append(train("addition", "--data", mnist, "--seed", seed, *flags.split()))

    def row(name: str) -> list[object]:
        these = runs[name]
        seconds, stuck = mean(these, "train_seconds"), [run["test"]["symbol_accuracy"] < 0.9 for run in these]
        learned = [run for run, is_stuck in zip(these, stuck, strict=True) if not is_stuck] or these
        shares = [
            f"{mean(these, key) / seconds:.1%}" if name in OURS else ""
            for key in ("compile_seconds", "query_seconds")
        ]
        sooner = mean(runs["ABLkit"], "train_seconds") / seconds
        totals = mean(these, "wall_seconds"), mean(these, "megabytes")
        return [name, spread(learned, "reasoning_accuracy"), sum(stuck), seconds, sooner, *shares, *totals]

    header = [
        "",
        "Sums, %",
        "Stuck runs",
        "Training, s",
        "Times sooner",
        "Compiling",
        "Queries",
        "Process, s",
        "Peak MB",
    ]
    print_table(header, map(row, runs))
    print(f"\nNo options: {small['test']['symbol_accuracy']:.2%} of digits in {small['wall_seconds']:.1f} s.")
    for method in "posterior", "abl":
        run = train("addition", "--data", mnist, "--epochs", 0.2, "--engine", "solver", "--method", method)
        print(f"--engine solver --method {method}: {run['queries'] / run['query_seconds']:,.0f} queries/s.")


if __name__ == "__main__":
    main()
