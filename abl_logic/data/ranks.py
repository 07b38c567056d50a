"""Sharing work among the processes of `torch.distributed`.

Every rank runs the same loop over the same segments. Only the costly parts are shared out (the network's
passes and the queries) and their outputs gathered, so each decision that follows is the same on every rank
and the same as in one process.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

import torch.distributed as dist

T = TypeVar("T")
_sharing = ContextVar("sharing", default=False)


def sharing() -> bool:
    return _sharing.get()


@contextmanager
def working(*, together: bool) -> Iterator[None]:
    """Within the block, share work with the other ranks (if there are any), or do it all here."""
    token = _sharing.set(together and dist.is_available() and dist.is_initialized())
    try:
        yield
    finally:
        _sharing.reset(token)


def rank() -> int:
    return dist.get_rank() if sharing() else 0


def count() -> int:
    return dist.get_world_size() if sharing() else 1


def share(size: int) -> slice:
    return slice(size * rank() // count(), size * (rank() + 1) // count())


def gather(mine: T) -> list[T]:
    if not sharing():
        return [mine]
    everyone: list[Any] = [None] * count()
    dist.all_gather_object(everyone, mine)
    return everyone


def agreed(mine: T) -> T:
    """The first rank's value, on every rank."""
    box = [mine]
    if sharing():
        dist.broadcast_object_list(box)
    return box[0]
