"""A knowledge base seen as an ontology: its yes/no concepts, and which are parts of which."""

import difflib
from collections.abc import Iterable, Sequence

from abl_logic.diagnosis.inspection import program_of
from abl_logic.engines.diagram.components import components
from abl_logic.engines.diagram.program import GroundProgram
from abl_logic.errors import InputError
from abl_logic.knowledge import KnowledgeBase
from abl_logic.languages import AspKB


def require_attributes(kb: KnowledgeBase, names: Iterable[str]) -> AspKB:
    if not isinstance(kb, AspKB) or kb.concepts or kb.lengths != (1,):
        raise InputError(
            "concept extraction takes a loaded .sympy file, ontology, or .lp file with inputs(1) and "
            f"attributes only, which {getattr(kb, 'name', kb)!r} is not"
        )
    for name in names:
        if name not in kb.attributes:
            closest = difflib.get_close_matches(str(name).lower(), kb.attributes, cutoff=0)
            raise InputError(f"{kb.name} has no attribute {name!r}; the closest are {closest}")
    return kb


def concept_graph(
    kb: KnowledgeBase, target: str | None = None, concepts: Sequence[str] | None = None
) -> dict[str, tuple[str, ...]]:
    """Each concept's parents: those that share an axiom with it and are one step nearer to the target.

    The target is a concept, or by default the result. Concepts left out of `concepts` are passed through.
    """
    concepts = kb.attributes if concepts is None else concepts
    kb = require_attributes(kb, [*concepts, *filter(None, [target])])
    if target is None and not kb.has_result:
        raise InputError(f"{kb.name} has no result, so name one of its concepts as the target")
    source = program_of(kb)
    program = source.ground(source.read(), 1).session.program  # Its first variables are the attributes.
    atoms = {name: literals[1] for name, literals in zip(kb.attributes, program.free, strict=False)}
    wanted, reads = {atoms[name] for name in concepts}, _choices_read(program)

    def read_by(literals: Iterable[int]) -> set[int]:
        return {choice for literal in literals for choice in reads.get(abs(literal), ())}

    axioms = [read_by(rule.body) for rule in program.rules if not rule.head and not rule.choice]
    top = [atoms[target]] if target else [literal for part in program.observed for literal in part]
    parents: dict[int, set[int]] = {}
    level: dict[int, set[int]] = {atom: set() for atom in read_by(top)}
    while level:
        parents |= level
        above, level = set(level), {}
        for axiom in axioms:
            nearest = {each for atom in axiom & above for each in ({atom} & wanted or parents[atom])}
            for atom in axiom - parents.keys() if axiom & above else ():
                level.setdefault(atom, set()).update(nearest)
    return {
        name: tuple(each for each in concepts if atoms[each] in parents.get(atoms[name], ()))
        for name in concepts
    }


def _choices_read(program: GroundProgram) -> dict[int, set[int]]:
    """For each atom, the labels and other free choices that it depends on."""
    reads = {abs(literal): {abs(literal)} for variable in program.free for literal in variable}
    needs: dict[int, set[int]] = {}
    for rule in program.rules:
        for atom in rule.head:
            needs.setdefault(atom, set()).update(map(abs, rule.body))
            if rule.choice or len(rule.head) > 1:
                reads[atom] = {atom}
    for component in components(needs):
        sources = {source for atom in component for source in (atom, *needs[atom])}
        choices = {choice for source in sources for choice in reads.get(source, ())}
        reads |= dict.fromkeys(component, choices)
    return reads
