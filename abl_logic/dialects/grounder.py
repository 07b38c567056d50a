"""A listing in SWI-Prolog, inside a child process: from goals to the ground rules that they rest on."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from abl_logic.dialects.clauses import Clause, Listing, signature
from abl_logic.dialects.terms import (
    LIST,
    Struct,
    Term,
    Var,
    arguments,
    from_prolog,
    shown,
    to_prolog,
    variables,
)
from abl_logic.engines.diagram.program import GroundProgram, Rule
from abl_logic.errors import BudgetError, KnowledgeError
from abl_logic.languages.prolog.start import start_prolog
from abl_logic.languages.prolog.terms import from_json, term

SLACK = 1e-9
"""How far rounding may take probabilities past 0 or 1."""

_MOST_KEPT = 1 << 21  # literals, before the tables are dropped
_FAULTS = {
    "unknown": "unknown predicate {}: it has no clauses, and is no builtin of ProbLog",
    "refused": "ProbLog's builtin {} is not supported",
    "control": "ProbLog has no cut and no if-then-else ({}); use negation, or library(cut)",
    "evidence": "the value of evidence must be true or false, not {}",
    "redefined": "{} is a builtin, and cannot be defined",
    "negation": "a negative cycle: a goal depends on its own negation",
    "collection": "a cycle through findall/3 or all/3: a goal depends on the list of its own answers",
    "proofs": "a cycle under findall/3 is not supported, as its proofs never end; try all/3",
    "callable": "{} cannot be called",
    "list": "wrong arguments: the answers of findall/3 or all/3 go in a list, not in {}",
    "mode": "wrong arguments in {}",
    "raised": "error/N was called with {}",
    "open": "a probabilistic clause is not ground once its body is proved",
    "tensor": "a tensor as a number or a probability is not supported; nn/2 gives a fact its probability",
    "unbound": "wrong arguments: {} is not ground, so it has no value",
    "function": "{} is not a number, nor a function of arithmetic",
    "arithmetic": "arithmetic error: {} has no value",
    "occurs": "a variable is unified with a term that contains it",
    "other": "SWI-Prolog raised {}",
}

Condition = list[int]
"""Empty for what never holds, and otherwise one literal, which is 0 for what always does."""

Offered = Sequence[tuple[Term, tuple[int, ...]]]
"""For some choices, named by their one `outside` argument, the only heads that they may choose."""


class Choice(NamedTuple):
    """A ground instance of a probabilistic clause. Its values are the heads, and then perhaps none."""

    clause: int  # in the listing
    weights: tuple[float, ...]  # empty if the clause has `outside`
    arguments: tuple[Term, ...]  # those of `outside`, in this instance


class Grounder:
    """Tables last from one goal to the next, so goals share their work."""

    def __init__(self, path: Path, listing: Listing) -> None:
        self._path, self._clauses = path, listing.clauses
        self._query = start_prolog(path, Path(__file__).with_name("adapter.pl"))
        self._bodies: dict[int, list[list[int]]] = {}
        self._choices: dict[int, tuple[Choice, list[int]]] = {}  # by each of its atoms
        self._said: dict[str, dict[str, Condition]] = {}
        self._kept, self._is_narrowed = 0, False
        text = "".join(item for at, clause in enumerate(listing.clauses) for item in _items(at, clause))
        natives = ",".join(f"{term(name)}/{arity}" for name, arity in listing.natives)
        self._ask(f"load({json.dumps(text)}, [{natives}], {term(listing.unknown_fails)})")

    def values(self, expressions: Sequence[tuple[int, Term]]) -> list[float]:
        """Of arithmetic that stands in the clauses of these numbers."""
        return self._ask(f"values({_text([Struct('-', pair) for pair in expressions])})")

    def goal(self, goal: Term) -> Condition:
        """That some instance of it holds."""
        return self._ground(f"goals({_text([goal])})")[0]

    def instances(
        self, goal: Term, offered: Offered | None
    ) -> tuple[list[Term], list[tuple[Term, Condition]]]:
        """The `outside` arguments that `offered` lacks, if it is given, and the answers to a goal."""
        if offered is not None:
            self._forget()
            self._is_narrowed = True
            self._ask(
                f"offer({_text([Struct('-', (call, Struct(LIST, heads))) for call, heads in offered])})"
            )
        answers = self._answers(f"instances({_text([goal])})", f"the answers to {shown(goal)}")
        return [] if offered is None else [*map(from_prolog, self._ask("lacking"))], answers

    def said(self, what: str) -> dict[str, Condition]:
        """The instances of the file's `queries` or `evidence`, by their text."""
        if what not in self._said:
            self._said[what] = {shown(atom): held for atom, held in self._answers(what, f"its {what}")}
        return self._said[what]

    def _answers(self, request: str, what: str) -> list[tuple[Term, Condition]]:
        found = [(from_prolog(sent), condition) for each in self._ground(request) for sent, condition in each]
        for atom, condition in found:
            if any(condition) and any(variables(atom)):
                raise KnowledgeError(f"{self._path}: {shown(atom)} is not ground, but is among {what}")
        return found

    def program(self, literals: Sequence[int]) -> tuple[GroundProgram, list[Choice]]:
        """The rules that these literals rest on, and the choice that each free variable is."""
        program, choices, bodies = GroundProgram(), list[Choice](), self._bodies
        atoms = list(dict.fromkeys(map(abs, literals)))
        seen = set(atoms)
        placed = set[int]()
        for atom in atoms:
            if atom in bodies:
                head = [atom]
                program.rules += [Rule(False, head, body[::-1]) for body in bodies[atom]]
                new = [each for body in bodies[atom] for each in map(abs, body) if each not in seen]
                atoms += dict.fromkeys(new)
                seen.update(new)
            elif (values := self._choices[atom][1])[0] not in placed:
                placed.add(values[0])
                program.free.append(values)
                choices.append(self._choices[atom][0])
        return program, choices

    def tidy(self) -> None:
        """Drop the tables if they have grown large. Earlier literals then mean nothing."""
        if self._kept > _MOST_KEPT or self._is_narrowed:
            self._forget()

    def _forget(self) -> None:
        self._ask("forget")
        self._bodies, self._choices, self._said, self._kept, self._is_narrowed = {}, {}, {}, 0, False

    def _ground(self, request: str) -> Any:
        text, choices, found = self._ask(request)
        self._bodies.update((node[0], node[1:]) for node in json.loads(f"[{text[:-1]}]"))
        self._kept += text.count(",") + 16 * (1 + len(choices))
        for first, number, described in choices:
            clause = self._clauses[number]
            if clause.outside:
                choice, size = Choice(number, (), tuple(map(from_prolog, described))), clause.outside.size
            else:
                choice = Choice(number, completed(described, clause.place), ())
                size = len(choice.weights)
            values = [*range(first, first + size)]
            self._choices.update(dict.fromkeys(values, (choice, values)))
        return found

    def _ask(self, request: str) -> Any:
        (solution,) = list(self._query(f"abl_dialects:serve({request}, Reply)", catcherrors=False))
        failure, *reply = from_json(solution["Reply"].decode())
        if failure:
            kind, number, sent = failure
            place = self._path if number < 0 else self._clauses[number].place
            if kind == "overflow":
                raise BudgetError(f"{place}: grounding ran out of memory; is there an endless recursion?")
            culprit = from_prolog(sent)
            if kind in ("unknown", "refused", "control", "redefined", "function"):
                text = "/".join(each if isinstance(each, str) else shown(each) for each in arguments(culprit))
            else:
                text = shown(culprit)[:200]
            raise KnowledgeError(f"{place}: {_FAULTS[kind].format(text)}")
        return reply


