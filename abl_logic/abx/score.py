"""A task's error rates: by cell, collapsed to one number, and with a bootstrap interval."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from abl_logic.abx.arrays import label_codes
from abl_logic.abx.bootstrap import interval_around
from abl_logic.abx.constraints import Constraints, Filter
from abl_logic.abx.sweep import sweep
from abl_logic.abx.task import Task, as_names
from abl_logic.checks import check_count
from abl_logic.errors import InputError
from abl_logic.files import replacing

Levels = str | Sequence[str | Sequence[str]] | None


class Score:
    """The share of triplets in which X is nearer to B than to A; a tie counts one half. Chance is 0.5.

    The distance between two frames is one of these:

    - `"angular"`: arccos(cosine) / pi. A zero frame is at 0 from another, and at 0.5 from all else.
    - `"euclidean"`: the length of the difference.
    - `"kl_symmetric"`: half the sum of (p - q)(ln(p + 1e-6) - ln(q + 1e-6)). A negative value is an error.
    - `"identical"`: 0 if they are equal, else 1.

    Sequences are aligned by dynamic time warping: the least total cost, divided by the number of points on
    that path, which on a tie prefers the diagonal and then a step along A or B. Sequences of float32 are
    compared in float32, and all else in float64. Equal items always tie exactly.

    A triplet counts if all `constraints` are true of it; null is false. One that looks beyond a triplet, such
    as a mean, is refused. They are split at each `&`, and a part that reads all of A, B and X is evaluated
    for each triplet, which is the slowest case.

    `cells` has a row a cell, with `score` and `size`, its number of triplets. Both are null where constraints
    leave none, and no mean counts such a cell.
    """

    def __init__(self, task: Task, distance_name: str, *, constraints: Constraints | None = None) -> None:
        self.task, self.distance_name = task, distance_name
        self._filter = Filter(constraints, task.dataset.labels[task.order])
        tally = sweep(task, distance_name, self._filter)
        slots = task.cell_groups[0]
        self._sizes = tally.sizes[slots]
        self._errors = tally.halves[slots] / np.maximum(2 * self._sizes, 1)

    @cached_property
    def cells(self) -> pl.DataFrame:
        """The task's cells with their `score` and `size`, both null where no triplet is allowed."""
        cells = self.task.cells.with_columns(score=self._errors, size=self._sizes)
        return cells.with_columns(pl.when(pl.col("size") > 0).then(pl.col("score", "size")))

    def details(self, *, levels: Levels = None) -> pl.DataFrame:
        """The rows that are left once each of `levels` in turn is averaged away.

        X's `across` values are forgotten first. The order of the levels matters, and a tuple is one joint
        level.
        """
        table, row, shares = self._average(levels)
        return table.with_columns(
            score=np.bincount(row, shares * self._errors[self._filled]),
            size=np.bincount(row, self._sizes[self._filled]).astype(np.int64),
        )

    def collapse(self, *, levels: Levels = None, weighted: bool = False) -> float:
        """One error rate: the mean of `details(levels=levels)`, or if `weighted` the mean over triplets."""
        return self._mean(self._weights(levels, weighted))

    def confidence_interval(
        self,
        *,
        levels: Levels = None,
        weighted: bool = False,
        resample: str | None = None,
        confidence: float = 0.95,
        n_resamples: int = 2000,
        seed: int = 0,
    ) -> tuple[float, float]:
        """A bootstrap interval for `collapse`, over the items or over the values of the column `resample`.

        Triplets share items, so resampling triplets or cells would give intervals that are far too narrow.
        Resampling items speaks of new items from the same speakers, and `resample="speaker"` of new speakers.
        The bootstrap is linearised and widened by Student's t. With fewer than about 15 units a 95% interval
        covers nearer 90%, and a score with no errors has an interval of no width.
        """
        if not 0 < confidence < 1:
            raise InputError(f"confidence must lie between 0 and 1, not {confidence!r}")
        check_count("n_resamples", n_resamples, 2)
        check_count("seed", seed, 0)
        weights, random = self._weights(levels, weighted), np.random.default_rng(seed)
        centre = self._mean(weights)
        if resample is None:
            strata = self._item_influence(weights, centre)
        else:
            strata = [self._value_influence(weights, centre, resample)]
        low, high = np.clip(centre + interval_around(strata, confidence, n_resamples, random), 0, 1)
        return float(low), float(high)

    def write_csv(self, file: str | Path) -> None:
        """Write `cells`. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
        formula = r"^([=+\-@\t\r])"
        text = [
            name for name, dtype in self.cells.schema.items() if dtype in (pl.String, pl.Categorical, pl.Enum)
        ]
        cells = self.cells.with_columns(
            self.cells[name].cast(pl.String).str.replace(formula, "'$1") for name in text
        )
        cells.columns = pl.Series(cells.columns).str.replace(formula, "'$1").to_list()
        try:
            with replacing(Path(file)) as scratch:
                cells.write_csv(scratch)
        except OSError as error:
            raise InputError(f"cannot write {file}: {error}") from error

    def __repr__(self) -> str:
        return f"Score({self.task}, {self.distance_name}, {self._sizes.sum()} triplets)"

    @cached_property
    def _filled(self) -> np.ndarray:
        """The cells that hold a triplet: no mean counts the others."""
        if not self._sizes.any():
            raise InputError("the constraints leave no triplet in any cell")
        return np.flatnonzero(self._sizes)

    def _mean(self, weights: np.ndarray) -> float:
        return float(np.average(self._errors[self._filled], weights=weights))

    def _weights(self, levels: Levels, weighted: bool) -> np.ndarray:
        """The weight of each filled cell in the collapsed score. They sum to one."""
        if weighted and levels is not None:
            raise InputError("give either levels or weighted=True, not both")
        weights = self._sizes[self._filled] if weighted else self._average(levels)[2]
        return weights / weights.sum()

    def _average(self, levels: Levels) -> tuple[pl.DataFrame, np.ndarray, np.ndarray]:
        """The rows left after `levels`; and for each filled cell, its row and its share in that row."""
        conditions = self.task.by + self.task.across
        if levels is None and conditions:
            raise InputError(
                f"say how to average over {', '.join(conditions)}: pass levels={conditions} in the order "
                "that you want, or collapse with weighted=True"
            )
        table = self.task.cells[[self.task.on, f"{self.task.on}_b", *conditions]]
        if len(self._filled) < len(table):
            table = table[self._filled]
        row, shares = np.arange(len(table)), np.ones(len(table))
        for level in [levels] if isinstance(levels, str) else levels or []:
            for name in as_names(level):
                if name not in table.columns[2:]:
                    raise InputError(f"cannot average over {name!r}: the levels left are {table.columns[2:]}")
            keys = [name for name in table.columns if name not in as_names(level)]
            # No label can be called "size", so the name is free for the members of each new row.
            merged = table.with_row_index("size").group_by(keys, maintain_order=True).agg("size")
            counts = merged["size"].list.len().to_numpy()
            parent = np.empty(len(table), np.int64)
            parent[merged["size"].explode().to_numpy()] = np.repeat(np.arange(len(merged)), counts)
            table, row = merged[keys], parent[row]
            shares /= counts[row]
        return table, row, shares

    def _item_influence(self, weights: np.ndarray, centre: float) -> list[np.ndarray]:
        """The items' influence on the score, by category."""
        task = self.task
        per_triplet = np.zeros(task.panel_slots[-1])
        per_triplet[task.cell_groups[0][self._filled]] = weights / self._sizes[self._filled]
        influence = sweep(task, self.distance_name, self._filter, per_triplet, centre).influence
        category = label_codes(task.dataset.labels, [task.on])[task.order]
        return np.split(influence[np.argsort(category, kind="stable")], np.cumsum(np.bincount(category))[:-1])

    def _value_influence(self, weights: np.ndarray, centre: float, column: str) -> np.ndarray:
        """The influence on the score of each value of a BY or ACROSS column, through its cells."""
        task = self.task
        if column not in task.by + task.across:
            raise InputError(
                f"resample must be a BY or ACROSS column, one of {task.by + task.across}: {column!r}"
            )
        value = label_codes(task.dataset.labels, [column])[task.group_item]
        _, a, _, x = task.cell_groups
        roles = [a, x] if column in task.across else [a]
        values = np.concatenate([value[groups[self._filled]] for groups in roles])
        influence = np.bincount(values, np.tile(weights * (self._errors[self._filled] - centre), len(roles)))
        influence = influence[np.bincount(values) > 0]
        if len(influence) <= len(roles):
            raise InputError(f"too few values of {column!r} to resample: the cells hold {len(influence)}")
        # Leaving a value out takes away its cells in both roles, as in the jackknife.
        return influence * (len(influence) - 1) / (len(influence) - len(roles))
