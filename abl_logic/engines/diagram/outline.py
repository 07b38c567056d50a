"""What the compiler works out once, whichever order of variables it then tries."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from abl_logic.engines.diagram.components import components
from abl_logic.engines.diagram.program import GroundProgram, Rule, Unsupported

_WIDE = 8


@dataclass
class Stratum:
    """Atoms that depend on each other, and otherwise only on earlier strata."""

    atoms: list[int]
    recursive: bool
    guessed: dict[int, int]  # an atom that is negated inside the cycle, and the variable that guesses it


class Outline:
    """The rules by head, in strata, and a coarse graph of what reads what.

    The graph's first vertices are variables: the program's, then one yes/no *guess* for each choice atom and
    each atom negated inside a cycle. Every later vertex stands for all the atoms that read the same vertices,
    so a column of an addition is a vertex or two, not hundreds of rules.
    """

    def __init__(self, program: GroundProgram) -> None:
        if program.minimised:
            raise Unsupported("it has weak constraints")
        if program.acyclic:
            raise Unsupported("it has #edge directives")
        self.program = program
        self.sizes = [len(literals) for literals in program.variables]
        self.rules: dict[int, list[Rule]] = defaultdict(list)
        self.chosen: dict[int, int] = {}  # a choice atom, and the variable that guesses it
        self.strata: list[Stratum] = []
        constraints = self._sort_rules()
        needs = {
            atom: set(map(abs, set(chain.from_iterable(rule.body for rule in rules))))
            for atom, rules in self.rules.items()
        }
        self._stratify(needs)

        self.reads: list[frozenset[int]] = [frozenset()] * len(self.sizes)
        self._vertices: dict[frozenset[int], int] = {}
        self.vertex = {abs(literal): at for at, literals in enumerate(program.free) for literal in literals}
        for stratum in self.strata:
            guesses = [self.chosen[atom] for atom in stratum.atoms if atom in self.chosen]
            read = self._read(set().union(*(needs[atom] for atom in stratum.atoms)))
            if len(read) > _WIDE and not stratum.recursive:  # Which of these belong together is in its rules.
                reads = (self._read(set(map(abs, rule.body))) for rule in self.rules[stratum.atoms[0]])
                read = frozenset(self._vertex_reading(each) for each in reads if each)
            if read := read.union(guesses, stratum.guessed.values()):
                self.vertex.update(dict.fromkeys(stratum.atoms, self._vertex_reading(read)))

        # Constraints that read the same vertices are compiled as one.
        self.constraints: dict[frozenset[int], list[Rule]] = defaultdict(list)
        for rule in constraints:
            self.constraints[self._read(set(map(abs, rule.body)))].append(rule)
        self.parts = {
            len(program.free) + at: self._read(set(map(abs, literals)))
            for at, literals in enumerate(program.observed)
        }
        cycles = [self._read(set(stratum.atoms)) for stratum in self.strata if stratum.guessed]
        sinks = chain(self.constraints, self.parts.values(), cycles)
        self.sinks = list(dict.fromkeys(self._vertex_reading(read) for read in sinks if read))
        self.readers = Counter(vertex for read in self.reads for vertex in read)

    @cached_property
    def cycle(self) -> dict[int, int]:
        """For each atom of a recursive stratum, that stratum's number."""
        return {atom: at for at, each in enumerate(self.strata) if each.recursive for atom in each.atoms}

    def _sort_rules(self) -> list[Rule]:
        constraints: list[Rule] = []
        disjunctions: list[Rule] = []
        for rule in self.program.rules:
            if rule.weights and min(rule.weights) < 0:
                raise Unsupported("it has an aggregate with negative weights")
            if rule.choice or len(rule.head) == 1:
                for atom in rule.head:
                    self.rules[atom].append(rule)
                    if rule.choice and atom not in self.chosen:
                        self.chosen[atom] = self._new_guess()
            else:
                (disjunctions if rule.head else constraints).append(rule)
        if disjunctions:
            self._shift(disjunctions)
        self.rules = dict(self.rules)
        return constraints

    def _shift(self, disjunctions: list[Rule]) -> None:
        """`a; b :- c.` means `a :- c, not b. b :- c, not a.` unless a and b support each other."""
        free = {abs(literal) for literals in self.program.free for literal in literals}
        cycle = self.program.cycles()
        for rule in disjunctions:
            head = dict.fromkeys(rule.head)
            derived = [atom for atom in head if atom not in free]  # Aggregates put labels in heads too.
            if (
                rule.weights is not None
                or not derived
                or len({cycle[atom] for atom in derived}) < len(derived)
            ):
                raise Unsupported("it has a disjunction or non-monotone aggregate in a positive cycle")
            for atom in derived:
                others = [-other for other in head if other != atom]
                self.rules[atom].append(Rule(False, [atom], [*rule.body, *others]))

    def _stratify(self, needs: dict[int, set[int]]) -> None:
        for atoms in components(needs):
            stratum = Stratum(atoms, len(atoms) > 1 or atoms[0] in needs[atoms[0]], {})
            if stratum.recursive:
                literals = {literal for atom in atoms for rule in self.rules[atom] for literal in rule.body}
                stratum.guessed = {atom: self._new_guess() for atom in atoms if -atom in literals}
            self.strata.append(stratum)

    def _new_guess(self) -> int:
        self.sizes.append(2)
        return len(self.sizes) - 1

    def _read(self, atoms: set[int]) -> frozenset[int]:
        return frozenset(self.vertex[atom] for atom in atoms if atom in self.vertex)

    def _vertex_reading(self, read: frozenset[int]) -> int:
        if len(read) == 1:
            return min(read)
        if read not in self._vertices:
            self._vertices[read] = len(self.reads)
            self.reads.append(read)
        return self._vertices[read]
