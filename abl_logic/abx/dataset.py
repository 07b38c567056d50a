"""The items to compare: a table of labels, and one or more frames of features for each row."""

from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from abl_logic.abx.arrays import offsets, spans
from abl_logic.abx.items import find_feature_files, load_features, read_items
from abl_logic.errors import BudgetError, InputError
from abl_logic.knowledge.values import as_array

Labels = pl.DataFrame | Mapping[str, Sequence[Any] | np.ndarray]


class Dataset:
    """Item i has the labels `labels[i]` and the frames `dataset[i]`. Make one with a `from_` method."""

    def __init__(self, frames: np.ndarray, lengths: np.ndarray, labels: Labels) -> None:
        try:
            if isinstance(labels, Mapping):
                labels = {name: as_array(v) if hasattr(v, "detach") else v for name, v in labels.items()}
            self.labels = pl.DataFrame(labels)
        except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
            raise InputError(f"the labels do not form a table: {error}") from error
        if len(self.labels) != len(lengths):
            raise InputError(f"there are features for {len(lengths)} items and labels for {len(self.labels)}")
        if not frames.size:
            raise InputError(f"the dataset is empty: its frames have the shape {frames.shape}")
        if not lengths.all():
            raise InputError(f"item {lengths.argmin()} has no frames")
        self.frames, self.lengths, self.starts = frames, lengths.astype(np.int64), offsets(lengths)[:-1]
        self.lowest, self.highest = float(frames.min()), float(frames.max())
        if not np.isfinite([self.lowest, self.highest]).all():
            raise InputError(f"features must be finite, but {self.describe_first(~np.isfinite(frames))}")

    @classmethod
    def from_numpy(cls, features: Any, labels: Labels) -> Self:
        """From an array or tensor `[items, dim]` or `[items, frames, dim]`, or a list of `[frames, dim]`.

        The features are copied. A flat array gives one number an item.
        `labels` is a polars table or a dict of columns, with a row for each item.
        """
        if isinstance(features, list | tuple) and features:
            items = [_numbers(item, f"item {i}") for i, item in enumerate(features)]
            return cls(*_join([np.atleast_2d(item) for item in items]), labels)
        array = _numbers(features, "the features")
        if not 1 <= array.ndim <= 3:
            raise InputError(
                f"features must be [items, dim] or [items, frames, dim], not {list(array.shape)}"
            )
        length, dim = array.shape[1] if array.ndim == 3 else 1, array.shape[-1] if array.ndim > 1 else 1
        return cls(array.copy().reshape(len(array) * length, dim), np.full(len(array), length), labels)

    @classmethod
    def from_item(
        cls,
        item: str | Path,
        root: str | Path,
        frequency: float | str | Decimal,
        *,
        feature_maker: Callable[[Path], Any] = load_features,
        extension: str = ".pt",
        file_col: str = "#file",
        onset_col: str = "onset",
        offset_col: str = "offset",
    ) -> Self:
        """Items cut out of feature files that hold `frequency` frames a second.

        The file `item` is UTF-8, separated by spaces or tabs, and may end in `.gz`. It has a header such as
        `#file onset offset #phone speaker`; `file_col`, `onset_col` and `offset_col` rename the first three.
        A label that holds only numbers is read as numbers, unless one has a leading zero.

        An item takes the frames from ceil(onset f - 1/2) to floor(offset f - 1/2) inclusive, in decimal
        arithmetic. One with no frame, or past the end of its file, is an error.

        `#file` is a path below `root` without its `extension`, or a name that only one file there has. `.pt`
        and `.npy` files load without running pickled code, and `feature_maker(path)` reads anything else.
        """
        labels, cuts = read_items(Path(item), frequency, file_col, onset_col, offset_col)
        lengths = np.array([cut.stop - cut.start for cut in sorted(chain(*cuts.values()), key=itemgetter(0))])
        bounds, frames = offsets(lengths).tolist(), None
        for name, path in find_feature_files(Path(root), extension, cuts).items():
            recording = _numbers(feature_maker(path), str(path))
            recording = recording[:, None] if recording.ndim == 1 else recording
            if recording.ndim != 2 or (frames is not None and recording.shape[1] != frames.shape[1]):
                dim = "dim" if frames is None else frames.shape[1]
                raise InputError(f"{path}: features must be [frames, {dim}], not {list(recording.shape)}")
            if (last := max(cuts[name], key=lambda cut: cut.stop)).stop > len(recording):
                raise InputError(
                    f"{item}, line {last.line}: the item needs {last.stop} frames and {path} has "
                    f"{len(recording)}; is the frequency {frequency} right?"
                )
            if frames is None:
                frames = _room_for(bounds[-1], recording)
            frames = frames.astype(np.result_type(frames, recording), copy=False)
            for cut in cuts[name]:
                frames[bounds[cut.item] : bounds[cut.item + 1]] = recording[cut.start : cut.stop]
        assert frames is not None
        return cls(frames, lengths, labels)

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, item: int) -> np.ndarray:
        return self.frames[self.starts[item] :][: self.lengths[item]]

    def __repr__(self) -> str:
        frames, dim = self.frames.shape
        return f"Dataset({len(self)} items, {frames} frames of dimension {dim}, labels {self.labels.columns})"

    def describe_first(self, is_bad: np.ndarray) -> str:
        """Name the item and the value at the first true entry of a mask over the frames."""
        frame, column = np.unravel_index(is_bad.argmax(), is_bad.shape)
        return f"item {np.searchsorted(self.starts, frame, 'right') - 1} holds {self.frames[frame, column]}"


def pool_dataset(dataset: Dataset, pooling_name: str) -> Dataset:
    """One frame an item: the `"mean"` of its frames, or their mean under a `"hamming"` window."""
    if pooling_name not in ("mean", "hamming"):
        raise InputError(f"unknown pooling {pooling_name!r}: choose mean or hamming")
    pooled = np.empty((len(dataset), dataset.frames.shape[1]))
    for length in np.unique(dataset.lengths):
        items = np.flatnonzero(dataset.lengths == length)
        window = np.hamming(length) if pooling_name == "hamming" else np.ones(length)
        frames = dataset.frames[spans(dataset.starts[items], dataset.lengths[items])]
        pooled[items] = np.einsum("ifd,f->id", frames.reshape(len(items), length, -1), window) / window.sum()
    return Dataset(pooled, np.ones(len(dataset), np.int64), dataset.labels)


def _numbers(values: Any, what: str) -> np.ndarray:
    """`values` as float32 where that holds them exactly, else as float64."""
    try:
        array = as_array(values)
    except ValueError as error:
        raise InputError(f"{what} must be a rectangular array: {error}") from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"{what} must hold real numbers, not {array.dtype}")
    return array.astype(np.float32 if np.can_cast(array.dtype, np.float32) else np.float64, copy=False)


def _join(items: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The items' frames end to end, and how many each has."""
    for i, item in enumerate(items):
        if item.shape[1:] != items[0].shape[-1:]:
            raise InputError(f"item {i} has the shape {list(item.shape)}, not [frames, {items[0].shape[-1]}]")
    return np.ascontiguousarray(np.concatenate(items)), np.array([len(item) for item in items])


def _room_for(count: int, like: np.ndarray) -> np.ndarray:
    try:
        return np.empty((count, like.shape[1]), like.dtype)
    except (MemoryError, ValueError) as error:
        raise BudgetError(f"the items span {count:,} frames, which do not fit in memory") from error
