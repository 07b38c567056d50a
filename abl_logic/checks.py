"""Checks of the options that users pass."""

import math
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

from abl_logic.errors import InputError

if TYPE_CHECKING:
    import torch


def check_count(name: str, value: Any, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}")
    return int(value)


def check_between(name: str, value: Any, low: float, high: float = math.inf, *, closed: bool = False) -> None:
    """Require low < value < high; `closed` allows `low` too."""
    if not isinstance(value, Real) or not (low < float(value) < high or (closed and value == low)):
        raise InputError(f"{name} must be a number in {'[' if closed else '('}{low}, {high}), not {value!r}")


def usable_device(name: "str | torch.device") -> "torch.device":
    import torch

    try:
        torch.zeros(1, device=name).cpu()
    except (AssertionError, ImportError, RuntimeError, TypeError) as error:  # as the backend pleases
        raise InputError(f"cannot use the device {name!r}: {str(error).splitlines()[0]}") from error
    return torch.device(name)
