"""A knowledge base's axioms, concepts and results as literals that a solver can assume."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from abl_logic.diagnosis.inspection import program_of
from abl_logic.diagnosis.switches import Switched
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
        self.texts = {switch: rule.text for switch, rule in self._switched.rules.items()}

    def concept_literal(self, name: str, value: bool) -> int:
        return self._program.free[self._kb.attributes.index(name)][value]

    def result_literals(self, result: Any) -> list[int]:
        codes = np.empty((1, len(self._observations.sizes)), np.int32)
        self._observations.encode([result], None, codes)
        parts = zip(self._program.observed, codes[0, len(self._no_facts) :], strict=True)
        return [literals[code] for literals, code in parts if code]

    def allow(self, literals: Sequence[int], deadline: float) -> bool:
        """Whether some answer set has these literals, and none of the facts that an example may set."""
        allowed = self._switched.allows([*literals, *self._no_facts], deadline)
        if allowed is None:
            raise BudgetError(f"{self._kb.name}: finding the justifications ran out of time; raise budget")
        return allowed
