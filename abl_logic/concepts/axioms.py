"""A knowledge base whose axioms can be left out one by one, to find those that a conclusion needs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from clingo import Function, Number, ast

from abl_logic.concepts.ontology import ground, read_rules
from abl_logic.errors import BudgetError, InputError
from abl_logic.knowledge import AspKB
from abl_logic.knowledge.asp.observations import Observations
from abl_logic.knowledge.formulas_rules import TranslatedKB
from abl_logic.solver.overflow import descendants

_SWITCH = "__axiom"


class Axioms:
    """An axiom is a rule or constraint that depends on the concepts; facts and what follows from them stay.

    A rule that is left out may still derive its head. So leaving axioms out only ever adds answer sets, and
    what the rest entail, the whole does too: default negation cannot make a justification up.
    """

    def __init__(self, kb: AspKB) -> None:
        self._kb, rules = kb, read_rules(kb)
        plain = ground(kb, rules)
        if plain.evidence.weak:
            raise InputError(f"{kb.name} has weak constraints, which justifications cannot take into account")
        self._undecided = {
            atom.symbol.name for atom in plain.session.control.symbolic_atoms if not atom.is_fact
        }
        self._lines = {
            number: line.encode()
            for program in kb.source.programs
            for number, line in enumerate(program.split("\n"), 1)
            if line
        }
        self._numbers: dict[str, int] = {}
        statements = [self._with_switch(statement) for statement in rules.statements.written]
        ast.parse_string(f"#external {_SWITCH}(0..{len(self._numbers) - 1}). [free]", statements.append)
        rules.statements.written = rules.statements.checked = statements
        instance = ground(kb, rules)
        self._session, self._facts = instance.session, len(instance.evidence.facts)
        self._observations = Observations(instance.evidence, kb.name, kb.max_err)

        control = self._session.control
        control.configuration.solve.models = 1  # type: ignore[union-attr]
        switches = {atom.symbol: atom.literal for atom in control.symbolic_atoms.by_signature(_SWITCH, 1)}
        self.texts = {switches[Function(_SWITCH, [Number(at)])]: text for text, at in self._numbers.items()}
        with control.backend() as backend:
            for rule in self._session.program.rules:
                for switch in self.texts.keys() & rule.body:
                    backend.add_rule(rule.head, [-switch], choice=True)

    def concept_literal(self, name: str, value: bool) -> int:
        return self._session.program.free[self._kb.attributes.index(name)][value]

    def result_literals(self, result: Any) -> list[int]:
        codes = np.empty((1, len(self._observations.sizes)), np.int32)
        self._observations.encode([result], None, codes)
        parts = zip(self._session.program.observed, codes[0, self._facts :], strict=True)
        return [literals[code] for literals, code in parts if code]

    def allow(self, literals: Sequence[int], deadline: float) -> bool:
        """Whether some answer set has these literals, and none of the facts that an example may set."""
        no_facts = [fact[False] for fact in self._session.program.free[self._session.scored :]]
        result = self._session.solve([*literals, *no_facts], deadline)
        if result.unknown:
            raise BudgetError(f"{self._kb.name}: finding the justifications ran out of time; raise budget")
        return bool(result.satisfiable)

    def _with_switch(self, statement: ast.AST) -> ast.AST:
        if statement.ast_type != ast.ASTType.Rule or not (text := self._text(statement)):
            return statement
        is_constraint = str(statement.head) == "#false"
        nodes = (node for literal in statement.body for node in descendants(literal))
        if not is_constraint and not any(getattr(node, "name", "") in self._undecided for node in nodes):
            return statement
        place, number = statement.location, self._numbers.setdefault(text, len(self._numbers))
        switch = ast.SymbolicAtom(ast.SymbolicTerm(place, Function(_SWITCH, [Number(number)])))
        return statement.update(body=[*statement.body, ast.Literal(place, ast.Sign.NoSign, switch)])

    def _text(self, statement: ast.AST) -> str | None:
        """The axiom as the user wrote it."""
        begin, end = statement.location
        if isinstance(self._kb, TranslatedKB):
            return self._kb.axioms.get(begin.line)
        lines = [self._lines.get(number, b"") for number in range(begin.line, end.line + 1)]
        lines[-1] = lines[-1][: end.column - 1]  # clingo counts columns in bytes
        return b"\n".join(lines)[begin.column - 1 :].decode()
