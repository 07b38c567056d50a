"""Compiled pieces and the variables that they share, as arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from abl_logic.engines.diagram.diagram import Diagram


class Graph(NamedTuple):
    """A *port* is one variable of one piece, and a layer of its diagram. Like pieces share their nodes."""

    slots: np.ndarray  # [variables + 1]: where each one's values start
    ports: np.ndarray  # [pieces + 1]: where each one's ports start
    variable: np.ndarray  # of a port
    message: np.ndarray  # [ports + 1]: where each one's values start
    layer: np.ndarray  # [ports, 3]: its first node, the next layer's, and the end of that
    readers: np.ndarray  # [variables + 1]: where each one's pieces start in `reader`
    reader: np.ndarray
    first: np.ndarray  # this and the next two are as in a `Diagram`
    value: np.ndarray
    child: np.ndarray

    @classmethod
    def of(cls, sizes: Sequence[int], pieces: Sequence[tuple[Sequence[int], Diagram]]) -> "Graph":
        """Each piece is the variables that those of its diagram stand for, and that diagram."""
        degrees, values, children = ([np.zeros(0, np.int32)] for _ in range(3))
        layers: dict[int, np.ndarray] = {}
        nodes = 0
        for diagram in {id(diagram): diagram for _, diagram in pieces}.values():
            layers[id(diagram)] = nodes + _layers(diagram)
            degrees.append(np.diff(diagram.first))
            values.append(diagram.value)
            children.append(nodes + diagram.child)
            nodes += len(diagram.first) - 1
        variable = np.array([own[at] for own, diagram in pieces for at in diagram.order], np.int64)
        widths = np.array([len(diagram.order) for _, diagram in pieces], np.int64)
        return cls(
            _starts(sizes),
            _starts(widths),
            variable,
            _starts(np.array(sizes)[variable]),
            np.concatenate([np.zeros((0, 3), np.int64), *(layers[id(diagram)] for _, diagram in pieces)]),
            _starts(np.bincount(variable, minlength=len(sizes))),
            np.arange(len(pieces)).repeat(widths)[variable.argsort(kind="stable")],
            # Compiled code checks a signed index for being negative, each time.
            _starts(np.concatenate(degrees)).astype(np.uint32),
            np.concatenate(values).astype(np.uint32),
            np.concatenate(children).astype(np.uint32),
        )


class Pieces(NamedTuple):
    """The graph's variables are the program's, and then one for each atom that was cut."""

    graph: Graph
    edges: int  # that one round of messages sweeps
    complete: bool  # No condition was left out, so whatever suits every piece is consistent.
    determined: bool  # No guess was cut, so the pieces count a labelling once, and not once an answer set.


def _starts(sizes: Sequence[int] | np.ndarray) -> np.ndarray:
    return np.append(0, np.cumsum(sizes, dtype=np.int64))


def _layers(diagram: Diagram) -> np.ndarray:
    starts = [0, 1]
    for _ in diagram.order:
        below = diagram.child[diagram.first[starts[-2]] : diagram.first[starts[-1]]]
        starts.append(int(below.max(initial=starts[-1] - 1)) + 1)
    return np.lib.stride_tricks.sliding_window_view(np.array(starts, np.int64), 3)