def completed(probabilities: Sequence[float], place: str) -> tuple[float, ...]:
    """With that of choosing no head, unless a disjunction leaves nothing for it."""
    for probability in probabilities:
        if not -SLACK <= probability <= 1 + SLACK:
            raise KnowledgeError(f"{place}: invalid probability {probability:g}: it must lie between 0 and 1")
    weights = [min(max(probability, 0.0), 1.0) for probability in probabilities]
    if (rest := 1 - sum(weights)) < -SLACK:
        raise KnowledgeError(f"{place}: invalid probabilities: they add up to {1 - rest:.10g}, more than 1")
    return tuple(weights) if len(weights) > 1 and rest < 1e-14 else (*weights, max(rest, 0.0))


def _text(terms: Sequence[Term]) -> str:
    return json.dumps("".join(f"item({to_prolog(each)}).\n" for each in terms))


def _items(number: int, clause: Clause) -> Iterator[str]:
    heads, body, _, probabilities, outside = clause
    if not (probabilities or outside):
        yield f"item(clause({to_prolog(heads[0])},{to_prolog(body)},{number})).\n"
        return
    shared = Struct(LIST, (*heads, *(outside.arguments if outside else probabilities)))
    key = to_prolog(Struct(LIST, tuple(dict.fromkeys([*variables(shared), *_bound(body)]))))
    rule = to_prolog(body)
    for at, head in enumerate(heads):
        if outside and outside.arguments and len(heads) > 1:
            rule = f"{to_prolog(body)},'$offered'({to_prolog(outside.arguments[0])},{at})"
        yield f"item(clause({to_prolog(head)},({rule},'$choose'({key},{at})),{number})).\n"
    if probabilities:
        yield f"item(probability({number},{key},{to_prolog(Struct(LIST, probabilities))})).\n"
    if outside:
        yield f"item(outside({number},{key},{len(heads)},{to_prolog(Struct(LIST, outside.arguments))})).\n"


def _bound(body: Term) -> Iterator[Var]:
    """The variables that tell a clause's instances apart: all but those of negated and collected goals."""
    waiting = [body]
    while waiting:
        name, arity = signature(goal := waiting.pop())
        if (name, arity) in ((",", 2), (";", 2)):
            waiting += reversed(arguments(goal))
        elif name in ("findall", "all", "all_or_none") and arity == 3:
            yield from variables(arguments(goal)[2])
        elif (name, arity) not in (("\\+", 1), ("forall", 2)):
            yield from variables(goal)
