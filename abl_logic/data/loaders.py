"""A `Dataset` or `DataLoader` of `(x, result)` or `(x, labels, result)`, as examples."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset, IterableDataset, default_collate

from abl_logic.data.generators import undisturbed
from abl_logic.data.inputs import Inputs, Picked, inputs_of
from abl_logic.data.rows import padded
from abl_logic.data.structures import ListData
from abl_logic.errors import InputError

Example = tuple[Any, Any, Any]  # its inputs, its true labels and its result


def read_examples(source: Dataset[Any] | DataLoader[Any], whole_example: bool) -> ListData:
    """Every example is read once, for its result. Its inputs are loaded again whenever they are needed."""
    dataset: Any = source
    collate = None
    if isinstance(source, DataLoader):
        if not is_numbered(source):
            return _kept(chain.from_iterable(map(_parts_of_batch, source)), whole_example)
        dataset, collate = source.dataset, None if source.collate_fn is default_collate else source.collate_fn
    elif isinstance(source, IterableDataset):
        return _kept(map(_parts, source), whole_example)

    def load(numbers: list[int]) -> list[Example]:
        items = [dataset[number] for number in numbers]
        examples = map(_parts, items) if collate is None else _parts_of_batch(collate(items))
        return [([x] if whole_example else inputs_of(x), labels, result) for x, labels, result in examples]

    with undisturbed():
        read = [(len(x), *rest) for number in range(len(dataset)) for x, *rest in load([number])]
    lengths = np.array([length for length, _, _ in read], np.int64)
    return _examples(Inputs(_Reloaded(load, lengths), padded(np.arange(lengths.sum()), lengths)), read)


def is_numbered(source: Any) -> bool:
    """Whether it is a loader that makes its batches of examples that it picks by number."""
    is_loader = isinstance(source, DataLoader)
    return is_loader and source.batch_sampler is not None and not isinstance(source.dataset, IterableDataset)


def segments_of(loader: Any, seed: int) -> list[np.ndarray]:
    """The examples in each batch of one pass of such a loader."""
    generator = getattr(loader.sampler, "generator", None)
    with undisturbed(seed):
        if generator is not None:
            generator.manual_seed(seed)
        return [np.array(numbers, np.int64) for numbers in loader.batch_sampler]


class _Reloaded:
    """A pool of the inputs of a `Dataset`, so that its random transforms are drawn anew each time."""

    def __init__(self, load: Callable[[list[int]], list[Example]], lengths: np.ndarray) -> None:
        self._load, self._starts = load, np.cumsum(lengths) - lengths

    def __getitem__(self, index: np.ndarray) -> list[Any]:
        owners = self._starts.searchsorted(index, "right") - 1
        numbers, places = np.unique(owners, return_inverse=True)
        examples = self._load(numbers.tolist())
        positions = (index - self._starts[owners]).tolist()
        return [
            examples[place][0][position] for place, position in zip(places.tolist(), positions, strict=True)
        ]


def _kept(examples: Iterable[Example], whole_example: bool) -> ListData:
    read = list(examples)
    return _examples([[x] if whole_example else inputs_of(x) for x, _, _ in read], read)


def _examples(X: Any, read: list[Any]) -> ListData:
    labels = [labels for _, labels, _ in read]
    results = [result.tolist() if _is_integral(result) else result for _, _, result in read]
    return ListData(X=X, gt_pseudo_label=None if all(each is None for each in labels) else labels, Y=results)


def _is_integral(result: Any) -> bool:
    return isinstance(result, torch.Tensor | np.ndarray | np.generic) and "int" in str(result.dtype)


def _parts(item: Any) -> Example:
    if not isinstance(item, tuple | list) or len(item) not in (2, 3):
        found = f"{len(item)} parts" if isinstance(item, tuple | list) else f"a {type(item).__name__}"
        raise InputError(f"a Dataset's items are (x, result) or (x, labels, result), but one is {found}")
    return item[0], item[1] if len(item) == 3 else None, item[-1]


def _parts_of_batch(batch: Any) -> Iterator[Example]:
    X, labels, results = _parts(batch)
    X, results = (Picked.of(part).load() if isinstance(part, Mapping) else part for part in (X, results))
    if len(X) != len(results):
        raise InputError(f"a loader's batch has {len(results)} results, but its x has {len(X)} entries")
    return zip(X, [None] * len(X) if labels is None else labels, results, strict=True)
