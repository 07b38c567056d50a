"""DeepProbLog's neural predicates, as ProbLog clauses whose weights come from outside."""

from abl_logic.dialects.clauses import Clause, Outside
from abl_logic.dialects.terms import LIST, Struct, Term, Var, arguments, is_struct, replaced, shown, variables
from abl_logic.errors import KnowledgeError

OUTPUT = "tensor"
"""`OUTPUT(nn(Network, Inputs))` stands for what a network of nn/3 gives."""


def network_of(clause: Clause) -> str | None:
    """The name of the network, if the clause is neural."""
    marks = [each for each in clause.probabilities if isinstance(each, Struct) and each.name == "nn"]
    if not marks:
        return None
    if len(clause.heads) > 1:
        raise KnowledgeError(f"{clause.place}: nn in a disjunction is not supported; nn/4 is one already")
    if (arity := len(marks[0].args)) not in (2, 3, 4):
        raise KnowledgeError(f"{clause.place}: nn/{arity} is not supported, only nn/2, nn/3 and nn/4")
    name, inputs = marks[0].args[:2]
    if not isinstance(name, str) or not (isinstance(inputs, Var) or _is_list(inputs)):
        raise KnowledgeError(f"{clause.place}: nn starts with a network's name and a list: nn(net, [X], ...)")
    return name


def without_nn(clause: Clause) -> Clause:
    """A choice's `arguments` are its `nn(Network, Inputs, Width)`. Its last value is none of the heads."""
    if network_of(clause) is None:
        return clause
    (head,), body, place, (mark,), _ = clause
    name, inputs, *rest = arguments(mark)
    if not rest:
        return Clause((head,), body, place, (), Outside(2, (Struct("nn", (name, inputs, 1)),)))
    output = rest[0]
    if not isinstance(output, Var) or output in variables(Struct(LIST, (inputs, body))):
        raise KnowledgeError(
            f"{place}: the output of nn must be a variable that only the head uses, not {shown(output)}"
        )

    def giving(value: Term) -> Term:
        return replaced(head, lambda part: value if part == output else None)

    if len(rest) == 1:
        return Clause((giving(Struct(OUTPUT, (Struct("nn", (name, inputs)),))),), body, place)
    if not _is_list(domain := rest[1]) or not arguments(domain):
        raise KnowledgeError(f"{place}: the domain of nn/4 must be written as a list, not {shown(domain)}")
    heads = tuple(map(giving, arguments(domain)))
    return Clause(
        heads, body, place, (), Outside(len(heads) + 1, (Struct("nn", (name, inputs, len(heads))),))
    )


def is_output(term: Term) -> bool:
    return is_struct(term, OUTPUT, 1) and is_struct(arguments(term)[0], "nn", 2)


def _is_list(term: Term) -> bool:
    return isinstance(term, Struct) and term.name == LIST
