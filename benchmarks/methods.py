"""Every learning method on one epoch of MNIST: python -m benchmarks.methods --mnist FOLDER."""

import argparse
import logging
from functools import partial
from pathlib import Path
from statistics import fmean

from abl_logic import (
    A3BLReasoner,
    Reasoner,
    ReasoningMetric,
    SimpleBridge,
    SymbolAccuracy,
    load_kb,
    make_bridge,
)
from benchmarks.common import print_table
from benchmarks.methods_runs import MakeBridge, train_on_mnist


def named(method: str, **options) -> MakeBridge:
    return partial(make_bridge, method, **options)


def reasoning(kind: type[Reasoner], **options) -> MakeBridge:
    return lambda model, kb: SimpleBridge(model, kind(kb, **options), [SymbolAccuracy(), ReasoningMetric(kb)])


SOME_LABELS = {"use_supervised_data": True, "labeled_ratio": 0.01}
RUNS = [
    ("addition", "posterior", named("posterior"), {}),
    ("addition", "abl", named("abl"), {}),
    ("addition", "a3bl, top 4", named("a3bl", top_k=4), {}),
    (
        "addition",
        "a3bl, top 4, summed score",
        reasoning(A3BLReasoner, topK=4, dist_func="avg_confidence"),
        {},
    ),
    ("addition", "verification, top 1", named("verification"), {}),
    ("addition", "verification, top 3", named("verification", top_k=3), {"fits_a_step": 3}),
    ("addition", "abl, avg_confidence", reasoning(Reasoner, dist_func="avg_confidence"), {}),
    ("addition", "abl, hamming", reasoning(Reasoner, dist_func="hamming"), {}),
    ("addition", "abl, similarity", reasoning(Reasoner, dist_func="similarity"), {}),
    ("addition", "abl, min_posterior 0.3", reasoning(Reasoner, min_posterior=0.3), {}),
    ("addition", "abl, 1% of examples labelled", named("abl"), SOME_LABELS),
    ("addition", "posterior, 20% of sums wrong", named("posterior"), {"wrong_sums": 0.2}),
    ("noisy_addition", "posterior, 20% of sums wrong", named("posterior"), {"wrong_sums": 0.2}),
    ("equation", "verification, top 1", named("verification"), {}),
    ("sorted", "verification, top 1", named("verification"), {}),
]


def row(mnist: Path | None, seeds: int, kb: str, name: str, make: MakeBridge, options: dict) -> list[object]:
    runs = [train_on_mnist(mnist, load_kb(kb), make, seed, **options) for seed in range(seeds)]
    scores = [bridge.test(test) for bridge, test in runs]
    shares = [[score[key] for score in scores] for key in ("symbol_accuracy", "reasoning_accuracy")]
    cells = [f"{100 * fmean(values):.2f} ({100 * min(values):.2f})" for values in shares]
    return [kb, name, *cells, sum(bool(bridge.events) for bridge, _ in runs)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mnist", type=Path, help="a folder of MNIST's idx files; downloaded if not given")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", default="", help="only the rows that hold this text")
    options = parser.parse_args()
    logging.getLogger("abl_logic").setLevel(logging.ERROR)
    header = [
        "Knowledge base",
        "Method",
        "Digits, % (worst)",
        "Results, % (worst)",
        "Relabelled or restarted",
    ]
    chosen = (run for run in RUNS if options.only in f"{run[0]} {run[1]}")
    print_table(header, (row(options.mnist, options.seeds, *run) for run in chosen))


if __name__ == "__main__":
    main()
