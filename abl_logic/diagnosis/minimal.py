"""Shrinking a set to one from which nothing can be dropped."""

from collections.abc import Callable, Sequence
from typing import TypeVar

Member = TypeVar("Member")


def minimal(members: Sequence[Member], suffices: Callable[[list[Member]], bool]) -> list[Member]:
    """A subset that still suffices, and from which nothing can be dropped. Early members go first."""
    kept, size = list(members), len(members)
    while size:
        at = 0
        while at < len(kept):  # Most members play no part, so they are dropped in ever smaller runs.
            if suffices(rest := kept[:at] + kept[at + size :]):
                kept = rest
            else:
                at += size
        size //= 2
    return kept
