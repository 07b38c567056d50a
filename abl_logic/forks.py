"""What lets a process fork while another of its threads is in a query, as a DataLoader's workers do.

The copy has one thread, so a lock that any other held would never be released there.
"""

import os
import sys
import threading
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any


class ProcessLock:
    """Calling it gives this process's own reentrant lock."""

    def __init__(self) -> None:
        self._locks: dict[int, AbstractContextManager[Any]] = {}

    def __call__(self) -> AbstractContextManager[Any]:
        return self._locks.setdefault(os.getpid(), threading.RLock())


def at_fork(**hooks: Any) -> None:
    if sys.platform != "win32":
        os.register_at_fork(**hooks)


def never_fork_within(lock: Any) -> None:
    """For work that a copy could not finish: a fork waits until the lock is free."""
    at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)


def _unlock_cached_properties() -> None:
    modules = [module for name, module in list(sys.modules.items()) if name.startswith(f"{__package__}.")]
    classes = {each for module in modules for each in vars(module).values() if isinstance(each, type)}
    for member in (member for each in classes for member in vars(each).values()):
        if isinstance(member, cached_property):
            vars(member)["lock"] = threading.RLock()


if sys.version_info < (3, 12):  # Until then a cached property holds a lock while it is worked out.
    at_fork(after_in_child=_unlock_cached_properties)
