"""Numba, set up once."""

import os
import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import IndexDataCacheFile
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import register_jitable

from abl_logic.forks import never_fork_within
from abl_logic.sealed import read_sealed, write_sealed

Function = TypeVar("Function", bound=Callable[..., Any])

# A wrapper for C callers, of whom there are none, would add to the time that a first run takes.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_files: dict[Any, str] = {}  # by module, of those that have `inner` functions


never_fork_within(global_compiler_lock)


class _SealedFiles(IndexDataCacheFile):
    """Numba's own files raise if they are damaged, or run whatever machine code they then hold."""

    names: dict[str, Any]  # those of the function's module

    def save(self, key: Any, data: Any) -> None:
        super().save(key, (key, data))

    def load(self, key: Any) -> Any:
        # Two processes that compile at once may give one file to different signatures.
        stored_key, data = super().load(key) or (None, None)
        return data if stored_key == key else None

    def _load_index(self) -> Any:
        return self._load_data(self._index_name) or {}

    def _save_index(self, overloads: Any) -> None:
        self._save_data(self._index_name, overloads)

    def _load_data(self, name: str) -> Any:
        content = read_sealed(Path(self._data_path(name)), self._origin())
        return content and pickle.loads(content)

    def _save_data(self, name: str, data: Any) -> None:
        write_sealed(Path(self._data_path(name)), self._dump(data), self._origin())

    def _origin(self) -> str:
        """Numba stamps only the function's own file, though what that imports is compiled into it too."""
        modules = {getattr(each, "__module__", None) for each in self.names.values() if callable(each)}
        others = sorted((modules & _files.keys()) - {self.names["__name__"]}, key=str)
        stamps = [(each.st_mtime, each.st_size) for each in map(os.stat, map(_files.__getitem__, others))]
        return repr((self._version, self._source_stamp, *stamps))


def jit(function: Function) -> Function:
    """Compile on first call, release the GIL, and keep the machine code for later runs."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    if compiled is not function:  # NUMBA_DISABLE_JIT leaves it as it is.
        with suppress(RuntimeError):  # Numba found no folder that it may write to.
            compiled.enable_caching()
            compiled._cache._cache_file.__class__ = _SealedFiles
            compiled._cache._cache_file.names = function.__globals__
    return cast(Function, compiled)


def inner(function: Function) -> Function:
    """For a function that only compiled code calls, and that makes no array: it needs no reference counts."""
    _files[function.__module__] = function.__code__.co_filename
    return register_jitable(_nrt=False, **_OPTIONS)(function)


def regrouping(function: Function) -> Function:
    """`inner`, free to add terms in any order, so that a sum of products can use SIMD lanes."""
    return register_jitable(_nrt=False, fastmath={"reassoc", "contract"}, **_OPTIONS)(function)
