"""An ASP program grounded for one length, with its labels, unknowns, facts and result as variables."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import clingo
from clingo import Symbol, TruthValue, ast

from abl_logic.engines.solver.session import Session
from abl_logic.errors import KnowledgeError
from abl_logic.knowledge.declarations import ATTRIBUTES, Declarations, Value
from abl_logic.languages.asp.declare import (
    CHOSEN,
    PARTS,
    WHOLE,
    DeclarationReader,
    label_signatures,
    length_facts,
)
from abl_logic.languages.asp.ground import Grounding
from abl_logic.languages.asp.statements import IS_EXTERNAL, Signature, words_of
from abl_logic.languages.asp.terms import by_value, value_of
from abl_logic.languages.asp.undefined import WITNESS, with_witnesses

_WITNESS_SECONDS = 10


class NeedsFacts(KnowledgeError):
    """A mistake of the program with no facts, which an example's own may mend."""


@dataclass
class Evidence:
    """What an example can observe. Each fact and each part of the result is a variable, in this order."""

    facts: list[str] = field(default_factory=list)
    keys: list[Value] | None = None  # None: the result is one value, or there is none
    values: list[list[Value]] = field(default_factory=list)  # for each part
    weak: bool = False  # the program has weak constraints


def supplied_text(declarations: Declarations, length: int, atoms: Sequence[str] = ()) -> str:
    """What the framework adds to a program. Labels are free externals; exactly-one is required elsewhere."""
    lines = [length_facts(length, atoms)]
    for name, arity in label_signatures(declarations):
        atom, values = (f"{name}(I,V)", f", concept({name},V)") if arity == 2 else (f"{name}(I)", "")
        for group in [name] if arity == 2 else [name, ATTRIBUTES]:
            shows = f", shows(I,{group})" if length in declarations.shows else ""
            lines.append(f"#external {atom} : input(I){shows}{values}. [free]")
    lines += ["#external chosen(N,V) : hypothesis(N,V). [free]"] * bool(declarations.hypotheses)
    return "\n".join([*lines, "#external chosen(N,V) : unknown(N,V). [free]\n"])


