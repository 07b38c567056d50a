"""Draw docs/queries.svg: python -m benchmarks long_addition | python -m benchmarks.chart"""

import sys
from collections import defaultdict

import matplotlib as mpl
from matplotlib.figure import Figure

from benchmarks.sides import ROOT

MICROSECONDS = {"µs": 1, "ms": 1e3, "s": 1e6}


def main():
    lines = defaultdict(dict)
    for row in sys.stdin:
        if row.startswith("| long_addition.loss | loss and gradient |"):
            size, ours, peer, theirs = (cell.strip() for cell in row.split("|")[3:7])
            for name, cell in ("abl_logic", ours), (peer, theirs):
                number, unit = cell.split()[:2]
                if unit in MICROSECONDS:
                    lines[name][int(size.split("-")[0])] = float(number.replace(",", "")) * MICROSECONDS[unit]
    if not lines:
        sys.exit(__doc__)
    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    for name, points in reversed(lines.items()):
        axes.loglog(
            [*points], [*points.values()], "o-", label=name, linewidth=3 if name == "abl_logic" else 1.5
        )
    axes.set(xlabel="Digits in each of two numbers", ylabel="µs an example, loss and gradient")
    axes.set_xticks([*lines["abl_logic"]], map(str, lines["abl_logic"]))
    axes.legend(frameon=False)
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}):
        figure.savefig(ROOT / "docs/queries.svg", metadata={"Date": None})


if __name__ == "__main__":
    main()
