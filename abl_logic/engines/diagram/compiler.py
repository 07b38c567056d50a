"""From a ground program to the diagram of its stable models, seen through its variables."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from oxidd.util import DDMemoryError

from abl_logic.engines.diagram.builder import Builder
from abl_logic.engines.diagram.diagram import Diagram
from abl_logic.engines.diagram.encoding import Encoding, TooLarge
from abl_logic.engines.diagram.flags import with_flags_guessed
from abl_logic.engines.diagram.order import orders
from abl_logic.engines.diagram.outline import Outline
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
    races: Iterable[tuple[Outline, Iterable[tuple[str, list[int]]]]] = (
        (outline, orders(outline)) for outline in _outlines(program)
    )
    while True:
        more, survivors = min(max(nodes * _GROWTH, share), most_nodes), []
        for outline, candidates in races:
            progress = []
            for heuristic, order in candidates:
                encoding = Encoding(outline.sizes, order, nodes + share)
                with suppress(TooLarge, DDMemoryError):
                    return Builder(outline, encoding).build(), heuristic
                progress.append((encoding.steps, heuristic, order))
            # The dearest rounds are for the orders that got furthest.
            progress.sort(key=lambda each: -each[0])
            survivors.append((outline, [each[1:] for each in progress[: max(1, most_nodes // more // 2)]]))
        if nodes == most_nodes:
            raise TooLarge
        nodes, races = more, survivors


def _outlines(program: GroundProgram) -> Iterator[Outline]:
    """Each has a race of its own, as their steps cannot be compared."""
    yield (outline := Outline(program))
    if guessing := with_flags_guessed(outline):
        yield Outline(guessing)
