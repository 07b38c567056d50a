"""Handwritten formulas beside ABLkit. Both sides get the same formulas, written with the same images."""

import _thread
import threading
from functools import partial

import numpy as np
import torch
from scipy.special import softmax
from torch import nn

from abl_logic import load_kb
from benchmarks.harness import Row, comparison, data, empty_cache, fastest, once, sized
from benchmarks.inputs import ABLKIT, ablkit_batch, ablkit_train
from examples.formulas import learn, real_data

DIGITS, OPERATORS = "123456789", "+-*/"
SYMBOLS = list(DIGITS + OPERATORS)
SEGMENT, PATIENCE = 1000, 3  # A formula can take ABLkit's search minutes, so it gets this many seconds.


def ablkit_reasoner():
    from ablkit.reasoning import KBBase, Reasoner

    class Formula(KBBase):
        def logic_forward(self, symbols):
            if set(symbols[::2]) <= set(DIGITS) and set(symbols[1::2]) <= set(OPERATORS):
                return eval("".join(symbols))  # Only digits and operators get this far.

    return Reasoner(Formula(SYMBOLS))


def ablkit_abduce(probs, value):
    """The log-probability of its labelling, which is the best of those with the fewest changes."""
    reasoner, alarm = ablkit_reasoner(), threading.Timer(PATIENCE, _thread.interrupt_main)

    def abduce():
        try:
            alarm.start()
            (labels,) = reasoner.batch_abduce(
                ablkit_batch([probs], [value], [[SYMBOLS[at] for at in probs.argmax(1)]])
            )
            alarm.cancel()
        except KeyboardInterrupt:
            return -np.inf
        return np.log(probs[range(len(probs)), [*map(SYMBOLS.index, labels)]]).sum()

    return once(abduce)


def split(name):
    data("hwf_symbols_bhmsds")
    return real_data(data("hwf_expressions").parent, name, 0)


@comparison
def abduce():
    """The likeliest formula of a value under random probabilities, from Prolog rules."""
    random, train, kb = np.random.default_rng(0), split("train"), load_kb("formula.pl")
    chosen = train[random.choice(len(train), sized(4, 12), replace=False)]
    probs, size = (
        [softmax(random.normal(size=(len(each), 13)), 1) for each in chosen.X],
        f"{len(chosen)} formulas",
    )
    yield Row("compiling", "lengths 1 to 7", once(kb.prepare).seconds)
    seconds, best = fastest(lambda: np.array([each.log_probs[0] for each in kb.abduce(probs, chosen.Y)]))
    times, found = np.transpose([*map(partial(ABLKIT.call, ablkit_abduce), probs, chosen.Y)])
    assert (found < best + 1e-6).all(), "ABLkit found a likelier formula than ours"
    peer = f"ABLkit, stopped after {PATIENCE} s"
    yield Row("a formula", size, seconds / len(probs), "s", peer, times.mean())
    yield Row("as likely as ours", size, "", "%", peer, np.mean(found > best - 1e-6))


def ablkit_curve():
    """With its example's network and settings: its time so far, and its values right, after each segment."""
    from ablkit.bridge import SimpleBridge
    from ablkit.data.evaluation import SymbolAccuracy
    from ablkit.learning import ABLModel, BasicNN

    torch.manual_seed(0)
    layers, train, test, reasoner = [], split("train"), split("test"), ablkit_reasoner()
    for before, after, padding in (1, 32, 0), (32, 64, 2):
        layers += [nn.Conv2d(before, after, 5, padding=padding), nn.ReLU(), nn.MaxPool2d(2)]
        layers.append(nn.BatchNorm2d(after, eps=0.001, momentum=0.99))
    layers += [nn.Flatten(), nn.Linear(64 * 6 * 6, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU()]
    network, loss = (
        nn.Sequential(*layers, nn.Linear(84, len(SYMBOLS))),
        nn.CrossEntropyLoss(label_smoothing=0.2),
    )
    base = BasicNN(network, loss, torch.optim.Adam(network.parameters(), 1e-3), batch_size=128, num_epochs=3)
    bridge, seconds, curve = SimpleBridge(ABLModel(base), reasoner, [SymbolAccuracy()]), 0, []
    inputs = [[2 * image - 1 for image in each] for each in train.X]
    fields = inputs, [[*map(str, each)] for each in train.gt_pseudo_label], list(train.Y)

    def is_right(images, value):
        read = network.eval()(2 * torch.stack(list(images)) - 1).argmax(1)
        found = reasoner.kb.logic_forward([SYMBOLS[at] for at in read])
        return found is not None and abs(found - value) <= reasoner.kb.max_err

    # One call a segment is the same training as one call in all, and lets us test off the clock in between.
    for first in [*range(0, len(train), SEGMENT)] * sized(1, 3):
        part = [field[first : first + SEGMENT] for field in fields]
        seconds += once(partial(ablkit_train, bridge, part, loops=1, segment_size=SEGMENT)).seconds
        with torch.no_grad():
            curve.append((seconds, np.mean([*map(is_right, test.X, test.Y)])))
    return curve


@comparison(slow=True)
def learning():
    """Time to learn the symbols, compiling included, beside ABLkit's time to be first as good."""
    train, test, curve = split("train"), split("test"), ABLKIT.call(ablkit_curve)
    for name, epochs in [
        ("formula.pl", 1),
        ("formula.pl", 2),
        *sized([], [("formula.pl", 0.5), ("formula.lp", 1)]),
    ]:
        empty_cache()
        torch.manual_seed(0)
        seconds, bridge = once(lambda: learn(load_kb(name), train, epochs))
        right, size = bridge.test(test)["reasoning_accuracy"], f"epochs: {epochs}"
        matched = next((at for at, theirs in curve if theirs >= right), f"not in {curve[-1][0]:.0f} s")
        yield Row(f"`{name}`", size, seconds, "s", ABLKIT.name, matched)
        yield Row("its values right", size, right, "%", "ABLkit at its end", curve[-1][1])
