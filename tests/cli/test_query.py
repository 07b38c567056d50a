"""`abl-logic query` on knowledge bases and runs."""

import json
from pathlib import Path

import numpy as np
import pytest

from abl_logic import Run

DICE = """concept(die, 1..3). inputs(2). #external loaded.
:- loaded, die(0, 1).
double :- die(0, V), die(1, V).
result(A + B) :- die(0, A), die(1, B)."""
QUERY = "query dice.lp --probs '[[0.5, 0.3, 0.2], [0.4, 0.35, 0.25]]'"


@pytest.fixture(autouse=True)
def dice(cli):
    Path("dice.lp").write_text(DICE)


def test_results_are_listed_from_the_likeliest(cli, engine):
    lines = cli(f"{QUERY} -k 2 --engine {engine}").stdout.splitlines()
    assert [line.split() for line in lines] == [
        ["rank", "probability", "result"],
        ["1", "0.31", "4"],
        ["2", "0.295", "3"],
    ]
    assert "0.185        0.37                   4" in cli(f"{QUERY} --fact loaded").stdout
    found = json.loads(cli(f"{QUERY} --fact loaded -k 1 --json").stdout)
    expected = {"result": 4, "log_prob": np.log(0.185), "given_constraints": 0.37}
    assert found == {"status": "optimal", "results": [pytest.approx(expected)]}
    assert "Impossible" in cli("query dice.lp --probs [[1,0,0],[1,0,0]] --fact loaded").stdout


def test_atoms_are_given_with_or_without_a_result(cli):
    assert cli(f"{QUERY} --atom double --atom 'die(0, 3)'").stdout == "double:     0.355\ndie(0, 3):  0.2\n"
    found = json.loads(cli(f"{QUERY} --atom double --result 4 --json").stdout)
    assert found == pytest.approx({"double": 0.105 / 0.31})


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("query dice.lp", "give --probs"),
        (f"{QUERY} 7", "no other argument"),
        (f"{QUERY} --result 4", "--result goes with --atom"),
        (f"{QUERY} --atom duble", "did you mean double/0"),
        (f"{QUERY} --atom 'die(0, X)'", "the atom 'die(0, X)'"),
        (f"{QUERY} --atom double --result 9", "no labelling with any probability fits"),
        ("query lawn.pl --atom wet", "--atom goes with a knowledge base"),
    ],
)
def test_mistakes_are_named(cli, line, message):
    Path("lawn.pl").write_text("0.5::wet. query(wet).")
    assert message in cli(line, fails=True).stderr


def test_a_run_answers_for_its_own_examples_and_for_new_images(cli, purses):
    cli("train coins.lp --data purses.csv --epochs 1 --out run")
    files = Run("run").example(2).files
    (predicted,) = Run("run").predict([files])
    for example in "2", " ".join(Path(each).as_posix() for each in files):
        best = json.loads(cli(f"query run {example} --json").stdout)["results"][0]
        assert best["result"] == predicted.result
        assert best["given_constraints"] == pytest.approx(predicted.result_probability, rel=1e-4)
    assert "Name an example" in cli("query run", fails=True).stderr
    assert "--log goes with a knowledge base" in cli("query run 2 --log", fails=True).stderr
