from fractions import Fraction

import numpy as np
import pytest

from abl_logic import load_kb


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setenv("ABL_LOGIC_CACHE", str(tmp_path / "cache"))
    (tmp_path / "rule.lp").write_text("result((a, V), (frac(V, n), true)) :- v(0, V), not off.")
    (tmp_path / "kb.lp").write_text(
        '#const n = 2. concept(v, 1..3). inputs(1). #external off. #include "rule.lp".'
    )
    return tmp_path / "kb.lp"


def test_a_cached_diagram_gives_the_same_answers(path):
    fresh, cached = load_kb(path), load_kb(path)
    assert ("cached" in fresh.engine_reason, "cached" in cached.engine_reason) == (False, True)
    assert cached.deduce([3]) == fresh.deduce([3]) == {("a", 3): (Fraction(3, 2), True)}
    assert cached.count({("a", 3): (Fraction(3, 2), True)}, facts=["off"]) == 0
    (file,) = (path.parent / "cache" / "diagrams").iterdir()
    with np.load(file, allow_pickle=False) as arrays:
        assert all(arrays[name].dtype.kind in "iu" for name in arrays)


def test_anything_that_changes_the_answers_changes_the_key(path):
    load_kb(path)
    assert load_kb(path, constants={"n": 3}).deduce([3]) == {("a", 3): (1, True)}
    assert load_kb(path, columns=[3, 2, 1]).deduce([3]) == {("a", 3): (Fraction(3, 2), True)}
    (path.parent / "rule.lp").write_text("result(V) :- v(0, V), not off.")
    assert load_kb(path).deduce([3]) == 3


def test_a_damaged_file_is_compiled_again(path):
    expected = load_kb(path).deduce([3])
    (file,) = (path.parent / "cache" / "diagrams").iterdir()
    whole = file.read_bytes()
    for damaged in (b"", whole[:500], whole[:200] + b"x" + whole[201:]):
        file.write_bytes(damaged)
        kb = load_kb(path)
        assert ("cached" in kb.engine_reason, kb.deduce([3])) == (False, expected)


def test_a_cache_that_cannot_be_written_is_no_error(path):
    (path.parent / "cache").write_text("a file where the folder should be")
    assert load_kb(path).count() == 3
