"""Working through many small tasks in a child process, a turn at a time."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from abl_logic.errors import AblError

_TURN_SECONDS = 0.5


def for_one_turn(work: Callable[[Any], Any], tasks: Sequence[Any]) -> list[Any]:
    """What `work` gives or raises for the tasks that it starts soon, and None for the rest.

    So a limit on time holds for each task, and no core waits long for another.
    """
    end, replies = time.monotonic() + _TURN_SECONDS, list[Any]([None] * len(tasks))
    for at, task in enumerate(tasks):
        try:
            replies[at] = work(task)
        except AblError as error:
            replies[at] = error
            break
        if time.monotonic() > end:
            break
    return replies
