"""Batches of mixed lengths, priors for one query, and the codec of labels."""

import numpy as np
import pytest
import torch

from abl_logic import AspKB, BudgetError, InputError, KBBase
from abl_logic.knowledge.space import ExampleError

# Lengths differ in their rows of each group, and only the longer ones have the unknown.
SCENE = """
concept(d, 0..2). attribute(red; big). inputs(1..3).
shows(I, d) :- input(I). shows(I, (red; big)) :- input(I), I > 0.
unknown(bonus, 0..1) :- input(1). prior(bonus, V, 3 - 2 * V) :- unknown(bonus, V).
result(S) :- S = #sum { V, I : d(I, V); 1, I, r : red(I); B : chosen(bonus, B) }.
"""
LENGTHS, RESULTS = np.array([2, 1, 3, 1, 2]), [3, 2, 4, 9, None]


class Total(KBBase):
    def logic_forward(self, labels):
        return sum(labels)


def padded_scores(kb, lengths, width):
    random, scores = np.random.default_rng(0), {}
    for group, rows in kb.row_counts(lengths).items():
        scores[group] = random.normal(size=(len(lengths), width, *kb.declarations.row_shapes[group]))
        scores[group][np.arange(width) >= rows[:, None]] = np.nan
    return scores


@pytest.mark.parametrize("rows", [slice(None), slice(0, None, 4), slice(1, 2), slice(0)])
def test_a_mixed_batch_answers_as_its_examples_do_alone(asp, rows):
    kb, lengths, results = asp(SCENE), LENGTHS[rows], RESULTS[rows]
    scores, counts = padded_scores(kb, lengths, 4), kb.row_counts(lengths)
    priors = np.random.default_rng(1).dirichlet([1, 1], len(lengths))
    known = {"d": np.full((len(lengths), 5), 7)}
    known["d"][np.arange(5) < lengths[:, None]] = -1
    known["d"][:1, 0] = 1
    around = {group: np.zeros(each.shape[:-1], int) for group, each in scores.items()}
    changes = np.arange(len(lengths)) + 2
    query = kb.query(lengths, results, known=known, priors={"bonus": priors})
    ranked, posterior = query.best(scores, 3, around, changes), query.posterior(scores)
    drawn, holds, count = query.sample(scores, 2), query.holds(), query.count()
    assert ranked.labels["attributes"].shape == (len(lengths), 3, 4, 2)
    for row, length in enumerate(lengths.tolist()):

        def own(arrays, row=row):
            return {group: each[row : row + 1, : counts[group][row]] for group, each in arrays.items()}

        kb.set_prior("bonus", dict(enumerate(priors[row])))
        alone = kb.query(length, [results[row]], known=own(known))
        best, summed = alone.best(own(scores), 3, own(around), changes[row]), alone.posterior(own(scores))
        assert ranked.scores[row] == pytest.approx(best.scores[0])
        assert posterior.log_total[row] == pytest.approx(summed.log_total[0])
        assert (ranked.status[row], ranked.found[row]) == (best.status[0], best.found[0])
        assert (holds[row], count[row]) == (alone.holds()[0], alone.count()[0])
        assert (ranked.unknowns["bonus"][row] == best.unknowns.get("bonus", [-1])[0]).all()
        assert posterior.unknowns["bonus"][row] == pytest.approx(summed.unknowns.get("bonus", [0])[0])
        for group, shown in counts.items():
            assert (ranked.labels[group][row, :, : shown[row]] == best.labels[group][0]).all()
            assert posterior.marginals[group][row, : shown[row]] == pytest.approx(summed.marginals[group][0])
            assert (ranked.labels[group][row, :, shown[row] :] == -1).all()
            assert (drawn.labels[group][row, :, shown[row] :] == -1).all()
            assert not posterior.marginals[group][row, shown[row] :].any()


def test_priors_for_one_query_choose_the_likeliest_unknowns(asp):
    kb = asp(SCENE)
    labels = [{"d": [1, 1], "attributes": [[0, 0]]}] * 2 + [{"d": [2], "attributes": []}]
    known = kb.encode_all(labels, [2, 2, 1])
    assert kb.query([2, 2, 1], None, known=known).deduce() == [2, 2, 2]
    priors = {"bonus": np.array([[0.1, 0.9], [0.6, 0.4], [0, 1]])}
    assert kb.query([2, 2, 1], None, known=known, priors=priors).deduce() == [3, 2, 2]
    assert kb.query([2, 2, 1], [3, 3, 2], known=known, priors=priors).holds().tolist() == [True, False, True]
    assert kb.deduce(labels[0], priors={"bonus": [0.2, 0.8]}) == 3
    for wrong in ([0.5], [-1, 2], [np.nan, 1], np.ones((2, 2)), torch.ones(3, requires_grad=True)):
        with pytest.raises(InputError, match="prior of bonus"):
            kb.deduce(labels[0], priors={"bonus": wrong})


