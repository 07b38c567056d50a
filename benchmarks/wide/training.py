"""The bridges, and the command line."""

import contextlib
import io
import json
import tempfile
from pathlib import Path

import numpy as np

import abl_logic
from abl_logic.cli import main
from benchmarks.wide import inputs
from benchmarks.wide.logic import from_text, three_digit_kb

ONE_PASS = {"loops": 1, "segment_size": 64, "eval_interval": None}


def linear_model():
    return abl_logic.ABLModel(abl_logic.BasicNN(*inputs.linear_parts(), batch_size=192))


def bridge(examples: int, method: str, form: str):
    kb, data = three_digit_kb(), inputs.readable_digits(examples)
    data = inputs.as_lists(*data) if form == "nested lists" else data
    labelled = {"use_supervised_data": True, "labeled_ratio": 0.1} if form == "labelled" else {}
    return lambda: abl_logic.make_bridge(method, linear_model(), kb).train(data, **ONE_PASS, **labelled)


def evaluate(examples: int):
    data = inputs.as_lists(*inputs.readable_digits(examples))
    trained = abl_logic.make_bridge("abl", linear_model(), three_digit_kb())
    return lambda: trained.test(data)


def multi_label(examples: int):
    import torch

    text = "attribute(odd; big). inputs(3). result(N) :- N = #count { I : odd(I), not big(I) }."
    kb, (features, labels, _) = from_text("flags.lp", text), inputs.readable_digits(examples)
    data = features, None, ((labels % 2 == 1) & (labels < 5)).sum(1)

    def train():
        network, _, optimizer = inputs.linear_parts(2)
        base = abl_logic.MultiLabelBasicNN(network, torch.nn.BCEWithLogitsLoss(), optimizer, batch_size=192)
        abl_logic.make_bridge("posterior", abl_logic.MultiLabelABLModel(base), kb).train(data, **ONE_PASS)

    return train


def scikit(examples: int):
    from sklearn.naive_bayes import GaussianNB

    kb, (features, labels, results) = three_digit_kb(), inputs.readable_digits(examples)
    data = inputs.as_lists(features.numpy(), labels, results)

    def train():
        model = abl_logic.ABLModel(GaussianNB().fit(features[:100].flatten(0, 1), labels[:100].flatten()))
        abl_logic.make_bridge("abl", model, kb).train(data, loops=1, eval_interval=None)

    return train


def run_command(*arguments: object) -> None:
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        main(list(map(str, arguments)), standalone_mode=False)


def on_a_run(examples: int, command: str):
    """On an .npz of the three-digit task."""
    three_digit_kb()
    features, labels, results = inputs.readable_digits(examples)
    np.savez(data := f"{examples}.npz", inputs=features, labels=labels, results=results)

    def train() -> str:
        folder = tempfile.mkdtemp(dir=Path.cwd())
        run_command("train", "spread.lp", "--data", data, "--epochs", 1, "--out", folder)
        return folder

    if command == "train":
        return train
    arguments = [train(), *[data] * (command == "predict")]
    return lambda: run_command(command, *arguments)


def on_long_addition(digits: int, command: str):
    probs = np.random.default_rng(0).dirichlet(np.ones(10), 2 * digits)
    example = ["--probs", json.dumps(probs.tolist()), "--result", [0] + [7] * digits] * (command != "check")
    return lambda: run_command(command, "long_addition", "-c", f"digits={digits}", *example)
