"""Abduction on BDD-OIA's 21 attributes beside ABLkit 1.0: the time an example, and how often it is exact.

python -m benchmarks.driving --data bdd_oia

Both sides get the strict rules, and the probabilities that a network gives to frames after training on
200 labelled ones. The features are simulated unless the folder has real ones.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from abl_logic import load_kb
from benchmarks.common import ROOT, best_seconds, peer_python, print_table
from examples import driving

# max_revision and require_more_revision. Only (-1, 21) is exact, and it tries 3**21 labellings an example.
SETTINGS = {"its example's settings": (3, 3), "its defaults: fewest changes": (-1, 0)}


def run_ablkit(probs: np.ndarray, actions: np.ndarray, settings: tuple[int, int]) -> dict:
    python = peer_python("ablkit")
    task = {"probs": probs.tolist(), "actions": actions.tolist(), "settings": settings}
    with tempfile.TemporaryDirectory() as folder:  # ABLkit writes its logs where it runs.
        Path(folder, "task.json").write_text(json.dumps(task))
        subprocess.run([python, "-P", ROOT / "benchmarks" / "driving_ablkit.py"], cwd=folder, check=True)
        return json.loads(Path(folder, "answers.json").read_text())


def share_exact(probs: np.ndarray, labellings: list[list[int]], best: list[float]) -> float:
    """The share of labellings that are as probable as ours. None may be more probable."""
    found = np.array(
        [
            np.log(np.where(labels, p, 1 - p)).sum() if labels else -np.inf
            for p, labels in zip(probs, labellings, strict=True)
        ]
    )
    if (found > np.array(best) + 1e-6).any():
        raise SystemExit("ABLkit found a labelling that is more probable than ours")
    return float(np.isclose(found, best, rtol=0, atol=1e-6).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, help="as for examples/driving.py; without it, generated frames")
    parser.add_argument("--frames", type=int, default=1000)
    options = parser.parse_args()
    kb = load_kb("driving", constants={"exceptions": 0})
    data = driving.read(options.data, "train", 0) if options.data else driving.generate(kb, 8000, 0)
    network = driving.learn(kb, data[:200], 60, 0, use_supervised_data=True)
    # Under its defaults, ABLkit would try all 3**21 revisions of a frame whose actions are impossible.
    data = data[200:][~data.Y[200:, :2].all(1)][: options.frames]
    probs, actions = network.predict_proba(X=data.X[:, 0]).astype(float), data.Y

    def abduce() -> list:
        return [answer.labels[0][0] for answer in kb.abduce(probs[:, None], actions)]

    ours = best_seconds(abduce) / len(probs)
    best = [answer.log_probs[0] for answer in kb.abduce(probs[:, None], actions)]
    rows = [["abl_logic", ours * 1e6, 1.0, f"{share_exact(probs, abduce(), best):.1%}"]]
    for name, settings in SETTINGS.items():
        theirs = run_ablkit(probs, actions, settings)
        seconds, exact = theirs["seconds"] / len(probs), share_exact(probs, theirs["labellings"], best)
        rows.append([f"ABLkit, {name}", seconds * 1e6, seconds / ours, f"{exact:.1%}"])
    print_table([f"{len(probs):,} frames", "µs a frame", "times as long", "most probable labelling"], rows)


if __name__ == "__main__":
    main()
