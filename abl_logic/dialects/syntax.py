"""Reading ProbLog's syntax, whose operators and tokens are not quite Prolog's."""

import re
from collections.abc import Iterator
from itertools import count

from abl_logic.dialects.terms import (
    INFIX,
    LIST,
    OPEN_LIST,
    PREFIX,
    Struct,
    Term,
    Text,
    Var,
    arguments,
    shallow,
)
from abl_logic.errors import InputError

AGGREGATE = "$aggregate"
"""The name that `avg<Salary>` is read with: its arguments are `avg` and `Salary`."""

_SYMBOLS = sorted((name for name in INFIX | PREFIX if not name.isalpha()), key=len, reverse=True)
_TOKEN = re.compile(
    rf"""(?:\s+|%.*|/\*[\s\S]*?\*/|\A\#!.*)*+
    (?: (?P<word>[^\W\d]\w*) (?:<(?P<aggregated>[A-Z_]\w*)>)?
      | (?P<mark>[][(),|])
      | (?P<number>0x[0-9a-fA-F]+|\d*\.?\d+(?:[eE][-+]?\d+)?)
      | (?P<end>\.(?=\s|%|/\*|\Z))
      | '(?P<quoted>(?:[^'\\]|\\[\s\S])*)'
      | "(?P<text>(?:[^"\\]|\\[\s\S])*)"
      | (?P<symbol>(?!/\*)(?:{"|".join(map(re.escape, _SYMBOLS))}|[!?.]))
      | (?P<last>\Z)
      | (?P<stray>[\s\S]) )""",
    re.VERBOSE,
)
_CLOSERS = {")", "]", ",", "|", "."}
_ARGUMENT, _ANY = 999, 1200


class BadSyntax(Exception):
    """Its arguments are a line and what is wrong there."""


def statements(text: str) -> Iterator[tuple[Term, int]]:
    """Each with the line on which it starts. Raises `BadSyntax`."""
    reader = _Reader(text)
    while reader.kind != "last":
        line = reader.line()
        term = reader.whole()
        reader.expect(".")
        yield term, line


def parse_goal(text: str) -> Term:
    """The term that a query is. Its full stop may be left out."""
    try:
        reader = _Reader(text)
        term = reader.whole()
        reader.takes(".")
        if reader.kind != "last":
            raise reader.fault("the end of the query")
    except BadSyntax as error:
        raise InputError(f"the query {text!r}: {error.args[1]}") from None
    return shallow(term)


class _Reader:
    def __init__(self, text: str) -> None:
        self._text, self._tokens, self._unnamed = text, _TOKEN.finditer(text), count()
        self._line, self._counted_to = 1, 0
        self._advance()

    def _advance(self) -> None:
        self._match = match = next(self._tokens)
        self.kind = kind = match.lastgroup or ""
        self._token = match[kind]

    def line(self) -> int:
        start = self._match.start(self.kind)
        self._line += self._text.count("\n", self._counted_to, start)
        self._counted_to = start
        return self._line

    def fault(self, wanted: str) -> BadSyntax:
        found = "the end" if self.kind == "last" else repr(self._token)
        return BadSyntax(self.line(), f"syntax error: expected {wanted}, but found {found}")

    def takes(self, mark: str) -> bool:
        if found := self._token == mark and self.kind in ("mark", "end"):
            self._advance()
        return found

    def expect(self, mark: str) -> None:
        if not self.takes(mark):
            raise self.fault(f"an operator or {mark!r}")

    def whole(self) -> Term:
        try:
            return self._term(_ANY)
        except RecursionError:
            raise BadSyntax(self.line(), "this term is nested too deeply") from None

    def _term(self, most: int) -> Term:
        """Operators wait on a stack, so a long chain of them needs no recursion."""
        waiting: list[tuple[int, str, str, tuple[Term, ...]]] = []  # priority, kind, name, left operand
        while True:
            term, is_prefix = self._primary()
            if is_prefix:
                waiting.append((PREFIX[str(term)], "fy", str(term), ()))
                continue
            name = self._token
            is_infix = name in INFIX and self.kind in ("word", "symbol", "mark")
            if not is_infix or (most == _ARGUMENT and self.kind == "mark"):
                break
            priority, kind = INFIX[name]
            while waiting and (
                waiting[-1][0] < priority or waiting[-1][:2] == (priority, "yfx") == INFIX[name]
            ):
                term = _applied(*waiting.pop()[2:], term)
            # Here ^ is no tighter than *, so 2*3^2 has no reading.
            if waiting and waiting[-1][:2] in ((priority, "xfx"), (priority, "yfx")):
                raise BadSyntax(self.line(), f"syntax error: {waiting[-1][2]} and {name} need brackets")
            waiting.append((priority, kind, name, (term,)))
            self._advance()
        while waiting:
            term = _applied(*waiting.pop()[2:], term)
        return term

    def _primary(self) -> tuple[Term, bool]:
        """A term, or else the name of a prefix operator."""
        kind, token, match = self.kind, self._token, self._match
        if kind in ("last", "stray", "end") or (kind == "mark" and token not in "(["):
            raise self.fault("a term")
        self._advance()
        if kind == "number":
            whole = token.isdigit() or token.startswith("0x")
            return (int(token, 10 if token.isdigit() else 16) if whole else float(token)), False
        if kind == "text":
            return Text(token), False
        if kind == "aggregated":
            return Struct(AGGREGATE, (match["word"], Var(token))), False
        if kind == "mark":
            return self._bracketed(token), False
        if kind == "word" and (token[0] == "_" or token[0].isupper()):
            return Var(f"_#{next(self._unnamed)}" if token == "_" else token), False
        if self._text.startswith("(", match.end()) and not (kind == "symbol" and token in ("\\+", ":-")):
            self._advance()
            args = self._items()
            self.expect(")")
            return _compound(token, args), False
        is_operand = self._token in _CLOSERS and self.kind in ("mark", "end")
        is_operand |= self.kind == "last" or (self.kind == "symbol" and self._token not in PREFIX)
        if token in PREFIX and kind != "quoted" and not is_operand:
            return token, True
        return (Struct(LIST, ()) if token == LIST else token), False

    def _bracketed(self, mark: str) -> Term:
        if mark == "(":
            term = self._term(_ANY)
            self.expect(")")
            return term
        if self.takes("]"):
            return Struct(LIST, ())
        items = self._items()
        tail = self._term(_ARGUMENT) if self.takes("|") else Struct(LIST, ())
        self.expect("]")
        return _list(items, tail)

    def _items(self) -> tuple[Term, ...]:
        items = [self._term(_ARGUMENT)]
        while self.takes(","):
            items.append(self._term(_ARGUMENT))
        return tuple(items)


def _applied(name: str, left: tuple[Term, ...], right: Term) -> Term:
    if name == "-" and not left and isinstance(right, int | float):
        return -right
    return _compound(name, (*left, right))


def _compound(name: str, args: tuple[Term, ...]) -> Term:
    if name == "." and len(args) == 2:
        return _list(args[:1], args[1])
    return Struct("\\+" if name == "not" and len(args) == 1 else name, args)


def _list(items: tuple[Term, ...], tail: Term) -> Struct:
    if isinstance(tail, Struct) and tail.name in (LIST, OPEN_LIST):
        return Struct(tail.name, items + arguments(tail))
    return Struct(OPEN_LIST, (*items, tail))
