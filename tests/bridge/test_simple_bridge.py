"""What the model is given, what is skipped, and what a subclass may change."""

import json
from itertools import chain

import numpy as np
import pytest
import torch
from torch import nn

from abl_logic import (
    A3BLBridge,
    A3BLReasoner,
    ABLModel,
    AspKB,
    BaseMetric,
    InputError,
    Inputs,
    ListData,
    MultiLabelABLModel,
    Reasoner,
    SimpleBridge,
    SymbolAccuracy,
    load_kb,
    make_bridge,
)
from abl_logic.bridge import METHODS
from abl_logic.data.structures import Field
from tests.toy import Parrot, adding, as_lists, blank_model, linear, sums, wrap

every_method = pytest.mark.parametrize("method", METHODS)
PAIR = [[0.9, 0.1], [0.6, 0.4]]


def test_a3bl_gives_the_model_the_soft_label():
    parrot = Parrot()
    A3BLBridge(ABLModel(parrot), A3BLReasoner(adding(2))).train(([PAIR], None, [1]), loops=1)
    np.testing.assert_allclose(parrot.targets, [[[6 / 7, 1 / 7], [1 / 7, 6 / 7]]])


@every_method
def test_with_every_label_known_the_loss_is_cross_entropy(method):
    (X, labels, results), network = sums(20), nn.Linear(4, 4)
    expected = nn.functional.cross_entropy(network(X.flatten(0, 1)), torch.tensor(labels).flatten()).item()
    bridge = make_bridge(method, ABLModel(wrap(network)), adding())
    history = bridge.train((X, labels, results), loops=1, use_supervised_data=True)
    assert history[0]["loss"] == pytest.approx(expected)


@every_method
def test_impossible_examples_are_skipped_and_counted(method, caplog):
    parrot, other = Parrot(), [[0.5, 0.5], [0.5, 0.5]]
    bridge = make_bridge(method, ABLModel(parrot), adding(2))
    (record,) = bridge.train(([other, PAIR, other, other], None, [7, 0, 8, 9]), loops=1, segment_size=2)
    assert [inputs for inputs, _ in parrot.lessons] == [PAIR]
    assert (record["trained"], record["impossible"], record["budget"]) == (1, 3, 0)
    assert "skipped 3 impossible" in caplog.text
    with pytest.raises(InputError, match="every example was skipped: 2 impossible"):
        bridge.train(([PAIR, PAIR], None, [7, 8]))


def test_examples_over_budget_are_skipped_and_counted_apart():
    pigeons = AspKB.from_text(
        "concept(bit, 0..1). inputs(1). #external hard."
        "1 { in(P, 1..10) } 1 :- P = 0..20, hard. :- in(P, H), in(Q, H), in(R, H), P < Q, Q < R.",
        engine="solver",
    )
    parrot = Parrot()
    data = ListData(X=[[[0.2, 0.8]], [[0.7, 0.3]]], facts=[["hard"], []])
    bridge = SimpleBridge(ABLModel(parrot), Reasoner(pigeons, budget=1))
    (record,) = bridge.train(data, loops=1)
    bridge.metric_list = [SymbolAccuracy()]
    assert bridge.test(data, correct=True) == {"corrected_over_budget": 1}
    assert (record["trained"], record["impossible"], record["budget"]) == (1, 0, 1)
    assert parrot.lessons == [([[0.7, 0.3]], [0])]


def test_results_of_the_wrong_type_are_shown_beside_a_right_one():
    with pytest.raises(InputError, match=r"'1'.*\b[012]\b|\b[012]\b.*'1'"):
        make_bridge("abl", ABLModel(Parrot()), adding(2)).train(([PAIR] * 3, None, ["1"] * 3))


def test_symbol_accuracy_covers_the_known_labels_only():
    bridge = make_bridge("abl", ABLModel(Parrot()), adding(2))
    scores = bridge.test(([PAIR] * 3, [[0, 1], None, [None, 0]], [0, 0, 1]))
    assert scores == pytest.approx({"symbol_accuracy": 2 / 3, "reasoning_accuracy": 2 / 3})
    for labels in None, [None]:
        assert bridge.test(([PAIR], labels, [0])) == {"reasoning_accuracy": 1}


