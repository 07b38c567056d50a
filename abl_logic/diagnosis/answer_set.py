"""One answer set of a ground program, and what keeps an atom out of it."""

import time
from collections import defaultdict
from collections.abc import Sequence

import clingo
from clingo import Symbol

from abl_logic.errors import BudgetError
from abl_logic.languages.asp.instance import Instance


class AnswerSet:
    """An optimal one that agrees with `given`. Of a part of the result that is observed, that is the goal."""

    def __init__(self, instance: Instance, given: Sequence[int], seconds: float, name: object) -> None:
        session = instance.session
        self._symbols = {each.literal: each.symbol for each in session.control.symbolic_atoms if each.literal}
        self._literals = {symbol: literal for literal, symbol in self._symbols.items()}
        self._bodies = defaultdict(list)
        for rule in session.program.rules:
            for atom in rule.head:
                self._bodies[atom].append(rule.body)

        def keep(model: clingo.Model) -> None:
            self.atoms = sorted(model.symbols(atoms=True))
            self._true = set(filter(model.is_true, {*self._symbols, *self._bodies}))

        session.control.configuration.solve.models = int(not instance.evidence.weak)  # type: ignore[union-attr]
        result = session.solve(session.assumptions(given), time.monotonic() + seconds, on_model=keep)
        if result.interrupted or not result.satisfiable:
            raise BudgetError(f"{name}: tracing the result passed the budget of {seconds:g} s")
        meanings = ((atom, *session.meaning[atom]) for atom in self.atoms if atom in session.meaning)
        first_part = len(session.program.free)
        self.goals = [atom for atom, at, value in meanings if at >= first_part and given[at] in (0, value)]

    def could_be_derived(self, atom: Symbol) -> bool:
        return self._literals.get(atom) in self._bodies

    def blockers(self, absent: Symbol) -> list[Symbol]:
        """True atoms under a `not` that alone stop some rule on the way to an absent atom."""
        found, stack, seen = dict[Symbol, None](), [self._literals.get(absent, 0)], set()
        while stack:
            if (atom := stack.pop()) in seen:
                continue
            seen.add(atom)
            for body in self._bodies.get(atom, ()):
                if lacking := [each for each in body if each > 0 and each not in self._true]:
                    stack += lacking if len(lacking) == 1 else []
                else:
                    stopping = (-each for each in body if -each in self._true and -each in self._symbols)
                    found |= dict.fromkeys(self._symbols[each] for each in stopping)
        return list(found)
