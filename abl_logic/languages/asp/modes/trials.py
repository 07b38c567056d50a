"""What many candidates derive from many labellings, all in one run of clingo.

Every predicate that depends on the labels gets the labelling's number as a first argument, and each that
depends on the learned one gets a copy for each program.
"""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, NamedTuple

import clingo
import numpy as np
from clingo import Symbol, ast
from clingo.ast import AST, ASTType

from abl_logic.engines.worker import Worker
from abl_logic.languages.asp.declare import INPUT, LENGTH, label_signatures
from abl_logic.languages.asp.modes.cases import Cases
from abl_logic.languages.asp.modes.declare import MODE_FACTS, Modes, dependents
from abl_logic.languages.asp.modes.rule import Rule, spelled
from abl_logic.languages.asp.statements import Statements, signatures
from abl_logic.languages.asp.syntax import NOWHERE

if TYPE_CHECKING:
    from abl_logic.languages.asp.kb import AspKB

_CASE, _COPY = "__Case", "__copy"
_PAIRS_A_CALL = 200_000  # of a candidate and a labelling
_MOST_CONFLICTS = 200_000
_FACT = re.compile(r" __row\((\d+,\d+),(.*)\) 0\n")


class Rows(NamedTuple):
    """Candidate `owners[i]` derives `terms[codes[i]]` in the case `cases[i]`."""

    owners: np.ndarray
    cases: np.ndarray
    codes: np.ndarray
    terms: list[Symbol]


class Solver:
    """Lives in a child process."""

    def rows(self, program: str, arguments: list[str]) -> tuple[np.ndarray, list[str]]:
        """The facts of `__row/3`. Reading them from a file is several times quicker than asking for each."""
        with TemporaryDirectory() as folder:
            control, path = clingo.Control([*arguments, "-Wnone"]), Path(folder, "ground")
            control.register_backend(clingo.BackendType.Aspif, str(path), replace=True)
            control.add(program + "#show __row/3.")
            control.ground()
            control.solve()
            del control  # This closes the file.
            found = _FACT.findall(path.read_text("utf-8"))
        codes: dict[str, int] = {}
        numbers = np.fromstring(",".join([pair for pair, _ in found]), np.int32, sep=",").reshape(-1, 2)
        terms = np.array([codes.setdefault(term, len(codes)) for _, term in found], np.int32)
        return np.column_stack([numbers, terms]), list(codes)

    def picks(self, program: str, most: int) -> tuple[list[tuple[int, ...]], bool]:
        """The numbers that each answer set shows, and whether those are all the answer sets."""
        control = clingo.Control([f"--models={most}", f"--solve-limit={_MOST_CONFLICTS}", "-Wnone"])
        control.add(program)
        control.ground()
        found: list[tuple[int, ...]] = []
        outcome = control.solve(
            on_model=lambda model: found.append(tuple(sorted(x.number for x in model.symbols(shown=True))))
        )
        return sorted(found), bool(outcome.exhausted)


