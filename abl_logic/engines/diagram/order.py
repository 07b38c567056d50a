"""Orders of variables to try. A diagram is small when the variables that rules read together lie together.

Orders are built bottom up: what is read first goes to the bottom, so that each later rule adds a few nodes
on top of what is there instead of rebuilding it.
"""

import math
import statistics
from collections.abc import Iterator

import numpy as np

from abl_logic.engines.diagram.plan import Plan

_FORCE_ROUNDS = 100
_HUB_FACTOR, _MOST_HUB_VALUES = 6, 256


def orders(plan: Plan) -> Iterator[tuple[str, list[int]]]:
    """Distinct orders, top first, each with the name of its heuristic; the likeliest comes first."""
    hubs = hub_variables(plan)
    seen: list[list[int]] = []
    for name, order in _bottom_up(plan):
        order = sorted(order, key=hubs.__contains__)
        if len(plan.parts) == 1:  # A lone result on top is an index: a query visits only what lies below it.
            order.sort(key=plan.parts.__contains__)
        if order not in seen:
            seen.append(order)
            yield name, order[::-1]


def much_read(plan: Plan) -> set[int]:
    """The vertices that far more others read than read a label."""
    readers = plan.readers
    usual = max(1, statistics.median(readers[variable] for variable in range(len(plan.program.free))))
    return {vertex for vertex, count in readers.items() if count > _HUB_FACTOR * usual}


def hub_variables(plan: Plan) -> set[int]:
    """The few variables that every position reads, such as a multiplier. They are best decided first."""
    hubs = {vertex for vertex in much_read(plan) if vertex < len(plan.sizes)}
    return hubs if math.prod(plan.sizes[hub] for hub in hubs) <= _MOST_HUB_VALUES else set()


def _bottom_up(plan: Plan) -> Iterator[tuple[str, list[int]]]:
    greedy = _with_parts(plan, _greedy(plan))
    yield "greedy", greedy
    yield "FORCE", _force(plan, greedy)
    declared = [variable for variable in range(len(plan.sizes)) if variable not in plan.parts]
    yield "second FORCE", _force(plan, _with_parts(plan, declared))
    yield "declared", _with_parts(plan, declared)


def _greedy(plan: Plan) -> list[int]:
    """Take next the constraint or result that needs the fewest new variables, deepest branch first."""
    count = len(plan.sizes)
    support, depth = [1 << variable for variable in range(count)], [0] * count
    for read in plan.reads[count:]:
        support.append(0)
        for vertex in read:
            support[-1] |= support[vertex]
        depth.append(1 + max(depth[vertex] for vertex in read))
    width = count // 8 + 1
    packed = b"".join(support[sink].to_bytes(width, "little") for sink in plan.sinks)
    needed_by = np.frombuffer(packed, np.uint8).reshape(len(plan.sinks), width).T.copy()
    missing = np.array([support[sink].bit_count() for sink in plan.sinks], dtype=np.float64)
    missing -= missing / (count + 1)  # Among equals, the larger: it shares most with what is placed.

    apart = np.full(len(missing), count)  # What shares nothing with what is placed must wait.
    order: list[int] = []
    visited: set[int] = set()
    for _ in plan.sinks:
        at = int((missing + apart).argmin())
        missing[at] = np.inf
        stack = [plan.sinks[at]]
        while stack:
            vertex = stack.pop()
            if vertex not in visited:
                visited.add(vertex)
                stack += sorted(plan.reads[vertex], key=lambda other: (depth[other], -other))
                if vertex < count:
                    order.append(vertex)
                    needing = needed_by[vertex >> 3] >> (vertex & 7) & 1
                    missing -= needing
                    apart[needing.view(bool)] = 0
    unread = [variable for variable in range(count) if variable not in visited and variable not in plan.parts]
    return unread + order


def _with_parts(plan: Plan, order: list[int]) -> list[int]:
    """Put each part of the result just above the variables that its rules read most directly."""
    readers = plan.readers
    height = {variable: float(at) for at, variable in enumerate(order)}
    nearest = [(0, -height.get(variable, 0.0)) for variable in range(len(plan.sizes))]

    def nearest_of(read: frozenset[int]) -> tuple[int, float]:
        # What much else reads too, such as a sign, says little about where this belongs.
        fewest = min((readers[vertex] for vertex in read), default=0)
        return min((nearest[each] for each in read if readers[each] <= 2 * fewest + 1), default=(0, 0.0))

    for read in plan.reads[len(plan.sizes) :]:
        steps, below = nearest_of(read)
        nearest.append((steps + 1, below))
    for part, read in plan.parts.items():
        height[part] = 0.5 - nearest_of(read)[1]
    return sorted(height, key=height.__getitem__)


def _force(plan: Plan, start: list[int]) -> list[int]:
    """FORCE (Aloul, Markov and Sakallah): move each vertex to the centre of its neighbours, over and over."""
    count = len(plan.sizes)
    groups = [[vertex, *read] for vertex, read in enumerate(plan.reads) if read]
    groups += [[part, *read] for part, read in plan.parts.items()]
    groups += [[variable] for variable in range(count)]
    sizes = np.array([len(group) for group in groups])
    members, group_of = np.concatenate(groups), np.repeat(np.arange(len(groups)), sizes)
    # A vertex that everything reads, such as a sign, says little about where its readers belong.
    pull = 1 / np.bincount(members)[members]
    place: np.ndarray = np.empty(len(plan.reads))
    place[start] = np.arange(count)
    for vertex in range(count, len(place)):
        place[vertex] = np.mean(place[list(plan.reads[vertex])])
    for _ in range(_FORCE_ROUNDS):
        centres = np.bincount(group_of, place[members] * pull) / np.bincount(group_of, pull)
        place = np.bincount(members, centres[group_of] * pull).argsort(kind="stable").argsort()
    return place[:count].argsort().tolist()
