import runpy
from fractions import Fraction
from pathlib import Path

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
    load_kb(path, constants={"n": 3})
    (other,) = set(file.parent.iterdir()) - {file}
    flipped = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in range(6, len(whole), 401)]
    for damaged in (b"", whole[:500], whole + b"x", other.read_bytes(), *flipped):
        file.write_bytes(damaged)
        kb = load_kb(path)
        assert ("cached" in kb.engine_reason, kb.deduce([3])) == (False, expected)
    assert "cached" in load_kb(path).engine_reason


def test_damaged_machine_code_is_compiled_again(tmp_path):
    source = tmp_path / "doubling.py"
    source.write_text("from abl_logic.jit import jit\n@jit\ndef double(x):\n    return 2 * x\n")

    def from_cache():
        double = runpy.run_path(str(source), run_name=__name__)["double"]
        assert (double(21), double(0.25)) == (42, 0.5)
        return sum(double.stats.cache_hits.values())

    assert (from_cache(), from_cache()) == (0, 2)
    folder = Path(runpy.run_path(str(source), run_name=__name__)["double"].stats.cache_path)
    (index,), (first, second) = folder.glob("*.nbi"), sorted(folder.glob("*.nbc"))
    for file in (index, first):
        whole = file.read_bytes()
        middle = len(whole) // 2
        for damaged in (
            b"",
            whole[:middle],
            whole[:middle] + b"\xcc" * 9 + whole[middle + 9 :],
            second.read_bytes(),
        ):
            file.write_bytes(damaged)
            assert from_cache() < 2
            assert from_cache() == 2


def test_a_cache_that_cannot_be_written_is_no_error(path):
    (path.parent / "cache").write_text("a file where the folder should be")
    assert load_kb(path).count() == 3
