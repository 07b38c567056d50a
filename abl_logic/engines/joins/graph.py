"""From a ground program to a join graph (Mateescu, Kask, Gogate and Dechter).

Variables are summed out one by one. The tables that hold a variable are joined into a *cluster*, which passes
what it knows of the others on to a later one. That gives a tree. Where a cluster would be too large there are
several, which agree only on that variable, and the graph has loops.
"""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

import numpy as np

from abl_logic.engines.diagram.encoding import TooLarge
from abl_logic.engines.diagram.outline import Outline
from abl_logic.engines.diagram.program import GroundProgram, Unsupported
from abl_logic.engines.joins.order import eliminated, is_nearly_a_tree
from abl_logic.engines.joins.tables import Table, tables_of
from abl_logic.engines.pieces.split import split

_NODES_A_ROW = 8  # A tree may have a row for so many of the nodes that a diagram may have.
_MOST_CLUSTERS_FULL = 16  # One cluster may take that part of all rows.
_ROWS_IN_A_LOOP = 32  # A cluster in a loop is swept many times.
_PIECE_EDGES = 1 << 10

NO_VARIABLE = -1


class Joins(NamedTuple):
    """A *port* is where a cluster meets another, and each of its rows agrees with one *state* there.

    Messages lie in one array with a line for each state; its first lines are the variables' slots.
    """

    slots: np.ndarray  # [variables + 1]: where each one's values start; the program's, then helper atoms
    rows: np.ndarray  # [clusters]: how many each has
    variable: np.ndarray  # [clusters]: the one that it weighs, through its first port, or NO_VARIABLE
    # [clusters, 4]: where its ports start: all, those to earlier clusters in loops, to later ones; and end
    ports: np.ndarray
    lines: np.ndarray  # [ports, 4]: of the message in and the one out; their length; its start in `state`
    state: np.ndarray  # by port and row
    looped: np.ndarray  # the clusters that a loop leads to
    is_closure: np.ndarray  # one truth value: whether the next two say all that the program does
    implications: np.ndarray  # [any, 2]: if the first variable is 1, so is the second
    barred: np.ndarray  # the slots that no labelling has

    @property
    def is_tree(self) -> bool:
        return not len(self.looped)


