"""Every feature through the interface that users call, at one size and at ten times that size.

python -m benchmarks [WORD ...]    only the features whose names hold one of the words
"""

import subprocess
import sys

from benchmarks.common import ROOT, print_table
from benchmarks.features import FEATURES


def row(name: str) -> list[object]:
    """In a process of its own, so that the peak memory is that feature's."""
    output = subprocess.check_output([sys.executable, "-m", "benchmarks.features", name], cwd=ROOT, text=True)
    small, large, megabytes = map(float, output.split()[-3:])
    return [name, FEATURES[name].size, 1e3 * small, 1e3 * large, f"{large / small:.1f}x", megabytes]


if __name__ == "__main__":
    names = [name for name in FEATURES if any(word in name for word in sys.argv[1:] or [""])]
    print_table(["Feature", "Size", "ms", "ms at ten times", "Growth", "Peak MB"], map(row, names))
