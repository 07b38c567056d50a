"""A script for ABLkit 1.0 with the calls, network and settings of its MNIST example: DATA SEED METRICS_FILE.

`benchmarks.ported` runs it as it stands, and again with `abl_logic` for the library's name.
"""

import json
import sys
import time
from pathlib import Path

import torch
from ablkit.bridge import SimpleBridge
from ablkit.data.evaluation import ReasoningMetric, SymbolAccuracy
from ablkit.learning import ABLModel, BasicNN
from ablkit.reasoning import KBBase, Reasoner
from ablkit.utils import ABLLogger, print_log
from torch import nn


class Sum(KBBase):
    def logic_forward(self, digits):
        return sum(digits)


class LeNet(nn.Module):
    def __init__(self):
        super().__init__()
        stages = ([nn.Conv2d(*sizes, 5), nn.MaxPool2d(2), nn.ReLU(True)] for sizes in [(1, 6), (6, 16)])
        self.convolutions = nn.Sequential(*next(stages), *next(stages))
        self.dense = nn.Sequential(nn.Linear(256, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU())
        self.head = nn.Linear(84, 10)

    def extract_features(self, images):
        return self.convolutions(images)

    def forward(self, images):
        return self.head(self.dense(self.convolutions(images).view(-1, 256)))


def as_lists(images, digits):
    return [list(pair) for pair in images], digits.tolist(), digits.sum(1).tolist()


def main(data, seed, out):
    (train_images, train_digits), (images, digits) = torch.load(data)
    train, test = as_lists(train_images, train_digits), as_lists(images, digits)
    torch.manual_seed(seed)
    network, kb = LeNet(), Sum(list(range(10)))
    optimizer = torch.optim.RMSprop(network.parameters(), lr=3e-4, alpha=0.9)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-4, total_steps=200, pct_start=0.15)
    loss = nn.CrossEntropyLoss(label_smoothing=0.2)
    base = BasicNN(network, loss, optimizer, scheduler=schedule, device="cpu", batch_size=32, num_epochs=1)
    metrics = [SymbolAccuracy(prefix="sums"), ReasoningMetric(kb=kb, prefix="sums")]
    bridge = SimpleBridge(ABLModel(base), Reasoner(kb, max_revision=-1, require_more_revision=0), metrics)
    print_log("Learning digits from sums.", logger="current")
    weights = str(Path(ABLLogger.get_current_instance().log_dir, "weights"))

    start = time.perf_counter()
    bridge.train(train, loops=2, segment_size=0.01, save_interval=1, save_dir=weights)
    bridge.test(test)
    seconds = time.perf_counter() - start

    with torch.no_grad():
        read = network.eval()(images.flatten(0, 1)).argmax(1).view(-1, 2)
    right = {"digits": read == digits, "sums": read.sum(1) == digits.sum(1)}
    scores = {name: hits.double().mean().item() for name, hits in right.items()}
    Path(out).write_text(json.dumps(scores | {"seconds": seconds, "events": getattr(bridge, "events", [])}))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), sys.argv[3])
