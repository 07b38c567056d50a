"""Many diagrams in one array, and the engine that gives each example of a batch its own."""

import hashlib
from typing import NamedTuple, Self

import numpy as np

from abl_logic.engines.diagram.diagram import Diagram
from abl_logic.engines.diagram.engine import DiagramEngine
from abl_logic.engines.diagram.sweeps import PLACE_FIELDS
from abl_logic.engines.engine import Request, Status


class Tree(NamedTuple):
    """A diagram as plain bytes. Diagrams that differ only in which variable is which share their `body`."""

    order: bytes
    body: bytes

    @classmethod
    def of(cls, diagram: Diagram) -> Self:
        order, first, value, child = diagram
        return cls(
            order.tobytes(), np.concatenate([[len(first)], first, value, child], dtype=np.int32).tobytes()
        )

    @property
    def digest(self) -> bytes:
        return hashlib.sha256(self.body).digest()


class Forest:
    """It only grows, so what an engine took from it stays true."""

    def __init__(self) -> None:
        self._cells, self._used = np.empty(1 << 12, np.int32), 0
        self._places, self._count = np.empty((1 << 6, PLACE_FIELDS), np.int64), 0
        self._bodies: dict[bytes, int] = {}

    @property
    def size(self) -> int:
        return self._cells.nbytes + self._places.nbytes

    def add(self, tree: Tree) -> int:
        """Returns its number."""
        if (body := self._bodies.get(digest := tree.digest)) is None:
            body = self._bodies[digest] = self._append(tree.body)
        order, nodes = self._append(tree.order), int(self._cells[body])
        edges = (len(tree.body) // 4 - 1 - nodes) // 2
        value = body + 1 + nodes
        self._places = _with_room(self._places, self._count + 1)
        self._places[self._count] = order, self._used, body + 1, value, value + edges, value + 2 * edges
        self._count += 1
        return self._count - 1

    def engine(self, numbers: np.ndarray, sizes: np.ndarray, scored: int) -> "ForestEngine":
        """For a batch whose examples have these diagrams."""
        return ForestEngine(self._cells, self._places[numbers], sizes, scored)

    def _append(self, content: bytes) -> int:
        cells, start = np.frombuffer(content, np.int32), self._used
        self._used += len(cells)
        self._cells = _with_room(self._cells, self._used)
        self._cells[start : self._used] = cells
        return start


class ForestEngine(DiagramEngine):
    """For one batch only. A variable that an example's diagram lacks must be given."""

    lockstep = None

    def __init__(self, cells: np.ndarray, places: np.ndarray, sizes: np.ndarray, scored: int) -> None:
        super().__init__(Diagram(cells, cells, cells, cells), sizes, scored)
        self.places = places

    def of_rows(self, rows: np.ndarray) -> "ForestEngine":
        return ForestEngine(self.diagram.order, self.places[rows], self.sizes, self.scored)

    def weighing_all(self, sizes: np.ndarray) -> "ForestEngine":
        return ForestEngine(self.diagram.order, self.places, sizes, len(sizes))

    def likeliest(self, request: Request, parts: int, k: int) -> tuple[np.ndarray, ...]:
        status, scores = (
            np.full(len(request), Status.APPROXIMATE, np.int8),
            np.full((len(request), k), -np.inf),
        )
        codes, kinds = (
            np.zeros((len(request), k, parts), np.int32),
            np.unique(self.places, axis=0, return_inverse=True)[1].ravel(),
        )
        for rows in (np.flatnonzero(kinds == kind) for kind in range(kinds.max() + 1)):
            engine = DiagramEngine(self.diagram_of(rows[0]), self.sizes, self.scored)
            if answer := engine.likeliest(request[rows], parts, k):
                status[rows], codes[rows], scores[rows] = answer
        return status, codes, scores

    def diagram_of(self, row: int) -> Diagram:
        cells, (order, end_of_order, first, value, child, end) = self.diagram.order, self.places[row]
        return Diagram(cells[order:end_of_order], cells[first:value], cells[value:child], cells[child:end])


def _with_room(array: np.ndarray, rows: int) -> np.ndarray:
    if rows <= len(array):
        return array
    larger = np.empty((rows + rows // 2, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger
