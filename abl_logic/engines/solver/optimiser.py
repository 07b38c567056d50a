"""Abduction as weighted optimisation in clingo: ground once, then swap the weights for each example.

Branch and bound, which always has a labelling in hand, takes turns with core-guided search, which is far
faster under a confident network, and with integer programming, which is far faster on assignments. Weights
are rounded to 31 bits in all; one mask, such as -1e9, is set apart first.
"""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import accumulate, chain, count
from typing import TYPE_CHECKING, Any

import clingo

from abl_logic.engines.diagram.program import AnswerSet, Unsupported
from abl_logic.engines.pieces.circuit import Circuit
from abl_logic.engines.solver.listing import list_answer_sets
from abl_logic.engines.solver.searcher import Found, Searcher, Task
from abl_logic.engines.solver.session import Session

if TYPE_CHECKING:
    from abl_logic.engines.pieces.graph import Pieces
    from abl_logic.engines.solver.integer import IntegerProgram, Row

Solution = tuple[int, ...]

_TOTAL_WEIGHT = 2_000_000_000  # clingo adds weights in 32 bits.
_FIRST_CAP = 64.0  # Costs are capped, so that one huge cost cannot round all the others to nothing.
_LEAST_MASK = 1e3
_FIRST_CONFLICTS, _MOST_CONFLICTS = 200, 2**31
_SECONDS_A_CONFLICT = 2e-4
_FEWEST_RULES_BEFORE_RESTART = 500
_INTEGER = "integer programming"
_GLANCE_SECONDS, _LATE_TURN = 0.01, 3
_MOST_RULES_AS_ROWS = 200_000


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

    @contextmanager
    def _setting_up(self) -> Iterator[None]:
        """Like grounding, it does not count against an example's budget."""
        start = time.monotonic()
        yield
        self._deadline += time.monotonic() - start

    @cached_property
    def _circuit(self) -> Circuit | None:
        with self._setting_up(), suppress(Unsupported):
            if len(self._session.program.rules) <= _MOST_RULES_AS_ROWS:
                return Circuit(self._session.program)
        return None

    @cached_property
    def _is_direct(self) -> bool:
        """Whether it constrains its labels with little in between, which a linear relaxation would blur."""
        if not (circuit := self._circuit):
            return False
        return sum(len(circuit.rules[atom]) for atom in circuit.cone(circuit.roots())) <= 2 * len(
            self._literals
        )

    @cached_property
    def _integer(self) -> "IntegerProgram | None":
        if not (circuit := self._circuit):
            return None
        with self._setting_up():
            # Most processes never get this far, and SciPy is slow to import.
            from abl_logic.engines.solver.integer import IntegerProgram

            return IntegerProgram(circuit)

    def pieces(self, task: Task) -> "Pieces | None":
        """Of at most `task.most` edges each, where several conditions share one."""
        from abl_logic.engines.pieces.split import split

        with suppress(Unsupported):
            return split(self._session.program, self._session.scored, task.budget, task.most)
        return None

    def best(self, task: Task) -> Found:
        # Rules for one example are switched off afterwards, but they pile up and slow the solver.
        if self._spent_rules > max(_FEWEST_RULES_BEFORE_RESTART, len(self._session.program.rules) // 20):
            self._start()
        self._deadline, control = time.monotonic() + task.budget, self._session.control
        fixed = [
            -literal for literal, cost in zip(self._literals, task.costs, strict=True) if cost == math.inf
        ]
        assumptions = self._session.assumptions(task.given) + fixed
        rows: list[Row] = []  # what the rules for this example alone say
        self._example = task.given, fixed, rows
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
                    rows.append(([(-literal, 1) for literal, _ in changes], len(changes) - task.allowance))
        solutions: list[Solution] = []
        costs = _narrowed(task.costs, len(self._scored))
        while True:
            proved, solution = self._cheapest(costs, assumptions + switch)
            solutions += [solution] if solution else []
            if not (proved and solution) or len(solutions) == task.most:
                break
            with control.backend() as backend:
                backend.add_rule([], switch + self._spelled(solution))
            rows.append(self._other_than(solution))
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

    def _cheapest(self, costs: Sequence[float], assumptions: list[int]) -> tuple[bool, Solution | None]:
        cap, met = _FIRST_CAP, []
        while True:
            capped = [0.0 if cost == math.inf else min(cost, cap) for cost in costs]
            scale = _TOTAL_WEIGHT / max(sum(capped), 1e-200)
            proved, solution = self._minimise([int(cost * scale) for cost in capped], assumptions)
            if solution:
                paid = self._paid(costs, solution)
                met.append((sum(paid), solution))
                fitting = max(_FIRST_CAP, 2 * min(met)[0])
                if proved and (max(paid) > cap or cap > 2 * fitting):
                    cap = fitting
                    continue
            return proved, min(met)[1] if met else None

    def _minimise(self, weights: list[int], assumptions: list[int]) -> tuple[bool, Solution | None]:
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

        for strategy, conflicts, seconds in _turns(lambda: self._is_direct):
            if strategy == _INTEGER:
                proved = self._by_integers(weighted, assumptions, seconds, keep)
            else:
                # Branch and bound need only look for something better than what is in hand.
                self._use(
                    strategy, f"opt,{min(met)[0] - 1}" if met and strategy == "bb" else "opt", conflicts
                )
                until = min(self._deadline, time.monotonic() + seconds)
                proved = session.solve(assumptions, until, on_last=keep).exhausted
            proved = proved or (bool(met) and min(met)[0] == 0)
            if proved or time.monotonic() >= self._deadline:
                break
        return proved, min(met)[1] if met else None

    def _by_integers(
        self,
        weighted: list[tuple[int, int]],
        assumptions: list[int],
        seconds: float,
        keep: Callable[[clingo.Model], None],
    ) -> bool:
        """Whether the optimum was proved. A labelling that clingo finds no answer set for is ruled out."""
        if not (integer := self._integer):
            return False
        until, (given, fixed, rows) = min(self._deadline, time.monotonic() + seconds), self._example
        self._use("bb", "opt", _MOST_CONFLICTS)
        while (left := until - time.monotonic()) > 0:
            proved, values = integer.cheapest(weighted, given, fixed, rows, left)
            if values is None:
                return proved
            solution = values[: len(self._scored)]
            checking = max(until, time.monotonic() + _GLANCE_SECONDS)
            result = self._session.solve(assumptions + self._spelled(solution), checking, on_last=keep)
            if not result.unsatisfiable:
                return proved and bool(result.satisfiable)
            rows.append(self._other_than(solution))
        return False

    def _use(self, strategy: str, mode: str, conflicts: int) -> None:
        if self._settings != (strategy, mode, str(conflicts)):
            self._settings = strategy, mode, str(conflicts)
            self._solver.opt_strategy, self._options.opt_mode, self._options.solve_limit = self._settings
            self._options.project = "no"

    def _spelled(self, solution: Solution) -> list[int]:
        return [literals[value] for literals, value in zip(self._scored, solution, strict=True)]

    def _other_than(self, solution: Solution) -> "Row":
        return [(-literal, 1) for literal in self._spelled(solution)], 1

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


def _turns(is_direct: Callable[[], bool]) -> Iterator[tuple[str, int, float]]:
    """Strategies, with the conflicts and seconds that each may take.

    Branch and bound is best on small problems and always has a solution in hand. Core-guided search is far
    faster under a confident network, but can run away under an untrained one without counting conflicts.
    Integer programming proves at once what takes them for ever, such as an assignment, but is slow to start,
    and poor at arithmetic.
    """
    yield "bb", _FIRST_CONFLICTS, math.inf
    for turn in count(1):
        conflicts = min(_FIRST_CONFLICTS * 4**turn, _MOST_CONFLICTS)
        if turn == 1 and is_direct():
            yield "usc,oll,disjoint,succinct", conflicts, _GLANCE_SECONDS
        if is_direct() or turn >= _LATE_TURN:
            yield _INTEGER, 0, conflicts * _SECONDS_A_CONFLICT / (1 if is_direct() else 16)
        yield "usc,oll,disjoint,succinct", conflicts, conflicts * _SECONDS_A_CONFLICT
        yield "usc,oll,disjoint,succinct,stratify", conflicts, conflicts * _SECONDS_A_CONFLICT
        yield "bb", conflicts, math.inf
