"""CLEVR: learn the colour, shape, size and material of objects from the answers to questions about scenes.

python examples/scenes.py --data clevr

The folder holds scenes_train, scenes_val, questions_train and questions_val, each a .jsonl.gz. There are no
images: the objects are DRAWN here, and each training question is also asked of other training scenes.

The data is CatherineWong/too_clevr on GitHub (Johnson et al., 2017), one JSON object a line. A scene has
`scene`, a number; `objects`, each with its four attributes; and `relations`: by way, for each object those
that lie that way. A question has `scene`, `answer` and `program`, with steps such as ["filter_color", [0],
["red"]]. --tune holds out a fifth of the training scenes.
"""

import argparse
import gzip
import json
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import ImageColor
from torch import nn

from abl_logic import ABLModel, ListData, Recipe, cnn, load_kb, make_bridge

SIDE = 20


def read(path):
    return [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]


def draw(thing, random):
    """One object on a noisy floor, in a random place and light. Metal has a highlight."""
    radius = {"small": 0.4, "large": 0.7}[thing["size"]] * random.uniform(0.9, 1.1)
    y, x = (np.mgrid[-1 : 1 : SIDE * 1j, -1 : 1 : SIDE * 1j] + random.uniform(-0.2, 0.2, (2, 1, 1))) / radius
    inside = {
        "cube": np.maximum(abs(x), abs(y)) < 0.9,
        "sphere": np.hypot(x, y) < 1,
        "cylinder": np.hypot(x / 0.65, np.maximum(abs(y) - 0.8, 0) / 0.3) < 1,
    }[thing["shape"]]
    colour = np.reshape(ImageColor.getrgb(thing["color"]), (3, 1, 1)) / 255 * (0.8 - 0.2 * y)
    shine = (thing["material"] == "metal") * np.exp(-8 * ((x + 0.2) ** 2 + (y + 0.4) ** 2))
    pixels = np.where(inside, colour + shine, 0.1) * random.uniform(0.8, 1.2)
    return random.normal(pixels, 0.05).clip(0, 1).astype(np.float32)


def facts_of(program, scene):
    """["filter_color", [0], ["red"]] is filter(color,red,0). Only the ways that are asked about matter."""
    facts = []
    for number, (operation, earlier, values) in enumerate(program):
        name, *concept = [operation] if operation.endswith("_than") else operation.split("_")
        arguments = ",".join(map(str, [*concept, *values, *earlier]))
        facts.append(f"step({number},{name}({arguments}))" if arguments else f"step({number},{name})")
        for way in values if name == "relate" else ():
            facts += [f"lies({way},{i},{j})" for i, row in enumerate(scene["relations"][way]) for j in row]
    return facts


def labels_of(kb, scene):
    return {concept: [thing[concept] for thing in scene["objects"]] for concept in kb.concepts}


def more_questions(kb, questions, scenes, tries, random):
    """(scene, facts, answer): each question in its own layout, with the objects of other scenes as large."""
    sizes = {number: len(scene["objects"]) for number, scene in scenes.items()}
    for number, facts, _ in questions:
        others = [other for other, size in sizes.items() if size == sizes[number]]
        for other in random.permutation(others)[:tries].tolist():
            if kb.consistent(labels := labels_of(kb, scenes[other]), facts=facts):
                yield other, facts, kb.deduce(labels, facts=facts)


class Reader(nn.Module):
    """One small network for the four concepts."""

    def __init__(self, kb):
        super().__init__()
        self.sizes = {concept: len(values) for concept, values in kb.concepts.items()}
        self.layers = cnn((3, SIDE, SIDE), sum(self.sizes.values()))

    def forward(self, images):
        return dict(zip(self.sizes, self.layers(images).split(list(self.sizes.values()), 1), strict=True))


def learn(questions, images, epochs):
    kb = load_kb("scenes", constants={"guess": 1})
    numbers, facts, answers = map(list, zip(*questions, strict=True))
    recipe = Recipe.suited_to(len(questions), 10, epochs, batch_size=32)
    network = recipe.wrap(Reader(kb))
    make_bridge("posterior", ABLModel(network), kb).train(
        ListData(X=[list(images[number]) for number in numbers], Y=answers, facts=facts),
        loops=epochs,
        segment_size=recipe.batch_size,
        shuffle=True,
        eval_interval=None,
    )
    return network


def score(kb, network, questions, scenes, images):
    """The shares of attributes and of answers that are right."""
    seen, right = {}, []
    for number, scene in scenes.items():
        columns = network.predict(X=images[number])
        seen[number] = {name: [values[at] for at in columns[name]] for name, values in kb.concepts.items()}
        right += [np.equal(seen[number][name], true) for name, true in labels_of(kb, scene).items()]
    answers = [
        kb.consistent(seen[number], facts=facts) and kb.deduce(seen[number], facts=facts) == answer
        for number, facts, answer in questions
    ]
    return np.concatenate(right).mean(), np.mean(answers)


def load(folder, split, keep, random):
    scenes = {s["scene"]: s for s in read(folder / f"scenes_{split}.jsonl.gz") if keep(s["scene"])}
    questions = [
        (q["scene"], facts_of(q["program"], scenes[q["scene"]]), q["answer"])
        for q in read(folder / f"questions_{split}.jsonl.gz")
        if keep(q["scene"])
    ]
    images = {n: np.stack([draw(thing, random) for thing in s["objects"]]) for n, s in scenes.items()}
    return questions, scenes, images


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the folder of scenes and questions")
    parser.add_argument("--tries", type=int, default=20, help="other scenes to ask each question of")
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--tune", action="store_true", help="score on a fifth of the training scenes")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(arguments)
    kb = load_kb("scenes", engine="solver")  # To answer for known labels, nothing need be compiled.
    random, tune = np.random.default_rng(options.seed), options.tune
    torch.manual_seed(options.seed)
    try:
        questions, scenes, images = load(options.data, "train", lambda n: not tune or n % 5, random)
        test = load(options.data, "train" if tune else "val", lambda n: not tune or n % 5 == 0, random)
    except (OSError, EOFError, ValueError, KeyError) as error:
        sys.exit(f"{options.data}: {type(error).__name__}: {error}; --help says what the folder should hold")
    made = list(more_questions(kb, questions, scenes, options.tries, random))
    print(f"Training on {len(questions):,} given and {len(made):,} made questions, with DRAWN objects")
    attributes, answers = score(kb, learn(questions + made, images, options.epochs), *test)
    print(f"{len(test[1])} unseen scenes: {attributes:.2%} of attributes, {answers:.2%} of answers are right")
    return attributes, answers


if __name__ == "__main__":
    main()
