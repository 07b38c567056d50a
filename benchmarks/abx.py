"""ABX beside fastabx, on generated features: python -m benchmarks.abx --peer-base python3.12"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time

from benchmarks.abx_worker import WORKLOADS
from benchmarks.common import ROOT, peer_python, print_table

TOO_LARGE_FOR_PEER = "10,000 items ON"
ENVIRONMENT = os.environ | {"TQDM_DISABLE": "1", "CUDA_VISIBLE_DEVICES": ""}
SMALLEST_SCRIPT = """from {} import Dataset, Score, Task
Score(Task(Dataset.from_numpy([[0.], [2.], [4.]], dict(c=[0, 0, 1])), on="c"), "euclidean").collapse()"""


def start_up_seconds(python, library, **environment):
    start = time.perf_counter()
    subprocess.run([python, "-c", SMALLEST_SCRIPT.format(library)], env=ENVIRONMENT | environment, check=True)
    return time.perf_counter() - start


def run(python, library, names):
    command = [python, "-m", "benchmarks.abx_worker", library, *names]
    output = subprocess.run(command, cwd=ROOT, env=ENVIRONMENT, check=True, stdout=subprocess.PIPE).stdout
    return [json.loads(line) for line in output.splitlines()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--peer-base", default=sys.executable, help="Python 3.12 or later, which fastabx needs"
    )
    parser.add_argument("--only", default="", help="run the workloads whose name holds this text")
    options = parser.parse_args()
    names = [name for name in WORKLOADS if options.only in name]
    if shared := [name for name in names if name != TOO_LARGE_FOR_PEER]:
        peer = peer_python("fastabx", options.peer_base)
        results = zip(
            shared, run(sys.executable, "abl_logic.abx", shared), run(peer, "fastabx", shared), strict=True
        )
        print_table(
            ["Workload", "abl_logic, s", "fastabx, s", "Ratio", "Error", "fastabx's error"],
            (
                [
                    name,
                    a["seconds"],
                    b["seconds"],
                    b["seconds"] / a["seconds"],
                    *(f"{r['error']:.6f}" for r in (a, b)),
                ]
                for name, a, b in results
            ),
        )
        with tempfile.TemporaryDirectory() as cache:
            first, later = (
                start_up_seconds(sys.executable, "abl_logic.abx", NUMBA_CACHE_DIR=cache) for _ in range(2)
            )
        print(f"\nA whole process on 3 items: {later:.2f} s, or {first:.1f} s when it first compiles")
        print(f"The same with fastabx: {start_up_seconds(peer, 'fastabx'):.2f} s")
    if TOO_LARGE_FOR_PEER in names:
        [alone] = run(sys.executable, "abl_logic.abx", [TOO_LARGE_FOR_PEER])
        print(f"\n{TOO_LARGE_FOR_PEER}: {alone['seconds']:.2f} s, at most {alone['peak_bytes'] / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
