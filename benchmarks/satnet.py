"""Visual Sudoku with no clue ever labelled: a board gives images of its clues, and its other cells solved.

python -m benchmarks.satnet satnet_solved.csv.gz --data mnist

The file has a header, and then `board,solution` with 81 digits each. Its last 1,000 boards are the test.
"""

import argparse
import time

import numpy as np
import torch

from abl_logic import SemanticLoss, cnn, load_classes, load_kb
from benchmarks.common import print_table

TEST_BOARDS, BOARDS_A_STEP = 1000, 8


def log_probs(network, digits, boards, images):
    """An empty cell may hold anything."""
    logits = torch.zeros(*boards.shape, 9)
    logits[torch.from_numpy(boards > 0)] = network(digits.pool[images[boards > 0]]).float()
    return logits.log_softmax(2)


def dealt(digits, boards, split, seed):
    images = np.zeros(boards.shape, int)
    images[boards > 0] = digits.draw([boards[boards > 0]], split, seed).table[0]
    return images


def train(kb, digits, boards, solutions, seed):
    torch.manual_seed(seed)
    network, loss, images = cnn(digits.pool.shape, 9), SemanticLoss(kb), dealt(digits, boards, "train", seed)
    steps = np.array_split(np.arange(len(boards)), len(boards) // BOARDS_A_STEP)
    optimizer = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, len(steps))
    for rows in steps:
        solved = [
            [f"clue({at // 9},{at % 9},{solutions[row, at]})" for at in np.flatnonzero(boards[row] == 0)]
            for row in rows
        ]
        read = log_probs(network, digits, boards[rows], images[rows])
        optimizer.zero_grad()
        loss(read, log=True, facts=solved, approximate=True).backward()
        optimizer.step()
        schedule.step()
    return network.eval(), loss.skipped


def row(kb, digits, boards, solutions, count, seed):
    start = time.perf_counter()
    network, skipped = train(kb, digits, boards[:-TEST_BOARDS][:count], solutions, seed)
    seconds, boards, solutions = time.perf_counter() - start, boards[-TEST_BOARDS:], solutions[-TEST_BOARDS:]
    parts = zip(np.split(boards, 50), np.split(dealt(digits, boards, "test", seed), 50), strict=True)
    with torch.no_grad():
        read = torch.cat([log_probs(network, digits, *part) for part in parts])
    misread = (read.argmax(2).numpy() + 1 != boards) & (boards > 0)
    answers = kb.abduce(read, log=True)
    solved = [answer.labels == [truth] for answer, truth in zip(answers, solutions.tolist(), strict=True)]
    shares = 1 - misread.sum() / (boards > 0).sum(), 1 - misread.any(1).mean(), np.mean(solved)
    return count, seconds, skipped, *(f"{share:.1%}" for share in shares)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("boards")
    parser.add_argument("--data", default="mnist", help="a folder of MNIST's files, or mnist to fetch them")
    parser.add_argument("--train", type=int, default=3000, help="boards to train on, once each")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    texts = np.loadtxt(options.boards, "U81", delimiter=",", skiprows=1)
    tables = texts.view("U1").astype(int).reshape(-1, 2, 81).swapaxes(0, 1)
    print_table(
        ["Boards", "Training, s", "Skipped", "Clues read", "Boards with every clue read", "Boards solved"],
        [row(load_kb("sudoku"), load_classes(options.data), *tables, options.train, options.seed)],
    )
