"""A child process's side of a ProbLog program: grounding its goals and compiling them."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from abl_logic.dialects.clauses import Listing
from abl_logic.dialects.compiler import Compiler
from abl_logic.dialects.grounder import Choice, Condition, Grounder, Offered
from abl_logic.dialects.terms import Term, Text, shown
from abl_logic.engines.diagram.diagram import Diagram
from abl_logic.engines.diagram.encoding import TooLarge
from abl_logic.engines.diagram.program import GroundProgram, Rule
from abl_logic.engines.limits import Limits
from abl_logic.engines.programs.turns import for_one_turn
from abl_logic.errors import BudgetError

_NO_CHOICE = Choice(-1, (1.0,), ())  # A diagram needs a variable.
_UNWEIGHED = Choice(-1, (1.0, 1.0), ())

_FEWEST_TOGETHER, _SAMPLES = 3, 8
_LEAST_TOGETHER, _WORTH = 1 << 18, 8  # nodes; and how many of them one edge of a query's own diagram is worth


class Worlds(NamedTuple):
    """Those in which something holds."""

    diagram: Diagram
    choices: list[Choice]  # for each variable
    sizes: tuple[int, ...]


class Service:
    def __init__(self, path: Path, listing: Listing, limits: Limits) -> None:
        self._path, self._limits = path, limits
        self._grounder, self._compiler = Grounder(path, listing), Compiler()

    def values(self, expressions: Sequence[tuple[int, Term]]) -> list[float]:
        return self._grounder.values(expressions)

    def goals(self, goals: Sequence[Term], with_evidence: bool) -> list[Any]:
        """`Worlds` for as many as one turn allows."""
        self._grounder.tidy()
        evidence = self._grounder.said("evidence") if with_evidence else {}
        return for_one_turn(lambda goal: self._worlds(goal, self._grounder.goal(goal), evidence), goals)

    def instances(self, tasks: Sequence[tuple[Term, Offered | None]]) -> list[Any]:
        """For each goal, the choices still to be offered, or else its answers with their `Worlds`."""

        def instances(task: tuple[Term, Offered | None]) -> tuple[list[Term], list[tuple[Term, Worlds]]]:
            self._grounder.tidy()
            lacking, found = self._grounder.instances(*task)
            return lacking, [
                (term, self._worlds(term, held, {})) for term, held in found if held and not lacking
            ]

        return for_one_turn(instances, tasks)

    def queries(self) -> list[str]:
        """The instances of the file's own, as text."""
        self._grounder.tidy()
        return list(self._grounder.said("queries"))

    def one_by_one(self, names: Sequence[str]) -> list[Any]:
        """As `goals`, for some of those, with the evidence."""
        queries, evidence = self._grounder.said("queries"), self._grounder.said("evidence")
        return for_one_turn(lambda name: self._worlds(Text(name), queries[name], evidence), names)

    def together(self) -> tuple[Worlds, dict[str, int]] | None:
        """The evidence's worlds, with one more variable for each query, which is 1 where that holds.

        None unless the queries share most of their rules and this is about as small as their own diagrams.
        """
        queries, evidence = self._grounder.said("queries"), self._grounder.said("evidence")
        given = _literals(evidence.values())
        asked = list(dict.fromkeys(_literals(queries.values())))
        if len(asked) < _FEWEST_TOGETHER or not all(evidence.values()):
            return None
        program, choices = self._program(given, asked)
        some = asked[:: 1 + len(asked) // _SAMPLES]
        alone = [len(self._grounder.program([*given, literal])[0].rules) for literal in some]
        if len(asked) * sum(alone) / len(alone) <= _FEWEST_TOGETHER * len(program.rules):
            return None
        true = program.unused_atom()
        program.rules.append(Rule(False, [true], []))
        places = {literal: len(choices) + at for at, literal in enumerate([*asked, true, -true])}
        program.observed = [[-literal, literal] for literal in places]
        choices += [_UNWEIGHED] * len(places)
        variables = {name: places[(each[0] or true) if each else -true] for name, each in queries.items()}

        with suppress(TooLarge):
            largest = self._worlds("true", [some[alone.index(max(alone))]], evidence).diagram
            nodes = max(_WORTH * len(asked) * len(largest.child), _LEAST_TOGETHER)
            return self._compiled(program, choices, min(nodes, self._limits.nodes)), variables
        return None

    def _worlds(self, goal: Term, condition: Condition, evidence: dict[str, Condition]) -> Worlds:
        if not (condition and all(evidence.values())):
            return Worlds(Diagram.of([0], [0, 0], [], []), [_NO_CHOICE], (1,))
        program, choices = self._program(_literals([condition, *evidence.values()]))
        if not choices:
            return Worlds(Diagram.of([0], [1, 0], [0], [1]), [_NO_CHOICE], (1,))
        try:
            return self._compiled(program, choices, self._limits.nodes)
        except TooLarge:
            name = "the evidence" if goal == "true" else shown(goal).strip('"')
            raise BudgetError(
                f"{self._path}: {name} depends on {len(choices)} choices, and its diagram passed the "
                f"limit of {self._limits.nodes} nodes"
            ) from None

    def _program(self, holding: list[int], others: Sequence[int] = ()) -> tuple[GroundProgram, list[Choice]]:
        program, choices = self._grounder.program([*holding, *others])
        program.rules += [Rule(False, [], [-literal]) for literal in holding]
        return program, choices

    def _compiled(self, program: GroundProgram, choices: list[Choice], nodes: int) -> Worlds:
        diagram = self._compiler.compile(program, choices, nodes)
        return Worlds(diagram, choices, tuple(map(len, program.variables)))


def _literals(conditions: Iterable[Condition]) -> list[int]:
    """Of those that depend on a choice."""
    return [literal for condition in conditions for literal in condition if literal]
