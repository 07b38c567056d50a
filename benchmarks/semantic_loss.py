"""The semantic loss and its gradient, beside KLay on a PySDD circuit of the same constraints."""

import ast
import json
import operator
from functools import partial, reduce

import torch

from abl_logic import SemanticLoss
from benchmarks.harness import Peer, comparison, race, sized
from benchmarks.inputs import clauses, from_text

KLAY = Peer("KLay", "klaycircuits pysdd")
KLAY_COMPILED = Peer("KLay with `torch.compile`", KLAY.requires)  # It takes minutes, and a C++ compiler.
BATCH = 128
CONNECTIVES = {
    "And": lambda *parts: reduce(operator.and_, parts),
    "Or": lambda *parts: reduce(operator.or_, parts),
    "Not": operator.invert,
    "Implies": lambda premise, conclusion: ~premise | conclusion,
    "Equivalent": lambda first, second: first.equiv(second),
}


def definitions(blocks):
    """SCDB's three definitions, over 8 variables a block."""
    rules = "Equivalent(X{0}, And(X{3}, X{4}))\nEquivalent(X{1}, And(X{5}, X{4}))\n"
    rules += "Equivalent(X{2}, And(X{6}, X{5}, X{7}))"
    return "\n".join(
        [f"shape [{8 * blocks}]", *(rules.format(*range(8 * at, 8 * at + 8)) for at in range(blocks))]
    )


def exactly_one(count):
    names = [f"X{number}" for number in range(count)]
    others = [f"Implies({names[at]}, Not(Or({', '.join(names[at + 1 :])})))" for at in range(count - 1)]
    return "\n".join([f"shape [{count}]", f"Or({', '.join(names)})", *others])


def with_gradient(loss, text):
    torch.set_num_threads(1)
    torch.manual_seed(0)
    probs = (0.05 + 0.9 * torch.rand(BATCH, variables_of(text))).requires_grad_()
    return lambda: (value := loss(probs), *torch.autograd.grad(value, probs))


def variables_of(text):
    return json.loads(text.partition("\n")[0].removeprefix("shape"))[0]


def ours(text):
    return with_gradient(SemanticLoss(from_text("constraints.sympy", text, engine="compiled")), text)


def klay(text, compiled=False):
    """On a balanced vtree or on that vtree minimised, whichever suits it better."""
    from klay import Circuit
    from pysdd.sdd import SddManager, Vtree

    def build(node):
        if isinstance(node, ast.Name):
            return manager.literal(int(node.id[1:]) + 1)
        return CONNECTIVES[node.func.id](*map(build, node.args))

    def cost(circuit):
        """At this batch size, a layer costs about as much as 50 edges."""
        return sum(50 + len(layer.ix_in) for layer in circuit.to_torch_module(compile=False).layers)

    manager = SddManager.from_vtree(Vtree(var_count=variables_of(text), vtree_type="balanced"))
    root = CONNECTIVES["And"](*(build(ast.parse(line, mode="eval").body) for line in text.splitlines()[1:]))
    circuits = Circuit(), Circuit()
    circuits[0].add_sdd(root)
    root.ref()
    manager.minimize_limited()
    circuits[1].add_sdd(root)
    module = min(circuits, key=cost).to_torch_module(compile=compiled)
    step = with_gradient(lambda probs: -module(probs.log(), (-probs).log1p()).mean(), text)
    step()  # However long it takes, compiling is off the clock.
    return step


@comparison
def loss():
    """The semantic loss and its gradient for a batch of 128, beside KLay."""
    peers = {KLAY: klay} | sized({}, {KLAY_COMPILED: partial(klay, compiled=True)})
    for what, text in {
        "SCDB": definitions(1),
        "random clauses": clauses(40),
        "exactly one": exactly_one(100),
        "128 copies of SCDB": definitions(128),  # A power of two: the balanced vtree cuts through no copy.
    }.items():
        yield from race(what, f"{variables_of(text):,} variables", ours, peers, text, rtol=1e-4, atol=2e-4)
