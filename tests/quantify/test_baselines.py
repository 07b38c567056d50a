import json

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KernelDensity

from abl_logic import InputError, quantify
from abl_logic.quantify import ACC, CC, EMQ, PACC, PCC, DyS, KDEy, mixtures


def sample(counts, rng, sharpness=1.0):
    """Labels, and posteriors that are calibrated for equal classes when `sharpness` is 1."""
    y = np.repeat(np.arange(len(counts)), counts)
    X = 1.5 * np.eye(len(counts))[y] + rng.normal(size=(len(y), len(counts)))
    return softmax(1.5 * sharpness * X, axis=1), y


def hard(counts):
    return np.eye(len(counts)).repeat(counts, axis=0)


@pytest.mark.parametrize("labels", [(0, 1), (1, 2), ("ham", "spam")])
def test_acc_inverts_the_confusion_matrix(labels):
    acc = ACC("precomputed").fit(np.vstack([hard([9, 1]), hard([2, 8])]), np.repeat(labels, 10))
    assert acc.confusion_ == pytest.approx(np.array([[0.9, 0.2], [0.1, 0.8]]))
    assert acc.predict(hard([55, 45])) == pytest.approx([0.5, 0.5])


def test_acc_with_a_useless_classifier_keeps_the_count():
    acc = ACC("precomputed").fit(np.vstack([hard([5, 5])] * 2), np.repeat([0, 1], 10))
    assert (acc.confusion_ == 0.5).all()
    for counts in ([5, 5], [7, 3], [10, 0]):
        assert acc.predict(hard(counts)) == pytest.approx(np.array(counts) / 10, abs=0.02)


def test_counting():
    bag = [[0.9, 0.1], [0.6, 0.4], [0.3, 0.7], [0.6, 0.4]]
    assert CC("precomputed").fit(bag, [0, 0, 1, 1]).predict(bag) == pytest.approx([0.75, 0.25])
    assert PCC("precomputed").fit(bag, [0, 0, 1, 1]).predict(bag) == pytest.approx([0.6, 0.4])


def objective(method, held_out, y, bag):
    """Each method's definition, as a loss for a general optimiser."""
    classes = [held_out[y == c] for c in np.unique(y)]
    if method is EMQ:
        return lambda p: -np.log(bag @ (p / np.bincount(y))).mean()
    if method is KDEy:
        densities = np.exp([KernelDensity(bandwidth=0.1).fit(c).score_samples(bag) for c in classes])
        return lambda p: -np.log(p @ densities).mean()
    summary = {
        ACC: lambda rows: np.bincount(rows.argmax(axis=1), minlength=len(classes)) / len(rows),
        PACC: lambda rows: rows.mean(axis=0),
        DyS: lambda rows: np.concatenate([np.histogram(s, 8, (0, 1))[0] / len(rows) for s in rows.T]),
    }[method]
    pure, observed = np.array([summary(c) for c in classes]), summary(bag)
    if method is DyS:
        return lambda p: ((np.sqrt(p @ pure) - np.sqrt(observed)) ** 2).sum()
    return lambda p: ((p @ pure - observed) ** 2).sum()


@pytest.mark.parametrize("method", [ACC, PACC, EMQ, DyS, KDEy])
@pytest.mark.parametrize("counts", [(10, 50), (40, 0), (30, 5, 25), (0, 0, 3), (0, 20, 1, 30, 9)])
def test_each_method_finds_the_optimum_of_its_definition(method, counts):
    rng = np.random.default_rng(len(counts))
    (held_out, y), (bag, _) = sample(rng.integers(40, 90, len(counts)), rng), sample(counts, rng)
    best = minimize(
        objective(method, held_out, y, bag),
        np.full(len(counts), 1 / len(counts)),
        bounds=[(1e-12, 1)] * len(counts),
        constraints={"type": "eq", "fun": lambda p: p.sum() - 1},
        tol=1e-14,
    )
    assert method("precomputed").fit(held_out, y).predict(bag) == pytest.approx(best.x, abs=1e-4)


def test_emq_takes_the_classifiers_prior_or_learns_it():
    rng = np.random.default_rng(0)
    held_out, (bag, _) = sample((3000, 1000), rng), sample((1000, 4000), rng)
    assert EMQ("precomputed").fit(*held_out).predict(bag)[0] == pytest.approx(0.2, abs=0.03)
    for options in ({"prior": [0.5, 0.5]}, {"recalibrate": True}):
        assert EMQ("precomputed", **options).fit(*held_out).predict(bag) == pytest.approx(
            [0.2, 0.8], abs=0.02
        )


def test_recalibration_mends_a_timid_classifier():
    rng = np.random.default_rng(0)
    held_out, (bag, _) = sample((2000, 2000), rng, 0.3), sample((1000, 4000), rng, 0.3)
    assert EMQ("precomputed").fit(*held_out).predict(bag)[0] < 0.05
    assert EMQ("precomputed", recalibrate=True).fit(*held_out).predict(bag)[0] == pytest.approx(0.2, abs=0.02)


def test_a_bag_unlike_any_training_item_still_gets_a_prevalence():
    held_out, bag = hard([5, 5]), [[0.45, 0.55]] * 3
    assert DyS("precomputed").fit(held_out, held_out[:, 1]).predict(bag) == pytest.approx([0.5, 0.5])
    assert KDEy("precomputed", bandwidth=1e-3).fit(held_out, held_out[:, 1]).predict(bag) == pytest.approx(
        [0, 1]
    )


