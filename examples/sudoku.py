"""Visual Sudoku: learn to read digits from one labelled board, many unlabelled ones, and the rules.

python examples/sudoku.py
python examples/sudoku.py --data mnist --puzzles neurasp_boards.csv newspaper_boards.csv

Every board is filled in, with a handwritten digit in each cell. No test image is seen in training.

--puzzles takes files with one 9x9 puzzle a line: 81 digits, with 0 or . for a blank. Baptiste Wicht's
wichtounet/sudoku_dataset and azreasoners/NeurASP on GitHub have some.
"""

import argparse
import math
import re
import sys
from pathlib import Path

import numpy as np
import torch

from abl_logic import (
    ABLModel,
    BaseMetric,
    ListData,
    Recipe,
    SymbolAccuracy,
    cnn,
    load_classes,
    load_kb,
    make_bridge,
)


class WholeBoards(BaseMetric):
    def process(self, chunk):
        self.results += np.equal(chunk.pred_pseudo_label, chunk.gt_pseudo_label).all(1).tolist()

    def compute_metrics(self):
        return {"board_accuracy": float(np.mean(self.results))}


def generate(size, count):
    """Puzzles whose clues fill the boxes on the diagonal at random. A blank is 0."""
    random, side = np.random.default_rng(0), math.isqrt(size)
    puzzles = np.zeros((count, size, size), int)
    for puzzle in puzzles:
        for at in range(0, size, side):
            puzzle[at : at + side, at : at + side] = 1 + random.permutation(size).reshape(side, side)
    return puzzles


def read(paths):
    """The distinct 9x9 puzzles, shuffled. Each line but a header has 81 digits, with 0 or . for a blank."""
    texts = set()
    for path in paths:
        for number, line in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), start=1):
            if found := re.search(r"(?<![0-9.])[0-9.]{81}(?![0-9.])", line):
                texts.add(found[0].replace(".", "0"))
            elif line.strip() and (number > 1 or re.search("[0-9.]{9}", line)):
                raise ValueError(f"{path}, line {number} has no puzzle of 81 digits")
    if not texts:
        raise ValueError(f"there is no puzzle in {', '.join(map(str, paths))}")
    puzzles = np.array([list(text) for text in sorted(texts)], int).reshape(-1, 9, 9)
    return np.random.default_rng(0).permutation(puzzles)


def solve(kb, puzzles):
    """Abduction with no preference among digits, and the clues as facts, fills in each puzzle that it can."""
    size = puzzles.shape[1]
    clues = [[f"clue({r}, {c}, {digit})" for (r, c), digit in np.ndenumerate(p) if digit] for p in puzzles]
    answers = kb.abduce(np.full((len(puzzles), size * size, size), 1 / size), facts=clues)
    return np.array([answer.labels[0] for answer in answers if answer.labels])


def learn(kb, boards, digits, method, epochs, seed):
    """The test scores after one labelled board, and after the unlabelled boards too."""
    if len(boards) < 4:
        raise ValueError(f"only {len(boards)} puzzles have a solution; it takes 4 to train and test")
    train, test = (
        ListData(X=digits.draw(part, split, seed), gt_pseudo_label=part)
        for split, part in zip(["train", "test"], np.split(boards, [len(boards) * 7 // 10]), strict=True)
    )
    labelled, unlabelled = train[:1], ListData(X=train[1:].X)
    torch.manual_seed(seed)
    network = cnn(digits.pool.shape, len(kb.concepts["digit"]))

    def fit(data, epochs, **supervision):
        recipe = Recipe.suited_to(len(data), boards.shape[1], epochs)
        model = ABLModel(recipe.wrap(network, augment=True))
        bridge = make_bridge(method, model, kb, metric_list=[SymbolAccuracy(), WholeBoards()])
        steps = {"loops": epochs, "segment_size": recipe.batch_size, "shuffle": True}
        bridge.train(data, eval_interval=None, **steps, **supervision)
        return bridge.test(test, correct=True)

    before = fit(labelled, 100, use_supervised_data=True, recover=False)
    return before, fit(unlabelled, epochs, label_data=labelled)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", default="digits", help="a folder of MNIST's files, or mnist to fetch them")
    parser.add_argument("--puzzles", type=Path, nargs="+", help="files of 9x9 puzzles, one a line")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(arguments)
    digits = load_classes(options.data)
    print("Data:", "scikit-learn's built-in 8x8 digits" if options.data == "digits" else options.data)
    large = read(options.puzzles) if options.puzzles else generate(9, 200)

    # The 288 boards of size 4 compile, so learning can weigh them all. At size 9 a solver finds the best.
    for puzzles, engine, method in (generate(4, 2000), "compiled", "posterior"), (large, "solver", "abl"):
        size = puzzles.shape[1]
        kb = load_kb("sudoku", constants={"size": size}, engine=engine)
        boards = solve(kb, puzzles)
        origin = "given" if options.puzzles and size == 9 else "generated"
        print(f"{size}x{size}, {engine}: {len(boards)} of {len(puzzles)} {origin} puzzles have a solution")
        scores = learn(kb, boards, digits, method, options.epochs, options.seed)
        for name, score in zip(["one labelled board", "and the rules"], scores, strict=True):
            print(
                f"  {name:19} digits {score['symbol_accuracy']:6.1%}, whole boards "
                f"{score['board_accuracy']:6.1%}, after correction {score['corrected_board_accuracy']:6.1%}"
            )


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError) as error:
        sys.exit(str(error))
