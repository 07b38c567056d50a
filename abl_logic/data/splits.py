"""Splitting examples into training and held-out sets."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from abl_logic.data.examples import Dataset, Examples
from abl_logic.errors import InputError

log = logging.getLogger("abl_logic")
SPLITS = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
}


def read_splits(names: Sequence[Any], where: Callable[[int], str]) -> np.ndarray:
    splits = [SPLITS.get(str(name).strip().lower()) for name in names]
    if None in splits:
        example = splits.index(None)
        raise InputError(f"{where(example)}: the split is {str(names[example])!r}, not train, val or test")
    return np.array(splits)


def split(examples: Examples, splits: np.ndarray | None, test_share: float, seed: int) -> Dataset:
    """Split as `splits` says, or else hold out a share that has no input in common with the rest."""
    if splits is None:
        splits = _hold_out(examples.index, test_share, np.random.default_rng(seed))
    dataset = Dataset(*(examples[splits == name] for name in ("train", "val", "test")))
    if not len(dataset.train):
        raise InputError("no example is left to train on")
    if shared := np.count_nonzero(np.intersect1d(dataset.train.index, dataset.test.index) >= 0):
        log.warning("The given split has %d inputs in both training and test examples.", shared)
    return dataset


def _hold_out(index: np.ndarray, share: float, random: np.random.Generator) -> np.ndarray:
    """Examples give up their inputs to the test set in a random order, for as long as the share allows."""
    if share == 0:
        return np.full(len(index), "train")
    turns = np.broadcast_to(random.permutation(len(index))[:, None], index.shape)
    used = np.where(index >= 0, index, index[:, :1])
    given_up = np.full(index.max() + 1, len(index))
    np.minimum.at(given_up, used, turns)
    first, last = given_up[used].min(1), given_up[used].max(1)
    wanted = max(1, round(share * len(index)))
    # An example with inputs on both sides can serve neither; no more are lost than `wanted`.
    cut = min(np.sort(last)[wanted - 1] + 1, np.sort(first)[min(2 * wanted, len(index) - 1)])
    if cut == 0:
        raise InputError(
            "the examples are too few, or share too many inputs, for any to be held out: "
            "give them a split, or pass --test-share 0"
        )
    splits = np.select([last < cut, first >= cut], ["test", "train"], "")
    if lost := np.count_nonzero(splits == ""):
        log.warning(
            "Left out %d examples that share inputs with held-out ones; a split column avoids that.", lost
        )
    return splits
