"""Constraints as lists of the rows that they allow."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from operator import itemgetter
from typing import NamedTuple

from abl_logic.engines.diagram.encoding import TooLarge
from abl_logic.engines.pieces.graph import Graph

Row = tuple[int, ...]


class Table(NamedTuple):
    variables: tuple[int, ...]
    rows: list[Row]

    def seen_by(self, variables: Sequence[int]) -> list[Row]:
        """Each row's values of those variables."""
        places = [self.variables.index(variable) for variable in variables]
        if len(places) > 1:
            return list(map(itemgetter(*places), self.rows))
        return [(row[places[0]],) for row in self.rows] if places else [()] * len(self.rows)

    def onto(self, variables: Sequence[int]) -> "Table":
        return Table(tuple(variables), list(dict.fromkeys(self.seen_by(variables))))

    def joined(self, other: "Table", most: int) -> "Table | None":
        """The rows that both allow, or None if they are more than `most`."""
        shared = [variable for variable in other.variables if variable in self.variables]
        new = [variable for variable in other.variables if variable not in self.variables]
        endings = defaultdict(list)
        for key, ending in zip(other.seen_by(shared), other.seen_by(new), strict=True):
            endings[key].append(ending)
        matches = [endings[key] for key in self.seen_by(shared)]
        if sum(map(len, matches)) > most:
            return None
        rows = [row + ending for row, match in zip(self.rows, matches, strict=True) for ending in match]
        return Table((*self.variables, *new), rows)


def tables_of(graph: Graph, most: int) -> Iterator[Table]:
    """A table for each piece. Raises `TooLarge` if one has over `most` rows."""
    first, value, child, ports = (
        each.tolist() for each in (graph.first, graph.value, graph.child, graph.ports)
    )
    by_root: dict[int, list[Row]] = {}
    for start, stop in pairwise(ports):
        if (root := int(graph.layer[start, 0])) not in by_root:
            paths: list[tuple[Row, int]] = [((), root)]
            for _ in range(start, stop):
                paths = [
                    ((*row, value[edge]), child[edge])
                    for row, node in paths
                    for edge in range(first[node], first[node + 1])
                ]
                if len(paths) > most:
                    raise TooLarge
            by_root[root] = [row for row, _ in paths]
        yield Table(tuple(graph.variable[start:stop].tolist()), by_root[root])
