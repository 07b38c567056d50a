"""Numbering the inputs of a query, so that examples which differ only in those share a goal."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from abl_logic.dialects.clauses import Clause, signature
from abl_logic.dialects.syntax import parse_goal
from abl_logic.dialects.terms import Struct, Term, arguments, replaced, shown, variables
from abl_logic.errors import InputError

# The builtins whose answers depend on how a term is spelled.
_INSPECTING = (
    *("@<", "@>", "@=<", "@>=", "compare", "sort", "=..", "functor", "arg", "clause"),
    *("atom", "atomic", "primitive", "simple", "compound", "atom_number", "$joined", "$characters"),
)


class Query(NamedTuple):
    goal: Term
    keys: dict[Term, str]  # for each term that stands for an input, the key that it has in `inputs`

    def text(self, instance: Term) -> str:
        """Of an instance of the goal, with the inputs' own names."""
        return shown(replaced(instance, {term: _input_term(key) for term, key in self.keys.items()}.get))


class Numbering:
    """An input keeps its name wherever the program could tell the difference."""

    def __init__(self, clauses: Iterable[Clause]) -> None:
        users: dict[str, set[str]] = defaultdict(set)
        for heads, body, _, probabilities, outside in clauses:
            for name in _names(*heads, body, *probabilities, *(outside.arguments if outside else ())):
                users[name].update(signature(head)[0] for head in heads)
        self._own, self._inspecting = set(users), set(waiting := [*_INSPECTING])
        while waiting:
            waiting += (new := users[waiting.pop()] - self._inspecting)
            self._inspecting |= new

    def query(self, text: str, keys: Iterable[str]) -> Query:
        given, used = {_input_term(key): key for key in keys}, dict[Term, Term]()

        def numbered(part: Term) -> Term | None:
            if part in given and self._own.isdisjoint(_names(part)):
                return used.setdefault(part, f"<input {len(used) + 1}>")
            return None

        plain = parse_goal(text)
        left = set(_names(goal := replaced(plain, numbered))) if given else set()
        if not (used and left.isdisjoint(self._inspecting) and left.isdisjoint(_names(*used))):
            return Query(plain, given)
        return Query(goal, {used.get(term, term): key for term, key in given.items()})


@lru_cache(1 << 12)
def _input_term(key: str) -> Term:
    term = parse_goal(key) if isinstance(key, str) else None
    if not isinstance(term, str | Struct) or any(variables(term)):
        raise InputError(f"an input's key must be a name that starts in lower case, such as 'a', not {key!r}")
    return term


def _names(*terms: Term) -> Iterator[str]:
    """The atoms in them, and the names of their compounds."""
    waiting = list(terms)
    while waiting:
        if isinstance(term := waiting.pop(), str | Struct):
            yield signature(term)[0]
        waiting += arguments(term)
