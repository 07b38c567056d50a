"""Whatever network and data a user brings train as they would in a loop of the user's own."""

import copy
from collections import namedtuple
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import (
    DataLoader,
    IterableDataset,
    Subset,
    SubsetRandomSampler,
    TensorDataset,
    default_collate,
)

from abl_logic import (
    ABLModel,
    AspKB,
    BasicNN,
    InputError,
    Inputs,
    ListData,
    MultiLabelBasicNN,
    make_bridge,
)
from abl_logic.bridge import METHODS
from tests.toy import adding, blank_model, linear, pictures, sums, wrap

X, LABELS, RESULTS = sums(48)
Halves = namedtuple("Halves", "left right")


class Adapted(nn.Module):
    def __init__(self, wrapping=lambda logits: logits):
        super().__init__()
        self.layer, self.wrapping = linear(), wrapping

    def forward(self, x):
        return self.wrapping(self.layer(x))


class TakesTwo(Adapted):
    def forward(self, left, right):
        return self.layer(torch.cat([left, right], 1))


class TakesOne(Adapted):
    def forward(self, parts):
        return self.layer(torch.cat(list(parts.values() if isinstance(parts, dict) else parts), 1))


def weights(network, data, **options):
    options = {"loops": 2, "segment_size": 16, "seed": 0} | options
    make_bridge("posterior", ABLModel(wrap(network)), adding()).train(data, **options)
    return next(network.parameters())


@pytest.fixture(scope="module")
def expected():
    """By plain PyTorch: the gradient of the mean cross-entropy to exact marginals is that of -log P(sum)."""
    network = linear()
    optimizer = torch.optim.Adam(network.parameters(), 0.1)
    for start in [0, 16, 32] * 2:
        probs, wanted = network(X[start : start + 16]).softmax(2), torch.tensor(RESULTS[start : start + 16])
        fits = torch.arange(4)[:, None] + torch.arange(4) == wanted[:, None, None]
        optimizer.zero_grad()
        (-(probs[:, 0, :, None] * probs[:, 1, None] * fits).sum((1, 2)).log().mean() / 2).backward()
        optimizer.step()
    return pytest.approx(network.weight.detach().numpy(), abs=1e-4)


def each_input(convert):
    return [[convert(x) for x in pair] for pair in X]


@pytest.mark.parametrize("network", [TakesTwo, TakesOne])
@pytest.mark.parametrize(
    "inputs",
    [
        each_input(lambda x: {"left": x[:2], "right": x[2:].double().numpy()}),
        each_input(lambda x: (x[:2], x[2:])),
        each_input(lambda x: Halves(x[:1], x[1:].tolist())),
        {"left": X[..., :1], "right": X[..., 1:]},
        [{"left": pair[:, :1], "right": pair[:, 1:]} for pair in X],
        Inputs(TensorDataset(*X.flatten(0, 1).split(2, 1)), np.arange(96).reshape(48, 2)),
    ],
)
def test_an_input_may_be_a_dict_or_a_tuple(network, inputs, expected):
    assert weights(network(), (inputs, None, RESULTS)).detach().numpy() == expected


@pytest.mark.parametrize(
    "wrapping",
    [lambda z: SimpleNamespace(logits=z), lambda z: {"logits": z, "loss": None}, lambda z: {"digit": z}],
)
def test_logits_may_come_wrapped(wrapping, expected):
    assert weights(Adapted(wrapping), (X, None, RESULTS)).detach().numpy() == expected


class Stream(IterableDataset):
    def __iter__(self):
        return zip(X, RESULTS.tolist(), strict=True)


PAIRS = TensorDataset(X, torch.tensor(RESULTS))


@pytest.mark.parametrize(
    ("data", "segment_size"),
    [
        (PAIRS, 16),
        (TensorDataset(X, torch.tensor(LABELS), torch.tensor(RESULTS)), 16),
        (Stream(), 16),
        (DataLoader(PAIRS, 16), None),
        (DataLoader(PAIRS, 5), 16),
        (DataLoader(Stream(), 16), None),
        (
            DataLoader(list(range(48)), 16, collate_fn=lambda at: default_collate([PAIRS[i] for i in at])),
            None,
        ),
        (
            (
                Inputs(Subset(X.flatten(0, 1).flip(0), range(95, -1, -1)), np.arange(96).reshape(48, 2)),
                None,
                RESULTS,
            ),
            16,
        ),
    ],
)
def test_data_may_be_a_dataset_or_a_loader(data, segment_size, expected):
    assert weights(linear(), data, segment_size=segment_size).detach().numpy() == expected
    assert (
        make_bridge("abl", ABLModel(wrap(linear(4, range(4)))), adding()).test(data)["reasoning_accuracy"]
        == 1
    )


