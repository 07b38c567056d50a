"""A child process's side of compiling many small programs."""

import hashlib
import marshal

import numpy as np

from abl_logic.engines.diagram.compiler import compile_program
from abl_logic.engines.diagram.diagram import Diagram
from abl_logic.engines.diagram.program import GroundProgram
from abl_logic.engines.programs.essence import essence

_REMEMBERED_EDGES, _FIXED_COST = 1 << 22, 100
_FIRST_NODES = 1 << 14  # Setting up for more would cost a small program more than compiling it.


class Workshop:
    """Programs with the same `essence` are compiled once."""

    def __init__(self) -> None:
        self._diagrams: dict[bytes, tuple[Diagram, str]] = {}
        self._edges = 0

    def compile(self, program: GroundProgram, most_nodes: int) -> tuple[Diagram, str]:
        """As `compile_program`."""
        small, variables = essence(program)
        content = [*map(tuple, small.rules)], small.free, small.observed, small.minimised, small.acyclic
        key = hashlib.sha256(marshal.dumps(content, 2)).digest()  # Later versions mark shared objects.
        if key not in self._diagrams:
            if self._edges > _REMEMBERED_EDGES:
                self._diagrams, self._edges = {}, 0
            self._diagrams[key] = compile_program(small, most_nodes, _FIRST_NODES)
            self._edges += len(self._diagrams[key][0].child) + _FIXED_COST
        diagram, heuristic = self._diagrams[key]
        return diagram._replace(order=np.array(variables, np.int32)[diagram.order]), heuristic
