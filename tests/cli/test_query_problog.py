"""`abl-logic query` on ProbLog files."""

import json
from pathlib import Path

import pytest

from abl_logic.cli.query_problog import is_problog

LAWN = "0.5::rain. 0.2::hose.\nwet :- rain.\nwet :- hose.\n"


def test_each_query_gets_a_line_or_a_key(cli):
    Path("lawn.pl").write_text(LAWN + "evidence(wet). query(rain). query(wet).")
    assert cli("query lawn.pl").stdout == "rain:  0.83333333\nwet:   1\n"
    assert json.loads(cli("query lawn.pl --json").stdout) == pytest.approx({"rain": 5 / 6, "wet": 1})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LAWN, "asks for nothing"),
        (LAWN + "t(_)::fog. query(wet).", "lawn.pl:4: t(_) has no value yet"),
        ("nn(net, [X], Y, [0, 1]) :: bit(X, Y).", "with load_program"),
        (LAWN + "query(dry).", "unknown predicate dry/0"),
    ],
)
def test_a_file_that_has_no_answer_says_why(cli, text, message):
    Path("lawn.pl").write_text(text)
    assert message in cli("query lawn.pl", fails=True).stderr


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.pl", "wet. query(wet).", True),
        ("a.pl", "0.5::concept(a, b).", True),
        ("a.pl", "concept(bit, 0). query(a). % 0.5::a", False),
        ("a.lp", "query(a).", False),
    ],
)
def test_problog_is_told_from_a_knowledge_base(tmp_path, name, text, expected):
    (tmp_path / name).write_text(text)
    assert is_problog(str(tmp_path / name)) == expected
