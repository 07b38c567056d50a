"""MNIST addition with skewed digits: what alignment to an estimated prior does, against a uniform one.

    python -m benchmarks.quantify_prior --mnist FOLDER

Each digit is 0.7 times as common as the one before it, in an order that the seed shuffles. Training sees
sums alone. The figures are symbol accuracy on test images with the same skew: mean (worst seed).
"""

import argparse
import logging
import time
from pathlib import Path

import numpy as np
import torch

from abl_logic.bridge import make_bridge
from abl_logic.data import Inputs, handwriting
from abl_logic.knowledge import load_kb
from abl_logic.learning import ABLModel
from abl_logic.learning.networks import cnn
from abl_logic.learning.recipe import Recipe
from abl_logic.quantify import ae, estimate_prevalence
from abl_logic.quantify.protocols import draw_bags
from benchmarks.common import print_table

# A bridge mends or restarts a stuck run by default, which can hide what the prior does.
RUNS = {"abl": ("abl", True), "abl, recover=False": ("abl", False), "posterior": ("posterior", True)}
PRIORS = ("none", "uniform", "estimated", "true")
TEST_SUMS = 1000


def skewed_sums(mnist, split, shares, count, rng):
    members = np.flatnonzero(mnist.splits == split)
    pairs = members[draw_bags(mnist.codes[members], shares[None], 2 * count, rng)].reshape(count, 2)
    digits = mnist.codes[pairs]
    return Inputs(mnist.pool, pairs), digits, digits.sum(axis=1)


def accuracy(kb, method, recover, prior, train, test, seed):
    torch.manual_seed(seed)
    images, _, sums = train
    recipe = Recipe.suited_to(len(sums), 2, epochs=2)
    bridge = make_bridge(method, ABLModel(recipe.wrap(cnn((1, 28, 28), 10, recipe.width))), kb, prior=prior)
    options = {"eval_interval": None, "shuffle": True, "seed": seed, "recover": recover}
    bridge.train((images, None, sums), loops=recipe.epochs, segment_size=recipe.batch_size, **options)
    return bridge.test(test)["symbol_accuracy"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--mnist", type=Path, help="a folder of MNIST's idx files; downloaded if not given")
    parser.add_argument("--sums", type=int, default=5000)
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    logging.basicConfig(level=logging.WARNING)
    mnist, kb = (
        handwriting.read_idx_folder(options.mnist or handwriting.download_mnist()),
        load_kb("addition"),
    )
    estimate_prevalence(kb, [0])  # compiles, so that the time below is EM's
    accuracies, estimates = np.empty((len(RUNS), len(PRIORS), options.seeds)), []
    for seed in range(options.seeds):
        rng = np.random.RandomState(seed)
        shares = rng.permutation(0.7 ** np.arange(10))
        shares /= shares.sum()
        train = skewed_sums(mnist, "train", shares, options.sums, rng)
        test = skewed_sums(mnist, "test", shares, TEST_SUMS, rng)
        start = time.process_time()
        estimated = estimate_prevalence(kb, train[2]).prior["digit"]
        estimates.append([time.process_time() - start, ae(shares, estimated), ae(shares, np.full(10, 0.1))])
        for row, run in enumerate(RUNS.values()):
            for column, prior in enumerate([None, "uniform", estimated, shares]):
                accuracies[row, column, seed] = 100 * accuracy(kb, *run, prior, train, test, seed)
    header = ["CPU seconds to estimate", "Absolute error of the estimate", "Of a uniform prior"]
    print_table(header, [np.mean(estimates, axis=0).tolist()])
    cells = [[f"{runs.mean():.1f}% ({runs.min():.1f}%)" for runs in row] for row in accuracies]
    rows = ([method, *row] for method, row in zip(RUNS, cells, strict=True))
    print_table(["Method", *(f"Prior: {prior}" for prior in PRIORS)], rows)


if __name__ == "__main__":
    main()
