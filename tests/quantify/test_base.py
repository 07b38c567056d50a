"""Laws that every quantifier obeys."""

import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import torch
from scipy import sparse
from scipy.special import softmax
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from abl_logic import InputError
from abl_logic.quantify import ACC, APP, CC, EMQ, PACC, PCC, UPP, DyS, KDEy, QuaNet, ae

pytestmark = pytest.mark.usefixtures("few_bags")
every_method = pytest.mark.parametrize(
    "method", [CC, PCC, ACC, PACC, EMQ, DyS, KDEy, pytest.param(partial(QuaNet, max_epoch=2), id="QuaNet")]
)
X, CODES = make_blobs(300, centers=[[0, 0], [0, 4], [4, 0]], random_state=0)
Y = np.array(["yak", "ant", "cat"])[CODES]
BAG = np.vstack([X[Y == "yak"][:70], X[Y == "ant"][:30]])


@every_method
@pytest.mark.parametrize("classifier", [GaussianNB(), LinearDiscriminantAnalysis()], ids=["plain", "embeds"])
def test_estimates_follow_the_sorted_classes_and_not_the_bags_order(method, classifier):
    quantifier = method(classifier).fit(X, Y)
    estimate = quantifier.predict(BAG)
    assert quantifier.classes_.tolist() == ["ant", "cat", "yak"]
    assert estimate == pytest.approx([0.3, 0, 0.7], abs=0.06)
    assert quantifier.predict(np.random.default_rng(0).permutation(BAG)) == pytest.approx(estimate, abs=1e-9)
    for items in (BAG, BAG[:1], BAG[:3]):
        assert quantifier.predict(items).sum() == pytest.approx(1) and quantifier.predict(items).min() >= 0
    assert not hasattr(classifier, "classes_")


@every_method
def test_clones_and_pickles_give_the_same_estimate(method):
    quantifier = method(GaussianNB(), random_state=3).set_params(estimator__var_smoothing=0.1).fit(X, Y)
    twin = clone(quantifier)
    with pytest.raises(NotFittedError):
        twin.predict(BAG)
    assert twin.estimator is not quantifier.estimator and twin.estimator.var_smoothing == 0.1
    assert np.array_equal(twin.fit(X, Y).predict(BAG), quantifier.predict(BAG))
    assert np.array_equal(pickle.loads(pickle.dumps(quantifier)).predict(BAG), quantifier.predict(BAG))


@every_method
def test_a_fitted_estimator_is_left_as_it_is_even_by_a_clone(method):
    classifier = GaussianNB().fit(X[:150], Y[:150])
    means = classifier.theta_.copy()
    quantifier = clone(method(classifier, estimator_fitted=True)).fit(X[150:], Y[150:])
    assert quantifier.estimator_ is classifier and np.array_equal(classifier.theta_, means)
    assert quantifier.predict(BAG) == pytest.approx([0.3, 0, 0.7], abs=0.08)


@every_method
def test_evaluate_is_predict_on_each_bag(method):
    quantifier, protocol = method(GaussianNB()).fit(X, Y), UPP(bag_size=30, repeats=4)
    true, estimated = quantifier.evaluate(X, Y, protocol)
    bags, expected = zip(*protocol.bags(X, Y), strict=True)
    assert np.array_equal(true, expected)
    assert estimated == pytest.approx(np.array([quantifier.predict(bag) for bag in bags]), abs=1e-6)


@every_method
def test_intervals_narrow_as_the_bag_grows(method):
    quantifier = method(GaussianNB()).fit(X, Y)
    before = quantifier.predict(BAG)
    small, large = (quantifier.predict_interval(bag, n_resamples=20) for bag in (BAG[::5], BAG.repeat(5, 0)))
    assert large.low[0] < large.estimate[0] < large.high[0]
    assert large.high[0] - large.low[0] < (small.high[0] - small.low[0]) / 2
    assert np.array_equal(quantifier.predict(BAG), before)


def test_intervals_cover_the_truth_when_most_of_the_error_is_the_confusion_matrixs():
    rng = np.random.default_rng(0)

    def draw(y):
        return softmax(np.eye(2)[y] + rng.normal(size=(len(y), 2)), axis=1)

    y, covered = np.repeat([0, 1], 40), 0
    for _ in range(100):
        bag = draw(rng.binomial(1, 0.4, 500))
        _, low, high = PACC("precomputed").fit(draw(y), y).predict_interval(bag, 0.8, 50, rng.integers(1000))
        covered += low[1] < 0.4 < high[1]
    assert 68 <= covered <= 90


