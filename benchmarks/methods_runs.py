"""One training run on MNIST with the default network and recipe, as the accuracy benchmarks make it."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch

from abl_logic import ABLModel, ListData, load_classes
from abl_logic.bridge import SimpleBridge
from abl_logic.data.making import Classes, make_dataset
from abl_logic.knowledge import KnowledgeBase
from abl_logic.learning.networks import cnn
from abl_logic.learning.recipe import Recipe

MakeBridge = Callable[[ABLModel, KnowledgeBase], SimpleBridge]


@cache
def mnist(folder: Path | None) -> Classes:
    return load_classes(str(folder or "mnist"))


def train_on_mnist(
    folder: Path | None,
    kb: KnowledgeBase,
    make: MakeBridge,
    seed: int,
    *,
    epochs: float = 1,
    fits_a_step: int = 1,
    wrong_sums: float = 0,
    **options: Any,
) -> tuple[SimpleBridge, ListData]:
    """The trained bridge and the test examples. `wrong_sums` of the training sums become another sum."""
    dataset = make_dataset(kb, mnist(folder), seed)
    train, test = dataset.train.as_list_data(kb), dataset.test.as_list_data(kb)
    if wrong_sums:
        random = np.random.default_rng([seed, 19])
        errors = random.integers(1, 19, len(train)) * (random.random(len(train)) < wrong_sums)
        train.Y = (train.Y + errors) % 19
    torch.manual_seed(seed)
    recipe = Recipe.suited_to(len(train), max(kb.lengths), epochs)
    network = cnn((1, 28, 28), len(kb.concepts["digit"]), recipe.width)
    bridge = make(ABLModel(recipe.wrap(network, fits_a_step=fits_a_step)), kb)
    bridge.train(
        train,
        loops=epochs,
        segment_size=recipe.batch_size,
        shuffle=True,
        eval_interval=None,
        seed=seed,
        **options,
    )
    return bridge, test
