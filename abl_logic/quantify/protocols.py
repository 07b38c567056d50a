"""Protocols: draw bags of known prevalence from labelled items."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import _safe_indexing, check_random_state

from abl_logic.checks import check_count
from abl_logic.errors import InputError
from abl_logic.quantify.checks import check_same_length, encode_labels

Seed = int | np.random.RandomState | None

MAX_BAGS = 100_000


def take(X: Any, items: np.ndarray) -> Any:
    """Rows of an array, tensor, list, table or sparse matrix."""
    if hasattr(X, "detach"):
        return X[items]
    return _safe_indexing(X.tocsr() if issparse(X) else X, items)


def shares(codes: np.ndarray, n_classes: int) -> np.ndarray:
    """The share of each of 0..n_classes-1 along the last axis."""
    return np.stack([(codes == code).mean(axis=-1) for code in range(n_classes)], axis=-1)


def draw_bags(
    codes: np.ndarray, prevalences: np.ndarray, size: int, rng: np.random.RandomState
) -> np.ndarray:
    """Positions [bags, size] in `codes`, drawn with replacement, as near each prevalence as `size` allows."""
    counts = np.floor(prevalences * size).astype(int)
    by_remainder = np.argsort(counts - prevalences * size, axis=1).argsort(axis=1)
    counts += by_remainder < size - counts.sum(axis=1, keepdims=True)
    wanted = np.repeat(np.indices(counts.shape)[1].ravel(), counts.ravel()).reshape(-1, size)
    available = np.bincount(codes)
    starts = available.cumsum() - available
    bags = np.argsort(codes, kind="stable")[starts[wanted] + rng.randint(available[wanted])]
    # Shuffled, or an item's place in its bag would give its class away.
    return np.take_along_axis(bags, rng.rand(*bags.shape).argsort(axis=1), axis=1)


@dataclass(frozen=True, kw_only=True)
class Protocol(ABC):
    """Bags of `bag_size` items. With an integer `random_state`, every call gives the same bags."""

    bag_size: int = 100
    random_state: Seed = 0

    def indices(self, y: Any) -> np.ndarray:
        """The items of each bag, as an array [bags, bag_size] of positions in `y`."""
        check_count("bag_size", self.bag_size)
        classes, codes = encode_labels(y)
        rng = check_random_state(self.random_state)
        return draw_bags(codes, self._prevalences(len(classes), rng), self.bag_size, rng)

    def bags(self, X: Any, y: Any) -> Iterator[tuple[Any, np.ndarray]]:
        """Yield each bag's items and its true prevalence, in the order of the sorted classes."""
        classes, codes = encode_labels(y)
        check_same_length(X, codes)
        for bag in self.indices(y):
            yield take(X, bag), shares(codes[bag], len(classes))

    @abstractmethod
    def _prevalences(self, n_classes: int, rng: np.random.RandomState) -> np.ndarray: ...


@dataclass(frozen=True, kw_only=True)
class APP(Protocol):
    """The artificial-prevalence protocol: `repeats` bags at each point of a grid on the simplex.

    More than 100,000 bags are refused. Items are drawn with replacement.
    """

    n_prevalences: int = 21
    repeats: int = 10

    def _prevalences(self, n_classes: int, rng: np.random.RandomState) -> np.ndarray:
        check_count("n_prevalences", self.n_prevalences, least=2)
        check_count("repeats", self.repeats)
        steps = self.n_prevalences - 1
        slots = steps + n_classes - 1
        total = math.comb(slots, n_classes - 1) * self.repeats
        if total > MAX_BAGS:
            raise InputError(
                f"a grid of {self.n_prevalences} prevalences over {n_classes} classes makes {total:,} bags, "
                f"and the limit is {MAX_BAGS:,}: lower n_prevalences or use UPP"
            )
        # Stars and bars: the gaps between the dividers are the classes' numbers of steps.
        dividers = np.array(list(combinations(range(slots), n_classes - 1)))
        grid = (np.diff(dividers, prepend=-1, append=slots) - 1) / steps
        return grid.repeat(self.repeats, axis=0)


@dataclass(frozen=True, kw_only=True)
class UPP(Protocol):
    """The uniform-prevalence protocol: `repeats` bags whose prevalences are uniform on the simplex."""

    repeats: int = 100

    def _prevalences(self, n_classes: int, rng: np.random.RandomState) -> np.ndarray:
        check_count("repeats", self.repeats)
        return rng.dirichlet(np.ones(n_classes), self.repeats)
