"""An order of a graph's vertices in which few, at any time, still have a neighbour to come."""

from collections.abc import Iterator

import numpy as np

_WIDEST, _MOST_VERTICES = 64, 1 << 15
_GREEDY_STEPS = 4096  # for all starts together
_MOST_SPECTRAL, _DIRECTIONS = 400, 16


def narrow_order(neighbours: list[set[int]]) -> list[int] | None:
    """The best of several; None if all are hopeless. Every vertex is among its own neighbours."""
    orders, left = [], set(range(len(neighbours)))
    for vertex in range(len(neighbours)):
        if vertex in left:
            members = _component(neighbours, vertex)
            left.difference_update(members)
            place = {member: at for at, member in enumerate(members)}
            best = _best([[place[other] for other in neighbours[member]] for member in members])
            if best is None:
                return None
            orders += [members[at] for at in best]
    return orders


def _component(neighbours: list[set[int]], start: int) -> list[int]:
    members, seen = [start], {start}
    for member in members:
        members += sorted(neighbours[member] - seen)
        seen |= neighbours[member]
    return members


def _best(neighbours: list[list[int]]) -> list[int] | None:
    count = len(neighbours)
    if count <= 2:
        return list(range(count))
    if count > _MOST_VERTICES:  # Sets of them, as bits, take memory quadratic in this.
        return None
    flat, degrees = np.concatenate(neighbours), np.array([len(each) for each in neighbours])
    offsets = np.cumsum(degrees) - degrees

    def cost(order: list[int]) -> float:
        """Each vertex that waits multiplies the states by about three."""
        last = np.maximum.reduceat(np.argsort(order)[flat], offsets)
        waiting = np.cumsum(1 - np.bincount(last, minlength=count))
        return float((3.0 ** np.minimum(waiting, _WIDEST)).sum())

    masks = [sum(1 << other for other in each) for each in neighbours]
    # The last vertex is one of the furthest from the first, so it lies at an end.
    starts = [count - 1, *np.argsort(degrees, kind="stable")[: _GREEDY_STEPS // count].tolist()]
    orders = [order for start in starts if (order := _greedy(masks, start))]
    if not orders:
        return None
    return min([*orders, *(order[::-1] for order in orders), *_straight(neighbours)], key=cost)


def _greedy(masks: list[int], start: int) -> list[int] | None:
    """Finish next the waiting vertex that has the fewest neighbours to come."""
    order, waiting, unseen = [start], [start], ~(1 << start)
    while waiting := [vertex for vertex in waiting if masks[vertex] & unseen]:
        if len(waiting) > _WIDEST:
            return None
        new = min((masks[vertex] & unseen for vertex in waiting), key=int.bit_count)
        unseen &= ~new
        while new:
            order.append((new & -new).bit_length() - 1)
            waiting.append(order[-1])
            new &= new - 1
    return order


def _straight(neighbours: list[list[int]]) -> Iterator[list[int]]:
    """Sweeps across a spectral drawing. Greed grows a square from a corner where a line is shorter."""
    if len(neighbours) <= _MOST_SPECTRAL:
        laplacian = np.diag([float(len(each)) for each in neighbours])
        for vertex, others in enumerate(neighbours):
            laplacian[vertex, others] -= 1
        drawing = np.linalg.eigh(laplacian)[1][:, 1:3]
        for angle in np.arange(2 * _DIRECTIONS) * np.pi / _DIRECTIONS:
            yield np.argsort(drawing @ [np.cos(angle), np.sin(angle)], kind="stable").tolist()
