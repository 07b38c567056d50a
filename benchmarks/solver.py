"""The solver engine: queries a second on addition, and 9x9 Sudoku, which does not compile.

python -m benchmarks.solver
"""

import time

import numpy as np
from scipy.special import softmax

from abl_logic import load_kb
from benchmarks.common import best_seconds, print_table

rng = np.random.default_rng(1)


def addition_rows():
    kb = load_kb("addition", engine="solver")
    probs, sums = softmax(rng.normal(size=(64, 2, 10)), 2), rng.integers(10, size=(64, 2)).sum(1)
    for name, query in [
        ("abduce", kb.abduce),
        ("abduce(k=5)", lambda *batch: kb.abduce(*batch, 5)),
        ("marginals", kb.marginals),
    ]:
        yield f"`{name}`", len(sums) / best_seconds(lambda query=query: query(probs, sums))


def random_board() -> np.ndarray:
    rows, columns = (
        np.concatenate([3 * band + rng.permutation(3) for band in rng.permutation(3)]) for _ in "rc"
    )
    return rng.permutation(9)[(3 * rows[:, None] + rows[:, None] // 3 + columns) % 9].ravel()


def sudoku_rows():
    kb = load_kb("sudoku", engine="solver")
    kb.abduce(softmax(rng.normal(size=(1, 81, 9)), 2), budget=0.2)  # to start the solver
    for boost, boards, budget in (
        (2.9, 100, 0.1),
        (2.3, 100, 0.1),
        (1.72, 100, 0.1),
        (1.2, 10, 1),
        (0, 5, 0.5),
    ):
        right, times, proved, valid = [], [], 0, 0
        for _ in range(boards):
            board = random_board()
            probs = softmax(rng.normal(size=(81, 9)) + boost * np.eye(9)[board], 1)
            start = time.perf_counter()
            (answer,) = kb.abduce(probs[None], budget=budget)
            times.append(1e3 * (time.perf_counter() - start))
            right.append((probs.argmax(1) == board).mean())
            proved += answer.status == "optimal"
            valid += any(map(kb.consistent, answer.labels))
        yield (
            f"{np.mean(right):.0%}",
            f"{budget} s",
            boards,
            valid,
            proved,
            *np.percentile(times, [50, 90, 100]).tolist(),
        )


if __name__ == "__main__":
    print_table(["Two digits, batch 64", "Examples a second"], addition_rows())
    print_table(
        ["Cells right", "Budget", "Boards", "Valid", "Proved best", "Median, ms", "90%, ms", "Slowest, ms"],
        sudoku_rows(),
    )
