"""Training does what it was told, scores only what was observed, and is not changed by being looked at."""

import copy

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import TensorDataset

from abl_logic import (
    A3BLReasoner,
    ABLModel,
    AspKB,
    BasicNN,
    InputError,
    ListData,
    MultiLabelBasicNN,
    Reasoner,
    SimpleBridge,
    load_kb,
    make_bridge,
)
from abl_logic.bridge import METHODS
from tests.toy import Parrot, adding, as_lists, blank_model, linear, sums, wrap

STEPS = {
    "bridge": [
        "predict",
        "idx_to_pseudo_label",
        "abduce_pseudo_label",
        "filter_pseudo_label",
        "pseudo_label_to_idx",
    ],
    "reasoner": ["abduce", "batch_abduce"],
    "model": ["predict", "train"],
    "network": ["fit", "train_epoch", "predict_proba"],
}
NOISY = (
    "concept(digit, 0..3). inputs(1..2). unknown(error, 0..1). prior(error, 0, 9). prior(error, 1, 1)."
    "result(S + 10 * E) :- S = #sum { D, I : digit(I, D) }, chosen(error, E)."
)
LAMPS = "attribute(a; b; c; d). inputs(2). result(N) :- N = #count { 0, I : a(I); 1, I : b(I); 2, I : c(I) }."


def trained(method, program, meddle):
    """Dropout and a random transform show any extra draw, and huge logits a detour by probabilities."""
    torch.manual_seed(0)
    X, labels, results = as_lists(sums(130))
    if program == NOISY:
        X[3], labels[3], results[3], results[5] = X[3][:1], labels[3][:1], labels[3][0], 99
    layers = nn.Sequential(nn.Dropout(0.1), nn.BatchNorm1d(4), linear(4, [1, 0, 3, 2], 400))
    kind, loss = (BasicNN, None) if program == NOISY else (MultiLabelBasicNN, nn.BCEWithLogitsLoss())
    network = wrap(layers, 0.01, loss, kind, train_transform=lambda x: x + 0.01 * torch.rand(4))
    bridge = make_bridge(
        method, ABLModel(network), KBS[program], top_k=2 if method == "verification" else None
    )
    meddle({"bridge": bridge, "reasoner": bridge.reasoner, "model": bridge.model, "network": network})
    history = bridge.train(
        (X, labels if program == NOISY else None, results), loops=1, segment_size=26, shuffle=True
    )
    return layers.state_dict(), history, bridge.events


def overriding(part, step, then):
    def method(self, *given, **named):
        returned = getattr(parent, step)(self, *given, **named)
        if given and isinstance(given[0], ListData):
            then(given[0])
        return returned

    parent = type(part)
    part.__class__ = type(parent.__name__, (parent,), {step: method})


def read_all(data):
    repr(list(data.items()))


def copy_all(data):
    for name, field in data.items():
        data[name] = copy.deepcopy(field)


KBS = {program: AspKB.from_text(program) for program in (NOISY, LAMPS)}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("program", [NOISY, LAMPS], ids=["concept", "attributes"])
@pytest.mark.parametrize("then", [lambda data: None, read_all, copy_all], ids=["passes", "reads", "copies"])
def test_passing_a_step_through_or_reading_its_fields_changes_no_bit(method, program, then):
    def meddle(parts):
        for name, steps in STEPS.items():
            for step in steps:
                overriding(parts[name], step, then)

    (weights, *report), (others, *other_report) = (trained(method, program, each) for each in (len, meddle))
    torch.testing.assert_close(others, weights, rtol=0, atol=0)
    assert other_report == report


def test_an_example_with_no_result_is_not_scored():
    bridge = SimpleBridge(ABLModel(Parrot()), Reasoner(adding(2)))
    pair = [[0.9, 0.1], [0.2, 0.8]]
    assert bridge.test(([pair] * 4, None, [1, 0, None, None])) == {"reasoning_accuracy": 0.5}
    assert bridge.test(([pair], [[0, 0]], [None])) == {"symbol_accuracy": 0.5}
    parts = AspKB.from_text("concept(bit, 0..1). inputs(2). result(I, V) :- bit(I, V).")
    results = [[0, None], [1, None], [None, None], {}, {1: None}]
    assert make_bridge("abl", ABLModel(Parrot()), parts).test(([pair] * 5, None, results)) == {
        "reasoning_accuracy": 0.5
    }


