"""A run with every kind of state. As a script, it is one rank: RANK RANKS FOLDER."""

import random
import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn

from abl_logic import ABLModel, AspKB, BasicNN, make_bridge
from tests.toy import linear, sums

NOISY = (
    "concept(digit, 0..3). inputs(2). unknown(error, 0..1). prior(error, 0, 99). prior(error, 1, 1)."
    "result(A + B + 10 * E) :- digit(0, A), digit(1, B), chosen(error, E)."
)


def build(method="posterior", batch_size=64, chancy=True, stuck=False, program=NOISY, seed=0):
    for seeded in random.seed, np.random.seed, torch.manual_seed:
        seeded(seed)
    layers = [nn.Linear(4, 8, bias=False), nn.BatchNorm1d(8), nn.Dropout(0.2 * chancy), nn.Linear(8, 4)]
    network = (
        nn.Sequential(nn.Dropout(0.01 * chancy), linear(4, [2, 2, 0, 0], 30))
        if stuck
        else nn.Sequential(*layers)
    )
    optimizer = torch.optim.SGD(network.parameters(), np.float64(0.2), momentum=0.5)
    base = BasicNN(
        network,
        nn.CrossEntropyLoss(torch.tensor([1.0, 1.1, 1.2, 1.0])),
        optimizer,
        torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.99),
        batch_size=batch_size,
        augment=(lambda x: x + 0.01 * (random.random() + np.random.rand())) if chancy else None,
    )
    return make_bridge(method, ABLModel(base), AspKB.from_text(program))


def examples():
    X, labels, results = sums(121)
    results[::9] += 10
    results[3:9] = 99  # in a segment of 10, the whole share of one rank
    return X, labels, results


def outcome(bridge, **options):
    history = bridge.train(examples(), **{"loops": 2, "segment_size": 10, "seed": 3} | options)
    return {
        "weights": bridge.model.base_model.model.state_dict(),
        "history": history,
        "events": bridge.events,
    }


SHARED_RUNS = {
    "one batch": ({}, {}),
    "many batches": ({"method": "abl", "batch_size": 7}, {"shuffle": True, "segment_size": 20}),
    "aligned": ({"method": "verification"}, {"use_supervised_data": True, "labeled_ratio": 0.2}),
    "restarted": ({"stuck": True}, {}),
}

if __name__ == "__main__":
    rank, ranks, folder = int(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3])
    torch.distributed.init_process_group("gloo", (folder / "store").as_uri(), rank=rank, world_size=ranks)
    outcomes = {}
    for name, (built, options) in SHARED_RUNS.items():
        bridge, asked = build(chancy=False, seed=rank, **built), []
        query = bridge.reasoner.kb.query
        bridge.reasoner.kb.query = lambda n, results, query=query, asked=asked, **rest: (
            asked.append(len(results)) or query(n, results, **rest)
        )
        outcomes[name] = outcome(bridge, checkpoint=folder / name, **options) | {"query sizes": asked}
    torch.save(outcomes, folder / f"{rank}.pt")
    torch.distributed.destroy_process_group()
