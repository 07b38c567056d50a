"""What is known of a task's shortcuts, and how to say it."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from abl_logic.data.cells import format_value
from abl_logic.wording import counted, large, listed, magnitude

_SHOWN_VALUES = 12


@dataclass
class Shortcuts:
    """Maps from true values to predicted values that leave every result right, the identity included.

    finished: False if the budget ran out. `count` and `confusions` are then the least that there are.
    sample: if not None, the maps were tried on so many examples only. The others may rule some out.
    exact: it finished, and took no sample.
    """

    factors: Counter[int] = field(default_factory=Counter)
    """The count is the product of these bases to these exponents, since it may have millions of digits."""
    finished: bool = True
    """The search ended within its budget. Otherwise there may be more maps, and more confusions."""
    sample: int | None = None
    """If the maps were only tried on a sample of the examples, its size. The rest may rule some out."""
    confusions: dict[str, dict[Any, tuple[Any, ...]]] = field(default_factory=dict)
    """By concept or attribute, for each true value, the other values that some map reads it as."""
    exposed: dict[str, float] = field(default_factory=dict)
    """Where inputs have several labels: for each, the share of distinct inputs where a map misreads it."""
    interchangeable: list[tuple[str, ...]] = field(default_factory=list)
    """Attributes of a lone input that can be permuted in every example that sets no facts."""
    some: list[dict[str, dict[Any, Any]]] = field(default_factory=list)
    """A few of the maps, by the values that they change; where an input has one label."""
    unseen: dict[str, tuple[Any, ...]] = field(default_factory=dict)
    """Values that no example shows. Nothing can teach them, and the count leaves them out."""
    left_out: int = 0
    """Distinct given examples whose true labels do not give their result."""

    @property
    def count(self) -> int:
        return math.prod(base**exponent for base, exponent in self.factors.items())

    @property
    def log10_count(self) -> float:
        return math.fsum(exponent * math.log10(base) for base, exponent in self.factors.items())

    @property
    def exact(self) -> bool:
        return self.finished and self.sample is None

    def headline(self) -> str:
        among = "every result" if self.sample is None else f"a sample of {counted(self.sample, 'example')}"
        if not self.log10_count:
            if not self.finished:
                return "not known: none was found before the budget ran out"
            return f"none: only the identity keeps {among} right"
        number = large(self.count) if self.log10_count < 100 else magnitude(self.log10_count)
        text = f"{number} maps keep {among} right, the identity included"
        text = text if self.finished else f"at least {text}; the budget ran out"
        return text if self.sample is None else f"{text}; other examples may rule some out"

    def details(self) -> list[str]:
        lines = [f"{'another' if at else 'one'} reads {_changes(each)}" for at, each in enumerate(self.some)]
        if self.interchangeable:
            orders = math.prod(math.factorial(len(group)) for group in self.interchangeable)
            lines.append(f"{large(orders)} of them merely permute attributes that no result tells apart:")
            lines += [f"  {', '.join(group)}" for group in self.interchangeable]
        shares = {name: f"{share:.1%}" for name, share in self.exposed.items()}
        for share, names in _keys_by_value(shares).items():
            lines.append(f"{listed(names)} may be misread in {share} of the distinct inputs")
        for name in (name for name in self.confusions if name not in self.exposed):
            confusions = _confusions(name, self.confusions[name])
            lines += confusions[:_SHOWN_VALUES] + [f"and so on for {name}"] * (
                len(confusions) > _SHOWN_VALUES
            )
        lines += [
            f"no example {'that is left ' * bool(self.left_out)}shows {name} {listed(_texts(values), 'or')}"
            for name, values in self.unseen.items()
        ]
        if self.left_out:
            lines.append(
                f"left out {counted(self.left_out, 'distinct example')} whose true labels miss the result"
            )
        return lines

    def __str__(self) -> str:
        return "\n  ".join([self.headline(), *self.details()])


def _texts(values: Iterable[Any]) -> list[str]:
    return list(map(format_value, values))


def _changes(changes: dict[str, dict[Any, Any]]) -> str:
    return "; ".join(
        f"{name} {listed([' as '.join(_texts(pair)) for pair in pairs.items()])}"
        for name, pairs in changes.items()
    )


def _confusions(name: str, confused: dict[Any, tuple[Any, ...]]) -> list[str]:
    """A line for all the values that may be read as the same ones."""
    targets = {}
    for values in _keys_by_value({true: frozenset([true, *its]) for true, its in confused.items()}).values():
        rest = _texts(other for other in confused[values[0]] if other not in values)
        among = tuple(values) if len(values) > 1 else ()
        targets[tuple(values)] = (*["each other"] * bool(among), *rest), among
    return [
        f"{name} {listed(_texts(chain(*groups)))} may be read as {listed(texts, 'or')}"
        for (texts, _), groups in _keys_by_value(targets).items()
    ]


def _keys_by_value(items: dict[Any, Any]) -> dict[Any, list[Any]]:
    keys: dict[Any, list[Any]] = {}
    for key, value in items.items():
        keys.setdefault(value, []).append(key)
    return keys
