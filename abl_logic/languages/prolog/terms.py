"""Values on their way to and from Prolog. Nothing that a user wrote is ever pasted into a goal."""

import json
import math
import re
from fractions import Fraction
from typing import Any

from abl_logic.errors import InputError


class Unbound(str):
    """The name of a variable."""


def term(value: Any) -> str:
    """Prolog's text for a value: text is an atom, and a tuple is (A, B)."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        return hex(value) if value.bit_length() > 64 else str(value)  # Python limits long decimals.
    if isinstance(value, float):
        if math.isfinite(value):
            return f"{value:.17e}"
        return "1.5NaN" if math.isnan(value) else "1.0Inf" if value > 0 else "-1.0Inf"
    if isinstance(value, Fraction):
        return f"{value.numerator}r{value.denominator}"
    if isinstance(value, Unbound):
        return value
    if isinstance(value, str):
        return "'" + re.sub("[^A-Za-z0-9_ ]", lambda match: f"\\x{ord(match[0]):x}\\", value) + "'"
    if isinstance(value, list) or (isinstance(value, tuple) and len(value) > 1):
        return ("[{}]" if isinstance(value, list) else "({})").format(", ".join(map(term, value)))
    raise InputError(f"{value!r} has no counterpart in Prolog")


def expectation(observed: Any, max_err: float) -> str:
    """What a result must look like to match, for `expect/2` in lazy.pl."""
    if observed is None:
        return "any"
    if isinstance(observed, int | float | Fraction):
        error = max(max_err, getattr(observed, "error", 0))
        return f"number({term(observed + 0)}, {term(float(error))})"
    if isinstance(observed, list | tuple):
        return f"items([{', '.join(expectation(part, max_err) for part in observed)}], closed)"
    if isinstance(observed, dict):
        keys = [key for key, part in observed.items() if part is not None]
        if not all(isinstance(key, int) and 0 <= key < 100_000 for key in keys):
            return "nothing"
        parts = [expectation(observed.get(at), max_err) for at in range(max(keys, default=-1) + 1)]
        return f"items([{', '.join(parts)}], open)"
    return f"text({term(observed)})" if isinstance(observed, str) else "nothing"


def from_json(text: str) -> Any:
    """The counterpart of `emit/1` in values.pl."""
    return json.loads(text, object_hook=_tagged)


def _tagged(item: dict[str, Any]) -> Any:
    ((tag, content),) = item.items()
    if tag == "text":
        return "".join(map(chr, content))
    if tag == "integer":
        return int(content, 16)
    return Fraction(*content) if tag == "fraction" else tuple(content)
