"""A knowledge base's axioms, concepts and results as literals that a solver can assume."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from abl_logic.diagnosis.inspection import program_of
from abl_logic.diagnosis.switches import Switched
from abl_logic.engines.diagram.components import components
from abl_logic.engines.diagram.program import GroundProgram
from abl_logic.errors import BudgetError, InputError
from abl_logic.languages import AspKB
from abl_logic.languages.asp.observations import Observations


class Axioms:
    """`texts` holds each axiom as it was written, by the literal that switches it on."""

    def __init__(self, kb: AspKB) -> None:
        self._kb, self._switched = kb, Switched(program_of(kb), 1)
        session, evidence = self._switched.session, self._switched.evidence
        if evidence.weak:
            raise InputError(f"{kb.name} has weak constraints, which justifications cannot take into account")
        self._program, self._observations = session.program, Observations(evidence, kb.name, kb.max_err)
        self._no_facts = [fact[False] for fact in session.program.free[session.scored :]]
        self._without: dict[str, AspKB] = {}
        self.may_leave_open = _has_choices(self._switched.plain.session.program)
        self.texts = {switch: rule.text for switch, rule in self._switched.rules.items()}

    def concept_literal(self, name: str, value: bool) -> int:
        return self._program.free[self._kb.attributes.index(name)][value]

    def result_literals(self, result: Any) -> list[int]:
        return [self._program.observed[part][code] for part, code in self._codes(result).items()]

    def without(self, result: Any) -> AspKB:
        """The knowledge base of just those answer sets that lack the result."""
        kb, codes, first = self._kb, self._codes(result), len(self._program.free)
        rules = [
            f"_met({variable - first}) :- {atom}."
            for atom, (variable, code) in self._switched.session.meaning.items()
            if codes.get(variable - first) == code
        ]
        added = "\n".join([*rules, f":- {', '.join(['#true', *(f'_met({part})' for part in codes)])}."])
        if added not in self._without:
            text = f"{kb.source.texts[kb.source.path]}\n{added}"
            options: dict[str, Any] = {"engine": kb.requested_engine, "limits": kb.limits}
            self._without[added] = AspKB(
                kb.source.path, text=text, constants=kb.constants, columns=kb.groups, **options
            )
        return self._without[added]

    def allow(self, literals: Sequence[int], deadline: float) -> bool:
        """Whether some answer set has these literals, and none of the facts that an example may set."""
        allowed = self._switched.allows([*literals, *self._no_facts], deadline)
        if allowed is None:
            raise BudgetError(f"{self._kb.name}: finding the justifications ran out of time; raise budget")
        return allowed

    def _codes(self, result: Any) -> dict[int, int]:
        """For each part that is observed, the code of its value."""
        codes = np.empty((1, len(self._observations.sizes)), np.int32)
        self._observations.encode([result], None, codes)
        return {part: code for part, code in enumerate(codes[0, len(self._no_facts) :].tolist()) if code}


def _has_choices(program: GroundProgram) -> bool:
    """Whether a labelling may have several answer sets: by a choice, a disjunction or a loop."""
    needs: dict[int, set[int]] = {}
    for rule in program.rules:
        if rule.choice or len(rule.head) > 1:
            return True
        for atom in rule.head:
            needs.setdefault(atom, set()).update(map(abs, rule.body))
    return any(len(component) > 1 for component in components(needs))
