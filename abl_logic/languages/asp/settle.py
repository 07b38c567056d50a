"""Writing a program out with its hypotheses decided, as a person who knew their values would have."""

import re
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

import clingo

from abl_logic.knowledge.declarations import Value
from abl_logic.languages.asp.clauses import (
    Atom,
    Bindings,
    Clause,
    Terms,
    clauses_of,
    mentions,
    substituted,
    text_of,
)
from abl_logic.languages.asp.declare import HYPOTHESIS, RESERVED
from abl_logic.languages.asp.source import blanked
from abl_logic.languages.asp.statements import Signature, Statements

if TYPE_CHECKING:
    from abl_logic.languages.asp.kb import AspKB


def settled(kb: "AspKB", values: Mapping[Value, Value], without: Collection[Signature] = ()) -> str:
    """The whole program as one text, with these values of its hypotheses and no definition of `without`."""
    chosen = [
        [*map(clingo.parse_term, written[kb.hypotheses[name].index(values[name])])]
        for name, written in kb.declarations.hypotheses.items()
    ]
    tidy = _Program(kb, chosen, without)
    tidy.substitute()
    tidy.prune()
    # Where a predicate has lost all its rules but is still needed, the choices go in as mere facts.
    program = tidy if tidy.is_whole() else _Program(kb, chosen, without)
    program.tabulate()
    return text_of(program.clauses)


