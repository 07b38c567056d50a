"""ABLkit 1.0's side of handwritten formulas, with its example's network and settings.

`benchmarks.formulas` runs this in ABLkit's own environment: EXAMPLES_FILE SEED LOOPS CURVE_FILE.
"""

import json
import sys
import time
from pathlib import Path

import torch
from ablkit.bridge import SimpleBridge
from ablkit.data.evaluation import SymbolAccuracy
from ablkit.learning import ABLModel, BasicNN
from ablkit.reasoning import KBBase, Reasoner
from torch import nn

DIGITS, OPERATORS = "123456789", "+-*/"
SYMBOLS = list(DIGITS + OPERATORS)
SEGMENT = 1000


class Formula(KBBase):
    def logic_forward(self, symbols):
        if not (set(symbols[::2]) <= set(DIGITS) and set(symbols[1::2]) <= set(OPERATORS)):
            return None
        return eval("".join(symbols))  # Only digits and operators get this far.


def symbol_net() -> nn.Module:
    """Its example's layers, for images of 28 by 28 pixels."""
    layers: list[nn.Module] = []
    for before, after, padding in (1, 32, 0), (32, 64, 2):
        layers += [nn.Conv2d(before, after, 5, padding=padding), nn.ReLU(), nn.MaxPool2d(2)]
        layers.append(nn.BatchNorm2d(after, eps=0.001, momentum=0.99))
    layers.append(nn.Flatten())
    for before, after in (64 * 6 * 6, 120), (120, 84):
        layers += [nn.Linear(before, after), nn.ReLU()]
    return nn.Sequential(*layers, nn.Linear(84, len(SYMBOLS)))


def main(examples: Path, seed: int, loops: int, out: Path) -> None:
    splits = torch.load(examples)
    train, test = splits["train"], splits["test"]
    images = 2 * train["images"] - 1
    train_inputs = [[images[at] for at in inputs] for inputs in train["inputs"]]
    data = train_inputs, list(map(list, train["formulas"])), train["values"]

    torch.manual_seed(seed)
    network, kb = symbol_net(), Formula(SYMBOLS)
    optimizer = torch.optim.Adam(network.parameters(), lr=1e-3)
    base = BasicNN(network, nn.CrossEntropyLoss(label_smoothing=0.2), optimizer, batch_size=128, num_epochs=3)
    bridge = SimpleBridge(ABLModel(base), Reasoner(kb), [SymbolAccuracy()])

    def accuracy() -> float:
        with torch.no_grad():
            read = torch.cat([network.eval()(2 * part - 1).argmax(1) for part in test["images"].split(256)])
        values = [
            kb.logic_forward([SYMBOLS[at] for at in read[inputs].tolist()]) for inputs in test["inputs"]
        ]
        right = [
            a is not None and abs(a - b) <= kb.max_err for a, b in zip(values, test["values"], strict=True)
        ]
        return sum(right) / len(right)

    # One call a segment is the same training as one call in all, and lets us test off the clock in between.
    curve, seconds = [], 0.0
    for first in list(range(0, len(train_inputs), SEGMENT)) * loops:
        part = [field[first : first + SEGMENT] for field in data]
        start = time.perf_counter()
        bridge.train(part, val_data=[field[:2] for field in part], loops=1, segment_size=SEGMENT)
        seconds += time.perf_counter() - start
        curve.append({"seconds": seconds, "accuracy": accuracy()})
    out.write_text(json.dumps(curve))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]), Path(sys.argv[4]))
