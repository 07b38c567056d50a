"""A knowledge base's concepts, lengths and unknowns, and the way between their values and column indices."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from abl_logic.errors import InputError
from abl_logic.knowledge.declarations import ATTRIBUTES, MOST_INPUTS, Declarations, Value
from abl_logic.knowledge.layout import Layout
from abl_logic.knowledge.values import frozen, plain
from abl_logic.wording import listed


class _Priors(dict[Any, Any]):
    """Engines read the priors' logarithms, which an edit here would not reach."""

    def _refuse(self, *_: Any, **__: Any) -> Any:
        raise InputError("to change a prior, call kb.set_prior(name, weights)")

    __setitem__ = __delitem__ = __ior__ = update = setdefault = pop = popitem = clear = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return _Priors, (dict(self),)


class Vocabulary:
    def __init__(self, name: str, declarations: Declarations) -> None:
        self.name, self.declarations = name, declarations
        self.concepts = declarations.concepts
        self.attributes = declarations.attributes
        self.lengths = declarations.lengths
        self.has_result = declarations.has_result
        self.groups = declarations.groups
        self._priors = _Priors()
        self._log_priors: dict[Value, np.ndarray] = {}
        for unknown, prior in declarations.priors.items():
            self.set_prior(unknown, prior)
        labels = self.concepts | ({ATTRIBUTES: (0, 1)} if self.attributes else {})
        self._values = {group: np.fromiter(values, object, len(values)) for group, values in labels.items()}
        self._columns = {
            group: {frozen(value): at for at, value in enumerate(values)} for group, values in labels.items()
        }
        self._layouts: dict[int, Layout] = {}
        self._lengths_by_rows: dict[tuple[int, ...], list[int]] = {}
        for length in self.lengths:
            rows = tuple(len(declarations.inputs_showing(group, length)) for group in self.groups)
            self._lengths_by_rows.setdefault(rows, []).append(length)

    @property
    def priors(self) -> dict[Value, dict[Value, float]]:
        """By unknown, the probability of each value."""
        return self._priors

    def set_prior(self, name: Value, weights: Mapping[Value, float]) -> None:
        """Weigh an unknown's values anew. The weights need not sum to 1; a value left out gets 0."""
        values = self._unknown_values(name, weights)
        shares = np.array([weights.get(value, 0) for value in values], dtype=np.float64)
        if not (shares.min() >= 0 and 0 < shares.sum() < math.inf):
            raise InputError(
                f"the prior of {name} needs finite weights, 0 or more and not all 0: {dict(weights)}"
            )
        shares /= shares.sum()
        self._priors = _Priors({**self._priors, name: _Priors(zip(values, shares.tolist(), strict=True))})
        with np.errstate(divide="ignore"):
            self._log_priors[name] = np.log(shares)

    @property
    def likeliest_unknowns(self) -> dict[Value, Value]:
        return {name: max(prior, key=prior.__getitem__) for name, prior in self.priors.items()}

    def layout(self, length: int) -> Layout:
        if length not in self._layouts:
            if length not in (self.lengths or range(1, MOST_INPUTS + 1)):
                raise InputError(
                    f"{self.name} takes {listed(self.lengths, 'or') or f'1 to {MOST_INPUTS:,}'} inputs, "
                    f"not {length}"
                )
            self._layouts[length] = Layout(self.declarations, int(length))
        return self._layouts[length]

    def shown(self, length: int) -> dict[str, tuple[int, ...]]:
        """The inputs that show each concept, and under "attributes" those that show any attribute."""
        return self.layout(length).shown

    def length_of(self, rows: Mapping[str, int]) -> int:
        """The number of inputs of an example that has so many rows for each group."""
        counts = tuple(rows[group] for group in self.groups)
        if not self.declarations.shows and len(set(counts)) == 1:
            return self.layout(counts[0]).length
        fitting = self._lengths_by_rows.get(counts, [])
        if len(fitting) > 1:
            raise InputError(
                f"{self.name} shows the same with {listed(fitting, 'or')} inputs, so the length is ambiguous"
            )
        if not fitting:
            allowed = listed(
                (dict(zip(self.groups, each, strict=True)) for each in self._lengths_by_rows), "or"
            )
            raise InputError(f"{self.name} takes these numbers of rows: {allowed}; not {dict(rows)}")
        return fitting[0]

    def encode(self, labels: Any) -> dict[str, np.ndarray]:
        """One labelling as column indices by group. None, for a label that is not known, becomes -1."""
        labels = plain(labels)
        if not isinstance(labels, Mapping) and len(self.groups) == 1:
            labels = dict.fromkeys(self.groups, labels)
        if not isinstance(labels, Mapping) or labels.keys() != self.groups.keys():
            raise InputError(f"a labelling must be a dict with a list for each of: {', '.join(self.groups)}")
        return {group: self._encode_group(group, labels[group]) for group in self.groups}

    def decode(self, indices: Mapping[str, np.ndarray]) -> Any:
        """Column indices [..., rows] by group as labellings, in lists nested like the leading axes."""
        lists = {group: self._values[group][indices[group]].tolist() for group in self.groups}
        if len(lists) == 1:
            return next(iter(lists.values()))
        return _zipped(lists, np.ndim(indices[next(iter(self.concepts))]) - 1)

    def _encode_group(self, group: str, labels: Any) -> np.ndarray:
        if not isinstance(labels, list | tuple):
            raise InputError(f"the labels of {group} must be a list with one entry an input, not {labels!r}")
        if group != ATTRIBUTES:
            return np.array([self._column(group, label) for label in labels], dtype=np.int64)
        width = len(self.attributes)
        rows = [[None] * width if row is None else row for row in labels]
        if (
            self.lengths == (1,)
            and len(rows) == width
            and not any(isinstance(row, list | tuple) for row in labels)
        ):
            rows = [labels]
        for row in rows:
            if not isinstance(row, list | tuple) or len(row) != width:
                raise InputError(f"each input needs a list of {width} attributes, each 0 or 1, not {row!r}")
        return np.array([[self._column(group, bit) for bit in row] for row in rows], dtype=np.int64).reshape(
            -1, width
        )

    def _column(self, group: str, label: Any) -> int:
        columns = self._columns[group]
        try:
            return columns[frozen(label)]
        except (KeyError, TypeError):
            if label is None:
                return -1
            raise InputError(
                f"{label!r} is not a value of {group}, which takes {listed(map(repr, columns), 'or')}"
            ) from None

    def _unknown_values(self, name: Value, wanted: Any) -> list[Value]:
        if name not in self.declarations.priors:
            raise InputError(
                f"{self.name} has no unknown {name!r}; it has: "
                + (listed(self.declarations.priors) or "none")
            )
        values = list(self.declarations.priors[name])
        for value in wanted:
            if value not in values:
                raise InputError(
                    f"{value!r} is not a value of the unknown {name}, "
                    f"which takes {listed(map(repr, values), 'or')}"
                )
        return values


def _zipped(lists: dict[str, Any], depth: int) -> Any:
    if not depth:
        return lists
    return [
        _zipped(dict(zip(lists, items, strict=True)), depth - 1)
        for items in zip(*lists.values(), strict=True)
    ]
