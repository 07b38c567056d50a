"""The probabilities that are written `t(_)` or `t(0.3)`, and where they start."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from abl_logic.dialects.clauses import Clause, Listing, Outside, signature
from abl_logic.dialects.grounder import SLACK, completed
from abl_logic.dialects.terms import LIST, Struct, Term, Var, arguments, shown, variables
from abl_logic.errors import KnowledgeError


class Learnable(NamedTuple):
    """A clause. All its instances share the weights: one for each head, and one for none of them."""

    clause: int  # in the listing
    weights: tuple[float, ...]  # at the start
    free: tuple[bool, ...]  # which of them are learned; together they keep their sum
    is_given: bool  # False if the file leaves the start of one open


def with_outside(listing: Listing) -> Listing:
    """Every learnable clause takes its weights from outside."""
    clauses = [
        clause._replace(outside=Outside(len(clause.heads) + 1)) if _is_learnable(clause) else clause
        for clause in listing.clauses
    ]
    return replace(listing, clauses=clauses)


def learnables(
    listing: Listing, evaluate: Callable[[list[tuple[int, Term]]], list[float]]
) -> list[Learnable]:
    """`evaluate` does the arithmetic of clauses, by their number."""
    starts = {at: _starts(clause) for at, clause in enumerate(listing.clauses) if _is_learnable(clause)}
    values = iter(
        evaluate([(at, each) for at, terms in starts.items() for each in terms if each is not None])
    )
    return [
        _learnable(at, listing.clauses[at], [None if each is None else next(values) for each in terms])
        for at, terms in starts.items()
    ]


def _is_marked(probability: Term) -> bool:
    return isinstance(probability, Struct) and probability.name == "t"


def _is_learnable(clause: Clause) -> bool:
    return any(map(_is_marked, clause.probabilities))


def _starts(clause: Clause) -> list[Term | None]:
    starts, elsewhere = list[Term | None](), set(variables(Struct(LIST, (*clause.heads, clause.body))))
    for probability in clause.probabilities:
        if _is_marked(probability) and signature(probability)[1] > 1:
            raise KnowledgeError(
                f"{clause.place}: t/{signature(probability)[1]}, a probability to learn for each instance, "
                "is not supported; write a clause for each"
            )
        start = arguments(probability)[0] if _is_marked(probability) else probability
        is_open = _is_marked(probability) and isinstance(start, Var) and start not in elsewhere
        if not is_open and any(variables(start)):
            raise KnowledgeError(
                f"{clause.place}: a flexible probability ({shown(probability)}) in a learnable clause "
                "is not supported"
            )
        starts.append(None if is_open else start)
    return starts


def _learnable(number: int, clause: Clause, starts: list[float | None]) -> Learnable:
    """Open starts share what is left. Several of them leave nothing for none of the heads."""
    known = completed([start or 0.0 for start in starts], clause.place)
    rest, marked = max(0.0, 1 - sum(known[: len(starts)])), [*map(_is_marked, clause.probabilities)]
    has_none = sum(marked) == 1 or (None not in starts and rest > SLACK)
    share = rest / max(1, starts.count(None) + has_none)
    weights = [share if start is None else weight for start, weight in zip(starts, known, strict=False)]
    return Learnable(number, (*weights, share * has_none), (*marked, has_none), None not in starts)
