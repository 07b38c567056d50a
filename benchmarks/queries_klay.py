"""KLay's side of benchmarks.queries, run in its own environment on the same diagram."""

import json
import sys

import klay
import numpy as np
import torch
from torch.nn.functional import one_hot

from benchmarks.common import best_seconds


def build_circuit(order, first, value, child, sizes, labels: int) -> klay.Circuit:
    """A sum of products for each node, less the edges for unobserved parts, of no use here."""
    offsets, circuit = np.cumsum(sizes) - sizes, klay.Circuit()
    layers = [[0]]
    for variable in order:
        edges = (edge for node in layers[-1] for edge in range(first[node], first[node + 1]))
        layers.append(sorted({child[edge] for edge in edges if variable < labels or value[edge]}))
    built = {layers[-1][0]: circuit.true_node()}
    for variable, nodes in zip(order[::-1], layers[-2::-1], strict=True):
        for node in nodes:
            edges = [edge for edge in range(first[node], first[node + 1]) if variable < labels or value[edge]]
            literals = [circuit.literal_node(int(offsets[variable] + value[edge]) + 1) for edge in edges]
            products = [
                circuit.and_node([one, built[child[edge]]]) for one, edge in zip(literals, edges, strict=True)
            ]
            built[node] = circuit.or_node(products)
    circuit.set_root(built[0])
    circuit.remove_unused_nodes()
    return circuit


def main(file: str) -> None:
    stored = np.load(file)
    probs, sizes = torch.from_numpy(stored["probs"]).requires_grad_(), stored["sizes"]
    labels = probs.shape[1]
    diagram = [stored[name].tolist() for name in ("order", "first", "value", "child")]
    module = build_circuit(*diagram, sizes, labels).to_torch_module(compile=False)
    codes = torch.from_numpy(stored["given"]).long().T[labels:]
    # A large finite cost in place of -inf keeps KLay's gradient free of NaN.
    evidence = torch.cat(
        [(one_hot(code, size) - 1) * 1e4 for code, size in zip(codes, sizes[labels:].tolist(), strict=True)],
        1,
    )
    unused = torch.zeros(len(probs), int(sizes.sum()))

    def log_probs():
        return module(torch.cat([probs.flatten(1).log(), evidence], 1), unused)[:, 0]

    seconds = best_seconds(lambda: torch.autograd.grad(log_probs().sum(), probs))
    print(json.dumps({"log_probs": log_probs().tolist(), "seconds": seconds}))


if __name__ == "__main__":
    torch.set_num_threads(1)
    main(sys.argv[1])
