"""Training on ever more examples, no two of which have the same program: the time, and the most memory."""

import argparse
import os
import random
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from multiprocessing import get_context

import numpy as np
import psutil
import torch

from abl_logic import ABLModel, AspKB, BasicNN, ListData, make_bridge
from benchmarks.common import print_table
from benchmarks.programs import GRAPHS, cpu_seconds, graphs


def examples(count: int, kb: AspKB) -> ListData:
    """An input is a noisy view of whether its link is open. The results come from a walk, not from `kb`."""
    chance, distinct = random.Random(0), dict[tuple[str, ...], list[str]]()
    for story in graphs(2 * count):
        distinct[kb.programs.reader.canonical(story.facts).atoms] = story.facts
        if len(distinct) == count:
            break
    labels, results = np.array([[chance.random() < 0.6 for _ in range(10)] for _ in distinct], int), []
    for facts, row in zip(distinct.values(), labels, strict=True):
        links, reached = [fact[:-1].split(",")[1:] for fact in np.compress(row, facts[:10])], {"n0"}
        for _ in links:
            reached |= {b for a, b in links if a in reached}
        results.append("yes" if "n5" in reached else "no")
    X = torch.eye(2)[labels] + 0.2 * torch.randn(*labels.shape, 2)
    return ListData(X=X, gt_pseudo_label=labels, Y=results, facts=list(distinct.values()))


def measure(count: int) -> list[object]:
    peaks = [0]

    def watch() -> None:
        while not time.sleep(0.2):  # type: ignore[func-returns-value]
            with suppress(psutil.Error):
                processes = psutil.Process(), *psutil.Process().children()
                peaks[0] = max(peaks[0], sum(each.memory_info().rss for each in processes))

    threading.Thread(target=watch, daemon=True).start()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as os.environ["ABL_LOGIC_CACHE"]:
        kb, network, history = AspKB.from_text(GRAPHS), torch.nn.Linear(2, 2), []
        data = examples(count, kb)
        model = BasicNN(network, torch.nn.CrossEntropyLoss(), torch.optim.Adam(network.parameters(), 0.05))
        bridge, start = make_bridge("posterior", ABLModel(model), kb), time.perf_counter()
        first = cpu_seconds(lambda: history.extend(bridge.train(data, loops=1, segment_size=256)))
        waited = time.perf_counter() - start
        later = cpu_seconds(lambda: history.extend(bridge.train(data, loops=1, segment_size=256)))
    each = [1e3 * seconds / len(data) for seconds in (first, later)]
    return [f"{kb.programs.library.built:,}", waited, *each, peaks[0] / 2**30, history[-1]["symbol_accuracy"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--examples", type=int, nargs="+", default=[10_000, 30_000, 100_000])
    header = ["Programs", "First epoch, s", "Its CPU, ms an example", "Later", "Memory, GB", "Labels right"]
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        print_table(header, fresh.map(measure, parser.parse_args().examples))


if __name__ == "__main__":
    main()
