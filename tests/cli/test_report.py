import json
import re
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np

from tests.samples import COINS, write_table

HOSTILE = '<script>alert("x")</script>'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.addresses, self.text = [], [], ""
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += re.sub(r"\s+", " ", data) + " "

    def section(self, title, following):
        return self.text.partition(title)[2].partition(following)[0]


def test_the_report_shows_wrong_and_impossible_results(cli, purses):
    Path("coins.lp").write_text(f"{COINS}% {HOSTILE}")
    pairs = [at for at, row in enumerate(purses) if "input_2" not in row and row["result"] < 20]
    wrong, impossible = pairs[-1], pairs[0]
    purses[wrong]["result"], purses[impossible]["result"] = 20, f'"{HOSTILE}"'.replace('"x"', "1")
    write_table(
        Path("purses.csv"), [row | {"split": "test" if at > 59 else "train"} for at, row in enumerate(purses)]
    )
    assert "15 impossible" in cli("train coins.lp --data purses.csv --epochs 15 --out run").stdout
    cli("report run")

    page = Page("run/report.html")
    assert "script" not in page.tags
    assert HOSTILE in page.text
    assert len(page.addresses) == 4
    assert all(address.startswith("data:image/png") for address in page.addresses)
    assert page.tags.count("polyline") == 3
    assert re.findall(r"row (\d+)", page.section("Most revised", "Impossible")) == [str(wrong + 2)]
    assert re.findall(r"row (\d+)", page.section("Impossible", "Options")) == [str(impossible + 2)]
    held_out = [value for row in purses[60:] for name, value in row.items() if "label" in name]
    counts = re.findall(r"([a-z]+) +(\d+)", page.section("Confusion matrix", "Merged"))
    assert {coin: int(count) for coin, count in counts} == {coin: held_out.count(coin) for coin in held_out}
    assert page.section("Merged or misnamed", "Most revised").count("learned") == 3


def test_without_polars_and_after_the_data_has_moved(cli, purses, monkeypatch):
    cli("train coins.lp --data images --epochs 1 --out run")
    Path("images").rename("moved")
    assert "no file or folder" in cli("report run", fails=True).stderr
    for name in [name for name in sys.modules if name.startswith("abl_logic.abx")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "polars", None)
    cli("report run --data moved")
    assert "abl_logic[abx]" in Page("run/report.html").section("Merged or misnamed", "Most revised")


def test_an_overlap_is_in_the_log_the_metrics_and_the_report(cli, purses):
    rows = [row | {"split": "train"} for row in purses] + [purses[0] | {"split": "val"}]
    write_table(Path("purses.csv"), rows)
    shared = sum("input" in name for name in purses[0])
    warning = f"The train and val examples overlap: they have {shared} inputs in common"
    assert warning in cli("train coins.lp --data purses.csv --epochs 1 --out run").stderr
    assert json.loads(Path("run/metrics.json").read_text())["overlap"] == {"train_val": shared}
    cli("report run")
    assert warning in Page("run/report.html").text


def test_the_report_stays_small_with_many_classes(cli):
    Path("many.lp").write_text("concept(c, 0..1999). inputs(1). result(C) :- c(0, C).")
    inputs, labels = np.random.default_rng(0).normal(size=(4100, 1, 4)), np.arange(4100)[:, None] % 2000
    split = ["test"] * 4000 + ["train"] * 100
    np.savez("many.npz", inputs=inputs, labels=labels, results=labels[:, 0], split=split)
    cli("train many.lp --data many.npz --epochs 1 --out run")
    cli("report run")
    page = Page("run/report.html")
    assert "its 64 most confused values" in page.text
    assert 64 * 64 < page.tags.count("td") < 5000
