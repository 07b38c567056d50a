"""Compiled queries, each over choices of its own, and their weights for a whole batch in one sweep."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from abl_logic.engines.diagram.diagram import FREE
from abl_logic.engines.engine import Request
from abl_logic.engines.programs.forest import Forest

Starts = Sequence[Sequence[int] | np.ndarray] | np.ndarray


class Circuit(NamedTuple):
    """A diagram in a forest. Its variables are choices, at least one, and its paths the worlds that count."""

    number: int
    sizes: tuple[int, ...]


class Sweep(NamedTuple):
    totals: np.ndarray  # [examples]: the log of the weight of the paths
    places: np.ndarray  # [examples, slots]: where each slot's score was found
    shares: np.ndarray  # [examples, slots]: each slot's share of the weight, which is the derivative


def sweep(forest: Forest, circuits: Sequence[Circuit], scores: np.ndarray, starts: Starts) -> Sweep:
    """`scores` is one flat array of log-weights. `starts[example][choice]` is where that choice's begin.

    An array of `starts` has a column for each choice of the example that has most.
    """
    kinds = {circuit.sizes for circuit in circuits}
    sizes = np.ones(max(map(len, kinds)), np.int64)
    for kind in kinds:
        np.maximum(sizes[: len(kind)], np.array(kind, np.int64), out=sizes[: len(kind)])
    if isinstance(starts, np.ndarray) or all(len(kind) == len(sizes) for kind in kinds):
        firsts = np.asarray(starts, np.int64)
    else:
        firsts = np.zeros((len(circuits), len(sizes)), np.int64)
        for row, mine in zip(firsts, starts, strict=True):
            row[: len(mine)] = mine
    engine = forest.engine(np.array([circuit.number for circuit in circuits]), sizes, len(sizes))
    # A slot that an example lacks lies on none of its paths, so any score will do there.
    places = firsts.repeat(sizes, axis=1) + (np.arange(sizes.sum()) - engine.offsets.repeat(sizes))
    np.minimum(places, len(scores) - 1, out=places)
    weights = scores.astype(np.float64, copy=False)[places]
    _, totals, shares = engine.posterior(Request(np.full(firsts.shape, FREE, np.int32), weights, np.inf))
    return Sweep(totals, places, shares)
