"""A knowledge base's concepts, lengths and unknowns, and the way between their values and column indices."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from abl_logic.errors import InputError
from abl_logic.knowledge.codec import Codec
from abl_logic.knowledge.declarations import MOST_INPUTS, Declarations, Value
from abl_logic.knowledge.layout import Arrays, Layout
from abl_logic.knowledge.space import ExampleError, numbering
from abl_logic.knowledge.structure import Length, Structure, by_structure, checked_lengths
from abl_logic.knowledge.unknowns import Likeliest, Unknowns
from abl_logic.knowledge.values import plain
from abl_logic.wording import listed

_MOST_LAYOUTS = 1 << 12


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
        self._unknowns = Unknowns(name, declarations.priors)
        self._log_priors: dict[Value, np.ndarray] = {}
        for unknown, prior in declarations.priors.items():
            self.set_prior(unknown, prior)
        self._codecs = {
            group: Codec(group, self.concepts.get(group, (0, 1)), shape[:-1])
            for group, shape in declarations.row_shapes.items()
        }
        self._layouts: dict[Length, Layout] = {}
        self._lengths_by_rows: dict[tuple[int, ...], list[int]] = {}
        for length in self.lengths:
            rows = tuple(len(declarations.inputs_showing(group, length)) for group in self.groups)
            self._lengths_by_rows.setdefault(rows, []).append(length)

    @property
    def priors(self) -> dict[Value, dict[Value, float]]:
        """By unknown, the probability of each value."""
        return self._priors

    @property
    def hypotheses(self) -> dict[Value, tuple[Value, ...]]:
        """By hypothesis, its values. To a query it is an unknown, whose weights are in `priors`."""
        return {name: tuple(self._priors[name]) for name in self.declarations.hypotheses}

    @property
    def stated_priors(self) -> dict[Value, dict[Value, float]]:
        """The priors as the file or the user last set them, whatever has been learned since."""
        return self._stated_priors

    def set_prior(self, name: Value, weights: Mapping[Value, float], learned: bool = False) -> None:
        """Weigh an unknown's values anew. The weights need not sum to 1; a value left out gets 0.

        A prior that is `learned` leaves `stated_priors` alone.
        """
        values = self._unknowns.values(name, weights)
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
        return Likeliest({name: max(prior, key=prior.__getitem__) for name, prior in self.priors.items()})

    @cached_property
    def flat_shapes(self) -> list[tuple[int, ...]]:
        """Shapes that one example's probabilities may have with no axis for its one input."""
        flat: list[tuple[int, ...]] = [(len(columns),) for columns in self.groups.values()]
        return [*flat, *filter(None, [self.probs_shape])] if self.lengths == (1,) else []

    def structures(self, lengths: Any, facts: Any) -> np.ndarray:
        """What stands for the examples' lengths where their facts say what they show, or do not know."""
        lengths, declared = checked_lengths(lengths), self.declarations
        if facts is None or not (declared.own_shows or declared.own_unknowns) or lengths.dtype == object:
            return lengths
        structures, facts = np.empty(len(lengths), object), np.fromiter(facts, object, len(lengths))
        for structure, members in by_structure(lengths):
            self.layout(structure, 0 if members is None else members[0])
            rows = slice(None) if members is None else members
            with numbering(members):
                structures[rows] = np.fromiter(
                    self._structures(structure.length, facts[rows].tolist()), object
                )
        return structures

    def _structures(self, length: int, facts: Sequence[Any]) -> list[Structure]:
        """For a language in which facts may declare."""
        return [Structure(length)] * len(facts)

    def layout(self, length: Length, example: int | None = None) -> Layout:
        """If there is no such length, the error names the `example` that has it."""
        if (layout := self._layouts.get(length)) is None:
            structure = length if isinstance(length, Structure) else Structure(length)
            if structure.length not in (self.lengths or range(1, MOST_INPUTS + 1)):
                takes = listed(self.lengths, "or") or f"1 to {MOST_INPUTS:,}"
                fault = f"{self.name} takes {takes} inputs, not {structure.length}"
                raise InputError(fault) if example is None else ExampleError(int(example), fault)
            if len(self._layouts) > _MOST_LAYOUTS:
                self._layouts.clear()
            structure = structure._replace(length=int(structure.length))
            layout = self._layouts.get(structure) or Layout(self.declarations, structure)
            self._layouts[length] = self._layouts[structure] = layout
        return layout

    def shown(self, length: Length) -> dict[str, tuple[int, ...]]:
        """The inputs that show each concept, and under "attributes" those that show any attribute."""
        return self.layout(length).shown

    def row_counts(self, lengths: Any) -> dict[str, np.ndarray]:
        """By group, how many of each example's inputs show it."""
        lengths = checked_lengths(lengths)
        counts = {group: np.empty(len(lengths), np.int64) for group in self.groups}
        for structure, members in by_structure(lengths):
            layout = self.layout(structure, 0 if members is None else members[0])
            for group, rows in layout.rows.items():
                counts[group][slice(None) if members is None else members] = rows
        return counts

    def structures_of(self, rows: Mapping[str, Any], facts: Sequence[Any]) -> np.ndarray:
        """Of examples whose facts say what they show: the shortest that have so many rows for each group."""
        wanted = np.stack([np.broadcast_to(rows[group], len(facts)) for group in self.groups], axis=1)
        structures, waiting = np.empty(len(facts), object), np.ones(len(facts), bool)
        for length in sorted(self.lengths):
            if len(some := np.flatnonzero(waiting & (wanted.max(axis=1) <= length))):
                with numbering(some):
                    structures[some] = self.structures(
                        [length] * len(some), [facts[at] for at in some.tolist()]
                    )
                counts = np.stack(list(self.row_counts(structures[some]).values()), axis=1)
                waiting[some] = (counts != wanted[some]).any(axis=1)
        for at in np.flatnonzero(waiting)[:1].tolist():
            given = dict(zip(self.groups, wanted[at].tolist(), strict=True))
            raise ExampleError(
                at, f"with its facts, no number of inputs gives these numbers of rows: {given}"
            )
        return structures

    def structure_of(self, rows: Mapping[str, int], facts: Any) -> Length:
        """The same for one example, of any knowledge base."""
        if self.declarations.own_shows and facts is not None:
            return self.structures_of(rows, [facts])[0]
        return self.structures([self.length_of(rows)], None if facts is None else [facts]).tolist()[0]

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
        rows = self.row_counts(lengths)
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
        return self._decode(indices, self.row_counts(lengths)) if self.groups else [{} for _ in lengths]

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


def _zipped(lists: dict[str, Any], depth: int) -> Any:
    if not depth:
        return lists
    return [
        _zipped(dict(zip(lists, items, strict=True)), depth - 1)
        for items in zip(*lists.values(), strict=True)
    ]
