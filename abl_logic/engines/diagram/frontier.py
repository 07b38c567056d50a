"""Compiling recursion from the top down, a layer of states at a time.

An atom is *open* from when a rule reads it until the last rule for it has been applied. For each atom that is
still to be read, a state has a truth table: whether the rules so far derive it, supposing that later rules
derive this or that set of the open atoms. In a graph, that is who reaches whom along the frontier.
Assignments that lead to the same state have the same future, and share a node.
"""

from itertools import count

import numpy as np

from abl_logic.engines.diagram.diagram import Diagram
from abl_logic.engines.diagram.encoding import Encoding, TooLarge
from abl_logic.engines.diagram.outline import Outline
from abl_logic.engines.diagram.schedule import HUB_TASKS, REJECTED, Decide, Derive, Schedule

_MOST_OPEN = 16
# What an attempt may use for each node that it is allowed. A state is far cheaper than a node of a BDD.
_STATES, _WORDS, _WORDS_AT_ONCE = 6, 192, 16

_ALL = ~np.uint64(0)
# The first six open atoms number the bits of a word. Each further one has an axis of the array.
_WHERE_SET = [np.uint64(sum(1 << bit for bit in range(64) if bit >> slot & 1)) for slot in range(6)]
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def top_down(
    outline: Outline, most_nodes: int, order: list[int] | None = None, hub_tasks: float = HUB_TASKS
) -> Diagram:
    """Raises `TooLarge`. The last two arguments are those of `Schedule`."""
    diagram = _reduced(*_layers(Schedule(outline, order, hub_tasks), outline.sizes, most_nodes))
    if len(diagram.child) > most_nodes:
        raise TooLarge
    variables = len(outline.program.variables)
    if len(outline.sizes) == variables:
        return diagram
    encoding = Encoding(outline.sizes, diagram.order.tolist(), most_nodes)
    return encoding.layers(encoding.function_of(diagram), variables)


class _States:
    """A layer's states. A table's last axis is the state; another has one entry if it does not matter."""

    def __init__(self, most_open: int) -> None:
        self.count, self.tables = 1, dict[int, np.ndarray]()
        self._shape = (1,) * max(0, most_open - len(_WHERE_SET))
        self._slots: dict[int, int] = {}  # of the open atoms
        self._depends: dict[int, int] = {}  # for each table, the slots that may matter, as bits

    @property
    def words(self) -> int:
        return self.count + sum(table.size for table in self.tables.values())

    def branch(self, values: int, atoms: dict[int, int]) -> None:
        """A copy of every state for each value."""
        self.tables = {atom: np.concatenate([table] * values, axis=-1) for atom, table in self.tables.items()}
        for atom, value in atoms.items():
            self.tables[atom], self._depends[atom] = self._constant(0, values * self.count), 0
            self.tables[atom][..., value * self.count : (value + 1) * self.count] = _ALL
        self.count *= values

    def open(self, atom: int) -> None:
        slot = self._slots[atom] = next(slot for slot in count() if slot not in self._slots.values())
        if slot < len(_WHERE_SET):
            supposed = self._constant(_WHERE_SET[slot], self.count)
        else:
            halves = [self._constant(word, self.count) for word in (0, _ALL)]
            supposed = np.concatenate(halves, axis=slot - len(_WHERE_SET))
        self._add(atom, supposed, 1 << slot)

    def close(self, atom: int) -> None:
        if (slot := self._slots.pop(atom, None)) is not None:
            for other in self._depending_on(slot):
                self.tables[other] = _supposing(self.tables[other], slot, False)
                self._depends[other] &= ~(1 << slot)

    def apply(self, rule: Derive, spent: list[int]) -> None:
        """The tables of the `spent` atoms are needed for the last time."""
        holds, depends = self._constant(_ALL, self.count), 0
        for at, literal in enumerate(rule.body):
            table = self.tables.get(abs(literal))
            table = self._constant(0, self.count) if table is None else table
            table = table if literal > 0 else ~table
            holds, depends = holds & table if at else table, depends | self._depends.get(abs(literal), 0)
        for atom in spent:
            self.tables.pop(atom, None)
        if (slot := self._slots.get(rule.head)) is None:
            self._add(rule.head, holds, depends)
            return
        for atom in self._depending_on(slot):  # Where the body holds, all is as if the head were supposed.
            table = self.tables[atom]
            self.tables[atom] = table ^ (holds & (table ^ _supposing(table, slot, True)))
            self._depends[atom] |= depends

    def merge(self, fatal: set[int]) -> np.ndarray:
        """Keep one state of each kind. Returns each one's new number, or -1 if a `fatal` atom is certain."""
        rows = {atom: table.reshape(-1, self.count) for atom, table in self.tables.items()}
        alive, hashes = np.ones(self.count, bool), np.zeros(self.count, np.uint64)
        for atom in fatal & rows.keys():
            alive &= np.bitwise_and.reduce(rows[atom]) != _ALL
        for table in rows.values():
            for row in table:
                hashes ^= row
                hashes *= _MIXER
                hashes ^= hashes >> np.uint64(29)
        kept, numbers = _kinds(hashes, alive)
        models = kept[numbers] if len(kept) else np.arange(self.count)
        differs = np.zeros(self.count, bool)
        for table in rows.values():
            differs |= (table != table.take(models, axis=1)).any(axis=0)
        strays = np.flatnonzero(differs & alive)  # A clash of hashes costs a state, never an answer.
        numbers[strays], kept = len(kept) + np.arange(len(strays)), np.append(kept, strays)
        self.tables = {atom: table.take(kept, axis=-1) for atom, table in self.tables.items()}
        self.count = len(kept)
        return numbers

    def _constant(self, word: int | np.uint64, states: int) -> np.ndarray:
        return np.full((*self._shape, states), word, np.uint64)

    def _add(self, atom: int, holds: np.ndarray, depends: int) -> None:
        self.tables[atom] = self.tables[atom] | holds if atom in self.tables else holds
        self._depends[atom] = self._depends.get(atom, 0) | depends

    def _depending_on(self, slot: int) -> list[int]:
        return [atom for atom in self.tables if self._depends[atom] >> slot & 1]


