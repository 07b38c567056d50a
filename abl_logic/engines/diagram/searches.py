"""Compiling many searches of one graph one after another, as "every node reaches every other" needs.

Together they would multiply the frontier. So what a rule outside the cycles reads of one cycle gets an atom
of its own, a *summary*. Each summary is compiled from the top down, all in one order, and then the rest.
"""

from collections import defaultdict
from copy import copy
from dataclasses import replace
from itertools import chain, count

from abl_logic.engines.diagram.builder import Builder
from abl_logic.engines.diagram.cuts import Attempt
from abl_logic.engines.diagram.diagram import Diagram
from abl_logic.engines.diagram.encoding import TooLarge
from abl_logic.engines.diagram.frontier import top_down
from abl_logic.engines.diagram.outline import Outline
from abl_logic.engines.diagram.program import GroundProgram, Rule

_MOST_SUMMARIES = 256


def one_by_one(outline: Outline, most_nodes: int) -> Diagram:
    """Raises `TooLarge`."""
    program = outline.program
    if len(outline.sizes) > len(program.variables):  # The summaries would have to share its guesses.
        raise TooLarge
    rest, defining = _split(outline)
    summaries = sorted({rule.head[0] for rule in defining})
    if not 1 < len(summaries) <= _MOST_SUMMARIES:
        raise TooLarge
    searches = Outline(GroundProgram([*chain.from_iterable(outline.rules.values()), *defining], program.free))
    builder, order = None, None
    for summary in summaries:
        search = copy(searches)
        search.constraints = {frozenset(): [Rule(False, [], [-summary])]}
        diagram = top_down(search, most_nodes // len(summaries), order)
        if not builder:
            order = diagram.order.tolist()
            whole = Attempt([*order, *outline.parts], {})
            builder = Builder(Outline(replace(program, rules=rest)), whole, most_nodes // 4)
        builder.truth[summary] = builder.encoding.function_of(diagram)
        builder.encoding.check_size()
    assert builder
    return builder.build()


def _split(outline: Outline) -> tuple[list[Rule], list[Rule]]:
    """The rules that are needed above the cycles, which read summaries in their place; and the summaries'."""
    cycle, fresh = outline.cycle, count(outline.program.unused_atom())
    rest, defining = list[Rule](), list[Rule]()
    alone: dict[tuple[int, int], int] = {}  # by head and cycle, for the rules that read no other cycle
    wanted, seen = [0, *map(abs, chain.from_iterable(outline.program.observed))], set[int]()
    for atom in wanted:
        if atom in seen:
            continue
        seen.add(atom)
        head = [atom] if atom else []
        for rule in (
            outline.rules.get(atom, ()) if atom else chain.from_iterable(outline.constraints.values())
        ):
            bodies = defaultdict(list)
            for literal in rule.body:
                bodies[cycle.get(abs(literal), -1)].append(literal)
            outside = bodies.pop(-1, [])
            if atom in cycle or (bodies and rule.weights is not None):
                raise TooLarge
            if len(bodies) == 1:
                if (key := (atom, min(bodies))) not in alone:
                    alone[key] = next(fresh)
                    rest.append(Rule(False, head, [alone[key]]))
                defining.append(rule._replace(head=[alone[key]]))
            else:
                pieces = [Rule(False, [next(fresh)], body) for body in bodies.values()]
                defining += pieces
                rest.append(rule._replace(body=[*outside, *(piece.head[0] for piece in pieces)]))
                wanted += map(abs, outside)
    return rest, defining
