"""ABLkit's MNIST script under both libraries: python -m benchmarks.ported MNIST_FOLDER PAIRS_FOLDER.

PAIRS_FOLDER holds ABLkit's train_data.txt.gz and test_data.txt.gz. Only the library's name differs.
Accuracy and time are the means over the runs that ended above 95% of digits.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import fmean

import numpy as np
import torch

from benchmarks.common import ROOT, peer_python, print_table
from benchmarks.methods_runs import mnist


def save_pairs(images: Path, pairs: Path, path: Path) -> None:
    classes, parts = mnist(images), []
    for split in "train", "test":
        rows = np.loadtxt(pairs / f"{split}_data.txt.gz", dtype=int)[:, :2]
        index = np.flatnonzero(classes.splits == split)[rows]
        pixels = classes.pool[index.ravel()].sub_(0.1307).div_(0.3081)
        parts.append((pixels.unflatten(0, index.shape), torch.tensor(classes.codes[index])))
    torch.save(parts, path)


def run(python: object, source: str, folder: Path, seed: int) -> dict:
    (folder / "script.py").write_text(source)
    command = [str(python), "script.py", "data.pt", str(seed), "out.json"]
    finished = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if finished.returncode:
        sys.exit(finished.stderr)
    outcome = json.loads((folder / "out.json").read_text())
    print(f"seed {seed}: {outcome}", file=sys.stderr)
    return outcome


def row(name: str, runs: list[dict]) -> list[object]:
    good = [run for run in runs if run["digits"] > 0.95]
    means = [fmean(run[key] for run in good or runs) for key in ("digits", "sums", "seconds")]
    mended = sum(bool(run["events"]) for run in runs)
    return [name, f"{len(good)} of {len(runs)}", mended, f"{means[0]:.2%}", f"{means[1]:.2%}", means[2]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mnist", type=Path)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--alone", action="store_true", help="leave ABLkit out")
    options = parser.parse_args()
    source = (ROOT / "benchmarks" / "ported_script.py").read_text()
    sides = {"abl_logic": (sys.executable, source.replace("ablkit", "abl_logic"))}
    if not options.alone:
        sides["ABLkit 1.0"] = peer_python("ablkit"), source
    runs: dict[str, list[dict]] = {name: [] for name in sides}
    with tempfile.TemporaryDirectory() as folder:
        save_pairs(options.mnist, options.pairs, Path(folder, "data.pt"))
        for seed in range(options.seeds):
            for name, side in sides.items():
                runs[name].append(run(*side, Path(folder), seed))
    header = ["", "Above 95% of digits", "Mended", "Digits", "Sums", "Training and testing, s"]
    print_table(header, (row(name, runs[name]) for name in sides))


if __name__ == "__main__":
    main()
