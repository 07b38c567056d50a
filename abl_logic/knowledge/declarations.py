"""What a knowledge base says about its own shape, in any language."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from abl_logic.errors import InputError

ATTRIBUTES = "attributes"
"""The group that holds all attributes; every concept is a group of its own."""

MOST_INPUTS = 100_000

Value = Hashable


class Structure(NamedTuple):
    """What examples must share to have one layout: their length, and whatever their facts declare."""

    length: int
    shows: tuple[tuple[str, tuple[int, ...]], ...] | None = None  # None: as without facts
    # Likewise. Each unknown with its values and their probabilities, or with neither if those are the file's.
    unknowns: tuple[tuple[Value, tuple[Value, ...], tuple[float, ...]], ...] | None = None


@dataclass(frozen=True)
class Declarations:
    concepts: dict[str, tuple[Value, ...]]
    attributes: tuple[str, ...] = ()
    lengths: tuple[int, ...] = ()  # none: any length will do
    has_result: bool = True
    # By length, the inputs that show each concept or attribute. Without an entry, all inputs show all.
    shows: dict[int, dict[str, tuple[int, ...]]] = field(default_factory=dict)
    unknowns: dict[int, tuple[Value, ...]] = field(default_factory=dict)  # by length
    priors: dict[Value, dict[Value, float]] = field(default_factory=dict)
    defined: tuple[str, ...] = ()  # the predicates, as name/arity, whose facts need no domain
    has_externals: bool = False
    # Whether an example's facts may change `shows`, and `unknowns` or `priors`. Those above are without any.
    own_shows: bool = False
    own_unknowns: bool = False
    # The unknowns that have one value for all examples, each with its name and values as written.
    hypotheses: dict[Value, tuple[tuple[str, str], ...]] = field(default_factory=dict)
    modes: Any = None  # if rules are left to be learned, what they may look like, in the language's own form

    def of(self, structure: Structure) -> "Declarations":
        """As they are for the examples that have this structure."""
        length, shows, unknowns = structure
        mine = self if shows is None else replace(self, shows={length: dict(shows)})
        if unknowns is None:
            return mine
        priors = {
            name: dict(zip(values, shares, strict=True)) or self.priors[name]
            for name, values, shares in unknowns
        }
        return replace(mine, unknowns={length: tuple(priors)}, priors=priors)

    @property
    def groups(self) -> dict[str, tuple[Value, ...]]:
        """The columns of each network."""
        return self.concepts | ({ATTRIBUTES: self.attributes} if self.attributes else {})

    @property
    def row_shapes(self) -> dict[str, tuple[int, ...]]:
        """By group, the shape of one row's scores. Its last axis is a variable's values."""
        shapes: dict[str, tuple[int, ...]] = {name: (len(values),) for name, values in self.concepts.items()}
        return shapes | ({ATTRIBUTES: (len(self.attributes), 2)} if self.attributes else {})

    def inputs_showing(self, name: str, length: int) -> tuple[int, ...]:
        if length not in self.shows:
            return tuple(range(length))
        if name == ATTRIBUTES:
            return tuple(sorted({at for each in self.attributes for at in self.shows[length].get(each, ())}))
        return self.shows[length].get(name, ())

    def with_columns(self, columns: Mapping[str, Sequence[Value]] | Sequence[Value] | None) -> "Declarations":
        """The same, with the columns of some groups in another order. One group needs no name."""
        groups = dict(self.groups)
        if columns is None:
            return self
        if not isinstance(columns, Mapping):
            if len(groups) > 1:
                raise InputError(
                    f"columns must be a dict by concept, since there are several: {', '.join(groups)}"
                )
            columns = dict.fromkeys(groups, columns)
        for name, order in columns.items():
            if name not in groups:
                raise InputError(f"columns names {name!r}, but the concepts are: {', '.join(groups)}")
            values = {value: value for value in groups[name]}
            if len(order) != len(values) or set(order) != values.keys():
                raise InputError(
                    f"the columns of {name} must be each of {groups[name]} once, not {tuple(order)}"
                )
            groups[name] = tuple(values[value] for value in order)
        attributes = tuple(map(str, groups.pop(ATTRIBUTES, ())))
        return replace(self, concepts=groups, attributes=attributes)
