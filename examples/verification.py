"""Learn digits with no labels and no results: all that is known of an example is that it obeys the rules."""

import argparse

import torch

from abl_logic import ABLModel, ListData, Recipe, cnn, load_dataset, load_kb, make_bridge

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("task", nargs="?", choices=["equation", "sorted"], default="equation")
parser.add_argument("--base", type=int, choices=range(2, 11), default=10)
parser.add_argument("--method", choices=["posterior", "verification"], default="posterior")
parser.add_argument("--data", default="digits", help="a folder of MNIST's files, or mnist to download them")
parser.add_argument("--epochs", type=float)
parser.add_argument("--seed", type=int, default=0)
options = parser.parse_args()
print("Data:", "scikit-learn's built-in 8x8 digits" if options.data == "digits" else options.data)
torch.manual_seed(options.seed)

kb = load_kb(f"{options.task}.lp", constants={"base": options.base})
data = load_dataset(options.data, kb, seed=options.seed)  # Rows of images whose digits obey the rules.
train = ListData(X=data.train.as_list_data(kb).X)  # Training sees those images and nothing else.

recipe = Recipe.suited_to(len(train), max(kb.lengths), options.epochs)
model = ABLModel(recipe.wrap(cnn(data.train.pool.shape, options.base, recipe.width)))
# Reading every example as 0 + 0 = 00 would obey the rules too. The prior asks for all digits to be used.
bridge = make_bridge(options.method, model, kb, prior="uniform")
bridge.train(train, loops=recipe.epochs, segment_size=recipe.batch_size, shuffle=True, eval_interval=None)

scores = bridge.test(data.test.as_list_data(kb), correct=True)
as_read, corrected = scores["symbol_accuracy"], scores["corrected_symbol_accuracy"]
print(f"Held out: {as_read:.2%} of digits, {corrected:.2%} once the rules have corrected them")
