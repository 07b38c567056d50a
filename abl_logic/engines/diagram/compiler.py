"""From a ground program to the diagram of its stable models, seen through its variables."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from oxidd.util import DDMemoryError

from abl_logic.engines.diagram.builder import Builder
from abl_logic.engines.diagram.diagram import Diagram
from abl_logic.engines.diagram.encoding import Encoding, TooLarge
from abl_logic.engines.diagram.flags import with_flags_guessed
from abl_logic.engines.diagram.order import orders
from abl_logic.engines.diagram.plan import Plan
from abl_logic.engines.diagram.program import GroundProgram

_FIRST_NODES = 1 << 16
_NODES_A_LITERAL = 8
_GROWTH = 8


def compile_program(program: GroundProgram, most_nodes: int) -> tuple[Diagram, str]:
    """The diagram, and the heuristic whose order gave it. Raises `Unsupported` or `TooLarge`.

    No heuristic always wins and a bad order can take for ever, so they take turns under a growing allowance.
    """
    # A large program needs nodes in proportion even under a perfect order.
    share = _NODES_A_LITERAL * sum(len(rule.body) for rule in program.rules if rule.weights is None)
    nodes = min(_FIRST_NODES, most_nodes)
    races: Iterable[tuple[Plan, Iterable[tuple[str, list[int]]]]] = (
        (plan, orders(plan)) for plan in _plans(program)
    )
    while True:
        more, survivors = min(max(nodes * _GROWTH, share), most_nodes), []
        for plan, candidates in races:
            progress = []
            for heuristic, order in candidates:
                encoding = Encoding(plan.sizes, order, nodes + share)
                with suppress(TooLarge, DDMemoryError):
                    return Builder(plan, encoding).build(), heuristic
                progress.append((encoding.steps, heuristic, order))
            # The dearest rounds are for the orders that got furthest.
            progress.sort(key=lambda each: -each[0])
            survivors.append((plan, [each[1:] for each in progress[: max(1, most_nodes // more // 2)]]))
        if nodes == most_nodes:
            raise TooLarge
        nodes, races = more, survivors


def _plans(program: GroundProgram) -> Iterator[Plan]:
    """Each has a race of its own, as their steps cannot be compared."""
    yield (plan := Plan(program))
    if guessing := with_flags_guessed(plan):
        yield Plan(guessing)
