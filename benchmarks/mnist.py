"""MNIST addition beside ABLkit's example. Every run is a new process, with no cached diagram."""

import gzip
from importlib import import_module

import numpy as np
import torch
from torch import nn

from benchmarks.harness import Row, apart, comparison, data, once, sized
from benchmarks.inputs import ABLKIT, ablkit_train, train


def read_pairs(prefix, split):
    pixels = gzip.decompress(data(f"mnist/{prefix}-images-idx3-ubyte.gz").read_bytes())[16:]
    digits = gzip.decompress(data(f"mnist/{prefix}-labels-idx1-ubyte.gz").read_bytes())[8:]
    images = torch.frombuffer(bytearray(pixels), dtype=torch.uint8).view(-1, 1, 28, 28).float()
    images.div_(255).sub_(0.1307).div_(0.3081)
    rows = np.loadtxt(data(f"mnist_add/{split}_data.txt.gz"), dtype=int).tolist()
    inputs, labels = ([[each[a], each[b]] for a, b, _ in rows] for each in (images, digits))
    return inputs, labels, [total for _, _, total in rows]


def lenet5():
    layers = []
    for before, after in (1, 6), (6, 16):
        layers += [nn.Conv2d(before, after, 5), nn.MaxPool2d(2), nn.ReLU(inplace=True)]
    layers.append(nn.Flatten())
    for before, after in (256, 120), (120, 84):
        layers += [nn.Linear(before, after), nn.ReLU()]
    return nn.Sequential(*layers, nn.Linear(84, 10))


def script(library, seed, evaluates):
    """The calls, network and settings of ABLkit's example, under either library. Seconds, and sums right."""
    bridges, metrics, learning, reasoning = (
        import_module(f"{library}.{name}") for name in ("bridge", "data.evaluation", "learning", "reasoning")
    )

    class Sum(reasoning.KBBase):
        def logic_forward(self, digits):
            return sum(digits)

    torch.manual_seed(seed)
    pairs, test, network, kb = (
        read_pairs("train", "train"),
        read_pairs("t10k", "test"),
        lenet5(),
        Sum([*range(10)]),
    )
    optimizer = torch.optim.RMSprop(network.parameters(), lr=3e-4, alpha=0.9)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-4, total_steps=200, pct_start=0.15)
    loss = nn.CrossEntropyLoss(label_smoothing=0.2)
    model = learning.ABLModel(learning.BasicNN(network, loss, optimizer, scheduler=schedule, batch_size=32))
    scores = [metrics.SymbolAccuracy(), metrics.ReasoningMetric(kb)]
    bridge = bridges.SimpleBridge(model, reasoning.Reasoner(kb, require_more_revision=0), scores)

    def learn():
        if not evaluates:
            return ablkit_train(bridge, pairs, loops=2, segment_size=0.01)
        bridge.train(pairs, loops=2, segment_size=0.01, save_interval=1, save_dir="weights")
        bridge.test(test)

    seconds = once(learn).seconds
    with torch.no_grad():
        sums = [network.eval()(torch.stack(pair)).argmax(1).sum().item() for pair in test[0]]
    return seconds, np.equal(sums, test[2]).mean()


def ours(seed, options):
    """The command, with a clock on compiling and training. As for ABLkit, evaluation is off the clock."""
    from abl_logic import SimpleBridge

    untimed, timings = SimpleBridge.train, []

    def timed(*arguments, **options):
        options |= {"val_data": None, "eval_interval": None}
        timings.append(once(lambda: untimed(*arguments, **options)))
        return timings[0].answer

    SimpleBridge.train = timed
    metrics = train("addition", "--data", data("mnist"), "--seed", seed, *options.split())
    return metrics["compile_seconds"] + timings[0].seconds, metrics["test"]["reasoning_accuracy"]


def rows(what, seeds, our_runs, their_runs):
    (seconds, sums), theirs = np.mean(our_runs, 0), np.mean(their_runs, 0)
    yield Row(what, f"seeds: {seeds}", seconds, "s", ABLKIT.name, theirs[0])
    yield Row("its sums right", f"seeds: {seeds}", sums, "%", ABLKIT.name, theirs[1])


@comparison
def addition():
    """Time to learn MNIST addition: `abl-logic train` beside ABLkit's example."""
    seeds = sized(2, 5)
    theirs = [apart(script, "ablkit", seed, False, peer=ABLKIT) for seed in range(seeds)]
    apart(train, "addition", "--epochs", 1)  # It fills Numba's cache.
    for options in ["--epochs 0.4", *sized([], ["--epochs 0.6", "--epochs 1.4 --model lenet5"])]:
        runs = [apart(ours, seed, options) for seed in range(seeds)]
        yield from rows(f"training, `{options}`", seeds, runs, theirs)


@comparison
def ported():
    """ABLkit's MNIST script under both libraries, with only the name changed."""
    seeds = sized(1, 3)
    theirs = [apart(script, "ablkit", seed, True, peer=ABLKIT) for seed in range(seeds)]
    runs = [apart(script, "abl_logic", seed, True) for seed in range(seeds)]
    yield from rows("training and testing", seeds, runs, theirs)
