import json
import subprocess
import sys
import time
from pathlib import Path

import filelock
import pytest
import torch

from abl_logic import Run
from abl_logic.runs.journal import Journal
from tests.samples import COINS, write_table

TRAIN = "coins.lp --data purses.csv --epochs 30 --augment --checkpoint-seconds 0"


def weights(run):
    return torch.load(f"{run}/weights.pt")["state"]["networks"]


def contents(run):
    return {path: path.read_bytes() for path in Path(run).rglob("[!.]*") if path.is_file()}


def interrupt(cli, monkeypatch, line):
    """Press Ctrl-C at the fifth step."""
    write = Journal.__call__

    def stop_midway(journal, progress):
        write(journal, progress)
        if progress.step == 5:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Journal, "__call__", stop_midway)
        cli(line, fails=True)


@pytest.fixture
def interrupted(cli, purses, monkeypatch):
    interrupt(cli, monkeypatch, f"train {TRAIN} --epochs 4 --out run")
    return Path("run/checkpoint.pt")


def test_resuming_after_kill_9_ends_with_the_same_weights(cli, purses):
    cli(f"train {TRAIN} --out unbroken")
    command = [sys.executable, "-m", "abl_logic.train", *TRAIN.split(), "--out", "killed", "--resume"]
    log = Path("killed/log.jsonl")
    with subprocess.Popen(command) as process:
        while process.poll() is None and not (log.exists() and log.read_text().count("\n") > 20):
            time.sleep(0.002)
        process.kill()
    assert process.returncode != 0
    assert "unfinished" in cli(f"train {TRAIN} --out killed", fails=True).stderr
    assert "unfinished" in cli("report killed", fails=True).stderr
    log.write_text(log.read_text() + '{"attempt": 1, "st')
    cli("train --resume --out killed")
    torch.testing.assert_close(weights("killed"), weights("unbroken"), rtol=0, atol=0)
    steps = [entry["step"] for entry in map(json.loads, log.read_text().splitlines()) if "loss" in entry]
    assert steps == sorted(set(steps))

    cli(f"train {TRAIN} --seed 1 --out other")
    assert not torch.equal(weights("other")["coin"]["1.weight"], weights("unbroken")["coin"]["1.weight"])


def test_learned_priors_resume_and_reload(cli, monkeypatch):
    line = "train noisy_addition --model mlp --epochs 1 --checkpoint-seconds 0 --out"
    cli(f"{line} unbroken")
    interrupt(cli, monkeypatch, f"{line} run")
    cli(f"{line} run --resume")
    torch.testing.assert_close(weights("run"), weights("unbroken"), rtol=0, atol=0)
    learned = Run("unbroken").metrics["priors"]["error"]["0"]
    assert Run("run").kb.priors["error"][0] == pytest.approx(learned)
    assert learned != pytest.approx(0.9)


def test_a_finished_run_is_never_overwritten(cli, purses):
    cli(f"train {TRAIN} --epochs 1 --out run")
    before = contents("run")
    assert "never overwritten" in cli(f"train {TRAIN} --out run", fails=True).stderr
    assert "already finished" in cli("train --resume --out run").stderr
    assert contents("run") == before


def test_a_run_resumes_only_as_it_began(cli, purses, interrupted):
    before = contents("run")
    Path("coins.lp").write_text(COINS.replace("dime, 10", "dime, 9"))
    write_table(Path("other.csv"), [row | {"result": 2} for row in purses])
    for change, message in [
        ("coins.lp", "not the knowledge base that this run began with"),
        ("--data other.csv", "not what this run began with"),
        ("--epochs 5", "began with epochs 4.0"),
    ]:
        assert message in cli(f"train --resume --out run {change}", fails=True).stderr
    with filelock.FileLock("run/.abl_logic.lock"):
        assert "another process" in cli("train --resume --out run", fails=True).stderr
    assert contents("run") == before
    cli("train --resume --out run")


def test_damage_is_named_and_the_checkpoint_survives(cli, interrupted):
    checkpoint = interrupted.read_bytes()
    images = {path: path.read_bytes() for path in Path("images/dime").iterdir()}
    for path, content in images.items():
        path.write_bytes(content[:60])
    assert "cannot read the image" in cli("train --resume --out run --stream", fails=True).stderr
    for path, content in images.items():
        path.write_bytes(content)

    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(checkpoint) // 2, limits[1]))  # The disk is full midway.
    try:
        error = cli("train --resume --out run", fails=True).stderr
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "cannot write the checkpoint" in error
    assert interrupted.read_bytes() == checkpoint

    interrupted.write_bytes(checkpoint[:1000])
    assert "checkpoint.pt is truncated" in cli("train --resume --out run", fails=True).stderr
    interrupted.write_bytes(checkpoint)
    cli("train --resume --out run")


def test_two_ranks_match_one_process(cli, purses):
    options = "coins.lp --data purses.csv --epochs 2 --batch-size 15 --precision float32"
    cli(f"train {options} --out one")
    launch = "-m torch.distributed.run --nproc-per-node 2 --rdzv-backend c10d --rdzv-endpoint 127.0.0.1:0"
    command = [
        sys.executable,
        *f"{launch} --local-addr 127.0.0.1 -m abl_logic.train {options} --out two".split(),
    ]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Trained in") == 1
    torch.testing.assert_close(weights("two"), weights("one"), rtol=1e-3, atol=1e-3)
