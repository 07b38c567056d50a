"""A program as pieces of text, which can be edited without losing the author's spelling and comments."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import clingo
from clingo import Symbol, SymbolType

from abl_logic.languages.asp.source import blanked

Bindings = dict[str, Symbol]

_STATEMENT = re.compile(r"\S.*?(?<!\.)\.(?!\.)(?:\s*\[[^\]]*\])?", re.DOTALL)
_NAME = r"_*[a-z][\w']*"
_VARIABLE = r"_*[A-Z][\w']*"
_WORD_START = r"(?<![\w'#])"


class Atom(NamedTuple):
    """Or a term of that shape; a tuple has no name. `arguments` is None for a pool of several lists."""

    name: str
    arguments: list[str] | None

    @classmethod
    def of(cls, text: str) -> "Atom | None":
        if not (found := re.fullmatch(rf"({_NAME})?\s*(?:\((.*)\))?", text := text.strip(), re.DOTALL)):
            return None
        name, inside = found[1] or "", found[2]
        if inside is None:
            return cls(name, []) if name else None
        if _closing(blanked(text), found.start(2)) != found.end(2):
            return None
        if len(split(inside, ";")) > 1:
            return cls(name, None)
        arguments = split(inside, ",")
        return cls(name, [*filter(None, arguments)]) if name or len(arguments) > 1 else None


def split(text: str, separator: str) -> list[str]:
    """At each match of that pattern outside brackets and strings."""
    parts, start, depth = [], 0, 0
    for found in re.finditer(rf"[({{]|[)}}]|{separator}", blanked(text)):
        depth += (found[0] in "({") - (found[0] in ")}")
        if not depth and found[0] not in ")}":
            parts.append(text[start : found.start()].strip())
            start = found.end()
    return [*parts, text[start:].strip()]


def _closing(code: str, start: int) -> int:
    depth = 1
    for found in re.finditer(r"[()]", code[start:]):
        if not (depth := depth + (1 if found[0] == "(" else -1)):
            return start + found.start()
    return len(code)


def mentions(text: str, name: str) -> Iterator[tuple[slice, Atom]]:
    """Wherever the name stands, as an atom or as a term."""
    code = blanked(text) if name in text else ""
    for found in re.finditer(rf"{_WORD_START}{re.escape(name)}(?![\w'])(\s*\()?", code):
        place = slice(found.start(), _closing(code, found.end()) + 1 if found[1] else found.end())
        yield place, Atom.of(text[place]) or Atom(name, None)


def substituted(text: str, bindings: Bindings) -> str:
    for found in reversed(list(re.finditer(_WORD_START + _VARIABLE, blanked(text)))):
        if (value := bindings.get(found[0])) is not None:
            term = f"({value})" if str(value).startswith("-") else str(value)
            text = text[: found.start()] + term + text[found.end() :]
    return text


@dataclass(frozen=True)
class Terms:
    """Comparisons of terms as written. None is the answer where only grounding could tell."""

    constants: Collection[str]

    def ground(self, text: str) -> Symbol | None:
        code = blanked(text)
        is_plain = not re.search(rf"""[^\w\s,()"'-]|[\w)"']\s*-|{_WORD_START}(_*[A-Z]|_+\b)""", code)
        if not is_plain or any(word in self.constants for word in re.findall(_NAME, code)):
            return None
        try:
            return clingo.parse_term(text, logger=lambda *_: None)
        except RuntimeError:
            return None

    def match(self, pattern: str, symbol: Symbol, bindings: Bindings) -> bool | None:
        """Whether the pattern takes that value. Its variables join the `bindings`."""
        if re.fullmatch(f"_|{_VARIABLE}", pattern):
            return pattern == "_" or bindings.setdefault(pattern, symbol) == symbol
        if (term := self.ground(pattern)) is not None:
            return term == symbol
        if not (atom := Atom.of(pattern)) or not atom.arguments:
            return None
        is_function = symbol.type == SymbolType.Function and symbol.positive
        if not is_function or (atom.name, len(atom.arguments)) != (symbol.name, len(symbol.arguments)):
            return False
        found = [self.match(*pair, bindings) for pair in zip(atom.arguments, symbol.arguments, strict=True)]
        return False if False in found else None if None in found else True

    def may_meet(self, one: Atom, other: Atom) -> bool:
        """False only if no ground atom is an instance of both."""
        if one.arguments is None or other.arguments is None:
            return True
        return len(one.arguments) == len(other.arguments) and all(
            None in (pair := [*map(self.ground, texts)]) or pair[0] == pair[1]
            for texts in zip(one.arguments, other.arguments, strict=True)
        )

    def truth(self, literal: str) -> bool | None:
        """Of a comparison between two values."""
        sides = split(literal, sign := "!=|<=|>=|==|=|<|>")
        if len(sides) != 2 or None in (terms := [*map(self.ground, sides)]):
            return None
        (left, right), (written,) = (
            filter(lambda term: term is not None, terms),
            re.findall(sign, blanked(literal)),
        )
        order = "=" if left == right else "<" if left < right else ">"  # type: ignore[operator]
        return order != "=" if written == "!=" else order in written


@dataclass
class Clause:
    """A statement, with what stands `before` it. One that has been dropped has no text."""

    before: str
    text: str = ""

    @cached_property
    def parts(self) -> tuple[str, list[str]]:
        """A rule's head and the literals of its body. Any other statement is all head."""
        text = blanked(self.text, strings=False).removesuffix(".")
        head, body, *_ = [text, ""] if text.startswith(("#", ":~")) else [*split(text, ":-"), ""]
        literals = []
        for run in split(body, ";") if body else ():
            *plain, last = split(run, ",")
            # A condition takes in all that follows, up to a semicolon.
            at = next((at for at, each in enumerate(plain) if is_conditional(each)), len(plain))
            literals += [*plain[:at], ", ".join([*plain[at:], last])]
        return head, literals

    @cached_property
    def head(self) -> Atom | None:
        """If it derives one atom, or a pool of them."""
        return Atom.of(self.parts[0])

    def with_parts(self, head: str, body: list[str]) -> "Clause":
        joined = "".join(each + ("; " if is_conditional(each) else ", ") for each in body)[:-2]
        return Clause(self.before, f"{head} :- {joined}.".lstrip() if body else f"{head or ':- #true'}.")


def is_conditional(literal: str) -> bool:
    return len(split(literal, ":")) > 1


def clauses_of(text: str) -> list[Clause]:
    """The last has no text, and holds whatever follows the last statement."""
    clauses, at = [], 0
    for found in _STATEMENT.finditer(blanked(text)):
        clauses.append(Clause(text[at : found.start()], text[found.start() : (at := found.end())]))
    return [*clauses, Clause(text[at:])]


def text_of(clauses: list[Clause]) -> str:
    """Without the lines and paragraphs, comments and all, whose every statement has been dropped."""
    kept, gone = "\0kept", "\0gone"
    marked = "".join(each.before + (kept + each.text if each.text else gone) for each in clauses[:-1])
    pieces = marked + clauses[-1].before
    if "%*" not in pieces:  # Such a comment may run on into the next line.
        for separator in "\n\n", "\n":
            parts = re.split(r"\n\s*\n" if separator == "\n\n" else "\n", pieces)
            is_left = [kept in part or not re.match(rf"(?m:\s*%.*$)*\s*{gone}", part) for part in parts]
            pieces = separator.join(part for part, stays in zip(parts, is_left, strict=True) if stays)
    return re.sub(rf"{gone} *|{kept}", "", pieces).strip() + "\n"
