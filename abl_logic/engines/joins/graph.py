"""From a ground program to a tree of tables (Dechter's buckets and mini-buckets).

Variables are summed out one by one. The tables that hold a variable are joined into a *cluster*, which passes
what it knows of the others on to a later one. That gives a tree. Where a cluster would be too large there are
several, each with a *copy* of the variable. The copies ought to agree, and that closes loops.
"""

from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate, chain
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
_ROWS_IN_A_LOOP = 64  # A cluster in a loop is swept many times.
_PIECE_EDGES = 1 << 10


class Joins(NamedTuple):
    """A *port* is where a message enters or leaves a cluster. Each row agrees with one *line* of it.

    All messages lie in one array. Its first lines are the variables' slots, and the next their copies'.
    """

    rows: np.ndarray  # [clusters + 1]: where each one's rows start
    ports: np.ndarray  # [clusters + 1]: likewise. The first brings its variable's weights; the last leads out
    spans: np.ndarray  # [ports, 3]: its message's first line and last line + 1; its start in `lines`
    lines: np.ndarray  # by port and row
    roots: np.ndarray  # the lines that lead nowhere, and add up to the log of the total weight
    slots: np.ndarray  # [variables + 1]: where each one's values start; the program's, then helper atoms
    shares: np.ndarray  # [clusters]: 1 over the number of its variable's copies
    copies: np.ndarray  # [any, 2]: a slot that has several lines, and one of those; sorted
    looped: np.ndarray  # the clusters that have a copy, and those that they lead to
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


class _Builder:
    def __init__(self, tables: list[Table], sizes: list[int], order: list[int], most_each: int) -> None:
        self.turn = {variable: at for at, variable in enumerate(order)}
        self.all_rows = 0
        self._sizes, self._most_each, self._slots = sizes, most_each, np.cumsum([0, *sizes])
        self._lines = int(self._slots[-1])
        self._buckets: dict[int, list[_Factor]] = {variable: [] for variable in order}
        self._ports: list[list[tuple[range, list[int]]]] = []  # by cluster: a message, and each row's line
        self._sent: list[range] = []  # by cluster
        self._roots: list[int] = []
        self._shares: list[float] = []
        self._copies: list[tuple[int, int]] = []
        self._looped: set[int] = set()
        for table in tables:
            self._put(_Factor(table))

    def sum_out(self, variable: int) -> int:
        """The number of clusters that it took."""
        values = Table((variable,), [(value,) for value in range(self._sizes[variable])])
        groups = self._grouped(values, self._buckets.pop(variable))
        slots = range(*self._slots[variable : variable + 2])
        for at, (table, factors) in enumerate(groups):
            cluster, weights = len(self._ports), self._new_lines(len(slots)) if at else slots
            inward = [(each.table, each.sender) for each in factors if each.sender is not None]
            outward = table.onto(table.variables[1:]) if len(table.variables) > 1 else Table((), [()])
            self._sent.append(self._new_lines(len(outward.rows)))
            messages = [(values, weights), *((shared, self._sent[sender]) for shared, sender in inward)]
            self._ports.append([_port(table, *each) for each in (*messages, (outward, self._sent[-1]))])
            self._shares.append(1 / len(groups))
            self.all_rows += len(table.rows)
            if len(groups) > 1:
                self._copies += zip(slots, weights, strict=True)
            if len(groups) > 1 or any(sender in self._looped for _, sender in inward):
                self._looped.add(cluster)
            if outward.variables:
                self._put(_Factor(outward, cluster))
            else:
                self._roots += self._sent[-1]
        return len(groups)

    def arrays(self) -> tuple[np.ndarray, ...]:
        messages, lines = zip(*chain.from_iterable(self._ports), strict=True)
        places = accumulate(map(len, lines), initial=0)
        spans = [(each.start, each.stop, place) for each, place in zip(messages, places, strict=False)]
        return (
            np.cumsum([0, *(len(ports[0][1]) for ports in self._ports)], dtype=np.uint64),
            np.cumsum([0, *map(len, self._ports)], dtype=np.uint64),
            np.array(spans, np.uint64),
            np.fromiter(chain.from_iterable(lines), np.uint32),
            np.array(self._roots, np.int64),
            self._slots.astype(np.int64),
            np.array(self._shares),
            np.array(sorted(self._copies), np.int64).reshape(-1, 2),
            np.array(sorted(self._looped), np.int64),
        )

    def _new_lines(self, count: int) -> range:
        self._lines += count
        return range(self._lines - count, self._lines)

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


def _port(cluster: Table, shared: Table, message: range) -> tuple[range, list[int]]:
    line = dict(zip(shared.rows, message, strict=True))
    return message, [line[row] for row in cluster.seen_by(shared.variables)]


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
