"""One timed training run for benchmarks.languages: LANGUAGE MNIST_FOLDER CACHE_FOLDER."""

import os
import sys
import time

import torch

from abl_logic import ABLModel, KBBase, Recipe, cnn, load_dataset, load_kb, make_bridge


class Sum(KBBase):
    def logic_forward(self, digits):
        return sum(digits)


def main(language: str, mnist: str, cache: str) -> None:
    os.environ["ABL_LOGIC_CACHE"] = cache
    torch.manual_seed(0)
    maker = Sum(
        {"digit": range(10)}, lengths=[2]
    )  # Making the examples is off the clock, and warms no solver.
    examples = load_dataset(mnist, maker).train
    recipe = Recipe.suited_to(len(examples), 2, epochs=0.6)
    model = ABLModel(recipe.wrap(cnn(examples.pool.shape, 10, recipe.width)))

    start = time.perf_counter()
    kb = Sum({"digit": range(10)}) if language == "py" else load_kb(f"addition.{language}")
    bridge = make_bridge("posterior", model, kb)
    bridge.train(
        examples.as_list_data(kb), loops=recipe.epochs, segment_size=recipe.batch_size, eval_interval=None
    )
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main(*sys.argv[1:])
