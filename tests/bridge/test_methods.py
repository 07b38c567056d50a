"""Every method on every shape of task."""

import numpy as np
import pytest
import torch
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from torch import nn

from abl_logic import (
    ABLModel,
    AspKB,
    Inputs,
    ListData,
    MultiLabelABLModel,
    MultiLabelBasicNN,
    Reasoner,
    SimpleBridge,
    SymbolAccuracy,
    VerificationBridge,
    VerificationReasoner,
    load_kb,
    make_bridge,
)
from abl_logic.bridge import METHODS
from tests.toy import Parrot, adding, as_lists, blank_model, linear, pictures, sums, wrap

every_method = pytest.mark.parametrize("method", METHODS)


def accuracy(method, model, kb, data, loops=4, **options):
    torch.manual_seed(0)
    bridge = make_bridge(method, model, kb, top_k=2 if method == "verification" else None)
    history = bridge.train(data, loops=loops, segment_size=25, **options)
    assert history[-1]["impossible"] == 0
    return history[-1]["symbol_accuracy"], history[-1]["reasoning_accuracy"]


@every_method
@pytest.mark.parametrize("engine", ["compiled", "solver"])
def test_digits_are_learned_from_sums(method, engine):
    assert accuracy(method, blank_model(), adding(4, engine), sums(150)) == (1, 1)


@every_method
def test_the_form_of_the_data_changes_nothing(method):
    X, labels, results = data = sums(60)
    pooled = Inputs(X.flatten(0, 1).flip(0), np.arange(120)[::-1].reshape(60, 2))
    weights = []
    for form in (
        data,
        as_lists(data),
        (X.double().numpy(), None, torch.tensor(results)),
        (pooled, labels, results),
    ):
        model = blank_model()
        make_bridge(method, model, adding()).train(form, loops=2, segment_size=16)
        weights.append(model.base_model.model.weight)
    assert weights[0].any()
    assert all(torch.equal(weights[0], other) for other in weights)


@every_method
def test_mixed_lengths_and_values_that_are_not_indices(method):
    kb = AspKB.from_text(
        "concept(coin, (penny; nickel; dime)). columns(coin, (penny, nickel, dime)). inputs(1..3)."
        "worth(penny, 1; nickel, 5; dime, 20). result(S) :- S = #sum { W, I : coin(I, C), worth(C, W) }."
    )
    random = np.random.default_rng(0)
    coins = [random.integers(3, size=random.integers(1, 4)) for _ in range(120)]
    X = [list(pictures(purse, 3, seed)) for seed, purse in enumerate(coins)]
    labels = [np.array(["penny", "nickel", "dime"])[purse].tolist() for purse in coins]
    results = [int(np.array([1, 5, 20])[purse].sum()) for purse in coins]
    assert accuracy(method, blank_model(3), kb, (X, labels, results)) == (1, 1)


@every_method
def test_each_concept_has_its_own_model(method):
    kb = AspKB.from_text(
        "concept(digit, 0..3). concept(sign, minus; sign, plus). inputs(3)."
        "shows(0, digit; 1, sign; 2, digit)."
        "result(A + B) :- digit(0, A), sign(1, plus), digit(2, B)."
        "result(A - B) :- digit(0, A), sign(1, minus), digit(2, B)."
    )
    rows = np.random.default_rng(0).integers([4, 2, 4], size=(200, 3)).tolist()
    X = [
        [pictures(a, 4, n), pictures(sign, 2, n), pictures(b, 4, n + 1)]
        for n, (a, sign, b) in enumerate(rows)
    ]
    labels = [{"digit": [a, b], "sign": [["minus", "plus"][sign]]} for a, sign, b in rows]
    model = ABLModel({"sign": wrap(linear(2)), "digit": wrap(linear(4))})
    assert accuracy(method, model, kb, (X, labels, [a + b if s else a - b for a, s, b in rows])) == (1, 1)


