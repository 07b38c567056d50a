"""Small inputs that are easy to get wrong, in every language and on both engines."""

import math
import pickle
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from abl_logic import AblError, InputError
from tests.laws import check_laws
from tests.oracle import Oracle


def test_laws(adder):
    oracle = Oracle.of_function([3, 1, 2], 2, lambda labels: [sum(labels)])
    observations = [(result, [], None) for result in (2, 4, 5, 4, 7, None)]
    check_laws(adder(3, 1, 2), oracle, np.random.default_rng(0), observations)


def test_the_best_labelling_is_not_the_one_with_fewest_changes(adder):
    assert adder(0, 1, 2).abduce([[[0.5, 0.49, 0.01]] * 2], [2])[0].labels == [[1, 1]]


def test_marginals_and_count(adder):
    kb = adder(0, 1, 2)
    marginals = kb.marginals(np.array([[[0.6, 0.3, 0.1], [0.7, 0.2, 0.1]]]), [2])
    assert marginals[0, 0] == pytest.approx([6 / 19, 6 / 19, 7 / 19])
    assert kb.count(2) == 3


def test_tiny_differences_in_single_precision(adder):
    probs = torch.tensor([[[1 - 1e-9, 1e-9], [1 - 2e-8, 2e-8]]])
    assert adder(0, 1).abduce(probs, [1])[0].labels == [[0, 1]]


def test_a_huge_cost_does_not_blur_small_ones(adder):
    log_probs = np.array([[[-1, -1.0001, -1e30], [-1.0002, -1, -1e30]]])
    answer = adder(0, 1, 2).abduce(log_probs, [1], k=2, log=True)[0]
    assert answer.labels == [[0, 1], [1, 0]]
    assert adder(0, 1, 2).abduce(log_probs * [1, 1, 1e-25], [3], log=True)[0].labels == [[2, 1]]


def test_a_labelling_of_probability_zero_is_never_returned(adder):
    kb = adder(0, 1)
    probs = torch.tensor([[[1, 0], [0.6, 0.4]], [[1, 0], [1, 0]]], requires_grad=True)
    some, none = kb.abduce(probs, [1, 1], k=4)
    assert (some.labels, some.status, none.labels, none.status) == ([[0, 1]], "optimal", [], "impossible")
    log_probs = kb.log_prob(probs, [1, 1])
    assert log_probs.tolist() == pytest.approx([math.log(0.4), -math.inf])
    log_probs.sum().backward()
    assert probs.grad.isfinite().all()
    assert not kb.marginals(probs, [1, 1])[1].any()


def test_a_result_that_cannot_be_derived_is_impossible(adder):
    kb, probs = adder(*range(10)), np.full((3, 2, 10), 0.1)
    assert [answer.status for answer in kb.abduce(probs, [19, -1, 18])] == [
        "impossible",
        "impossible",
        "optimal",
    ]
    assert kb.count(19) == 0


def test_samples_follow_the_posterior_and_the_seed(adder):
    kb, probs = adder(0, 1, 2), np.array([[[0.6, 0.3, 0.1], [0.7, 0.2, 0.1]]])
    (samples,) = kb.sample(probs, [2], 19_000, seed=3)
    counts = Counter(first for first, _ in samples)
    assert [counts[value] for value in range(3)] == pytest.approx([6000, 6000, 7000], abs=250)
    assert (
        kb.sample(probs, [2], 50, seed=3)
        == kb.sample(probs, [2], 50, seed=3)
        != kb.sample(probs, [2], 50, seed=4)
    )


def test_ties_fall_the_same_way_whatever_came_before(adder):
    kb, uniform = adder(*range(10)), np.full((1, 2, 10), 0.1)
    first = kb.abduce(uniform, [9], k=3)[0].labels
    kb.abduce(np.random.default_rng(0).dirichlet(np.ones(10), (20, 2)), list(range(20)), k=2)
    assert kb.abduce(uniform, [9], k=3)[0].labels == first
    assert kb.abduce(uniform, [9], k=10**12)[0].labels[:3] == first


