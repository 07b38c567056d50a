"""`.item` files, which list stretches of recordings with their labels, and the feature files they name."""

import gzip
import math
import pickle
from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal, InvalidOperation, localcontext
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from abl_logic.errors import InputError

_HALF = Decimal("0.5")


class Cut(NamedTuple):
    """The frames `start:stop` that a line of an item file takes from its recording."""

    item: int
    line: int
    start: int
    stop: int


def read_items(
    path: Path, frequency: float | str | Decimal, file_col: str, onset_col: str, offset_col: str
) -> tuple[pl.DataFrame, dict[str, list[Cut]]]:
    """The file's table, and its cuts by recording."""
    rate = _decimal(str(frequency), "the frequency")
    if not rate:
        raise InputError("the frequency must be above 0")
    header, rows = _read_table(path, [file_col, onset_col, offset_col])
    file_at, onset_at, offset_at = map(header.index, (file_col, onset_col, offset_col))
    cuts = defaultdict(list)
    # Binary floats would move the boundaries that fall exactly on the middle of a frame.
    with localcontext(prec=80):
        for item, (line, row) in enumerate(rows.items()):
            try:
                onset, offset = _decimal(row[onset_at], onset_col), _decimal(row[offset_at], offset_col)
                start, stop = math.ceil(onset * rate - _HALF), math.floor(offset * rate - _HALF) + 1
                if stop <= start:
                    raise InputError(f"no frame lies between {onset} s and {offset} s at {rate} Hz")
            except InputError as error:
                raise InputError(f"{path}, line {line}: {error}") from None
            cuts[row[file_at]].append(Cut(item, line, start, stop))
    columns = map(pl.Series, header, zip(*rows.values(), strict=True))
    return pl.DataFrame([column if column.name == file_col else _typed(column) for column in columns]), cuts


def _read_table(path: Path, required: list[str]) -> tuple[list[str], dict[int, list[str]]]:
    """The header, and the rows by line number."""
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as text:
            rows = {number: fields for number, line in enumerate(text, 1) if (fields := line.split())}
    except (OSError, EOFError, UnicodeError) as error:
        raise InputError(f"cannot read {path} as UTF-8 text: {error}") from error
    if len(rows) < 2:
        raise InputError(f"{path} lists no items")
    header = rows.pop(first := next(iter(rows)))
    if not set(required) <= set(header) or len(set(header)) < len(header):
        raise InputError(
            f"{path}, line {first}: the header must name {', '.join(required)} and the labels, "
            f"once each and separated by spaces, but it has {header}"
        )
    for line, row in rows.items():
        if len(row) != len(header):
            raise InputError(f"{path}, line {line}: {len(row)} fields where the header has {len(header)}")
    return header, rows


def _decimal(text: str, what: str) -> Decimal:
    try:
        if 0 <= (value := Decimal(text)) < 10**12:
            return value
    except InvalidOperation:
        pass
    raise InputError(f"{what} must be a number from 0 to 1e12, such as 0.25, not {text!r}")


def _typed(column: pl.Series) -> pl.Series:
    """The column as numbers, unless that would lose or merge values, or it holds codes such as 007."""
    if column.str.contains(r"^0\d").any():
        return column
    for dtype in (pl.Int64, pl.Float64):
        numbers = column.cast(dtype, strict=False)
        if not numbers.has_nulls() and numbers.is_finite().all() and numbers.n_unique() == column.n_unique():
            return numbers
    return column


def find_feature_files(root: Path, extension: str, names: Iterable[str]) -> dict[str, Path]:
    """The file of each recording, named by its path below `root` or, if that is unique, by its name alone."""
    extension = "." + extension.removeprefix(".")
    by_name = defaultdict(list)
    for path in root.rglob(f"*{extension}"):
        by_name[path.name].append(path)
    files = {}
    for name in names:
        exact = root / (name + extension)
        found = [exact] if exact.is_file() else sorted(by_name[name + extension])
        if not found:
            raise InputError(f"there is no {name}{extension} under {root}; are the root and extension right?")
        if len(found) > 1:
            raise InputError(f"the recording {name} could be {found[0]} or {found[1]}: give its path")
        files[name] = found[0]
    return files


def load_features(path: Path) -> Any:
    """The array in a `.npy` file, or the tensor in any other. Neither may run pickled code."""
    try:
        if path.suffix == ".npy":
            return np.load(path)
        import torch

        return torch.load(path, map_location="cpu", weights_only=True)
    except (OSError, EOFError, ValueError, RuntimeError, LookupError, pickle.UnpicklingError) as error:
        raise InputError(f"{path} holds no plain array or tensor; pass a feature_maker to read it") from error
