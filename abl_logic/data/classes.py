"""Inputs whose classes are known, from which examples are made."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from abl_logic.data.inputs import Inputs
from abl_logic.data.pools import Pool
from abl_logic.data.rows import padded
from abl_logic.errors import InputError


@dataclass(frozen=True)
class Classes:
    """Input i of `pool` is of the class `names[codes[i]]`, and belongs to `splits[i]`."""

    pool: Pool
    names: Sequence[str]
    codes: np.ndarray
    splits: np.ndarray | None = None

    def holding_out(self, share: float, seed: int, by_contents: bool = True) -> "Classes":
        """With `share` of each class as its test split, unless it has a split already.

        Copies of an input stay together, except in a class that has nothing but copies of one.
        """
        if self.splits is not None:
            return self
        leaders = places = np.arange(len(self.codes))
        if by_contents and share:
            _, firsts, contents = np.unique(self.pool.contents, return_index=True, return_inverse=True)
            pairs = np.unique(contents * len(self.names) + self.codes)
            is_varied = np.bincount(pairs % len(self.names)) > 1
            leaders = np.where(is_varied[self.codes], firsts[contents], places)
        splits, random = np.full(len(self.codes), "train"), np.random.default_rng(seed)
        codes = np.where(leaders == places, self.codes, -1)
        for code in range(len(self.names)):
            members = random.permutation(np.flatnonzero(codes == code))
            splits[members[: min(int(np.ceil(share * len(members))), len(members) - 1)]] = "test"
        return replace(self, splits=splits[leaders])

    def draw(
        self, rows: Sequence[Sequence[Any]], split: str = "train", seed: int = 0, per_class: int | None = None
    ) -> Inputs:
        """An example for each row of class names, from at most `per_class` of a class's inputs."""
        wanted = np.array([str(name) for row in rows for name in row])
        inputs, random = np.empty(len(wanted), np.int64), np.random.default_rng(seed)
        for name in np.unique(wanted).tolist():
            code = self.names.index(name) if name in self.names else -1
            members = np.flatnonzero((self.codes == code) & (self.splits == split))
            if not len(members):
                raise InputError(f"no {split} input has the class {name}: {list(self.names)}")
            deck, places = Deck(random.permutation(members)[:per_class], random), wanted == name
            inputs[places] = deck.deal(int(places.sum()))
        return Inputs(self.pool, padded(inputs, np.array([len(row) for row in rows])))


class Deck:
    """Deals inputs in a random order, and none again until all have been dealt."""

    def __init__(self, cards: np.ndarray, random: np.random.Generator) -> None:
        self._cards, self._random, self._left = cards, random, cards[:0]

    def deal(self, count: int) -> np.ndarray:
        rounds = max(0, -((len(self._left) - count) // len(self._cards)))
        pile = np.concatenate([self._left, *(self._random.permutation(self._cards) for _ in range(rounds))])
        self._left = pile[count:]
        return pile[:count]
