"""A candidate rule, and its text."""

import re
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

        def text(term: Term) -> str:
            if isinstance(term, int) and term not in texts:
                texts[term] = "_" if uses[term] == 1 else _variable(next(numbers))
            return texts.get(term, str(term))

        for name, arguments, is_built_in, is_negated in self.body:
            if not is_built_in:
                body.append("not " * is_negated + spell(name, [*map(text, arguments)]))
            elif name in COMPARISONS:
                body.append(f"{text(arguments[0])} {COMPARISONS[name][is_negated]} {text(arguments[1])}")
            else:
                left, right, outcome = arguments
                value = OPERATIONS[name].format(_operand(text(left)), _operand(text(right)))
                if name in ("div", "mod") and isinstance(right, int):
                    body.append(f"{text(right)} != 0")
                if uses[outcome] == 2 and not value.startswith("#"):
                    texts[outcome] = value
                else:
                    body.append(f"{text(outcome)} = {value}")
        return [*map(text, self.head.arguments)], body


def _variable(number: int) -> str:
    return chr(ord("A") + number % 26) + "'" * (number // 26)


def _operand(text: str) -> str:
    return text if re.fullmatch(r"[\w']+", text) else f"({text})"
