"""The labellings on which candidate rules are told apart."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from abl_logic.errors import KnowledgeError
from abl_logic.knowledge import KnowledgeBase

LENGTHS = 3  # Programs are compared at this many of the shortest.
_ALL_UP_TO, _SAMPLED, _SAMPLED_BESIDES = 128, 200, 24


class Cases(NamedTuple):
    """Labellings of one length, as column indices by group."""

    length: int
    labels: dict[str, np.ndarray]

    @property
    def size(self) -> int:
        return len(next(iter(self.labels.values())))


def cases_for(kb: KnowledgeBase, met: Sequence[int]) -> list[Cases]:
    """For the lengths `met` in the data. If those are few, others show what the data leaves open."""
    lengths = [*dict.fromkeys([*met, *kb.lengths])][:LENGTHS]
    is_small = {length: kb.layout(length).labellings <= _ALL_UP_TO for length in lengths}
    has_all = any(is_small[length] and kb.layout(length).labels > 1 for length in lengths)
    sampled = _SAMPLED_BESIDES if has_all else _SAMPLED // len(lengths)
    return [labellings(kb, length, None if is_small[length] else sampled) for length in lengths]


def labellings(kb: KnowledgeBase, length: int, sampled: int | None) -> Cases:
    """Those that the constraints accept: all, or so many at random."""
    query, layout = kb.query(length, [None]), kb.layout(length)
    even = layout.even_scores()
    found = query.sample(even, sampled) if sampled else query.best(even, layout.labellings)
    if not (count := found.found[0]):
        raise KnowledgeError(
            f"{kb.name}: without the rules to be learned, it accepts no labelling of length {length}; "
            "no constraint may rest on those rules"
        )
    return Cases(length, {group: labels[0, :count] for group, labels in found.labels.items()})
