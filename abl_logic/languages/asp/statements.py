"""An ASP program, parsed and checked: what it defines and where."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from difflib import get_close_matches
from functools import cached_property

import clingo
from clingo import ast
from clingo.ast import AST, ASTType

from abl_logic.errors import InputError, KnowledgeError
from abl_logic.languages.asp.arithmetic import UNCHECKED_FILE, checked
from abl_logic.languages.asp.overflow import OVERFLOW_FILE
from abl_logic.languages.asp.source import IN_PARTS, LARGEST_INTEGER, STRING, Source
from abl_logic.languages.asp.syntax import code, descendants, holds, rule

Signature = tuple[str, int]

IS_EXTERNAL = "__external"

# We show and project for ourselves.
_DROPPED = {
    ASTType.Comment,
    ASTType.ProjectAtom,
    ASTType.ProjectSignature,
    ASTType.ShowSignature,
    ASTType.ShowTerm,
}
_PLACE = re.compile(r"^(<\w+>):(\d+):(\d+)[\d:-]*: \w+: ", re.MULTILINE)
FACT = re.compile(r"""(-?_*[a-z][\w']*)\(-?\w+(?:,-?\w+)*\)\.""")


class Statements:
    def __init__(self, source: Source, constants: Mapping[str, str]) -> None:
        self.source = source
        self.arguments = [
            f"--const={name}={self._constant(name, value)}" for name, value in constants.items()
        ]
        self.written: list[AST] = []
        self.checked: list[AST] = []  # the same, with their arithmetic guarded
        self.heads: dict[Signature, list[AST]] = defaultdict(list)
        self.externals: set[Signature] = set()
        self.read: dict[Signature, AST] = {}  # where each is first used, other than as a head
        self.defined: set[Signature] = set()
        self.pasting: list[AST] = []  # `checked`, for a program whose externals come as plain facts
        messages: list[str] = []
        parsed: list[AST] = []
        try:
            for program in source.programs:
                ast.parse_string(program, parsed.append, logger=lambda _, message: messages.append(message))
        except RuntimeError as error:
            raise self.explain(messages or [str(error)]) from None
        for statement in parsed:
            if statement.ast_type not in _DROPPED:
                self._note(statement)

    def affected(self, names: Iterable[str], suspects: Collection[AST] = ()) -> set[str]:
        """Those names, and the names of all predicates that may depend on them or on the `suspects`."""
        affected = {name.lstrip("-") for name in names}
        words: dict[str, set[str]] = defaultdict(set)
        for (name, _), rules in self.heads.items() if affected or suspects else ():
            for statement in rules:
                words[name.lstrip("-")] |= words_of(statement)
                affected.update([name.lstrip("-")] * (statement in suspects))
        while more := {name for name, read in words.items() if read & affected} - affected:
            affected |= more
        return affected

    @cached_property
    def by_facts(self) -> set[str]:
        """The names of the predicates that `#defined` facts may change."""
        return self.affected(name for name, _ in self.defined)

    def where(self, node: AST) -> str:
        return self.source.where(node.location.begin.line)

    def error(self, signature: Signature, message: str, about: object = "") -> KnowledgeError:
        """An error at the predicate's definition; of several, the last that mentions `about`."""
        statements = self.heads.get(signature, [])
        likeliest = [each for each in statements if str(about) in str(each)][-1:] or statements
        return KnowledgeError(f"{self.where(likeliest[0]) if likeliest else self.source.path}: {message}")

    def explain(self, messages: list[str]) -> KnowledgeError:
        """clingo's first complaint, on one line and with the user's file in it."""
        places = [_PLACE.match(message) for message in messages]
        theirs = [at for at, place in enumerate(places) if place and place[2] != "0"]
        at = min(theirs, key=lambda at: messages[at].startswith(UNCHECKED_FILE), default=0)
        if not (place := places[at]):
            return KnowledgeError(f"{self.source.path}: {' '.join(messages[0].split())}")
        text = " ".join(_PLACE.sub("", messages[at]).split())
        if place[1] == OVERFLOW_FILE:
            text = f"integer overflow: {IN_PARTS}"
        elif place[1] == UNCHECKED_FILE:
            text = (
                "this rule cannot be checked for overflow; bind each variable by an atom, or as in X = 0..9"
            )
        elif text.startswith("unsafe variables"):
            names = ", ".join(name for name in re.findall(r"'([^' ]+'*)' is unsafe", text) if name[0] != "#")
            text = f"unsafe variables: {names or '_'}; each must occur in a positive atom of the body"
            text += " (a value starts in lower case, or stands in quotes)"
        elif text.startswith(("syntax error", "lexer error")):
            text += self.source.hint(int(place[2]))
        elif text.startswith("operation undefined"):
            text += " (a division by zero, or arithmetic on something that is not a number)"
        return KnowledgeError(f"{self.source.where(int(place[2]))}: {text}")

    def blamed(self, message: str) -> AST:
        """The statement that clingo speaks of. If there is none, the message is raised."""
        if place := _PLACE.match(message):
            position = ast.Position(place[1], int(place[2]), int(place[3]))
            for statement in self.written:
                if statement.location.begin <= position < statement.location.end:
                    return statement
        raise self.explain([message])

    def check_predicates(self, supplied: set[Signature]) -> None:
        for name, arity in sorted(supplied & self.heads.keys()):
            raise self.error(
                (name, arity), f"{name}/{arity} is supplied by abl_logic, so no rule may derive it"
            )
        known = supplied | self.heads.keys() | self.defined
        for (name, arity), atom in self.read.items():
            if (name, arity) not in known:
                close = get_close_matches(f"{name}/{arity}", sorted(f"{a}/{b}" for a, b in known), n=1)
                hint = (
                    f"did you mean {close[0]}?"
                    if close
                    else f"if that is meant, add #defined {name}/{arity}."
                )
                raise KnowledgeError(f"{self.where(atom)}: no rule derives {name}/{arity}; {hint}")

    def _note(self, statement: AST) -> None:
        kind, text = statement.ast_type, str(statement)
        self.written.append(statement)
        if fact := FACT.fullmatch(text):  # Walking a tree is slow, and a file may hold thousands of facts.
            self.heads[fact[1], text.count(",") + 1].append(statement)
            self.checked.append(statement)
            self.pasting.append(statement)
            return
        if kind == ASTType.Program and (statement.name != "base" or statement.parameters):
            raise KnowledgeError(
                f"{self.where(statement)}: only the base part of a program is used; remove #program"
            )
        if kind == ASTType.Defined:
            self.defined.add((("" if statement.positive else "-") + statement.name, statement.arity))
        derived = [statement.atom] if kind == ASTType.External else []
        if kind == ASTType.Rule:
            derived = list(_head_atoms(statement.head))
        for atom in derived:
            for signature in signatures(atom.symbol):
                self.heads[signature].append(statement)
                if kind == ASTType.External:
                    self.externals.add(signature)
        places = [atom.symbol.location for atom in derived]
        for node in descendants(statement):
            if node.ast_type == ASTType.SymbolicAtom and node.symbol.location not in places:
                for signature in signatures(node.symbol):
                    self.read.setdefault(signature, node.symbol)
        guarded = list(checked(statement))
        self.checked += guarded
        self.pasting += map(without_external, guarded)

    def _constant(self, name: str, value: str) -> clingo.Symbol:
        declared = re.findall(r"#const\s+([\w']+)", self.source.code)
        uses = re.findall(rf"(?<![\w'#]){re.escape(name)}(?![\w'])\s*(\(?)", self.source.code)
        if not re.fullmatch(r"_*[a-z][\w']*", name) or (name not in declared and set(uses) != {""}):
            raise InputError(
                f"{self.source.path} has no constant {name!r}; it has: {', '.join(declared) or 'none'}"
            )
        # Only a plain value is read as a term. Arithmetic could overflow, or divide by zero, unseen.
        bare = re.sub(STRING, "", value)
        with suppress(RuntimeError):
            if not re.search(r"[^\w ,()'-]|[\w)']\s*-", bare, re.ASCII):
                term = clingo.parse_term(value, logger=lambda *_: None)
                numbers = re.findall(r"(?<![\w'])\d+(?![\w'])", bare)
                if any(len(digits) > 10 or int(digits) > LARGEST_INTEGER for digits in numbers):
                    raise InputError(f"the constant {name}={value} overflows: {IN_PARTS}")
                if str(term).replace(" ", "") == value.replace(" ", ""):
                    return term
        return clingo.String(value)


def words_of(statement: AST) -> set[str]:
    return set(re.findall(r"[\w']+", code(statement)))


def without_external(statement: AST) -> AST:
    """In place of an `#external`, a rule that says which of the facts are among those that it declares."""
    if statement.ast_type != ASTType.External or str(statement.external_type) != "false":
        return statement
    return rule(
        statement.location, IS_EXTERNAL, statement.atom.symbol, [holds(statement.atom), *statement.body]
    )


def _head_atoms(head: AST) -> Iterator[AST]:
    if head.ast_type == ASTType.Literal:
        if head.sign == ast.Sign.NoSign and head.atom.ast_type == ASTType.SymbolicAtom:
            yield head.atom
    elif head.ast_type in (ASTType.Aggregate, ASTType.Disjunction, ASTType.HeadAggregate):
        for element in head.elements:
            conditional = element.condition if head.ast_type == ASTType.HeadAggregate else element
            yield from _head_atoms(conditional.literal)


def signatures(term: AST, sign: str = "") -> Iterator[Signature]:
    if term.ast_type == ASTType.Pool:
        for alternative in term.arguments:
            yield from signatures(alternative, sign)
    elif term.ast_type == ASTType.UnaryOperation:
        yield from signatures(term.argument, "-")
    else:
        yield sign + term.name, len(term.arguments)
