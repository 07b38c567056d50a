"""A query's pinned unknowns and priors, as arrays."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from abl_logic.engines.form import SLACK
from abl_logic.errors import InputError
from abl_logic.knowledge.declarations import Value
from abl_logic.knowledge.values import as_array, frozen, plain
from abl_logic.wording import listed

OWN = object()
"""In `Ranked.unknowns`, the key of those that facts declare: [batch, k] of dicts of values by name."""

ByName = dict[Value, np.ndarray]


class Prior(NamedTuple):
    """Among derivatives by group, the key of the one by an unknown's prior."""

    name: Value


Derivatives = dict[Any, np.ndarray]
"""By group or `Prior`."""


class Likeliest(dict[Value, Value]):
    """As `unknowns=`, it also pins those that an example's facts declare, each at its likeliest value."""


class Unknowns:
    """`priors` names some unknowns and their values. Those that exist `elsewhere` only are passed over."""

    def __init__(
        self, kb_name: str, priors: Mapping[Value, Mapping[Value, float]], elsewhere: Collection[Value] = ()
    ) -> None:
        self._kb_name, self._priors, self._elsewhere = kb_name, priors, elsewhere

    def pins(self, unknowns: Any, size: int) -> ByName:
        """By unknown, the column at which each example pins it, or -1."""
        pins: ByName = {}
        for rows, values in (
            [(slice(None), unknowns)] if isinstance(unknowns, Mapping) else enumerate(unknowns)
        ):
            if not isinstance(values, Mapping | None):
                raise InputError(f"unknowns must be a dict of values by name, not {values!r}")
            for name, value in self._here(values or {}):
                column = self.values(name, [value := frozen(plain(value))]).index(value)
                if name not in pins:
                    pins[name] = np.full(size, -1)
                pins[name][rows] = column
        return pins

    def log_priors(self, priors: Mapping[Value, Any], size: int) -> ByName:
        if not isinstance(priors, Mapping):
            raise InputError(f"priors must be a dict of probabilities by unknown, not {priors!r}")
        log_priors = {}
        with np.errstate(divide="ignore", invalid="ignore"):
            for name, prior in self._here(priors):
                array = as_array(prior)
                values = len(self._priors.get(name) or self.values(name, ()))
                if array.shape in ((values,), (size, values)) and array.dtype.kind in "fiu":
                    log_priors[name] = np.log(array, dtype=np.float64)
                    if np.maximum.reduce(log_priors[name], None, initial=0) <= SLACK:
                        continue
                raise InputError(
                    f"the prior of {name} must be probabilities in the shape [{values}] or "
                    f"[{size}, {values}], not {prior!r}"
                )
        return log_priors

    def values(self, name: Value, wanted: Any) -> list[Value]:
        if name not in self._priors:
            names = listed({**self._priors, **dict.fromkeys(self._elsewhere)}) or "none"
            raise InputError(f"{self._kb_name} has no unknown {name!r}; it has: {names}")
        values = list(self._priors[name])
        for value in wanted:
            if value not in values:
                raise InputError(
                    f"{value!r} is not a value of the unknown {name}, "
                    f"which takes {listed(map(repr, values), 'or')}"
                )
        return values

    def _here(self, given: Mapping[Value, Any]) -> Any:
        if not self._elsewhere:
            return given.items()
        return [pair for pair in given.items() if pair[0] in self._priors or pair[0] not in self._elsewhere]


class OwnUnknowns:
    """A query's `unknowns` and `priors`, where each part of it may have other unknowns and other values."""

    def __init__(
        self,
        kb_name: str,
        size: int,
        unknowns: Any,
        priors: Any,
        log_priors: ByName,
        names: Collection[Value],
    ) -> None:
        self._kb_name, self._size, self._names = kb_name, size, names
        self._unknowns, self._priors, self._log_priors = unknowns, priors, log_priors

    def of_part(
        self, declared: Mapping[Value, Mapping[Value, float]], own: ByName, rows: np.ndarray | None
    ) -> tuple[ByName, ByName]:
        """Its pins and its log-priors. `own` has those of the unknowns that its facts declare."""
        mine, unknowns = Unknowns(self._kb_name, declared, self._names), self._unknowns
        places = slice(None) if rows is None else rows
        size = self._size if rows is None else len(rows)
        given = {} if self._priors is None else mine.log_priors(self._priors, self._size)
        given = {name: each[places] if each.ndim > 1 else each for name, each in given.items()}
        if isinstance(unknowns, Likeliest):
            unknowns = unknowns | {name: list(declared[name])[each.argmax()] for name, each in own.items()}
        elif isinstance(unknowns, Sequence | np.ndarray) and rows is not None:
            unknowns = [unknowns[row] for row in rows]
        return {} if unknowns is None else mine.pins(unknowns, size), self._log_priors | own | given
