"""ABX, prevalence estimation and concept extraction. Imports are late: fastabx runs `abx` too."""

from pathlib import Path

import numpy as np

from benchmarks.wide import inputs


def abx(items: int, options: dict, library: str = "abl_logic.abx"):
    import importlib

    from benchmarks.abx_worker import Workload, make_dataset, score

    module, workload = importlib.import_module(library), Workload(items, 7, **options)
    load = make_dataset(module, workload, Path.cwd())
    return lambda: score(module, load(), workload)


def quantify(rows: int, name: str):
    from abl_logic import quantify
    from benchmarks.quantify_quapy import EmbeddingLogistic

    features, labels, bags = inputs.shifted_bags(rows)

    def estimate():
        fitted = getattr(quantify, name)(EmbeddingLogistic(np.eye(20))).fit(features, labels)
        return np.mean([fitted.predict(bag) for bag in bags], 0)

    return estimate


def symbol_prevalence(examples: int):
    from abl_logic.quantify import estimate_prevalence
    from benchmarks.wide.logic import three_digit_kb

    kb, (_, results, _) = three_digit_kb(), inputs.three_digits(examples)
    return lambda: estimate_prevalence(kb, results)


def concepts(images: int, name: str):
    import torch
    from torch import nn

    from abl_logic import concepts, load_kb

    torch.manual_seed(0)
    kb, shapes = load_kb("scdb"), concepts.draw_shapes(max(images, 200))
    network = nn.Sequential(nn.Conv2d(1, 8, 5, 2), nn.ReLU(), nn.Conv2d(8, 16, 3, 2), nn.ReLU())
    options = {"training": concepts.Training(steps=200)}

    def data():
        activations = concepts.Activations(network, shapes.images, layers=nn.ReLU, grid=2)
        return concepts.ConceptData(activations, shapes.concepts)

    searches = {
        "exhaustive": lambda: concepts.exhaustive_search(data(), **options),
        "heuristic": lambda: concepts.heuristic_search(data(), kb, **options),
        "simultaneous": lambda: concepts.simultaneous_extraction(data(), **options),
        "abduced": lambda: concepts.abduced_extraction(data(), kb, shapes.classes, **options),
    }
    if name in searches:
        return searches[name]
    extractor, explainer = searches["exhaustive"]().extractor, concepts.Explainer(kb)
    if name == "occlusion":
        return lambda: concepts.occlusion_maps(extractor, shapes.images[:images])
    readings = [dict(zip(kb.attributes, row, strict=True)) for row in inputs.bits(images, len(kb.attributes))]
    return lambda: [explainer.explain(each, result=1) for each in readings]
