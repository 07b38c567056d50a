import json
from pathlib import Path

import numpy as np
import pytest

from abl_logic import load_kb
from abl_logic.data.sources import load_dataset
from abl_logic.diagnosis import shortcut_warning
from tests.samples import write_table

SUM = "concept(digit, 0..2).\ninputs(2).\nresult(A + B) :- digit(0, A), digit(1, B).\n"
PROBS = "'[[.6, .3, .1], [.7, .2, .1]]'"
PENNIES = (
    "concept(coin, (penny; nickel; dime)).\ninputs(2; 3).\nresult(N) :- N = #count { I : coin(I, penny) }."
)


@pytest.fixture
def small(cli):
    Path("sum.lp").write_text(SUM)


def test_check(cli, small):
    output = cli("check sum.lp").stdout
    assert "digit, 3 columns in this order: 0, 1, 2" in output
    assert "from 1 (as for 0) to 3 (as for 2)" in output
    assert output.endswith("No mistakes found.\n")
    Path("sum.lp").write_text(SUM.replace("digit(1, B)", "digit(2, B)"))
    assert json.loads(cli("check sum.lp --json", fails=True).stdout)["mistakes"]
    Path("sum.lp").write_text(SUM.replace("digit(1, B)", "digt(1, B)"))
    assert "sum.lp:3" in cli("check sum.lp", fails=True).stderr


def test_check_shows_prolog_warnings(cli):
    Path("one.pl").write_text("concept(d, 0).\nconcept(d, 1).\ninputs(2).\nlogic_forward([A, B], A).\n")
    assert "Warning: one.pl:4: Singleton" in cli("check one.pl").stdout


def test_check_with_data(cli, purses):
    purses[1]["result"], purses[2]["label_0"] = 4, ""
    write_table(Path("purses.csv"), purses)
    output = cli("check coins.lp --data purses.csv").stdout
    assert "no labelling fits 1 of the 80 training examples: row 3" in output
    assert "for the 79 training examples with true labels\n  none: only the identity" in output
    assert "left out 1 distinct example" in output


@pytest.mark.parametrize("labelled", [True, False])
def test_the_warning_before_training(purses, labelled):
    def warning(name, rows):
        rows = [{key: cell for key, cell in row.items() if labelled or "label" not in key} for row in rows]
        write_table(Path("some.csv"), rows)
        kb = load_kb(name)
        return shortcut_warning(kb, load_dataset("some.csv", kb).train, budget=60)

    Path("pennies.lp").write_text(PENNIES)
    assert warning("coins.lp", purses) is None
    rows = [row | {"result": list(row.values()).count("penny")} for row in purses]
    assert "wrong values of coin: 4 maps keep every result right" in warning("pennies.lp", rows)


def test_abduce(cli, small):
    found = json.loads(cli(f"abduce sum.lp --probs {PROBS} --result 2 -k 2 --json").stdout)
    assert found["status"] == "optimal"
    assert found["explanations"][0]["labels"] == [2, 0]
    assert [each["given_result"] for each in found["explanations"]] == pytest.approx([7 / 19, 6 / 19])
    table = cli(f"abduce sum.lp --probs {PROBS} --result 2 --engine solver").stdout.splitlines()
    assert table[1].split() == ["1", "0.07", "0.3684", "2", "0"]
    assert table[-1] == "Only 3 explanations can fit."
    assert cli(f"abduce sum.lp --probs {PROBS} --result 5").stdout.startswith("Impossible")


@pytest.mark.parametrize(
    "text",
    [
        "0.6,0.3,0.1\n0.7,0.2,0.1",
        "\ufeff0,6;0,3;0,1\r\n0,7;0,2;0,1\r\n\r\n",
        ".6 .3 .1\n.7\t.2\t.1\n",
        PROBS[1:-1],
    ],
)
def test_files_of_probabilities(cli, small, text):
    Path("p.txt").write_text(text, encoding="utf-8", newline="")
    np.save("p.npy", np.log([[0.6, 0.3, 0.1], [0.7, 0.2, 0.1]]))
    tables = {
        cli(f"abduce sum.lp --result 1 --probs {each}").stdout for each in ("p.txt", "p.npy --log", PROBS)
    }
    assert len(tables) == 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("abduce sum.lp", "Missing option '--probs'"),
        ("abduce sum.lp --probs '[[1, 0], [1, 0]]'", "[inputs, 3], not [2, 2]"),
        ("abduce sum.lp --probs '[[1, 0'", "--probs is not JSON"),
        ("abduce sum.lp --probs sum.lp", "sum.lp:1"),
        ("abduce sum.lp --probs none.csv", "neither a file nor a list"),
        (f"abduce sum.lp --probs {PROBS} --result two", "'two' is text"),
        (f"abduce sum.lp --probs {PROBS} --fact wet", "not an #external"),
        ("explain sum.lp --labels '1 7'", "input 1: the label '7' should be a digit"),
        ("explain sum.lp --labels '1 1 1'", "takes 2 inputs, not 3"),
        ("explain sum.lp", "either --probs or --labels"),
    ],
)
def test_slips(cli, small, line, message):
    assert message in cli(line, fails=True).stderr


def test_explain_labels(cli, small):
    assert "sum.lp:3  result(3)  from  digit(0,1), digit(1,2)" in cli("explain sum.lp --labels 1,2").stdout
    found = json.loads(cli("explain sum.lp --labels '0 ?' --result 3 --json").stdout)
    assert found["conflict"]["observations"] == ["digit of input 0 is 0", "the result is 3"]


def test_explain_a_run(cli, purses):
    purses[1]["result"] = 4
    write_table(Path("purses.csv"), purses)
    cli("train coins.lp --data purses.csv --model mlp --epochs 1 --out run")
    output = cli("explain run 2").stdout
    assert output.startswith("Row 2, in the")
    assert f"coins.lp:4  result({purses[0]['result']})  from  coin(0," in output
    assert json.loads(cli("explain run 3 --json").stdout)["status"] == "impossible"
    assert "Name an example" in cli("explain run", fails=True).stderr
    assert "--result goes with a knowledge base" in cli("explain run 2 --result 3", fails=True).stderr
