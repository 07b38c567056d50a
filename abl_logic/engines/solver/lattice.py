"""All labellings in order of cost: the search for a knowledge base that can only be tried."""

import heapq
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice, pairwise, product
from typing import Any

from abl_logic.engines.solver.searcher import Found, Searcher, Task


def cheapest_first(
    costs: Sequence[Sequence[float]], around: Sequence[int] = (), allowance: int = 0
) -> Iterator[tuple[int, ...]]:
    """Every choice of one finite cost a row, by ascending sum; within `allowance` changes of `around`.

    A choice leads on to those that take the next dearer value in one row, never an earlier row than it last
    moved itself, so each is met once.
    """
    ranked = [
        sorted((at for at, cost in enumerate(row) if cost < math.inf), key=row.__getitem__) for row in costs
    ]
    if not all(ranked):
        return
    steps = [
        {at: (then, row[then] - row[at]) for at, then in pairwise(order)}
        for row, order in zip(costs, ranked, strict=True)
    ]
    waiting = [(0.0, tuple(order[0] for order in ranked), 0)]
    while waiting:
        cost, choice, moved = heapq.heappop(waiting)
        last = len(choice)
        if around:
            changes = [at for at, centre in enumerate(around) if choice[at] != centre]
            if len(changes) > allowance:  # Rows before the one that moves stay as they are for good.
                last = changes[allowance] + 1
        if not around or len(changes) <= allowance:
            yield choice
        for at in range(moved, last):
            if step := steps[at].get(choice[at]):
                heapq.heappush(waiting, (cost + step[1], (*choice[:at], step[0], *choice[at + 1 :]), at))


@dataclass
class Trials(Searcher):
    """Tries labellings one by one, at most `max_iter` for an example."""

    sizes: list[int]
    accepts: Callable[[tuple[int, ...], Any], bool]  # a labelling, and the task's `observed`
    max_iter: int | None = None

    def best(self, task: Task) -> Found:
        rows = [task.costs[start:end] for start, end in pairwise([0, *accumulate(self.sizes)])]
        return self._first(cheapest_first(rows, task.around, task.allowance), task)

    def solutions(self, task: Task) -> Found:
        options = [
            range(size) if value < 0 else [value] for size, value in zip(self.sizes, task.given, strict=False)
        ]
        return self._first(product(*options), task)

    def _first(self, labellings: Iterator[tuple[int, ...]], task: Task) -> Found:
        deadline, found = time.monotonic() + task.budget, []
        for labelling in islice(labellings, self.max_iter):
            if self.accepts(labelling, task.observed):
                found.append(labelling)
                if len(found) == task.most:
                    return True, found
            if time.monotonic() > deadline:
                break
        return next(labellings, None) is None, found
