"""What the benchmarks share: peers' environments, a timer and a table."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PEERS = {
    "ablkit": ["ablkit==1.0.0", "scikit-learn"],
    "deeplog": ["pydeeplog[mvsdd]==5.0.0"],
    "fastabx": ["fastabx==0.10.0"],
    "graphillion": ["graphillion==2.1"],
    "klay": ["klaycircuits", "pysdd", "torch", "numpy"],
    "quapy": ["quapy==0.2.3", "torch"],
}
NEED_PYTHON_312 = ("deeplog", "fastabx")


def peer_python(name: str, newer_python: str = sys.executable) -> Path:
    """The interpreter of a peer's environment, which is made on first use."""
    folder, requirements = ROOT / ".peers" / name, PEERS[name]
    # Where both sides fit the same scikit-learn model, it must be the same release.
    requirements = [f"{each}=={version(each)}" if each == "scikit-learn" else each for each in requirements]
    base = newer_python if name in NEED_PYTHON_312 else sys.executable
    python, stamp, wanted = folder / "bin" / "python", folder / "requirements.txt", "\n".join(requirements)
    if not stamp.exists() or stamp.read_text() != wanted:
        subprocess.run([base, "-m", "venv", "--clear", folder], check=True)
        pins = ROOT / "scripts" / "constraints.txt"
        subprocess.run([python, "-m", "pip", "install", "-q", "-c", pins, *requirements], check=True)
        stamp.write_text(wanted)
    return python


def best_seconds(call: Callable[[], object], *, within: float = 0.3) -> float:
    """The fastest of the calls that fit in `within` seconds, after one to warm up."""
    call()
    times, end = [], time.perf_counter() + within
    while not times or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, a row as soon as it is measured."""
    print("\n| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(map(_cell, row)) + " |", flush=True)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return str(value)
