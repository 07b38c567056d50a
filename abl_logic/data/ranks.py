"""Sharing work among the processes of `torch.distributed`.

Every rank runs the same loop over the same segments. Only the costly parts are shared out (the network's
passes and the queries) and their outputs gathered, so each decision that follows is the same on every rank
and the same as in one process.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

import numpy as np
import torch.distributed as dist

from abl_logic.data.rows import take
from abl_logic.knowledge.space import numbering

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


def shared(question: Callable[..., T], batch: Any, *arrays: Any) -> T:
    """`question(batch, *arrays)`, which each rank asks for its own share of the examples."""
    if not sharing() or len(batch) < count():
        return question(batch, *arrays)
    with numbering(mine := share(len(batch))):
        answer = question(batch[mine], *take(list(arrays), mine))
    return _joined(gather(answer))


def _joined(parts: list[Any]) -> Any:
    if is_dataclass(first := parts[0]):
        return replace(
            first, **{each.name: _joined([getattr(p, each.name) for p in parts]) for each in fields(first)}
        )  # type: ignore[type-var]
    return (
        {key: _joined([part[key] for part in parts]) for key in first}
        if isinstance(first, dict)
        else np.concatenate(parts)
    )
