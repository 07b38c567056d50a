"""The terms of ProbLog: how it prints them, and their way to and from SWI-Prolog."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from abl_logic.languages.prolog.terms import term as prolog_value


@dataclass(frozen=True, slots=True)
class Var:
    name: str


@dataclass(frozen=True, slots=True)
class Text:
    """What stands in double quotes."""

    value: str


class Struct(NamedTuple):
    """A compound. A list is named `LIST`; one whose last argument is its tail, `OPEN_LIST`."""

    name: str
    args: tuple["Term", ...]


Term = str | int | float | Var | Text | Struct
"""A `str` is an atom."""

LIST, OPEN_LIST = "[]", "[|]"

INFIX = {
    name: (priority, kind)
    for priority, kind, names in [
        (1200, "xfx", ":- <- -->"),
        (1100, "xfy", "; |"),
        (1050, "xfy", "->"),
        (1000, "xfy", ", &"),
        (1000, "xfx", ":: ~"),
        (700, "xfx", "= \\= == \\== =@= \\=@= =.. is as < > =< >= =:= =\\= @< @> @=< @>="),
        (700, "xfx", "~= ~== ~=/= ~< ~> ~=< ~>="),
        (700, "yfx", "=>"),
        (600, "xfy", ":"),
        (500, "yfx", "+ - /\\ \\/ xor # ><"),
        (400, "yfx", "* / // << >> mod rem div rdiv"),
        (400, "xfy", "^"),
        (200, "xfx", "**"),
        (200, "xfy", "*->"),
    ]
    for name in names.split()
}
PREFIX = {":-": 1200, "\\+": 900, "not": 900, "~": 900, "-": 200, "+": 200, "\\": 200}

_LONGEST_CHAIN = 64
_WORD = re.compile(r"\w+")


def is_struct(term: Term, name: str, arity: int) -> bool:
    return isinstance(term, Struct) and term.name == name and len(term.args) == arity


def arguments(term: Term) -> tuple[Term, ...]:
    return term.args if isinstance(term, Struct) else ()


def operands(term: Term, operator: str) -> list[Term]:
    """Of a chain such as `a; b; c`."""
    found, waiting = [], [term]
    while waiting:
        if is_struct(term := waiting.pop(), operator, 2):
            waiting += reversed(arguments(term))
        else:
            found.append(term)
    return found


def balanced(parts: Sequence[Term], operator: str = ",") -> Term:
    """A chain of them that is shallow, as a deep term cannot be pickled."""
    if not (half := len(parts) // 2):
        return parts[0]
    return Struct(operator, (balanced(parts[:half], operator), balanced(parts[half:], operator)))


def shallow(goal: Term) -> Term:
    """The same goal, `balanced` if it is a long conjunction or disjunction."""
    for operator in ",;":
        if is_struct(goal, operator, 2) and len(parts := operands(goal, operator)) > _LONGEST_CHAIN:
            return balanced(parts, operator)
    return goal


def variables(term: Term) -> Iterator[Var]:
    """From left to right, as often as they occur."""
    waiting = [term]
    while waiting:
        if isinstance(term := waiting.pop(), Var):
            yield term
        waiting += reversed(arguments(term))


def replaced(term: Term, change: Callable[[Term], Term | None]) -> Term:
    """With each outermost part for which `change` gives a term exchanged for that."""
    if (new := change(term)) is not None:
        return new
    if isinstance(term, Struct):
        return Struct(term.name, tuple(replaced(each, change) for each in term.args))
    return term


def shown(term: Term) -> str:
    """As ProbLog prints it."""
    if isinstance(term, str):
        return term if term[:1].islower() and _WORD.fullmatch(term) else f"'{term}'"
    if isinstance(term, Var):
        return "_" if term.name.startswith("_#") else term.name
    if isinstance(term, Text):
        return f'"{term.value}"'
    if not isinstance(term, Struct):
        return repr(term)
    name, args = term
    if name == LIST:
        return f"[{', '.join(map(shown, args))}]"
    if name == OPEN_LIST:
        return f"[{', '.join(map(shown, args[:-1]))} | {shown(args[-1])}]"
    if is_struct(term, ",", 2):
        return f"({', '.join(_operand(each, 1000) for each in operands(term, name))})"
    if is_struct(term, ";", 2):
        return "; ".join(map(shown, operands(term, name)))
    if len(args) == 2 and name in INFIX:
        priority, kind = INFIX[name]
        left, right = (
            _operand(each, priority - (side == "x")) for each, side in zip(args, kind[::2], strict=True)
        )
        return f"{left} {name} {right}" if name.isalpha() else left + name + right
    if len(args) == 1 and name in PREFIX and not name.isalpha():
        return name + _operand(args[0], PREFIX[name])
    return f"{shown(name)}({','.join(map(shown, args))})"


def _operand(term: Term, most: int) -> str:
    if isinstance(term, Struct) and len(term.args) == 2 and term.name in INFIX and term.name != ",":
        return f"({shown(term)})" if INFIX[term.name][0] > most else shown(term)
    return shown(term)


def to_prolog(term: Term) -> str:
    """Text that SWI-Prolog reads as the same term, whatever its operators are."""
    opened = []
    while isinstance(term, Struct) and term.name not in (LIST, OPEN_LIST):  # A long body leans to the right.
        opened.append(f"{_atom(term.name)}({''.join([to_prolog(each) + ',' for each in term.args[:-1]])}")
        term = term.args[-1]
    if isinstance(term, str):
        last = _atom(term)
    elif isinstance(term, Var):
        last = f"V{term.name.encode().hex()}"
    elif isinstance(term, Text):
        last = f'"{_atom(term.value)[1:-1]}"'
    elif isinstance(term, Struct):
        items = [*map(to_prolog, term.args)]
        tail = f"|{items.pop()}" if term.name == OPEN_LIST else ""
        last = f"[{','.join(items)}{tail}]"
    else:
        last = prolog_value(term)
    return "".join(opened) + last + ")" * len(opened)


_atom = lru_cache(1 << 12)(prolog_value)


def from_prolog(sent: Any) -> Term:
    """The counterpart of `sent/2` in adapter.pl."""
    if not isinstance(sent, list):
        return sent
    tag, *parts = sent
    if tag == 0:
        return Text(parts[0])
    if tag == 1:
        return Var(f"X{parts[0] + 1}")
    return Struct(tag, tuple(map(from_prolog, parts)))