@pytest.mark.parametrize(
    ("size", "loops", "segments"), [(0.01, 1, [1] * 50), (0.58, 1, [29, 21]), (20, 1.5, [20, 20, 10, 20, 20])]
)
def test_segments(size, loops, segments):
    parrot, progress = Parrot(), []
    bridge = make_bridge("abl", ABLModel(parrot), adding(2))
    history = bridge.train(
        ([PAIR] * 50, None, [1] * 50), loops=loops, segment_size=size, callback=progress.append
    )
    assert [len(targets) // 2 for targets in parrot.targets] == segments
    assert [(p.step, p.steps) for p in progress] == [(n + 1, len(segments)) for n in range(len(segments))]
    assert [p.record for p in progress if p.record] == history == json.loads(json.dumps(history))


def test_a_shuffled_loop_shows_each_example_once_in_the_seeds_order():
    def order(seed):
        parrot, data = Parrot(), ([[[n / 50, 1 - n / 50]] * 2 for n in range(50)], None, [1] * 50)
        make_bridge("abl", ABLModel(parrot), adding(2)).train(
            data, loops=2, segment_size=7, shuffle=True, seed=seed
        )
        return [round(p * 50) for inputs, _ in parrot.lessons for p, _ in inputs[::2]]

    first = order(1)
    assert sorted(first[:50]) == sorted(first[50:]) == list(range(50))
    assert first[:50] != first[50:]
    assert order(1) == first != order(2)


@every_method
def test_a_step_makes_one_pass_and_no_lists_and_loads_only_its_inputs(method, monkeypatch):
    (X, labels, results), network, passes, loads = sums(64), linear(), [], []

    class Pool:
        def __getitem__(self, index):
            loads.append(len(index))
            return X.flatten(0, 1)[index]

    monkeypatch.setattr(Field, "data", property(lambda _: pytest.fail("a list was made")))
    network.register_forward_hook(lambda *_: passes.append(torch.is_grad_enabled()))
    data = Inputs(Pool(), np.arange(128).reshape(64, 2)), labels, results
    make_bridge(method, ABLModel(wrap(network)), adding()).train(data, loops=1, segment_size=16)
    assert passes == [True] * 4 + [False]
    assert loads == [32] * 4 + [128]


def test_networks_that_share_weights_both_train():
    kb = AspKB.from_text("concept(a, 0..3). concept(b, 0..3). inputs(1). result(A) :- a(0, A), b(0, 3 - A).")
    trunk, (X, labels, _) = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 8)), sums(40)
    model = ABLModel({name: wrap(nn.Sequential(trunk, nn.Linear(8, 4)), 0.03) for name in "ab"})
    history = make_bridge("abl", model, kb).train((X[:, :1], None, labels[:, 0]), loops=10, segment_size=20)
    assert history[-1]["reasoning_accuracy"] == 1


class EditsProbabilities(SimpleBridge):
    def predict(self, data):
        super().predict(data)
        data.pred_prob[0][0] = [0, 1]


class EditsInPlace(SimpleBridge):
    def abduce_pseudo_label(self, data):
        super().abduce_pseudo_label(data)[0][:] = [1, 0]


class Replaces(SimpleBridge):
    def abduce_pseudo_label(self, data):
        super().abduce_pseudo_label(data)
        data.abduced_pseudo_label = [[1, 0], *data.abduced_pseudo_label[1:]]


class EditsIndices(SimpleBridge):
    def pseudo_label_to_idx(self, data):
        super().pseudo_label_to_idx(data)
        data.abduced_idx[0] = [1, 0]


@pytest.mark.parametrize("bridge", [EditsProbabilities, EditsInPlace, Replaces, EditsIndices])
def test_a_subclass_may_edit_any_step(bridge):
    hard, soft, data = Parrot(), Parrot(), ([PAIR, PAIR], None, [1, 1])
    bridge(ABLModel(hard), Reasoner(adding(2))).train(data, loops=1)
    bridge(ABLModel(soft), A3BLReasoner(adding(2))).train(data, loops=1)
    assert hard.targets == [[1, 0, 0, 1]]
    np.testing.assert_allclose(soft.targets, [[[0, 1], [1, 0], [6 / 7, 1 / 7], [1 / 7, 6 / 7]]])


