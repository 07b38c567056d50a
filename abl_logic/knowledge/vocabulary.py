"""A knowledge base's concepts, lengths and unknowns, and the way between their values and column indices."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from abl_logic.engines.form import SLACK
from abl_logic.errors import InputError
from abl_logic.knowledge.codec import Codec
from abl_logic.knowledge.declarations import MOST_INPUTS, Declarations, Value
from abl_logic.knowledge.layout import Arrays, Layout
from abl_logic.knowledge.space import ExampleError
from abl_logic.knowledge.structure import by_structure, checked_lengths
from abl_logic.knowledge.values import as_array, frozen, plain
from abl_logic.wording import listed


class _Priors(dict[Any, Any]):
    """Engines read the priors' logarithms, which an edit here would not reach."""

    def _refuse(self, *_: Any, **__: Any) -> Any:
        raise InputError("to change a prior, call kb.set_prior(name, weights)")

    __setitem__ = __delitem__ = __ior__ = update = setdefault = pop = popitem = clear = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return _Priors, (dict(self),)


class Vocabulary:
    probs_shape: tuple[int, ...] | None = None
    """Another shape in which the probabilities of its one input may come."""

    def __init__(self, name: str, declarations: Declarations) -> None:
        self.name, self.declarations = name, declarations
        self.concepts = declarations.concepts
        self.attributes = declarations.attributes
        self.lengths = declarations.lengths
        self.has_result = declarations.has_result
        self.groups = declarations.groups
        self._priors = self._stated_priors = _Priors()
        self._log_priors: dict[Value, np.ndarray] = {}
        for unknown, prior in declarations.priors.items():
            self.set_prior(unknown, prior)
        self._codecs = {
            group: Codec(group, self.concepts.get(group, (0, 1)), shape[:-1])
            for group, shape in declarations.row_shapes.items()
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

    @property
    def stated_priors(self) -> dict[Value, dict[Value, float]]:
        """The priors as the file or the user last set them, whatever has been learned since."""
        return self._stated_priors

    def set_prior(self, name: Value, weights: Mapping[Value, float], learned: bool = False) -> None:
        """Weigh an unknown's values anew. The weights need not sum to 1; a value left out gets 0.

        A prior that is `learned` leaves `stated_priors` alone.
        """
        values = self._unknown_values(name, weights)
        shares = np.array([weights.get(value, 0) for value in values], dtype=np.float64)
        if not (shares.min() >= 0 and 0 < shares.sum() < math.inf):
            raise InputError(
                f"the prior of {name} needs finite weights, 0 or more and not all 0: {dict(weights)}"
            )
        shares /= shares.sum()
        self._priors = _Priors({**self._priors, name: _Priors(zip(values, shares.tolist(), strict=True))})
        if not learned:
            self._stated_priors = _Priors({**self._stated_priors, name: self._priors[name]})
        with np.errstate(divide="ignore"):
            self._log_priors[name] = np.log(shares)

    @property
    def likeliest_unknowns(self) -> dict[Value, Value]:
        return {name: max(prior, key=prior.__getitem__) for name, prior in self.priors.items()}

    @cached_property
    def flat_shapes(self) -> list[tuple[int, ...]]:
        """Shapes that one example's probabilities may have with no axis for its one input."""
        flat: list[tuple[int, ...]] = [(len(columns),) for columns in self.groups.values()]
        return [*flat, *filter(None, [self.probs_shape])] if self.lengths == (1,) else []

    def layout(self, length: int, example: int | None = None) -> Layout:
        """If there is no such length, the error names the `example` that has it."""
        if length not in self._layouts:
            if length not in (self.lengths or range(1, MOST_INPUTS + 1)):
                takes = listed(self.lengths, "or") or f"1 to {MOST_INPUTS:,}"
                fault = f"{self.name} takes {takes} inputs, not {length}"
                raise InputError(fault) if example is None else ExampleError(int(example), fault)
            self._layouts[length] = Layout(self.declarations, int(length))
        return self._layouts[length]

    def shown(self, length: int) -> dict[str, tuple[int, ...]]:
        """The inputs that show each concept, and under "attributes" those that show any attribute."""
        return self.layout(length).shown

    def rows(self, lengths: Any) -> dict[str, np.ndarray]:
        """By group, how many of each example's inputs show it."""
        lengths = checked_lengths(lengths)
        counts = {group: np.empty(len(lengths), np.int64) for group in self.groups}
        for structure, members in by_structure(lengths):
            layout = self.layout(structure.length, 0 if members is None else members[0])
            for group, rows in layout.rows.items():
                counts[group][slice(None) if members is None else members] = rows
        return counts

    def length_of(self, rows: Mapping[str, int]) -> int:
        """The number of inputs of an example that has so many rows for each group."""
        counts = tuple(map(rows.__getitem__, self.groups))
        fitting = self._lengths_by_rows.get(counts, ())
        if len(fitting) == 1:
            return fitting[0]
        if not self.declarations.shows and len(set(counts)) == 1:
            return self.layout(counts[0]).length
        if len(fitting) > 1:
            raise InputError(
                f"{self.name} shows the same with {listed(fitting, 'or')} inputs, so the length is ambiguous"
            )
        allowed = listed((dict(zip(self.groups, each, strict=True)) for each in self._lengths_by_rows), "or")
        raise InputError(f"{self.name} takes these numbers of rows: {allowed}; not {dict(rows)}")

    def encode_all(self, labellings: Any, lengths: Any) -> dict[str, np.ndarray]:
        """Labellings as column indices [batch, most rows] by group, with -1 for None and for padding."""
        rows = self.rows(lengths)
        if isinstance(labellings, Mapping) or len(labellings) != len(lengths):
            raise InputError(f"there must be a list with a labelling for each of the {len(lengths)} examples")
        plain_lists = getattr(labellings, "ndim", 0) > 1 or set(map(type, labellings)) <= {list, tuple}
        if len(self.groups) == 1 and plain_lists:
            return {group: codec.encode(labellings, rows[group]) for group, codec in self._codecs.items()}
        dicts = list(map(self._by_group, labellings, range(len(lengths))))
        return {
            group: codec.encode([labels.get(group) for labels in dicts], rows[group])
            for group, codec in self._codecs.items()
        }

    def decode_all(self, indices: Arrays, lengths: Any) -> list[Any]:
        """Column indices [batch, most rows] or [batch, k, most rows] by group as labellings; -1 is None."""
        return self._decode(indices, self.rows(lengths)) if self.groups else [{} for _ in lengths]

    def encode(self, labels: Any) -> dict[str, np.ndarray]:
        """One labelling, which shows its own length, as column indices by group."""
        try:
            indices, lists = {}, self._by_group(plain(labels), 0, whole=True)
            for group, codec in self._codecs.items():
                count = len(mine) if isinstance(mine := lists[group], list | tuple) else 0
                if self.lengths == (1,) and codec.shape == (count,):  # The bits of its one input, flat.
                    count = 1
                indices[group] = np.array(codec.encode_one(mine, count), np.int64).reshape(-1, *codec.shape)
            return indices
        except ExampleError as error:
            raise InputError(error.message) from None

    def decode(self, indices: Arrays) -> Any:
        """Column indices [..., rows] by group as labellings, in lists nested like the leading axes."""
        return self._decode(indices, {}) if self.groups else {}

    def _decode(self, indices: Arrays, rows: Arrays) -> Any:
        lists = {
            group: codec.decode(indices[group], rows.get(group)) for group, codec in self._codecs.items()
        }
        if len(lists) == 1:
            return next(iter(lists.values()))
        return _zipped(lists, np.ndim(indices[next(iter(self.concepts))]) - 1)

    def _by_group(self, labels: Any, row: int, whole: bool = False) -> Mapping[str, Any]:
        """Unless it must be `whole`, a labelling may be None or leave out groups."""
        if (labels is None and not whole) or (not self.groups and labels == []):
            return {}
        if not isinstance(labels, Mapping) and len(self.groups) == 1:
            return dict.fromkeys(self.groups, labels)
        groups = self.groups.keys()
        if not (
            isinstance(labels, Mapping) and (labels.keys() == groups if whole else labels.keys() <= groups)
        ):
            raise ExampleError(
                row, f"a labelling must be a dict with a list for each of: {', '.join(self.groups)}"
            )
        return labels

    def _pins(self, unknowns: Any, size: int) -> dict[Value, np.ndarray]:
        """By unknown, the column at which each example pins it, or -1."""
        pins: dict[Value, np.ndarray] = {}
        for rows, values in (
            [(slice(None), unknowns)] if isinstance(unknowns, Mapping) else enumerate(unknowns)
        ):
            if not isinstance(values, Mapping | None):
                raise InputError(f"unknowns must be a dict of values by name, not {values!r}")
            for name, value in (values or {}).items():
                column = self._unknown_values(name, [value := frozen(plain(value))]).index(value)
                if name not in pins:
                    pins[name] = np.full(size, -1)
                pins[name][rows] = column
        return pins

    def _log_priors_with(self, priors: Mapping[Value, Any], size: int) -> dict[Value, np.ndarray]:
        if not isinstance(priors, Mapping):
            raise InputError(f"priors must be a dict of probabilities by unknown, not {priors!r}")
        log_priors = dict(self._log_priors)
        with np.errstate(divide="ignore", invalid="ignore"):
            for name, prior in priors.items():
                if hasattr(prior, "detach"):
                    raise InputError(f"there is no gradient for the prior of {name}, so give a NumPy array")
                array = as_array(prior)
                values = len(log_priors[name] if name in log_priors else self._unknown_values(name, ()))
                if array.shape in ((values,), (size, values)) and array.dtype.kind in "fiu":
                    log_priors[name] = np.log(array, dtype=np.float64)
                    if np.maximum.reduce(log_priors[name], None, initial=0) <= SLACK:
                        continue
                raise InputError(
                    f"the prior of {name} must be probabilities in the shape [{values}] or "
                    f"[{size}, {values}], not {prior!r}"
                )
        return log_priors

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
