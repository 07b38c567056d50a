"""From a ground program to the diagram of its stable models, seen through its variables.

Normal, choice and weight rules, recursion, negation in cycles, and disjunctions whose atoms do not support
each other are compiled atom by atom. Weak constraints, `#edge` and other disjunctions are listed instead. No
order of variables always wins, so several take turns under a growing allowance of nodes.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import tee

from oxidd.util import DDMemoryError

from abl_logic.engines.diagram.builder import Builder
from abl_logic.engines.diagram.closure import linearised
from abl_logic.engines.diagram.cuts import Attempt, flags_of, with_cuts, without_reading
from abl_logic.engines.diagram.diagram import Diagram
from abl_logic.engines.diagram.encoding import TooLarge
from abl_logic.engines.diagram.frontier import top_down
from abl_logic.engines.diagram.networks import Networks, is_mesh, is_sparse
from abl_logic.engines.diagram.order import orders
from abl_logic.engines.diagram.outline import Outline
from abl_logic.engines.diagram.program import GroundProgram
from abl_logic.engines.diagram.searches import one_by_one

_FIRST_NODES = 1 << 16
_NODES_A_LITERAL = 8
_GROWTH = 8
_MANY_READERS = 24

Race = Iterable[tuple[str, Attempt]]


def compile_program(
    program: GroundProgram, most_nodes: int, first_nodes: int = _FIRST_NODES
) -> tuple[Diagram, str]:
    """The diagram, and the heuristic whose order gave it. Raises `Unsupported` or `TooLarge`.

    No heuristic always wins and a bad order can take for ever, so they take turns under a growing allowance.
    """
    nodes, share, outline = min(first_nodes, most_nodes), share_of(program), Outline(program)

    @cache
    def by_frontier() -> Diagram | None:
        linear = Outline(rewritten) if (rewritten := linearised(outline)) else outline
        for way in top_down, one_by_one:
            with suppress(TooLarge, DDMemoryError):
                return way(linear, most_nodes)
        return None

    is_network = is_sparse(program) and not outline.cycle and is_mesh(outline)
    if is_network and (diagram := Networks().compile(outline, None, most_nodes)):
        return diagram, "frontier"

    races = _races(outline)
    while True:
        more, survivors = min(max(nodes * _GROWTH, share), most_nodes), list[Race]()
        for race in races:
            progress = []
            for heuristic, attempt in race:
                builder = Builder(outline, attempt, nodes + share)
                with suppress(TooLarge, DDMemoryError):
                    return builder.build(), heuristic
                progress.append((builder.encoding.steps, heuristic, attempt))
                in_cycle = builder.in_cycle
                del builder  # Its memory is needed.
                if in_cycle and (diagram := by_frontier()):
                    return diagram, "frontier"
            # The dearest rounds are for the orders that got furthest.
            progress.sort(key=lambda each: -each[0])
            survivors.append([each[1:] for each in progress[: max(1, most_nodes // more // 2)]])
        if nodes == most_nodes:
            if outline.cycle and (diagram := by_frontier()):
                return diagram, "frontier"
            raise TooLarge
        nodes, races = more, survivors


def share_of(program: GroundProgram) -> int:
    """A large program needs nodes in proportion even under a perfect order."""
    return _NODES_A_LITERAL * sum(len(rule.body) for rule in program.rules if rule.weights is None)


def _races(outline: Outline) -> list[Race]:
    """With and without cuts. Each has a race of its own, as their steps cannot be compared."""
    flags = flags_of(outline)
    first, again = tee(orders(outline))
    plain = ((heuristic, Attempt(order, {})) for heuristic, order in first)

    def cutting() -> Iterator[tuple[str, Attempt]]:
        for heuristic, order in orders(without_reading(outline, flags)) if flags else again:
            if (attempt := with_cuts(outline, flags, order)).cuts:
                yield heuristic, attempt

    is_quadratic = any(outline.readers[flag] >= _MANY_READERS for flag in flags)
    return [cutting(), plain] if is_quadratic else [plain, cutting()]
