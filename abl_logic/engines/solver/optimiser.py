"""Abduction as weighted optimisation in clingo: ground once, then swap the weights for each example."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, chain, count
from typing import Any

import clingo

from abl_logic.engines.diagram.program import AnswerSet
from abl_logic.engines.solver.listing import list_answer_sets
from abl_logic.engines.solver.searcher import Found, Searcher, Task
from abl_logic.engines.solver.session import Session

Solution = tuple[int, ...]

_TOTAL_WEIGHT = 2_000_000_000  # clingo adds weights in 32 bits.
_FIRST_CAP = 64.0  # Costs are capped, so that one huge cost cannot round all the others to nothing.
_LEAST_MASK = 1e3
_FIRST_CONFLICTS = 200
_SECONDS_A_CONFLICT = 2e-4
_FEWEST_RULES_BEFORE_RESTART = 500


class Optimiser(Searcher):
    def __init__(self, ground: Callable[[], Session], most_listed: int) -> None:
        self._ground, self._most_listed = ground, most_listed
        self._start()

    def _start(self) -> None:
        self._session = self._ground()
        self._scored = self._session.program.free[: self._session.scored]
        self._literals = list(chain.from_iterable(self._scored))
        self._offsets = [0, *accumulate(map(len, self._scored))]
        self._options: Any = self._session.control.configuration.solve
        self._solver: Any = self._session.control.configuration.solver
        self._settings: tuple[str, str, str] | None = None
        self._spent_rules = 0

    def best(self, task: Task) -> Found:
        # Rules for one example are switched off afterwards, but they pile up and slow the solver.
        if self._spent_rules > max(_FEWEST_RULES_BEFORE_RESTART, len(self._session.program.rules) // 20):
            self._start()
        deadline, control = time.monotonic() + task.budget, self._session.control
        assumptions = self._session.assumptions(task.given)
        assumptions += [
            -literal for literal, cost in zip(self._literals, task.costs, strict=True) if cost == math.inf
        ]
        switch = []
        if task.around or task.most > 1:
            with control.backend() as backend:
                switch = [backend.add_atom()]
                backend.add_external(switch[0], clingo.TruthValue.Free)
                if task.around:
                    changes = [
                        (-literals[value], 1)
                        for literals, value in zip(self._scored, task.around, strict=False)
                    ]
                    too_many = backend.add_atom()
                    backend.add_weight_rule([too_many], task.allowance + 1, changes)
                    backend.add_rule([], [too_many, *switch])
        solutions: list[Solution] = []
        costs = _narrowed(task.costs, len(self._scored))
        while True:
            proved, solution = self._cheapest(costs, assumptions + switch, deadline)
            solutions += [solution] if solution else []
            if not (proved and solution) or len(solutions) == task.most:
                break
            with control.backend() as backend:
                backend.add_rule([], switch + [self._scored[at][value] for at, value in enumerate(solution)])
        if switch:
            control.release_external(switch[0])
            self._spent_rules += 1 + len(solutions)
        return proved, solutions

    def solutions(self, task: Task) -> Found:
        finished, answer_sets = self._list(task, with_results=False)
        return finished, list(dict.fromkeys(values[: len(self._scored)] for values, _ in answer_sets))

    def results(self, task: Task) -> Found:
        """The (variable, value) pairs of the result in any answer set, and (0, 0) if there is one at all."""
        finished, answer_sets = self._list(task, with_results=True)
        return finished, sorted({pair for _, result in answer_sets for pair in (*result, (0, 0))})

    def _list(self, task: Task, *, with_results: bool) -> tuple[bool, list[AnswerSet]]:
        session, deadline, self._settings = self._session, time.monotonic() + task.budget, None
        if not session.program.minimised:
            finished, listed = list_answer_sets(
                session, task.given, task.most, deadline, with_results=with_results
            )
            return finished and not (with_results and len(listed) >= task.most), listed
        # What is observed must not sway which answer sets are optimal, so it is checked afterwards.
        free = len(session.program.free)
        unobserved = task.given[:free] + [-1] * len(session.program.observed)
        observed = {
            (variable, value) for variable, value in enumerate(task.given) if variable >= free and value > 0
        }
        finished, listed = list_answer_sets(
            session, unobserved, self._most_listed, deadline, with_results=True
        )
        return finished, [answer for answer in listed if finished and observed <= answer[1]]

    def _cheapest(
        self, costs: Sequence[float], assumptions: list[int], deadline: float
    ) -> tuple[bool, Solution | None]:
        cap, met = _FIRST_CAP, []
        while True:
            capped = [0.0 if cost == math.inf else min(cost, cap) for cost in costs]
            scale = _TOTAL_WEIGHT / max(sum(capped), 1e-200)
            proved, solution = self._minimise([int(cost * scale) for cost in capped], assumptions, deadline)
            if solution:
                paid = self._paid(costs, solution)
                met.append((sum(paid), solution))
                fitting = max(_FIRST_CAP, 2 * min(met)[0])
                if proved and (max(paid) > cap or cap > 2 * fitting):
                    cap = fitting
                    continue
            return proved, min(met)[1] if met else None

    def _minimise(
        self, weights: list[int], assumptions: list[int], deadline: float
    ) -> tuple[bool, Solution | None]:
        session = self._session
        session.control.remove_minimize()
        weighted = [pair for pair in zip(self._literals, weights, strict=True) if pair[1]]
        with session.control.backend() as backend:
            # With nothing to minimise clingo would list every model.
            backend.add_minimize(0, weighted or [(self._literals[0], 0)])
        met: list[tuple[int, Solution]] = []

        def keep(model: clingo.Model) -> None:
            solution = session.read(model)[0][: session.scored]
            met.append((sum(self._paid(weights, solution)), solution))

        for strategy, conflicts, seconds in _turns():
            # Branch and bound need only look for something better than what is in hand.
            mode = f"opt,{min(met)[0] - 1}" if met and strategy == "bb" else "opt"
            if self._settings != (strategy, mode, str(conflicts)):
                self._settings = strategy, mode, str(conflicts)
                self._solver.opt_strategy, self._options.opt_mode, self._options.solve_limit = self._settings
                self._options.project = "no"
            result = session.solve(assumptions, min(deadline, time.monotonic() + seconds), on_last=keep)
            proved = result.exhausted or (bool(met) and min(met)[0] == 0)
            if proved or time.monotonic() >= deadline:
                break
        return proved, min(met)[1] if met else None

    def _paid(self, costs: Sequence[Any], solution: Solution) -> list[Any]:
        return [costs[offset + value] for offset, value in zip(self._offsets, solution, strict=False)]


def _narrowed(costs: Sequence[float], variables: int) -> Sequence[float]:
    """Costs that rank all solutions alike, with a mask such as 1e9 lowered to what just outweighs the rest.

    Beside a masked value that a solution needs, the other costs would round to nothing.
    """
    finite = [cost for cost in costs if cost < math.inf]
    if (highest := max(finite, default=0)) < _LEAST_MASK:
        return costs
    mask = min(cost for cost in finite if cost > highest / 2)
    enough = 1 + variables * max(cost - mask if cost >= mask else cost for cost in finite)
    return [cost - mask + enough if cost >= mask > enough else cost for cost in costs]


def _turns() -> Iterator[tuple[str, int, float]]:
    """Strategies, with the conflicts and seconds that each may take.

    Branch and bound is best on small problems and always has a solution in hand. Core-guided search is far
    faster under a confident network, but can run away under an untrained one without counting conflicts.
    """
    yield "bb", _FIRST_CONFLICTS, math.inf
    for turn in count(1):
        conflicts = min(_FIRST_CONFLICTS * 4**turn, 2**31)
        yield "usc,oll,disjoint,succinct", conflicts, conflicts * _SECONDS_A_CONFLICT
        yield "usc,oll,disjoint,succinct,stratify", conflicts, conflicts * _SECONDS_A_CONFLICT
        yield "bb", conflicts, math.inf
