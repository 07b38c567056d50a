"""A ProbLog file, with the files and libraries that it loads, as a list of clauses."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from abl_logic.dialects.syntax import AGGREGATE, BadSyntax, statements
from abl_logic.dialects.terms import (
    LIST,
    OPEN_LIST,
    Struct,
    Term,
    Var,
    arguments,
    is_struct,
    operands,
    replaced,
    shallow,
    shown,
)
from abl_logic.errors import KnowledgeError
from abl_logic.languages.prolog.source import read_prolog

Signature = tuple[str, int]

_LIBRARIES = Path(__file__).with_name("library")
_CONTROL = {(",", 2), (";", 2), ("::", 2), (":-", 1), (":-", 2), ("<-", 2), ("-->", 2), ("\\+", 1)}


class Outside(NamedTuple):
    """The weights of a clause's choices are not in the file, but come from a tensor."""

    size: int  # how many values a choice has: one for each head, and perhaps one more for none of them
    arguments: tuple[Term, ...] = ()  # each `Choice` reports what these are in its instance of the clause


class Clause(NamedTuple):
    """With `probabilities` or `outside`, each ground instance chooses at most one of its heads."""

    heads: tuple[Term, ...]
    body: Term
    place: str  # file:line
    probabilities: tuple[Term, ...] = ()  # what stands before each `::`
    outside: Outside | None = None


@dataclass
class Listing:
    clauses: list[Clause] = field(default_factory=list)
    natives: list[Signature] = field(default_factory=list)  # of the libraries; they need no tables
    unknown_fails: bool = False


def read_listing(path: Path, libraries: Iterable[str] = ()) -> Listing:
    """As if the file also loaded these `libraries`."""
    loader = _Loader()
    loader.consult(path)
    for name in libraries:
        loader.use(name, None, str(path))
    return loader.finished()


def signature(term: Term) -> Signature:
    return (term.name, len(term.args)) if isinstance(term, Struct) else (str(term), 0)


@dataclass
class _Library:
    clauses: list[Clause] = field(default_factory=list)
    exported: list[Signature] | None = None  # None: it is no module, and its clauses join the program's
    imported: set[Signature] = field(default_factory=set)
    natives: list[Signature] = field(default_factory=list)


class _Loader:
    def __init__(self) -> None:
        self._listing, self._files, self._libraries = Listing(), set[Path](), dict[str, _Library]()

    def consult(self, path: Path) -> None:
        if path.resolve() not in self._files:
            self._files.add(path.resolve())
            clauses, directives = _read(path, str(path))
            self._listing.clauses += _with_negative_heads(clauses)
            for directive, place in directives:
                self._obey(directive, path, place)

    def use(self, name: str, wanted: list[Signature] | None, place: str) -> None:
        if name not in self._libraries:
            known = {path.stem: path for path in sorted(_LIBRARIES.glob("*.pl"))}
            if name not in known:
                raise KnowledgeError(f"{place}: library({name}) is not supported, only {', '.join(known)}")
            clauses, directives = _read(known[name], f"library({name})")
            library = self._libraries[name] = _Library(clauses)
            for directive, inside in directives:
                if is_struct(directive, "module", 2):
                    library.exported = _signatures(arguments(directive)[1], inside)
                elif is_struct(directive, "native", 1):
                    library.natives += _signatures(arguments(directive)[0], inside)
                else:
                    self._obey(directive, known[name], inside)
        library = self._libraries[name]
        library.imported.update((library.exported or ()) if wanted is None else wanted)

    def finished(self) -> Listing:
        """A program's own definition hides a module's, which the module itself goes on using."""
        listing = self._listing
        for library in self._libraries.values():
            listing.clauses += library.clauses if library.exported is None else []
        defined = {signature(head) for clause in listing.clauses for head in clause.heads}
        for name, library in self._libraries.items():
            if library.exported is not None:
                own = {signature(clause.heads[0]) for clause in library.clauses}
                names = {each: f"{name}:{each[0]}" for each in own - (library.imported - defined)}
                listing.clauses += [
                    clause._replace(
                        heads=(_renamed(clause.heads[0], names),), body=_renamed(clause.body, names)
                    )
                    for clause in library.clauses
                ]
                listing.natives += [(names.get(each, each[0]), each[1]) for each in library.natives]
        return listing

    def _obey(self, directive: Term, path: Path, place: str) -> None:
        (name, arity), args = signature(directive), arguments(directive)
        if name == LIST or (name, arity) in (("consult", 1), ("use_module", 1), ("use_module", 2)):
            wanted = _signatures(args[1], place) if (name, arity) == ("use_module", 2) else None
            for source in args if name == LIST else args[:1]:
                self._load(source, wanted, path, place)
        elif (name, arity) == ("unknown", 1):
            self._listing.unknown_fails = args[0] == "fail"
        elif (name, arity) != ("module", 2) or len(self._files) > 1:
            raise KnowledgeError(f"{place}: the directive {name}/{arity} is not supported")

    def _load(self, source: Term, wanted: list[Signature] | None, path: Path, place: str) -> None:
        if is_struct(source, "library", 1):
            self.use(shown(arguments(source)[0]).strip("'").removesuffix(".pl"), wanted, place)
            return
        candidates = (path.parent / (shown(source).strip("'") + suffix) for suffix in ("", ".pl", ".py"))
        if not (found := next(filter(Path.is_file, candidates), None)):
            raise KnowledgeError(f"{place}: there is no file {shown(source)}")
        if found.suffix == ".py":
            raise KnowledgeError(f"{place}: predicates in Python ({found.name}) are not supported")
        self.consult(found)


