"""Recursion, and results that are compiled one by one: timed, and learned from."""

from functools import partial
from itertools import pairwise

import numpy as np
import torch

from abl_logic import ABLModel, AspKB, ListData, Recipe, cnn, load_dataset, load_kb, make_bridge
from benchmarks.harness import Peer, Row, comparison, fastest, once, race
from benchmarks.sides import ROOT

GRAPHILLION = Peer("Graphillion", "graphillion==2.1")
BATCH = 16


def graphillion(size, there, ends):
    from graphillion import GraphSet

    nodes = np.arange(size * size).reshape(size, size)
    edges = [pair for lines in (nodes, nodes.T) for line in lines.tolist() for pair in pairwise(line)]
    GraphSet.set_universe(sorted(edges), traversal="as-is")
    chances = [dict(zip(edges, row, strict=True)) for row in there.tolist()]
    return lambda: [*map(GraphSet.reliability, chances, ends)]


@comparison
def reachability():
    """The chance that two nodes of a grid are connected, beside Graphillion."""
    load_kb("addition").marginals(np.full((1, 2, 10), 0.1), [0])  # Imports are start-up, not compiling.
    random, any_ends = np.random.default_rng(0), (ROOT / "kb/reachability.lp").read_text()
    corners = any_ends.replace("#external", "%") + "source(0). target(size * size - 1)."
    for name, text, size in ("6x6, any two ends", any_ends, 6), ("8x8, corner to corner", corners, 8):
        seconds, kb = once(partial(AspKB.from_text, text, constants={"size": size}))
        yield Row("ready", name, seconds)
        ends, facts = [[0, size * size - 1]] * BATCH, None
        if text is any_ends:
            ends = [random.choice(size * size, 2, replace=False).tolist() for _ in ends]
            facts = [[f"source({a})", f"target({b})"] for a, b in ends]
        there = random.uniform(0.1, 0.9, (BATCH, 2 * size * (size - 1)))
        asked = np.stack([1 - there, there], 2), [True] * BATCH

        def ours(*_):
            return lambda: kb.log_prob(*asked, facts=facts).exp()

        peers = {GRAPHILLION: graphillion}
        yield from race(
            "probability, an example", name, ours, peers, size, there, ends, per=BATCH, atol=1e-12
        )
        yield Row(
            "marginals, an example", name, fastest(partial(kb.marginals, *asked, facts=facts)).seconds / BATCH
        )


@comparison
def order():
    """The order of 8 digits, which does not compile as a whole."""
    seconds, kb = once(lambda: load_kb("ordering"))
    yield Row("ready", "8 digits", seconds)
    random = np.random.default_rng(0)
    probs, results = random.dirichlet(np.ones(10), (576, 8)), random.integers(10, size=(576, 8))
    results = results.argsort(kind="stable")
    kb.marginals(probs[512:], results[512:])
    for name in "new", "known":
        seconds = once(lambda: kb.marginals(probs[:512], results[:512])).seconds
        yield Row(f"marginals of a {name} order", "8 digits", seconds / 512)


def labels_right(kb, shape, train, test):
    """After the default recipe, which sees no label."""
    recipe, (values,) = Recipe.suited_to(len(train), max(kb.lengths)), kb.concepts.values()
    bridge = make_bridge("posterior", ABLModel(recipe.wrap(cnn(shape, len(values), recipe.width))), kb)
    bridge.train(train, loops=recipe.epochs, segment_size=recipe.batch_size, shuffle=True, eval_interval=None)
    return bridge.test(test)["symbol_accuracy"]


@comparison(slow=True)
def learning():
    """Edges from connectedness, and digits from their order. A missing edge is a line with a gap."""
    torch.manual_seed(0)
    kb, count = load_kb("reachability"), 1200
    present, rows, gaps = torch.randint(2, (count, 60)), *torch.randint(1, 6, (2, count, 60, 1, 1))
    down, across = torch.arange(8)[:, None], torch.arange(8)
    is_drawn = present[..., None, None].bool() | (across < gaps) | (across > gaps + 1)
    images = (((down == rows) & is_drawn) + 0.15 * torch.randn(count, 60, 8, 8))[:, :, None]
    facts = [[f"source({a})", f"target({b})"] for a, b in torch.randint(36, (count, 2)).tolist()]
    results = [kb.deduce(labels, facts=ends) for labels, ends in zip(present.tolist(), facts, strict=True)]
    train = ListData(X=images[:1000], Y=results[:1000], facts=facts[:1000])
    test = ListData(X=images[1000:], gt_pseudo_label=present[1000:], Y=results[1000:], facts=facts[1000:])
    yield Row("edges right", "1,000 grids", labels_right(kb, (1, 8, 8), train, test), "%")

    data = load_dataset("digits", kb := load_kb("ordering"), seed=0)
    train, test = data.train.as_list_data(kb), data.test.as_list_data(kb)
    right = labels_right(kb, data.train.pool.shape, ListData(X=train.X, Y=train.Y), test)
    yield Row("digits right", f"{len(train):,} orders", right, "%")
