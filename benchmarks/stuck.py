"""How many seeds learn the digits in one epoch of MNIST: python -m benchmarks.stuck --mnist FOLDER."""

import argparse
import logging
import sys
from functools import partial
from pathlib import Path

from abl_logic import load_kb, make_bridge
from abl_logic.bridge import METHODS
from benchmarks.common import print_table
from benchmarks.methods_runs import train_on_mnist


def row(digits: int, options: argparse.Namespace) -> list[object]:
    kb = load_kb("addition") if digits == 1 else load_kb("long_addition", constants={"digits": digits})
    accuracies, relabelled, restarted = [], 0, 0
    for seed in range(options.seeds):
        make = partial(make_bridge, options.method)
        bridge, test = train_on_mnist(options.mnist, kb, make, seed, recover=options.recover)
        accuracies.append(bridge.test(test)["symbol_accuracy"])
        relabelled += any("Relabelled" in event for event in bridge.events)
        restarted += any("Restarting" in event for event in bridge.events)
        print(f"{digits} digits, seed {seed}: {accuracies[-1]:.2%}", *bridge.events, file=sys.stderr)
    learned = sum(accuracy > 0.95 for accuracy in accuracies)
    return [digits, f"{learned} of {options.seeds}", f"{min(accuracies):.2%}", relabelled, restarted]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mnist", type=Path, help="a folder of MNIST's idx files; downloaded if not given")
    parser.add_argument("--digits", type=int, nargs="+", default=[1, 15, 100])
    parser.add_argument("--seeds", type=int, default=40)
    parser.add_argument("--method", choices=METHODS, default="posterior")
    parser.add_argument("--recover", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args()
    logging.getLogger("abl_logic").setLevel(logging.ERROR)
    header = ["Digits a number", "Seeds above 95% of digits", "Worst seed", "Relabelled", "Restarted"]
    print_table(header, (row(digits, options) for digits in options.digits))


if __name__ == "__main__":
    main()
