"""Python knowledge bases that list their candidates, or are searched for the fewest changes."""

from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest

from abl_logic import A3BLReasoner, InputError, KBBase, ListData, Reasoner, VerificationReasoner


class Sum(KBBase):
    calls = 0

    def logic_forward(self, digits):
        self.calls += 1
        return sum(digits)


class Rising(KBBase):
    def logic_forward(self, digits):
        return sum(digits) if digits == sorted(digits) else np.inf


def rising(candidates, results):
    kept = [at for at, digits in enumerate(candidates) if digits == sorted(digits)]
    return [candidates[at] for at in kept], [results[at] for at in kept]


class RisingByRevising(Sum):
    def revise_at_idx(self, *arguments):
        return rising(*super().revise_at_idx(*arguments))


class RisingByListing(Sum):
    def abduce_candidates(self, *arguments):
        return rising(*super().abduce_candidates(*arguments))


def examples(size=12, **fields):
    random = np.random.default_rng(0)
    probs = [random.dirichlet(np.ones(4), 2 + at % 2) for at in range(size)]
    return ListData(pred_prob=probs, Y=random.integers(0, 9, size).tolist(), **fields)


@pytest.mark.parametrize("kind", [RisingByRevising, RisingByListing])
def test_every_method_takes_a_subclass_s_candidates(kind):
    def answers(kb):
        soft, listed = examples(), examples()
        A3BLReasoner(kb, topK=None)(soft)
        given = examples(gt_pseudo_label=[[1, None], [None, None, 2]] * 6)
        hard = [
            Reasoner(kb)(examples()),
            Reasoner(kb, "hamming", max_revision=1)(examples()),
            Reasoner(kb, min_posterior=0.8)(examples()),
            Reasoner(kb, lambda _, labels, __, results: [-c[-1] for c in labels])(examples()),
            Reasoner(kb).batch_supervised_abduce(given),
            VerificationReasoner(kb, top_k=3).batch_top_k(listed),
        ]
        return list(map(list, hard)), np.concatenate(soft.abduced_soft_label)

    (hard, soft), (expected, marginals) = answers(kind(range(4))), answers(Rising(range(4)))
    assert hard == expected != answers(Sum(range(4)))[0]
    assert soft == pytest.approx(marginals)


def test_the_subclass_gets_ablkit_s_arguments_and_gives_the_results():
    class Own(Sum):
        def abduce_candidates(self, *arguments):
            asked.append(arguments)
            return [(0, 1), (3, 3)], ["dear", "cheap"]

    asked, data = [], ListData(X=[["a", "b"]], pred_prob=[np.eye(4)[[2, 1]]], Y=[5])
    reasoner = Reasoner(Own(range(4)), lambda *given: [each == "dear" for each in given[3]], None, 0.5, 0)
    assert reasoner(data) == [[3, 3]]
    assert asked == [([2, 1], 5, ["a", "b"], 1, 0)]


def test_candidates_without_their_results_are_refused():
    class Careless(Sum):
        def abduce_candidates(self, *arguments):
            return [[0, 1]]

    with pytest.raises(InputError, match=r"Careless\.abduce_candidates must return"):
        Reasoner(Careless(range(4)))(examples())


@pytest.mark.parametrize(("most", "more"), list(product([-1, 1], [0, 1])))
def test_the_search_for_the_fewest_changes_agrees_with_the_table(most, more):
    searched, tabulated = (
        list(Reasoner(Rising(range(4), engine=engine), "confidence", None, most, more)(examples(40)))
        for engine in ("solver", "compiled")
    )
    assert searched == tabulated
    assert [] in searched and any(searched)


def test_examples_with_one_prediction_try_each_labelling_once():
    kb = Sum(range(4), engine="solver")
    data = ListData(pred_prob=[np.tile([0.4, 0.3, 0.2, 0.1], (4, 1))] * 13, Y=list(range(13)))
    assert list(map(sum, Reasoner(kb, require_more_revision=0)(data))) == data.Y
    assert kb.calls == 4**4


def test_a_cost_function_of_the_wrong_arity_is_refused_at_once():
    with pytest.raises(InputError, match="dist_func must take"):
        Reasoner(Sum(range(4)), lambda candidates: [])
    with pytest.raises(NotImplementedError, match="nearest"):
        Reasoner(Sum(range(4)), "nearest")


def test_ablkit_s_helpers_on_reasoners():
    reasoner = A3BLReasoner(Sum(range(3)))
    assert np.array(reasoner.aggregate([[0, 2], [1, 2]], [0.25, 0.75])).tolist() == [
        [0.25, 0.75, 0],
        [0, 0, 1],
    ]
    assert reasoner.multi_label_aggregate([[0, 1], [1, 1]], [0.25, 0.75])[0].tolist() == [0.75, 1]
    example = ListData(pred_pseudo_label=[0, 0], pred_prob=[[0.5, 0.25, 0.25]] * 2, Y=2)
    flags = (SimpleNamespace(get_x=marks.copy) for marks in ([0, 1], [0, 0]))
    assert [reasoner.zoopt_score(2, example, each) for each in flags] == [1 - 0.5 * 0.25, 2]


def test_a_subclass_may_keep_rows_and_bounds_of_its_own():
    kb = Sum([0, 1, 2])
    kb.rows = kb.bounds = 2
    data = ListData(pred_prob=[np.array([[0.6, 0.3, 0.1], [0.7, 0.2, 0.1]])], Y=[2])
    assert Reasoner(kb).batch_abduce(data) == [[2, 0]]
