"""Every cost and limit against brute force, on both engines."""

from itertools import product

import numpy as np
import pytest

from abl_logic import (
    A3BLReasoner,
    AspKB,
    BudgetError,
    InputError,
    ListData,
    Reasoner,
    VerificationReasoner,
)
from abl_logic.training.similarity import choose_by_similarity
from tests.toy import adding

TRIPLES = "concept(digit, 0..3). inputs(3). result(A + B + C) :- digit(0, A), digit(1, B), digit(2, C)."
COSTS = {
    "confidence": lambda chosen, changes: -chosen.prod(),
    "avg_confidence": lambda chosen, changes: -chosen.mean(),
    "hamming": lambda chosen, changes: (changes, -chosen.mean()),
}


@pytest.fixture(scope="module", params=["compiled", "solver"])
def triples(request):
    return AspKB.from_text(TRIPLES, engine=request.param)


def random_batch(size=25):
    random = np.random.default_rng(0)
    return list(random.dirichlet(np.ones(4), (size, 3))), random.integers(0, 11, size).tolist()


def candidates(probs, result, most=3, more=None):
    """Each allowed labelling with its labels' probabilities and its number of changes."""
    fitting = [list(labels) for labels in product(range(4), repeat=3) if sum(labels) == result]
    rows = [(labels, probs[range(3), labels], (probs.argmax(1) != labels).sum()) for labels in fitting]
    if more is not None and rows:
        most = min(most, min(changes for *_, changes in rows) + more)
    return [row for row in rows if row[2] <= most]


@pytest.mark.parametrize("cost", COSTS)
@pytest.mark.parametrize(
    ("max_revision", "most", "more"), [(-1, 3, None), (1, 1, None), (0.67, 2, 1), (-1, 3, 0), (0, 0, None)]
)
def test_costs_and_limits_match_brute_force(triples, cost, max_revision, most, more):
    probs, results = random_batch()
    expected = [
        min(candidates(p, y, most, more), key=lambda row: COSTS[cost](*row[1:]), default=[[]])[0]
        for p, y in zip(probs, results, strict=True)
    ]
    data = ListData(pred_prob=probs, Y=results)
    assert Reasoner(triples, cost, None, max_revision, more).batch_abduce(data) == expected
    assert data.abduced_pseudo_label == expected


@pytest.mark.parametrize(
    ("options", "weight"),
    [
        ({"topK": None}, lambda p: p.prod()),
        ({"topK": 3}, lambda p: p.prod()),
        ({"topK": -1, "temperature": 0.5}, lambda p: p.prod() ** 2),
        ({"topK": 2, "dist_func": "avg_confidence"}, lambda p: np.exp(p.sum() / 0.2)),
    ],
)
def test_soft_labels_match_brute_force(triples, options, weight):
    probs, results = random_batch()
    data = ListData(pred_prob=probs, Y=results)
    best = A3BLReasoner(triples, **options)(data)
    for p, y, soft, labels in zip(probs, results, data.abduced_soft_label, best, strict=True):
        kept = sorted(candidates(p, y), key=lambda row: -weight(row[1]))
        kept = kept if options["topK"] in (None, -1) else kept[: options["topK"]]
        assert labels == (kept[0][0] if kept else [])
        if kept:
            total = sum(weight(chosen) * np.eye(4)[labelling] for labelling, chosen, _ in kept)
            np.testing.assert_allclose(soft, total / total.sum(1, keepdims=True), atol=1e-6)


def test_the_default_does_not_stop_at_the_fewest_changes():
    example = ListData(pred_prob=np.array([[0.5, 0.49, 0.01]] * 2), Y=2)
    assert Reasoner(adding(3)).abduce(example) == [1, 1]
    assert sorted(Reasoner(adding(3), require_more_revision=0).abduce(example)) == [0, 2]


def test_hamming_needs_only_the_predicted_labels():
    assert Reasoner(adding(3), "hamming").abduce(ListData(pred_pseudo_label=[0, 2], Y=3)) == [1, 2]


def test_a_cost_function_sees_every_candidate(triples):
    probs, results = random_batch(8)
    seen = []

    def largest_first(example, labellings, indices, outcomes):
        assert outcomes == [example.Y] * len(labellings)
        assert indices == [[3 - label for label in labels] for labels in labellings]
        seen.append((example.Y, sorted(labellings)))
        return [-(16 * a + 4 * b + c) for a, b, c in labellings]

    reasoner = Reasoner(triples, largest_first, dict(enumerate([3, 2, 1, 0])))
    every = [[labels for labels, *_ in candidates(p, y)] for p, y in zip(probs, results, strict=True)]
    assert reasoner(ListData(pred_prob=probs, Y=results)) == [max(all_, default=[]) for all_ in every]
    assert seen == [(y, all_) for y, all_ in zip(results, every, strict=True) if len(all_) > 1]


def test_a_cost_function_is_refused_what_it_cannot_see_whole():
    anything = AspKB.from_text("concept(digit, 0..9). inputs(4).")
    data = ListData(pred_prob=[np.full((4, 10), 0.1)], Y=[None])
    with pytest.raises(BudgetError, match="max_revision"):
        Reasoner(anything, lambda *_: [])(data)
    with pytest.raises(InputError, match="each of 37 candidates"):
        Reasoner(anything, lambda *_: [], max_revision=1)(data)


@pytest.mark.parametrize("cost", COSTS)
def test_a_value_with_no_column_is_never_abduced(cost):
    data = ListData(pred_prob=[np.array([[0.4, 0.6], [0.7, 0.3]])] * 2, Y=[3, 2])
    assert Reasoner(adding(), cost, {0: 3, 1: 0})(data) == [[0, 3], []]


