"""A run that is broken off, or shared between ranks, ends as an unbroken single one does."""

import errno
import statistics
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from abl_logic import InputError
from tests.bridge.resumable import NOISY, SHARED_RUNS, build, outcome


def break_off(bridge, after, path, **options):
    steps = []

    def count(progress):
        steps.append(progress)
        if len(steps) == after:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        outcome(bridge, checkpoint=path, checkpoint_seconds=0, callback=count, **options)


@pytest.mark.parametrize("built", [{}, {"method": "abl", "batch_size": 7}, {"stuck": True}])
@pytest.mark.parametrize("after", [1, 7, 13, 26])
def test_a_resumed_run_ends_with_the_same_bits(tmp_path, built, after):
    options = {"shuffle": True, "seed": None, "segment_size": 11, "loops": 2.5}
    whole = outcome(build(**built), **options)
    assert any("Restarting" in event for event in whole["events"]) == ("stuck" in built)
    break_off(build(**built), after, tmp_path / "state", **options)
    for _ in range(2):  # the second finds the run finished
        resumed = outcome(build(**built, seed=1), checkpoint=tmp_path / "state", resume=True, **options)
        torch.testing.assert_close(resumed["weights"], whole["weights"], rtol=0, atol=0)
        assert (resumed["history"], resumed["events"]) == (whole["history"], whole["events"])


@pytest.fixture
def saved(tmp_path):
    break_off(build(), 2, tmp_path / "state")
    return tmp_path / "state"


@pytest.mark.parametrize(
    ("built", "options", "message"),
    [
        ({"program": NOISY.replace("10 *", "20 *")}, {}, "knowledge base"),
        ({"method": "abl"}, {}, "reasoner was A3BLReasoner"),
        ({"stuck": True}, {}, "does not fit this network"),
        ({}, {"segment_size": 5}, "segment size was 10, and is now 5"),
        ({"method": "a3bl"}, {}, "topK"),
        ({}, {"use_supervised_data": True}, "known labels was 0"),
        ({}, {"seed": 4}, "seed was 3"),
        ({}, {"resume": False}, "exists"),
    ],
)
def test_only_the_same_run_may_continue(saved, built, options, message):
    before = saved.read_bytes()
    with pytest.raises(InputError, match=message):
        outcome(build(**built), checkpoint=saved, **{"resume": True} | options)
    assert saved.read_bytes() == before


def test_a_damaged_checkpoint_is_refused(saved):
    whole = saved.read_bytes()
    at = whole.index(b"identity")
    for content in b"", whole[: len(whole) // 2], whole[:at] + b"I" + whole[at + 1 :]:
        saved.write_bytes(content)
        with pytest.raises(InputError, match="truncated or damaged"):
            outcome(build(), checkpoint=saved, resume=True)


def test_a_checkpoint_runs_no_code_and_has_a_version(saved):
    class Touches:
        def __reduce__(self):
            return Path.touch, (saved.with_name("touched"),)

    for content, message in (Touches(), "pickled"), ({"kind": "checkpoint", "version": 99}, "version 99"):
        torch.save(content, saved)
        with pytest.raises(InputError, match=message):
            outcome(build(), checkpoint=saved, resume=True)
    assert list(saved.parent.iterdir()) == [saved]


def test_a_full_disk_leaves_the_last_checkpoint(saved, monkeypatch):
    def fills_up(path, content):
        path.write_text("part")
        raise OSError(errno.ENOSPC, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(Path, "write_bytes", fills_up)
    with pytest.raises(InputError, match="No space left"):
        outcome(build(), checkpoint=saved, resume=True)
    assert list(saved.parent.iterdir()) == [saved]
    assert saved.read_bytes() == before


def test_two_ranks_match_one_process(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    command = [sys.executable, "-m", "tests.bridge.resumable"]
    ranks = [
        subprocess.Popen([*command, rank, "2", tmp_path], cwd=Path(__file__).parents[2]) for rank in "01"
    ]
    try:
        assert [rank.wait(300) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()
    first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in "01")
    for name, (built, options) in SHARED_RUNS.items():
        alone, shared = outcome(build(chancy=False, **built), **options), first[name]
        assert statistics.mode(shared["query sizes"]) == options.get("segment_size", 10) // 2
        torch.testing.assert_close(shared["weights"], second[name]["weights"], rtol=0, atol=0)
        torch.testing.assert_close(shared["weights"], alone["weights"], rtol=1e-4, atol=1e-4)
        torch.testing.assert_close(shared["history"], alone["history"], rtol=1e-4, atol=1e-4)
        assert shared["events"] == alone["events"]