def test_changes_are_counted_from_the_labels_that_a_subclass_predicts():
    class Stubborn(SimpleBridge):
        def idx_to_pseudo_label(self, data):
            data.pred_pseudo_label = [[1, 0]]

    parrot = Parrot()
    Stubborn(ABLModel(parrot), Reasoner(adding(2), "hamming")).train(([PAIR], None, [1]), loops=1)
    assert parrot.targets == [[1, 0]]


@pytest.mark.parametrize("method", ["abl", "verification"])
def test_a_reasoner_may_abduce_one_example_at_a_time(method):
    parrot = Parrot()
    bridge = make_bridge(method, ABLModel(parrot), adding(2), top_k=2 if method == "verification" else None)

    class Reverses(type(bridge.reasoner)):
        def abduce(self, example):
            return super().abduce(example)[::-1]

    bridge.reasoner.__class__ = Reverses
    (record,) = bridge.train(([PAIR, PAIR], None, [1, 5]), loops=1)
    assert parrot.targets == [[1, 0]] * (2 if method == "verification" else 1)
    assert record["impossible"] == 1


def test_inputs_edited_after_predict_are_the_ones_trained_on():
    class Blanks(SimpleBridge):
        def pseudo_label_to_idx(self, data):
            super().pseudo_label_to_idx(data)
            for inputs in data.X:
                inputs[:] = [torch.zeros(4)] * 2

    model = blank_model()
    Blanks(model, Reasoner(adding())).train(as_lists(sums(10)), loops=1)
    assert model.base_model.model.bias.any()
    assert not model.base_model.model.weight.any()


def test_a_metric_reads_embeddings_and_labels():
    class Collects(BaseMetric):
        def process(self, data):
            self.results += zip(
                data.flatten("embeddings").tolist(), data.flatten("gt_pseudo_label"), strict=True
            )

        def compute_metrics(self):
            return {"seen": list(self.results)}

    (X, labels, results), network = sums(5), nn.Sequential(nn.ReLU(), linear())
    seen = SimpleBridge(ABLModel(wrap(network)), Reasoner(adding()), [Collects()]).test((X, labels, results))
    assert seen["seen"] == list(zip(X.relu().flatten(0, 1).tolist(), chain(*labels), strict=True))


def test_models_are_saved_at_the_interval_and_the_end(tmp_path):
    model, other = blank_model(), blank_model()
    history = make_bridge("abl", model, adding()).train(
        sums(20), loops=3, eval_interval=2, save_interval=2, save_dir=tmp_path / "new"
    )
    assert ["symbol_accuracy" in record for record in history] == [False, True, True]
    assert sorted(path.stem[-6:] for path in (tmp_path / "new").iterdir()) == ["loop_2", "loop_3"]
    other.load(load_path=tmp_path / "new" / "model_checkpoint_loop_3.pth")
    assert torch.equal(other.base_model.model.weight, model.base_model.model.weight)


X, LABELS, RESULTS = as_lists(sums(2))


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ((X, LABELS, [1, 2, 3]), {}, "2 examples, but Y has 3"),
        (([], None, []), {}, "no examples"),
        ((X, LABELS), {}, "tuple"),
        ((X, LABELS, None), {}, "Y is None"),
        (([X[0], X[1][:1]], None, RESULTS), {}, "example 1: 1 inputs, but the knowledge base takes 2"),
        ((X, [[0, 1], [2, 9]], RESULTS), {}, "gt_pseudo_label of example 1: 9 is not"),
        ((X, [[0, 1], [2]], RESULTS), {}, "example 1: it has 1 labels"),
        ((torch.full((2, 2, 4), torch.nan), None, RESULTS), {}, "NaN"),
        (([X[0], [torch.zeros(3)] * 2], None, RESULTS), {}, "do not stack"),
        ((X, LABELS, RESULTS), {"segment_size": 0}, "segment_size"),
        ((X, LABELS, RESULTS), {"segment_size": 1.5}, "segment_size"),
        ((X, LABELS, RESULTS), {"loops": 0}, "loops"),
        ((X, LABELS, RESULTS), {"save_interval": 1}, "save_dir"),
        ((X, LABELS, RESULTS), {"labeled_ratio": 0.5}, "use_supervised_data"),
        ((X, None, RESULTS), {"use_supervised_data": True}, "needs true labels"),
        ((X, LABELS, RESULTS), {"label_data": (X, [[0, None]] * 2, None)}, "each label"),
        ((X, LABELS, RESULTS), {"val_data": (X, LABELS, [1])}, "Y has 1"),
    ],
)
def test_mistakes_are_named_before_any_training(data, options, message):
    model = blank_model()
    with pytest.raises(InputError, match=message):
        make_bridge("abl", model, adding()).train(data, **options)
    assert not model.base_model.model.weight.any()


