"""Sums of N digits beside the published records: python -m benchmarks.headline_records MNIST_FOLDER."""

import argparse
from pathlib import Path

from benchmarks.common import print_table
from benchmarks.headline import mean, spread, train

PUBLISHED = {1: 98.4, 4: 94.0, 15: 80.8, 100: 37.8}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mnist", type=Path)
    parser.add_argument(
        "--digits", type=int, nargs="+", default=list(PUBLISHED), help="0 trains on true labels"
    )
    parser.add_argument("--epochs", type=float, default=15)
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()

    def row(digits: int) -> list[object]:
        task = f"long_addition -c digits={digits}" if digits > 1 else f"addition --labeled-ratio {1 - digits}"
        common = [*task.split(), "--data", options.mnist.resolve(), "--epochs", options.epochs]
        runs = [train(*common, "--seed", seed) for seed in range(options.seeds)]
        accuracies = spread(runs, "symbol_accuracy"), spread(runs, "reasoning_accuracy")
        return [
            digits or "1, with labels",
            *accuracies,
            PUBLISHED.get(digits, ""),
            mean(runs, "train_seconds"),
            max(run["wall_seconds"] for run in runs),
        ]

    print_table(
        ["Digits", "Digits right, %", "Sums right, %", "Published, %", "Training, s", "Longest process, s"],
        map(row, options.digits),
    )


if __name__ == "__main__":
    main()
