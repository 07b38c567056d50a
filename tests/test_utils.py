import logging
from pathlib import Path

import numpy as np
import pytest

from abl_logic import InputError, utils
from abl_logic.utils import ABLLogger, print_log

PROBS, CANDIDATES = [[0.9, 0.1], [0.4, 0.6], [0.5, 0.5]], [[0, 1, 1], [1, 1, 1]]


def test_flattening_and_its_inverse():
    nested = [[1, [2]], (3,), 4, []]
    assert utils.flatten(nested) == [1, [2], 3, 4]
    assert utils.reform_list("abcd", nested) == [["a", "b"], ["c"], "d", []]
    assert utils.to_hashable(nested) == ((1, (2,)), (3,), 4, ())
    with pytest.raises(InputError, match="3 items cannot fill a structure of 4"):
        utils.reform_list("abc", nested)


def test_a_table_becomes_examples():
    assert utils.tab_data_to_tuple([[1, 2], [3, 4]], "ab", 7) == (
        [[[1, 2]], [[3, 4]]],
        [["a"], ["b"]],
        [7, 7],
    )
    assert utils.tab_data_to_tuple(None, None) is None
    with pytest.raises(ValueError, match="2 rows, but y has 1"):
        utils.tab_data_to_tuple([1, 2], [1])


def test_distances():
    assert utils.hamming_dist([1, "+", 2], [[1, "+", 2], ["1", "-", 2]]).tolist() == [0, 2]
    assert utils.confidence_dist(PROBS, CANDIDATES) == pytest.approx([0.73, 0.97])
    assert utils.avg_confidence_dist(PROBS, CANDIDATES) == pytest.approx([1 / 3, 0.6])
    assert utils.rejection_dist(PROBS, CANDIDATES, 0.2) == pytest.approx([0.784, 0.976])
    assert utils.similarity_dist([[2, 0], [0, 1], [0, 3]], CANDIDATES) == pytest.approx([-1, -1 / 3])
    worse, better = utils.confidence_dist(np.float32([[0.1, 0.2]] * 12), [[0] * 12, [1] * 12])
    assert better < worse


def test_each_knowledge_base_has_its_own_bounded_cache():
    class Rules:
        use_cache, cache_size, key_func = True, 2, staticmethod(utils.to_hashable)

        def __init__(self, offset):
            self.offset, self.calls = offset, 0

        @utils.abl_cache()
        def search(self, labels, y, x):
            self.calls += 1
            return [sum(labels) + self.offset]

    first, second = Rules(0), Rules(10)
    for label in 1, 2, 1, 3, 1, 2:
        assert first.search([label], 0, None).pop() == label
    assert (first.calls, second.search([1], 0, None)) == (4, [11])


def test_the_newest_logger_gets_what_the_package_logs(tmp_path, monkeypatch, capsys):
    package = logging.getLogger("abl_logic")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(ABLLogger, "_instances", {})
    monkeypatch.setattr(package, "handlers", [])
    level = package.level
    print_log("one", "current")
    first, second = ABLLogger.get_current_instance(), ABLLogger.get_instance("other", log_file="other.log")
    package.info("two")
    package.setLevel(level)
    print_log("three", "abl")
    print_log("hidden", second, logging.DEBUG)
    second.setLevel("DEBUG")
    print_log("four", second, logging.DEBUG)
    print_log("never", "silent")
    print_log("plain")
    written = [Path(each.log_file).read_text().split()[1::2] for each in (first, second)]
    assert written == [["one", "three"], ["two", "four"]]
    assert (Path(first.log_dir).parent.name, capsys.readouterr().out) == ("results", "plain\n")
    for handler in first.handlers + second.handlers:
        handler.close()
