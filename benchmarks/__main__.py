"""Every feature through the interface that users call, at two sizes, beside each peer that installs."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.common import ROOT, peer_python, print_table
from benchmarks.wide.features import FEATURES, Feature


def measure(python: object, workload: str, feature: Feature) -> dict:
    """In a process of its own, so that the peak memory is that feature's."""
    request = [f"benchmarks.wide.{workload}", feature.size, feature.arguments, feature.tolerance is not None]
    with tempfile.TemporaryDirectory() as folder:
        command = [str(python), "-m", "benchmarks.wide.measure", json.dumps(request)]
        environment = os.environ | {"PYTHONPATH": str(ROOT), "ABL_LOGIC_CACHE": folder, "TQDM_DISABLE": "1"}
        ended = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        if ended.returncode:
            sys.exit(f"{feature.name}, {workload}:\n{ended.stderr}")
        return json.loads(Path(folder, "measured.json").read_text())


@cache
def installed(peer: str, base: str) -> Path | None:
    try:
        return peer_python(peer.lower(), base)
    except (subprocess.CalledProcessError, FileNotFoundError):
        return None


def row(feature: Feature, base: str | None) -> list[object]:
    ours = measure(sys.executable, feature.workload, feature)
    small, large = ours["seconds"]
    cells = [feature.name, f"{feature.size:,} {feature.unit}", 1e3 * small, 1e3 * large, large / small]
    cells.append(ours["megabytes"])
    if not (feature.peer and base):
        return [*cells, "", ""]
    if not (python := installed(feature.peer, base)):
        return [*cells, feature.peer, "did not install"]
    theirs = measure(python, f"peer_{feature.peer.lower()}:{feature.workload.partition(':')[2]}", feature)
    for pair in zip(ours["answers"], theirs["answers"], strict=True):
        np.testing.assert_allclose(*pair, rtol=0, atol=feature.tolerance, err_msg=feature.name)
    ratios = np.divide(theirs["seconds"], ours["seconds"])
    return [*cells, feature.peer, ", ".join(f"{each:.{int(each < 10)}f}" for each in ratios)]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("words", nargs="*", default=[""], help="only the features whose names hold one")
    parser.add_argument("--peer-base", default=sys.executable, help="Python 3.12+, for DeepLog and fastabx")
    parser.add_argument("--alone", action="store_true", help="leave the peers out")
    options = parser.parse_args()
    chosen = (each for each in FEATURES if any(word in each.name for word in options.words))
    print_table(
        ["Feature", "Size", "ms", "ms at ten times", "Growth", "Peak MB", "Peer", "Times as fast"],
        (row(each, None if options.alone else options.peer_base) for each in chosen),
    )


if __name__ == "__main__":
    main()
