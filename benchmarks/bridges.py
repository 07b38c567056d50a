"""Training through the bridges. The network is one linear layer, so the loop around it is what is timed."""

import logging
from functools import partial

import torch
from sklearn.naive_bayes import GaussianNB
from torch import nn

import abl_logic
from abl_logic import ABLModel, BasicNN, load_kb, make_bridge
from benchmarks.harness import Row, comparison, fastest, race
from benchmarks.inputs import ABLKIT, ablkit_train, from_text, readable_digits, spread_kb, tabulated

ONE_PASS = {"loops": 1, "segment_size": 64}


def linear(wrapper, outputs=10, loss=nn.CrossEntropyLoss):
    torch.manual_seed(0)
    network = nn.Linear(10, outputs)
    return wrapper(network, loss(), torch.optim.Adam(network.parameters(), 0.05), batch_size=192)


def workload(bridge, train, wrapper, examples, method):
    features, labels, results = readable_digits(examples)
    inputs = features if method == "scikit-learn" else torch.tensor(features)
    data = [list(example) for example in inputs], labels.tolist(), results.tolist()
    if method == "test":
        return partial(bridge("abl", linear(wrapper)).test, data)
    if method == "scikit-learn":
        first = features[:100].reshape(-1, 10), labels[:100].ravel()
        return lambda: train(bridge("abl", GaussianNB().fit(*first)), data, loops=1)
    return lambda: train(bridge(method, linear(wrapper)), data, **ONE_PASS)


def ours(examples, method):
    kb = spread_kb()
    return workload(
        lambda method, model: make_bridge(method, ABLModel(model), kb),
        lambda bridge, data, **options: bridge.train(data, eval_interval=None, **options),
        *(BasicNN, examples, method),
    )


def ablkit(examples, method):
    from ablkit import bridge, learning, reasoning
    from ablkit.data.evaluation import ReasoningMetric, SymbolAccuracy

    logging.disable(logging.INFO)
    kb = tabulated()
    kinds = {
        "abl": (bridge.SimpleBridge, reasoning.Reasoner),
        "a3bl": (bridge.A3BLBridge, reasoning.A3BLReasoner),
        "verification": (bridge.VerificationBridge, reasoning.VerificationReasoner),
    }

    def make(method, model):
        kind, reasoner = kinds[method]
        return kind(learning.ABLModel(model), reasoner(kb), [SymbolAccuracy(), ReasoningMetric(kb)])

    return workload(make, ablkit_train, learning.BasicNN, examples, method)


@comparison
def methods():
    """One pass over nested lists by each method, beside ABLkit. What is learned is not compared."""
    for method in "abl", "a3bl", "verification", "scikit-learn", "test":
        for examples in 2000, 20_000:
            size = f"{examples:,} examples"
            yield from race(method, size, ours, {ABLKIT: ablkit}, examples, method, check=False)


@comparison
def tensors():
    """One pass over tensors: on marginals in each language, with some labels, and on attributes."""
    text = "attribute(odd; big). inputs(3). result(N) :- N = #count { I : odd(I), not big(I) }."
    kb, flags = spread_kb(), from_text("flags.lp", text)

    def digits(method, kb=kb, **options):
        bridge = make_bridge(method, ABLModel(linear(BasicNN)), kb)
        bridge.train((features, labels, results), eval_interval=None, **ONE_PASS, **options)

    def attributes():
        model = abl_logic.MultiLabelABLModel(linear(abl_logic.MultiLabelBasicNN, 2, nn.BCEWithLogitsLoss))
        counts = ((labels % 2 == 1) & (labels < 5)).sum(1)
        make_bridge("posterior", model, flags).train((features, None, counts), eval_interval=None, **ONE_PASS)

    for examples in 2000, 20_000:
        features, labels, results = map(torch.tensor, readable_digits(examples))
        for what, call in {
            "posterior": partial(digits, "posterior"),
            "posterior, from Prolog": partial(digits, "posterior", spread_kb("Prolog")),
            "posterior, from Python": partial(digits, "posterior", spread_kb("Python")),
            "abl, `recover=False`": partial(digits, "abl", recover=False),
            "abl, a tenth labelled": partial(digits, "abl", use_supervised_data=True, labeled_ratio=0.1),
            "multi-label": attributes,
        }.items():
            yield Row(what, f"{examples:,} examples", fastest(call).seconds)


@comparison
def step():
    """What a step on addition costs beyond the same calls into PyTorch. The sweep is included."""
    torch.set_num_threads(1)
    torch.manual_seed(0)
    steps, batch, kb, loss_fn = 200, 32, load_kb("addition"), nn.CrossEntropyLoss()
    digits = torch.randint(10, (steps * batch, 2))
    X, sums = nn.functional.one_hot(digits) + 0.1 * torch.randn(*digits.shape, 10), digits.sum(1).numpy()
    optimizer = torch.optim.SGD((network := nn.Linear(10, 10)).parameters(), 1)

    def bridge(method):
        model = ABLModel(BasicNN(network, loss_fn, optimizer, batch_size=2 * batch))
        options = {"loops": 1, "segment_size": batch, "eval_interval": None, "recover": False}
        make_bridge(method, model, kb).train((X, None, sums), **options)

    def pytorch(method):
        targets = digits[:batch].flatten() if method == "abl" else torch.full((2 * batch, 10), 0.1)
        for inputs in X.flatten(0, 1).split(2 * batch):
            logits = network(inputs)
            logits.detach().log_softmax(1).numpy()
            loss = loss_fn(logits, targets)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            loss.item()

    for method in "posterior", "abl":
        whole, plain = (fastest(partial(loop, method)).seconds / steps for loop in (bridge, pytorch))
        yield Row(f"{method}, beyond PyTorch", f"{batch} examples", whole - plain)
