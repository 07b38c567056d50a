"""Numba, set up once."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# A wrapper for C callers, of whom there are none, would add to the time that a first run takes.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}


def jit(function: Function) -> Function:
    """Compile on first call, release the GIL, and keep the machine code for later runs."""
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))
    except RuntimeError:  # Numba found no folder that it may write to.
        return cast(Function, numba.njit(nogil=True, **_OPTIONS)(function))


def inner(function: Function) -> Function:
    """For a function that only compiled code calls, and that makes no array: it needs no reference counts."""
    return register_jitable(_nrt=False, **_OPTIONS)(function)
