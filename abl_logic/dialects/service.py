"""A child process's side of a ProbLog program: grounding its goals and compiling them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from abl_logic.dialects.clauses import Listing
from abl_logic.dialects.grounder import Choice, Condition, Grounder
from abl_logic.dialects.terms import Term, shown
from abl_logic.engines.diagram.diagram import Diagram
from abl_logic.engines.diagram.encoding import TooLarge
from abl_logic.engines.diagram.program import Rule
from abl_logic.engines.limits import Limits
from abl_logic.engines.programs.turns import for_one_turn
from abl_logic.engines.programs.workshop import Workshop
from abl_logic.errors import BudgetError

_NO_CHOICE = Choice(-1, (1.0,), ())  # A diagram needs a variable.


class Worlds(NamedTuple):
    """Those in which something holds."""

    diagram: Diagram
    choices: list[Choice]  # for each variable
    sizes: tuple[int, ...]


class Service:
    def __init__(self, path: Path, listing: Listing, limits: Limits) -> None:
        self._path, self._limits = path, limits
        self._grounder, self._workshop = Grounder(path, listing), Workshop()

    def values(self, expressions: Sequence[tuple[int, Term]]) -> list[float]:
        return self._grounder.values(expressions)

    def goals(self, goals: Sequence[Term], with_evidence: bool) -> list[Any]:
        """`Worlds` for as many as one turn allows."""
        self._grounder.tidy()
        evidence = self._evidence() if with_evidence else []
        return for_one_turn(lambda goal: self._worlds([self._grounder.goal(goal), *evidence], goal), goals)

    def queries(self) -> list[str]:
        """The file's own. Until the next call of `goals`, `answers` takes their places."""
        self._queries = list({shown(each[0]): each for each in self._grounder.said("queries")}.values())
        return [shown(instance) for instance, _ in self._queries]

    def answers(self, places: Sequence[int]) -> list[Any]:
        evidence, queries = self._evidence(), [self._queries[at] for at in places]
        return for_one_turn(lambda query: self._worlds([query[1], *evidence], query[0]), queries)

    def _evidence(self) -> list[Condition]:
        return [condition for _, condition in self._grounder.said("evidence")]

    def _worlds(self, conditions: list[Condition], goal: Term) -> Worlds:
        if not all(conditions):
            return Worlds(Diagram.of([0], [0, 0], [], []), [_NO_CHOICE], (1,))
        literals = [literal for (literal,) in conditions if literal]
        program, choices = self._grounder.program(literals)
        if not choices:
            return Worlds(Diagram.of([0], [1, 0], [0], [1]), [_NO_CHOICE], (1,))
        program.rules += [Rule(False, [], [-literal]) for literal in literals]
        try:
            diagram, _ = self._workshop.compile(program, self._limits.nodes)
        except TooLarge:
            raise BudgetError(
                f"{self._path}: {shown(goal)} depends on {len(choices)} choices, and its diagram passed the "
                f"limit of {self._limits.nodes} nodes"
            ) from None
        return Worlds(diagram, choices, tuple(map(len, program.free)))