@pytest.mark.parametrize("result", [2, 2.0, np.int64(2), np.float32(2), torch.tensor(2), torch.tensor(2.0)])
def test_numbers_match_in_any_form(adder, result):
    assert adder(0, 1, 2).count(result) == 3


def test_results_may_be_an_array_or_a_tensor(adder):
    probs = np.full((2, 2, 3), 1 / 3)
    for results in (np.array([0, 2], dtype=np.uint8), torch.tensor([0, 2]), torch.tensor([0.0, 2.0]), (0, 2)):
        assert adder(0, 1, 2).log_prob(probs, results).exp().tolist() == pytest.approx([1 / 9, 3 / 9])


def test_an_empty_batch(adder):
    kb, probs = adder(0, 1), np.empty((0, 2, 2))
    assert kb.abduce(probs, []) == kb.sample(probs, []) == kb.log_prob(probs, []).tolist() == []
    assert kb.marginals(probs, [], k=2).shape == probs.shape


def test_results_of_the_wrong_type_show_both(adder):
    with pytest.raises(InputError, match=r"'2' is text, but .* derives a number, such as \d"):
        adder(0, 1).abduce(np.full((2, 2, 2), 0.5), ["2", "1"])


@pytest.mark.parametrize(
    ("probs", "results", "options", "message"),
    [
        (np.full((1, 2, 3), 0.3), [1], {}, r"shape \[batch, inputs, 2\], not \[1, 2, 3\]"),
        (np.full((2, 2), 0.5), [1, 1], {}, r"shape \[batch, inputs, 2\]"),
        (np.full((1, 3, 2), 0.5), [1], {}, "takes 2 inputs, not 3"),
        ([[[0.5, 0.5]] * 2, [[0.5, math.nan]] * 2], [1, 1], {}, "example 1: nan"),
        ([[[1.5, -0.5]] * 2], [1], {}, "example 0: 1.5 .* not a probability"),
        ([[[-0.7, -0.7]] * 2], [1], {}, "pass log=True"),
        ([[[2.0, -1.0]] * 2], [1], {"log": True}, "log_softmax"),
        ([[["a", "b"]] * 2], [1], {}, "not an array of numbers"),
        (
            np.full((1, 2, 2), 0.5),
            [1, 2],
            {},
            "results needs one entry for each of the 1 examples, but has 2",
        ),
        (np.full((1, 2, 2), 0.5), 1, {}, "results needs one entry"),
        (np.full((1, 2, 2), 0.5), [1], {"k": 0}, "k must be"),
        (np.full((1, 2, 2), 0.5), [1], {"budget": -1}, "budget must be"),
        (np.full((1, 2, 2), 0.5), [1], {"unknowns": {"u": 1}}, "no unknown 'u'"),
        (np.full((1, 2, 2), 0.5), [1], {"unknowns": ["u"]}, "unknowns must be a dict"),
        (np.full((1, 2, 2), 0.5), [1], {"facts": [3]}, "example 0: .*facts"),
        (np.full((1, 2, 2), 0.5), [1], {"facts": [["f"]]}, "example 0: .*fact"),
    ],
)
def test_bad_input_is_named(adder, probs, results, options, message):
    with pytest.raises(AblError, match=message):
        adder(0, 1).abduce(probs, results, **options)


def test_bad_labels_are_named(adder):
    with pytest.raises(InputError, match=r"7 is not a value of \w+, which takes 0 or 1"):
        adder(0, 1).deduce([0, 7])
    with pytest.raises(InputError, match="needs every label"):
        adder(0, 1).deduce([0, None])


def test_threads_and_copies_get_their_own_answers(adder):
    kb, probs = adder(0, 1, 2), np.full((1, 2, 3), 1 / 3)
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda result: kb.abduce(probs, [result])[0].labels, [0, 4] * 10))
    assert found == [[[0, 0]], [[2, 2]]] * 10
    if kb.sources:  # The class of the Python KB cannot be imported by name.
        assert pickle.loads(pickle.dumps(kb)).count(2) == 3
