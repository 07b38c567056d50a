"""Learn 13 symbols from the values of formulas such as 7 - 2 / 3, of 1 to 7 symbols.

--data names a folder that holds, at any depth:

- expr_train.json and expr_test.json, gzipped or not: the formulas of HWF (Li et al., 2020). On GitHub they
  are data/expr_train_org.json in AbductiveLearning/ABLSim and data/expr_test.json in nithin803/ngs.
- symbols.npz: the Basic Handwritten Math Symbols Dataset (wblachowski/bhmsds on GitHub), with `images` [n,
  28, 28] in grey, and as `labels` each file's name up to its last hyphen. A fifth is held out.

These are not HWF's own images, so the figures cannot be compared with published ones.
"""

import argparse
import gzip
import json
import random
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont

from abl_logic import ABLModel, ListData, Recipe, cnn, load_classes, load_kb, make_bridge

CLASS_OF = {"+": "plus", "-": "minus", "*": "dot", "/": "slash"}  # As symbols.npz names them.
BATCH = 36  # Formulas a step.


def symbols(formula):
    return [int(symbol) if symbol.isdigit() else symbol for symbol in formula]


def real_data(folder, split, seed):
    """The HWF formulas of a split, written with that split's share of the handwritten symbols."""

    def find(pattern):
        return min(folder.rglob(pattern), default=None) or sys.exit(f"there is no {pattern} under {folder}")

    path = find(f"expr_{split}.json*")
    rows = json.loads(gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes())
    images = load_classes(find("symbols.npz"), seed=seed)
    X = images.draw([[CLASS_OF.get(symbol, symbol) for symbol in row["expr"]] for row in rows], split, seed)
    labels = [symbols(row["expr"]) for row in rows]
    return ListData(X=X, gt_pseudo_label=labels, Y=[row["res"] for row in rows])


def generated_data(kb, count):
    """Random formulas in Pillow's own font, each symbol turned, moved and speckled."""
    font = ImageFont.load_default(20)

    def picture(symbol):
        image = Image.new("F", (28, 28))
        ImageDraw.Draw(image).text((14, 14), str(symbol), 1, font, anchor="mm")
        image = image.rotate(random.uniform(-20, 20), translate=random.choices(range(-3, 4), k=2))
        return torch.tensor(np.array(image))[None] + 0.2 * torch.randn(1, 28, 28)

    lengths = random.choices([1, 3, 5, 7], weights=[1, 1, 2, 6], k=count)  # The shares in HWF.
    formulas = [symbols(random.choice("+-*/" if at % 2 else "123456789") for at in range(n)) for n in lengths]
    X = [list(map(picture, formula)) for formula in formulas]
    return ListData(X=X, gt_pseudo_label=formulas, Y=list(map(kb.deduce, formulas)))


def learn(kb, train, epochs, **options):
    """Unless `options` say otherwise, only the images and the values are trained on."""
    recipe = Recipe.suited_to(len(train), max(kb.lengths), epochs, BATCH)
    network = cnn(train.X[0][0].shape, len(kb.concepts["symbol"]), recipe.width)
    bridge = make_bridge("posterior", ABLModel(recipe.wrap(network)), kb)
    bridge.train(train, loops=epochs, segment_size=BATCH, shuffle=True, eval_interval=None, **options)
    return bridge


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kb", nargs="?", default="formula.lp", help="or formula.pl")
    parser.add_argument("--data", type=Path, help="a folder with expr_{train,test}.json and symbols.npz")
    parser.add_argument("--epochs", type=float, default=2)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print("Data:", options.data or "generated formulas in a printed font, with noise")
    random.seed(options.seed)
    torch.manual_seed(options.seed)

    kb = load_kb(options.kb)
    if options.data:
        train, test = (real_data(options.data, split, options.seed) for split in ("train", "test"))
    else:
        train, test = generated_data(kb, 5000), generated_data(kb, 500)
    scores = learn(kb, train, options.epochs).test(test, correct=True)
    print(
        f"Held out: {scores['symbol_accuracy']:.2%} of symbols, {scores['reasoning_accuracy']:.2%} of values"
    )
    print(
        f"Read as the likeliest well-formed formula: {scores['corrected_reasoning_accuracy']:.2%} of values"
    )


if __name__ == "__main__":
    main()