def join_program(program: GroundProgram, scored: int, nodes: int, seconds: float) -> Joins | None:
    """None unless the program is nearly a tree. Loops are for programs of constraints alone."""
    with suppress(Unsupported, TooLarge):
        if not is_nearly_a_tree(Outline(program)):
            return None
        pieces, most = split(program, scored, seconds, _PIECE_EDGES), nodes // _NODES_A_ROW
        if pieces.complete and pieces.determined:
            sizes = np.diff(pieces.graph.slots).tolist()
            tables = list(tables_of(pieces.graph, most // _MOST_CLUSTERS_FULL))
            with suppress(TooLarge):
                return join(tables, sizes, most // _MOST_CLUSTERS_FULL, most, may_loop=False)
            if len(program.variables) == scored:
                return join(tables, sizes, _ROWS_IN_A_LOOP, most, may_loop=True)
    return None


def join(tables: list[Table], sizes: list[int], most_each: int, most: int, *, may_loop: bool) -> Joins:
    """With clusters of so many rows, each and in all. Raises `TooLarge`."""
    scopes = chain((table.variables for table in tables), zip(range(len(sizes))))
    builder = _Builder(tables, sizes, [variable for variable, _ in eliminated(scopes)], most_each)
    for variable in builder.turn:
        if builder.sum_out(variable) > 1 and not may_loop:
            raise TooLarge
        if builder.all_rows > most:
            raise TooLarge
    return Joins(*builder.arrays(), *_as_closure(tables, sizes))


class _Factor(NamedTuple):
    table: Table
    sender: int | None = None  # the cluster whose message it is; None for a constraint


class _Port(NamedTuple):
    other: int  # the cluster there; -1 for a variable's weights
    inward: int
    outward: int
    length: int
    states: list[int]


class _Builder:
    def __init__(self, tables: list[Table], sizes: list[int], order: list[int], most_each: int) -> None:
        self.turn = {variable: at for at, variable in enumerate(order)}
        self.all_rows = 0
        self._sizes, self._most_each, self._slots = sizes, most_each, np.cumsum([0, *sizes])
        self._lines = int(self._slots[-1])
        self._buckets: dict[int, list[_Factor]] = {variable: [] for variable in order}
        self._clusters: list[Table] = []
        self._ports: list[list[_Port]] = []
        self._weighed: list[int] = []
        self._looped: set[int] = set()
        for table in tables:
            self._put(_Factor(table))

    def sum_out(self, variable: int) -> int:
        """The number of clusters that it took."""
        values = Table((variable,), [(value,) for value in range(self._sizes[variable])])
        groups = self._grouped(values, self._buckets.pop(variable))
        for at, (table, senders) in enumerate(groups):
            cluster = len(self._clusters)
            self._clusters.append(table)
            self._weighed.append(NO_VARIABLE if at else variable)
            self._ports.append([])
            self.all_rows += len(table.rows)
            if at:
                self._looped.add(cluster - 1)
                self._connect(cluster - 1, cluster, values)
            else:
                slot = int(self._slots[variable])
                self._add_port(cluster, -1, slot, slot, values)
            for shared, sender in senders:
                if sender is not None:
                    self._connect(sender, cluster, shared)
            if len(table.variables) > 1:
                self._put(_Factor(table.onto(table.variables[1:]), cluster))
        return len(groups)

    def arrays(self) -> tuple[np.ndarray, ...]:
        ports, starts = list[_Port](), []
        for cluster, mine in enumerate(self._ports):
            kinds = [2 if port.other > cluster else port.other in self._looped for port in mine]
            starts.append(len(ports) + np.searchsorted(sorted(kinds), range(4)))
            ports += [mine[at] for at in np.argsort(kinds, kind="stable")]
        places = np.cumsum([0, *(len(port.states) for port in ports)])
        return (
            self._slots.astype(np.int64),
            np.array([len(table.rows) for table in self._clusters], np.int64),
            np.array(self._weighed, np.int64),
            np.array(starts, np.int64),
            np.array([(*port[1:4], place) for port, place in zip(ports, places, strict=False)], np.int64),
            np.fromiter(chain.from_iterable(port.states for port in ports), np.uint32),
            np.array(sorted(self._looped), np.int64),
        )

    def _put(self, factor: _Factor) -> None:
        self._buckets[min(factor.table.variables, key=self.turn.__getitem__)].append(factor)

    def _grouped(self, values: Table, factors: list[_Factor]) -> list[tuple[Table, list[_Factor]]]:
        """The widest first, each joins the group that it widens least and still fits in."""
        groups: list[tuple[Table, list[_Factor]]] = []
        for factor in sorted(factors, key=lambda each: -len(each.table.variables)):
            scope = set(factor.table.variables)
            for at in sorted(range(len(groups)), key=lambda at: len(scope - set(groups[at][0].variables))):
                table, members = groups[at]
                if both := table.joined(factor.table, max(self._most_each, len(table.rows))):
                    members.append(factor)
                    groups[at] = self._narrowed(both, table), members
                    break
            else:
                alone = values.joined(factor.table, len(factor.table.rows))
                assert alone
                groups.append((self._narrowed(alone, values), [factor]))
        return groups or [(values, [])]

    def _narrowed(self, table: Table, before: Table) -> Table:
        """Without the rows that constraints still to come rule out. To apply one twice does no harm."""
        old, scope = set(before.variables), set(table.variables)
        for variable in table.variables[1:] if len(scope) > max(len(old), 2) else ():
            for other, sender in self._buckets[variable]:
                if (
                    sender is None
                    and scope.issuperset(other.variables)
                    and not old.issuperset(other.variables)
                ):
                    table = table.joined(other, len(table.rows)) or table
        return table

    def _connect(self, earlier: int, later: int, shared: Table) -> None:
        forth, back = self._lines, self._lines + len(shared.rows)
        self._lines += 2 * len(shared.rows)
        self._add_port(earlier, later, back, forth, shared)
        self._add_port(later, earlier, forth, back, shared)
        if earlier in self._looped:
            self._looped.add(later)

    def _add_port(self, cluster: int, other: int, inward: int, outward: int, shared: Table) -> None:
        number = {row: at for at, row in enumerate(shared.rows)}
        states = [number[row] for row in self._clusters[cluster].seen_by(shared.variables)]
        self._ports[cluster].append(_Port(other, inward, outward, len(shared.rows), states))


def _as_closure(tables: Sequence[Table], sizes: list[int]) -> tuple[np.ndarray, ...]:
    """The last three fields of `Joins`."""
    is_closure, implications, barred = set(sizes) == {2}, [], []
    for table in tables:
        is_closure &= len(table.variables) <= 2
        if not is_closure:
            break
        values = [{row[at] for row in table.rows} for at in range(len(table.variables))]
        for variable, mine in zip(table.variables, values, strict=True):
            barred += [2 * variable + value for value in {0, 1} - mine]
        if values == [{0, 1}, {0, 1}]:
            is_closure &= (0, 0) in table.rows and (1, 1) in table.rows
            implications += [table.variables[::way] for way in (1, -1) if (1, 0)[::way] not in table.rows]
    return np.array(is_closure), np.array(implications, np.int64).reshape(-1, 2), np.array(barred, np.int64)
