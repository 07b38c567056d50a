"""Lists with an entry for each example, and the same laid flat."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

from abl_logic.errors import InputError


def flatten(nested_list: Any) -> Any:
    """A list without its first level of lists and tuples. Anything else stays as it is."""
    if not isinstance(nested_list, list):
        return nested_list
    return [leaf for item in nested_list for leaf in (item if isinstance(item, list | tuple) else [item])]


def reform_list(flattened_list: Sequence[Any], structured_list: Sequence[Any]) -> list[Any]:
    """Undo `flatten`: the items of the first list, nested like the second."""
    if len(flattened_list) != (size := len(flatten(list(structured_list)))):
        raise InputError(f"{len(flattened_list)} items cannot fill a structure of {size}")
    items = iter(flattened_list)
    return [
        list(islice(items, len(part))) if isinstance(part, list | tuple) else next(items)
        for part in structured_list
    ]


def to_hashable(x: Any) -> Any:
    """The same, with lists as tuples at every depth."""
    return tuple(map(to_hashable, x)) if isinstance(x, list) else x


def tab_data_to_tuple(
    X: Any, y: Any, reasoning_result: Any = 0
) -> tuple[list[list[Any]], list[list[Any]], list[Any]] | None:
    """A table as `(X, gt_pseudo_label, Y)`: each row an example of one input, all with one result."""
    if X is None:
        return None
    if len(X) != len(y):
        raise InputError(f"X has {len(X)} rows, but y has {len(y)} labels")
    rows = X.to_numpy() if hasattr(X, "columns") else X  # A data frame iterates over its columns' names.
    return [[row] for row in rows], [[label] for label in y], [reasoning_result] * len(y)
