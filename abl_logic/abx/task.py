"""Which items are compared: the ON, BY and ACROSS conditions, laid out as ranges of sorted items.

A *site* is the items that agree on every BY and ACROSS column, and a *group* is one category at one site.
A *panel* is a group of A with a group of X. Each other group at A's site is a B, and makes a cell with it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from abl_logic.abx.arrays import joint_codes, label_codes, offsets, runs, spans
from abl_logic.abx.dataset import Dataset
from abl_logic.checks import check_count
from abl_logic.errors import BudgetError, InputError

_MOST_CELLS = 100_000_000


@dataclass(frozen=True)
class Subsampler:
    """Keep at most `max_size_group` items as a cell's A, B or X, and `max_x_across` X values for its A and B.

    `None` keeps all. A group keeps the same items in all its cells.
    """

    max_size_group: int | None = None
    max_x_across: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        check_count("seed", self.seed, 0)
        if self.max_size_group is not None:
            check_count("max_size_group", self.max_size_group, 2)
        if self.max_x_across is not None:
            check_count("max_x_across", self.max_x_across, 1)


class Task:
    """A and X share a value of `on`, and B has another. All three share the `by` columns.

    A and B also share the `across` columns, and X differs from them in each.
    X is never A. A cell is one combination of these values, and a task may have up to 100 million.
    """

    def __init__(
        self,
        dataset: Dataset,
        *,
        on: str,
        by: str | Sequence[str] | None = None,
        across: str | Sequence[str] | None = None,
        subsampler: Subsampler | None = None,
    ) -> None:
        self.dataset, self.on, self.by, self.across = dataset, on, as_names(by), as_names(across)
        self._check_conditions()
        subsampler = subsampler or Subsampler()
        random = np.random.default_rng(subsampler.seed)
        labels = dataset.labels
        category, block = label_codes(labels, [on]), label_codes(labels, self.by)
        across_codes = [label_codes(labels, [column]) for column in self.across]
        site = joint_codes(block, *across_codes)
        group = joint_codes(site, category)

        kept = _sample(group, subsampler.max_size_group, random)
        self.order = kept[np.argsort(group[kept], kind="stable")]
        self.group_bounds = runs(group[self.order])
        self.group_item = self.order[self.group_bounds[:-1]]  # One item that shows each group's labels.
        self.group_site = site[self.group_item]
        self.site_groups = runs(self.group_site)

        has_b = np.diff(self.site_groups)[self.group_site] > 1
        if self.across:
            a, x = _pairs_within(joint_codes(block, category)[self.group_item], np.flatnonzero(has_b))
            differs = np.all(
                [code[self.group_item[a]] != code[self.group_item[x]] for code in across_codes], 0
            )
            a, x = a[differs], x[differs]
            chosen = _sample(a, subsampler.max_x_across, random)
            self.panel_a, self.panel_x = a[chosen], x[chosen]
        else:
            self.panel_a = self.panel_x = np.flatnonzero(has_b & (np.diff(self.group_bounds) > 1))
        if not len(self.panel_a):
            raise InputError(
                f"no triplet fits {self._conditions()}: it takes two items with the same {on} and one with "
                "another, which meet every condition"
            )
        # A panel has a slot for each group at its site. That of A itself is no cell.
        self.panel_slots = offsets(np.diff(self.site_groups)[self.group_site[self.panel_a]])
        _check_cell_count(len(self))

    @cached_property
    def cell_groups(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Each cell's slot, and its groups of A, B and X."""
        widths = np.diff(self.panel_slots)
        a, x = np.repeat(self.panel_a, widths), np.repeat(self.panel_x, widths)
        b = spans(self.site_groups[self.group_site[self.panel_a]], widths)
        slots = np.flatnonzero(a != b)
        return slots, a[slots], b[slots], x[slots]

    @cached_property
    def cells(self) -> pl.DataFrame:
        """A row for each cell: the categories of A and B, the BY and ACROSS values, and X's ACROSS values."""
        _, a, b, x = self.cell_groups
        groups = self.dataset.labels[[self.on, *self.by, *self.across]][self.group_item]
        a_rows, x_rows = pl.Series(a, dtype=pl.UInt32), pl.Series(x, dtype=pl.UInt32)
        return pl.DataFrame(
            [
                groups[self.on].gather(a_rows),
                groups[self.on].gather(b).alias(f"{self.on}_b"),
                *(groups[name].gather(a_rows) for name in self.by + self.across),
                *(groups[name].gather(x_rows).alias(f"{name}_x") for name in self.across),
            ]
        )

    def __len__(self) -> int:
        return int(self.panel_slots[-1]) - len(self.panel_a)

    def __repr__(self) -> str:
        return f"Task({self._conditions()}, {len(self)} cells)"

    def _conditions(self) -> str:
        named = {"ON": [self.on], "BY": self.by, "ACROSS": self.across}
        return " ".join(f"{word} {', '.join(names)}" for word, names in named.items() if names)

    def _check_conditions(self) -> None:
        labels, conditions = self.dataset.labels, [self.on, *self.by, *self.across]
        for name in conditions:
            if name not in labels.columns:
                raise InputError(f"there is no label {name!r}: the dataset has {', '.join(labels.columns)}")
            if conditions.count(name) > 1:
                raise InputError(f"{name!r} is given more than once in {self._conditions()}")
            if name in ("score", "size", f"{self.on}_b", *(f"{column}_x" for column in self.across)):
                raise InputError(f"the table of cells has its own column {name!r}: rename that label")
            column = labels[name]
            if column.dtype.is_nested() or column.dtype == pl.Object:
                raise InputError(f"the label {name!r} must hold single values, not {column.dtype}")
            missing = (column.fill_nan(None) if column.dtype.is_float() else column).is_null()
            if missing.any():
                raise InputError(f"item {missing.arg_max()} has no value for {name!r}")


def as_names(names: str | Sequence[str] | None) -> list[str]:
    return [] if names is None else [names] if isinstance(names, str) else list(names)


def _sample(keys: np.ndarray, most: int | None, random: np.random.Generator) -> np.ndarray:
    """Ascending indices of at most `most` random entries for each key."""
    if most is None or not len(keys):
        return np.arange(len(keys))
    shuffled = random.permutation(len(keys))
    shuffled = shuffled[np.argsort(keys[shuffled], kind="stable")]
    bounds = runs(keys[shuffled])
    return np.sort(shuffled[spans(bounds[:-1], np.minimum(np.diff(bounds), most))])


def _pairs_within(keys: np.ndarray, firsts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each of the indices `firsts`, with every index that has the same key."""
    sizes = np.bincount(keys)
    partners = sizes[keys[firsts]]
    _check_cell_count(int(partners.sum()))
    return np.repeat(firsts, partners), np.argsort(keys, kind="stable")[
        spans(offsets(sizes)[keys[firsts]], partners)
    ]


def _check_cell_count(count: int) -> None:
    if count > _MOST_CELLS:
        raise BudgetError(
            f"the task has about {count:,} cells and the limit is {_MOST_CELLS:,}: "
            "add a BY condition, or use labels with fewer values"
        )