def test_a_classifier_that_memorises_is_judged_on_items_it_has_not_seen():
    points, y = make_blobs(3000, centers=[[0], [2]], random_state=0)
    errors = {
        method: ae(
            *method(KNeighborsClassifier(1))
            .fit(points[:1500], y[:1500])
            .evaluate(points[1500:], y[1500:], APP())
        ).mean()
        for method in (CC, ACC)
    }
    assert errors[ACC] < 0.6 * errors[CC]


def test_evaluating_on_some_of_the_classes():
    true, _ = (
        CC(GaussianNB()).fit(X, Y).evaluate(X[Y != "cat"], Y[Y != "cat"], APP(n_prevalences=2, repeats=1))
    )
    assert true.tolist() == [[0, 0, 1], [1, 0, 0]]


@pytest.mark.parametrize("container", [np.ndarray.tolist, sparse.coo_matrix, torch.as_tensor])
def test_containers(container):
    expected = PACC(LogisticRegression()).fit(X, Y).predict(BAG)
    found = PACC(LogisticRegression()).fit(container(X), Y.tolist()).predict(container(BAG))
    assert found == pytest.approx(expected, abs=1e-4)


def test_raw_text_through_a_pipeline():
    quantifier = ACC(make_pipeline(CountVectorizer(), MultinomialNB()))
    quantifier.fit(["good film", "bad film"] * 3, [True, False] * 3)
    assert quantifier.predict(["good", "so good", "bad", "good"]) == pytest.approx([0.25, 0.75])


class Backwards:
    """No scikit-learn estimator, and its columns are not sorted."""

    def fit(self, X, y):
        self.model = GaussianNB().fit(X, y)
        self.classes_ = self.model.classes_[::-1]

    def predict_proba(self, X):
        return self.model.predict_proba(X)[:, ::-1]


def test_any_object_with_predict_proba_will_do():
    assert clone(PACC(Backwards())).fit(X, Y).predict(BAG) == pytest.approx(
        PACC(GaussianNB()).fit(X, Y).predict(BAG)
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ACC(LinearSVC()).fit(X, Y), "no predict_proba"),
        (lambda: ACC(GaussianNB()).fit(X, Y[1:]), "300 items but 299 labels"),
        (lambda: ACC(GaussianNB()).fit(X, ["a"] * 300), "at least two classes"),
        (lambda: ACC(GaussianNB()).fit(X, [*Y[1:], "emu"]), "class 'emu' has 1"),
        (lambda: ACC(GaussianNB()).fit(X, [*Y[1:], None]), "item 299 has no label"),
        (lambda: ACC(GaussianNB()).fit(X, [*Y[1:].tolist(), np.nan]), "item 299 has no label"),
        (lambda: ACC(GaussianNB()).fit(X, np.eye(3)[CODES]), "one label an item"),
        (lambda: ACC(GaussianNB(), cv=1).fit(X, Y), "cv must"),
        (
            lambda: ACC(GaussianNB().fit(X, CODES), estimator_fitted=True).fit(X, Y),
            r"classes are \[0, 1, 2\]",
        ),
        (lambda: ACC(GaussianNB(), estimator_fitted=True).fit(X, Y), "estimator is not fitted"),
        (lambda: ACC("precomputed").fit(X, Y), "sum to 1, but row 0"),
        (lambda: ACC("precomputed").fit(softmax(X, axis=1), Y), r"shape \(300, 2\)"),
        (lambda: CC(GaussianNB()).fit(X, Y).predict(X[:0]), "empty bag"),
        (lambda: CC(GaussianNB()).fit(X, Y).predict_interval(X, 95), "confidence"),
        (lambda: CC(GaussianNB()).fit(X, Y).evaluate(X, CODES, UPP()), r"y holds \[0, 1, 2\]"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_a_failed_fit_keeps_the_last_one():
    quantifier = ACC(GaussianNB()).fit(X, Y)
    before = quantifier.predict(BAG)
    with pytest.raises(InputError):
        quantifier.fit(X, [*Y[1:], "emu"])
    assert np.array_equal(quantifier.predict(BAG), before)


def test_the_baselines_do_not_load_torch():
    script = "import sys; from abl_logic.quantify import EMQ, APP, ae; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