class Instance:
    """With `facts`, even none, it is one example's own program: those hold, and no other external does.

    With `rules`, those stand in for the program, unchecked.
    """

    def __init__(
        self,
        reader: DeclarationReader,
        declarations: Declarations,
        length: int,
        most_rules: int,
        facts: Sequence[str] | None = None,
        rules: list[ast.AST] | None = None,
    ) -> None:
        self._statements = statements = reader.statements
        self._externals = sorted(statements.externals) if facts is None else []
        shown = [*label_signatures(declarations), CHOSEN, WHOLE, PARTS, *self._externals]
        text = supplied_text(declarations, length, facts or ()) + "".join(f"#show {n}/{a}." for n, a in shown)
        program = rules or (statements.checked if facts is None else statements.pasting)
        self._grounding = grounding = Grounding(statements, text, most_rules, strict=not rules, rules=program)
        if not rules and (facts is not None or length not in reader.sound_lengths):
            if complaints := {
                statements.blamed(each): each for each in reversed(grounding.undefined.values())
            }:
                witnessing = list(with_witnesses(statements, list(complaints)))
                trial = Instance(reader, declarations, length, most_rules, facts, witnessing)
                trial._refuse_if_witnessed(complaints)
            reader.check_unchanged(grounding, length, facts)
            reader.sound_lengths.update([length] * (facts is None))
        self.program = grounding.program
        self._meaning: dict[Symbol, tuple[int, int]] = {}
        self._value = cache(value_of)
        self.evidence = Evidence(weak=bool(self.program.minimised))

        atoms = {signature: self.atoms(signature) for signature in shown}
        with grounding.control.backend() as self._backend:
            self._add_labels(atoms, declarations, length)
            if not self.program.free:  # The layout's filler.
                self.program.free.append([self._backend.add_atom()])
            self.scored = len(self.program.free)
            self._add_facts(atoms)
            self._add_result(atoms, is_own=facts is not None)

    @cached_property
    def session(self) -> Session:
        """For solving. The compiler knows what follows from the variables alone."""
        grounding = self._grounding
        grounding.recording = False
        with grounding.control.backend() as self._backend:
            for literals in self.program.free:
                # The grounder may put an external in a head of its own making, which would leave it false.
                self._backend.add_rule([literal for literal in literals if literal > 0], choice=True)
                if literals[0] > 0:
                    self._require_one(literals)
        return Session(grounding.control, self.program, self.scored, self._meaning)

    def undeclared(self, facts: Sequence[str]) -> list[str]:
        """Of an example's own program: those of its facts that need an `#external`, and may have none."""
        statements, declared = self._statements, set(self.atoms((IS_EXTERNAL, 1)))
        needing = statements.externals - statements.defined
        return [
            fact
            for fact in (facts if needing else ())
            if ("-" * (atom := clingo.parse_term(fact)).negative + atom.name, len(atom.arguments)) in needing
            and clingo.Function(IS_EXTERNAL, [atom]) not in declared
        ]

    def _refuse_if_witnessed(self, complaints: dict[ast.AST, str]) -> None:
        options: Any = self.session.control.configuration.solve
        options.models, options.opt_mode = 1, "ignore"
        deadline = time.monotonic() + _WITNESS_SECONDS
        for symbol, literal in sorted(self.atoms((WITNESS, 1)).items(), reverse=True):
            if not self.session.solve([literal], deadline).unsatisfiable:
                statement, message = list(complaints.items())[symbol.arguments[0].number]
                error = self._statements.explain([message])
                raise NeedsFacts(str(error)) if words_of(statement) & self._statements.by_facts else error

    def atoms(self, signature: Signature) -> dict[Symbol, int]:
        """An atom can be listed with the literal 0; it is then in no answer set."""
        name, arity = signature
        listed = self._grounding.control.symbolic_atoms.by_signature(name.lstrip("-"), arity, name[0] != "-")
        return {atom.symbol: literal for atom in listed if (literal := atom.literal)}

    def _add_labels(
        self, atoms: dict[Signature, dict[Symbol, int]], declarations: Declarations, length: int
    ) -> None:
        def add_choices(signature: Signature, choices: dict[Value, tuple[Value, ...]]) -> None:
            found = {tuple(map(self._value, symbol.arguments)): symbol for symbol in atoms[signature]}
            for owner, values in choices.items():
                symbols = [found[owner, value] for value in values]
                self._meaning.update(
                    {symbol: (len(self.program.free), at) for at, symbol in enumerate(symbols)}
                )
                self.program.free.append([atoms[signature][symbol] for symbol in symbols])

        for name, values in declarations.concepts.items():
            add_choices((name, 2), dict.fromkeys(declarations.inputs_showing(name, length), values))
        for at in declarations.inputs_showing(ATTRIBUTES, length) if declarations.attributes else ():
            for name in declarations.attributes:
                symbol = clingo.Function(name, [clingo.Number(at)])
                if not (atom := atoms[name, 1].get(symbol)):  # This input shows other attributes only.
                    atom = self._backend.add_atom()
                    self._backend.add_rule([], [atom])
                self._add_switch(symbol, atom)
        add_choices(
            CHOSEN, {name: tuple(declarations.priors[name]) for name in declarations.unknowns[length]}
        )

    def _add_facts(self, atoms: dict[Signature, dict[Symbol, int]]) -> None:
        externals = self._grounding.externals
        rules = self.program.rules if self._externals else []
        derived = {atom for rule in rules if rule.choice or len(rule.head) == 1 for atom in rule.head}
        for signature in self._externals:
            for symbol, atom in sorted(atoms[signature].items()):
                if atom not in externals:
                    continue
                if externals[atom] != TruthValue.False_ or atom in derived:
                    fault = "also derived by a rule" if atom in derived else "not declared false"
                    message = f"the external {symbol} is {fault}, but only an example may make it true"
                    raise self._statements.error(signature, message, "#external")
                self._add_switch(symbol, atom)
                self.evidence.facts.append(str(symbol))

    def _add_switch(self, symbol: Symbol, atom: int) -> None:
        self._meaning[symbol] = len(self.program.free), 1
        self.program.free.append([-atom, atom])

    def _add_result(self, atoms: dict[Signature, dict[Symbol, int]], is_own: bool) -> None:
        """A part's values are: not observed, each value that a rule can derive, and any other value.

        An example's own program ends with the part None, for any that its facts leave no way to derive.
        """
        signature = PARTS if PARTS in self._statements.heads else WHOLE
        parts: dict[Symbol, dict[Symbol, Symbol]] = defaultdict(dict)
        for symbol in atoms[signature]:
            key, term = [clingo.Infimum, *symbol.arguments][-2:]
            parts[key][term] = symbol
        if WHOLE in self._statements.heads:
            parts.setdefault(clingo.Infimum, {})
        try:
            keys = by_value(parts)
            values = [by_value(parts[key], merge_fractions=True) for (key,) in keys.values()]
        except ValueError as clash:
            raise self._statements.error(signature, f"results must differ, but {clash}") from None
        self.evidence.keys = list(keys) if signature == PARTS else None
        self.evidence.values = [list(groups) for groups in values]
        true = self._any_of([[]])
        for (key,), groups in zip(keys.values(), values, strict=True):
            variable, literals = len(self.program.free) + len(self.program.observed), [true]
            for terms in groups.values():
                symbols = [parts[key][term] for term in terms]
                self._meaning.update(dict.fromkeys(symbols, (variable, len(literals))))
                bodies = [[atoms[signature][symbol]] for symbol in symbols]
                literals.append(bodies[0][0] if len(bodies) == 1 else self._any_of(bodies))
            self.program.observed.append([*literals, -true])
        if is_own and self.evidence.keys is not None:
            self.evidence.keys.append(None)
            self.evidence.values.append([])
            self.program.observed.append([true, -true])

    def _any_of(self, bodies: list[list[int]]) -> int:
        atom = self._backend.add_atom()
        for body in bodies:
            self._backend.add_rule([atom], body)
        return atom

    def _require_one(self, literals: list[int]) -> None:
        self._backend.add_rule([], [-literal for literal in literals])
        self._backend.add_weight_rule([], 2, [(literal, 1) for literal in literals])
