"""Training state on disk: written atomically, versioned, checksummed, and read without running code."""

import copy
import io
import pickle
import zipfile
from collections import Counter, OrderedDict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from abl_logic.errors import InputError
from abl_logic.files import replacing

FORMAT_VERSION = 1
_ARRAY = "numpy.ndarray"  # The only key of a dict that stands for an array, which a safe load would refuse.


def required_path(path: Any) -> Path:
    if not isinstance(path, str | Path):
        raise InputError(f"saving and loading need a path, not {path!r}")
    return Path(path)


def write_state(path: str | Path, kind: str, state: dict[str, Any]) -> None:
    path, content = Path(path), io.BytesIO()
    torch.save({"kind": kind, "version": FORMAT_VERSION, "state": _storable(state, kind)}, content)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as scratch:
            scratch.write_bytes(content.getbuffer())
    except OSError as error:
        raise InputError(f"cannot write the {kind} {path}: {error.strerror}") from error


def read_state(path: str | Path, kind: str) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip() is not None:  # torch.load does not look at the checksums
                raise zipfile.BadZipFile
        stored = torch.load(path, map_location="cpu", weights_only=True)
    except OSError as error:
        raise InputError(f"cannot read the {kind} {path}: {error.strerror}") from error
    except pickle.UnpicklingError as error:
        raise InputError(
            f"{path} holds pickled objects, which are not loaded: they could run code"
        ) from error
    except (zipfile.BadZipFile, RuntimeError, EOFError) as error:
        raise InputError(f"the {kind} {path} is truncated or damaged") from error
    if not isinstance(stored, dict) or stored.get("kind") != kind:
        raise InputError(f"{path} is not a {kind} of abl_logic")
    if stored["version"] != FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {stored['version']}; this release reads {FORMAT_VERSION}"
        )
    return _with_arrays(stored["state"])


def host_copy(state: Any) -> Any:
    """A deep copy that takes no room on a GPU, with NumPy's scalars as Python's."""
    if isinstance(state, torch.Tensor):
        return state.detach().to("cpu", copy=True)
    if isinstance(state, np.ndarray) and state.dtype.kind in "biufc":
        return state.copy()
    if isinstance(state, np.ndarray | np.generic):
        return state.tolist()
    return _map(state, lambda _, item: host_copy(item))


def _storable(state: Any, place: str) -> Any:
    """`state` as `read_state` can load it. Anything else is refused now, while it can still be mended."""
    if type(state) in (dict, OrderedDict, Counter, list, tuple):
        for key in state if isinstance(state, dict) else ():
            _require_loadable(host_copy(key), f"a key of {place}")
        return _map(state, lambda key, item: _storable(item, f"{place}[{key!r}]"))
    state = host_copy(state)
    if isinstance(state, np.ndarray):
        return {_ARRAY: torch.from_numpy(state)}
    _require_loadable(state, place)
    return state


def _require_loadable(value: Any, place: str) -> None:
    if value is None or type(value) in (bool, int, float, str, torch.Tensor):
        return
    try:
        torch.save(value, content := io.BytesIO())
        torch.load(io.BytesIO(content.getvalue()), weights_only=True)
    except (pickle.PickleError, AttributeError, TypeError, RuntimeError) as error:
        raise InputError(
            f"cannot save {place}: it is a {type(value).__name__}, and loading that could run code; "
            "keep the state in tensors, arrays, numbers, text, lists and dicts"
        ) from error


def _with_arrays(state: Any) -> Any:
    if isinstance(state, dict) and state.keys() == {_ARRAY}:
        return state[_ARRAY].numpy()
    return _map(state, lambda _, item: _with_arrays(item))


def _map(state: Any, change: Callable[[Any, Any], Any]) -> Any:
    """A dict, list or tuple with `change(key, item)` for each item; anything else as it is."""
    if isinstance(state, dict):
        copied = copy.copy(state)  # a module's state carries its version as an attribute
        copied.clear()
        for key, item in state.items():
            copied[host_copy(key)] = change(key, item)
        return copied
    return type(state)(map(change, range(len(state)), state)) if type(state) in (list, tuple) else state
