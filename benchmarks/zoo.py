"""Zoo beside ABLkit 1.0: the same splits, forests and rules.

python -m benchmarks.zoo --data zoo.data
"""

import argparse
import json
import logging
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from abl_logic import load_kb
from benchmarks.common import ROOT, peer_python, print_table
from examples import zoo


def run_ablkit(animals: np.ndarray, kinds: np.ndarray, splits: int) -> dict[str, list[float]]:
    python = peer_python("ablkit")
    task = {
        "columns": zoo.COLUMNS,
        "animals": animals.tolist(),
        "kinds": kinds.tolist(),
        "splits": [[part.tolist() for part in zoo.split(kinds, seed)] for seed in range(splits)],
    }
    with tempfile.TemporaryDirectory() as folder:  # ABLkit writes its logs where it runs.
        Path(folder, "task.json").write_text(json.dumps(task))
        script = ROOT / "benchmarks" / "zoo_ablkit.py"
        subprocess.run([python, "-P", script], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        return json.loads(Path(folder, "scores.json").read_text())


def row(name: str, scores: list[float], without_rules: list[float]) -> list[str]:
    gains = 100 * (np.array(scores) - without_rules)
    error = gains.std(ddof=1) / np.sqrt(len(gains))
    return [name, f"{np.mean(scores):.1%}", f"{min(scores):.1%}", f"{gains.mean():+.1f} ± {error:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, help="UCI's zoo.data; without it, generated animals")
    parser.add_argument("--splits", type=int, default=20)
    options = parser.parse_args()
    logging.getLogger("abl_logic").setLevel(logging.ERROR)  # Every loop would report the sea snake.
    kb = load_kb("zoo")
    animals, kinds = zoo.read(options.data) if options.data else zoo.generate(kb)

    theirs = run_ablkit(animals, kinds, options.splits)
    runs = [zoo.learn(kb, animals, kinds, seed) for seed in range(options.splits)]
    without_rules = [before["symbol_accuracy"] for before, _ in runs]
    if not np.allclose(without_rules, theirs["before"]):
        raise SystemExit("the two sides do not start from the same forests")
    scores = {
        "no rules": without_rules,
        "ABLkit": theirs["after"],
        "abl_logic": [after["symbol_accuracy"] for _, after in runs],
        "abl_logic, corrected": [after["corrected_symbol_accuracy"] for _, after in runs],
    }
    print_table(
        [f"{options.splits} splits", "mean accuracy", "worst", "gain in points ± standard error"],
        (row(name, each, without_rules) for name, each in scores.items()),
    )


if __name__ == "__main__":
    main()
