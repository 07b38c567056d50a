"""Large networks without cycles, such as a Bayesian one or the paths of a one-way graph.

They are compiled from the top down: a state then holds only the atoms that are still to be read. Atom by
atom, each would hold all before it, and a single operation on a BDD can then run for minutes.
"""

import math
from contextlib import suppress

from oxidd.util import DDMemoryError

from abl_logic.engines.diagram.diagram import Diagram
from abl_logic.engines.diagram.encoding import TooLarge
from abl_logic.engines.diagram.frontier import top_down
from abl_logic.engines.diagram.outline import Outline
from abl_logic.engines.diagram.program import GroundProgram
from abl_logic.engines.diagram.schedule import HUB_TASKS

_FEWEST_VARIABLES, _RULES_A_VALUE = 40, 4
_DEEP, _FEWEST_MEETINGS = 3, 16
_FIRST_NODES, _GROWTH = 1 << 18, 4


def is_sparse(program: GroundProgram) -> bool:
    """Many variables, each read by few rules. That is not so for arithmetic or a count."""
    values = sum(map(len, program.free))
    return len(program.free) >= _FEWEST_VARIABLES and len(program.rules) <= _RULES_A_VALUE * values


def is_mesh(outline: Outline) -> bool:
    """Whether long derivations often part and meet again, which those of a chain or a tree never do."""
    depths, meetings = list[int](), 0
    for read in outline.reads:
        depths.append(max((depths[vertex] + 1 for vertex in read), default=0))
        meetings += sum(depths[vertex] >= _DEEP and outline.readers[vertex] > 1 for vertex in read) > 1
    return meetings >= _FEWEST_MEETINGS


class Networks:
    """No order always wins, so they take turns under a growing allowance. The last to win comes first."""

    def __init__(self) -> None:
        # Whether in the written order, and what counts as a hub.
        self._ways: list[tuple[bool, float]] = [(False, math.inf), (True, math.inf), (False, HUB_TASKS)]

    def compile(self, outline: Outline, written: list[int] | None, most_nodes: int) -> Diagram | None:
        """`written` is the order of the variables in the user's file, if that is known."""
        nodes = 0
        while nodes < most_nodes:
            nodes = min(max(nodes * _GROWTH, _FIRST_NODES), most_nodes)
            for at, (is_written, hub_tasks) in enumerate(self._ways):
                with suppress(TooLarge, DDMemoryError):
                    if written or not is_written:
                        diagram = top_down(outline, nodes, written if is_written else None, hub_tasks)
                        self._ways.insert(0, self._ways.pop(at))
                        return diagram
        return None
