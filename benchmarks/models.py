"""Every way to hand a model and data to a bridge, at two sizes. The networks are linear layers."""

import tempfile
from functools import partial
from pathlib import Path

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from abl_logic import ABLModel, BasicNN, Reasoner, SimpleBridge, make_bridge
from benchmarks.harness import Row, comparison, fastest
from benchmarks.inputs import from_text, readable_digits, spread_kb

SIGNED = """concept(d, 0..9). concept(sign, (-1; 1)). inputs(3).
result(S) :- S = #sum { D * M, I : d(I, D), sign(I, M) }."""


class Keywords(nn.Linear):
    def forward(self, features, mask):
        return super().forward(features * mask)


class TwoHeads(nn.Linear):
    def forward(self, features):
        return dict(zip(("d", "sign"), super().forward(features).split(10, 1), strict=True))


class Watching(SimpleBridge):
    def abduce_pseudo_label(self, data):
        super().abduce_pseudo_label(data)
        data.abduced_pseudo_label = list(data.abduced_pseudo_label)


def one_pass(kb, data, network=nn.Linear, outputs=10, whole_example=False, make=None, saves=False, **options):
    torch.manual_seed(0)
    network = network(10, outputs)
    base = BasicNN(
        network, nn.CrossEntropyLoss(), torch.optim.Adam(network.parameters(), 0.05), batch_size=192
    )
    model = ABLModel(base, whole_example=whole_example)
    bridge = make(model, Reasoner(kb)) if make else make_bridge("posterior", model, kb)
    options |= {"checkpoint": Path(tempfile.mkdtemp(dir="."), "checkpoint")} if saves else {}
    bridge.train(data, **{"loops": 1, "segment_size": 64, "eval_interval": None, "recover": False} | options)


@comparison
def training():
    """One pass with each kind of input, network and data."""
    kb, signed = spread_kb(), from_text("signed.lp", SIGNED)
    for examples in 2000, 20_000:
        features, labels, results = map(torch.tensor, readable_digits(examples))
        plain, pairs = (features, None, results), TensorDataset(features, results)
        named = {"features": features, "mask": torch.ones_like(features)}
        dicts = [[{"features": each, "mask": torch.ones(10)} for each in example] for example in features]
        held_out = {"val_data": (features[:200], labels[:200], results[:200]), "eval_interval": 1}
        for what, call in {
            "tensors": partial(one_pass, kb, plain),
            "a dict of tensors": partial(one_pass, kb, (named, None, results), Keywords),
            "a dict for each input": partial(one_pass, kb, (dicts, None, results), Keywords),
            "one trunk, two heads": partial(one_pass, signed, (features, None, labels.sum(1)), TwoHeads, 12),
            "`whole_example=True`": partial(one_pass, kb, plain, whole_example=True),
            "a `Dataset`": partial(one_pass, kb, pairs),
            "a `DataLoader`": partial(one_pass, kb, DataLoader(pairs, 64)),
            "`patience=`": partial(one_pass, kb, plain, patience=1, **held_out),
            "`checkpoint=`": partial(one_pass, kb, plain, saves=True),
            "a step that edits its lists": partial(one_pass, kb, plain, make=Watching),
        }.items():
            yield Row(what, f"{examples:,} examples", fastest(call).seconds)
