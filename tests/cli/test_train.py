import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from abl_logic import Run
from tests.samples import WORTH, picture, write_classes, write_table


def read(path):
    return json.loads(Path(path).read_text())


def test_with_no_options_it_learns_digits_from_sums(cli):
    output = cli("train addition").stdout
    metrics = read("runs/addition-1/metrics.json")
    assert metrics["test"]["symbol_accuracy"] >= 0.97
    assert (metrics["engine"], metrics["method"]) == ("compiled", "posterior")
    assert metrics["train_seconds"] > metrics["compile_seconds"] > 0
    assert f"{metrics['test']['symbol_accuracy']:.2%}" in output
    cli("train addition --epochs 0.1")
    assert read("runs/addition-1/metrics.json") == metrics
    assert read("runs/addition-2/run.json")["options"]["epochs"] == 0.1


@pytest.mark.parametrize(
    "options",
    [
        "--engine solver",
        "--method abl",
        "--method a3bl --top-k 3",
        "--method verification --top-k 2",
        "--labeled-ratio 0.5",
        "--prior results",
        "--model mlp",
        "--stream --augment --image-size 16",
    ],
)
def test_each_way_of_training_learns(cli, purses, options):
    cli(f"train coins.lp --data purses.csv --epochs 15 --out run {options}")
    metrics = read("run/metrics.json")
    assert metrics["test"]["symbol_accuracy"] >= 0.9
    assert metrics["engine"] == ("solver" if "solver" in options else "compiled")


def test_true_labels_serve_evaluation_only(cli, purses):
    write_table(
        Path("unlabelled.csv"), [{k: v for k, v in row.items() if "label" not in k} for row in purses]
    )
    for table in "purses", "unlabelled":
        cli(f"train coins.lp --data {table}.csv --epochs 2 --out {table}")
    first, second = (torch.load(f"{name}/weights.pt")["state"] for name in ("purses", "unlabelled"))
    torch.testing.assert_close(first["networks"], second["networks"], rtol=0, atol=0)
    assert list(read("unlabelled/metrics.json")["test"]) == ["reasoning_accuracy"]


@pytest.mark.parametrize(
    ("result", "message"), [("", "nothing to learn from"), (4, "impossible"), ('"11"', "'11' is text")]
)
def test_results_that_teach_nothing_are_an_error(cli, purses, result, message):
    write_table(Path("useless.csv"), [row | {"result": result} for row in purses])
    assert (
        message in cli("train coins.lp --data useless.csv --out run", fails=True).stderr.partition("Error")[2]
    )
    cli("train coins.lp --data purses.csv --epochs 0.1 --out run")


def test_shortcuts_are_mentioned_before_training(cli):
    Path("parity.lp").write_text("concept(d, 0..3). inputs(2). result((A + B) \\ 2) :- d(0, A), d(1, B).")
    output = cli("train parity.lp --epochs 0.1").stderr
    assert output.index("shortcut") < output.index("Training cnn")
    assert "shortcut" not in cli("train addition --epochs 0.1").stderr


def test_constraints_alone_teach_digits(cli):
    Path("rising.lp").write_text("concept(digit, 0..4). inputs(4). :- digit(I, A), digit(I + 1, B), A >= B.")
    Path("skewed.lp").write_text("concept(bit, 0..1). inputs(2). :- bit(0, 1), bit(1, 1).")
    cli("train rising.lp --epochs 20 --out rising")
    assert read("rising/metrics.json")["test"]["symbol_accuracy"] >= 0.95
    cli("train skewed.lp --epochs 0.1 --out skewed")
    assert read("skewed/run.json")["prior_shares"] == {"bit": pytest.approx([2 / 3, 1 / 3])}


def test_marginals_are_approximate_only_where_exact_ones_are_out_of_reach(cli):
    Path("ring.lp").write_text(
        "concept(digit, 0..9). inputs(8). result(A) :- digit(7, A). "
        ":- digit(I, V), digit((I + 1) \\ 7, V), I < 7."
    )
    for engine, kind in ("solver", "approximate"), ("auto", "exact"):
        log = cli(f"train ring.lp --engine {engine} --epochs 0.01 --batch-size 2 --out {engine}").stderr
        metrics = read(f"{engine}/metrics.json")
        assert ("uses approximate ones" in log) == (kind == "approximate")
        assert (metrics["method"], metrics["marginals"]) == ("posterior", kind)
        assert not any(metrics["skipped"].values())
        cli(f"report {engine}")
        assert f"Its marginals were {kind}" in Path(engine, "report.html").read_text()


def test_several_concepts_and_attributes_each_get_a_network(cli):
    write_classes(Path("parts"), ["1", "2", "plus", "times,bold"], each=40)
    Path("terms.lp").write_text(
        """concept(n, 1..2). concept(op, (plus; times)). attribute(bold). inputs(3).
        shows((0; 2), n). shows(1, (op; bold)).
        result(0, A + 2 * B) :- n(0, A), op(1, plus), n(2, B).
        result(0, A * B) :- n(0, A), op(1, times), n(2, B).
        result(1, true) :- bold(1). result(1, false) :- not bold(1)."""
    )
    cli("train terms.lp --data parts --epochs 20 --out run")
    assert read("run/metrics.json")["test"] == {"symbol_accuracy": 1, "reasoning_accuracy": 1}
    (found,) = Run("run").predict([["parts/2/0.png", "parts/times,bold/0.png", "parts/2/1.png"]])
    assert (found.labels, found.result) == ({"n": [2, 2], "op": ["times"], "attributes": [[1]]}, [4, True])
    cli("report run")


