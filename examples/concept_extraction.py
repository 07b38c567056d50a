"""Train a CNN on a class alone, find the concepts of kb/scdb.lp inside it, and explain a decision."""

import argparse
import sys
from collections import OrderedDict
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import nn

from abl_logic import concepts, load_kb
from abl_logic.concepts import Activations, ConceptData, Extraction, Training
from abl_logic.concepts.shapes import ShapeImages
from abl_logic.knowledge import KnowledgeBase

LAYERS = (nn.ReLU, nn.Linear)


def train_classifier(shapes: ShapeImages, epochs: int) -> nn.Module:
    """A small CNN that sees the class and nothing else."""
    layers: OrderedDict[str, nn.Module] = OrderedDict()
    for block, (before, after, kernel) in enumerate([(1, 16, 5), (16, 32, 3), (32, 64, 3)], 1):
        layers[f"conv{block}"] = nn.Conv2d(before, after, kernel, stride=2, padding=kernel // 2, bias=False)
        layers[f"norm{block}"] = nn.BatchNorm2d(after)
        layers[f"relu{block}"] = nn.ReLU(inplace=True)
    layers.update(pool=nn.AdaptiveMaxPool2d(1), flatten=nn.Flatten(), norm4=nn.BatchNorm1d(64))
    layers.update(dense=nn.Linear(64, 32), relu4=nn.ReLU(inplace=True), output=nn.Linear(32, 2))
    network = nn.Sequential(layers).to(memory_format=torch.channels_last)
    batches = [rows for _ in range(epochs) for rows in torch.randperm(len(shapes.images)).split(64)]
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.02, total_steps=len(batches), pct_start=0.15)
    for step, rows in enumerate(batches):
        images = shapes.images[rows].rot90(step % 4, (2, 3)).contiguous(memory_format=torch.channels_last)
        optimizer.zero_grad()
        nn.functional.cross_entropy(network(images), shapes.classes[rows]).backward()
        optimizer.step()
        schedule.step()
    return network.eval()


def few_labels(
    activations: Activations, shapes: ShapeImages, kb: KnowledgeBase, training: Training, share: float = 0.02
) -> dict[str, Extraction]:
    """Keep the labels of `share` of the images outside the test split, and train with and without logic."""
    first_test = len(shapes.images) * 4 // 5
    kept = round(share * first_test)
    labels = {name: values.clone() for name, values in shapes.concepts.items()}
    for values in labels.values():
        values[kept:first_test] = -1
    data = ConceptData(activations, labels, validation=0, test=range(first_test, len(shapes.images)))
    logic = {
        f"{share:.0%} of the labels": {},
        "with the semantic loss": {"kb": kb},
        "with the network's output in it": {"kb": kb, "results": activations.output.argmax(1)},
    }
    return {
        name: concepts.simultaneous_extraction(data, control=False, training=training, **options)
        for name, options in logic.items()
    }


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=6000, help="for the probes; the CNN gets twice as many")
    parser.add_argument("--epochs", type=int, default=8, help="of the CNN")
    parser.add_argument("--steps", type=int, default=400, help="of each mapping network")
    parser.add_argument("--share", type=float, default=0.02, help="of the labels, for the semantic loss")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("runs/concept_extraction"))
    options = parser.parse_args(arguments)
    if find_spec("matplotlib") is None:
        sys.exit('This example needs matplotlib: pip install "abl_logic[plot]"')
    options.out.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(options.seed)
    kb, training = load_kb("scdb"), Training(steps=options.steps, seed=options.seed)

    network = train_classifier(concepts.draw_shapes(2 * options.images, seed=options.seed), options.epochs)
    shapes = concepts.draw_shapes(options.images, seed=options.seed + 1)
    activations = Activations(network, shapes.images, LAYERS, grid=2)
    predicted = activations.output.argmax(1)
    print(f"The CNN's accuracy on new images: {(predicted == shapes.classes).float().mean():.1%}")

    data = ConceptData(activations, shapes.concepts)
    found = concepts.exhaustive_search(data, training=training)
    print(f"\nExhaustive search, {found.probes} probes\n{found}")
    quick = concepts.heuristic_search(data, kb, training=training)
    print(f"\nHeuristic search, {quick.probes} probes\n{quick}")
    print(f"\nSimultaneous extraction\n{concepts.simultaneous_extraction(data, training=training)}\n")

    scarce = few_labels(activations, shapes, kb, training, options.share)
    scarce["no labels: abduced"] = concepts.abduced_extraction(data, kb, predicted, training=training)
    for name, each in scarce.items():
        print(f"{name:32} mean AUC {each.mean_auc:.3f}; every concept right in {each.all_right:.1%}")

    found.extractor.save(options.out / "extractor.safetensors")
    extractor = concepts.Extractor.load(options.out / "extractor.safetensors", network)
    chosen = data.test[predicted[data.test].argmax()]
    image = shapes.images[chosen]
    probs = {name: float(values[0]) for name, values in extractor.predict(image[None]).items()}
    print(f"\nImage {chosen}\n{concepts.Explainer(kb).explain(probs, int(predicted[chosen]), k=3)}")

    maps = {name: falls[0] for name, falls in concepts.occlusion_maps(extractor, image[None]).items()}
    concepts.plot_occlusion(image, maps).savefig(options.out / "occlusion.png")
    found.heat_map().savefig(options.out / "heat_map.png")
    print(f"\nThe extractor, the heat map and the occlusion maps are in {options.out}")


if __name__ == "__main__":
    main()