def test_a_loaders_sampler_decides_which_examples_are_seen():
    numbered, network, seen = torch.arange(300.0).reshape(300, 1, 1).expand(300, 2, 4), linear(), []
    network.register_forward_pre_hook(lambda _, given: seen.append(given[0][::2, 0].int().tolist()))
    loader = DataLoader(
        TensorDataset(numbered, torch.full([300], 3)), 50, sampler=SubsetRandomSampler(range(0, 300, 2))
    )
    history = make_bridge("abl", ABLModel(wrap(network, batch_size=100)), adding()).train(loader, loops=2)
    assert [record["trained"] for record in history] == [150, 150]
    assert {number for batch in seen for number in batch} == set(range(0, 300, 2))


def test_a_datasets_transforms_are_drawn_anew_each_loop():
    class Noisy(TensorDataset):
        def __getitem__(self, index):
            return torch.rand(2, 4), 3

    network, seen = linear(), []
    network.register_forward_pre_hook(lambda _, given: seen.append(given[0]))
    make_bridge("abl", ABLModel(wrap(network)), adding()).train(Noisy(X[:4]), loops=2, eval_interval=None)
    assert not torch.equal(*seen)


class Heads(nn.Module):
    def __init__(self):
        super().__init__()
        self.trunk, self.runs = nn.Linear(6, 32), 0
        self.heads = nn.ModuleDict(
            {"digit": nn.Linear(32, 4), "sign": nn.Linear(32, 2), "attributes": nn.Linear(32, 1)}
        )

    def forward(self, x):
        self.runs += self.training
        return {name: head(self.trunk(x).relu()) for name, head in self.heads.items()}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("by_name", [False, True])
def test_one_trunk_with_several_heads_runs_once_a_step(method, by_name):
    kb = AspKB.from_text(
        "concept(digit, 0..3). concept(sign, (minus; plus)). attribute(big). inputs(2)."
        "shows(0, digit; 1, sign; 0, big). result(0, D) :- digit(0, D). result(1, S) :- sign(1, S)."
        "result(2, 1) :- big(0). result(2, 0) :- not big(0)."
    )
    torch.manual_seed(0)
    rows = np.random.default_rng(0).integers([4, 2], size=(60, 2)).tolist()
    results = [[digit, ["minus", "plus"][sign], int(digit > 1)] for digit, sign in rows]
    results[7][0] = 9
    labels = [
        {"digit": [d], "sign": [sign], "attributes": [[big]]}
        for (d, _), (_, sign, big) in zip(rows, results, strict=True)
    ]
    data, network = (pictures(np.add(rows, [0, 4]), 6), labels, results), wrap(Heads(), 0.03)
    model = ABLModel(dict.fromkeys(kb.groups, network) if by_name else network)
    history = make_bridge(method, model, kb).train(data, loops=10, segment_size=20)
    assert (history[-1]["symbol_accuracy"], history[-1]["impossible"], network.model.runs) == (1, 1, 30)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("form", [lambda x: x, list, lambda x: [[one] for one in x], None])
def test_one_network_may_see_a_whole_example(method, form):
    kb = AspKB.from_text("concept(cell, 0..3). inputs(3). result(I, V) :- cell(I, V).")
    labels = np.random.default_rng(0).integers(4, size=(300, 3))
    boards = pictures(labels, 4).flatten(1)
    results = [
        [None if cell == at % 3 else int(v) for cell, v in enumerate(row)] for at, row in enumerate(labels)
    ]
    data = (
        (form(boards), labels, results)
        if form
        else DataLoader(list(zip(boards, labels, results, strict=True)), 20)
    )
    model = ABLModel(wrap(nn.Sequential(linear(12), nn.Unflatten(1, (3, 4)))), whole_example=True)
    assert make_bridge(method, model, kb).train(data, loops=4, segment_size=20)[-1]["symbol_accuracy"] == 1


def test_a_whole_example_may_have_any_of_several_lengths_and_attributes():
    kb = AspKB.from_text(
        "attribute(a; b). inputs(1..2). result(N) :- N = #sum { 4 ** I : a(I); 2 * 4 ** I : b(I) }."
    )
    bits, lengths = np.random.default_rng(0).integers(2, size=(200, 2, 2)), np.arange(200) % 2 + 1
    labels = [rows[:length].tolist() for rows, length in zip(bits, lengths, strict=True)]
    data = ListData(
        X=torch.tensor(2.0 * bits - 1).flatten(1),
        gt_pseudo_label=labels,
        Y=list(map(kb.deduce, labels)),
        length=lengths,
    )
    network = wrap(
        nn.Sequential(linear(), nn.Unflatten(1, (2, 2))), loss=nn.BCEWithLogitsLoss(), kind=MultiLabelBasicNN
    )
    history = make_bridge("abl", ABLModel(network, whole_example=True), kb).train(
        data, loops=3, segment_size=20
    )
    assert history[-1]["symbol_accuracy"] == 1