def test_a_learned_prior_leaves_the_stated_one():
    kb = AspKB.from_text(SCENE)
    kb.set_prior("bonus", {1: 1}, learned=True)
    assert (kb.priors["bonus"], kb.stated_priors["bonus"]) == ({0: 0, 1: 1}, {0: 0.75, 1: 0.25})
    kb.set_prior("bonus", {0: 1, 1: 1})
    assert kb.priors == kb.stated_priors == {"bonus": {0: 0.5, 1: 0.5}}
    with pytest.raises(InputError, match="set_prior"):
        kb.stated_priors["bonus"][0] = 1


def test_errors_name_the_place_in_the_whole_batch():
    kb, lengths = AspKB.from_text(SCENE), [1, 2, 1, 2]
    scores = padded_scores(kb, lengths, 2)
    scores["d"][3, 1] = np.inf
    known = kb.encode_all([{"d": [0]}, {"d": [0, 0], "attributes": [0, 0]}, {"d": [0]}, None], lengths)
    for ask in (
        lambda: kb.query([1, 2, 1, 4], None),
        lambda: kb.row_counts([1, 2, 1, 4]),
        lambda: kb.query(lengths, None, facts=[None, None, None, ["f"]]),
        lambda: kb.query(lengths, [1, 1, 1, 2**40]),
        lambda: kb.query(lengths, None).best(scores),
        lambda: kb.query(lengths, None, known=known).deduce(),
    ):
        with pytest.raises(ExampleError, match=r"^example 3: "):
            ask()
    slow = Total([0, 1], engine="solver")
    with pytest.raises(BudgetError, match="example 1 "):
        slow.query([1, 6, 1], None, max_iter=3).count()


def test_one_result_of_the_wrong_type_is_only_impossible():
    query = Total([0, 1]).query([1, 2, 1], [1, "1", 0])
    assert query.holds().tolist() == [True, False, True]


def test_only_some_lengths_are_compiled():
    kb = Total(range(10))
    assert kb.is_compiled([1, 2]) and kb.is_compiled()
    assert not kb.is_compiled([2, 12]) and not kb.is_compiled() and kb.is_compiled([2])


@pytest.mark.parametrize(
    "labellings",
    [
        [[5, 7], [7, 7]],
        np.array([[5, 7], [7, 7]]),
        torch.tensor([[5.0, 7.0], [7.0, 7.0]]),
        [torch.tensor([5, 7]), [torch.tensor(7), np.int8(7)]],
        [[[5], [7]], [[7, 7]]],
        np.array([[[5], [7]], [[7], [7]]]),
        [{"label": [5, 7]}, (7, 7)],
    ],
)
def test_labels_come_in_any_form(labellings):
    assert Total([7, 5]).encode_all(labellings, [2, 2])["label"].tolist() == [[1, 0], [0, 0]]


def test_labels_may_be_missing_at_every_level():
    kb, lengths = AspKB.from_text(SCENE), [3, 2, 1, 2]
    labels = [{"d": [2, None, 0], "attributes": [None, [1, None]]}, None, {"d": [1]}, {"attributes": [0, 1]}]
    indices = kb.encode_all(labels, lengths)
    assert indices["d"].tolist() == [[2, -1, 0], [-1] * 3, [1, -1, -1], [-1] * 3]
    assert kb.decode_all(indices, lengths) == [
        {"d": [2, None, 0], "attributes": [[None, None], [1, None]]},
        {"d": [None, None], "attributes": [[None, None]]},
        {"d": [1], "attributes": []},
        {"d": [None, None], "attributes": [[0, 1]]},
    ]


def test_values_that_are_tuples_are_not_taken_for_nesting():
    kb = Total([(0, 1), (1, 0)])
    indices = kb.encode_all([[[1, 0], (0, 1)], [(1, 0)]], [2, 1])
    assert indices["label"].tolist() == [[1, 0], [1, -1]]
    assert kb.decode_all(indices, [2, 1]) == [[(1, 0), (0, 1)], [(1, 0)]]


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"d": [0]}, "1 labels of d, not 2"),
        ({"d": [0, 3]}, "3 is not a value of d"),
        ({"d": 0}, "must be a list"),
        ({"attributes": [[0, 1, 1]]}, "a list of 2 attributes"),
        ({"colour": [0, 1]}, "a dict with a list for each of: d, attributes"),
        ([0, 1], "a dict"),
    ],
)
def test_a_mistake_in_labels_names_its_example(wrong, message):
    with pytest.raises(ExampleError, match=f"example 1: .*{message}"):
        AspKB.from_text(SCENE).encode_all([None, wrong], [1, 2])
