"""The learning methods on MNIST, with the default network and recipe: the share of digits right."""

from functools import cache, partial

import numpy as np
import torch

from abl_logic import (
    ABLModel,
    Reasoner,
    Recipe,
    SimpleBridge,
    SymbolAccuracy,
    cnn,
    load_classes,
    load_kb,
    make_bridge,
)
from abl_logic.data import Inputs
from abl_logic.data.making import make_dataset
from abl_logic.quantify import estimate_prevalence
from abl_logic.quantify.protocols import draw_bags
from benchmarks.harness import Row, comparison, data, sized


@cache
def mnist():
    return load_classes(str(data("mnist")))


def named(method, **options):
    return partial(make_bridge, method, **options)


def abl(**options):
    return lambda model, kb: SimpleBridge(model, Reasoner(kb, **options), [SymbolAccuracy()])


def digits_right(kb, make, train, test, count, seed, epochs=1, fits_a_step=1, **options):
    torch.manual_seed(seed)
    recipe = Recipe.suited_to(count, max(kb.lengths), epochs)
    network = cnn((1, 28, 28), len(kb.concepts["digit"]), recipe.width)
    bridge = make(ABLModel(recipe.wrap(network, fits_a_step=fits_a_step)), kb)
    options |= {"segment_size": recipe.batch_size, "shuffle": True, "eval_interval": None, "seed": seed}
    bridge.train(train, loops=epochs, **options)
    return bridge.test(test)["symbol_accuracy"]


def one_epoch(kb, make, seed, wrong_sums=0, **options):
    dataset = make_dataset(kb, mnist(), seed)
    train, test = dataset.train.as_list_data(kb), dataset.test.as_list_data(kb)
    if wrong_sums:
        random = np.random.default_rng([seed, 19])
        train.Y = (
            train.Y + random.integers(1, 19, len(train)) * (random.random(len(train)) < wrong_sums)
        ) % 19
    return digits_right(kb, make, train, test, len(train), seed, **options)


@comparison(slow=True)
def accuracy():
    """Every method after one epoch."""
    seeds, some_labels = range(sized(1, 3)), {"use_supervised_data": True, "labeled_ratio": 0.01}
    for name, what, make, options in [
        *(("addition", each, named(each), {}) for each in ("posterior", "abl")),
        ("addition", "a3bl, top 4", named("a3bl", top_k=4), {}),
        ("addition", "verification, top 3", named("verification", top_k=3), {"fits_a_step": 3}),
        *((kb, "verification", named("verification"), {}) for kb in ("addition", "equation", "sorted")),
        *(
            ("addition", f"abl, {by}", abl(dist_func=by), {})
            for by in ("avg_confidence", "hamming", "similarity")
        ),
        ("addition", "abl, min_posterior 0.3", abl(min_posterior=0.3), {}),
        ("addition", "abl, 1% labelled", named("abl"), some_labels),
        *(
            (kb, "20% of sums wrong", named("posterior"), {"wrong_sums": 0.2})
            for kb in ("addition", "noisy_addition")
        ),
    ]:
        right = np.mean([one_epoch(load_kb(name), make, seed, **options) for seed in seeds])
        yield Row(f"`{name}`, {what}", f"seeds: {len(seeds)}", right, "%")


@comparison(slow=True)
def stuck():
    """The share of seeds that end above 95% of digits, with recovery and without."""
    for digits in 1, 15, 100:
        kb = load_kb("long_addition", constants={"digits": digits}) if digits > 1 else load_kb("addition")
        seeds, run = range(sized(5, 40)), partial(one_epoch, kb, named("posterior"))
        ours, plain = (np.mean([run(seed, recover=each) > 0.95 for seed in seeds]) for each in (True, False))
        yield Row(f"{digits}-digit numbers", f"seeds: {len(seeds)}", ours, "%", "`recover=False`", plain)


def skewed(kb, method, prior, seed):
    """Each digit is 0.7 times as common as the one before it, in an order that the seed shuffles."""
    random = np.random.RandomState(seed)
    shares = random.permutation(0.7 ** np.arange(10))

    def sums(split, count):
        members = np.flatnonzero(mnist().splits == split)
        drawn = draw_bags(mnist().codes[members], shares[None] / shares.sum(), 2 * count, random)
        pairs = members[drawn].reshape(count, 2)
        return Inputs(mnist().pool, pairs), mnist().codes[pairs], mnist().codes[pairs].sum(1)

    (images, _, totals), test = sums("train", 5000), sums("test", 1000)
    make = named(method, prior=estimate_prevalence(kb, totals).prior["digit"] if prior else None)
    return digits_right(kb, make, (images, None, totals), test, len(totals), seed, epochs=2, recover=False)


@comparison(slow=True)
def prior():
    """Skewed digits with no recovery, aligned to a prior that is estimated from the sums."""
    kb, seeds = load_kb("addition"), range(sized(2, 5))
    for method in "abl", "posterior":
        ours, plain = (np.mean([skewed(kb, method, each, seed) for seed in seeds]) for each in (True, False))
        yield Row(method, f"seeds: {len(seeds)}", ours, "%", "no prior", plain)
