"""ABLkit's own example scripts under both libraries: python -m benchmarks.ported_examples CHECKOUT DATA.

Each runs in a copy, with only the library's name changed, on the small stand-ins of `ported_data`. DATA holds
mnist, hwf_expressions, hwf_symbols_bhmsds, zoo and bdd_oia. The time is CPU time once the bridge is made.
"""

import argparse
import importlib
import multiprocessing
import os
import re
import runpy
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from benchmarks.common import ROOT, print_table
from benchmarks.ported_data import WRITERS, replace_downloaders

# On so few examples, the scripts need a higher rate or more updates than their defaults.
OPTIONS = {"mnist_add": "--lr 0.001", "hwf": "--segment_size 50 --batch-size 32 --loops 1"}
RUNS = [
    "mnist_add",
    *(f"mnist_add --method {method}" for method in ("a3bl", "verification")),
    *(f"mnist_add --{option}" for option in ("ground", "prolog", "labeled-ratio 0.1")),
    *(f"mnist_add --dist-func {cost}" for cost in ("hamming", "avg_confidence", "similarity", "rejection")),
    "hwf",
    "hwf --ground",
    "zoo",
    "bdd_oia",
]
OURS_ALONE = ("hwf --ground",)  # ABLkit would first list 13**7 formulas.


def run(library: str, folder: Path, options: list[str], seed: int) -> None:
    """In a process of its own. Leaves its time in a file, and its scores in the log."""
    os.chdir(folder)
    with Path("output.txt").open("w") as output:
        for stream in 1, 2:
            os.dup2(output.fileno(), stream)
    sys.path.insert(0, str(folder))
    sys.argv = ["main.py", *options]
    bridge, starts = importlib.import_module(f"{library}.bridge").BaseBridge, []
    construct = bridge.__init__

    def timed(*arguments: object) -> None:
        starts.append(time.process_time())
        construct(*arguments)

    bridge.__init__ = timed
    torch.manual_seed(seed)
    np.random.seed(seed)
    runpy.run_path("main.py", run_name="__main__")
    Path("seconds.txt").write_text(str(time.process_time() - starts[0]))


def outcome(library: str, example: Path, options: list[str], seed: int) -> list[object]:
    folder = example.with_name(f"{example.name}-{library}")
    if not folder.exists():
        for script in shutil.copytree(example, folder).rglob("*.py"):
            script.write_text(script.read_text().replace("ablkit", library))
    child = multiprocessing.get_context("fork").Process(target=run, args=(library, folder, options, seed))
    child.start()
    child.join()
    output = (folder / "output.txt").read_text()
    if child.exitcode:
        print(output[-3000:], file=sys.stderr)
        return ["failed"] * 3
    scores = [re.findall(rf"{name}_accuracy:? ([\d.]+)", output)[-1] for name in ("[rl]", "reasoning")]
    return [*(f"{float(score):.1%}" for score in scores), float((folder / "seconds.txt").read_text())]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", default="", help="a regular expression that picks among the runs")
    parser.add_argument("--alone", action="store_true", help="leave ABLkit out")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if not (needs := ROOT / ".peers" / "ablkit-examples").exists():
        install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", needs]
        subprocess.run([*install, "termcolor", "z3-solver", "zoopt"], check=True)
    sys.path += [str(needs), str(options.checkout.resolve())]
    torch.optim.SGD([torch.zeros(1)])  # Its slow imports are then done once, for every run.
    replace_downloaders(options.data.resolve())

    def row(name: str, work: Path) -> list[object]:
        script, *own = name.split()
        if not (example := work / script).exists():
            shutil.copytree(options.checkout / "examples" / script, example)
            if script in WRITERS:
                WRITERS[script](options.data, example)
        arguments = example, [*OPTIONS.get(script, "").split(), *own], options.seed
        theirs = [""] * 3 if options.alone or name in OURS_ALONE else outcome("ablkit", *arguments)
        return [name, *outcome("abl_logic", *arguments), *theirs]

    with tempfile.TemporaryDirectory() as work:
        header = ["Script", "Labels", "Results", "CPU s", "ABLkit: labels", "Results", "CPU s"]
        print_table(header, (row(name, Path(work)) for name in RUNS if re.search(options.only, name)))


if __name__ == "__main__":
    main()
