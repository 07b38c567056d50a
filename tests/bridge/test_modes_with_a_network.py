"""Rules from modes, learned together with a network that starts with no opinion."""

import json

import numpy as np
import pytest
import torch
from click.testing import CliRunner

from abl_logic import AspKB, Run, load_kb, make_bridge
from abl_logic.cli import main
from tests.toy import blank_model, pictures

MODES = """
concept(digit, 0..3).  inputs(2).  max_body(3).
modeh(result(out(n))).
modeb(digit(const(place), out(n))).  constant(place, 0..1).
modeb(plus(in(n), in(n), out(n))).  modeb(minus(in(n), in(n), out(n))).  modeb(times(in(n), in(n), out(n))).
"""
LABELS = np.random.default_rng(0).integers(4, size=(400, 2))
FIRST, SECOND = LABELS.T


def new_bridge():
    torch.manual_seed(0)
    return make_bridge("posterior", blank_model(), AspKB.from_text(MODES))


def trained(results, bridge=None, **options):
    bridge, data = bridge or new_bridge(), (pictures(LABELS, 4), LABELS, results)
    bridge.train(data, loops=2, segment_size=50, seed=0, eval_interval=None, **options)
    return bridge.learned, bridge.test(data)["symbol_accuracy"]


def test_a_rule_and_its_mirror_image_are_tied():
    learned, _ = trained(FIRST - SECOND)
    assert (learned.verdict, learned.fit) == ("tied", 1)
    assert "with the labels renamed" in learned.doubt


@pytest.mark.parametrize(("sign", "rule"), [(1, "result(A - B)"), (-1, "result(B - A)")])
def test_a_few_true_labels_settle_the_tie(sign, rule):
    learned, accuracy = trained(sign * (FIRST - SECOND), use_supervised_data=True, labeled_ratio=0.05)
    assert (learned.verdict, accuracy) == ("learned", 1)
    assert learned.rules[0].text.startswith(rule)


def test_a_resumed_run_goes_on_with_its_program(tmp_path):
    def stop(progress):
        if progress.step == 5:
            raise KeyboardInterrupt

    options = {"checkpoint": tmp_path / "state", "checkpoint_seconds": 0, "resume": True}
    with pytest.raises(KeyboardInterrupt):
        trained(FIRST * SECOND, stopped := new_bridge(), callback=stop, **options)
    assert stopped.reasoner.kb.declarations.modes
    learned, accuracy = trained(FIRST * SECOND, **options)
    assert ([rule.text for rule in learned.rules], accuracy) == (
        ["result(A * B) :- digit(0, A), digit(1, B)."],
        1,
    )


def test_the_command_writes_and_reports_the_program(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "modes.lp").write_text(MODES)
    results = np.where(np.arange(len(LABELS)) % 10, FIRST + SECOND, 3)
    np.savez("pairs.npz", inputs=pictures(LABELS, 4), results=results, labels=LABELS)
    done = CliRunner().invoke(
        main, "train modes.lp --data pairs.npz --epochs 3 --out run", catch_exceptions=False
    )
    rule = "result(A + B) :- digit(0, A), digit(1, B)."
    assert rule in done.output
    assert "contradict" not in done.output
    CliRunner().invoke(main, "report run", catch_exceptions=False)
    assert rule in (tmp_path / "run/report.html").read_text("utf-8")
    assert json.loads((tmp_path / "run/metrics.json").read_text())["learned"]["verdict"] == "learned"
    assert load_kb("run/learned.lp").deduce([2, 3]) == 5
    assert Run("run").predict(pictures([[3, 1]], 4).numpy())[0].result == 4
    assert "pass --data with examples and their results" in CliRunner().invoke(main, "train modes.lp").output