@every_method
def test_each_example_has_its_own_facts(method):
    kb = AspKB.from_text(
        "concept(digit, 0..3). inputs(2). #external minus."
        "result(A + B) :- digit(0, A), digit(1, B), not minus."
        "result(A - B) :- digit(0, A), digit(1, B), minus."
    )
    X, labels, results = sums(150)
    results[::2] -= 2 * labels[::2, 1]
    data = ListData(X=X, gt_pseudo_label=labels, Y=results, facts=[["minus"], []] * 75)
    assert accuracy(method, blank_model(), kb, data) == (1, 1)


def lamps(size=200):
    bits = np.random.default_rng(0).integers(2, size=(size, 1, 3))
    return torch.tensor(2.0 * bits - 1).float(), bits, bits[:, 0] @ [1, 2, 4]


@every_method
@pytest.mark.parametrize(
    "program",
    [
        "attribute(a; b; c). inputs(1). result(N) :- N = #sum { 1 : a(0); 2 : b(0); 4 : c(0) }.",
        "concept(bit, 0..1). inputs(3). result(N) :- N = #sum { 2 ** I : bit(I, 1) }.",
    ],
)
def test_multi_label_models_train_with_the_ordinary_bridges(method, program):
    network = wrap(linear(3, range(3), sureness=0.1), loss=nn.BCEWithLogitsLoss(), kind=MultiLabelBasicNN)
    X, bits, results = lamps()
    assert accuracy(method, MultiLabelABLModel(network), AspKB.from_text(program), (X, bits, results)) == (
        1,
        1,
    )
    assert np.abs(network.predict_proba(X=X[:, 0]) - bits[:, 0]).max() < 0.3


@every_method
@pytest.mark.parametrize(
    "estimator", [LogisticRegression, KNeighborsClassifier, lambda: RandomForestClassifier(5, random_state=0)]
)
def test_scikit_learn_models_learn_from_a_few_labels(method, estimator):
    few = pictures([[0, 1], [2, 3]] * 3, 4), [[0, 1], [2, 3]] * 3, None
    assert min(accuracy(method, ABLModel(estimator()), adding(), sums(100), 2, label_data=few)) > 0.9


@every_method
@pytest.mark.parametrize("given", ["examples", "labels", "ratio", "label_data"])
def test_a_few_true_labels_settle_what_the_results_cannot(method, given):
    """Whether two digits are equal says nothing of their names; the network starts with the wrong ones."""
    kb = AspKB.from_text(
        "concept(digit, 0..1). inputs(2). result(1) :- digit(0, A), digit(1, A). "
        "result(0) :- digit(0, A), digit(1, 1 - A)."
    )
    X, labels, _ = sums(100, 2)
    results = (labels[:, 0] == labels[:, 1]).astype(int)
    shown, options = {
        "examples": ([row if at % 3 else None for at, row in enumerate(labels.tolist())], {}),
        "labels": ([[first, None] for first, _ in labels.tolist()], {}),
        "ratio": (labels, {"labeled_ratio": 0.7}),
        "label_data": (labels, {"label_data": (X[:50], labels[:50], None), "use_supervised_data": False}),
    }[given]

    def learned(**options):
        model = ABLModel(wrap(linear(2, [1, 0], sureness=0.5)))
        return accuracy(method, model, kb, (X, shown, results), val_data=(X, labels, results), **options)

    assert learned() == (0, 1)
    assert learned(**{"use_supervised_data": True} | options) == (1, 1)


