"""Boolean formulas as ASP rules: one helper atom for each connective."""

import itertools
import re
from collections.abc import Iterable, Sequence
from functools import reduce

from abl_logic.knowledge.atoms import Asking
from abl_logic.languages.asp.kb import AspKB


class TranslatedKB(AspKB):
    """A knowledge base whose ASP text we wrote, with a line for each axiom of another language."""

    axioms: dict[int, str]
    """By line, each axiom in its own language."""
    keeps_lines = True
    """Whether those lines are the file's own."""

    def _asking(self, atoms: tuple[str, ...]) -> Asking:
        names = (atom if atom.endswith("(0)") else self._name_of(atom) for atom in atoms)
        return super()._asking(tuple(f"{name}(0)" if name.isidentifier() else name for name in names))

    def _name_of(self, word: str) -> str:
        """The predicate for a variable or class, as its own language spells it."""
        return re.sub(r"^X[._]?(?=\d)", "x", word.strip()).replace(".", "_")


def negated(literal: str) -> str:
    return literal.removeprefix("not ") if literal.startswith("not ") else f"not {literal}"


def declarations(attributes: Sequence[str]) -> str:
    """One input with these attributes, in this order."""
    return f"inputs(1). attribute({'; '.join(attributes)}). columns(attributes, ({', '.join(attributes)},))."


class RuleWriter:
    """Each connective takes literals, writes the rules that define it, and returns its literal."""

    def __init__(self) -> None:
        self._rules: list[str] = []
        self._numbers = itertools.count()

    def all_of(self, literals: Iterable[str]) -> str:
        return self._define([list(literals)])

    def any_of(self, literals: Iterable[str]) -> str:
        return negated(self.all_of(map(negated, literals)))

    def implies(self, premise: str, conclusion: str) -> str:
        return self.any_of([negated(premise), conclusion])

    def equal(self, literals: Sequence[str]) -> str:
        return self._define([literals, [negated(literal) for literal in literals]])

    def odd(self, literals: Sequence[str]) -> str:
        return reduce(lambda first, second: negated(self.equal([first, second])), literals)

    def choose(self, condition: str, then: str, otherwise: str) -> str:
        return self._define([[condition, then], [negated(condition), otherwise]])

    def at_most_one(self, literals: Sequence[str]) -> str:
        # Numbered, so that a literal listed twice counts twice.
        members = "; ".join(f"{number}: {literal}" for number, literal in enumerate(literals))
        return self._define([[f"#count {{ {members} }} <= 1"]])

    def require(self, literal: str) -> str:
        """One line of ASP: the rules written since the last call, and the constraint that `literal` holds."""
        rules, self._rules = self._rules, []
        return " ".join([*rules, f":- {negated(literal)}."])

    def _define(self, bodies: Sequence[Sequence[str]]) -> str:
        atom = f"_part({next(self._numbers)})"
        self._rules += [f"{atom} :- {', '.join(body) or '#true'}." for body in bodies]
        return atom
