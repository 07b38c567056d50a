"""The engine that answers one example at a time, by search. What searches depends on the language."""

from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property

import numpy as np

from abl_logic.engines.diagram.diagram import Diagram
from abl_logic.engines.diagram.engine import DiagramEngine
from abl_logic.engines.diagram.sweeps import SEVERAL
from abl_logic.engines.engine import Engine, Request, Status, status_of
from abl_logic.engines.limits import Limits
from abl_logic.engines.pieces.engine import Approximation
from abl_logic.engines.pieces.propagation import Propagation
from abl_logic.engines.solver.searcher import Found, Runner, Task
from abl_logic.engines.worker import cores
from abl_logic.errors import BudgetError

_REMEMBERED = 1024
_NODES_AN_EDGE = 128  # A piece must be far smaller than a whole diagram: an example sweeps it many times.

Listed = OrderedDict[bytes, DiagramEngine | float]
"""The diagrams of recent examples, by what they gave; or the seconds in which one was not cheap to list."""


class SearchEngine(Engine):
    """The best k come from weighted search. Sums list every solution into a diagram, which is remembered.

    With `listing`, the best k come from that diagram too: for programs that search cannot optimise over.
    `splitting` is for a ground program: the limits under which its pieces are compiled.
    """

    def __init__(
        self,
        run: Runner,
        sizes: np.ndarray,
        scored: int,
        most: int,
        *,
        listing: bool = False,
        listed: Listed | None = None,
        splitting: Limits | None = None,
    ) -> None:
        super().__init__(sizes, scored)
        self._run, self._most, self._listing, self._splitting = run, most, listing, splitting
        self._listed: Listed = OrderedDict() if listed is None else listed

    def best(self, request: Request, k: int) -> tuple[np.ndarray, ...]:
        choices, scores = self.no_choices(len(request), k)
        if self._listing:
            return self._by_listing(
                request, lambda engine, rows: engine.best(request[rows], k), choices, scores
            )
        tasks = self._tasks(request, k)
        for row, (task, costs) in enumerate(zip(tasks, self._costs(request), strict=True)):
            task.costs = costs
            if request.around is not None and request.allowance is not None:
                task.around, task.allowance = request.around[row].tolist(), int(request.allowance[row])
        answers: list[Found] = self._run("best", tasks)
        for row, (_, solutions) in enumerate(answers):
            if solutions:
                choices[row, : len(solutions)] = solutions
        # A solver's weights are rounded, so score and sort again.
        slots = np.maximum(choices, 0) + self.offsets[: self.scored]
        totals = np.take_along_axis(request.weights[:, None], slots, axis=2).sum(axis=2)
        scores = np.where(choices[:, :, 0] >= 0, totals, -np.inf)
        ranks = np.argsort(-scores, axis=1, kind="stable")
        choices, scores = (
            np.take_along_axis(choices, ranks[:, :, None], 1),
            np.take_along_axis(scores, ranks, 1),
        )
        return _statuses(answers), choices, scores

    def posterior(self, request: Request) -> tuple[np.ndarray, ...]:
        blank = np.full(len(request), -np.inf), np.zeros(request.weights.shape)
        return self._by_listing(request, lambda engine, rows: engine.posterior(request[rows]), *blank)

    def covariances(self, request: Request, direction: np.ndarray) -> tuple[np.ndarray, ...]:
        return self._by_listing(
            request,
            lambda engine, rows: engine.covariances(request[rows], direction[rows]),
            np.zeros(request.weights.shape),
        )

    def sample(self, request: Request, uniforms: np.ndarray) -> tuple[np.ndarray, ...]:
        blank = np.full(uniforms.shape, -1, dtype=np.int64)
        return self._by_listing(
            request, lambda engine, rows: engine.sample(request[rows], uniforms[rows]), blank
        )

    def count(self, request: Request, counted: int) -> tuple[np.ndarray, ...]:
        blank = np.zeros(len(request), dtype=object)
        return self._by_listing(request, lambda engine, rows: engine.count(request[rows], counted), blank)

    def holds(self, request: Request) -> tuple[np.ndarray, ...]:
        return (_statuses(self._run("solutions", self._tasks(request, 1))),)

    def open_values(self, request: Request) -> tuple[np.ndarray, ...]:
        answers: list[Found] = self._run("results", self._tasks(request, self._most))
        values = np.zeros_like(request.given)
        for row, (_, pairs) in enumerate(answers):
            for variable, value in pairs:
                values[row, variable] = SEVERAL if values[row, variable] else value
        return _statuses(answers), values

    def approximating(self) -> Engine:
        return self if self._listing else Approximation(self)

    def bounds(self, request: Request) -> tuple[np.ndarray, ...]:
        return Approximation(self).bounds(request)

    @cached_property
    def propagation(self) -> Propagation | None:
        if limits := self._splitting:
            with suppress(BudgetError):
                (pieces,) = self._run(
                    "pieces", [Task([], limits.nodes // _NODES_AN_EDGE, limits.seconds / 2)]
                )
                return pieces and Propagation(pieces, self.scored)
        return None

    def listable(self, request: Request, worth: Callable[[Request], list[int]]) -> np.ndarray:
        """Whether each example is cheap to list. For a new one, `worth` says how many labellings to try."""
        seconds, keys = request.budget / 4, [given.tobytes() for given in request.given]
        known = {key: self._listed.get(key, 0.0) for key in keys}
        tried = {key for key, each in known.items() if isinstance(each, Engine) or each >= seconds}
        if new := {key: row for row, key in enumerate(keys) if key not in tried}:
            examples = request[np.array(list(new.values()))]
            limits = zip(new, examples.given.tolist(), worth(examples), strict=True)
            tasks = {
                key: Task(given, min(most, self._most) + 1, seconds) for key, given, most in limits if most
            }
            answers = self._run("solutions", list(tasks.values())) if tasks else []
            for (key, task), (finished, solutions) in zip(tasks.items(), answers, strict=True):
                known[key] = self._engine(solutions) if finished and len(solutions) < task.most else seconds
                self._remember(key, known[key])
        return np.array([isinstance(known[key], Engine) for key in keys], bool)

    def _engine(self, solutions: list[tuple[int, ...]]) -> DiagramEngine:
        diagram = Diagram.from_rows(np.array(solutions, dtype=np.int32).reshape(-1, self.scored))
        return DiagramEngine(diagram, self.sizes, self.scored)

    def _remember(self, key: bytes, listed: DiagramEngine | float) -> None:
        self._listed[key] = listed
        self._listed.move_to_end(key)
        if len(self._listed) > _REMEMBERED:
            self._listed.popitem(last=False)

    def _tasks(self, request: Request, most: int) -> list[Task]:
        return [Task(given, most, request.budget) for given in request.given.tolist()]

    def _costs(self, request: Request) -> list[list[float]]:
        """How far each slot falls short of its variable's best allowed one; infinite if not allowed."""
        sizes, offsets = self.sizes[: self.scored], self.offsets[: self.scored]
        weights = self.open_weights(request)
        tops = np.maximum.reduceat(weights, offsets, axis=1)
        return (np.where(tops > -np.inf, tops, 0).repeat(sizes, axis=1) - weights).tolist()

    def _by_listing(
        self,
        request: Request,
        ask: Callable[[Engine, np.ndarray], tuple[np.ndarray, ...]],
        *blank: np.ndarray,
    ) -> tuple[np.ndarray, ...]:
        answers = (np.full(len(request), Status.BUDGET, dtype=np.int8), *blank)
        for rows, engine in self._diagrams(request):
            for whole, part in zip(answers, ask(engine, rows), strict=True):
                whole[rows] = part
        return answers

    def _diagrams(self, request: Request) -> Iterator[tuple[np.ndarray, Engine]]:
        """For each distinct example that can be listed within the budget: its rows, and its diagram."""
        sharing: dict[bytes, list[int]] = {}
        for row, given in enumerate(request.given):
            sharing.setdefault(given.tobytes(), []).append(row)
        new = []
        for key, rows in sharing.items():
            if isinstance(engine := self._listed.get(key), DiagramEngine):
                self._remember(key, engine)
                yield np.array(rows), engine
            else:
                new.append(key)
        step = cores() if request.all_or_nothing or self._listing else len(sharing) + 1
        for start in range(0, len(new), step):
            keys = new[start : start + step]
            tasks = self._tasks(request[np.array([sharing[key][0] for key in keys])], self._most + 1)
            spoilt = False
            for key, (finished, solutions) in zip(keys, self._run("solutions", tasks), strict=True):
                if not finished or len(solutions) > self._most:
                    if self._listing:
                        raise BudgetError(
                            "weak constraints need every answer set of an example listed, and there are too "
                            f"many: over {self._most:,}, or more than fit in a budget of {request.budget:g} s"
                        )
                    spoilt = request.all_or_nothing
                    continue
                self._remember(key, engine := self._engine(solutions))
                yield np.array(sharing[key]), engine
            if spoilt:
                return


def _statuses(answers: list[Found]) -> np.ndarray:
    possible = status_of(np.array([bool(solutions) for _, solutions in answers], dtype=bool))
    return np.where([finished for finished, _ in answers], possible, np.int8(Status.BUDGET))
