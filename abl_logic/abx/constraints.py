"""Constraints on triplets: polars expressions over the labels, suffixed `_a`, `_b` and `_x`."""

import math
from collections.abc import Iterable, Iterator
from itertools import combinations

import numpy as np
import polars as pl

from abl_logic.abx.arrays import label_codes
from abl_logic.errors import InputError

Constraints = Iterable[pl.Expr]

_MOST_TABLE_ENTRIES = 250_000


def constraints_all_different(*columns: str) -> list[pl.Expr]:
    """A, B and X have three different values in each of `columns`."""
    return [
        pl.col(f"{column}_{one}") != pl.col(f"{column}_{other}")
        for column in columns
        for one, other in combinations("abx", 2)
    ]


class Term:
    """One condition. Where its columns have few values, it is evaluated once for each combination of them."""

    def __init__(self, expression: pl.Expr, labels: pl.DataFrame) -> None:
        self.expression = expression
        self.columns: dict[str, list[pl.Series]] = {}
        for name in dict.fromkeys(expression.meta.root_names()):
            self.columns.setdefault(name[-1], []).append(labels[name[:-2]].alias(name))
        self.codes = {
            role: label_codes(labels, [column.name[:-2] for column in columns])
            for role, columns in (self.columns or {"x": []}).items()  # A constant is a table of one entry.
        }
        self.table = None
        examples = [np.unique(code, return_index=True)[1] for code in self.codes.values()]
        if math.prod(map(len, examples)) <= _MOST_TABLE_ENTRIES:
            grids = np.meshgrid(*examples, indexing="ij")
            table = self._evaluate({role: grid.ravel() for role, grid in zip(self.codes, grids, strict=True)})
            self.table = table.reshape(grids[0].shape)

    def holds(self, items: dict[str, np.ndarray]) -> np.ndarray:
        if self.table is None:
            return self._evaluate(items)
        return self.table[tuple(code[items[role]] for role, code in self.codes.items())]

    def _evaluate(self, items: dict[str, np.ndarray]) -> np.ndarray:
        rows = pl.DataFrame(
            [column.gather(items[role]) for role in self.columns for column in self.columns[role]]
        )
        return _select(rows, self.expression).cast(pl.Boolean).fill_null(False).to_numpy()


class Filter:
    """The constraints, split at each `&` and sorted by the roles they read, so that most are pair masks."""

    def __init__(self, constraints: Constraints | pl.Expr | None, labels: pl.DataFrame) -> None:
        self.a_terms: list[Term] = []  # These read no B.
        self.b_terms: list[Term] = []  # These read B and no A.
        self.linking_terms: list[Term] = []
        listed = [constraints] if isinstance(constraints, pl.Expr | str) else constraints
        for constraint in listed or []:
            _check(constraint, labels)
            for expression in _conjuncts(constraint):
                term = Term(expression, labels)
                if "b" not in term.columns:
                    self.a_terms.append(term)
                else:
                    (self.linking_terms if "a" in term.columns else self.b_terms).append(term)
        self.links_all_three = any("x" in term.columns for term in self.linking_terms)

    @staticmethod
    def holds(terms: list[Term], **items: np.ndarray) -> np.ndarray:
        """Whether all `terms` are true of each of the pairs or triplets that `items` list by role."""
        return np.logical_and.reduce([term.holds(items) for term in terms])


def _check(constraint: object, labels: pl.DataFrame) -> None:
    if not isinstance(constraint, pl.Expr):
        raise InputError(f"a constraint must be a polars expression, not {constraint!r}")
    schema = pl.Schema({f"{name}_{role}": dtype for name, dtype in labels.schema.items() for role in "abx"})
    if constraint.meta.has_multiple_outputs():
        raise InputError(f"the constraint {constraint} must name its columns one by one")
    for name in constraint.meta.root_names():
        if name not in schema:
            raise InputError(
                f"a constraint reads {name!r}, which is not a label followed by _a, _b or _x; "
                f"the labels are {', '.join(labels.columns)}"
            )
        if schema[name].is_nested() or schema[name] == pl.Object:
            raise InputError(
                f"a constraint reads {name!r}, which must hold single values, not {schema[name]}"
            )
    dtype = _select(pl.DataFrame(schema=schema), constraint).dtype
    if dtype != pl.Boolean:
        raise InputError(f"the constraint {constraint} gives {dtype}, not true or false")
    if constraint.meta.root_names() and not (
        constraint.meta.is_row_separable(schema=schema)
        and constraint.meta.is_length_preserving(schema=schema)
    ):
        raise InputError(
            f"the constraint {constraint} looks beyond one triplet: compute means, ranks and the like "
            "as columns of the labels"
        )


def _select(rows: pl.DataFrame, expression: pl.Expr) -> pl.Series:
    try:
        return rows.select(expression).to_series()
    except pl.exceptions.PolarsError as error:
        raise InputError(f"the constraint {expression} fails: {str(error).splitlines()[0]}") from error


def _conjuncts(expression: pl.Expr) -> Iterator[pl.Expr]:
    """The operands of nested `&` and `all_horizontal`: an expression is one if its inputs rebuild it so."""
    expression = expression.meta.undo_aliases()
    parts = expression.meta.pop()[::-1]
    if len(parts) > 1 and (
        expression.meta.eq(parts[0] & parts[1]) or expression.meta.eq(pl.all_horizontal(parts))
    ):
        for part in parts:
            yield from _conjuncts(part)
    else:
        yield expression
