"""`approximate=True` and `bounds` against the exact sums, on programs that also compile.

python -m benchmarks.approximations [number of random programs]

Listing is forbidden, and the random programs are held to tiny pieces, or nearly every answer would be exact.
"""

import sys

import numpy as np
from scipy.special import softmax

from abl_logic import AspKB, Limits
from benchmarks.common import print_table
from tests.puzzles import LATIN_SQUARES, colouring, queens, random_puzzle

LARGER = {
    "Latin square, 5x5": "#const n = 5. " + LATIN_SQUARES["pairs"],
    "10 queens": queens(10),
    "3 colours, 36 nodes, 50 edges": colouring(36, 50, 3),
    "4 colours, 20 nodes, 50 edges": colouring(20, 50, 4),
}


def compare(text, boosts, nodes, budget, seed):
    """For each boost of a consistent labelling above noise: the figures of `summary`."""
    exact, random = AspKB.from_text(text, engine="compiled"), np.random.default_rng(seed)
    kb = AspKB.from_text(text, engine="solver", limits=Limits(nodes=nodes, labellings=1))
    shape = len(boosts), kb.lengths[0], len(*kb.concepts.values())
    facts = [line.split(".")[0].split()[1] for line in text.splitlines() if line.startswith("#external")]
    options = {"facts": [[fact for fact in facts if random.random() < 0.7]] * len(boosts)}
    drawn = exact.sample(np.ones(shape), seed=seed, **options)
    truths = np.array([each[0] if each else [1] * shape[1] for each in drawn]) - 1
    probs = softmax(random.normal(size=shape) + np.reshape(boosts, (-1, 1, 1)) * np.eye(shape[2])[truths], 2)
    known = {"known": {next(iter(kb.concepts)): truths}}
    results = exact.query(shape[1], [None] * len(boosts), **options, **known).deduce(otherwise=None)
    results = [result or None if isinstance(result, list | dict) else result for result in results]
    total, marginals = (
        exact.log_prob(probs, results, **options).numpy(),
        exact.marginals(probs, results, **options),
    )
    low, high = (each.numpy() for each in kb.bounds(probs, results, budget, **options))
    estimate = kb.log_prob(probs, results, approximate=True, **options).numpy()
    found, possible = kb.marginals(probs, results, approximate=True, **options), total > -np.inf
    with np.errstate(invalid="ignore"):
        return np.column_stack(
            [
                (total < low) | (total > high),
                kb.is_exact(probs, results, **options),
                np.where(possible, high - low, 0),
                np.where(estimate == total, 0, abs(estimate - total)),
                *(abs(each - marginals).sum(2).mean(1) / 2 * possible for each in (found, probs)),
            ]
        )


def summary(name, figures):
    """The errors are over the answers that are not exact; that of marginals is their total variation."""
    rough = figures[figures[:, 1] == 0]
    errors = [np.median(rough[:, 2]), *rough[:, 3:].mean(0)] if len(rough) else ["-"] * 4
    return name, len(figures), int(figures[:, 0].sum()), f"{figures[:, 1].mean():.0%}", *errors


def rows(programs):
    figures = [
        compare(random_puzzle(seed, 6, 12), [seed % 3], 1 << 9 + seed % 4, 0.02, seed)
        for seed in range(programs)
    ]
    yield summary(f"{programs:,} random programs", np.concatenate(figures))
    for name, text in LARGER.items():
        yield summary(name, compare(text, [0, 0, 1, 1, 2, 2, 3, 3], Limits().nodes, 0.25, 0))


if __name__ == "__main__":
    header = ["Programs", "Examples", "Bounds broken", "Exact", "Median gap of bounds", "Error of log P"]
    print_table(
        [*header, "Error of marginals", "The same, ignoring the rules"], rows(int(*sys.argv[1:] or [1000]))
    )
