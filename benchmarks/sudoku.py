"""9x9 Sudoku, which does not compile."""

import numpy as np
import torch
from scipy.special import softmax

from abl_logic import SemanticLoss, cnn, load_classes, load_kb
from benchmarks.harness import Row, comparison, data, once, sized

TRAIN_BOARDS, TEST_BOARDS, BOARDS_A_STEP = 3000, 1000, 8


def random_board(random):
    rows, columns = (
        np.concatenate([3 * at + random.permutation(3) for at in random.permutation(3)]) for _ in "rc"
    )
    return random.permutation(9)[(3 * rows[:, None] + rows[:, None] // 3 + columns) % 9].ravel()


@comparison
def best_board():
    """The likeliest valid board, one at a time. The budget is by the clock, even under --cpu."""
    kb, random = load_kb("sudoku", engine="solver"), np.random.default_rng(1)
    for _ in range(2):  # to start the solver
        kb.abduce(softmax(random.normal(size=(1, 81, 9)), 2), budget=0.2)
    for boost, count, budget in [(2.9, 100, 0.1), (1.72, 100, 0.1), *sized([], [(1.2, 10, 1), (0, 5, 0.5)])]:
        boards = np.array([random_board(random) for _ in range(count)])
        probs = softmax(random.normal(size=(count, 81, 9)) + boost * np.eye(9)[boards], 2)
        seconds, answers = once(lambda: [kb.abduce(each[None], budget=budget)[0] for each in probs])
        assert all(kb.consistent(labels) for answer in answers for labels in answer.labels)
        size = f"{count} boards, {(probs.argmax(2) == boards).mean():.0%} of cells right"
        yield Row(
            f"proved best in {budget} s", size, np.mean([each.status == "optimal" for each in answers]), "%"
        )
        yield Row("a board", size, seconds / count)


@comparison(slow=True)
def satnet():
    """No clue is ever labelled: a board gives images of its clues, and its other cells solved."""
    texts = np.loadtxt(data("sudoku/satnet_solved.csv.gz"), "U81", delimiter=",", skiprows=1)
    boards, solutions = texts.view("U1").astype(int).reshape(-1, 2, 81).swapaxes(0, 1)
    torch.manual_seed(0)
    kb, digits, images = load_kb("sudoku"), load_classes(data("mnist")), np.zeros(boards.shape, int)
    train, test = np.arange(TRAIN_BOARDS), np.arange(len(boards))[-TEST_BOARDS:]
    for split, rows in ("train", slice(TRAIN_BOARDS)), ("test", slice(-TEST_BOARDS, None)):
        is_clue = boards[rows] > 0
        images[rows][is_clue] = digits.draw([boards[rows][is_clue]], split, 0).table[0]
    network, loss, steps = cnn(digits.pool.shape, 9), SemanticLoss(kb), train.reshape(-1, BOARDS_A_STEP)
    optimizer = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, len(steps))

    def log_probs(rows):
        """An empty cell may hold anything."""
        logits, is_clue = torch.zeros(len(rows), 81, 9), boards[rows] > 0
        logits[torch.from_numpy(is_clue)] = network(digits.pool[images[rows][is_clue]]).float()
        return logits.log_softmax(2)

    def solved(row):
        return [f"clue({at // 9},{at % 9},{solutions[row, at]})" for at in np.flatnonzero(boards[row] == 0)]

    def learn():
        for rows in steps:
            optimizer.zero_grad()
            loss(log_probs(rows), log=True, facts=[*map(solved, rows)], approximate=True).backward()
            optimizer.step()
            schedule.step()

    yield Row("training", f"{TRAIN_BOARDS:,} boards", once(learn).seconds)
    network.eval()
    with torch.no_grad():
        answers = kb.abduce(torch.cat([*map(log_probs, np.split(test, 50))]), log=True)
    right = [
        answer.labels == [truth] for answer, truth in zip(answers, solutions[test].tolist(), strict=True)
    ]
    yield Row(
        "boards solved", f"{TEST_BOARDS:,} boards", np.mean(right), "%", "published, rules learned too", 0.935
    )