@pytest.mark.parametrize("method", METHODS)
def test_an_example_may_have_no_inputs(method):
    kb = AspKB.from_text(
        "concept(digit, 0..3). inputs(0..1). unknown(coin, (heads; tails))."
        "result(C) :- chosen(coin, C), length(0). result(D) :- digit(0, D)."
    )
    inputs = [[pair[0]] for pair in X] + [[]] * 16
    data = inputs, LABELS[:, :1].tolist() + [[]] * 16, LABELS[:, 0].tolist() + ["heads"] * 12 + ["tails"] * 4
    (*_, record) = make_bridge(method, blank_model(), kb).train(data, loops=3, segment_size=16)
    assert (record["trained"], record["symbol_accuracy"]) == (64, 1)
    assert kb.priors["coin"]["heads"] > 0.55
    make_bridge(method, blank_model(), kb).train(ListData(Y=data[2][48:]), loops=1)
    assert kb.priors["coin"]["heads"] == pytest.approx(0.75)


@pytest.mark.parametrize(
    ("network", "inputs", "options", "message"),
    [
        (linear(), each_input(lambda x: (x, 3)), {}, "an input has 2 parts"),
        (Adapted(lambda z: (z, z)), X, {}, "not a tuple"),
        (Adapted(lambda z: {"digits": z}), X, {}, r"logits for each of \['digit'\]"),
        (linear(), X[:, 0], {"whole_example": True}, r"\[examples, inputs, values\]"),
        (linear(), X[:, :1], {"whole_example": True}, "gives 1 rows of digit an example, but it has 2"),
    ],
)
def test_a_network_that_does_not_fit_is_named(network, inputs, options, message):
    with pytest.raises(InputError, match=message):
        make_bridge("abl", ABLModel(wrap(network), **options), adding()).train((inputs, None, RESULTS))


def test_lbfgs_takes_the_steps_that_it_would_by_hand():
    ours = nn.Linear(4, 4)
    theirs = copy.deepcopy(ours)
    model = ABLModel(
        BasicNN(ours, nn.CrossEntropyLoss(), torch.optim.LBFGS(ours.parameters(), max_iter=3), batch_size=96)
    )
    make_bridge("abl", model, adding()).train((X, LABELS, RESULTS), loops=1, use_supervised_data=True)
    optimizer = torch.optim.LBFGS(theirs.parameters(), max_iter=3)

    def closure():
        optimizer.zero_grad()
        (
            loss := nn.functional.cross_entropy(theirs(X.flatten(0, 1)), torch.tensor(LABELS).flatten())
        ).backward()
        return loss

    optimizer.step(closure)
    assert torch.equal(ours.weight, theirs.weight)


@pytest.mark.parametrize(("mode", "key"), [("min", "loss"), ("max", "reasoning_accuracy")])
def test_a_plateau_is_judged_once_a_loop(mode, key):
    network = wrap(linear(), 1e-3)
    network.scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(network.optimizer, mode, 0.5, 0, 10, "abs")
    history = make_bridge("abl", ABLModel(network), adding()).train(
        (X, None, RESULTS), loops=3, segment_size=8
    )
    assert network.scheduler.last_epoch == 3
    assert network.scheduler.best == history[0][key]
    assert network.optimizer.param_groups[0]["lr"] == pytest.approx(1e-3 / 4)


@pytest.mark.parametrize("break_at", [None, 4])
def test_patience_stops_early_and_keeps_the_best_weights(tmp_path, break_at):
    """Every training sum is mirrored, so a network that starts out right only gets worse."""

    def run(stop_at):
        def note(progress):
            states.append(copy.deepcopy(network.state_dict()))
            if progress.step == stop_at:
                raise KeyboardInterrupt

        network = linear(4, range(4), 1.0)
        bridge = make_bridge("posterior", ABLModel(wrap(network, 0.15, batch_size=96)), adding())
        options = {
            "checkpoint": tmp_path / "state",
            "checkpoint_seconds": 0,
            "resume": True,
            "callback": note,
        }
        return bridge, bridge.train(
            (X, None, 6 - RESULTS), val_data=(X, LABELS, RESULTS), patience=5, **options
        )

    states = []
    if break_at:
        with pytest.raises(KeyboardInterrupt):
            run(break_at)
    bridge, history = run(None)
    assert [record["kept"] for record in history] == [True] + [False] * 5
    assert history[-1]["reasoning_accuracy"] < 0.5
    assert bridge.test((X, LABELS, RESULTS))["reasoning_accuracy"] == history[0]["reasoning_accuracy"] == 1
    assert torch.equal(bridge.model.base_model.model.weight, states[0]["weight"])
    assert "loop 1" in bridge.events[0]
    for options in (
        {},
        {"val_data": (X, None, None)},
        {"val_data": (X, None, RESULTS), "monitor": "symbol_accuracy"},
    ):
        with pytest.raises(InputError, match=r"patience needs|monitor is"):
            bridge.train((X, None, RESULTS), patience=1, **options)
