"""Recursion, results compiled one by one, and values that every position reads: timed and learned from.

python -m benchmarks.structure [graphs] [order] [flags] [edges] [digits]
"""

import argparse
import itertools
import json
import os
import subprocess
import tempfile
import time

import numpy as np
import torch

from abl_logic import ABLModel, AspKB, ListData, Recipe, cnn, load_dataset, load_kb, make_bridge
from benchmarks.common import ROOT, best_seconds, peer_python, print_table

RELIABILITY = """
import json, sys
from graphillion import GraphSet
edges, probs, ends = json.load(sys.stdin)
GraphSet.set_universe(sorted(map(tuple, edges)), traversal="as-is")
print(GraphSet.reliability(dict(zip(map(tuple, edges), probs)), ends))
"""


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def grid_edges(size):
    nodes = np.arange(size * size).reshape(size, size)
    return [
        pair for lines in (nodes, nodes.T) for line in lines.tolist() for pair in itertools.pairwise(line)
    ]


def graphs(options):
    python, rng = options.graphillion or peer_python("graphillion"), np.random.default_rng(0)
    any_ends = (ROOT / "kb/reachability.lp").read_text()
    corners = any_ends.replace("#external", "%") + "source(0). target(size * size - 1)."
    for name, text, size in ("any two ends", any_ends, 6), ("corner to corner", corners, 8):
        kb, seconds = timed(lambda text=text, size=size: AspKB.from_text(text, constants={"size": size}))
        yield f"{size}x{size} grid, {name}", "ready, s", seconds
        edges, is_given = grid_edges(size), text is any_ends
        ends = [
            rng.choice(size * size, 2, replace=False).tolist() if is_given else [0, size * size - 1]
            for _ in range(64)
        ]
        facts = [[f"source({a})", f"target({b})"] for a, b in ends] if is_given else None
        there = rng.uniform(0.1, 0.9, (64, len(edges)))
        probs = np.stack([1 - there, there], axis=2)
        asked = [json.dumps([edges, there[row].tolist(), ends[row]]) for row in range(3)]
        theirs = [
            float(subprocess.check_output([python, "-c", RELIABILITY], input=each, text=True))
            for each in asked
        ]
        ours = kb.log_prob(probs, [True] * 64, facts=facts).exp()[:3].numpy()
        yield "", "largest difference from Graphillion", float(np.abs(ours - theirs).max())
        seconds = best_seconds(
            lambda kb=kb, probs=probs, facts=facts: kb.marginals(probs, [True] * 64, facts=facts)
        )
        yield "", "marginals, ms an example", seconds / 64 * 1e3


def order(_):
    kb, seconds = timed(lambda: load_kb("ordering"))
    yield "The order of 8 digits", "ready, s", seconds
    rng = np.random.default_rng(0)
    probs, results = (
        rng.dirichlet(np.ones(10), (576, 8)),
        rng.integers(10, size=(576, 8)).argsort(kind="stable"),
    )
    kb.marginals(probs[512:], results[512:])
    for name in "new", "known":
        seconds = timed(lambda: kb.marginals(probs[:512], results[:512]))[1]
        yield "", f"marginals of a {name} order, ms an example", seconds / 512 * 1e3


def flags(_):
    for name, digits in ("subtraction", 200), ("subtraction", 1000), ("checksum", 50), ("checksum", 200):
        path, constants = ROOT / f"benchmarks/kb/{name}.lp", {"digits": digits}
        kb, seconds = timed(lambda path=path, constants=constants: load_kb(path, constants=constants))
        assert kb.engine == "compiled", kb.engine_reason
        yield f"{name.capitalize()}, {digits:,} digits", "ready, s", seconds


def learned(kb, shape, train, test):
    """The share of held-out labels that are right after the default recipe, which sees none."""
    recipe = Recipe.suited_to(len(train), max(kb.lengths))
    (values,) = kb.concepts.values()
    bridge = make_bridge("posterior", ABLModel(recipe.wrap(cnn(shape, len(values), recipe.width))), kb)
    bridge.train(train, loops=recipe.epochs, segment_size=recipe.batch_size, shuffle=True, eval_interval=None)
    return 100 * bridge.test(test)["symbol_accuracy"]


def edges(_):
    """An edge is a noisy 8x8 drawing of a line, which has a gap if the edge is missing."""
    kb, count = load_kb("reachability"), 1200
    present, rows, gaps = torch.randint(2, (count, 60)), *torch.randint(1, 6, (2, count, 60, 1, 1))
    down, across = torch.arange(8)[:, None], torch.arange(8)
    is_drawn = present[..., None, None].bool() | (across < gaps) | (across > gaps + 1)
    images = (((down == rows) & is_drawn) + 0.15 * torch.randn(count, 60, 8, 8))[:, :, None]
    facts = [[f"source({a})", f"target({b})"] for a, b in torch.randint(36, (count, 2)).tolist()]
    results = [kb.deduce(labels, facts=ends) for labels, ends in zip(present.tolist(), facts, strict=True)]
    train = ListData(X=images[:1000], Y=results[:1000], facts=facts[:1000])
    test = ListData(X=images[1000:], gt_pseudo_label=present[1000:], Y=results[1000:], facts=facts[1000:])
    yield "1,000 drawn 6x6 grids", "edges right, %", learned(kb, (1, 8, 8), train, test)


def digits(_):
    kb = load_kb("ordering")
    data = load_dataset("digits", kb, seed=0)
    train, test = data.train.as_list_data(kb), data.test.as_list_data(kb)
    accuracy = learned(kb, data.train.pool.shape, ListData(X=train.X, Y=train.Y), test)
    yield f"{len(train):,} orders of scikit-learn's digits", "digits right, %", accuracy


if __name__ == "__main__":
    tasks = {task.__name__: task for task in (graphs, order, flags, edges, digits)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(tasks))
    parser.add_argument("--graphillion", help="a Python that has it, in place of one that is set up")
    options = parser.parse_args()
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as cache:
        os.environ["ABL_LOGIC_CACHE"] = cache
        load_kb("addition").marginals(np.full((1, 2, 10), 0.1), [0])  # Imports are start-up, not compiling.
        print_table(
            ["Task", "Measure", "Value"], (row for name in options.tasks for row in tasks[name](options))
        )
