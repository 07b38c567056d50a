import math

import numpy as np
import pytest

from abl_logic import load_classes, load_kb
from examples import sudoku


@pytest.mark.parametrize(
    ("size", "count", "engine", "method"), [(4, 400, "compiled", "posterior"), (9, 40, "solver", "abl")]
)
def test_the_rules_teach_digits_and_correct_boards(size, count, engine, method):
    kb = load_kb("sudoku", constants={"size": size}, engine=engine)
    boards = sudoku.solve(kb, sudoku.generate(size, count))
    rows, side = boards.reshape(-1, size, size), math.isqrt(size)
    boxes = boards.reshape(-1, side, side, side, side).swapaxes(2, 3).reshape(rows.shape)
    for units in rows, rows.swapaxes(1, 2), boxes:
        assert (np.sort(units) == np.arange(1, size + 1)).all()

    before, after = sudoku.learn(kb, boards, load_classes("digits"), method, epochs=2, seed=0)
    assert after["symbol_accuracy"] > max(0.97, before["symbol_accuracy"])
    assert before["board_accuracy"] < after["board_accuracy"] <= after["corrected_board_accuracy"]
    assert after["corrected_board_accuracy"] > 0.9


def test_puzzles_are_read_once_each_and_a_bad_line_is_named(tmp_path):
    path, puzzle = tmp_path / "puzzles.csv", "5" + "0" * 79 + "7"
    path.write_text(f"name,board\r\n1.png,{puzzle},1\r\n\r\n{puzzle.replace('0', '.')}\r\n", "utf-8-sig")
    assert sudoku.read([path]).reshape(-1, 81).tolist() == [list(map(int, puzzle))]
    path.write_text(f"{puzzle}\n{puzzle[1:]}\n")
    with pytest.raises(ValueError, match="line 2"):
        sudoku.read([path])
    path.write_text("name,board\n")
    with pytest.raises(ValueError, match="no puzzle"):
        sudoku.read([path])
