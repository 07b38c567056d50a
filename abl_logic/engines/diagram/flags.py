"""Guessing a flag that every position reads, such as the sign of a difference, and checking it afterwards.

Each reader would otherwise hold a copy of all that decides the flag, which is quadratic in the length.
"""

from dataclasses import replace
from itertools import count

from abl_logic.engines.diagram.order import much_read
from abl_logic.engines.diagram.outline import Outline
from abl_logic.engines.diagram.program import GroundProgram, Rule

_MOST_FLAGS = 6


def with_flags_guessed(outline: Outline) -> GroundProgram | None:
    """A program with the same answer sets, but for new atoms; None if there is no flag, or too many."""
    program, flags = outline.program, _flags(outline)
    if not 0 < len(flags) <= _MOST_FLAGS:
        return None
    literals = [*program.variables, *(part for rule in program.rules for part in (rule.head, rule.body))]
    derived = dict(zip(flags, count(1 + max(abs(each) for part in literals for each in part))))
    rules = [rule._replace(head=[derived.get(atom, atom) for atom in rule.head]) for rule in program.rules]
    for flag, truth in derived.items():
        rules += [Rule(True, [flag], []), Rule(False, [], [flag, -truth]), Rule(False, [], [-flag, truth])]
    return replace(program, rules=rules)


def _flags(outline: Outline) -> list[int]:
    """The atoms by which others read a much-read vertex. None is in a cycle, a choice or a disjunction."""
    hubs = {vertex for vertex in much_read(outline) if vertex >= len(outline.sizes)}
    read, shared = set[int](), set[int]()
    for choice, head, body, _, _ in outline.program.rules if hubs else ():
        shared.update(head if choice or len(head) > 1 else ())
        others = hubs - {outline.vertex.get(atom) for atom in head}
        read.update(atom for atom in map(abs, body) if outline.vertex.get(atom) in others)
    return sorted((read - shared) & {each.atoms[0] for each in outline.strata if not each.recursive})
