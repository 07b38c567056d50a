import itertools
import random
import re

import numpy as np
import pytest
from click.testing import CliRunner

from abl_logic import InputError, KnowledgeError, hierarchy_kb, load_kb
from abl_logic.cli import main


@pytest.fixture
def load(tmp_path):
    def load(text, **options):
        (tmp_path / "rules.cnf").write_bytes(text.encode())
        return load_kb(tmp_path / "rules.cnf", **options)

    return load


def accepted(kb):
    rows = itertools.product([0, 1], repeat=len(kb.attributes))
    return {row for row in rows if kb.consistent(list(row))}


def models(variables, clauses):
    rows = itertools.product([0, 1], repeat=variables)
    return {row for row in rows if all(any(row[abs(each) - 1] == (each > 0) for each in c) for c in clauses)}


@pytest.mark.parametrize(
    "text",
    [
        "p cnf 4 2\n1 -2 0\n2 3 0\n",
        "\ufeffc by hand, é\r\nc\r\n\r\n  p  cnf\t4 2 \r\n1 -2 0\r\ncomment\r\n+2\t3 0 c last\r\n",
        "p cnf 4 2\r1\r-2 0 2\rc between\r3\r0",
        "p cnf 4 2\n 1 -2 0\n2 3 0\n%\n0\n\n",
        "p cnf 4 2\n1 -2 0\n2 3 0\n0\n",
        "p cnf 4 2\n1 -2 0\n2 3",
        "c 4 variables\nc 2 clauses\np cnf 4 3\n1 -2 1 0\n2 3 0\n4 -4 0\n",
    ],
)
def test_files_are_read_as_they_are_written(load, text):
    kb = load(text)
    assert kb.attributes == ("x1", "x2", "x3", "x4")
    assert accepted(kb) == models(4, [[1, -2], [2, 3]])


def test_random_clauses_keep_their_models_and_the_order_of_columns(load, engine):
    draw = random.Random(0)
    clauses = [[draw.choice([-1, 1]) * each for each in draw.sample(range(1, 12), 3)] for _ in range(25)]
    text = "p cnf 11 25\n" + "".join(f"{' '.join(map(str, each))} 0\n" for each in clauses)
    kb, expected = load(text, engine=engine), np.array(list(models(11, clauses)))
    assert kb.count() == len(expected)
    np.testing.assert_allclose(kb.marginals(np.full((1, 11), 0.5))[0], expected.mean(axis=0))


def test_no_clause_allows_everything_and_an_empty_one_nothing(load):
    assert load("p cnf 3 0").count() == 8
    assert load("p cnf 3 2\n1 0\n0\n").count() == 0


def test_comments_name_the_variables(load):
    kb = load("c 1 Car\nc 2$ Red-Light\nc 3 car\nc 4 not\nc 5 x1\nc 6 input\nc 7 猫\np cnf 7 1\n-1 2 0")
    assert kb.attributes == ("car", "red_light", "x3", "x4", "x5", "x6", "x7")
    assert kb.count() == 96


@pytest.mark.parametrize(
    "text, message",
    [
        ("", ":1: expected `p cnf"),
        ("c none\n1 2 0\n", ":2: expected `p cnf VARIABLES CLAUSES` before the clauses, not `1 2 0`"),
        ("p wcnf 2 1\n5 1 0\n", ":1: expected `p cnf"),
        ("p cnf 0 0\n", ":1: `p cnf 0 0` has 0 variables"),
        ("p cnf 99999999 0\n", "the range is 1 to"),
        ("p cnf 2 1\n\n1 -3 0\n", ":3: the literal -3 is out of range"),
        ("p cnf 2 1\n1, 2 0\n", ":2: `1,` is not a literal"),
        ("p cnf 2 1\n1 cat 0\n", ":2: `cat` is not a literal"),
        ("p cnf 2 1\np cnf 2 1\n", ":2: `p` is not a literal"),
        ("c\np cnf 2 2\n1 2\n-1 0\n", ":2: `p cnf 2 2` promises 2 clauses, but there are 1"),
        ("p cnf 2 1\n1 0\n2 0\n", ":3: `p cnf 2 1` promises 1 clauses, but there are 2"),
    ],
)
def test_mistakes_name_their_line(load, text, message):
    with pytest.raises(KnowledgeError, match=r"rules\.cnf.*" + re.escape(message)):
        load(text)


def test_check_names_the_lines_that_clash(tmp_path):
    (path := tmp_path / "rules.cnf").write_text("p cnf 3 4\n1 0\n2 3 0\n-1\n2 0\n-2 0\n")
    ended = CliRunner().invoke(main, ["check", str(path)])
    assert ended.exit_code == 1
    assert re.findall(r"rules\.cnf:(\d)", ended.output) == ["2", "4", "6"]


def test_road_r(outside):
    assert load_kb(outside / "data" / "road_r" / "requirements.cnf").count() == 4_985_868


def test_a_hierarchy_goes_by_names_or_by_indices():
    classes = ["Pet", "animal", "GO:7", "07"]
    named = hierarchy_kb(classes, [("Pet", "animal"), ("GO:7", "Pet"), ("GO:7", "07")])
    assert named.attributes == ("pet", "animal", "go_7", "x3")
    numbered = hierarchy_kb(np.int64(4), np.array([[0, 1], [2, 0], [2, 3]]))
    assert accepted(named) == accepted(numbered) == models(4, [[-1, 2], [-3, 1], [-3, 4]])


@pytest.mark.parametrize(
    "classes, links, message",
    [
        (0, [], "takes 1 to"),
        (["a", "b", "a"], [], "'a' is listed twice"),
        (2, [(0, 2)], "names 2, which is not among the classes"),
        (["a", "b"], {"a": "b"}, "must be a pair"),
    ],
)
def test_mistakes_in_a_hierarchy(classes, links, message):
    with pytest.raises(InputError, match=message):
        hierarchy_kb(classes, links)
