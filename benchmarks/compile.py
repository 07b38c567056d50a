"""Seconds from a file to a compiled knowledge base, and how that and a query grow with the length.

python -m benchmarks.compile
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from abl_logic import load_kb
from benchmarks.common import ROOT, best_seconds, print_table

CASES = [
    ("kb/long_addition.lp", 100),
    ("kb/long_addition.lp", 300),
    ("kb/long_addition.lp", 1000),
    ("benchmarks/kb/shuffled_addition.lp", 100),
    ("benchmarks/kb/subtraction.lp", 8),
    ("benchmarks/kb/subtraction.lp", 100),
    ("kb/equation.lp", 100),
    ("kb/equation.lp", 1000),
]
BATCH = 64


def measure(path: Path, digits: int) -> None:
    import abl_logic.languages.asp.kb  # noqa: F401 - importing Numba is start-up, not compiling

    seconds = []
    for _ in "compile", "load from the cache":
        start = time.perf_counter()
        kb = load_kb(path, constants={"digits": digits}, engine="compiled")
        seconds.append(time.perf_counter() - start)
    rng, length = np.random.default_rng(0), kb.lengths[0]
    scores = {"digit": np.log(rng.dirichlet(np.ones(10), (BATCH, length)))}
    anything = kb.query(length, [None] * BATCH)
    results = kb.query(
        length, [None] * BATCH, known={"digit": anything.sample(scores, 1).labels["digit"][:, 0]}
    ).deduce()
    results = np.array(results) if kb.has_result else results
    query = best_seconds(lambda: kb.marginals(scores["digit"], results, log=True))
    print(len(anything.parts[0].routes[0].engine.diagram.child), *seconds, query / BATCH * 1e6)


def rows():
    for name, digits in CASES:
        with tempfile.TemporaryDirectory() as cache:  # A new process and an empty cache: nothing is warm.
            command = [sys.executable, "-m", "benchmarks.compile", str(ROOT / name), str(digits)]
            edges, *figures = subprocess.check_output(
                command, env=os.environ | {"ABL_LOGIC_CACHE": cache}
            ).split()
        yield name, digits, f"{int(edges):,}", *map(float, figures)


if __name__ == "__main__":
    if sys.argv[1:]:
        measure(Path(sys.argv[1]), int(sys.argv[2]))
    else:
        print_table(["Knowledge base", "Digits", "Edges", "Compile, s", "Cached, s", "Marginals, µs"], rows())
