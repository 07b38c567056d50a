"""A candidate rule, and its text."""

from collections import Counter
from collections.abc import Callable
from itertools import count
from typing import NamedTuple

Term = int | str
"""A variable's number, or a constant's text."""

OPERATIONS = {
    "plus": "{} + {}",
    "minus": "{} - {}",
    "times": "{} * {}",
    "div": "{} / {}",
    "mod": "{} \\ {}",
    "distance": "|{} - {}|",
    "max": "#max {{ {}; {} }}",
    "min": "#min {{ {}; {} }}",
}
COMPARISONS = {"less": ("<", ">="), "equal": ("=", "!=")}
BUILT_IN = {(name, 3) for name in OPERATIONS} | {(name, 2) for name in COMPARISONS}
SYMMETRIC = {"plus", "times", "distance", "max", "min", "equal"}
_TIGHTNESS, _ALONE = {"plus": 1, "minus": 1, "distance": 1, "times": 2, "div": 2, "mod": 2}, 3


class Atom(NamedTuple):
    name: str
    arguments: tuple[Term, ...]
    is_built_in: bool = False
    is_negated: bool = False


Spelling = Callable[[str, list[str]], str]


def spelled(name: str, arguments: list[str]) -> str:
    return f"{name}({', '.join(arguments)})" if arguments else name


class Rule(NamedTuple):
    head: Atom
    body: tuple[Atom, ...]

    @property
    def size(self) -> int:
        return 1 + len(self.body)

    def __str__(self) -> str:
        head, body = self.parts(spelled)
        return spelled(self.head.name, head) + " :- " * bool(body) + ", ".join(body) + "."

    def parts(self, spell: Spelling) -> tuple[list[str], list[str]]:
        """The head's arguments and the body's literals. Arithmetic that is used once is written in place."""
        uses = Counter(term for atom in (self.head, *self.body) for term in atom.arguments)
        numbers, texts, body = count(), dict[Term, str](), []
        tightness: dict[Term, int] = {}  # of the arithmetic that stands for a variable

        def text(term: Term) -> str:
            if isinstance(term, int) and term not in texts:
                texts[term] = "_" if uses[term] == 1 else _variable(next(numbers))
            return texts.get(term, str(term))

        def operand(term: Term, least: int) -> str:
            is_loose = tightness.get(term, _ALONE) < least or text(term).startswith("-")
            return f"({text(term)})" if is_loose else text(term)

        for name, arguments, is_built_in, is_negated in self.body:
            if not is_built_in:
                body.append("not " * is_negated + spell(name, [*map(text, arguments)]))
            elif name in COMPARISONS:
                body.append(f"{text(arguments[0])} {COMPARISONS[name][is_negated]} {text(arguments[1])}")
            else:
                left, right, outcome = arguments
                if name in SYMMETRIC and right in tightness and left not in tightness:
                    left, right = right, left
                level = _TIGHTNESS.get(name, 0)
                value = OPERATIONS[name].format(operand(left, level), operand(right, level + 1))
                if name in ("div", "mod") and isinstance(right, int):
                    body.append(f"{text(right)} != 0")
                if uses[outcome] == 2 and not value.startswith("#"):
                    texts[outcome], tightness[outcome] = value, _TIGHTNESS.get(name, _ALONE)
                else:
                    body.append(f"{text(outcome)} = {value}")
        return [*map(text, self.head.arguments)], body


def _variable(number: int) -> str:
    return chr(ord("A") + number % 26) + "'" * (number // 26)
