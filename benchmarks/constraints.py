"""`ConstraintLayer`: ROAD-R's requirements beside KLay, and seven hierarchies beside C-HMCNN."""

import torch
from torch.nn.functional import logsigmoid

from abl_logic import ConstraintLayer, load_kb
from benchmarks.harness import Peer, Row, agree, comparison, data, race, sized

KLAY = Peer("KLay, on the same diagram", "klaycircuits pysdd")
KLAY_SDD = Peer("KLay, on a minimised SDD", KLAY.requires)
LABELLINGS = 4_985_868  # as ROAD-R's authors count them
C_HMCNN = {  # areas under the precision-recall curve, from its README
    "cellcycle_FUN": 0.255,
    "eisen_FUN": 0.306,
    "gasch1_FUN": 0.286,
    "cellcycle_GO": 0.413,
    "eisen_GO": 0.455,
    "gasch1_GO": 0.436,
    "ImCLEF07A": 0.956,
}


def timed(loss, probs, logits, labels):
    """Without labels, the call gives the probabilities."""
    torch.set_num_threads(1)
    if labels is None:
        return lambda: probs(logits)
    logits.requires_grad_()
    return lambda: (value := loss(logits, labels), *torch.autograd.grad(value, logits))


def ours(path, diagram, logits, labels):
    layer = ConstraintLayer(load_kb(path))
    return timed(layer.loss, layer, logits, labels)


def in_klay(circuit, logits, labels):
    module = circuit.to_torch_module(compile=False)  # Its default, and its default semiring: logarithms.

    def loss(logits, labels):
        true, false = logsigmoid(logits), logsigmoid(-logits)
        return (module(true, false)[:, 0] - torch.where(labels > 0, true, false).sum(1)).mean()

    def probs(logits):
        logits = logits.detach().requires_grad_()
        total = module(logsigmoid(logits), logsigmoid(-logits)).sum()
        return torch.autograd.grad(total, logits)[0] + logits.sigmoid()

    return timed(loss, probs, logits, labels)


def same_diagram(path, diagram, logits, labels):
    from klay import Circuit

    circuit, (order, first, value, child) = Circuit(), diagram
    layer = {0: 0}
    for node in range(len(first) - 1):
        layer |= dict.fromkeys(child[first[node] : first[node + 1]], layer[node] + 1)
    nodes = {len(first) - 2: circuit.true_node()}
    for node in reversed(range(len(first) - 2)):
        variable = order[layer[node]] + 1
        branches = [
            circuit.and_node([circuit.literal_node(variable * (2 * value[edge] - 1)), nodes[child[edge]]])
            for edge in range(first[node], first[node + 1])
        ]
        nodes[node] = circuit.or_node(branches) if len(branches) > 1 else branches[0]
    circuit.set_root(nodes[0])
    return in_klay(circuit, logits, labels)


def minimised_sdd(path, diagram, logits, labels):
    from klay import Circuit
    from pysdd.sdd import SddManager

    manager, root = SddManager.from_cnf_file(bytes(path))
    root.ref()
    manager.minimize()
    circuit = Circuit()
    circuit.add_sdd(root)
    return in_klay(circuit, logits, labels)


@comparison
def road_r():
    """ROAD-R's 243 requirements on 41 labels as a layer, beside KLay."""
    path = data("road_r/requirements.cnf")
    kb = load_kb(path)
    layer, nothing = ConstraintLayer(kb), torch.zeros(len(kb.attributes), dtype=torch.float64)
    counted = round(layer.loss(nothing, layer.decode(nothing)).exp().item())  # All are equally likely.
    agree((counted, kb.count()), (LABELLINGS, LABELLINGS))
    yield Row("labellings", "41 labels", f"{counted:,}", "", "published", f"{LABELLINGS:,}")

    diagram = [each.tolist() for each in kb.space(1)._engine.diagram]
    peers = {KLAY: same_diagram, KLAY_SDD: minimised_sdd}
    torch.manual_seed(0)
    for batch in sized([128], [1, 128, 4096]):
        logits, labels = torch.randn(batch, len(nothing)), layer.decode(torch.randn(batch, len(nothing)))
        for what, given in ("probabilities", None), ("loss and gradient", labels.float()):
            size = f"batch {batch:,}, {len(diagram[-1]):,} edges"
            yield from race(what, size, ours, peers, path, diagram, logits, given, rtol=1e-4, atol=1e-4)


@comparison(slow=True)
def hierarchies():
    """Classes that form trees and graphs, beside C-HMCNN and the same network with no layer."""
    from examples.hierarchies import compare

    for name, published in C_HMCNN.items():
        scores = compare(data(f"hierarchies/{name}.npz"))
        yield Row(
            "area under the precision-recall curve", name, scores["layer"]["area"], "%", "C-HMCNN", published
        )
        for what, score in scores["layer"].items():
            yield Row(what, name, score, "%", "no layer", scores["no layer"][what])