@pytest.mark.parametrize("method", ["abl", "verification"])
def test_a_hard_method_is_hard_from_its_first_step(method):
    network, is_soft = wrap(linear(10), 0.1), []
    network.loss_fn.register_forward_pre_hook(lambda _, given: is_soft.append(given[1].ndim == 2))
    bridge = make_bridge(method, ABLModel(network), adding(10))
    history = bridge.train(sums(900, 10), loops=4, segment_size=30, seed=0)
    assert not any(is_soft[:30])
    assert any(is_soft) == any("exact marginals" in event for event in bridge.events)
    assert history[-1]["steps_taken"] == len(is_soft)
    assert history[-1]["symbol_accuracy"] == 1


@pytest.mark.parametrize("held", ["frozen", "frozen, then all evaluated", "statistics only", "frozen later"])
def test_a_part_held_in_evaluation_mode_stays_there(held):
    backbone, dropout, free = nn.BatchNorm1d(4), nn.Dropout(0.1), nn.BatchNorm1d(4)
    network, modes = nn.Sequential(nn.Sequential(backbone, dropout), free, linear()), set()
    bridge = make_bridge("posterior", ABLModel(wrap(network)), adding())
    if held == "frozen later":
        bridge.test(sums(8))
    network[0].eval().requires_grad_(held == "statistics only")
    if "all" in held:
        network.eval()
        bridge = make_bridge("posterior", ABLModel(wrap(network)), adding())
    dropout.register_forward_pre_hook(lambda layer, _: modes.add(layer.training))
    bridge.train(sums(120), loops=3, segment_size=20)
    assert (modes, backbone.num_batches_tracked, free.num_batches_tracked) == ({False}, 0, 18)


def test_frozen_weights_left_in_training_mode_stay_in_it():
    adapting = nn.BatchNorm1d(4).requires_grad_(False)
    make_bridge("abl", ABLModel(wrap(nn.Sequential(adapting, linear()))), adding()).train(sums(20), loops=3)
    assert adapting.num_batches_tracked == 3


def test_each_run_starts_from_the_stated_priors():
    kb, data = load_kb("noisy_addition"), sums(90, 10)

    def history(**options):
        return make_bridge("posterior", blank_model(10), kb).train(data, loops=1, segment_size=30, **options)

    first, stated = history(), kb.stated_priors["error"]
    assert kb.priors["error"] != stated
    assert history() == first
    history(learn_priors=False)
    assert kb.priors["error"] == pytest.approx(stated)
    kb.set_prior("error", {0: 1})
    assert history()[0]["priors"]["error"]["0"] == 1


@pytest.mark.parametrize("form", ["tensor", "lists", "dataset", "known", "label_data"])
def test_resuming_with_one_changed_input_or_label_is_refused(tmp_path, form):
    def run(change):
        X, labels, results = sums(40)
        other = X.clone()
        other[17, 1, 2] += change
        data, options = {
            "tensor": ((other, None, results), {}),
            "lists": (as_lists((other, labels, results)), {}),
            "dataset": (TensorDataset(other, torch.tensor(results)), {}),
            "known": ((X, labels[:, ::-1] if change else labels, results), {"use_supervised_data": True}),
            "label_data": ((X, None, results), {"label_data": (other, labels, None)}),
        }[form]
        make_bridge("abl", blank_model(), adding()).train(
            data, loops=1, checkpoint=tmp_path / "c", resume=True, **options
        )

    run(0)
    run(0)
    with pytest.raises(InputError, match=r"checksum of the (inputs|known labels)"):
        run(1e-3)


def test_an_edit_in_a_step_does_not_reach_the_users_data():
    class Scribbles(SimpleBridge):
        def predict(self, data):
            data.gt_pseudo_label[0][0], data.Y[0] = 0, 0
            data.X[0].reverse()
            return super().predict(data)

    data = as_lists(sums(6))
    before = copy.deepcopy(data)
    Scribbles(blank_model(), A3BLReasoner(adding())).train(data, loops=2, segment_size=2)
    np.testing.assert_equal([np.array(part) for part in data], [np.array(part) for part in before])
