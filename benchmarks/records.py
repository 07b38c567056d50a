"""Accuracy on MNIST beside the published records, by the command line with its defaults."""

import numpy as np

from benchmarks.harness import Row, apart, comparison, data, once, sized
from benchmarks.inputs import train


def rows(size, published, *arguments):
    def run(seed):
        return once(lambda: apart(train, *arguments, "--data", data("mnist"), "--seed", seed))

    seconds, runs = zip(*map(run, range(sized(1, 5))), strict=True)
    digits, sums = (
        np.mean([run["test"][f"{each}_accuracy"] for run in runs]) for each in ("symbol", "reasoning")
    )
    yield Row("sums right", size, sums, "%", "best published", published)
    yield Row("digits right", size, digits, "%")
    yield Row("the whole process", size, np.mean(seconds))


@comparison(slow=True)
def addition():
    """Sums of two numbers of up to 100 digits, after 15 epochs."""
    for digits, published in {1: 0.984, 4: 0.94, 15: 0.808, 100: 0.378}.items():
        task = ["long_addition", "-c", f"digits={digits}"] if digits > 1 else ["addition"]
        yield from rows(f"{digits}-digit numbers", published, *task, "--epochs", 15)


@comparison(slow=True)
def sums():
    """Sums of up to 256 digits, from 5,000 examples. The records are CTSketch's."""
    for digits, published in {16: 0.838, 64: 0.471, 256: 0.078}.items():
        yield from rows(f"{digits} digits", published, "sum", "-c", f"digits={digits}", "--examples", 5000)
