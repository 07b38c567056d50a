"""What ABLkit documents on its knowledge bases."""

import itertools
import pickle

import numpy as np
import pytest

from abl_logic import InputError, KnowledgeError
from abl_logic.reasoning.kb import GroundKB, KBBase, PrologKB

RULES = """
logic_forward(Labels, Sum) :- flatten(Labels, Flat), sum_list(Flat, Sum).
logic_forward(Rows) :- forall(member(Row, Rows), msort(Row, Row)).
product([A, B], P) :- between(0, 3, A), between(0, 3, B), P is A * B.
even(N, Even) :- ( N mod 2 =:= 0 -> Even = true ; Even = false ).
"""


class Sum(KBBase):
    def logic_forward(self, labels):
        return sum(labels)


class GroundSum(GroundKB):
    logic_forward = Sum.logic_forward


class Product(PrologKB):
    def logic_forward(self, pseudo_label):
        return next(self.prolog.query(f"product({pseudo_label}, P)."))["P"]


@pytest.fixture
def rules(tmp_path):
    (path := tmp_path / "rules.pl").write_text(RULES)
    return path


@pytest.mark.parametrize("language", ["python", "prolog"])
def test_candidates_match_brute_force(language, engine, rules):
    kb = Sum(range(4), engine=engine) if language == "python" else PrologKB(range(4), rules, engine=engine)
    every, given = list(map(list, itertools.product(range(4), repeat=4))), [3, 0, 1, 2]
    for y, most, more in [(6, 4, 0), (6, 4, 2), (12, 2, 1), (1, 4, 1), (13, 4, 0), (None, 4, 4)]:
        changes = {tuple(each): np.not_equal(each, given).sum() for each in every if y in (None, sum(each))}
        allowed = min(most, min(changes.values(), default=0) + more)
        found, results = kb.abduce_candidates(given, y, None, most, more)
        assert sorted(map(tuple, found)) == [each for each in changes if changes[each] <= allowed]
        assert results == list(map(sum, found))
        assert found == sorted(found, key=lambda each: changes[tuple(each)])
    expected = [each for each in every if sum(each) == 7 and each[::2] == [3, 1]]
    assert kb.revise_at_idx(given, 7, None, np.array([1, 3])) == (expected, [7] * 4)
    assert kb.revise_at_idx(given, 7, None, []) == ([], [])
    with pytest.raises(InputError, match="among the 4 labels"):
        kb.revise_at_idx(given, 7, None, [4])


def test_candidates_come_with_their_own_results_and_see_the_inputs():
    class Scaled(KBBase):
        def logic_forward(self, pseudo_label, x=None):
            return pseudo_label[0] * x

    assert Scaled(range(5), 0.6).abduce_candidates([0], 1, 0.5, 1, 0) == ([[1], [2], [3]], [0.5, 1, 1.5])


def test_an_overridden_revision_is_followed():
    class Ascending(Sum):
        def revise_at_idx(self, *arguments):
            found = [each for each in super().revise_at_idx(*arguments)[0] if each == sorted(each)]
            return found, list(map(sum, found))

    assert Ascending(range(4)).abduce_candidates([3, 0], 3, None, 2, 0) == ([[0, 3], [1, 2]], [3, 3])
    assert [kb.revises_itself for kb in (Ascending([0]), Sum([0]), GroundSum([0], [1]))] == [
        True,
        False,
        False,
    ]


def test_a_ground_knowledge_base():
    kb = GroundSum([0, 1], [1, 2])
    assert kb.GKB == {1: {0: [(0,)], 1: [(1,)]}, 2: {0: [(0, 0)], 1: [(0, 1), (1, 0)], 2: [(1, 1)]}}
    assert kb.abduce_candidates([1, 1], 1, None, 2, 0) == ([(0, 1), (1, 0)], [1, 1])


def test_without_a_cache_nothing_is_remembered():
    class Shifted(KBBase):
        def logic_forward(self, labels):
            return sum(labels) + shift

    kb = Shifted(range(3), 1e-10, False)
    for shift in range(3):
        assert (kb.deduce([1, 1]), kb.count(2, length=2)) == (2 + shift, 3 - shift)


def test_nested_lists_reach_prolog_as_they_are(rules):
    kb = PrologKB(range(3), str(rules))
    assert (kb.pl_file, kb.logic_forward([[1, 2], [2]])) == (str(rules), 5)
    assert kb.revise_at_idx([[1, 2], [2]], 4, None, [2, 0]) == (
        [[[2, 2], [0]], [[1, 2], [1]], [[0, 2], [2]]],
        [4] * 3,
    )
    assert kb.abduce_candidates([[2, 1], [0]], [None, None], None, 3, 0)[0] == [
        [[first, second], [0]] for first, second in [(0, 1), (1, 1), (2, 2)]
    ]


def test_a_subclass_may_write_its_own_goals(rules):
    class Both(Product):
        def get_query_string(self, pseudo_label, y, x, revision_idx):
            return (
                super().get_query_string(pseudo_label, y, x, revision_idx).replace("logic_forward", "product")
            )

    rules.write_text(RULES.replace("logic_forward", "other"))
    kb = pickle.loads(pickle.dumps(Product(range(4), rules)))
    assert (kb.count(6, length=2), kb.deduce([2, 2])) == (2, 4)
    assert list(kb.prolog.query("between(1, inf, N), even(N, E)", 2)) == [
        {"N": 1, "E": "false"},
        {"N": 2, "E": "true"},
    ]
    assert Both(range(4), rules).abduce_candidates([1, 1], 6, None, 2, 0) == ([[2, 3], [3, 2]], [6, 6])
    with pytest.raises(KnowledgeError, match="nope/0"):
        kb.prolog.query("nope")


def test_a_goal_may_not_change_a_program_that_is_compiled(rules):
    rules.write_text(""":- use_module(library(clpfd)). :- dynamic bonus/1. :- table sum/3.
        sum(A, B, S) :- S #= A + B.
        logic_forward([A, B], S) :- sum(A, B, S), \\+ bonus(S).""")
    kb = PrologKB(range(4), rules)
    assert list(kb.prolog.query("sum(1, 2, S), last([S], T)")) == [{"S": 3, "T": 3}]
    with pytest.raises(KnowledgeError, match="changes the program"):
        kb.prolog.query("assertz(bonus(3))")
    assert not list(kb.prolog.query("bonus(_)"))


def test_an_override_may_build_on_the_file(rules):
    class Doubled(PrologKB):
        def logic_forward(self, pseudo_label, x=None):
            return x * super().logic_forward(pseudo_label, x)

    assert Doubled(range(3), rules).count(8, length=2, inputs=2) == 1


def test_a_missing_file_is_an_error_of_both_kinds(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"none.pl") as error:
        PrologKB([0], tmp_path / "none.pl")
    assert isinstance(error.value, KnowledgeError)
