"""Orders of variables to try. A diagram is small when the variables that rules read together lie together.

Orders are built bottom up: what is read first goes to the bottom, so that each later rule adds a few nodes
on top of what is there instead of rebuilding it.
"""

import math
import statistics
from collections import Counter
from collections.abc import Iterator

import numpy as np

from abl_logic.engines.diagram.outline import Outline

_FORCE_ROUNDS = 100
_HUB_FACTOR, _MOST_HUB_VALUES = 6, 256
_KEY_FACTOR, _MOST_KEY_VALUES = 3, 10_000


def orders(outline: Outline) -> Iterator[tuple[str, list[int]]]:
    """Distinct orders, top first, each with the name of its heuristic; the likeliest comes first."""
    hubs = hub_variables(outline)
    seen: list[list[int]] = []
    for name, order in _bottom_up(outline):
        order = sorted(order, key=hubs.__contains__)
        # A lone result on top is an index: a query visits only what lies below it.
        if len(outline.parts) == 1:
            order.sort(key=outline.parts.__contains__)
        if order not in seen:
            seen.append(order)
            yield name, order[::-1]


def much_read(outline: Outline) -> set[int]:
    """The vertices that far more others read than read a label."""
    readers = outline.readers
    usual = max(1, statistics.median(readers[variable] for variable in range(len(outline.program.free))))
    return {vertex for vertex, count in readers.items() if count > _HUB_FACTOR * usual}


def hub_variables(outline: Outline) -> set[int]:
    """The few variables that every position reads, such as a multiplier. They are best decided first."""
    hubs = {vertex for vertex in much_read(outline) if vertex < len(outline.sizes)}
    return hubs if math.prod(outline.sizes[hub] for hub in hubs) <= _MOST_HUB_VALUES else set()


def _bottom_up(outline: Outline) -> Iterator[tuple[str, list[int]]]:
    greedy = _with_parts(outline, _greedy(outline))
    yield "greedy", greedy
    yield "FORCE", _force(outline, greedy)
    declared = [variable for variable in range(len(outline.sizes)) if variable not in outline.parts]
    yield "second FORCE", _force(outline, _with_parts(outline, declared))
    yield "declared", _with_parts(outline, declared)
    if by_use := _keys_first(outline, declared):
        yield "keys first", _with_parts(outline, by_use)


def _keys_first(outline: Outline, declared: list[int]) -> list[int] | None:
    """Where a few variables pick one of many others, as keys do a table's entry, they belong on top."""
    uses = Counter(abs(literal) for rule in outline.program.rules for literal in rule.body)
    free = [statistics.fmean(uses[abs(each)] for each in literals) for literals in outline.program.free]
    most = max(free, default=0)
    keys = [at for at, count in enumerate(free) if _KEY_FACTOR * count > most]
    is_table = 2 * len(keys) <= len(free) and math.prod(outline.sizes[at] for at in keys) <= _MOST_KEY_VALUES
    return sorted(declared, key=keys.__contains__) if is_table else None


def _greedy(outline: Outline) -> list[int]:
    """Take next the constraint or result that needs the fewest new variables, deepest branch first."""
    count = len(outline.sizes)
    support, depth = [1 << variable for variable in range(count)], [0] * count
    for read in outline.reads[count:]:
        support.append(0)
        for vertex in read:
            support[-1] |= support[vertex]
        depth.append(1 + max(depth[vertex] for vertex in read))
    width = count // 8 + 1
    packed = b"".join(support[sink].to_bytes(width, "little") for sink in outline.sinks)
    needed_by = np.frombuffer(packed, np.uint8).reshape(len(outline.sinks), width).T.copy()
    missing = np.array([support[sink].bit_count() for sink in outline.sinks], dtype=np.float64)
    missing -= missing / (count + 1)  # Among equals, the larger: it shares most with what is placed.

    apart = np.full(len(missing), count)  # What shares nothing with what is placed must wait.
    order: list[int] = []
    visited: set[int] = set()
    for _ in outline.sinks:
        at = int((missing + apart).argmin())
        missing[at] = np.inf
        stack = [outline.sinks[at]]
        while stack:
            vertex = stack.pop()
            if vertex not in visited:
                visited.add(vertex)
                stack += sorted(outline.reads[vertex], key=lambda other: (depth[other], -other))
                if vertex < count:
                    order.append(vertex)
                    needing = needed_by[vertex >> 3] >> (vertex & 7) & 1
                    missing -= needing
                    apart[needing.view(bool)] = 0
    unread = [
        variable for variable in range(count) if variable not in visited and variable not in outline.parts
    ]
    return unread + order


def _with_parts(outline: Outline, order: list[int]) -> list[int]:
    """Put each part of the result just above the variables that its rules read most directly."""
    readers = outline.readers
    height = {variable: float(at) for at, variable in enumerate(order)}
    nearest = [(0, -height.get(variable, 0.0)) for variable in range(len(outline.sizes))]

    def nearest_of(read: frozenset[int]) -> tuple[int, float]:
        # What much else reads too, such as a sign, says little about where this belongs.
        fewest = min((readers[vertex] for vertex in read), default=0)
        return min((nearest[each] for each in read if readers[each] <= 2 * fewest + 1), default=(0, 0.0))

    for read in outline.reads[len(outline.sizes) :]:
        steps, below = nearest_of(read)
        nearest.append((steps + 1, below))
    for part, read in outline.parts.items():
        height[part] = 0.5 - nearest_of(read)[1]
    return sorted(height, key=height.__getitem__)


def _force(outline: Outline, start: list[int]) -> list[int]:
    """FORCE (Aloul, Markov and Sakallah): move each vertex to the centre of its neighbours, over and over."""
    count = len(outline.sizes)
    groups = [[vertex, *read] for vertex, read in enumerate(outline.reads) if read]
    groups += [[part, *read] for part, read in outline.parts.items()]
    groups += [[variable] for variable in range(count)]
    sizes = np.array([len(group) for group in groups])
    members, group_of = np.concatenate(groups), np.repeat(np.arange(len(groups)), sizes)
    # A vertex that everything reads, such as a sign, says little about where its readers belong.
    pull = 1 / np.bincount(members)[members]
    place: np.ndarray = np.empty(len(outline.reads))
    place[start] = np.arange(count)
    for vertex in range(count, len(place)):
        place[vertex] = np.mean(place[list(outline.reads[vertex])])
    for _ in range(_FORCE_ROUNDS):
        centres = np.bincount(group_of, place[members] * pull) / np.bincount(group_of, pull)
        place = np.bincount(members, centres[group_of] * pull).argsort(kind="stable").argsort()
    return place[:count].argsort().tolist()
