"""The exact loss on the sum of two numbers, beside PyTorch written for that task, KLay and DeepLog."""

import sys

import numpy as np
import torch
from torch.nn.functional import one_hot, pad

from abl_logic import load_kb
from benchmarks.harness import Peer, Row, comparison, fastest, race, sized

BY_HAND = Peer("PyTorch for this one task")
KLAY = Peer("KLay", "klaycircuits pysdd")
DEEPLOG = Peer("DeepLog", "pydeeplog[mvsdd]==5.0.0", python=(3, 12))
BATCH = 64
NEVER = 1e4  # A large finite cost in place of -inf keeps the peers' gradients free of NaN.

# DeepLog's grounder has no tabling: with the recursive call first, it proves each column's carry once.
DEEPLOG_RULES = """
nn(net, [X], D, [0,1,2,3,4,5,6,7,8,9]) :: digit(X, D).
add([], 0).
add([column(X, Y, Z) | Rest], Out) :-
    add(Rest, In), digit(X, A), digit(Y, B),
    is(Total, +(+(A, B), In)), is(Out, div(Total, 10)), is(S, mod(Total, 10)), digit(Z, S).
"""


def with_gradient(log_prob, probs):
    torch.set_num_threads(1)
    return lambda: (values := log_prob(), *torch.autograd.grad(values.sum(), probs))


def kb_for(digits):
    return load_kb("long_addition", constants={"digits": digits})


def ours(probs, sums, _):
    kb = kb_for(probs.shape[1] // 2)
    return with_gradient(lambda: kb.log_prob(probs, sums), probs)


def by_hand(probs, sums, _):
    """All columns' 2 by 2 carry matrices come from one gather; only their product is a loop."""

    def log_prob():
        first, second = probs.chunk(2, dim=1)
        pairs = sums[:, 1:, None] + torch.tensor([0, -1, 10, 9])  # a + b, by (carry out, carry in)
        partners = (pairs[..., None] - torch.arange(10) + 10).flatten(2)
        matching = pad(second, (10, 10)).gather(2, partners).unflatten(2, (4, 10))
        steps = (matching @ first[..., None]).view(len(probs), -1, 2, 2).unbind(1)
        carry, totals = probs.new_tensor([[1], [0]]).expand(len(probs), 2, 1), []
        for step in reversed(steps):
            carry = torch.bmm(step, carry)
            totals.append(carry.sum(1, keepdim=True))
            carry = carry / totals[-1]
        return torch.cat([*totals, carry.gather(1, sums[:, :1, None])], 1).log().sum((1, 2))

    return with_gradient(log_prob, probs)


def klay(probs, _, diagram):
    """On our own diagram: a sum of products for each node, less the edges for unobserved parts."""
    import klay

    order, first, value, child, sizes, given = diagram
    offsets, circuit, labels, layers = np.cumsum(sizes) - sizes, klay.Circuit(), probs.shape[1], [[0]]

    def edges(variable, node):
        return [edge for edge in range(first[node], first[node + 1]) if variable < labels or value[edge]]

    for variable in order:
        layers.append(sorted({child[edge] for node in layers[-1] for edge in edges(variable, node)}))
    built = {layers[-1][0]: circuit.true_node()}
    for variable, nodes in zip(order[::-1], layers[-2::-1], strict=True):
        for node in nodes:
            pairs = (
                [circuit.literal_node(int(offsets[variable] + value[edge]) + 1), built[child[edge]]]
                for edge in edges(variable, node)
            )
            built[node] = circuit.or_node(list(map(circuit.and_node, pairs)))
    circuit.set_root(built[0])
    circuit.remove_unused_nodes()
    module, unused = circuit.to_torch_module(compile=False), torch.zeros(len(probs), sum(sizes))
    parts = zip(torch.tensor(given).T[labels:], sizes[labels:], strict=True)
    evidence = torch.cat([(one_hot(code, size) - 1) * NEVER for code, size in parts], 1)
    return with_gradient(
        lambda: module(torch.cat([probs.flatten(1).log(), evidence], 1), unused)[:, 0], probs
    )


def deeplog(probs, sums, _):
    """One circuit serves every sum. `compile_to_module` is slower, and underflows."""
    from deeplog import Atom, get_all_symbols, without_structure
    from deeplog.circuit import Circuit, knowledge_compile
    from deeplog.grounding.prolog import SimpleGrounder, str_to_rules
    from deeplog.systems.deepproblog import Solver

    sys.setrecursionlimit(100_000)  # Grounding and compiling recurse through every column.
    # It orders variables by name, so names start with the column.
    first, second, total = ([f"c{at:04}{number}" for at in range(sums.shape[1])] for number in "abs")
    columns = ", ".join(
        f"column({', '.join(each)})" for each in [*zip(first, second, total, strict=True)][1:]
    )
    program = f"{DEEPLOG_RULES} correct :- add([{columns}], Out), digit({total[0]}, Out). ?- correct."
    grounded = Solver(SimpleGrounder()).get_query_result(tuple(str_to_rules(program)))
    [(query, proof)], circuit, built = grounded.formulas.items(), Circuit("boolean"), {}

    def node(formula):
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
    module, names = compiled.to_module({roots[root]: query}), first[1:] + second[1:] + total
    atoms = map(without_structure, get_all_symbols(module.get_input_shape()))
    wanted = torch.tensor([10 * names.index(name) + int(value) for _, (name,), (value,) in atoms])
    evidence = (one_hot(sums, 10) - 1) * NEVER
    return with_gradient(
        lambda: module(torch.cat([probs.log(), evidence], 1).flatten(1).index_select(1, wanted))[:, 0], probs
    )


@comparison
def loss():
    """`log_prob` and its gradient, an example of a batch of 64. No side uses `torch.compile`."""
    torch.manual_seed(0)
    for digits in 1, 4, 15, 100:
        kb, size = kb_for(digits), f"{digits}-digit numbers"
        probs = torch.randn(BATCH, 2 * digits, 10).softmax(2).requires_grad_()
        sums = torch.tensor([kb.deduce(labels) for labels in torch.randint(10, (BATCH, 2 * digits))])
        route = kb.query(2 * digits, sums).parts[0].routes[0]
        arrays = [getattr(route.engine.diagram, name) for name in ("order", "first", "value", "child")]
        diagram = [each.tolist() for each in (*arrays, route.engine.sizes, route.given)]
        peers, arguments = {BY_HAND: by_hand, KLAY: klay, DEEPLOG: deeplog}, (probs, sums, diagram)
        yield from race("loss and gradient", size, ours, peers, *arguments, per=BATCH, rtol=1e-3, atol=1e-3)
        for k in sized([1], [1, 16]):
            yield Row(f"`abduce(k={k})`", size, fastest(lambda: kb.abduce(probs, sums, k)).seconds / BATCH)
