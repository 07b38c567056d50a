"""An example's facts, read as data: ground atoms and nothing else. clingo sees only what is written here."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import NamedTuple

from abl_logic.engines.programs.canonical import numbered
from abl_logic.errors import InputError
from abl_logic.knowledge.declarations import Value
from abl_logic.languages.asp.names import Names
from abl_logic.languages.asp.source import IN_PARTS, LARGEST_INTEGER
from abl_logic.wording import listed

_NAME = r"(?!not\b(?!'))_*[a-z][A-Za-z0-9_']*"
_STRING = r'"(?:[^\\"\n\0\ud800-\udfff]|\\["\\n])*"'
_PLAIN = re.compile(rf'(?!(?:true|false)$){_NAME}|"[^\\"\n\0\ud800-\udfff]*"|0|-?[1-9][0-9]{{0,8}}')
_FLAT = re.compile(rf"({_NAME})\(({_NAME}|0|[1-9][0-9]{{0,8}})(?:, ?(?:{_NAME}|0|[1-9][0-9]{{0,8}}))*\)")
_TOKEN = re.compile(rf"\s*(?:(?P<name>-?{_NAME})|(?P<number>-?[0-9]+)|(?P<string>{_STRING})|(?P<mark>\S))")
_DEEPEST = 100
_REMEMBERED = 1 << 16
_ALIAS = "__name{}"


class Facts(NamedTuple):
    atoms: tuple[str, ...]
    names: tuple[str, ...] = ()  # what each alias among them stands for

    @staticmethod
    def has_alias(text: str) -> bool:
        return _ALIAS.format("") in text

    @property
    def aliases(self) -> dict[Value, Value]:
        """The Python value of each name, by its alias."""
        return {
            _ALIAS.format(at): name[1:-1]
            if name[0] == '"'
            else int(name)
            if name[0] in "-0123456789"
            else name
            for at, name in enumerate(self.names)
        }


class FactReader:
    def __init__(self, kb_name: str, names: Names) -> None:
        self._kb_name, self._names = kb_name, names
        self._known: dict[str, tuple[str, tuple[str, ...]]] = {}

    def as_given(self, atoms: Iterable[object]) -> Facts:
        return Facts(tuple(sorted({form % names for form, names in map(self._read, map(str, atoms))})))

    def canonical(self, atoms: Iterable[object]) -> Facts:
        """The same for examples that differ only in mere names and in the order of their facts."""
        facts = set(map(self._read, map(str, atoms)))
        constants = self._names.constants
        if constants and not constants.isdisjoint(re.findall(r"[\w']+", " ".join(map(str, atoms)))):
            return self.as_given(atoms)
        aliases = {name: _ALIAS.format(at) for at, name in enumerate(numbered(facts))}
        renamed = (form % tuple(map(aliases.__getitem__, names)) for form, names in facts)
        return Facts(tuple(sorted(renamed)), tuple(aliases))

    def _read(self, text: str) -> tuple[str, tuple[str, ...]]:
        """The atom as a format with a place for each mere name, and those names."""
        if text in self._known:
            return self._known[text]
        predicate, terms = parse_atom(text)
        if (loose := self._names.loose.get((predicate, len(terms)))) is None:
            raise InputError(self._undeclared(text, f"{predicate}/{len(terms)}"))
        forms, names = [], []
        for term, is_loose in zip(terms, loose, strict=True):
            if is_loose and term not in self._names.mentioned and _PLAIN.fullmatch(term):
                names.append(term)
                forms.append("%s")
            else:
                forms.append(term.replace("%", "%%"))
        if len(self._known) > _REMEMBERED:
            self._known.clear()
        self._known[text] = read = f"{predicate}({','.join(forms)})" if terms else predicate, tuple(names)
        return read

    def _undeclared(self, text: str, signature: str) -> str:
        declared = sorted(f"{name}/{arity}" for name, arity in self._names.loose)
        close = get_close_matches(signature, declared, n=1)
        hint = f"did you mean {close[0]}?" if close else f"its facts may be of {listed(declared, 'or')}"
        return f"the fact {text} is neither #defined nor an #external in {self._kb_name}; {hint}"


def parse_atom(text: str, noun: str = "fact") -> tuple[str, list[str]]:
    """Its predicate and its arguments, without spaces. A full stop may follow it."""
    if flat := _FLAT.fullmatch(text):
        return flat[1], text[flat.start(2) : -1].replace(" ", "").split(",")
    tokens = [(each.lastgroup, each[0].lstrip()) for each in _TOKEN.finditer(text.rstrip().removesuffix("."))]
    tokens = [("end", ""), *reversed(tokens)]

    def refuse(fault: str) -> InputError:
        shown = text if len(text) < 80 else f"{text[:77]}..."
        return InputError(f"the {noun} {shown!r} {fault}")

    def take(mark: str) -> bool:
        return tokens[-1] == ("mark", mark) and bool(tokens.pop())

    def unexpected() -> InputError:
        found = tokens[-1][1]
        if re.fullmatch(r"[A-Z_]", found):
            return refuse("holds a variable; a name starts in lower case, or stands in double quotes")
        where = f"at {found!r}" if found else "at its end"
        return refuse(f"is not one ground atom, such as edge(a, 1), {where}")

    def arguments(depth: int) -> tuple[list[str], bool]:
        """After an opening bracket: the terms, and whether a comma ends them."""
        if depth > _DEEPEST:
            raise refuse(f"is nested more than {_DEEPEST} deep")
        terms, comma = list[str](), False
        while not take(")"):
            if terms and not comma:
                raise unexpected()
            terms.append(term(depth + 1))
            comma = take(",")
        return terms, comma

    def function(depth: int) -> tuple[str, list[str]]:
        if tokens[-1][0] != "name":
            raise unexpected()
        return tokens.pop()[1], arguments(depth)[0] if take("(") else []

    def term(depth: int) -> str:
        kind, found = tokens[-1]
        if kind == "number" and (len(found) > 64 or abs(int(found)) > LARGEST_INTEGER):
            raise refuse(f"overflows: {IN_PARTS}")
        if kind in ("number", "string"):
            tokens.pop()
            return str(int(found)) if kind == "number" else found
        if take("("):
            terms, comma = arguments(depth)
            return (
                terms[0] if len(terms) == 1 and not comma else f"({','.join(terms)}{',' * (len(terms) == 1)})"
            )
        name, terms = function(depth)
        return f"{name}({','.join(terms)})" if terms else name

    atom = function(0)
    if len(tokens) > 1:
        raise unexpected()
    return atom
