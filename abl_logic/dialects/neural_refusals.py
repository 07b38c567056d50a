"""What DeepProbLog's logic can do with tensors, and ours cannot."""

from collections.abc import Iterator, Sequence
from itertools import product

from abl_logic.dialects.clauses import Clause, signature
from abl_logic.dialects.terms import LIST, OPEN_LIST, Term, arguments, is_struct
from abl_logic.errors import KnowledgeError

_TENSOR_BUILTINS = {
    *product(("embed", "max", "mean", "sigmoid", "stack", "cat", "list_to_tensor", "less_than"), [2]),
    *product(("rbf", "add", "mul", "dot", "one_hot", "tensor_index"), [3]),
}


def refuse_tensor_logic(clauses: Sequence[Clause]) -> None:
    """Goals are grounded before any network runs, so to the logic a network's output is only a name."""
    builtins = _TENSOR_BUILTINS - {signature(head) for clause in clauses for head in clause.heads}
    outputs = {
        (signature(head), at)
        for (head, *_), _, _, marks, _ in clauses
        if marks and is_struct(marks[0], "nn", 3)
        for at, each in enumerate(arguments(head))
        if each == arguments(marks[0])[2]
    }
    for clause in clauses:
        for goal in _goals(clause.body):
            name, arity = called = signature(goal)
            if called in builtins:
                raise KnowledgeError(
                    f"{clause.place}: DeepProbLog's tensor builtin {name}/{arity} is not supported; "
                    "make it a network, with nn/3"
                )
            for at, each in enumerate(arguments(goal)):
                if (called, at) in outputs and signature(each)[0] in (LIST, OPEN_LIST):
                    raise KnowledgeError(
                        f"{clause.place}: taking the output of nn/3 apart as a list is not supported"
                    )


def _goals(body: Term) -> Iterator[Term]:
    waiting = [body]
    while waiting:
        if signature(goal := waiting.pop()) in ((",", 2), (";", 2), ("\\+", 1)):
            waiting += arguments(goal)
        else:
            yield goal
