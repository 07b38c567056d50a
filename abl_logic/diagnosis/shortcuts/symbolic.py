"""The set of all shortcuts as a decision diagram, so that none of them, and no example, need be listed.

A true labelling and its image under a map walk the knowledge base's diagram side by side. Each pair of nodes
holds the set of maps that can lead there, and a map whose image runs out of edges is no shortcut.
This runs in a child process.
"""

import time
from collections import defaultdict
from functools import cache, reduce
from operator import and_
from typing import NamedTuple

import numpy as np
from oxidd.bdd import BDDFunction
from oxidd.util import DDMemoryError

from abl_logic.diagnosis.shortcuts.paths import Paths, State
from abl_logic.engines.diagram.diagram import FREE, Diagram
from abl_logic.engines.diagram.encoding import Encoding, TooLarge

_CHECKPOINTS = 64, 512, 4096


class Demand(NamedTuple):
    """Examples that must stay right: the paths that agree with `given`."""

    diagram: Diagram
    given: np.ndarray
    # For each label, the entry of a map that says how it is read; for a FREE label, that of its first value.
    entries: np.ndarray
    parts: range = range(0)


def all_shortcuts(
    sizes: list[int],
    identity: list[int],
    demands: list[Demand],
    wholes: list[Demand],
    nodes: int,
    seconds: float,
) -> tuple[Diagram, set[int]] | None:
    """The maps that meet the demands and change no other entries, and the entries that the demands read.

    `wholes`, if any, together imply every demand: once the maps that are left meet them, the rest is spared.
    None if it takes more nodes or time than is allowed.
    """
    try:
        maps = _Maps(sizes, identity, nodes, time.monotonic() + seconds)
        for done, demand in enumerate(demands):
            if maps.left == maps.keeping(range(len(sizes))):
                break
            if wholes and done in _CHECKPOINTS and maps.all_meet(wholes):
                maps.read.update(*(each.entries.tolist() for each in demands))
                break
            maps.meet(demand)
        left = maps.left & maps.keeping(frozenset(range(len(sizes))) - maps.read)
        return maps.encoding.layers(left, len(sizes)), maps.read
    except (TooLarge, DDMemoryError):
        return None


class _Maps:
    def __init__(self, sizes: list[int], identity: list[int], nodes: int, deadline: float) -> None:
        self.encoding = Encoding(sizes, range(len(sizes)), nodes)
        self._sizes, self._identity, self._deadline = sizes, identity, deadline
        self.left, self.read = self.encoding.true, set[int]()
        self.among, self.keeping = cache(self._among), cache(self._keeping)

    def all_meet(self, demands: list[Demand]) -> bool:
        before = self.left, set(self.read)
        for demand in demands:
            self.meet(demand)
        after, (self.left, self.read) = self.left, before
        return after == self.left

    def meet(self, demand: Demand) -> None:
        labels, false = len(demand.entries), self.encoding.false
        true_paths = Paths(demand.diagram, demand.given, demand.parts)
        images = Paths(demand.diagram, np.append([FREE] * labels, demand.given[labels:]))
        reached: dict[tuple[State, int], BDDFunction] = {(true_paths.start, 0): self.left}
        for variable in true_paths.order:
            below: dict[tuple[State, int], BDDFunction] = defaultdict(lambda: false)
            for (state, image), maps in reached.items():
                if time.monotonic() > self._deadline:
                    raise TooLarge
                options, values_to = images.options(image), defaultdict(list)
                for value, child in options.items():
                    values_to[child].append(value)
                for value, after in true_paths.steps(state, variable):
                    if variable < labels:
                        entry = int(demand.entries[variable]) + value * int(demand.given[variable] == FREE)
                        self.read.add(entry)
                        self.left &= ~maps | self.among(entry, *options)
                        for child, values in values_to.items():
                            below[after, child] |= maps & self.among(entry, *values)
                    elif value in options:
                        below[after, options[value]] |= maps
                    else:
                        self.left &= ~maps
            reached = {pair: kept for pair, maps in below.items() if (kept := maps & self.left) != false}

    def _among(self, entry: int, *values: int) -> BDDFunction:
        true, false = self.encoding.true, self.encoding.false
        return self.encoding.select(
            entry, [true if at in values else false for at in range(self._sizes[entry])]
        )

    def _keeping(self, entries: range | frozenset[int]) -> BDDFunction:
        kept = (self.among(entry, self._identity[entry]) for entry in sorted(entries, reverse=True))
        return reduce(and_, kept, self.encoding.true)