class _Program:
    def __init__(
        self, kb: "AspKB", chosen: list[list[clingo.Symbol]], without: Collection[Signature]
    ) -> None:
        self._chosen = {pair[0]: pair[1] for pair in chosen}
        self._declared, statements = kb.declarations, Statements(kb.source, kb.constants)
        constants = dict(each.removeprefix("--const=").split("=", 1) for each in statements.arguments)
        self._terms = Terms({*constants, *re.findall(r"#const\s+([\w']+)", kb.source.code)})
        self._words = set(re.findall(r"[\w']+", kb.source.code))
        self._has_unknowns = ("unknown", 2) in {*statements.heads, *statements.defined}
        self._derived = {name for name, _ in statements.heads.keys() - {HYPOTHESIS, *without}}
        self._is_read = HYPOTHESIS in statements.read
        self.clauses = clauses_of("\n\n".join(program.strip() for program in kb.source.programs))
        self._place = next((at for at, each in enumerate(self.clauses) if _defines(each, HYPOTHESIS)), 0)
        self._as_written = list(self.clauses)
        for at, clause in enumerate(self.clauses):
            if (found := re.match(r"#const\s+([\w']+)", clause.text)) and found[1] in constants:
                self.clauses[at] = Clause(clause.before, f"#const {found[1]} = {constants.pop(found[1])}.")
            elif any(_defines(clause, each) for each in [*without, *[HYPOTHESIS] * (not self._is_read)]):
                self.clauses[at] = Clause(clause.before)
            elif chosen and _defines(clause, ("prior", 3)):
                self.clauses[at] = self._for_unknowns(clause)
        self.clauses[-1:-1] = [Clause("\n", f"#const {name} = {term}.") for name, term in constants.items()]

    def substitute(self) -> None:
        """Decide each literal that reads one hypothesis."""
        for at, clause in enumerate(self.clauses):
            while "chosen" in clause.text and (simpler := self._without_a_choice(clause)):
                self.clauses[at] = clause = simpler

    def prune(self) -> None:
        """Drop the rules that the choices have left with nothing to read, or with no reader."""
        before = None
        while before != self.clauses:
            before = list(self.clauses)
            # Only what a changed rule spoke of can have been affected.
            changed = (old for old, new in zip(self._as_written, before, strict=False) if old != new)
            names = {word for old in changed for word in re.findall(r"[\w']+", blanked(old.text))}
            for name in sorted(names & self._derived - RESERVED):
                if f"-{name}" not in self._derived:
                    self._prune(name)

    def is_whole(self) -> bool:
        for name in self._derived - {"prior"}:
            heads, readers = self._uses(name, self.clauses)
            written = {_arity(atom) for atom in self._uses(name, self._as_written)[0]}
            needed = written if name in RESERVED else written & {*map(_arity, readers)}
            if needed - {*map(_arity, heads)}:
                return False
        return True

    def tabulate(self) -> None:
        """Give the choices that are still read as facts, under the name of their table if it has one."""
        facts: dict[str, None] = {}
        for at, clause in enumerate(self.clauses):
            text = clause.text
            for place, atom in reversed(list(mentions(text, "chosen"))):
                if (entries := self._entries(atom)) and (table := self._table(atom)):
                    name, key = table
                    text = f"{text[: place.start]}{name}({', '.join(key)}){text[place.stop :]}"
                    facts |= dict.fromkeys(
                        _fact(name, *each.arguments, self._chosen[each])
                        for each in [e for e in entries if self._may_use(clause, place, e)] or entries
                    )
                elif entries:
                    name = self._new_name("learned")
                    text = text[: place.start] + name + text[place.start + len("chosen") :]
                    facts |= dict.fromkeys(_fact(name, each, self._chosen[each]) for each in entries)
                    facts |= dict.fromkeys([f"{name}(N, V) :- chosen(N, V)."] * self._may_be_unknown(atom))
            for place, atom in reversed(list(mentions(text, "hypothesis"))):
                if self._is_read and _arity(atom) in (2, None):
                    name = self._new_name("candidate")
                    text = text[: place.start] + name + text[place.start + len("hypothesis") :]
            self.clauses[at] = Clause(clause.before, text)
        if facts:
            there = self.clauses[self._place]
            self.clauses[self._place] = Clause(there.before, "\n".join([*facts, there.text]).strip())

    def _for_unknowns(self, prior: Clause) -> Clause:
        """A prior has nothing left to say of a hypothesis."""
        assert prior.head
        named = prior.head.arguments and Atom("", prior.head.arguments[:2])
        if named and not self._entries(named):
            return prior
        if not self._has_unknowns or (named and not self._may_be_unknown(named)):
            return Clause(prior.before)
        head, body = prior.parts
        weighs = f"(Name', Value', Weight') = {head.removeprefix('prior')}"
        return prior.with_parts("prior(Name', Value', Weight')", [*body, weighs, "unknown(Name', Value')"])

    def _without_a_choice(self, clause: Clause) -> Clause | None:
        for at, literal in enumerate(clause.parts[1]):
            is_negated, atom = _literal(literal)
            if not atom or (atom.name, _arity(atom)) != ("chosen", 2) or not atom.arguments:
                continue
            if (name := self._terms.ground(atom.arguments[0])) is None or name not in self._chosen:
                continue
            bindings: Bindings = {}
            matches = self._terms.match(atom.arguments[1], self._chosen[name], bindings)
            if matches is not None and not (is_negated and bindings):
                return self._given(clause, at, bindings) if matches != is_negated else Clause(clause.before)
        return None

    def _given(self, clause: Clause, at: int, bindings: Bindings) -> Clause:
        """The rule where the literal at that place holds with those values."""
        head, body = clause.parts
        body = [substituted(each, bindings) for each in body[:at] + body[at + 1 :]]
        if False in (truths := [*map(self._terms.truth, body)]):
            return Clause(clause.before)
        body = [each for each, truth in zip(body, truths, strict=True) if truth is None]
        return clause.with_parts(substituted(head, bindings), body)

    def _prune(self, name: str) -> None:
        now, earlier = self._uses(name, self.clauses), self._uses(name, self._as_written)

        def has_lost(atom: Atom, side: int) -> bool:
            meets = [any(self._terms.may_meet(atom, each) for each in uses[side]) for uses in (earlier, now)]
            return meets == [True, False]

        is_given = any(each.startswith(f"{name}/") for each in self._declared.defined)
        for at, clause in enumerate(self.clauses):
            if name not in clause.text:
                continue
            if clause.head and clause.head.name == name and has_lost(clause.head, 1):
                self.clauses[at] = Clause(clause.before)
                continue
            for place, (is_negated, atom) in enumerate(map(_literal, clause.parts[1])):
                if atom and atom.name == name and not is_given and has_lost(atom, 0):
                    self.clauses[at] = self._given(clause, place, {}) if is_negated else Clause(clause.before)
                    break

    def _uses(self, name: str, clauses: list[Clause]) -> tuple[list[Atom], list[Atom]]:
        """The atoms of that name that may be derived, and those that may be read."""
        heads, readers = [], []
        for clause in (each for each in clauses if name in each.text):
            head, body = clause.parts
            in_head = [atom for _, atom in mentions(head, name)] * (not head.startswith("#show"))
            heads += in_head * (not head.startswith((":~", "#minimi", "#maximi")))
            readers += in_head * (not clause.head) + [atom for _, atom in mentions(";".join(body), name)]
        return heads, readers

    def _entries(self, atom: Atom) -> list[clingo.Symbol]:
        """The hypotheses that its first argument may name."""
        if atom.arguments is None:
            return list(self._chosen)
        names = self._chosen if len(atom.arguments) == 2 else {}
        return [name for name in names if self._terms.match(atom.arguments[0], name, {}) is not False]

    def _may_be_unknown(self, atom: Atom) -> bool:
        name = self._terms.ground(atom.arguments[0]) if atom.arguments else None
        return self._has_unknowns and (name is None or name not in self._chosen)

    def _table(self, atom: Atom) -> tuple[str, list[str]] | None:
        """For chosen(then(A, B), C), the name and arguments of then(A, B, C), if that is free to use."""
        key = Atom.of(atom.arguments[0]) if atom.arguments else None
        if not (atom.arguments and key and key.name and key.arguments is not None):
            return None
        is_taken = key.name in {*self._derived, *RESERVED, *self._terms.constants, *self._declared.groups}
        is_taken |= key.name in {
            *self._declared.attributes,
            *(d.split("/")[0] for d in self._declared.defined),
        }
        return (
            None
            if is_taken or self._may_be_unknown(atom)
            else (key.name, [*key.arguments, atom.arguments[1]])
        )

    def _may_use(self, clause: Clause, place: slice, name: clingo.Symbol) -> bool:
        """False if the rule passes over that entry, as one does that says `C != none`."""
        literal, bindings = clause.text[place], Bindings()
        if literal not in clause.parts[1]:
            return True
        matches = self._terms.match(literal, clingo.Function("chosen", [name, self._chosen[name]]), bindings)
        at = clause.parts[1].index(literal)
        is_only = clause.text.count(literal) == 1
        return not is_only or matches is None or (matches and bool(self._given(clause, at, bindings).text))

    def _new_name(self, name: str) -> str:
        return self._new_name(f"{name}_") if name in self._words else name


def _arity(atom: Atom) -> int | None:
    return None if atom.arguments is None else len(atom.arguments)


def _defines(clause: Clause, signature: Signature) -> bool:
    name, arity = signature
    head = clause.head if clause.text.startswith(name) else None
    return head is not None and head.name == name and _arity(head) in (arity, None)


def _literal(text: str) -> tuple[bool, Atom | None]:
    positive = re.sub(r"^not\s+", "", text)
    return positive != text, Atom.of(positive)


def _fact(name: str, *arguments: clingo.Symbol) -> str:
    return f"{name}({', '.join(map(str, arguments))})."