def _supposing(table: np.ndarray, slot: int, derived: bool) -> np.ndarray:
    if slot >= len(_WHERE_SET):
        return table[(slice(None),) * (slot - len(_WHERE_SET)) + (slice(-1, None) if derived else slice(1),)]
    half, shift = table & (_WHERE_SET[slot] if derived else ~_WHERE_SET[slot]), np.uint64(1 << slot)
    half |= half >> shift if derived else half << shift
    return half


def _kinds(keys: np.ndarray, alive: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One living place for each distinct key, and each place's number among those, or -1."""
    places = np.flatnonzero(alive)
    distinct, kinds = np.unique(keys[places], return_inverse=True)
    kept, numbers = np.empty(len(distinct), np.int64), np.full(len(keys), -1, np.int32)
    kept[kinds], numbers[places] = places, kinds
    return kept, numbers


def _layers(schedule: Schedule, sizes: list[int], most_nodes: int) -> tuple[list[int], list[np.ndarray]]:
    """The order of the variables, and for each the state [value, state] that follows, or -1."""
    steps, lives = schedule.steps, _Lives(schedule)
    states, layers = _States(lives.most_open), list[np.ndarray]()
    order = [step.variable for step in steps if isinstance(step, Decide)]
    met = words = 0
    for at, step in enumerate(steps):
        if isinstance(step, Decide):
            layers.append(states.merge(lives.fatal))
            if not states.count:
                return order, []
            met, words = met + states.count, words + (new := states.words * sizes[step.variable])
            if max(met / _STATES, words / _WORDS, new / _WORDS_AT_ONCE) > most_nodes:
                raise TooLarge
            read = {atom: value for atom, value in step.atoms.items() if atom in lives.last_read}
            states.branch(sizes[step.variable], read)
            continue
        for atom in lives.opened.get(at, ()):
            states.open(atom)
        states.apply(step, [atom for atom in map(abs, step.body) if lives.last_read[atom] == at])
        if lives.last_read.get(step.head, -1) <= at:
            states.tables.pop(step.head, None)
        if lives.last_derived[step.head] == at:
            states.close(step.head)
        if states.words > most_nodes * _WORDS_AT_ONCE:
            raise TooLarge
    layers.append(states.merge(lives.fatal))
    return order, [
        layer.reshape(sizes[variable], -1) for variable, layer in zip(order, layers[1:], strict=True)
    ]


class _Lives:
    """At which steps each atom is opened, and last derived and read."""

    def __init__(self, schedule: Schedule) -> None:
        rules = [(at, step) for at, step in enumerate(schedule.steps) if isinstance(step, Derive)]
        self.last_derived = {head: at for at, (head, _) in rules}
        self.last_read = {abs(literal): at for at, (_, body) in rules for literal in body}
        self.last_read[REJECTED] = len(schedule.steps)
        self.opened: dict[int, list[int]] = {}
        self.most_open, now_open = 0, set[int]()
        for at, (head, body) in rules:
            for atom in map(abs, body):
                if self.last_derived.get(atom, -1) >= at and not (
                    atom in now_open or atom in schedule.tallies
                ):
                    self.opened.setdefault(at, []).append(atom)
                    now_open.add(atom)
            self.most_open = max(self.most_open, len(now_open))
            if self.last_derived[head] == at:
                now_open.discard(head)
        if self.most_open > _MOST_OPEN:
            raise TooLarge
        self.fatal = {REJECTED}  # These reject a labelling by themselves, so a state need not wait for that.
        for _, (head, body) in reversed(rules):
            if head in self.fatal and len(body) == 1 and body[0] > 0:
                self.fatal.add(body[0])


def _reduced(order: list[int], layers: list[np.ndarray]) -> Diagram:
    """From the bottom up, drop the states that lead nowhere and merge those with the same edges."""
    below, count_below, nodes = np.array([0, -1]), 1, []  # The last entry is where -1 leads.
    for layer in reversed(layers):
        children = below[layer]
        alive, keys = (children >= 0).any(axis=0), children[0].astype(np.int64)
        for at, row in enumerate(children[1:]):
            keys = (np.unique(keys, return_inverse=True)[1] if at else keys) * (count_below + 1) + row + 1
        kept, numbers = _kinds(keys, alive)
        below, count_below = np.append(numbers, -1), len(kept)
        nodes.append(children[:, kept].T)
    if not layers or not count_below:
        return Diagram.of(order, [0, 0], [], [])
    degrees, values, targets, start = [], [], [], 0
    for children in reversed(nodes):
        start, present = start + len(children), children >= 0
        degrees.append(present.sum(axis=1))
        values.append(present.nonzero()[1])
        targets.append(children[present] + start)
    return Diagram.of(order, np.concatenate([*degrees, [0]]), np.concatenate(values), np.concatenate(targets))
