"""An order in which to sum variables out, so that each has few neighbours when its turn comes."""

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from abl_logic.engines.diagram.outline import Outline

_FEW_NEIGHBOURS = 12
_FEWEST_VARIABLES = 64  # With fewer, a tree is hardly narrower than a line.
_MOST_IN_LOOPS = 0.25  # of the variables
_MOST_WEIGHED = 40  # neighbours; counting the links among more would take long, and decide little


def eliminated(scopes: Iterable[Collection[int]], without: Collection[int] = ()) -> Iterator[tuple[int, int]]:
    """Each variable but those `without`, and its number of neighbours, which then become each other's.

    The next is the one that adds the fewest links, as last counted when its own neighbours changed.
    """
    neighbours: dict[int, set[int]] = defaultdict(set)
    for scope in scopes:
        for variable in scope:
            neighbours[variable].update(other for other in scope if other != variable)

    def cost(variable: int) -> tuple[int, int, int]:
        mine = neighbours[variable]
        if len(mine) > _MOST_WEIGHED:
            return len(mine) ** 2, len(mine), variable
        return sum(len(mine - neighbours[other]) - 1 for other in mine), len(mine), variable

    costs = {variable: cost(variable) for variable in neighbours if variable not in without}
    waiting = sorted(costs.values())
    while waiting:
        if costs.get(variable := (least := heapq.heappop(waiting))[2]) != least:
            continue
        del costs[variable]
        yield variable, len(mine := neighbours.pop(variable))
        for other in mine:
            neighbours[other] |= mine
            neighbours[other] -= {other, variable}
        for other in mine & costs.keys():
            costs[other] = cost(other)
            heapq.heappush(waiting, costs[other])


def is_nearly_a_tree(outline: Outline) -> bool:
    """Whether all but a few labels can be summed out cheaply. It is far quicker to ask than to try."""
    labels = len(outline.program.free)
    if labels < _FEWEST_VARIABLES:
        return False
    scopes = [{vertex, *read} for vertex, read in (*enumerate(outline.reads), *outline.parts.items())]
    tangled = set[int]().union(*(scope for scope in scopes if len(scope) > _FEW_NEIGHBOURS + 1))
    left = labels
    for vertex, count in eliminated((each for each in scopes if len(each) <= _FEW_NEIGHBOURS + 1), tangled):
        if count > 2 * _FEW_NEIGHBOURS:
            break
        left -= vertex < labels and count <= _FEW_NEIGHBOURS
    return left <= _MOST_IN_LOOPS * labels
