"""Learn handwritten digits and the rule that combines them, from results alone."""

import argparse
import math
import random

import torch

from abl_logic import ABLModel, ListData, Recipe, cnn, load_classes, load_kb, make_bridge

# The learner sees only the modes in the file, and the results.
TASKS = {
    "sum": ("pair_rule.lp", sum),
    "nine_if_odd": ("pair_rule.lp", lambda digits: digits[1] + 9 * (digits[0] % 2)),
    "difference": ("pair_rule.lp", lambda digits: digits[0] - digits[1]),
    "list_product": ("list_rule.lp", math.prod),
    "list_maximum": ("list_rule.lp", max),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("task", nargs="?", choices=TASKS, default="nine_if_odd")
parser.add_argument("--data", default="digits", help="a folder of MNIST's files, or mnist to download them")
parser.add_argument("--epochs", type=float, default=3)
parser.add_argument("--seed", type=int, default=0)
options = parser.parse_args()
print("Data:", "scikit-learn's built-in 8x8 digits" if options.data == "digits" else options.data)
random.seed(options.seed)
torch.manual_seed(options.seed)
modes, rule = TASKS[options.task]
kb, images = load_kb(modes), load_classes(options.data, seed=options.seed)


def examples(split, count):
    digits = [random.choices(range(10), k=random.choice(kb.lengths)) for _ in range(count)]
    return ListData(X=images.draw(digits, split), Y=[*map(rule, digits)])


train, test = examples("train", 3000), examples("test", 1000)
recipe = Recipe.suited_to(len(train), max(kb.lengths), options.epochs)
bridge = make_bridge("posterior", ABLModel(recipe.wrap(cnn(images.pool.shape, 10, recipe.width))), kb)
bridge.train(train, loops=recipe.epochs, segment_size=recipe.batch_size, shuffle=True, eval_interval=None)
print(bridge.learned)
print(f"Held out: {bridge.test(test)['reasoning_accuracy']:.2%} of results")
