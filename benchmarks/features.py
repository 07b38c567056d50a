"""The workloads of `python -m benchmarks`. Each takes a size and returns the call to time."""

import contextlib
import io
import resource
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

import abl_logic
from benchmarks.common import best_seconds

rng = np.random.default_rng(0)


class Feature(NamedTuple):
    make: Callable[[int], Callable[[], object]]
    count: int
    unit: str

    @property
    def size(self) -> str:
        return f"{self.count:,} {self.unit}"


def three_digits(language: str, engine: str):
    """The largest of three digits times their sum: a task that nothing was tuned to."""
    if language == "Python":
        rules = {"logic_forward": lambda self, labels: max(labels) * sum(labels)}
        return type("Rules", (abl_logic.KBBase,), rules)(range(10), lengths=[3], engine=engine)
    suffix, text = {
        "ASP": (
            ".lp",
            "concept(d, 0..9). result(M * (A + B + C)) :- d(0, A), d(1, B), d(2, C), M = #max {A; B; C}.",
        ),
        "Prolog": (
            ".pl",
            "concept(d, D) :- between(0, 9, D). "
            "logic_forward([A, B, C], R) :- R is max(A, max(B, C)) * (A + B + C).",
        ),
    }[language]
    with tempfile.NamedTemporaryFile("w", suffix=suffix) as file:
        print(text, "inputs(3).", file=file, flush=True)
        return abl_logic.load_kb(file.name, engine=engine)


def query(name: str, language: str, engine: str, examples: int):
    kb, labels = three_digits(language, engine), rng.integers(10, size=(examples, 3))
    probs, results = rng.dirichlet(np.ones(10), (examples, 3)), labels.max(1) * labels.sum(1)
    return {
        "abduce": lambda: [answer.labels for answer in kb.abduce(probs, results)],
        "marginals": lambda: kb.marginals(probs, results),
        "sample": lambda: kb.sample(probs, results, 4),
        "deduce": lambda: [kb.deduce(each) for each in labels],
        "count": lambda: [kb.count(each) for each in results],
    }[name]


def bridge(method: str, nested: bool, examples: int):
    import torch

    kb, labels = three_digits("ASP", "compiled"), torch.randint(10, (examples, 3))
    inputs = torch.nn.functional.one_hot(labels) + 0.1 * torch.randn(examples, 3, 10)
    results = labels.amax(1) * labels.sum(1)
    data = ([list(each) for each in inputs], None, results.tolist()) if nested else (inputs, None, results)

    def train():
        network = torch.nn.Linear(10, 10)
        base = abl_logic.BasicNN(
            network, torch.nn.CrossEntropyLoss(), torch.optim.Adam(network.parameters(), 0.1), batch_size=192
        )
        abl_logic.make_bridge(method, abl_logic.ABLModel(base), kb).train(
            data, loops=1, segment_size=64, eval_interval=None
        )

    return train


def command(arguments: str, size: int):
    from abl_logic.cli import main

    def run():
        with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()):
            main(arguments.format(size=size, folder=folder).split(), standalone_mode=False)

    return run


def abx(items: int):
    import polars as pl

    from abl_logic.abx import Dataset, Score, Task

    labels, features = pl.DataFrame({"on": rng.integers(7, size=items)}), rng.normal(size=(items, 24))
    return lambda: Score(Task(Dataset.from_numpy(features, labels), on="on"), "angular").collapse(
        weighted=True
    )


def quantify(name: str, rows: int):
    from sklearn.datasets import make_classification
    from sklearn.linear_model import LogisticRegression

    from abl_logic import quantify

    inputs, labels = make_classification(rows, n_informative=6, n_classes=3, random_state=0)
    return lambda: getattr(quantify, name)(LogisticRegression()).fit(inputs, labels).predict(inputs)


def concept_search(images: int):
    from torch import nn

    from abl_logic import concepts

    shapes = concepts.draw_shapes(images)
    network = nn.Sequential(nn.Conv2d(1, 8, 5, 2), nn.ReLU(), nn.Conv2d(8, 16, 3, 2), nn.ReLU())

    def search():
        activations = concepts.Activations(network, shapes.images, layers=nn.ReLU)
        return concepts.exhaustive_search(concepts.ConceptData(activations, shapes.concepts))

    return search


FEATURES = {
    **{
        f"`{name}`, ASP, compiled": Feature(partial(query, name, "ASP", "compiled"), 100, "examples")
        for name in ("marginals", "sample", "deduce", "count")
    },
    **{
        f"`abduce`, {language}, {engine}": Feature(
            partial(query, "abduce", language, engine), 100, "examples"
        )
        for engine in ("compiled", "solver")
        for language in ("ASP", "Prolog", "Python")
    },
    **{
        f"bridge, `{method}`, {'nested lists' if nested else 'tensors'}": Feature(
            partial(bridge, method, nested), 2000, "examples"
        )
        for method, nested in [
            ("posterior", False),
            ("abl", False),
            ("abl", True),
            ("a3bl", False),
            ("verification", False),
        ]
    },
    "`abl-logic train addition`": Feature(
        partial(command, "train addition --epochs {size} --out {folder}"), 2, "epochs"
    ),
    "`abl-logic check long_addition`": Feature(
        partial(command, "check long_addition -c digits={size}"), 5, "digits"
    ),
    "ABX": Feature(abx, 400, "items"),
    **{name: Feature(partial(quantify, name), 1000, "rows") for name in ("EMQ", "KDEy", "QuaNet")},
    "exhaustive concept search": Feature(concept_search, 400, "images"),
}

if __name__ == "__main__":
    make, count, _ = FEATURES[sys.argv[1]]
    seconds = [best_seconds(make(size), within=0.1) for size in (count, 10 * count)]
    print(*seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
