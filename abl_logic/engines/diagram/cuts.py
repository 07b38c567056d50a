"""Guessing some atoms and checking them afterwards, where deriving them would be quadratic in the length.

That is so for a *flag* that every position reads, such as a sign or a checksum: each reader would hold all
that decides it. It is also so for a chain that runs against the order: each link rebuilds those before it.
"""

from collections.abc import Collection
from copy import copy
from itertools import chain
from typing import NamedTuple

from abl_logic.engines.diagram.order import hub_variables, much_read
from abl_logic.engines.diagram.outline import Outline

MOST_CASES = 256
"""For one guess, and for all the flags together."""

_MOST_FLAGS = 6
_LONGEST_REBUILT = 12  # variables


class Attempt(NamedTuple):
    """What one attempt needs besides the outline. Its variables are the outline's, and then the guesses."""

    order: list[int]
    cuts: dict[int, int]  # a vertex, and the variable that guesses what others read of it
    flags: frozenset[int] = frozenset()  # those of the variables that lie on top


def flags_of(outline: Outline) -> list[int]:
    """The vertices that are flags; none if there are too many."""
    flags = sorted(vertex for vertex in much_read(outline) if vertex >= len(outline.sizes))
    return flags if len(flags) <= _MOST_FLAGS else []


def without_reading(outline: Outline, flags: list[int]) -> Outline:
    """For choosing an order: once a flag is guessed, its readers need not lie near what decides it."""
    apart = copy(outline)
    apart.reads = [read.difference(flags) or read for read in outline.reads]
    apart.parts = {part: read.difference(flags) or read for part, read in outline.parts.items()}
    apart.sinks = list(dict.fromkeys([*outline.sinks, *flags]))
    return apart


def with_cuts(outline: Outline, flags: list[int], order: list[int]) -> Attempt:
    count = len(outline.sizes)
    # A part that only tells a flag then spares a query the other cases.
    telling = {part for part, read in outline.parts.items() if read and read.issubset(flags)}
    order = sorted(order, key=lambda variable: variable not in telling)
    cuts = {flag: count + at for at, flag in enumerate(flags)}
    on_top, depth = frozenset(cuts.values()), {variable: float(at) for at, variable in enumerate(order)}
    hubs = hub_variables(outline)
    spans = {variable: (at, at) for variable, at in depth.items() if variable not in hubs}  # top and bottom
    for vertex in range(count, len(outline.reads)):
        read = [spans[each] for each in outline.reads[vertex] if each in spans]
        if vertex in cuts or not read:
            continue
        top, bottom = min(read)[0], max(bottom for _, bottom in read)
        rebuilt = max((end - start for start, end in read if end < bottom), default=0)
        if rebuilt > _LONGEST_REBUILT and outline.readers[vertex]:
            cuts[vertex] = count + len(cuts)
            depth[cuts[vertex]] = top = bottom = bottom + 0.5
        spans[vertex] = top, bottom
    return Attempt([*sorted(on_top), *sorted(depth, key=depth.__getitem__)], cuts, on_top)


def exports(outline: Outline, vertices: Collection[int]) -> dict[int, list[int]]:
    """For each of these vertices, its atoms that another vertex, a constraint or a result reads."""
    found: dict[int, set[int]] = {vertex: set() for vertex in vertices}
    bodies = [(outline.vertex.get(atom), rules) for atom, rules in outline.rules.items()]
    bodies += [(None, rules) for rules in outline.constraints.values()]
    read = [(reader, set(chain.from_iterable(rule.body for rule in rules))) for reader, rules in bodies]
    for reader, literals in [*read, (None, chain.from_iterable(outline.program.observed))]:
        for atom in map(abs, literals):
            if (vertex := outline.vertex.get(atom)) != reader and vertex in found:
                found[vertex].add(atom)
    return {vertex: sorted(atoms) for vertex, atoms in found.items()}