@pytest.mark.parametrize(
    ("name", "constants", "accepts"),
    [
        ("equation", {"base": 3}, lambda a, b, c, d: a + b == 3 * c + d),
        (
            "equation",
            {"base": 2, "digits": 2},
            lambda *d: 2 * (d[0] + d[2]) + d[1] + d[3] == 4 * d[4] + 2 * d[5] + d[6],
        ),
        ("sorted", {"base": 4, "size": 3}, lambda a, b, c: a < b < c),
    ],
)
def test_verification_learns_with_no_results(name, constants, accepts):
    kb, base = load_kb(name, constants=constants), constants["base"]
    true = [row for row in np.ndindex(*[base] * kb.lengths[0]) if accepts(*row)]
    assert kb.count() == len(true)
    assert all(kb.consistent(list(row)) for row in true)
    labels = np.array(true)[np.random.default_rng(0).integers(len(true), size=200)]
    assert accuracy("verification", blank_model(base), kb, (pictures(labels, base), labels, None)) == (1, 1)


def test_verification_fits_each_close_candidate_in_turn():
    def lessons(**options):
        parrot = Parrot()
        reasoner = VerificationReasoner(adding(3), top_k=3, prior=None, **options)
        data = [[[0.6, 0.3, 0.1], [0.7, 0.25, 0.05]], [[0.8, 0.1, 0.1]] * 2], None, [2, 0]
        VerificationBridge(ABLModel(parrot), reasoner).train(data, loops=1)
        return parrot.targets

    # The three labellings of the sum 2 have the probabilities .075, .07 and .03; the sum 0 has only one.
    assert lessons(min_ratio=0) == [[1, 1, 0, 0], [2, 0, 0, 0], [0, 2, 0, 0]]
    assert lessons() == [[1, 1, 0, 0], [2, 0, 0, 0], [1, 1, 0, 0]]


def test_correction_uses_the_constraints_and_never_the_result():
    misread = [[[0.1, 0.6, 0.3], [0.1, 0.5, 0.4]]], [[1, 2]]
    kb = load_kb("sorted", constants={"base": 3, "size": 2})
    assert make_bridge("verification", ABLModel(Parrot()), kb).test((*misread, None)) == {
        "symbol_accuracy": 0.5,
        "reasoning_accuracy": 0,
        "corrected_symbol_accuracy": 1,
        "corrected_reasoning_accuracy": 1,
    }
    scores = make_bridge("abl", ABLModel(Parrot()), adding(3)).test((*misread, [3]), correct=True)
    assert scores["corrected_symbol_accuracy"] == 0.5


@pytest.mark.parametrize(
    "options",
    [{"dist_func": "similarity"}, {"min_posterior": 0.4}, {"idx_to_label": dict(enumerate([2, 0, 3, 1]))}],
)
def test_the_reasoners_options_train(options):
    bridge = SimpleBridge(blank_model(), Reasoner(adding(), **options), [SymbolAccuracy()])
    assert bridge.train(sums(150), loops=3, segment_size=25)[-1]["symbol_accuracy"] == 1


@every_method
@pytest.mark.parametrize("segment_size", [1, 2, 5])
def test_an_unknowns_prior_is_its_observed_share(method, segment_size):
    kb = AspKB.from_text(
        "concept(bit, 0..1). inputs(1). unknown(u, a; u, b; u, c). result(V) :- chosen(u, V)."
    )
    data = [[[0.5, 0.5]]] * 5, None, list("aabbc")
    history = make_bridge(method, ABLModel(Parrot()), kb).train(data, loops=1, segment_size=segment_size)
    assert kb.priors["u"] == history[0]["priors"]["u"] == pytest.approx({"a": 0.4, "b": 0.4, "c": 0.2})


def test_the_share_of_wrong_sums_is_learned_with_the_digits():
    kb, (X, labels, results) = load_kb("noisy_addition"), sums(1000, 10)
    results[::4] = (results[::4] + np.random.default_rng(1).integers(1, 19, 250)) % 19
    assert accuracy("posterior", blank_model(10), kb, (X, labels, results))[0] == 1
    accuracy("posterior", ABLModel(wrap(linear(10, range(10), 30), 1e-3)), kb, (X, labels, results), 2)
    assert kb.priors["error"][0] == pytest.approx(0.75, abs=0.01)
