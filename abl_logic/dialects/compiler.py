"""Compiling the goals of one program, which tend to be alike.

A large network without cycles, such as a Bayesian one or the paths of a graph, is compiled from the top down:
a state then holds only the atoms that are still to be read. Atom by atom, each would hold all before it.
"""

import math
from contextlib import suppress

from oxidd.util import DDMemoryError

from abl_logic.dialects.grounder import Choice
from abl_logic.engines.diagram.diagram import Diagram
from abl_logic.engines.diagram.encoding import TooLarge
from abl_logic.engines.diagram.frontier import top_down
from abl_logic.engines.diagram.outline import Outline
from abl_logic.engines.diagram.program import GroundProgram
from abl_logic.engines.diagram.schedule import HUB_TASKS
from abl_logic.engines.programs.workshop import Workshop

_FEWEST_CHOICES, _RULES_A_VALUE = 40, 4
_FIRST_NODES, _GROWTH = 1 << 18, 4


class Compiler:
    def __init__(self) -> None:
        self._workshop = Workshop()
        # For `top_down`: whether in the written order, and what counts as a hub. The last to win comes first.
        self._ways: list[tuple[bool, float]] = [(False, math.inf), (True, math.inf), (False, HUB_TASKS)]

    def compile(self, program: GroundProgram, choices: list[Choice], most_nodes: int) -> Diagram:
        """Raises `TooLarge`."""
        if not (self._ways and _is_network(program, choices)) or (outline := Outline(program)).cycle:
            return self._workshop.compile(program, most_nodes)[0]
        if diagram := self._top_down(outline, _as_written(outline, choices), most_nodes):
            return diagram
        diagram, _ = self._workshop.compile(program, most_nodes)
        self._ways = []
        return diagram

    def _top_down(self, outline: Outline, written: list[int], most_nodes: int) -> Diagram | None:
        """No order always wins, so they take turns under a growing allowance."""
        nodes = 0
        while nodes < most_nodes:
            nodes = min(max(nodes * _GROWTH, _FIRST_NODES), most_nodes)
            for at, (is_written, hub_tasks) in enumerate(self._ways):
                with suppress(TooLarge, DDMemoryError):
                    diagram = top_down(outline, nodes, written if is_written else None, hub_tasks)
                    self._ways.insert(0, self._ways.pop(at))
                    return diagram
        return None


def _is_network(program: GroundProgram, choices: list[Choice]) -> bool:
    """Many choices, each read by few rules. That is not so for a count, or for a neural network's labels."""
    return (
        len(program.free) >= _FEWEST_CHOICES
        and len(program.rules) <= _RULES_A_VALUE * sum(map(len, program.free))
        and not any(choice.arguments for choice in choices)
    )


def _as_written(outline: Outline, choices: list[Choice]) -> list[int]:
    """People write causes before their effects. A query's variable follows the last choice that it reads."""
    last = [float(choice.clause) for choice in choices]
    for read in outline.reads[len(last) :]:
        last.append(max(last[vertex] for vertex in read))
    for part, read in outline.parts.items():
        last[part] = max((last[vertex] for vertex in read), default=0) + 0.5
    return sorted(range(len(choices)), key=last.__getitem__)
