"""The search for the fewest changes, in a Python function too large to tabulate."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, combinations, pairwise, product
from typing import Any

from abl_logic.engines.solver.lattice import Trials
from abl_logic.engines.solver.searcher import Found, Task

Choice = tuple[int, ...]
_MOST_REMEMBERED = 4096


@dataclass
class NearbyTrials(Trials):
    """Tries the labellings one change from a prediction, then two, and so on, which needs no heap.

    Examples with the same prediction, as most are under an untrained network, share the trials. Each keeps
    all its nearest labellings, so the next question, which of those is the best, needs no search.
    """

    outcome: Callable[[Choice, Any], Any] = field(kw_only=True)  # a labelling, and the task's `observed`
    fits: Callable[[Any, Any], bool] = field(kw_only=True)  # the task's `observed`, and an outcome
    is_shared: bool = field(kw_only=True)  # an outcome follows from the labelling alone
    _nearest: dict[Any, tuple[int, Found]] = field(default_factory=dict)  # with the changes that they need

    def each(self, method: str, tasks: Sequence[Task]) -> list[Found]:
        if method != "best" or self.max_iter is not None:
            return super().each(method, tasks)
        centres, sharing = list(map(self._centre, tasks)), dict[Any, dict[Any, Task]]()
        for centre, task in zip(centres, tasks, strict=True):
            if centre and (centre, task.given[-1]) not in self._nearest:
                party = centre, self.is_shared or task.given[-1]
                sharing.setdefault(party, {})[task.given[-1]] = task
        for (centre, _), party_tasks in sharing.items():
            self._search(centre, list(party_tasks.values()))
        return [self._best(task, centre) for centre, task in zip(centres, tasks, strict=True)]

    def _rows(self, task: Task) -> list[Sequence[float]]:
        return [task.costs[start:end] for start, end in pairwise([0, *accumulate(self.sizes)])]

    def _centre(self, task: Task) -> Choice | None:
        """The labelling that the task wants the nearest one to, if every change costs it the same."""
        if task.around or task.most > 1 or len(levels := set(task.costs)) != 2 or math.inf in levels:
            return None
        rows = self._rows(task)
        return tuple(row.index(0) for row in rows) if all(row.count(0) == 1 for row in rows) else None

    def _best(self, task: Task, centre: Choice | None) -> Found:
        changes, (finished, found) = self._nearest.get(
            (centre or tuple(task.around), task.given[-1]), (-1, (False, []))
        )
        if centre:
            return finished, found[:1]
        if changes < 0 or (finished and found and task.allowance > changes):
            return self.best(task)
        rows = self._rows(task)
        costs = {
            choice: sum(row[at] for row, at in zip(rows, choice, strict=True))
            for choice in (found if task.allowance >= changes else ())
        }
        return finished, sorted((c for c in costs if costs[c] < math.inf), key=costs.__getitem__)[: task.most]

    def _search(self, centre: Choice, waiting: list[Task]) -> None:
        deadline, outcome, observed = time.monotonic() + waiting[0].budget, self.outcome, waiting[0].observed
        for changes in range(len(centre) + 1):
            found: list[list[Choice]] = [[] for _ in waiting]
            takers: dict[Any, list[list[Choice]]] = {}  # by outcome, since matching costs more than trying
            finished = True
            for choice in self._ring(centre, changes):
                result = outcome(choice, observed)
                try:
                    lists = takers.get(key := (type(result), result))
                except TypeError:
                    lists = key = None
                if lists is None:
                    pairs = zip(found, waiting, strict=True)
                    lists = [its for its, task in pairs if self.fits(task.observed, result)]
                    if key and len(takers) < _MOST_REMEMBERED:
                        takers[key] = lists
                for its in lists:
                    its.append(choice)
                if time.monotonic() > deadline:
                    finished = False
                    break
            for task, its in zip(waiting, found, strict=True):
                self._nearest[centre, task.given[-1]] = changes, (finished, its)
            waiting = [task for task, its in zip(waiting, found, strict=True) if not its]
            if not (waiting and finished):
                return

    def _ring(self, centre: Choice, changes: int) -> Iterator[Choice]:
        others = [[v for v in range(size) if v != at] for size, at in zip(self.sizes, centre, strict=True)]
        for places in combinations(range(len(centre)), changes):
            yield from product(*(others[at] if at in places else (value,) for at, value in enumerate(centre)))
