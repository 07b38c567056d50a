"""Numba, set up once."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def jit(function: Function) -> Function:
    """Compile on first call, release the GIL, and keep the machine code for later runs."""
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
    except RuntimeError:  # Numba found no folder that it may write to.
        return cast(Function, numba.njit(nogil=True, error_model="numpy")(function))
