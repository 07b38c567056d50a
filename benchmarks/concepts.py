"""Concept extraction on the shape images: the searches' speed, and what logic adds to few labels."""

import argparse
import time
from collections.abc import Iterator

import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from torch import nn

from abl_logic import load_kb
from abl_logic.concepts import (
    Activations,
    ConceptData,
    Training,
    abduced_extraction,
    draw_shapes,
    exhaustive_search,
    heuristic_search,
)
from abl_logic.concepts.shapes import ShapeImages
from benchmarks.common import print_table
from examples.concept_extraction import LAYERS, few_labels, train_classifier

SEARCHED = ["relu1", "relu2", "relu3", "dense", "relu4"]
BATCH, LEARNING_RATE = 128, 5e-3


def train_probe(
    network: nn.Module, layer: str, shapes: ShapeImages, concept: str, splits: list[torch.Tensor], epochs: int
) -> list[float]:
    """One probe like ours, the network running on every batch of every epoch. Its validation and test AUC."""
    train, validation, test = splits
    labels, captured = shapes.concepts[concept].float(), {}
    hook = network.get_submodule(layer).register_forward_hook(
        lambda *call: captured.update(values=call[2].clone())
    )

    @torch.no_grad()
    def features(rows: torch.Tensor) -> torch.Tensor:
        network(shapes.images[rows])
        values = captured["values"]
        return values if values.ndim == 2 else torch.cat([values.amax((2, 3)), values.mean((2, 3))], 1)

    def auc(rows: torch.Tensor) -> float:
        with torch.no_grad():
            scores = torch.cat([probe.eval()(features(part)) for part in rows.split(BATCH)])
        return roc_auc_score(labels[rows], scores)

    width = features(train[:1]).shape[1]
    probe = nn.Sequential(
        nn.BatchNorm1d(width, affine=False), nn.Linear(width, 32), nn.ReLU(), nn.Linear(32, 1)
    )
    optimizer = torch.optim.AdamW(probe.parameters(), LEARNING_RATE, fused=True)
    for _ in range(epochs):
        for rows in train[torch.randperm(len(train))].split(BATCH):
            optimizer.zero_grad()
            nn.functional.binary_cross_entropy_with_logits(
                probe(features(rows))[:, 0], labels[rows]
            ).backward()
            optimizer.step()
    scores = [auc(validation), auc(test)]
    hook.remove()
    return scores


def searches(network: nn.Module, epochs: int) -> Iterator[list[object]]:
    """All train each probe for the same epochs. Our times include the one pass and the control probes."""
    shapes, kb = draw_shapes(1280, seed=1), load_kb("scdb")
    steps = 6  # in an epoch of 768 training images
    training = Training(steps=epochs * steps, check_every=steps, patience=epochs, learning_rate=LEARNING_RATE)
    found = {}
    for name, search, arguments in [
        ("exhaustive", exhaustive_search, ()),
        ("heuristic", heuristic_search, (kb,)),
    ]:
        start = time.perf_counter()
        data = ConceptData(Activations(network, shapes.images, SEARCHED), shapes.concepts)
        extraction = search(data, *arguments, training=training)
        found[name] = extraction.probes, time.perf_counter() - start, extraction.test_auc
    start, splits = time.perf_counter(), [data.train, data.validation, data.test]
    baseline = {
        name: max(
            (train_probe(network, layer, shapes, name, splits, epochs) for layer in SEARCHED),
            key=lambda scores: scores[0],
        )[1]
        for name in shapes.concepts
    }
    slowest = time.perf_counter() - start
    found["a probe at a time, the network run every epoch"] = len(SEARCHED) * len(baseline), slowest, baseline
    for name, (probes, seconds, aucs) in found.items():
        gap = max(abs(auc - found["exhaustive"][2][concept]) for concept, auc in aucs.items())
        yield [name, probes, seconds, slowest / seconds, f"{np.mean(list(aucs.values())):.4f}", f"{gap:.4f}"]


def supervision(network: nn.Module, seeds: int) -> Iterator[list[object]]:
    kb, runs = load_kb("scdb"), []
    for seed in range(seeds):
        shapes = draw_shapes(6000, seed=seed + 1)
        activations = Activations(network, shapes.images, LAYERS, grid=2)
        training = Training(steps=400, seed=seed)
        runs.append(few_labels(activations, shapes, kb, training))
        data = ConceptData(activations, shapes.concepts, validation=0)
        runs[-1]["no labels"] = abduced_extraction(data, kb, activations.output.argmax(1), training=training)
    for name in runs[0]:
        right = [run[name].all_right for run in runs]
        auc = np.mean([run[name].mean_auc for run in runs])
        yield [name, f"{auc:.3f}", f"{np.mean(right):.1%}", " ".join(f"{100 * share:.1f}" for share in right)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?", choices=["searches", "supervision"], help="both by default")
    parser.add_argument("--epochs", type=int, default=20, help="of each probe")
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    torch.manual_seed(0)
    network = train_classifier(draw_shapes(12_000), epochs=8)
    if options.table != "supervision":
        header = ["Search", "Probes", "Seconds", "Speed-up", "Mean test AUC", "Largest AUC gap to exhaustive"]
        print_table(header, searches(network, options.epochs))
    if options.table != "searches":
        header = ["Training", "Mean test AUC", "Every concept right", "By seed, %"]
        print_table(header, supervision(network, options.seeds))


if __name__ == "__main__":
    main()
