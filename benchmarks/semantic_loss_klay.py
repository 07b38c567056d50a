"""KLay's side of benchmarks.semantic_loss, run in its own environment."""

import ast
import json
import operator
import sys
from functools import reduce
from pathlib import Path

import klay
import torch
from pysdd.sdd import SddManager, Vtree

from benchmarks.common import best_seconds

CONNECTIVES = {
    "And": lambda *parts: reduce(operator.and_, parts),
    "Or": lambda *parts: reduce(operator.or_, parts),
    "Not": operator.invert,
    "Implies": lambda premise, conclusion: ~premise | conclusion,
    "Equivalent": lambda first, second: first.equiv(second),
}


def build_circuit(path: Path) -> klay.Circuit:
    """On a balanced vtree or on that vtree minimised, whichever suits KLay better."""
    shape, *formulas = path.read_text().splitlines()
    variables = json.loads(shape.removeprefix("shape"))[0]
    manager = SddManager.from_vtree(Vtree(var_count=variables, vtree_type="balanced"))

    def build(node):
        if isinstance(node, ast.Name):
            return manager.literal(int(node.id[1:]) + 1)
        return CONNECTIVES[node.func.id](*map(build, node.args))

    root = CONNECTIVES["And"](*(build(ast.parse(formula, mode="eval").body) for formula in formulas))
    circuits = [klay.Circuit(), klay.Circuit()]
    circuits[0].add_sdd(root)
    root.ref()
    manager.minimize_limited()
    circuits[1].add_sdd(root)
    return min(circuits, key=cost)


def cost(circuit: klay.Circuit) -> int:
    """At a batch of 128, a layer costs KLay about as much as 50 edges."""
    return sum(50 + len(layer.ix_in) for layer in circuit.to_torch_module(compile=False).layers)


def loss(module, probs):
    return -module(probs.log(), (-probs).log1p()).mean()


def seconds(module, probs):
    return best_seconds(lambda: torch.autograd.grad(loss(module, probs), probs))


def measure(circuit, probs):
    torch.compiler.reset()
    eager, compiled = circuit.to_torch_module(compile=False), circuit.to_torch_module(compile=True)
    value = loss(eager, probs)
    return {
        "loss": value.item(),
        "gradient": torch.autograd.grad(value, probs)[0].tolist(),
        "eager": seconds(eager, probs),
        "compiled": seconds(compiled, probs),
    }


if __name__ == "__main__":
    torch.set_num_threads(1)
    circuit = build_circuit(Path(sys.argv[1]))
    print(json.dumps([measure(circuit, probs.requires_grad_()) for probs in torch.load(sys.argv[2])]))