def _read(path: Path, name: str) -> tuple[list[Clause], list[tuple[Term, str]]]:
    clauses, directives = [], []
    try:
        for statement, line in statements(read_prolog(path)):
            if is_struct(statement, ":-", 1):
                directives += [(each, f"{name}:{line}") for each in operands(arguments(statement)[0], ",")]
            else:
                clauses.append(_clause(statement, f"{name}:{line}"))
    except BadSyntax as error:
        raise KnowledgeError(f"{name}:{error.args[0]}: {error.args[1]}") from None
    return clauses, directives


def _clause(statement: Term, place: str) -> Clause:
    is_rule = signature(statement) in ((":-", 2), ("<-", 2))
    left, body = arguments(statement) if is_rule else (statement, "true")
    heads, probabilities = operands(left, ";"), []
    for at, head in enumerate(heads):
        if is_struct(head, "::", 2):
            probability, heads[at] = arguments(head)
            probabilities.append(probability)
            if probability == "?":
                raise KnowledgeError(f"{place}: decisions (?::) are not supported")
        elif len(heads) > 1:
            raise KnowledgeError(f"{place}: each head of a disjunction needs a probability, as in 0.5::a")
    for head in heads:
        atom = arguments(head)[0] if is_struct(head, "\\+", 1) else head
        if is_struct(atom, "~", 2):
            raise KnowledgeError(f"{place}: distributions (~) are not supported")
        if not isinstance(atom, str | Struct) or signature(atom)[0] in (LIST, OPEN_LIST):
            raise KnowledgeError(f"{place}: {shown(atom)} cannot be the head of a clause")
        if signature(atom) in _CONTROL:
            raise KnowledgeError(f"{place}: a clause for {signature(atom)[0]} is not supported")
    if is_rule:
        heads[0], body = _aggregated(heads[0], body, place)
    return Clause(tuple(heads), shallow(body), place, tuple(probabilities))


def _aggregated(head: Term, body: Term, place: str) -> tuple[Term, Term]:
    """`p(Group, avg<X>) :- Body` is a call of aggregate/5."""
    if is_struct(head, ":", 2):
        inner, body = _aggregated(arguments(head)[1], body, place)
        return Struct(":", (arguments(head)[0], inner)), body
    marks = [is_struct(each, AGGREGATE, 2) for each in arguments(head)]
    if not any(marks):
        return head, body
    if any(marks[:-1]):
        raise KnowledgeError(f"{place}: an aggregate such as avg<X> must be the last argument")
    *groups, last = arguments(head)
    group, result = Struct(LIST, tuple(groups)), Var("#result")
    call = Struct("aggregate", (*arguments(last), group, body, Struct(",", (group, result))))
    return Struct(signature(head)[0], (*groups, result)), call


def _with_negative_heads(clauses: list[Clause]) -> Iterator[Clause]:
    """An atom holds if a rule speaks for it and none against it."""
    doubted = {
        signature(arguments(head)[0]): clause.place
        for clause in clauses
        for head in clause.heads
        if is_struct(head, "\\+", 1)
    }

    def sided(head: Term) -> Term:
        side, atom = ("against", arguments(head)[0]) if is_struct(head, "\\+", 1) else ("for", head)
        if signature(atom) not in doubted:
            return head
        return Struct(f"{side} {signature(atom)[0]}", (*arguments(atom), side))

    yield from (
        clause._replace(heads=tuple(map(sided, clause.heads))) if doubted else clause for clause in clauses
    )
    for (name, arity), place in doubted.items():
        atom = Struct(name, tuple(Var(f"X{at}") for at in range(arity))) if arity else name
        against = Struct("\\+", (sided(Struct("\\+", (atom,))),))
        yield Clause((atom,), Struct(",", (sided(atom), against)), place)


def _signatures(term: Term, place: str) -> list[Signature]:
    pairs = [arguments(each) if is_struct(each, "/", 2) else (None, None) for each in arguments(term)]
    found = [(name, arity) for name, arity in pairs if isinstance(name, str) and isinstance(arity, int)]
    if signature(term)[0] != LIST or len(found) < len(pairs):
        raise KnowledgeError(f"{place}: only a list such as [member/2] is supported here, not {shown(term)}")
    return found


def _renamed(term: Term, names: dict[Signature, str]) -> Term:
    def change(part: Term) -> Term | None:
        return Struct(names[signature(part)], arguments(part)) if signature(part) in names else None

    return replaced(term, change)
