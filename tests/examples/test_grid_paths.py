import numpy as np
import pytest

from abl_logic import load_kb
from examples import grid_paths

ALONG_ROWS = [(node, node + 1) for node in range(16) if node % 4 < 3]
DOWN_COLUMNS = [(4 * row + column, 4 * row + column + 4) for column in range(4) for row in range(3)]


@pytest.fixture(scope="module")
def kb():
    return load_kb("grid_paths")


@pytest.fixture(scope="module")
def problems(kb):
    return grid_paths.generate(kb, 4000, 0)


def walks(problem):
    """Every simple path between the ends, as a set of edges, by depth-first search."""

    def extend(nodes, edges):
        if nodes[-1] == problem.ends[1]:
            yield frozenset(edges)
            return
        for edge, pair in enumerate(ALONG_ROWS + DOWN_COLUMNS):
            if nodes[-1] in pair and edge not in problem.removed and sum(pair) - nodes[-1] not in nodes:
                yield from extend([*nodes, sum(pair) - nodes[-1]], [*edges, edge])

    return set(extend(problem.ends[:1], []))


def test_the_rules_accept_exactly_the_simple_paths(kb, problems):
    assert kb.count(facts=["end(0)", "end(15)"]) == 184
    for problem in problems[:100]:
        paths = walks(problem)
        assert kb.count(facts=problem.facts()) == len(paths)
        assert set(map(frozenset, problem.shortest)) == {p for p in paths if len(p) == min(map(len, paths))}


def test_the_semantic_loss_helps_and_correction_always_gives_a_path(kb, problems):
    solved, test, exact = problems[:400], problems[400:700], []
    unsolved = [problem._replace(shortest=[]) for problem in problems[700:]]
    for weight in 0, 0.5:
        labellings = grid_paths.predict(kb, grid_paths.train(kb, solved, unsolved, weight, 700, 0), test)
        exact.append(grid_paths.score(kb, labellings["raw"], test)[0])
        for labels, problem in zip(labellings["corrected"], test, strict=True):
            assert frozenset(np.flatnonzero(labels)) in walks(problem)
    assert exact[1] > exact[0] + 0.1


@pytest.mark.parametrize("line", ["3,0-1", "0,0-1,0", "3,0-99,0", "3,0-1,0-99", "removed,ends,path"])
def test_a_bad_line_is_named(tmp_path, line):
    path = tmp_path / "paths.data"
    path.write_text(f",0-1,0\r\n3-4,0-2,0-1\r\n{line}\r\n", "utf-8-sig")
    with pytest.raises(SystemExit, match="line 3"):
        grid_paths.main(["--data", str(path)])


def test_the_published_paths_are_the_shortest(kb, outside):
    problems = grid_paths.read(kb, outside / "data/grid_paths/shortestPath.data")
    assert len(problems) == 1610
    for problem in problems[::20]:
        paths = walks(problem)
        assert set(map(frozenset, problem.shortest)) == {p for p in paths if len(p) == min(map(len, paths))}
