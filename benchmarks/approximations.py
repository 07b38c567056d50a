"""`approximate=True` and `bounds` against the exact sums, on programs that also compile.

Listing is forbidden, and the random programs are held to tiny pieces, or nearly every answer would be exact.
"""

import numpy as np
from scipy.special import softmax

from abl_logic import AspKB, Limits
from benchmarks.harness import Row, comparison, sized
from tests.puzzles import LATIN_SQUARES, colouring, queens, random_puzzle

LARGER = {
    "Latin square, 5x5": "#const n = 5. " + LATIN_SQUARES["pairs"],
    "10 queens": queens(10),
    "3 colours, 36 nodes, 50 edges": colouring(36, 50, 3),
    "4 colours, 20 nodes, 50 edges": colouring(20, 50, 4),
}


def errors(text, boosts, nodes, budget, seed):
    """For each boost of a consistent labelling above noise: the figures that `rows` sums up."""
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


def rows(name, figures):
    """The errors are over the answers that are not exact; that of marginals is their total variation."""
    yield Row("bounds broken", name, figures[:, 0].sum(), "")
    yield Row("exact answers", name, figures[:, 1].mean(), "%")
    if len(rough := figures[figures[:, 1] == 0]):
        yield Row("median gap of the bounds", name, np.median(rough[:, 2]), "")
        yield Row("error of log P", name, rough[:, 3].mean(), "")
        yield Row(
            "error of marginals", name, rough[:, 4].mean(), "", "ignoring the rules", rough[:, 5].mean()
        )


@comparison
def random_programs():
    """Estimates and bounds on seeded random programs."""
    seeds = range(sized(50, 1000))
    figures = [
        errors(random_puzzle(seed, 6, 12), [seed % 3], 1 << 9 + seed % 4, 0.02, seed) for seed in seeds
    ]
    yield from rows(f"{len(seeds):,} programs", np.concatenate(figures))


@comparison(slow=True)
def puzzles():
    """Estimates and bounds on larger puzzles."""
    for name, text in LARGER.items():
        yield from rows(name, errors(text, [0, 0, 1, 1, 2, 2, 3, 3], Limits().nodes, 0.25, 0))
