"""What DeepProbLog's logic can do with tensors, and ours cannot."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product

from abl_logic.dialects.clauses import Clause, Signature, signature
from abl_logic.dialects.terms import LIST, OPEN_LIST, Struct, Term, Var, arguments, is_struct
from abl_logic.errors import KnowledgeError

_TENSOR_BUILTINS = {
    *product(("embed", "max", "mean", "sigmoid", "stack", "cat", "list_to_tensor", "less_than"), [2]),
    *product(("rbf", "add", "mul", "dot", "one_hot", "tensor_index"), [3]),
}


Argument = tuple[Signature, int]


def refuse_tensor_logic(clauses: Sequence[Clause]) -> None:
    """Goals are grounded before any network runs, so to the logic a network's output is only a name."""
    builtins = _TENSOR_BUILTINS - {signature(head) for clause in clauses for head in clause.heads}
    outputs, lists = set[Argument](), {(("length", 2), 0)}
    for (head, *_), _, _, marks, _ in clauses:
        for argument, term in _arguments([head]):
            if marks and is_struct(marks[0], "nn", 3) and term == arguments(marks[0])[2]:
                outputs.add(argument)
            elif _is_list(term):
                lists.add(argument)
    if outputs:
        outputs, lists = _passed_on(clauses, outputs), _passed_on(clauses, lists)
    for clause in clauses:
        for name, arity in builtins.intersection(map(signature, _goals(clause.body))):
            raise KnowledgeError(
                f"{clause.place}: DeepProbLog's tensor builtin {name}/{arity} is not supported; "
                "make it a network, with nn/3"
            )
        given = _terms_at(clause, outputs)
        if any(map(_is_list, given)) or given & _terms_at(clause, lists - outputs):
            raise KnowledgeError(
                f"{clause.place}: taking the output of nn/3 apart as a list is not supported"
            )


def _passed_on(clauses: Sequence[Clause], found: set[Argument]) -> set[Argument]:
    """With the arguments of heads that share a variable with one of these in their body, and so on."""
    while True:
        more = {
            argument
            for clause in clauses
            for shared in [_terms_at(clause, found)]
            for argument, term in _arguments(clause.heads)
            if isinstance(term, Var) and term in shared
        }
        if more <= found:
            return found
        found = found | more


def _terms_at(clause: Clause, wanted: set[Argument]) -> set[Term]:
    """What the body has at these arguments, and what it unifies with that."""
    goals = [*_goals(clause.body)]
    terms = {term for argument, term in _arguments(goals) if argument in wanted}
    for sides in (arguments(goal) for goal in goals if is_struct(goal, "=", 2)):
        terms.update(sides if terms.intersection(sides) else ())
    return terms


def _arguments(goals: Iterable[Term]) -> Iterator[tuple[Argument, Term]]:
    return (((signature(goal), at), term) for goal in goals for at, term in enumerate(arguments(goal)))


def _is_list(term: Term) -> bool:
    return isinstance(term, Struct) and term.name in (LIST, OPEN_LIST)


def _goals(body: Term) -> Iterator[Term]:
    waiting = [body]
    while waiting:
        if signature(goal := waiting.pop()) in ((",", 2), (";", 2), ("\\+", 1)):
            waiting += arguments(goal)
        else:
            yield goal
