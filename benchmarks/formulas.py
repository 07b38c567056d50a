"""Time to learn handwritten formulas, beside ABLkit 1.0: python -m benchmarks.formulas FOLDER.

FOLDER is the --data of examples/formulas.py. Both sides get the same formulas, written with the same images.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from abl_logic import ListData, load_kb
from benchmarks.common import ROOT, peer_python, print_table
from examples.formulas import learn, real_data

EPOCHS = 0.25, 0.5, 1, 2


def plain(data: ListData) -> dict:
    """The examples in types that ABLkit's environment can load, with each image stored once."""
    table = data.inputs.table
    used = np.unique(table[table >= 0])
    return {
        "images": data.inputs.pool[used],
        "inputs": [np.searchsorted(used, row[row >= 0]).tolist() for row in table],
        "formulas": ["".join(map(str, formula)) for formula in data.gt_pseudo_label],
        "values": data.Y,
    }


def ablkit_curve(train: ListData, test: ListData, seed: int, loops: int, folder: Path) -> list[dict]:
    """Its test accuracy and its training time so far, after each segment."""
    torch.save({"train": plain(train), "test": plain(test)}, folder / "examples.pt")
    python, out = peer_python("ablkit"), folder / "curve.json"
    command = [python, "-m", "benchmarks.formulas_ablkit", "examples.pt", str(seed), str(loops), out]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    subprocess.run(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, check=True)
    return json.loads(out.read_text())


def rows(train: ListData, test: ListData, seed: int, curve: list[dict]) -> Iterator[list[object]]:
    whole = curve[-1]
    yield ["ABLkit, its whole run", f"{whole['accuracy']:.2%}", "", whole["seconds"], "", ""]
    runs = [("formula.pl", epochs, False) for epochs in EPOCHS]
    for name, epochs, supervised in [*runs, ("formula.lp", 1, False), ("formula.pl", 2, True)]:
        with tempfile.TemporaryDirectory() as cache:
            os.environ["ABL_LOGIC_CACHE"] = cache  # Every run compiles its knowledge base afresh.
            torch.manual_seed(seed)
            start = time.perf_counter()
            bridge = learn(load_kb(name), train, epochs, use_supervised_data=supervised)
            seconds = time.perf_counter() - start
        scores = bridge.test(test, correct=True)
        accuracy, corrected = scores["reasoning_accuracy"], scores["corrected_reasoning_accuracy"]
        matched = next((point["seconds"] for point in curve if point["accuracy"] >= accuracy), None)
        race = (
            [matched, matched / seconds] if matched else ["never", f"over {whole['seconds'] / seconds:.3g}"]
        )
        label = f"{name}, epochs: {epochs}" + ", on true labels" * supervised
        yield [label, f"{accuracy:.2%}", f"{corrected:.2%}", seconds, *(["", ""] if supervised else race)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--loops", type=int, default=3, help="ABLkit's passes over the data")
    options = parser.parse_args()
    train, test = (real_data(options.folder, split, options.seed) for split in ("train", "test"))
    with tempfile.TemporaryDirectory() as folder:
        curve = ablkit_curve(train, test, options.seed, options.loops, Path(folder))
    print("ABLkit:", ", ".join("{accuracy:.2%} at {seconds:.0f} s".format(**point) for point in curve))
    header = ["", "Values", "Corrected", "Seconds", "ABLkit is first as good at, s", "Times sooner"]
    print_table(header, rows(train, test, options.seed, curve))


if __name__ == "__main__":
    main()
