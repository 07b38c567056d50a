"""A network's inputs, in any form, as batches."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, default_collate

from abl_logic.errors import InputError


def batches(inputs: Any, size: int) -> Iterator[Any]:
    """Batches, in order, of a tensor, an array, or a dataset of inputs, (input, label) pairs or dicts."""
    if isinstance(inputs, DataLoader):
        raise InputError(
            "a DataLoader may shuffle or drop examples, which parts them from their labels: pass its .dataset"
        )
    if isinstance(inputs, Mapping):
        raise InputError(f"pass a list with a dict for each example, not one dict of {list(inputs)}")
    if len(inputs) == 0 or size < 1:
        raise InputError(f"cannot read {len(inputs)} inputs in batches of {size}")
    for start in range(0, len(inputs), size):
        if isinstance(inputs, np.ndarray):
            yield torch.from_numpy(inputs[start : start + size].copy())
        elif isinstance(inputs, torch.Tensor):
            yield inputs[start : start + size]
        else:
            items = [inputs[row] for row in range(start, min(start + size, len(inputs)))]
            yield default_collate([item[0] if isinstance(item, tuple) else item for item in items])
