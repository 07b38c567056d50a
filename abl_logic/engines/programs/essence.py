"""What of a ground program its answers depend on, numbered so that equal programs come out equal."""

from collections import defaultdict
from itertools import chain

from abl_logic.engines.diagram.components import components
from abl_logic.engines.diagram.program import GroundProgram, Rule


def essence(program: GroundProgram) -> tuple[GroundProgram, list[int]]:
    """A program with the same diagram, and for each of its variables the one that it stands for.

    Atoms and free variables are numbered as they are met on the way back from the results and constraints.
    """
    rules, free = program.rules, program.free
    owner = {abs(literal): variable for variable, literals in enumerate(free) for literal in literals}
    deriving: dict[int, list[int]] = defaultdict(list)
    for at, rule in enumerate(rules):
        for atom in rule.head or (0,):
            deriving[0 if atom in owner else atom].append(at)  # Aggregates put labels in heads too.
    number: dict[int, int] = {0: 0}  # by literal; the atom 0 stands for what must not hold
    variables: dict[int, None] = {}
    kept: dict[int, None] = {}

    def meet(literals: list[int]) -> None:
        """Number their atoms, and all that those depend on. `literals` grows meanwhile."""
        for literal in literals:
            if literal in number:
                continue
            atoms = [atom := abs(literal)]
            if atom in owner:
                variables[owner[atom]] = None
                atoms = list(dict.fromkeys(map(abs, free[owner[atom]])))
            for each in atoms:
                number[each] = len(number) // 2 + 1
                number[-each] = -number[each]
            literals += keep(atom)

    def keep(atom: int) -> list[int]:
        read: list[int] = []
        for at in deriving.pop(atom, ()):
            kept[at] = None
            read += rules[at].body
            read += rules[at].head
        return read

    meet([*chain.from_iterable(program.observed), *program.minimised, *keep(0)])
    meet(_self_defeating({atom: [rules[at] for at in places] for atom, places in deriving.items()}))
    meet([literals[0] for literals in sorted(free, key=len)])
    renamed = number.__getitem__
    small = GroundProgram(
        [
            Rule(choice, [*map(renamed, head)], [*map(renamed, body)], weights, bound)
            for choice, head, body, weights, bound in map(rules.__getitem__, kept)
        ],
        [[*map(renamed, free[variable])] for variable in variables],
        [[*map(renamed, literals)] for literals in program.observed],
        [*map(renamed, program.minimised)],
        program.acyclic,
    )
    return small, [*variables, *range(len(free), len(program.variables))]


def _self_defeating(unread: dict[int, list[Rule]]) -> list[int]:
    """Of atoms that nothing reads, those that may still reject a labelling, as in `a :- b, not a.`"""
    doubted = {
        atom: against
        for atom, rules in unread.items()
        if (
            against := {
                abs(literal)
                for rule in rules
                for literal in rule.body
                if (literal < 0 or rule.weights) and abs(literal) in unread
            }
        )
    }
    if not doubted:
        return []
    needs = {
        atom: {abs(literal) for rule in rules for literal in (*rule.body, *rule.head)}
        for atom, rules in unread.items()
    }
    cycle = {atom: atoms[0] for atoms in components(needs) for atom in atoms}
    return [atom for atom, against in doubted.items() if cycle[atom] in map(cycle.__getitem__, against)]
