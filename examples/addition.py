"""Learn handwritten digits from sums alone, with rules in ASP or in Prolog."""

import argparse

import torch

from abl_logic import ABLModel, Recipe, cnn, load_dataset, load_kb, make_bridge

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("kb", nargs="?", default="addition.lp", help="or addition.pl, long_addition.{lp,pl}")
parser.add_argument("--digits", type=int, help="the length of each number in a long addition")
parser.add_argument("--data", default="digits", help="a folder of MNIST's files, or mnist to download them")
parser.add_argument("--epochs", type=float)
parser.add_argument("--seed", type=int, default=0)
options = parser.parse_args()
print("Data:", "scikit-learn's built-in 8x8 digits" if options.data == "digits" else options.data)
torch.manual_seed(options.seed)

kb = load_kb(options.kb, constants=None if options.digits is None else {"digits": options.digits})
data = load_dataset(options.data, kb, seed=options.seed)  # The digits' labels serve only to test.
recipe = Recipe.suited_to(len(data.train), max(kb.lengths), options.epochs)
model = ABLModel(recipe.wrap(cnn(data.train.pool.shape, len(kb.concepts["digit"]), recipe.width)))
bridge = make_bridge("posterior" if kb.engine == "compiled" else "a3bl", model, kb)
train, test = data.train.as_list_data(kb), data.test.as_list_data(kb)
bridge.train(train, loops=recipe.epochs, segment_size=recipe.batch_size, shuffle=True, eval_interval=None)
scores = bridge.test(test)
print(f"Held out: {scores['symbol_accuracy']:.2%} of digits, {scores['reasoning_accuracy']:.2%} of sums")
