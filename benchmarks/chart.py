"""Draw docs/queries.svg from the table of queries in docs/engines.md: python -m benchmarks.chart."""

import re

import matplotlib as mpl
from matplotlib.figure import Figure

from benchmarks.sides import ROOT

LINES = {
    "DeepLog": "DeepLog",
    "KLay": "KLay",
    "Carry recursion": "PyTorch for this one task",
    "`log_prob` and gradient": "abl_logic",
}


def main() -> None:
    table = re.search(
        r"^\| Digits \| `log_prob`.*?\n\n", (ROOT / "docs/engines.md").read_text(), re.M | re.S
    )[0]
    header, _, *rows = (
        [cell.strip() for cell in line.split("|")[1:-1]] for line in table.strip().splitlines()
    )
    columns = {
        name: [float(row[at].split()[0].replace(",", "")) for row in rows] for at, name in enumerate(header)
    }
    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    for name, label in LINES.items():
        axes.loglog(
            columns["Digits"], columns[name], "o-", label=label, linewidth=3 if label == "abl_logic" else 1.5
        )
    axes.set(xlabel="Digits in each of two numbers", ylabel="µs an example, loss and gradient")
    axes.set_xticks(columns["Digits"], [f"{digits:g}" for digits in columns["Digits"]])
    axes.legend(frameon=False)
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}):
        figure.savefig(ROOT / "docs/queries.svg", metadata={"Date": None})


if __name__ == "__main__":
    main()
