"""A child process's side of compiling many small programs."""

import hashlib
import marshal
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from abl_logic.engines.diagram.compiler import compile_program
from abl_logic.engines.diagram.diagram import Diagram
from abl_logic.engines.diagram.program import GroundProgram
from abl_logic.engines.programs.essence import essence

_REMEMBERED_EDGES = 1 << 22
_TURN_SECONDS = 0.5


class Workshop:
    """Programs with the same `essence` are compiled once."""

    def __init__(self) -> None:
        self._diagrams: dict[bytes, Diagram] = {}
        self._edges = 0

    def compile(self, program: GroundProgram, most_nodes: int) -> Diagram:
        """Raises `Unsupported` or `TooLarge`."""
        small, variables = essence(program)
        content = [*map(tuple, small.rules)], small.free, small.observed, small.minimised, small.acyclic
        key = hashlib.sha256(marshal.dumps(content, 2)).digest()  # Later versions mark shared objects.
        if (diagram := self._diagrams.get(key)) is None:
            if self._edges > _REMEMBERED_EDGES:
                self._diagrams, self._edges = {}, 0
            self._diagrams[key] = diagram = compile_program(small, most_nodes)[0]
            self._edges += len(diagram.child) + 100
        return diagram._replace(order=np.array(variables, np.int32)[diagram.order])


def for_one_turn(work: Callable[[Any], Any], tasks: Sequence[Any]) -> list[Any]:
    """What `work` gives for the tasks that it starts soon, and None for the rest.

    So a limit on time holds for each task, and no core waits long for another.
    """
    end = time.monotonic() + _TURN_SECONDS
    return [work(task) if not at or time.monotonic() < end else None for at, task in enumerate(tasks)]
