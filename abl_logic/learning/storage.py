"""Training state on disk: written atomically, versioned, checksummed, and read without running code."""

import io
import pickle
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..errors import InputError
from ..files import replacing

FORMAT_VERSION = 1


def write_state(path: str | Path, kind: str, state: dict[str, Any]) -> None:
    path, content = Path(path), io.BytesIO()
    torch.save({"kind": kind, "version": FORMAT_VERSION, "state": _plain(state)}, content)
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


def _plain(value: Any) -> Any:
    """NumPy's numbers (a learning rate from np.logspace, say) as Python's, which a safe load accepts."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if type(value) is dict:
        return {key: _plain(item) for key, item in value.items()}
    return type(value)(map(_plain, value)) if type(value) in (list, tuple) else value
