"""Measure abl_logic beside its peers, and print one Markdown table.

The ratio is the peer's time or memory over ours. Peers on PyPI are installed on first use.
"""

import argparse
import ast
import json
import os
import sys
from collections.abc import Iterator
from contextlib import closing
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import Row
from benchmarks.sides import ROOT, SETTINGS, Missing, Settings, Side, next_row

FOLDER = ROOT / "benchmarks"


class Comparison(NamedTuple):
    file: Path
    function: str
    summary: str
    is_slow: bool

    @property
    def name(self) -> str:
        return f"{self.file.stem}.{self.function}"


def found_in(file: Path) -> Iterator[Comparison]:
    module = ast.parse(file.read_text(encoding="utf-8"))
    for node in module.body:
        for mark in map(ast.unparse, getattr(node, "decorator_list", [])):
            if mark.startswith("comparison"):
                summary = ast.get_docstring(node) or ast.get_docstring(module) or ""
                yield Comparison(file, node.name, summary.partition("\n")[0], "slow=True" in mark)


def figure(value: float | str | None, unit: str) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if unit == "%":
        return f"{value:.2%}"
    if unit == "s" and abs(value) < 1:
        value, unit = (1e3 * value, "ms") if abs(value) >= 1e-3 else (1e6 * value, "µs")
    return (f"{value:,.0f} {unit}" if abs(value) >= 100 else f"{value:.3g} {unit}").strip()


def line(name: str, row: Row) -> str:
    ours, theirs = figure(row.ours, row.unit), figure(row.theirs, row.unit)
    has_ratio = row.unit in ("s", "MB") and not any(isinstance(x, str | None) for x in (row.ours, row.theirs))
    ratio = figure(row.theirs / row.ours, "") if has_ratio and row.ours else ""
    return f"| {name} | {row.what} | {row.size} | {ours} | {row.peer} | {theirs} | {ratio} |"


def measure(file: Path, comparisons: list[Comparison]) -> int:
    """Print the rows of one file as they come, and return how many of its comparisons failed."""
    module, failures = f"benchmarks.{file.stem}" if file.parent == FOLDER else file.stem, 0
    with closing(Side(paths=[] if file.parent == FOLDER else [file.parent])) as side:
        for each in comparisons:
            try:
                if each.is_slow:
                    raise Missing("slow: name it, or pass --full")
                while row := side.call(next_row, module, each.function):
                    print(line(each.name, row), flush=True)
            except Missing as reason:
                print(line(each.name, Row(each.summary, "", f"skipped: {reason}")), flush=True)
            except (RuntimeError, BrokenPipeError) as error:
                print(line(each.name, Row(each.summary, "", "FAILED")), flush=True)
                print(error, file=sys.stderr)
                failures += 1
    return failures


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add, absolute = parser.add_argument, os.path.abspath
    add(
        "names", nargs="*", metavar="NAME", help="FILE, FILE.FUNCTION or a path to a .py file; all by default"
    )
    add("--list", action="store_true", help="say what each one measures")
    add("--full", action="store_true", help="more sizes and seeds, and the slow comparisons")
    add("--cpu", action="store_true", help="time by the CPU, children included, with one thread")
    add("--alone", action="store_true", help="leave the peers out")
    add("--data", type=absolute, metavar="DIR", help="outside data, in a folder for each set")
    peers = os.environ.get("ABL_LOGIC_PEERS", str(ROOT / ".peers"))
    add("--peers", type=absolute, metavar="DIR", default=peers, help="peers' checkouts and environments")
    add("--python", default="python3.12", help="for the peers that need a later Python than this one")
    options = parser.parse_args()

    known = [each for file in sorted(FOLDER.glob("*.py")) for each in found_in(file)]
    chosen = [] if options.names else known
    for name in options.names:
        matching = [each for each in known if each.file.stem == name]
        matching += [each._replace(is_slow=False) for each in known if each.name == name]
        matching += found_in(Path(name).resolve()) if Path(name).is_file() else []
        chosen += matching or parser.error(f"there is no comparison {name}; --list names them")
    if options.list:
        for each in chosen:
            print(f"{each.name:34} {each.summary}{' (slow)' * each.is_slow}")
        return

    os.environ[SETTINGS] = json.dumps({name: getattr(options, name) for name in Settings._fields})
    if options.cpu:  # Threads that wait by spinning would be counted.
        os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", POLARS_MAX_THREADS="1")
    chosen = [each._replace(is_slow=each.is_slow and not options.full) for each in dict.fromkeys(chosen)]
    ours = "Ours, by CPU time" if options.cpu else "Ours"
    print(f"| Name | What | Size | {ours} | Peer | Theirs | Ratio |\n|{'---|' * 7}", flush=True)
    failures = sum(measure(file, list(group)) for file, group in groupby(chosen, lambda each: each.file))
    sys.exit(f"{failures} failed" if failures else 0)


if __name__ == "__main__":
    main()
