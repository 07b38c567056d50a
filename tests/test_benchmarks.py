"""The benchmarks' command, on a toy comparison. No time is judged."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
TOY = """
from benchmarks.harness import Peer, Row, comparison, data, race

ADDER, ABSENT = Peer("Adder", checkout="someone/adder"), Peer("Absent", checkout="someone/absent")

def ours(count):
    return lambda: count * (count - 1) // 2

def adder(count):
    from adder import total
    return lambda: total(range(count))

@comparison
def right():
    yield from race("a total", "100", ours, {ADDER: adder, ABSENT: adder}, 100)
    yield Row("accuracy", "", float(data("share.txt").read_text()), "%", "published", 0.5)
    data("nothing")

@comparison
def wrong():
    yield from race("a total", "-5", ours, {ADDER: adder}, -5)

@comparison(slow=True)
def long():
    yield Row("never", "", 1)
"""


def benchmarks(*arguments):
    command = [sys.executable, "-X", "utf8", "-m", "benchmarks", *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8")


def test_comparisons_are_found_by_their_files():
    assert "sums.loss" in benchmarks("--list").stdout.split()
    assert "there is no comparison sumz" in benchmarks("sumz").stderr


def test_the_table_has_ratios_skips_and_disagreements(tmp_path):
    (tmp_path / "adder").mkdir()
    (tmp_path / "adder" / "adder.py").write_text("print('noise'); total = sum")
    (tmp_path / "share.txt").write_text("0.75")
    (tmp_path / "toy.py").write_text(TOY)
    ended = benchmarks(tmp_path / "toy.py", "--data", tmp_path, "--peers", tmp_path)
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in ended.stdout.splitlines()[2:]]
    raced, absent, accuracy, no_data, wrong, slow = rows
    assert raced[:3] == ["toy.right", "a total", "100"] and raced[4] == "Adder" and float(raced[6]) > 0
    assert absent[4:] == ["Absent", "skipped: needs a clone of github.com/someone/absent under --peers", ""]
    assert accuracy[3:] == ["75.00%", "published", "50.00%", ""]
    assert no_data[3] == "skipped: needs nothing under --data"
    assert wrong[3] == "FAILED" and "the sides differ" in ended.stderr and ended.returncode == 1
    assert slow[3].startswith("skipped: slow")