def test_arrays_of_features_train_an_mlp(cli, purses):
    random = np.random.default_rng(0)
    kinds = random.integers(3, size=(200, 2))
    inputs = np.array([[1000 + 50.0 * picture(kind, random).ravel() for kind in pair] for pair in kinds])
    np.savez("pairs.npz", inputs=inputs, results=np.array(list(WORTH.values()))[kinds].sum(1))
    cli("train coins.lp --data pairs.npz --epochs 10 --out run")
    run = Run("run")
    assert run.options.model == "mlp"
    assert [each.labels for each in run.predict(inputs[:9])] == np.array(list(WORTH))[kinds[:9]].tolist()


def test_a_model_of_ones_own(cli, purses, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("own_nets.py").write_text(
        "from torch import nn\n"
        "def linear(shape, outputs): return nn.Sequential(nn.Flatten(), nn.LazyLinear(outputs))\n"
        "def narrow(shape, outputs): return linear(shape, 2)\n"
        "def unsized(): return None\n"
    )
    train = "train coins.lp --data purses.csv --out run --model own_nets:"
    assert "must give logits [2, 3], not [2, 2]" in cli(train + "narrow", fails=True).stderr
    assert "own_nets:unsized((1, 12, 12), 3) fails: TypeError" in cli(train + "unsized", fails=True).stderr
    cli(train + "linear --learning-rate 0.03")
    assert Run("run").predict([["images/dime/0.png", "images/penny/0.png"]])[0].result == 11


def test_options_from_a_file_yield_to_the_command_line(cli, tmp_path):
    Path("task").mkdir()
    Path("task/sum.lp").write_text(
        "#const top = 9. #const n = 3. "
        "concept(d, 0..top). inputs(n). result(S) :- S = #sum { V, I : d(I, V) }."
    )
    Path("task/a.toml").write_text(
        'kb = "sum.lp"\nepochs = 0.5\nbatch-size = 7\naugment = true\nseed = 1\n[constants]\ntop = 2\nn = 4\n'
    )
    cli("train --config task/a.toml --seed 5 -c n=2 --out run")
    record = read("run/run.json")
    wanted = {"epochs": 0.5, "batch_size": 7, "augment": True, "seed": 5, "constants": {"top": "2", "n": "2"}}
    assert wanted.items() <= record["options"].items()
    assert torch.__version__.startswith(record["versions"]["torch"])
    assert Path("run/kb/sum.lp").read_text() == Path("task/sum.lp").read_text()


def test_the_log_and_tensorboard_agree(cli, purses):
    cli("train coins.lp --data purses.csv --epochs 3 --tensorboard --out run")
    entries = [json.loads(line) for line in Path("run/log.jsonl").read_text().splitlines()]
    assert [entry["epoch"] for entry in entries if "epoch" in entry] == [1, 2, 3]
    board = EventAccumulator("run/tensorboard").Reload()
    for name in "loss", "symbol_accuracy":
        logged = {entry["step"]: entry[name] for entry in entries if name in entry}
        assert len(logged) >= 3
        assert {event.step: event.value for event in board.Scalars(name)} == pytest.approx(logged)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train", "name a knowledge base"),
        ("train missing.lp", "no such file"),
        ("train broken.lp", "broken.lp:2"),
        ("train addition -c digits", "not NAME=VALUE"),
        ("train addition -c digitz=3", "digitz"),
        ("train addition --data nowhere", "there is no file or folder nowhere"),
        ("train addition --data broken.lp", "is no .csv"),
        ("train addition --data .", "holds neither"),
        ("train addition --epochs nan", "not a finite number"),
        ("train addition --epochs 0", "not in the range"),
        ("train addition --method abl --top-k 3", "--top-k applies to"),
        ("train addition --model resnet", "package.module:factory"),
        ("train addition --model no_such_module:net", "No module named"),
        ("train addition --device abacus", "cannot use the device"),
        ("train addition --image-size 20", "apply to image files"),
        ("train addition --resume", "--resume needs --out"),
        ("train addition --out .", "neither a run nor an empty folder"),
        ("train addition --config typo.toml", "no option 'epoch'"),
        ("train addition --config half.toml", "not a valid integer"),
        ("train addition --config broken.lp", "line 1"),
        ("train hex.lp", "no class for the digit 10, 11"),
        ("train never.lp", "no labelling that the knowledge base accepts"),
        ("report .", "not a run's folder"),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_nothing(cli, line, message):
    files = {
        "broken.lp": "concept(digit, 0..9).\ninputs(2.",
        "hex.lp": "concept(digit, 0..11). inputs(1). result(V) :- digit(0, V).",
        "never.lp": "concept(digit, 0..9). inputs(1). :- digit(0, _).",
        "typo.toml": "epoch = 3",
        "half.toml": "batch_size = 2.5",
    }
    for name, text in files.items():
        Path(name).write_text(text)
    assert message in cli(line, fails=True).stderr.partition("Error: ")[2]
    assert {path.name for path in Path().iterdir()} == files.keys()


def test_help_loads_nothing_heavy():
    for module in "abl_logic.cli", "abl_logic.train":
        command = [sys.executable, "-X", "importtime", "-m", module, "--help"]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert "click" in imported
        assert not imported & {"torch", "numpy", "numba", "clingo", "pyswip"}
        assert "Learn symbols" in done.stdout