def test_known_labels_stay_and_constrain_the_rest(triples):
    probs = [np.tile([0.1, 0.2, 0.3, 0.4], (3, 1))] * 4
    given = [[0, None, 1], [0, 0, 0], None, [0, 0, None]]
    data = ListData(pred_prob=probs, Y=[4, 9, 9, 9], gt_pseudo_label=given)
    expected = [[0, 3, 1], [0, 0, 0], [3, 3, 3], []]
    assert Reasoner(triples).batch_supervised_abduce(data) == expected
    assert A3BLReasoner(triples).batch_supervised_abduce(data) == expected
    assert [soft.tolist() for soft in data.abduced_soft_label] == [np.eye(4)[e].tolist() for e in expected]


def test_rejection_drops_what_the_model_or_the_posterior_doubts():
    # The best labellings have the probabilities .36, .81 and .01, and the posteriors 6/7, 81/82 and 1.
    probs = np.array([[[0.9, 0.1], [0.6, 0.4]], [[0.9, 0.1], [0.1, 0.9]], [[0.9, 0.1], [0.9, 0.1]]])
    data = ListData(pred_prob=probs, Y=[1, 1, 2])
    assert Reasoner(adding(2), min_confidence=0.3)(data) == [[0, 1], [0, 1], []]
    assert Reasoner(adding(2), min_posterior=0.86)(data) == [[], [0, 1], [1, 1]]
    assert Reasoner(adding(2), min_posterior=0.85)(data) == [[0, 1], [0, 1], [1, 1]]


def test_alignment_follows_its_formula():
    anything = AspKB.from_text("concept(digit, 0..2). inputs(2).")
    probs, prior = np.random.default_rng(0).dirichlet([5, 1, 1], (6, 2)), np.array([0.2, 0.3, 0.5])
    data = ListData(pred_prob=probs)
    A3BLReasoner(anything, prior=prior)(data)
    expected = probs * prior / probs.mean((0, 1))
    np.testing.assert_allclose(data.abduced_soft_label, expected / expected.sum(2, keepdims=True))


def test_verification_lists_the_best_in_order(triples):
    probs, results = random_batch(6)
    reasoner, data = VerificationReasoner(triples, top_k=3, prior=None), ListData(pred_prob=probs, Y=results)
    for p, y, listed in zip(probs, results, reasoner.batch_top_k(data), strict=True):
        best = sorted(candidates(p, y), key=lambda row: -row[1].prod())[:3]
        labellings, joint = reasoner.top_k_candidates(p, y)
        assert labellings == listed == [labels for labels, *_ in best]
        assert joint == pytest.approx([chosen.prod() for _, chosen, _ in best])


def test_similarity_overrules_a_model_that_is_a_little_wrong():
    true = np.array([[0, 0], [2, 2], [0, 0], [2, 2], [0, 2], [2, 0]])
    probs = [np.tile([0.3, 0.4, 0.3], (2, 1))] * len(true)
    data = ListData(pred_prob=probs, Y=true.sum(1), embeddings=list(np.eye(3)[true]))
    assert Reasoner(adding(3))(data)[4:] == [[1, 1], [1, 1]]
    assert Reasoner(adding(3), "similarity")(data) == true.tolist()


@pytest.mark.parametrize("seed", range(5))
def test_the_beam_finds_the_most_similar_joint_labelling(seed):
    random = np.random.default_rng(seed)
    vectors, options = random.normal(size=(5, 2, 3)), random.integers(3, size=(5, 3, 2))
    unit = vectors.reshape(10, 3) / np.linalg.norm(vectors.reshape(10, 3), axis=1, keepdims=True)

    def similarity(choice):
        labels, total = options[range(5), choice].ravel(), 0
        for i, cosines in enumerate(unit @ unit.T):
            own, other = (labels == labels[i]) & (np.arange(10) != i), labels != labels[i]
            total += cosines[own].mean() - cosines[other].mean() if own.any() and other.any() else 0
        return total

    chosen = choose_by_similarity(vectors, np.full(5, 2), options, np.zeros((5, 3)))
    assert similarity(chosen) == pytest.approx(max(map(similarity, product(range(3), repeat=5))))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda kb: Reasoner(kb, "nearest"), "'nearest'"),
        (lambda kb: Reasoner(kb, idx_to_label={0: 0, 1: 7}), "distinct values"),
        (lambda kb: Reasoner(kb, idx_to_label={1: 0, 2: 1}), "keys"),
        (lambda kb: Reasoner(kb, max_revision=1.5), "1.5"),
        (lambda kb: Reasoner(kb, require_more_revision=-1), "negative"),
        (lambda kb: Reasoner(kb, prior=[0.5, 0.5]), "4 shares"),
        (lambda kb: A3BLReasoner(kb, temperature=0), "positive"),
        (lambda kb: VerificationReasoner(kb, top_k=0), "positive"),
        (lambda kb: Reasoner(kb)(ListData(pred_prob=np.full((1, 2, 3), 0.3), Y=[1])), "4 columns"),
        (lambda kb: Reasoner(kb)(ListData(pred_prob=np.full((1, 2, 4), -0.3), Y=[1])), "-0.3"),
        (lambda kb: Reasoner(kb)(ListData(pred_prob=np.full((1, 2, 4), np.nan), Y=[1])), "nan"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(InputError, match=message):
        make(adding())
