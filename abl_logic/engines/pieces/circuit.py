"""A ground program with its helper atoms seen through, so that its form shows however it is written."""

from collections import Counter
from collections.abc import Iterable, Iterator

from abl_logic.engines.diagram.outline import Outline
from abl_logic.engines.diagram.program import GroundProgram, Rule
from abl_logic.engines.pieces.cliques import with_cliques

_FEW_RULES = 64


class Circuit:
    """It has the program's answer sets, as far as the variables show. Raises `Unsupported`.

    Each rule has at most one head. An atom is a variable's, or has an entry in `rules`.
    """

    def __init__(self, program: GroundProgram) -> None:
        outline = Outline(program)
        literals = [*program.variables, *(part for rule in program.rules for part in (rule.head, rule.body))]
        self._last = max(abs(literal) for part in literals for literal in part)
        self.true = self.new_atom()
        self.free = program.free
        self.rules: dict[int, list[Rule]] = {self.true: [Rule(False, (self.true,), ())]}
        self.guessed: set[int] = set()  # atoms that the variables may leave undecided
        self.loops: list[list[int]] = []  # atoms that negate each other, and may so rule a labelling out
        self._plain: set[int] = set()  # atoms that hold exactly if one of their bodies does
        self._first_with: dict[frozenset[object], int] = {}  # by its bodies
        self._same = {abs(literal): abs(literal) for literals in program.free for literal in literals}
        self._readers = Counter(abs(literal) for rule in program.rules for literal in rule.body)
        for stratum in outline.strata:
            self._same.update({atom: atom for atom in stratum.atoms})
            for atom in stratum.atoms:
                self._define(atom, outline.rules[atom], stratum.recursive)
            if stratum.guessed or any(atom in outline.chosen for atom in stratum.atoms):
                self.guessed.update(stratum.atoms)
            if stratum.guessed:
                self.loops.append(stratum.atoms)
        self.observed = [[self._literal(literal) for literal in part] for part in program.observed]
        written = (rule for rules in outline.constraints.values() for rule in rules)
        self.constraints = with_cliques(self._unfolded(self._simplified(written, ())))
        for atom in self.cone(self.roots()):
            self.rules[atom] = with_cliques(self.rules[atom])

    def new_atom(self) -> int:
        self._last += 1
        return self._last

    def roots(self) -> list[int]:
        """The literals that decide whether a labelling is consistent."""
        parts = [*(rule.body for rule in self.constraints), *self.observed, *self.loops]
        return [literal for part in parts for literal in part]

    def cone(self, literals: Iterable[int]) -> list[int]:
        """The derived atoms among these literals, and those that they depend on."""
        atoms = [atom for atom in dict.fromkeys(map(abs, literals)) if atom in self.rules]
        seen = set(atoms)
        for atom in atoms:
            for rule in self.rules[atom]:
                for needed in map(abs, rule.body):
                    if needed not in seen and needed in self.rules:
                        seen.add(needed)
                        atoms.append(needed)
        return atoms

    def _literal(self, literal: int) -> int:
        same = self._same.get(abs(literal), -self.true)
        return same if literal > 0 else -same

    def _define(self, atom: int, written: list[Rule], recursive: bool) -> None:
        rules = list(dict.fromkeys(self._simplified(written, (atom,))))
        if not (recursive or any(rule.choice for rule in rules)):
            if not rules or any(not rule.body for rule in rules):
                self._same[atom] = self.true if rules else -self.true
                return
            if len(rules) == 1 and is_literal(rules[0]):
                self._same[atom] = rules[0].body[0]
                return
            # The grounder makes its helpers anew for each value of an aggregate.
            self._same[atom] = self._first_with.setdefault(frozenset(rule[2:] for rule in rules), atom)
            if self._same[atom] != atom:
                return
            self._plain.add(atom)
            rules = list(dict.fromkeys(each for rule in rules for each in self._inlined(rule)))
        self.rules[atom] = rules

    def _inlined(self, rule: Rule) -> list[Rule]:
        """For `bad :- clash.`, the rules of `clash` as rules of `bad`."""
        atom = rule.body[0] if is_literal(rule) else 0
        if atom in self._plain and (self._readers[atom] == 1 or len(self.rules[atom]) <= _FEW_RULES):
            return [each._replace(head=rule.head) for each in self.rules[atom]]
        return [rule]

    def _simplified(self, rules: Iterable[Rule], head: tuple[int, ...]) -> Iterator[Rule]:
        """Without what is certain, and without the rules that can never apply."""
        true = self.true
        for rule in rules:
            choice, body = rule.choice, [self._literal(literal) for literal in rule.body]
            if rule.weights is None:
                if -true not in body:
                    yield Rule(choice, head, tuple(sorted(set(body) - {true})))
                continue
            terms = sorted(zip(body, rule.weights, strict=True))
            bound = rule.bound - sum(weight for literal, weight in terms if literal == true)
            terms = [(literal, weight) for literal, weight in terms if weight and abs(literal) != true]
            if bound <= 0:
                yield Rule(choice, head, ())
            elif sum(weight for _, weight in terms) >= bound:
                literals, weights = zip(*terms, strict=True)
                yield Rule(choice, head, literals, weights, bound)

    def _unfolded(self, constraints: Iterable[Rule]) -> Iterator[Rule]:
        """`:- bad.` forbids each body of `bad`, and `:- not good.` requires all of the one body of `good`."""
        waiting = list(dict.fromkeys(constraints))
        seen = set(waiting)
        for constraint in waiting:
            instead = self._meaning(constraint.body[0]) if is_literal(constraint) else None
            if instead is None:
                yield constraint
            for rule in instead or ():
                if rule not in seen:
                    seen.add(rule)
                    waiting.append(rule)

    def _meaning(self, forbidden: int) -> list[Rule] | None:
        if abs(forbidden) not in self._plain:
            return None
        rules = self.rules[abs(forbidden)]
        if forbidden > 0:
            return [rule._replace(head=()) for rule in rules]
        if all(map(is_literal, rules)):
            return [Rule(False, (), tuple(sorted(-rule.body[0] for rule in rules)))]
        if len(rules) > 1:
            return None
        (rule,), negated = rules, tuple(-literal for literal in rules[0].body)
        if rule.weights is None:
            return [Rule(False, (), (literal,)) for literal in negated]
        return [Rule(False, (), negated, rule.weights, sum(rule.weights) - rule.bound + 1)]


def is_literal(rule: Rule) -> bool:
    """Whether its body is just one literal."""
    return len(rule.body) == 1 and rule.weights is None
