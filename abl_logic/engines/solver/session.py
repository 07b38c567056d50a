"""One grounded clingo program, solved again and again under assumptions and a deadline."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import clingo

from abl_logic.engines.diagram.program import AnswerSet, GroundProgram

_TICK_SECONDS = 0.002

# Forgetting between calls keeps an example's answer, ties included, from depending on the examples before it.
SOLVER_OPTIONS = ["--models=0", "--forget-on-step=varScores,signs,lemmaScores,lemmas"]


class Outcome(NamedTuple):
    satisfiable: bool | None  # None: it is not known
    exhausted: bool
    interrupted: bool

    @property
    def unsatisfiable(self) -> bool:
        return self.satisfiable is False


@dataclass
class Session:
    control: clingo.Control
    program: GroundProgram
    scored: int
    meaning: dict[clingo.Symbol, tuple[int, int]]  # each shown atom's variable and value
    _started = False

    @classmethod
    def of(cls, program: GroundProgram) -> "Session":
        """For normal and choice rules that clingo did not ground itself. Every free variable is scored."""
        control, meaning = clingo.Control(SOLVER_OPTIONS, logger=lambda *_: None), {}
        with control.backend() as backend:
            for _ in range(program.unused_atom() - 1):
                backend.add_atom()
            for rule in program.rules:
                backend.add_rule(rule.head, rule.body, rule.choice)
            for literals in program.free:
                backend.add_rule([literal for literal in literals if literal > 0], choice=True)
                if literals[0] > 0:
                    backend.add_rule([], [-literal for literal in literals])
                    backend.add_weight_rule([], 2, [(literal, 1) for literal in literals])
            for variable, literals in enumerate(program.variables):
                for value, literal in enumerate(literals[1:], 1):
                    symbol = clingo.Function("is", [clingo.Number(variable), clingo.Number(value)])
                    backend.add_rule([backend.add_atom(symbol)], [literal])
                    meaning[symbol] = variable, value
        return cls(control, program, len(program.free), meaning)

    def assumptions(self, given: Sequence[int]) -> list[int]:
        return [
            literals[value]
            for literals, value in zip(self.program.variables, given, strict=True)
            if value >= 0
        ]

    def read(self, model: clingo.Model) -> AnswerSet:
        values, result = [0] * len(self.program.free), []
        for symbol in model.symbols(shown=True):
            variable, value = self.meaning.get(symbol, (-1, 0))
            if variable >= len(values):
                result.append((variable, value))
            elif variable >= 0:
                values[variable] = value
        return tuple(values), frozenset(result)

    def solve(
        self,
        assumptions: list[int],
        deadline: float,
        on_model: Callable[[clingo.Model], bool | None] | None = None,
        on_last: Callable[[clingo.Model], None] | None = None,
    ) -> Outcome:
        if not self._started and _misleads_merging(self.program):
            self.control.configuration.asp.eq = "0"  # type: ignore[union-attr]
        self._started = True
        while True:
            _watchdog.watch(self.control, deadline)
            result = self.control.solve(assumptions, on_model=on_model, on_last=on_last)
            _watchdog.rest()
            if not result.interrupted:
                return Outcome(result.satisfiable, result.exhausted, False)
            # clasp calls a program unsatisfiable if it is interrupted just as it starts, which may also be by
            # an interrupt that came after the last call had ended.
            if result.satisfiable or time.monotonic() >= deadline:
                return Outcome(result.satisfiable or None, False, True)


def _misleads_merging(program: GroundProgram) -> bool:
    """Whether it has a disjunction or a recursive aggregate.

    clasp then loses and invents answer sets as it merges equivalent atoms, which elsewhere speeds it up.
    """
    if any(len(rule.head) > 1 and not rule.choice for rule in program.rules):
        return True
    if not (sums := [rule for rule in program.rules if rule.weights and rule.head]):
        return False
    cycle = program.cycles()
    return any(
        cycle.get(literal) == cycle[atom] for rule in sums for atom in rule.head for literal in rule.body
    )


class _Watchdog:
    """Interrupts a solve at its deadline; clingo's own asynchronous mode costs more than a small query."""

    def __init__(self) -> None:
        self._watched: tuple[clingo.Control, float] | None = None
        self._lock, self._awake = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def watch(self, control: clingo.Control, deadline: float) -> None:
        with self._lock:
            self._watched = control, deadline
            if not self._awake.is_set():
                self._awake.set()
        if self._thread.ident is None:
            self._thread.start()

    def rest(self) -> None:
        with self._lock:
            self._watched = None

    def _run(self) -> None:
        while self._awake.wait():
            time.sleep(_TICK_SECONDS)
            with self._lock:
                if self._watched is None:
                    self._awake.clear()
                elif time.monotonic() >= self._watched[1]:
                    self._watched[0].interrupt()
                    self._watched = None


_watchdog = _Watchdog()