def test_an_estimate_that_has_not_converged_says_so(monkeypatch):
    monkeypatch.setattr(mixtures, "MAX_STEPS", 20)
    with pytest.warns(ConvergenceWarning):
        EMQ("precomputed").fit(hard([1, 1]), [0, 1]).predict([[0.51, 0.49]])


@pytest.mark.parametrize(
    "quantifier",
    [
        DyS("precomputed", n_bins=1),
        KDEy("precomputed", bandwidth=0),
        EMQ("precomputed", tol=-1),
        EMQ("precomputed", prior=[1, 0]),
        EMQ("precomputed", prior=[0.2, 0.3, 0.5]),
    ],
)
def test_bad_options_are_named(quantifier):
    with pytest.raises(InputError, match=r"^(n_bins|bandwidth|tol|prior) must"):
        quantifier.fit(hard([2, 2]), [0, 0, 1, 1])


@pytest.mark.parametrize("name", ["binary", "binary_weak", "three", "five", "ten"])
def test_quapys_outputs(outside, name):
    case = json.loads((outside / "cases" / "quantify" / f"{name}.json").read_text())
    checks = [
        (CC, {}, "quapy", "cc", 1e-9),
        (PCC, {}, "quapy", "pcc", 1e-9),
        (ACC, {}, "quapy", "acc", 5e-4),
        (PACC, {}, "quapy", "pacc", 5e-4),
        (ACC, {}, "exact_simplex_least_squares", "acc", 1e-7),
        (PACC, {}, "exact_simplex_least_squares", "pacc", 1e-7),
        (EMQ, {"tol": 1e-4}, "quapy", "emq", 1e-8),
        (EMQ, {}, "quapy", "emq_converged", 1e-6),
        *[(DyS, {}, "quapy", "dys", 1e-4)] * (case["n_classes"] == 2),
    ]
    for method, options, source, key, tolerance in checks:
        quantifier = method("precomputed", **options).fit(case["val_posteriors"], case["val_labels"])
        for bag in case["bags"]:
            expected = pytest.approx(bag[source][key], abs=tolerance)
            assert quantifier.predict(bag["posteriors"]) == expected, (key, bag["kind"])
    held_out = np.array(case["val_posteriors"]), np.array(case["val_labels"])
    for bag in case["bags"]:
        ours, theirs = KDEy("precomputed").fit(*held_out).predict(bag["posteriors"]), bag["quapy"]["kdey_ml"]
        if (name, bag["kind"]) == ("ten", "pure"):  # QuaPy's optimiser stops short of the maximum here
            loss = objective(KDEy, *held_out, bag["posteriors"])
            assert loss(ours) < loss(theirs) - 0.1
        else:
            assert ours == pytest.approx(theirs, abs=1e-3)
        errors = bag["errors_of_quapy_emq"]
        eps = errors.pop("eps")
        for key, expected in errors.items():
            smoothing = {} if key in ("ae", "nae", "se") else {"eps": eps}
            found = getattr(quantify, key)(bag["true_prevalence"], bag["quapy"]["emq"], **smoothing)
            assert found == pytest.approx(expected, abs=1e-6), (key, bag["kind"])


@pytest.mark.parametrize("method", [ACC, PACC, DyS, KDEy, lambda name: EMQ(name, recalibrate=True)])
@pytest.mark.parametrize(
    ("means", "noise", "outliers"),
    [
        ([[0.48, 0.52], [0.44, 0.56]], 0.005, 0),
        ([[0.48, 0.52], [0.44, 0.56]], 0.005, 4),
        ([[0.4802, 0.5198], [0.4798, 0.5202]], 0.0002, 0),
        ([[0.999, 0.001], [0.99, 0.01]], 0.0002, 0),
        ([[0.34, 0.31, 0.35], [0.32, 0.33, 0.35], [0.32, 0.31, 0.37]], 0.005, 0),
        ([[0.58, 0.4, 0.02], [0.54, 0.44, 0.02], [0.03, 0.03, 0.94]], 0.003, 0),
    ],
)
def test_posteriors_that_lie_close_together(method, means, noise, outliers):
    rng, classes = np.random.default_rng(0), len(means)

    def posteriors(y):
        values = np.array(means)[y] + noise * rng.normal(size=(len(y), classes))
        values[:outliers] = np.eye(classes)[y[:outliers]]
        return values / values.sum(axis=1, keepdims=True)

    y, true = np.arange(3000) % classes, [0.8, 0.2] if classes == 2 else [0.6, 0.1, 0.3]
    bag = posteriors(rng.permutation(np.repeat(np.arange(classes), np.multiply(true, 2000).astype(int))))
    assert method("precomputed").fit(posteriors(y), y).predict(bag) == pytest.approx(true, abs=0.05)


def test_emq_finds_the_prior_of_a_weighted_classifier():
    rng = np.random.default_rng(0)
    y, bag = np.arange(3000) % 10 == 0, np.arange(3000) % 10 < 3
    X, X_bag = (rng.normal(2 * labels)[:, None] for labels in (y, bag))
    weighted = LogisticRegression(class_weight="balanced")
    for emq in EMQ(weighted), EMQ(weighted.fit(X, y), estimator_fitted=True):
        assert emq.fit(X, y).prior_ == pytest.approx([0.5, 0.5], abs=0.05)
        assert emq.predict(X_bag) == pytest.approx([0.7, 0.3], abs=0.03)
    assert EMQ(LogisticRegression()).fit(X, y).prior_.tolist() == [0.9, 0.1]
