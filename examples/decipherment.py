"""Learn four symbols and an unknown operation together, from equations marked true or false."""

import argparse
import operator
import random

import torch

from abl_logic import ABLModel, ListData, Recipe, cnn, load_classes, load_kb, make_bridge

OPERATIONS = {"add": operator.add, "xor": operator.xor}
DIGIT_FOR = {"0": 0, "1": 1, "+": 2, "=": 3}  # The handwritten digit that stands for each symbol.
SEEN = range(5, 11)  # The lengths of the training equations.


def equation(operation, lengths, holds):
    """A false equation has a wrong result of the right length, so that only its digits give it away."""
    while True:
        a, b = ("".join(random.choices("01", k=random.randint(1, max(lengths) // 2))) for _ in range(2))
        c = f"{operation(int(a, 2), int(b, 2)):0{max(len(a), len(b))}b}"
        mistake = 0 if holds else random.randrange(1, 2 ** len(c))
        if len(text := f"{a}+{b}={int(c, 2) ^ mistake:0{len(c)}b}") in lengths:
            return text


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("operation", nargs="?", choices=OPERATIONS, default="add")
parser.add_argument("--data", default="digits", help="a folder of MNIST's files, or mnist to download them")
parser.add_argument("--longest", type=int, choices=range(11, 21), default=16, help="of the test equations")
parser.add_argument("--epochs", type=float, default=6)
parser.add_argument("--wrong", type=float, default=0, help="the share of training marks that are flipped")
parser.add_argument("--seed", type=int, default=0)
options = parser.parse_args()
print("Data: random equations in", "the built-in 8x8 digits" if options.data == "digits" else options.data)
random.seed(options.seed)
torch.manual_seed(options.seed)
images = load_classes(options.data, seed=options.seed)


def examples(split, lengths, count=1000):
    truths = [True, False] * (count // 2)
    equations = [equation(OPERATIONS[options.operation], lengths, holds) for holds in truths]
    return ListData(X=images.draw([[DIGIT_FOR[s] for s in e] for e in equations], split), Y=truths)


train, test = examples("train", SEEN), examples("test", range(SEEN.stop, options.longest + 1))
train.Y = [holds != (random.random() < options.wrong) for holds in train.Y]
kb = load_kb("decipherment.lp", constants={"longest": options.longest})
recipe = Recipe.suited_to(len(train), max(SEEN), options.epochs, batch_size=25)
model = ABLModel(recipe.wrap(cnn(images.pool.shape, len(DIGIT_FOR), recipe.width)))
bridge = make_bridge("posterior", model, kb)
bridge.train(train, loops=recipe.epochs, segment_size=recipe.batch_size, shuffle=True, eval_interval=None)
print(bridge.learned)
right = bridge.test(test)["reasoning_accuracy"]
print(f"Held out: {right:.2%} of equations of {SEEN.stop} to {options.longest} symbols")
