"""Networks that are stuck on purpose recover, and those that are not are left alone."""

import numpy as np
import pytest
import torch
from torch import nn

from abl_logic import ABLModel, AspKB, load_kb, make_bridge
from abl_logic.bridge import METHODS
from abl_logic.training.attempts import Attempts
from abl_logic.training.probe import Reading
from tests.toy import adding, linear, pictures, sums, wrap

OFF_BY_ONE = [1, 0, 3, 2, 5, 4, 7, 6, 9, 8]  # half the sums are right, and no digit is


def train(network, data, method="abl", kb=None, loops=1, segment_size=30, rate=0.01, **options):
    bridge = make_bridge(method, ABLModel(wrap(network, rate)), kb or adding(10))
    history = bridge.train(data, loops=loops, segment_size=segment_size, seed=0, **options)
    assert [record["loop"] for record in history] == list(range(1, loops + 1))
    return history[-1]["symbol_accuracy"], bridge.events


@pytest.mark.parametrize("method", METHODS)
def test_wrong_names_are_relabelled(method, caplog):
    assert train(linear(10, OFF_BY_ONE), sums(900, 10), method, recover=False) == (0, [])
    accuracy, (event,) = train(linear(10, OFF_BY_ONE), sums(900, 10), method)
    assert accuracy == 1
    assert "Relabelled 1 as 0, 0 as 1" in event
    assert event in caplog.text


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("digits", [1, 15])
def test_any_wrong_names_are_found_at_any_length(digits, seed):
    random = np.random.default_rng(seed)
    labels = random.integers(10, size=(600 // digits, 2 * digits))
    totals = [sum(int("".join(map(str, half))) for half in np.split(row, 2)) for row in labels]
    data = pictures(labels, 10), labels, [list(map(int, f"{total:0{digits + 1}}")) for total in totals]
    kb = load_kb("long_addition", constants={"digits": digits})
    assert train(linear(10, random.permutation(10)), data, kb=kb, segment_size=2)[0] == 1


def test_relabelling_works_on_the_solver():
    accuracy, (event,) = train(
        linear(4, [1, 0, 3, 2]), sums(100), kb=adding(4, "solver"), loops=30, rate=1e-3
    )
    assert accuracy == 1
    assert "Relabelled" in event


@pytest.mark.parametrize("method", METHODS)
def test_merged_classes_get_a_restart(method):
    def stuck():
        return linear(10, [1, 1, 1, 4, 4, 4, 7, 7, 7, 7], sureness=30)

    assert train(stuck(), sums(900, 10), method, loops=3, rate=0.03, recover=False)[0] < 0.5
    accuracy, events = train(stuck(), sums(900, 10), method, loops=3, rate=0.03)
    assert accuracy == 1
    assert any("Restarting: attempt 2" in event for event in events)
    assert "the best of" in events[-1]


def test_a_frozen_last_layer_is_left_as_it_is():
    head = linear(10, OFF_BY_ONE).requires_grad_(False)
    train(nn.Sequential(linear(10, range(10), 1.0), head), sums(900, 10), rate=1e-4)
    assert torch.equal(head.weight, linear(10, OFF_BY_ONE).weight)


def test_a_layer_that_is_not_the_output_is_not_relabelled():
    class Reversed(nn.Sequential):
        def forward(self, inputs):
            return super().forward(inputs).flip(1)

    _, events = train(Reversed(linear(10, [9 - digit for digit in OFF_BY_ONE])), sums(900, 10))
    assert events
    assert not any("Relabelled" in event for event in events)


@pytest.mark.parametrize("case", ["pretrained", "hard", "a few wrong sums", "mostly wrong sums"])
def test_no_harm_is_done(case):
    X, labels, results = sums(900, 10, noise=1.0 if case == "hard" else 0.1)
    wrong = {"a few wrong sums": 0.1, "mostly wrong sums": 0.7}.get(case, 0)
    random = np.random.default_rng(1)
    results = np.where(random.random(900) < wrong, random.integers(19, size=900), results)
    watched, alone = (linear(10, None if case == "hard" else range(10)) for _ in range(2))
    accuracy, events = train(watched, (X, labels, results), "posterior", loops=2)
    assert accuracy >= train(alone, (X, labels, results), "posterior", loops=2, recover=False)[0]
    assert not events
    assert torch.equal(watched.weight, alone.weight)


@pytest.mark.parametrize(
    ("noise", "loops", "segment_size", "rate"),
    [(0.1, 1, 180, 1.0), (0.1, 2, 300, 0.5), (0.3, 1, 90, 0.5), (0.4, 3, 32, 0.1)],
)
def test_a_short_or_hard_run_that_is_healthy_is_not_restarted(noise, loops, segment_size, rate):
    bridge = make_bridge("posterior", ABLModel(wrap(linear(10), rate, batch_size=600)), adding(10))
    history = bridge.train(sums(900, 10, noise=noise), loops=loops, segment_size=segment_size, seed=0)
    assert not any("Restarting" in event for event in bridge.events)
    assert history[-1]["steps_taken"] == history[-1]["step"]


def test_the_history_counts_the_steps_of_every_attempt():
    steps, stuck = [], linear(10, [1, 1, 2, 3, 4, 5, 6, 7, 8, 8], 30)
    bridge = make_bridge("abl", ABLModel(wrap(stuck, 0.03)), adding(10))
    (*_, record) = bridge.train(sums(900, 10), loops=3, segment_size=30, seed=0, callback=steps.append)
    assert (record["attempt"], record["step"], record["symbol_accuracy"]) == (2, 90, 1)
    assert record["steps_taken"] == len(steps) > 90
    assert "first half on exact marginals" in bridge.events[0]


def test_a_shortcut_that_fits_as_well_is_left_as_it_is():
    kb = AspKB.from_text(
        "concept(digit, 0..9). inputs(2). result((A + B) \\ 10) :- digit(0, A), digit(1, B)."
    )
    X, labels, results = sums(900, 10)
    results[::8] += 3
    assert train(linear(10, range(10)), (X, labels, results % 10), kb=kb) == (1, [])


def test_a_collapse_that_the_constraints_accept_is_reported(caplog):
    kb, labels = load_kb("equation", constants={"base": 2}), [[0, 1, 0, 1], [1, 1, 1, 0]] * 50
    train(linear(2, [0, 0]), (pictures(labels, 2), labels, None), kb=kb)
    assert "every input the same label. Try aligning it to a prior" in caplog.text


@pytest.mark.parametrize(
    ("readings", "goes_to", "kept"),
    [
        ([("stuck", 0.4), ("end", 0.01)], ["start", 1], 2),
        ([("stuck", 0.3), ("stuck", 0.29)], ["start", 0], 1),
        ([("stuck", 0.5), ("stuck", 0.2), ("stuck", 0.4), ("stuck", 0.3)], ["start"] * 3 + [1], 2),
        ([("stuck", 0.3), ("end", 0.25), ("end", 0.26)], ["start", 0, 0], 1),
        ([("stuck", 0.3), ("end", 0.25), ("end", 0.3)], ["start", 0, 1], 2),
    ],
)
def test_the_best_attempt_is_kept_and_a_tie_goes_to_the_earlier(readings, goes_to, kept):
    attempts, said, went, attempt = Attempts({"step": 0}), [], [], 0
    for when, revised in readings:
        if when == "stuck":
            state = attempts.after_stuck(
                {"step": 5, "attempt": attempt}, Reading(revised, 1, False, False), said.append
            )
        else:
            state = attempts.after_end({"step": 10, "attempt": attempt}, revised, said.append)
        attempt = state["attempt"]
        went.append(attempt if state["step"] else "start")
    assert went == goes_to
    assert said[-1].startswith(f"Keeping attempt {kept},")


@pytest.mark.parametrize("seed", [0, 2, 7])
def test_a_wrong_reading_that_mostly_passes_its_check_gets_a_restart(seed):
    torch.manual_seed(seed)
    digits = torch.rand(3000, 10).argsort(1)[:, :4].sort(1).values
    data = nn.functional.one_hot(digits) + 0.15 * torch.randn(3000, 4, 10), digits, None
    options = {"method": "verification", "kb": load_kb("sorted"), "loops": 2, "segment_size": 32, "rate": 0.1}
    network = nn.Linear(10, 10)
    assert train(network, data, **options)[0] > 0.99
    assert train(network, data, **options)[1] == []
