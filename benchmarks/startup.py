"""Whole-process seconds: help, and the first and later runs after an install.

python -m benchmarks.startup
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.common import ROOT, print_table


def rows(folder: Path):
    """A copy of the package stands for a new install: Numba has cached nothing beside it."""
    for part in "abl_logic", "kb":
        shutil.copytree(ROOT / part, folder / part, ignore=shutil.ignore_patterns("__pycache__"))

    def seconds(arguments: str, **environment: str) -> float:
        start, command = time.perf_counter(), [sys.executable, "-m", "abl_logic.cli", *arguments.split()]
        variables = os.environ | {"ABL_LOGIC_CACHE": str(folder / "cache")} | environment
        subprocess.run(command, cwd=folder, env=variables, check=True, capture_output=True)
        return time.perf_counter() - start

    yield "`abl-logic train addition`, the first time", seconds("train addition")
    yield "the second time", seconds("train addition")
    yield "`abl-logic --help`", min(seconds("--help") for _ in range(3))

    # A file in the place of every cache folder stops even root from writing there.
    for cache in [*folder.rglob("__pycache__"), folder / "cache"]:
        shutil.rmtree(cache)
        cache.touch()
    yield (
        "`train addition`, with no cache that can be written",
        seconds("train addition", XDG_CACHE_HOME=str(cache)),
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print_table(["Command", "Seconds"], rows(Path(scratch)))
