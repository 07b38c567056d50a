"""Prolog and Python knowledge bases: abduction beside ABLkit's, and training beside ASP.

python -m benchmarks.languages HWF_EXPRESSIONS_FOLDER MNIST_FOLDER
"""

import gzip
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.special import softmax

from abl_logic import load_kb
from benchmarks.common import ROOT, peer_python, print_table

rng = np.random.default_rng(0)


def compare(name: str, task: str, kb, ready: float, probs: list, results: list, ours: list) -> list[object]:
    """ABLkit keeps its defaults, under which it takes the best of the labellings with the fewest changes."""
    kb.abduce(probs[:2], ours[:2])
    start = time.perf_counter()
    answers = kb.abduce(probs, ours)
    labels = [answer.labels for answer in answers]
    seconds = time.perf_counter() - start
    assert all(labels) and all(answer.status == "optimal" for answer in answers)
    command = [peer_python("ablkit"), "-m", "benchmarks.languages_ablkit", task]
    examples = json.dumps([[each.tolist() for each in probs], results])
    output = subprocess.run(
        command, input=examples, cwd=ROOT, check=True, capture_output=True, text=True
    ).stdout
    times, log_probs = zip(*json.loads(output.splitlines()[-1]), strict=True)
    pairs = zip(log_probs, answers, strict=True)
    missed = sum(found is not None and found < answer.log_probs[0] - 1e-6 for found, answer in pairs)
    theirs, milli = sum(times), 1e3 / len(probs)
    figures = seconds * milli, theirs * milli, f"{theirs / seconds:,.0f}x"
    return [name, ready, len(probs), *figures, log_probs.count(None), missed]


def abduction_rows(expressions: Path):
    load_kb("addition").abduce(np.full((1, 2, 10), 0.1))  # Loading Numba's code is start-up.
    start = time.perf_counter()
    (kb := load_kb("formula.pl")).prepare()
    ready = time.perf_counter() - start
    formulas = json.loads(gzip.decompress((expressions / "expr_train.json.gz").read_bytes()))
    formulas = [formulas[at] for at in rng.choice(len(formulas), 12, replace=False)]
    probs = [softmax(rng.normal(size=(len(each["expr"]), 13)), 1) for each in formulas]
    values = [each["res"] for each in formulas]
    yield compare("`formula.pl`, lengths 1 to 7", "formula", kb, ready, probs, values, values)

    start = time.perf_counter()
    kb = load_kb("long_addition.pl")
    ready = time.perf_counter() - start
    sums = rng.integers(10**4, size=(10, 2)).sum(1).tolist()
    probs = list(softmax(rng.normal(size=(len(sums), 8, 10)), 2))
    yield compare(
        "`long_addition.pl`, 4 digits",
        "addition",
        kb,
        ready,
        probs,
        sums,
        [list(map(int, f"{each:05}")) for each in sums],
    )


def training_rows(mnist: Path):
    times = {"lp": [], "pl": [], "py": []}
    for _ in range(3):
        for language, seconds in times.items():
            with tempfile.TemporaryDirectory() as cache:
                command = [sys.executable, "-m", "benchmarks.languages_training", language, mnist, cache]
                seconds.append(float(subprocess.check_output(command, cwd=ROOT).split()[-1]))
    for language, seconds in times.items():
        yield language, min(seconds), min(seconds) / min(times["lp"])


if __name__ == "__main__":
    header = [
        "Knowledge base",
        "Ready, s",
        "Examples",
        "Ours, ms",
        "ABLkit, ms",
        "Ratio",
        "ABLkit cut short",
        "ABLkit missed the best",
    ]
    print_table(header, abduction_rows(Path(sys.argv[1])))
    if sys.argv[2:]:
        print_table(["Language", "Load and train, s", "Against ASP"], training_rows(Path(sys.argv[2])))
