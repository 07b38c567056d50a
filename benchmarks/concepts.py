"""Concept extraction, on drawn shapes."""

from functools import cache, partial

import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from torch import nn

from abl_logic import concepts, load_kb
from abl_logic.concepts import Activations, ConceptData, Training, draw_shapes
from benchmarks.harness import Row, comparison, fastest, once, sized
from examples.concept_extraction import LAYERS, few_labels, train_classifier

SEARCHED = ["relu1", "relu2", "relu3", "dense", "relu4"]
BATCH, RATE, EPOCHS = 128, 5e-3, 20
BASELINE = "a probe at a time, the network run every epoch"


@cache
def classifier():
    torch.manual_seed(0)
    return train_classifier(draw_shapes(12_000), epochs=8)


def one_probe(layer, images, labels, data):
    """A probe like ours, trained as RevelioNN would. Its validation and test AUC."""
    network, captured = classifier(), {}
    hook = network.get_submodule(layer).register_forward_hook(
        lambda *call: captured.update(values=call[2].clone())
    )

    @torch.no_grad()
    def features(rows):
        network(images[rows])
        values = captured["values"]
        return values if values.ndim == 2 else torch.cat([values.amax((2, 3)), values.mean((2, 3))], 1)

    width = features(data.train[:1]).shape[1]
    probe = nn.Sequential(
        nn.BatchNorm1d(width, affine=False), nn.Linear(width, 32), nn.ReLU(), nn.Linear(32, 1)
    )
    optimizer, loss = torch.optim.AdamW(probe.parameters(), RATE, fused=True), nn.BCEWithLogitsLoss()
    for _ in range(EPOCHS):
        for rows in data.train[torch.randperm(len(data.train))].split(BATCH):
            optimizer.zero_grad()
            loss(probe(features(rows))[:, 0], labels[rows].float()).backward()
            optimizer.step()
    with hook, torch.no_grad():
        return [
            roc_auc_score(labels[rows], probe.eval()(features(rows))) for rows in (data.validation, data.test)
        ]


@comparison
def searches():
    """Finding 8 concepts in 5 layers. Our times include the one pass and the control probes."""
    shapes, kb, steps = draw_shapes(1280, seed=1), load_kb("scdb"), 6  # in an epoch of 768 training images
    training = Training(steps=EPOCHS * steps, check_every=steps, patience=EPOCHS, learning_rate=RATE)

    def read():
        return ConceptData(Activations(classifier(), shapes.images, SEARCHED), shapes.concepts)

    def best_auc(labels):
        return max(
            (one_probe(layer, shapes.images, labels, data) for layer in SEARCHED), key=lambda its: its[0]
        )[1]

    data, size = read(), "1,280 images"
    slowest, aucs = once(lambda: [*map(best_auc, shapes.concepts.values())])
    for name, arguments in {"exhaustive_search": [], "heuristic_search": [kb]}.items():
        seconds, found = fastest(lambda: getattr(concepts, name)(read(), *arguments, training=training))
        yield Row(f"`{name}`", size, seconds, "s", BASELINE, slowest)
        yield Row("its mean test AUC", size, found.mean_auc, "%", BASELINE, np.mean(aucs))
    for name, call in {
        "simultaneous_extraction": lambda: concepts.simultaneous_extraction(read(), training=training),
        "abduced_extraction": lambda: concepts.abduced_extraction(
            read(), kb, shapes.classes, training=training
        ),
    }.items():
        yield Row(f"`{name}`", size, fastest(call).seconds)
    maps = partial(concepts.occlusion_maps, found.extractor, shapes.images[:5])
    yield Row("`occlusion_maps`", "5 images", fastest(maps).seconds)


@comparison(slow=True)
def supervision():
    """What logic adds when 2% of 4,800 images have labels: the share with every concept right."""
    kb, runs = load_kb("scdb"), []
    for seed in range(sized(1, 5)):
        shapes, training = draw_shapes(6000, seed=seed + 1), Training(steps=400, seed=seed)
        activations = Activations(classifier(), shapes.images, LAYERS, grid=2)
        runs.append(few_labels(activations, shapes, kb, training))
        data, classes = ConceptData(activations, shapes.concepts, validation=0), activations.output.argmax(1)
        runs[-1]["no labels"] = concepts.abduced_extraction(data, kb, classes, training=training)
    for name in runs[0]:
        yield Row(name, f"seeds: {len(runs)}", np.mean([run[name].all_right for run in runs]), "%")
