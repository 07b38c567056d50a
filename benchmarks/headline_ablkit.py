"""ABLkit 1.0's side of the headline: its MNIST addition example, with that example's settings.

`benchmarks.headline` runs this in ABLkit's own environment: MNIST_FOLDER PAIRS_FOLDER SEED METRICS_FILE.
"""

import gzip
import json
import sys
import time
from pathlib import Path

import numpy as np
import torch
from ablkit.bridge import SimpleBridge
from ablkit.data.evaluation import SymbolAccuracy
from ablkit.learning import ABLModel, BasicNN
from ablkit.reasoning import KBBase, Reasoner
from torch import nn

LOOPS, SEGMENT, RATE = 2, 0.01, 3e-4


class Sum(KBBase):
    def logic_forward(self, digits):
        return sum(digits)


def lenet5() -> nn.Module:
    layers: list[nn.Module] = []
    for before, after in (1, 6), (6, 16):
        layers += [nn.Conv2d(before, after, 5), nn.MaxPool2d(2), nn.ReLU(inplace=True)]
    layers.append(nn.Flatten())
    for before, after in (256, 120), (120, 84):
        layers += [nn.Linear(before, after), nn.ReLU()]
    return nn.Sequential(*layers, nn.Linear(84, 10))


def read_pairs(mnist: Path, prefix: str, pairs: Path) -> tuple[list, list, list]:
    pixels = gzip.decompress((mnist / f"{prefix}-images-idx3-ubyte.gz").read_bytes())[16:]
    digits = gzip.decompress((mnist / f"{prefix}-labels-idx1-ubyte.gz").read_bytes())[8:]
    images = torch.frombuffer(bytearray(pixels), dtype=torch.uint8).view(-1, 1, 28, 28).float()
    images.div_(255).sub_(0.1307).div_(0.3081)
    rows = np.loadtxt(pairs, dtype=int).tolist()
    return (
        [[images[a], images[b]] for a, b, _ in rows],
        [[digits[a], digits[b]] for a, b, _ in rows],
        [total for _, _, total in rows],
    )


def main(mnist: Path, pairs: Path, seed: int, out: Path) -> None:
    torch.manual_seed(seed)
    train = read_pairs(mnist, "train", pairs / "train_data.txt.gz")
    inputs, labels, sums = read_pairs(mnist, "t10k", pairs / "test_data.txt.gz")
    network = lenet5()
    optimizer = torch.optim.RMSprop(network.parameters(), lr=RATE, alpha=0.9)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, RATE, total_steps=round(LOOPS / SEGMENT), pct_start=0.15
    )
    loss = nn.CrossEntropyLoss(label_smoothing=0.2)
    model = ABLModel(BasicNN(network, loss, optimizer, scheduler=schedule, batch_size=32))
    bridge = SimpleBridge(model, Reasoner(Sum(list(range(10))), require_more_revision=0), [SymbolAccuracy()])

    start = time.perf_counter()
    # Given no validation data, it would test on the whole training set, which is not training time.
    bridge.train(train, val_data=[part[:2] for part in train], loops=LOOPS, segment_size=SEGMENT)
    seconds = time.perf_counter() - start

    with torch.no_grad():
        read = np.array([network.eval()(torch.stack(pair)).argmax(1).tolist() for pair in inputs])
    test = {"symbol_accuracy": (read == labels).mean(), "reasoning_accuracy": (read.sum(1) == sums).mean()}
    out.write_text(json.dumps({"test": test, "train_seconds": seconds}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]), Path(sys.argv[4]))