def test_a_model_must_fit_the_knowledge_base():
    with pytest.raises(InputError, match="4 outputs, but digit needs 10"):
        make_bridge("abl", blank_model(), load_kb("addition")).train(sums(2))
    with pytest.raises(InputError, match=r"\['a', 'b'\]"):
        make_bridge("abl", blank_model(), AspKB.from_text("concept(a, 0..3; b, 0..3). inputs(1)."))


def test_one_model_may_serve_two_knowledge_bases():
    model, X = ABLModel(Parrot()), [[0.9, 0.1]]
    pairs = make_bridge("abl", model, adding(2))
    singles = make_bridge("abl", model, AspKB.from_text("concept(bit, 0..1). inputs(1)."))
    for bridge, length in (pairs, 2), (singles, 1), (pairs, 2):
        assert bridge.test(([X * length], [[0] * length], None))["symbol_accuracy"] == 1


def test_a_subclass_may_prepare_inputs_that_the_network_could_not_take():
    class Decodes(SimpleBridge):
        def predict(self, data):
            data.X = [[torch.eye(4)[int(text)] for text in pair] for pair in data.X]
            return super().predict(data)

    _, labels, results = sums(150)
    bridge = Decodes(blank_model(), A3BLReasoner(adding()), [SymbolAccuracy()])
    history = bridge.train((labels.astype(str).tolist(), labels, results), loops=2, segment_size=25)
    assert history[-1]["symbol_accuracy"] == 1


@pytest.mark.parametrize("method", ["abl", "posterior"])
@pytest.mark.parametrize("size", [20, 200])  # The stuck-watch reads the larger before any segment does.
def test_an_error_names_the_example_by_its_place_in_the_data(method, size):
    kb = AspKB.from_text("concept(d, 0..3). inputs(1..2). #external on. result(D) :- d(0, D), on.")
    X = [list(inputs[: 1 + at % 2]) for at, inputs in enumerate(sums(size)[0])]
    facts = [["off" if at == 17 else "on"] for at in range(size)]
    data, bridge = ListData(X=X, Y=[0] * size, facts=facts), make_bridge(method, blank_model(), kb)
    for shuffle in False, True:
        with pytest.raises(InputError, match="example 17: the fact off"):
            bridge.train(data, segment_size=5, shuffle=shuffle)
    with pytest.raises(InputError, match="example 17: the fact off"):
        bridge.test(data)


def test_an_attribute_that_an_input_does_not_show_is_not_scored():
    kb = AspKB.from_text("attribute(a; b). inputs(1..2). shows(0, a). shows(1, attributes).")
    X = [[[0.9, 0.9]], [[0.9, 0.9], [0.9, 0.9]]]
    true = [[[1, 0]], [[1, 0], [1, 0]]]
    bridge = make_bridge("abl", MultiLabelABLModel(Parrot()), kb)
    assert bridge.test((X, true, None))["symbol_accuracy"] == 3 / 4


@pytest.mark.parametrize("engine", ["compiled", "solver"])
@pytest.mark.parametrize("name", ["addition.lp", "addition.pl"])
def test_a_stray_of_the_wrong_type_is_skipped_even_in_a_batch_of_its_own(name, engine):
    bridge = make_bridge("abl", blank_model(10), load_kb(name, engine=engine))
    X = sums(3, 10)[0]
    (record,) = bridge.train((X, None, [3, "undefined", 5]), loops=1, segment_size=1)
    assert (record["trained"], record["impossible"]) == (2, 1)
    with pytest.raises(InputError, match="'3' is text"):
        bridge.train((X, None, ["3", "4", "5"]), loops=1, segment_size=1)
