"""Splitting examples into training and held-out sets.

Inputs are compared by their values, so repeated arrays and sentences, copies, links and the same pixels in
another format count as one. A lossy copy has other pixels. Examples that straddle the split are left out,
never more than the held-out share again, and the log counts them.

A fixed sign, such as a blank cell or a one-hot code, is needed on both sides, and stays there. That is an
input that occurs ten times or more and makes up half an average class, or is far more common than the rest;
among labelled inputs, it is a class's only content. Inputs that two splits share are counted in the log, the
report and `metrics.json`.
"""

import logging
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from abl_logic.data.batch import Batch
from abl_logic.data.dataset import Dataset
from abl_logic.errors import InputError

log = logging.getLogger("abl_logic")
REPEATS = 10  # An input that occurs less often is never taken for a fixed sign.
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


def split(
    examples: Batch, splits: np.ndarray | None, test_share: float, seed: int, symbols: int | None
) -> Dataset:
    """Split as `splits` says, or else hold out a share that has no input in common with the rest.

    Given how many `symbols` inputs can show, it compares their contents; otherwise their places in the pool.
    """
    if splits is None:
        index = _identities(examples, symbols, test_share) if symbols and test_share else examples.index
        splits = _hold_out(index, test_share, np.random.default_rng(seed))
    dataset = Dataset(*(examples[splits == name] for name in ("train", "val", "test")))
    if not len(dataset.train):
        raise InputError("no example is left to train on")
    return dataset


def _identities(examples: Batch, symbols: int, share: float) -> np.ndarray:
    """For each example, numbers for what no example on the other side may have, padded with -1.

    Those are its inputs, but for fixed signs such as a blank cell or a one-hot code: holding out a sign would
    keep its symbol from training. An example of nothing but signs counts as a whole.
    """
    _, codes, counts = np.unique(examples.contents(), return_inverse=True, return_counts=True)
    fills_a_class = (counts >= len(codes) / symbols / 2) | (len(counts) <= symbols)
    stands_out = (counts > share * len(examples)) & (counts >= 20 * np.median(counts))
    is_sign = (fills_a_class | stands_out) & (counts >= REPEATS)
    whole = np.full(examples.index.shape, -1)
    whole[examples.index >= 0] = codes
    if not is_sign.any():
        return whole
    index = np.sort(np.where(is_sign[whole], -1, whole), 1)[:, ::-1]
    plain = np.flatnonzero(index[:, 0] < 0)
    same = np.unique(whole[plain], axis=0, return_inverse=True)[1].ravel()
    is_lone = examples.lengths[plain] == 1
    index[plain, 0] = len(counts) + np.where(is_lone, len(plain) + plain, same)
    return index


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
