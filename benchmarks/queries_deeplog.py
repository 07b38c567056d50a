"""DeepLog's side of benchmarks.queries, run in its own environment.

One circuit serves every sum, whose digits are one-hot inputs. It is compiled into the log semiring
through `deeplog.circuit`: `compile_to_module` is slower, and multiplies probabilities, which underflow.
"""

import json
import sys
import time

import numpy as np
import torch
from deeplog import Atom, get_all_symbols, without_structure
from deeplog.circuit import Circuit, knowledge_compile
from deeplog.grounding.prolog import SimpleGrounder, str_to_rules
from deeplog.systems.deepproblog import Solver
from torch.nn.functional import one_hot

from benchmarks.common import best_seconds

# The grounder has no tabling: with the recursive call first, it proves each column's carry once.
RULES = """
nn(net, [X], D, [0,1,2,3,4,5,6,7,8,9]) :: digit(X, D).
add([], 0).
add([column(X, Y, Z) | Rest], Out) :-
    add(Rest, In), digit(X, A), digit(Y, B),
    is(Total, +(+(A, B), In)), is(Out, div(Total, 10)), is(S, mod(Total, 10)), digit(Z, S).
"""


def input_names(digits: int) -> list[str]:
    """Both numbers and then the sum. DeepLog orders variables by name, so names start with the column."""
    return [
        f"c{column:04}{number}"
        for number, start in (("a", 1), ("b", 1), ("s", 0))
        for column in range(start, digits + 1)
    ]


def compile_addition(names: list[str], digits: int) -> torch.nn.Module:
    first, second, (carry, *total) = names[:digits], names[digits : 2 * digits], names[2 * digits :]
    columns = ", ".join(f"column({', '.join(each)})" for each in zip(first, second, total, strict=True))
    program = f"{RULES} correct :- add([{columns}], Out), digit({carry}, Out). ?- correct."
    grounded = Solver(SimpleGrounder()).get_query_result(tuple(str_to_rules(program)))
    [(query, proof)] = grounded.formulas.items()
    circuit, built = Circuit("boolean"), {}

    def node(formula) -> int:
        if id(formula) not in built:
            built[id(formula)] = (
                circuit.get_leaf_node(formula.atom)
                if isinstance(formula, Atom)
                else circuit.get_operator(formula.operator)(node(formula.lhs), node(formula.rhs))
            )
        return built[id(formula)]

    root = node(proof)
    compiled, roots = knowledge_compile(
        circuit, [root], variables=grounded.variables, structure="logprobability"
    )
    return compiled.to_module({roots[root]: query})


def addition_log_prob(probs: torch.Tensor, sums: torch.Tensor):
    """Compiles the circuit, and returns the call that evaluates it."""
    digits = probs.shape[1] // 2
    names = input_names(digits)
    module = compile_addition(names, digits)
    atoms = map(without_structure, get_all_symbols(module.get_input_shape()))
    wanted = torch.tensor([10 * names.index(name) + int(value) for _, (name,), (value,) in atoms])
    # A large finite cost in place of -inf keeps the gradient free of NaN.
    evidence = (one_hot(sums, 10) - 1) * 1e4

    return lambda: module(torch.cat([probs.log(), evidence], 1).flatten(1).index_select(1, wanted))[:, 0]


def main(file: str) -> None:
    stored, start = np.load(file), time.perf_counter()
    probs = torch.from_numpy(stored["probs"]).requires_grad_()
    log_probs = addition_log_prob(probs, torch.from_numpy(stored["sums"]))
    set_up = time.perf_counter() - start

    def gradient():
        return torch.autograd.grad(log_probs().sum(), probs)[0]

    values = {"log_probs": log_probs().tolist(), "gradient": gradient().tolist()}
    print(json.dumps(values | {"seconds": best_seconds(gradient, within=1), "set_up": set_up}))


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.setrecursionlimit(100_000)  # grounding and compiling recurse through every column
    main(sys.argv[1])