class Trials:
    def __init__(self, kb: "AspKB", modes: Modes) -> None:
        self._kb, self._modes = kb, modes
        self.worker = Worker(Solver, kb.name, kb.limits, reusable=True)
        statements = Statements(kb.source, kb.constants)
        self._arguments = statements.arguments
        self._copied = dependents(statements, [modes.learned])
        self._numbered = self._copied | dependents(
            statements, [INPUT, LENGTH, *label_signatures(kb.declarations)]
        )
        shared, copied = list[str](), list[str]()
        for statement in statements.written:
            if statement.ast_type == ASTType.Definition:
                shared.append(str(statement))
            elif statement.ast_type == ASTType.Rule and statement.head.atom.ast_type == ASTType.SymbolicAtom:
                for each in statement.unpool():
                    (head,) = signatures(each.head.atom.symbol)
                    if head not in MODE_FACTS or head in statements.read:
                        text = self._tagged(each) if head in self._numbered else str(each)
                        (copied if head in self._copied else shared).append(text)
        self._shared, self._each = "\n".join(shared), "\n".join(copied)

    def steps(self, rules: Sequence[Rule], cases: list[Cases], assumed: Sequence[str] = ()) -> Rows:
        """What each rule derives by itself, as (the head's inputs, its outputs, a recursive atom's inputs).

        A recursive atom is taken to hold, with the outputs that are `assumed` for the case.
        """
        modes = self._modes

        def text(owner: int, rule: Rule) -> str:
            premise: list[str] = []

            def spell(name: str, arguments: list[str]) -> str:
                if (name, len(arguments)) != modes.learned:
                    return self._spelled(name, arguments)
                premise.extend(arguments[at] for at in modes.inputs)
                return f"__assumed({_CASE}, {_tuple(arguments[at] for at in modes.outputs)})"

            head, body = rule.parts(spell)
            return _rule(f"__row({owner}, {_CASE}, {self._step(head, premise)})", body)

        facts = "".join(f"__assumed({case}, {outputs})." for case, outputs in enumerate(assumed))
        return self._rows([text(*each) for each in enumerate(rules)], cases, facts)

    def given(self, cases: list[Cases]) -> Rows:
        """Likewise, for what the knowledge base's own rules derive of the learned predicate."""
        name, arity = self._modes.learned
        head = [f"V{at}" for at in range(arity)]
        shown = _rule(f"__row(0, {_CASE}, {self._step(head, [])})", [self._spelled(name, head)])
        return self._rows([self._each + shown], cases)

    def results(self, programs: Sequence[Sequence[Rule]], cases: list[Cases]) -> Rows:
        texts = {}
        for rule in {rule for program in programs for rule in program}:
            head, body = rule.parts(self._spelled)
            texts[rule] = _rule(self._spelled(rule.head.name, head), body)
        result = self._spelled("result", ["R"])
        copies = [
            "".join(
                [self._each, *map(texts.__getitem__, program), f"__row({owner}, {_CASE}, R) :- {result}."]
            )
            for owner, program in enumerate(programs)
        ]
        return self._rows([copy.replace(_COPY, f"__{owner}") for owner, copy in enumerate(copies)], cases)

    def _rows(self, candidates: list[str], cases: list[Cases], facts: str = "") -> Rows:
        common = "\n".join([self._shared, facts, *self._facts(cases)])
        size, codes = max(1, _PAIRS_A_CALL // sum(each.size for each in cases)), dict[str, int]()
        parts = [np.empty((0, 3), np.int32)]
        for start in range(0, len(candidates), size):
            program = "\n".join([common, *candidates[start : start + size]])
            rows, terms = self.worker.call("rows", program, self._arguments, doing="trying candidate rules")
            rows[:, 2] = np.array([codes.setdefault(term, len(codes)) for term in terms], np.int32)[
                rows[:, 2]
            ]
            parts.append(rows)
        owners, numbers, found = np.concatenate(parts).T
        return Rows(owners, numbers, found, [clingo.parse_term(term) for term in codes])

    def _facts(self, cases: list[Cases]) -> Iterable[str]:
        kb, first = self._kb, 0
        for each in cases:
            yield f"__case({first}..{first + each.size - 1})."
            yield f"length({first}..{first + each.size - 1}, {each.length})."
            yield f"input({first}..{first + each.size - 1}, 0..{each.length - 1})."
            for group, labels in each.labels.items():
                shown = kb.shown(each.length)[group]
                if group in kb.concepts:
                    terms = self._modes.terms[group]
                    for (case, row), label in np.ndenumerate(labels):
                        yield f"{group}({first + case}, {shown[row]}, {terms[kb.concepts[group][label]]})."
                else:
                    for case, row, column in np.argwhere(labels == 1):
                        yield f"{kb.attributes[column]}({first + case}, {shown[row]})."
            first += each.size

    def _step(self, head: list[str], premise: list[str]) -> str:
        sides = ([head[at] for at in places] for places in (self._modes.inputs, self._modes.outputs))
        return _tuple(map(_tuple, [*sides, premise]))

    def _spelled(self, name: str, arguments: list[str]) -> str:
        signature = name, len(arguments)
        return spelled(
            name + _COPY * (signature in self._copied), [_CASE] * (signature in self._numbered) + arguments
        )

    def _tagged(self, rule: AST) -> str:
        copied, numbered = self._copied, self._numbered

        def tagged(term: AST, sign: str = "") -> AST:
            if term.ast_type == ASTType.UnaryOperation:
                return term.update(argument=tagged(term.argument, "-"))
            signature = sign + term.name, len(term.arguments)
            case = [ast.Variable(NOWHERE, _CASE)] * (signature in numbered)
            return term.update(
                name=term.name + _COPY * (signature in copied), arguments=[*case, *term.arguments]
            )

        class Tagger(ast.Transformer):
            def visit_SymbolicAtom(self, atom: AST) -> AST:
                return atom.update(symbol=tagged(atom.symbol))

        rule = Tagger()(rule)
        return _rule(str(rule.head), [*map(str, rule.body)])


def _rule(head: str, body: list[str]) -> str:
    return f"{head} :- {'; '.join([f'__case({_CASE})', *body])}."


def _tuple(terms: Iterable[str]) -> str:
    return f"({''.join(f'{term},' for term in terms)})"
