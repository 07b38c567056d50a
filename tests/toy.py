"""Tasks that a linear network learns in milliseconds: each input is its label's one-hot vector plus noise."""

from functools import cache

import numpy as np
import torch
from torch import nn

from abl_logic import ABLModel, AspKB, BasicNN

SUM = "result(A + B) :- digit(0, A), digit(1, B)."


@cache
def adding(values=4, engine="auto"):
    return AspKB.from_text(f"concept(digit, 0..{values - 1}). inputs(2). {SUM}", engine=engine)


def pictures(labels, values, seed=0, noise=0.1):
    generator = torch.Generator().manual_seed(seed)
    clean = nn.functional.one_hot(torch.as_tensor(labels), values).float()
    return clean + noise * torch.randn(clean.shape, generator=generator)


def sums(examples, values=4, seed=0, noise=0.1):
    """(X, gt_pseudo_label, Y) as one tensor and two arrays."""
    labels = np.random.default_rng(seed).integers(values, size=(examples, 2))
    return pictures(labels, values, seed, noise), labels, labels.sum(1)


def as_lists(data):
    X, labels, results = data
    return [list(inputs) for inputs in X], labels.tolist(), results.tolist()


def linear(values=4, reading=None, sureness=8.0):
    """A layer with no opinion, or one that reads the label i as `reading[i]`."""
    layer = nn.Linear(values, values)
    with torch.no_grad():
        layer.bias.zero_()
        layer.weight.copy_(0 if reading is None else sureness * torch.eye(values)[list(reading)].T)
    return layer


def wrap(network, rate=0.1, loss=None, kind=BasicNN, **options):
    optimizer = torch.optim.Adam(network.parameters(), rate)
    return kind(network, loss or nn.CrossEntropyLoss(), optimizer, **{"batch_size": 64} | options)


def blank_model(values=4, **options):
    return ABLModel(wrap(linear(values), **options))


class Parrot:
    """Gives each input back as its probabilities, and records what it is taught."""

    def __init__(self):
        self.lessons = []

    def fit(self, X, y):
        self.lessons.append((np.asarray(X).tolist(), np.asarray(y).tolist()))

    def predict(self, X):
        return self.predict_proba(X).argmax(1)

    def predict_proba(self, X):
        return np.asarray(X)

    @property
    def targets(self):
        return [targets for _, targets in self.lessons]
