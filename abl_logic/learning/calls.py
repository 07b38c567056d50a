"""How inputs of any kind reach a network, and how its logits are found in what it returns."""

import inspect
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import default_collate

from abl_logic.errors import InputError

Outputs = Any  # a tensor, or a dict of them by concept


def collated(items: Any) -> Any:
    """As `default_collate` does it, except that a list of numbers is one vector."""
    if isinstance(items, Tensor):
        return items
    if type(items) is np.ndarray and items.dtype.kind in "biuf":
        return torch.as_tensor(items)
    first = items[0]
    try:
        if isinstance(first, Tensor):
            return torch.stack(items)
        if isinstance(first, Mapping):
            return {key: collated([item[key] for item in items]) for key in first}
        if isinstance(first, tuple) and not _are_numbers(first):
            parts = [collated(list(part)) for part in zip(*items, strict=True)]
            return type(first)(*parts) if hasattr(first, "_fields") else tuple(parts)
        if isinstance(first, str):
            return list(items)
        try:
            return torch.as_tensor(np.asarray(items))
        except (TypeError, ValueError):
            return default_collate(list(items))
    except (KeyError, RuntimeError, TypeError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(
            f"the inputs do not stack into one tensor; a collate_fn can pad them: {error}"
        ) from error


def moved(batch: Any, device: torch.device, dtype: torch.dtype) -> Any:
    """On the device, with doubles in the network's own precision."""
    if isinstance(batch, Tensor):
        if batch.dtype is torch.float64:
            return batch.to(device, dtype)
        return batch if batch.device == device else batch.to(device)
    if isinstance(batch, Mapping):
        return {key: moved(part, device, dtype) for key, part in batch.items()}
    if isinstance(batch, list | tuple):
        parts = [moved(part, device, dtype) for part in batch]
        return type(batch)(*parts) if hasattr(batch, "_fields") else type(batch)(parts)
    return batch.to(device) if hasattr(batch, "to") else batch


def called(function: Callable[..., Any], batch: Any) -> Any:
    """A dict is keyword arguments and a tuple positional ones, unless the function takes them only as one."""
    if isinstance(batch, Tensor):
        return function(batch)
    target = function.forward if isinstance(function, nn.Module) else function
    if isinstance(batch, dict) and (_takes(target, 0, tuple(batch)) or not _takes(target, 1, ())):
        return function(**batch)
    if isinstance(batch, list | tuple) and not isinstance(batch[0], str) and _takes(target, len(batch), ()):
        return function(*batch)
    try:
        return function(batch)
    except (AttributeError, TypeError) as error:
        parts = (
            list(batch)
            if isinstance(batch, dict)
            else f"{len(batch)} parts"
            if isinstance(batch, tuple)
            else ""
        )
        if not parts:
            raise
        raise InputError(
            f"an input has {parts}, which the network takes neither as its arguments nor as one: {error}"
        ) from error


def logits_of(returned: Any) -> Outputs:
    if isinstance(returned, Tensor):
        return returned
    if hasattr(returned, "logits"):
        return logits_of(returned.logits)
    if isinstance(returned, Mapping):
        if "logits" in returned:
            return logits_of(returned["logits"])
        if not hasattr(returned, "last_hidden_state"):
            return {name: logits_of(part) for name, part in returned.items()}
    raise InputError(
        "the network must return logits, an object with .logits, or a dict of them by concept, "
        f"not a {type(returned).__name__}"
    )


def each(function: Callable[[str, Any], Any], outputs: Outputs) -> Any:
    """`function(concept, its part)`; the one output of a plain network has no name."""
    if isinstance(outputs, dict):
        return {name: function(name, part) for name, part in outputs.items()}
    return function("", outputs)


def _are_numbers(item: Any) -> bool:
    return (
        all(map(_are_numbers, item))
        if type(item) in (list, tuple)
        else isinstance(item, int | float | np.number)
    )


def _takes(function: Callable[..., Any], positional: int, names: tuple[str, ...]) -> bool:
    if inspect.ismethod(function):  # The cache must not keep a network alive.
        function, positional = function.__func__, positional + 1
    return _binds(function, positional, names)


@lru_cache(maxsize=64)
def _binds(function: Callable[..., Any], positional: int, names: tuple[str, ...]) -> bool:
    try:
        inspect.signature(function).bind(*range(positional), **dict.fromkeys(names))
    except TypeError:
        return False
    except ValueError:  # A scripted module has no signature.
        pass
    return True
