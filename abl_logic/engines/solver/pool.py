"""The child processes in which a knowledge base searches."""

import weakref
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from abl_logic.engines.limits import Limits
from abl_logic.engines.solver.searcher import Host, Runner, Task
from abl_logic.engines.worker import Worker, cores
from abl_logic.forks import ProcessLock

_MOST_POOLS = 4

_searching = ProcessLock()
_running: list[weakref.ref["Pool"]] = []  # the one that was used last comes last


class Pool:
    """Shares a batch among child processes, one a core, which serve every length.

    In each, `make()` builds a service whose `searcher(*key)` gives the `Searcher` for a length. Only the
    pools that were used last keep their processes; another starts them again when it needs them.
    """

    def __init__(self, make: Callable[[], Any], name: str, limits: Limits, *, reusable: bool) -> None:
        self._new_worker = partial(Worker, partial(Host, make), name, limits, reusable=reusable)
        self._workers: list[Worker] = []
        self._start_seconds = limits.seconds

    def runner(self, *key: object) -> Runner:
        return partial(self._run, key)

    def share(self, method: str, about: tuple[object, ...], tasks: Sequence[Any], doing: str) -> list[Any]:
        """What the service's `method(*about, tasks)` gives for each task."""
        return self._shared(("ask", method, about), tasks, doing, lambda _: 0)

    def _run(self, key: tuple[object, ...], method: str, tasks: Sequence[Task]) -> list[Any]:
        return self._shared(("each", key, method), tasks, "searching", lambda task: 2 * task.budget)

    def _shared(
        self, call: tuple[Any, ...], tasks: Sequence[Any], doing: str, seconds_for: Callable[[Any], float]
    ) -> list[Any]:
        answers: list[Any] = [None] * len(tasks)
        with _searching():
            self._make_room()
            count = min(cores(), len(tasks))
            self._workers += [self._new_worker() for _ in range(count - len(self._workers))]
            busy = list(enumerate(self._workers[:count]))
            try:
                for at, worker in busy:
                    worker.send(*call, tasks[at::count])
                for at, worker in busy:
                    seconds = self._start_seconds + sum(map(seconds_for, tasks[at::count]))
                    answers[at::count] = worker.receive(doing, seconds)
            except BaseException:
                self._close()
                raise
        return answers

    def _make_room(self) -> None:
        pools = [*(pool for each in _running if (pool := each()) and pool is not self), self]
        _running[:] = map(weakref.ref, pools[-_MOST_POOLS:])
        for pool in pools[:-_MOST_POOLS]:
            pool._close()

    def _close(self) -> None:
        for worker in self._workers:
            worker.close()
