"""What `train` chooses by itself must not decide the outcome."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits

from abl_logic import Run, load_dataset, load_kb
from abl_logic.learning import information_share
from abl_logic.runs.journal import Journal

SUM = "#const n=2. concept(digit, 0..9). inputs(n). result(S) :- S = #sum { V, I : digit(I, V) }."


@pytest.fixture(autouse=True)
def sums(cli):
    Path("sum.lp").write_text(SUM)


def write_features(count, noise, classes=10):
    random = np.random.default_rng(0)
    labels = random.integers(classes, size=count)
    features = np.eye(classes)[labels] + noise * random.normal(size=(count, classes))
    np.savez("features.npz", images=features.astype(np.float32), labels=labels)


@pytest.mark.parametrize("digits", [2, 16])
def test_the_information_of_a_sum_is_its_entropy(digits):
    write_features(4_000, 0.1)
    kb, chances = load_kb("sum.lp", constants={"n": digits}), np.ones(1)
    for _ in range(digits):
        chances = np.convolve(chances, np.full(10, 0.1))
    entropy = -(chances * np.log(chances)).sum() / (digits * math.log(10))
    assert information_share(kb, load_dataset("features.npz", kb).train) == pytest.approx(entropy, rel=0.05)


def test_it_learns_a_long_sum(cli):
    write_features(20_000, 0.1)
    output = cli("train sum.lp -c n=16 --data features.npz --epochs 8 --out run").stdout
    assert Run("run").metrics["test"]["symbol_accuracy"] > 0.99
    assert "not been learned" not in output


@pytest.mark.parametrize("noise", [0.1, 0.4])
def test_probabilities_are_as_high_as_they_are_right(cli, noise):
    write_features(50_000, noise)
    cli("train sum.lp --data features.npz --epochs 1 --out run")
    run = Run("run")
    test = run.dataset.test
    predictions = run.predict(test.pool.stored[test.index])
    right = (np.array([each.labels for each in predictions]) == test.labels["digit"]).all(1)
    assert np.mean([each.probability for each in predictions]) == pytest.approx(right.mean(), abs=0.05)


def test_the_learned_share_of_wrong_results_is_the_true_one(cli):
    random = np.random.default_rng(0)
    digits = random.integers(10, size=(8_000, 2))
    errors = (random.random(8_000) < 0.25) * random.integers(1, 19, size=8_000)
    inputs = np.eye(10)[digits] + 0.1 * random.normal(size=(8_000, 2, 10))
    np.savez("noisy.npz", inputs=inputs, results=(digits.sum(1) + errors) % 19)
    cli("train noisy_addition --data noisy.npz --epochs 4 --out run")
    assert Run("run").metrics["priors"]["error"]["0"] == pytest.approx(0.75, abs=0.02)


def test_results_in_parts_are_judged_too(cli):
    write_features(8_000, 0.1)
    cli("train long_addition -c digits=2 --data features.npz --epochs 4 --out run")
    assert Run("run").metrics["explained"] > 0.9


def test_a_run_that_has_not_learned_says_so(cli):
    write_features(2_000, 100)
    assert "not been learned" in cli("train sum.lp -c n=4 --data features.npz --epochs 2 --out run").stdout
    cli("report run")
    assert "not been learned" in Path("run/report.html").read_text()


def test_labels_that_depend_on_place_are_not_distorted(cli):
    random = np.random.default_rng(0)
    labels, images = random.integers(10, size=1_500), random.integers(40, size=(1_500, 12, 8), dtype=np.uint8)
    for image, label in zip(images, labels, strict=True):
        image[1 + label :] = 255
    np.savez("levels.npz", images=images, labels=labels)
    cli("train sum.lp --data levels.npz --epochs 6 --out run")
    assert Run("run").metrics["augmented"] == {"digit": False}
    assert Run("run").metrics["test"]["symbol_accuracy"] > 0.98


def test_known_handwriting_is_distorted_from_the_start_and_other_images_after_a_trial(cli):
    digits = load_digits()
    np.savez("darker.npz", images=(15 * digits.images).astype(np.uint8), labels=digits.target)
    for data, choice in ("digits", True), ("darker.npz", None):
        cli(f"train sum.lp --data {data} --epochs 8 --out {choice}")
        assert json.loads(Path(f"{choice}/run.json").read_text())["options"]["augment"] is choice
        assert Run(str(choice)).metrics["augmented"] == {"digit": True}


def test_the_trial_of_distortions_survives_resuming(cli, monkeypatch):
    digits, write = load_digits(), Journal.__call__
    np.savez("darker.npz", images=(15 * digits.images).astype(np.uint8), labels=digits.target)
    line = "train sum.lp --data darker.npz --epochs 8 --batch-size 48 --checkpoint-seconds 0 --out"

    def press_ctrl_c(journal, progress):
        write(journal, progress)
        if progress.step in (35, 90):  # During the trial, and after it.
            raise KeyboardInterrupt

    cli(f"{line} unbroken")
    with monkeypatch.context() as patch:
        patch.setattr(Journal, "__call__", press_ctrl_c)
        cli(f"{line} run", fails=True)
        cli("train --resume --out run", fails=True)
    cli("train --resume --out run")
    assert Run("run").metrics["augmented"] == {"digit": True}
    weights = (torch.load(f"{name}/weights.pt")["state"]["networks"] for name in ("run", "unbroken"))
    torch.testing.assert_close(*weights, rtol=0, atol=0)
