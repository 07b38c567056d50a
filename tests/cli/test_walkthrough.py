"""A new user's whole path, in an empty folder, with rules and pictures of their own and no Python."""

import csv
import io
import json
from pathlib import Path

from tests.samples import COINS, write_purses, write_table


def test_from_a_first_check_to_the_report(cli):
    Path("coins.lp").write_text(COINS.replace("worth(nickel, 5).", "worth(nickel, 5)"))
    assert "coins.lp:3" in cli("check coins.lp", fails=True).output
    Path("coins.lp").write_text(COINS)
    purses = write_purses(Path())
    purses[0]["result"] = 4  # No two or three coins make that.
    write_table(Path("purses.csv"), purses)

    checked = cli("check coins.lp --data purses.csv").stdout
    assert "dime, nickel, penny" in checked
    assert "row 2" in checked

    abduced = cli("abduce coins.lp --probs '[[0.5, 0.3, 0.2], [0.1, 0.2, 0.7]]' --result 6 -k 1").stdout
    assert abduced.index("nickel") < abduced.index("penny")
    assert "dime" not in abduced

    assert "impossible" in cli("train coins.lp --data purses.csv --out run").stdout
    assert json.loads(Path("run/metrics.json").read_text())["test"]["symbol_accuracy"] >= 0.95

    impossible, ordinary = cli("explain run 2").stdout, cli("explain run 3").stdout
    assert "impossible" in impossible
    assert "coins.lp:4" in impossible
    assert f"coins.lp:4  result({purses[1]['result']})" in ordinary

    write_table(Path("new.csv"), [{"input_0": "images/dime/0.png", "input_1": "images/nickel/0.png"}])
    (row,) = csv.DictReader(io.StringIO(cli("predict run new.csv").stdout))
    assert (row["label_0"], row["label_1"], row["result"]) == ("dime", "nickel", "15")

    cli("report run")
    assert "row 2 (" in Path("run/report.html").read_text().partition("Impossible examples")[2]
