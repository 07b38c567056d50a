"""Training state on disk: written atomically, versioned, checksummed, and read without running code."""

import copy
import io
import pickle
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import torch

from abl_logic.errors import InputError
from abl_logic.files import replacing

FORMAT_VERSION = 1


def write_state(path: str | Path, kind: str, state: dict[str, Any]) -> None:
    path, content = Path(path), io.BytesIO()
    torch.save({"kind": kind, "version": FORMAT_VERSION, "state": host_copy(state)}, content)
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
    return stored["state"]


def host_copy(state: Any) -> Any:
    """A deep copy that takes no room on a GPU, with NumPy's numbers as Python's, for a safe load."""
    if isinstance(state, torch.Tensor):
        return state.detach().to("cpu", copy=True)
    if isinstance(state, np.ndarray | np.generic):
        return state.tolist()
    if isinstance(state, dict):
        copied = copy.copy(state)  # a module's state carries its version as an attribute
        for key, item in state.items():
            copied[key] = host_copy(item)
        return copied
    return type(state)(map(host_copy, state)) if type(state) in (list, tuple) else state
